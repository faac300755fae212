"""Reads an exported program as a graph of our ops. Each op recognises its own calls."""

import operator
from collections.abc import Iterator
from itertools import accumulate
from math import prod
from typing import Any

from pydantic import ValidationError
from torch import Tensor, fx, nn
from torch.export import ExportedProgram

from archspec.diagnostics import ArchspecError, quote
from archspec.importer.attention import find_attention
from archspec.importer.calls import arguments_of, function_of
from archspec.importer.graph import Frame, Graph, Node, home
from archspec.importer.operands import held_tensor, without_input
from archspec.importer.tracing import BATCH, describe
from archspec.ops import OPS, Op, Shape, ShapeError, show
from archspec.ops.layout import Identity, Reshape
from archspec.ops.learned import Learned, Scale
from archspec.ops.traced import Stored, Traced

Wholes = dict[fx.Node, dict[str, Any]]  # the arguments of several calls that are read as one

_MERGES = {"add": "add", "sub": "add", "mul": "multiply"}
_MERGES |= dict.fromkeys(["cat", "concat", "concatenate", "stack"], "concat")
_SPLITS = ("chunk", "split", "split_with_sizes", "tensor_split")
_CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)
_HELP = "`archspec list` shows the ops, and `--plugin` adds your own"


def read(program: ExportedProgram, model: nn.Module, inputs: dict[str, Shape]) -> Graph:
    reader = _Reader(model, find_attention(program.graph, BATCH))
    sources = {name: Node("input", [], shape) for name, shape in inputs.items()}
    calls = {call.name: call for call in program.graph.nodes}
    tensors = program.state_dict | program.constants
    given = iter(sources.values())
    for spec in program.graph_signature.input_specs:
        value = held_tensor(spec, tensors[spec.target]) if spec.target else next(given)
        reader.values[calls[spec.arg.name]] = value

    results = program.graph.output_node().all_input_nodes
    for call in _needed(program.graph, results, reader.attention):
        reader.read(call)
    outputs = [reader.values[result] for result in results]
    if not (outputs and all(isinstance(output, Node) for output in outputs)):
        raise ArchspecError("the model must return tensors that it computes from its input")
    return Graph(sources, reader.nodes, list(dict.fromkeys(outputs)))


def _needed(graph: fx.Graph, results: list[fx.Node], wholes: Wholes) -> list[fx.Node]:
    """The calls that lead to the results, and any that write into a part of a tensor."""
    needed = set(results)
    for call in reversed(graph.nodes):
        if call in needed or function_of(call) in ("copy", "fill"):
            operands = wholes[call].values() if call in wholes else call.all_input_nodes
            needed.update((call, *operands))
    return [call for call in graph.nodes if call in needed and call.op == "call_function"]


def _ops_for(function: str) -> Iterator[type[Op]]:
    # Doing nothing is the best reading of a call, and a reshape the last resort.
    for op in sorted(OPS.values(), key=lambda op: (op is not Identity, op is Reshape)):
        if function in (op.name, *op.functions):
            yield op


def _sample(tensor: object) -> Shape:
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
        raise ShapeError("its result is no tensor of real numbers")
    if tensor.dim() < 2 or len(tensor) != BATCH:
        raise ShapeError("its result does not keep the batch as the first of several axes")
    return tuple(tensor.shape[1:])


class _Reader:
    def __init__(self, model: nn.Module, attention: Wholes) -> None:
        self.model, self.attention = model, attention
        self.nodes: list[Node] = []
        self.values: dict[fx.Node, Any] = {}
        self.stack: dict[str, str] = {}  # the modules around the current call, and their calls

    def read(self, call: fx.Node) -> None:
        modules = call.meta.get("nn_module_stack", {})
        self.stack = {path: key for key, (path, _) in modules.items()}
        result = call.meta.get("val")
        if isinstance(result, list | tuple) and hasattr(call.target, "_schema"):
            return  # it is read where one of its results is picked
        function = "attention" if call in self.attention else function_of(call)
        try:
            if call.target is operator.getitem:
                whole: Any = call.args[0]
                function = function_of(whole)
                self.values[call] = self.picked(whole, call.args[1], result)
            else:
                self.values[call] = self.evaluate(function, self.arguments(call), result, call)
        except (ShapeError, ValidationError) as error:
            reason = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            module = describe(self.model, next(reversed(self.stack), ""))
            message = f"cannot express {quote(function)} in {module}: {reason}"
            raise ArchspecError(message, _HELP) from None

    def arguments(self, call: fx.Node) -> dict[str, Any]:
        given = self.attention.get(call) or arguments_of(call)
        return dict(zip(given, fx.map_arg([*given.values()], self.values.get), strict=True))

    def picked(self, whole: fx.Node, item: Any, result: Any) -> Any:
        """One of the several results of a call."""
        function, arguments = function_of(whole), self.arguments(whole)
        source, dim = next(iter(arguments.values())), arguments.get("dim")
        if function in _SPLITS:
            sizes = [part.size(dim) for part in whole.meta["val"]]
            function, arguments = "slice", {"self": source, "dim": dim, "start": sum(sizes[:item])}
            arguments |= {"parts": len(sizes)} if len(set(sizes)) == 1 else {}
        elif function == "unbind":
            function, arguments = "select", {"self": source, "dim": dim, "index": item}
        elif item != 0:
            raise ShapeError("a result other than its first is used")
        return self.evaluate(function, arguments, result, whole)

    def evaluate(self, function: str, arguments: dict[str, Any], result: Any, call: fx.Node) -> Any:
        first, *others = arguments.values()
        operands = first if isinstance(first, list) else [first, *others[:1]]
        traced = [value for value in operands if isinstance(value, Node)]
        if not traced or function.startswith("new_"):
            return without_input(function, arguments, result)
        if function in _MERGES and all(isinstance(value, Node | Stored) for value in operands):
            return self.merge(function, operands, arguments, _sample(result))
        if function.startswith("expand") and all(function_of(u) == "mul" for u in call.users):
            return first  # a product broadcasts by itself
        rest = dict(list(arguments.items())[1:])
        if function in ("add", "mul") and first is not traced[0]:
            first, rest = traced[0], rest | {"other": first}
        if not isinstance(first, Node):
            raise ShapeError("no op does this")
        return self.layer(first, Traced(function, rest, first.shape, _sample(result)))

    def layer(self, source: Node, call: Traced) -> Node:
        if any(isinstance(call.arguments.get(name), Node) for name in ("weight", "bias")):
            raise ShapeError("its weights depend on the input")
        reason = "no op does this"
        for kind in _ops_for(call.function):
            reason = "no op takes these arguments"
            if (fields := kind.from_torch(call)) is None:
                continue
            if kind is Identity:
                return source
            if (op := kind.model_validate(fields)).output(source.shape) == call.output:
                stored = {n: v.key for n, v in call.arguments.items() if isinstance(v, Stored)}
                return self.apply(op, source, stored)
        raise ShapeError(reason)

    def merge(self, function: str, given: list[Any], arguments: dict[str, Any], out: Shape) -> Node:
        source = next(value for value in given if isinstance(value, Node))
        nodes = [v if isinstance(v, Node) else self.learned(v, source) for v in given]
        if function == "stack":
            single = Traced(function, {}, out, out).axis(arguments["dim"]) % len(out)
            view = Reshape(shape=(*out[:single], 1, *out[single + 1 :]))
            nodes = [self.apply(view, node) for node in nodes]
        if (factor := arguments.get("alpha", 1) * (-1 if function == "sub" else 1)) != 1:
            nodes[1] = self.apply(Scale(factor=factor), nodes[1])
        kind, shapes = _MERGES[function], [node.shape for node in nodes]
        if any(len(shape) != len(out) or (kind == "add" and shape != out) for shape in shapes):
            raise ShapeError(f"it broadcasts {' against '.join(map(show, shapes))}")
        if len(nodes) == 1:
            return nodes[0]
        axis = Traced(function, {}, out, out).axis(arguments.get("dim", 1))
        self.nodes.append(Node(kind, nodes, out, self.scope({}), axis=axis))
        return self.nodes[-1]

    def learned(self, tensor: Stored, beside: Node) -> Node:
        rank = len(beside.shape)
        shape = ((1,) * rank + tensor.shape)[-rank:]
        if prod(shape) != prod(tensor.shape):
            raise ShapeError(f"{quote(tensor.key)} differs from one sample to the next")
        op = Learned.model_validate({"shape": shape, "init": tensor.start()})
        return self.apply(op, beside, {"weight": tensor.key})

    def apply(self, op: Op, source: Node, weights: dict[str, str] | None = None) -> Node:
        weights = weights or {}
        if "running_mean" in weights:
            counter = weights["running_mean"].removesuffix("running_mean") + "num_batches_tracked"
            weights["num_batches_tracked"] = counter
        shape, scope = op.output(source.shape), self.scope(weights)
        self.nodes.append(Node(op.name, [source], shape, scope, op, weights=weights))
        return self.nodes[-1]

    def scope(self, weights: dict[str, str]) -> tuple[Frame, ...]:
        """A frame for each part of the module's path, whether or not that part was called."""
        path = home(weights.values()) if weights else next(reversed(self.stack), "")
        frames = []
        for prefix in accumulate(path.split(".") if path else [], "{}.{}".format):
            cls, call = type(self.model.get_submodule(prefix)), self.stack.get(prefix, "")
            frames.append(Frame(prefix, call, cls if call and cls not in _CONTAINERS else None))
        return tuple(frames)
