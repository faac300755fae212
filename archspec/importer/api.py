"""`import_model`: every stage in turn."""

import copy
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils._pytree import MappingKey, tree_leaves_with_path

from archspec.diagnostics import ArchspecError, listing, plural, quote
from archspec.editor import analyze
from archspec.importer.document import SpecWriter, comment
from archspec.importer.graph import Graph
from archspec.importer.naming import name_steps, snake_case
from archspec.importer.nesting import nest
from archspec.importer.proof import prove
from archspec.importer.reading import read
from archspec.importer.simplifying import simplify
from archspec.importer.sizes import free_sizes
from archspec.importer.sources import SourceModel, blaming, create
from archspec.importer.tracing import BATCH, trace
from archspec.network import Network, load
from archspec.ops import Shape
from archspec.saving import save_text
from archspec.spec.installed import load_installed_ops

Input = Sequence[int] | Mapping[str, Sequence[int]]


@dataclass(frozen=True, repr=False)
class Imported:
    text: str  # the spec
    network: Network
    error: float  # the largest that the proof saw, as a share of the values' range
    left_out: tuple[str, ...]  # the keys of the original's state_dict that the spec lacks
    notes: tuple[str, ...]  # where the spec and the model differ in use

    def __repr__(self) -> str:
        return f"<Imported {self.network!r}>"


def import_model(
    source: str | nn.Module,
    input: Input | None = None,
    out: str | os.PathLike[str] | None = None,
    arguments: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Imported:
    """A proven spec of a module, `torchvision:NAME`, `timm:NAME` or `module:callable`.

    `input` is the shape of one sample, or a mapping of them if `forward` takes several.
    `arguments` go to what creates the model. The spec is written to `out` if that is given.
    A module is left as it is, and so is the random generator.
    """
    if out is not None:
        _check_output_path(Path(out), overwrite)
    load_installed_ops()
    with _isolated_state():
        model, name, usual = _original(source, arguments or {})
        inputs = _shapes(usual if input is None else input)
        graph = _graph(model, inputs)
        notes = free_sizes(graph, partial(_graph, model))
        head = {
            "name": snake_case(name),
            "description": f"Imported from {source if isinstance(source, str) else name}.",
            "input": inputs if len(inputs) > 1 else next(iter(inputs.values())),
        }
        imported = _import(model, graph, head, notes)
    if out is not None:
        save_text(Path(out), imported.text)
    return imported


def _graph(model: nn.Module, inputs: dict[str, Shape]) -> Graph:
    return read(trace(model, inputs), model, inputs)


@contextmanager
def _isolated_state() -> Iterator[None]:
    """Fix the seed and the autograd modes, and restore the caller's afterwards."""
    with (
        torch.random.fork_rng(devices=[]),
        torch.inference_mode(False),
        torch.enable_grad(),
        warnings.catch_warnings(action="ignore"),
    ):
        torch.default_generator.manual_seed(0)
        yield


def _check_output_path(out: Path, overwrite: bool) -> None:
    if out.suffix not in (".yaml", ".yml"):
        raise ArchspecError(f"{quote(out, 200)} is no name for a spec", "end it with `.yaml`")
    if out.exists() and out.stat().st_size and not overwrite:
        raise ArchspecError(
            f"{quote(out, 200)} exists", "choose another name, or use `--overwrite`"
        )


def _original(source: object, arguments: Mapping[str, Any]) -> SourceModel:
    """Return a copy of the model, since the proof overwrites its weights."""
    if isinstance(source, str):
        original = create(source, arguments)
    elif isinstance(source, nn.Module) and not arguments:
        original = SourceModel(source, type(source).__name__)
    else:
        raise ArchspecError("give an nn.Module, or a name such as `timm:NAME` with its `arguments`")
    with blaming("cannot copy the model"):
        return original._replace(model=copy.deepcopy(original.model).to("cpu", torch.float32))


def _shapes(input: Input) -> dict[str, Shape]:
    given: Mapping[str, Any] = input if isinstance(input, Mapping) and input else {"input": input}
    for shape in given.values():
        sizes = shape if isinstance(shape, Sequence) else ()
        if not (1 <= len(sizes) <= 4 and all(type(size) is int and size > 0 for size in sizes)):
            help = "give 1 to 4 sizes, channels first and without the batch axis: 3,224,224"
            raise ArchspecError(f"{quote(shape)} is not the shape of one sample", help)
    names = given if len(given) > 1 else ["input"]
    return {name: tuple(shape) for name, shape in zip(names, given.values(), strict=True)}


def _import(model: nn.Module, graph: Graph, head: dict[str, Any], earlier: list[str]) -> Imported:
    keys = {key for node in graph.nodes for key in node.weights.values()}
    simplify(graph)
    returned = _result(model, graph, training=False)
    names = _result_keys(returned)
    root, ends = nest(graph, named=any(names))
    name_steps(root, list(graph.inputs))
    left_out = tuple(key for key in model.state_dict() if key not in keys)
    writer = SpecWriter(root, ends, left_out)

    outputs = _outputs([step.name or "" for step in ends], names, model, graph)
    notes = (*earlier, *_notes(left_out, outputs.training_only, _is_rearranged(returned, names)))
    draft = _check(writer.text(head, outputs.in_evaluation, None))
    text = "".join(f"{line}\n" for note in notes for line in comment(note))
    text += writer.text(head, outputs.in_evaluation, draft)
    network = _check(text)
    in_training = load(network, outputs=outputs.in_training) if outputs.differ else network
    return Imported(text, network, prove(model, network, in_training, keys), left_out, notes)


class _Outputs(NamedTuple):
    """The steps that the model returns: as a list or, if it returns a dict, by its keys."""

    in_evaluation: list[str] | dict[str, str]
    in_training: list[str] | dict[str, str]
    training_only: list[str]

    @property
    def differ(self) -> bool:
        return list(self.in_evaluation) != list(self.in_training)  # a dict's order counts too


def _outputs(steps: list[str], names: list[str], model: nn.Module, graph: Graph) -> _Outputs:
    """`steps` are what it returns in training, and `names` the keys of that in evaluation."""
    if not any(names):
        return _Outputs(steps[: len(names)], steps, steps[len(names) :])
    # A dict may have more keys in training, and in any order.
    by_name = dict(zip(_result_keys(_result(model, graph, training=True)), steps, strict=True))
    in_evaluation = {name: by_name[name] for name in names if name in by_name}
    training_only = [step for name, step in by_name.items() if name not in names]
    return _Outputs(in_evaluation, by_name, training_only)


def _result(model: nn.Module, graph: Graph, training: bool) -> object:
    inputs = [torch.zeros(BATCH, *node.shape) for node in graph.inputs.values()]
    mode = "training" if training else "evaluation"
    with blaming(f"the model does not run in {mode} mode"), torch.no_grad():
        return model.train(training)(*inputs)


def _result_keys(result: object) -> list[str]:
    """A key for each tensor in what a model returns. All are empty if it holds no dict."""
    paths = [path for path, leaf in tree_leaves_with_path(result) if isinstance(leaf, torch.Tensor)]
    if not any(isinstance(part, MappingKey) for path in paths for part in path):
        return [""] * len(paths)
    return [".".join(map(_key_text, path)) for path in paths]


def _key_text(part: object) -> str:
    return str(part.key) if isinstance(part, MappingKey) else str(part).strip("[].")


def _is_rearranged(result: object, names: list[str]) -> bool:
    """Whether the model returns dicts in another form than one flat dict with string keys."""
    return any(names) and not (isinstance(result, Mapping) and list(result) == names)


def _notes(unread: Sequence[str], extra: list[str], rearranged: bool) -> tuple[str, ...]:
    notes = []
    if unread:
        notes.append(
            f"The spec has no place for {plural(len(unread), 'key')} of the original's state_dict "
            f"(unused, constant or a second name): {listing(unread, limit=4)}. "
            "Load it with strict=False."
        )
    if extra:
        notes.append(
            f"In training, the original also returns {listing(extra)}. "
            "To train those, add them to `outputs`."
        )
    if rearranged:
        notes.append("The spec returns one flat dict of tensors, with the keys under `outputs`.")
    return tuple(notes)


def _check(text: str) -> Network:
    analysis = analyze(text, "imported.yaml", fixes=False)
    if analysis.network is None:
        reason = analysis.diagnostics[0].message
        raise ArchspecError(f"the model does not make a valid spec: {reason}")
    return analysis.network
