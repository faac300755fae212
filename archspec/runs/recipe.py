"""A training recipe. A setting left out, or `~`, is chosen for the data and the network."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from archspec.spec.pixels import Pixels
from archspec.syntax import StrictModel, Value, dump_yaml, parse_yaml, read_yaml, validate

Count = Annotated[int, Field(ge=1, le=10**12)]
Whole = Annotated[int, Field(ge=0, le=2**63 - 1)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]

# What may differ after a resume: the length, cures for divergence, and how steps are computed.
CURES = ("lr", "clip")
MACHINE = ("device", "workers", "recompute", "compile", "checkpoint_minutes", "tensorboard")
RESUMABLE = ("epochs", "max_steps", "early_stop", *CURES, "precision", *MACHINE)

FIRST_STAGE = "first_stage"  # under `freeze`, with the stem

_SYNONYMS = {
    "learning_rate": "lr",
    "optimiser": "optimizer",
    "scheduler": "schedule",
    "gamma": "factor",
    "num_workers": "workers",
    "transforms": "augment",
    "class_weights": "balance",
    "amp": "precision",
    "progressive_resizing": "grow_from",
}


class Augment(StrictModel):
    """Random changes to training images."""

    crop: Annotated[float, Field(ge=0.01, le=1)] = 1.0  # the least part of the area that is kept
    shift: Annotated[int, Field(ge=0, le=1024)] = 0  # pixels
    flip: bool = False
    policy: Literal["trivial", "rand", "auto", "augmix"] | None = None
    erase: Annotated[float, Field(ge=0, le=1)] = 0.0  # the chance for each image
    mixup: NotNegative = 0.0  # alpha
    cutmix: NotNegative = 0.0


class Recipe(StrictModel):
    epochs: Count | None = None
    max_steps: Count | None = None
    batch_size: Count | None = None  # over all processes
    accumulate: Count = 1
    seed: Whole = 0
    val_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.1

    optimizer: Literal["adamw", "adam", "sgd", "rmsprop", "muon", "normalized_muon"] | None = None
    lr: Positive | None = None
    new_layer_boost: Positive | None = None  # times `lr`, for layers that start untrained
    momentum: Fraction | None = None
    weight_decay: NotNegative | None = None
    clip: Positive | None = None

    schedule: Literal["linear", "trapezoid", "cosine", "steps", "plateau", "constant"] | None = None
    warmup_steps: Whole | None = None
    milestones: list[Count] | None = None
    factor: Annotated[float, Field(gt=0, lt=1)] = 0.1
    patience: Whole = 10

    balance: bool = True
    label_smoothing: Fraction = 0.1
    aux_weight: NotNegative = 0.3
    ema: Fraction | None = None
    early_stop: Count | None = None
    freeze: list[str] = Field(default_factory=list)
    augment: Augment | None = None
    grow_from: Annotated[float, Field(ge=0.5, le=1)] | None = None  # a share of the input's sides
    preprocessing: Pixels | None = None

    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    workers: Annotated[int, Field(ge=0, le=256)] | None = None
    recompute: bool | None = None
    compile: bool = False
    checkpoint_minutes: NotNegative = 10.0
    tensorboard: bool = False

    @property
    def trains_most(self) -> bool:
        """Whether at most the first stage is frozen."""
        return set(self.freeze) <= {FIRST_STAGE}

    def to_yaml(self) -> str:
        return dump_yaml(self.model_dump())


type RecipeSource = Recipe | Mapping[str, Any] | str | Path | None


def parse_recipe(document: Value) -> Recipe:
    return validate(Recipe, document, _SYNONYMS)


def load_recipe(source: RecipeSource = None, **settings: Any) -> Recipe:
    """A recipe from a file or a mapping. `settings` win over it, except those that are None."""
    if isinstance(source, str | os.PathLike):
        source = parse_recipe(read_yaml(source))
    given = dict(source or {}) if not isinstance(source, Recipe) else _plain(source)
    given |= {key: value for key, value in settings.items() if value is not None}
    # Going through YAML gives values from Python the same diagnostics as those from a file.
    return parse_recipe(parse_yaml(dump_yaml(_plain(given), flow=False), "settings"))


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_unset=True)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):  # a NumPy or torch number
        return value.tolist()
    return value if isinstance(value, int | float | None) else str(value)
