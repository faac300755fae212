"""How images are prepared for a network, as a spec, a recipe or a source of weights states it."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError

from archspec.diagnostics import ArchspecError, quote
from archspec.syntax import StrictModel


class Pixels(StrictModel):
    """How an image is fitted to the input and normalised."""

    mean: list[float] = Field([0.0], min_length=1)  # of pixels from 0 to 1
    std: list[Annotated[float, Field(gt=0)]] = Field([1.0], min_length=1)
    interpolation: Literal["bilinear", "bicubic", "nearest"] = "bilinear"
    # `crop` keeps the proportions by cutting the longer side, and `pad` by filling the shorter.
    fit: Literal["stretch", "crop", "pad"] = "stretch"
    centre: Annotated[float, Field(ge=0.1, le=2)] = 1.0  # the part of each side that is kept


class InputFormat(Pixels):
    """All that it takes to turn an image into one sample of a network's input."""

    shape: list[int]  # channels, height, width
    prepared: bool = False  # the samples were tensors in units of their own, not images

    @classmethod
    def of(cls, shape: Sequence[int], choices: Mapping[str, Any]) -> Self:
        """Fit `choices`, perhaps made for another input, to this one."""
        try:
            made = cls(**{**choices, "shape": list(shape)})
        except ValidationError as error:  # the choices came with weights, from a file
            fault = error.errors()[0]
            raise ArchspecError(
                f"the preprocessing's {quote(fault['loc'][0])} cannot be used: {fault['msg']}"
            ) from None
        mean, std = (_per_channel(values, shape[0]) for values in (made.mean, made.std))
        return made.model_copy(update={"mean": mean, "std": std})


def _per_channel(values: list[float], channels: int) -> list[float]:
    """Average `values` for one channel and cycle them for more, as a first convolution's are."""
    if channels == 1:
        return [sum(values) / len(values)]
    return [values[channel % len(values)] for channel in range(channels)]
