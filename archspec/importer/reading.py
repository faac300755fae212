"""Reads an exported program as a graph of our ops. Each op recognises its own calls."""

import operator
from typing import Any

from pydantic import ValidationError
from torch import Tensor, fx, nn
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

from archspec.diagnostics import ArchspecError, quote
from archspec.importer.attention import find_attention
from archspec.importer.blame import describe, line_of_call
from archspec.importer.builder import Builder
from archspec.importer.calls import arguments_of, function_of
from archspec.importer.graph import Graph, GraphNode
from archspec.importer.operands import held_tensor, without_input
from archspec.importer.tracing import BATCH
from archspec.ops import Shape, ShapeError

FusedCalls = dict[fx.Node, dict[str, Any]]  # the arguments of several calls that are read as one

_SPLITS = ("chunk", "split", "split_with_sizes", "tensor_split")
_HELP = "`archspec list` shows the ops; one from a `--plugin` stands for the function of its name"


def read(program: ExportedProgram, model: nn.Module, inputs: dict[str, Shape]) -> Graph:
    reader = _Reader(model, find_attention(program.graph, BATCH), inputs)
    sources = {name: GraphNode("input", [], shape) for name, shape in inputs.items()}
    calls = {call.name: call for call in program.graph.nodes}
    tensors = program.state_dict | program.constants
    given = iter(sources.values())
    for spec in program.graph_signature.input_specs:
        value = held_tensor(spec, tensors[spec.target]) if spec.target else next(given)
        reader.values[calls[spec.arg.name]] = value

    (returned,) = program.graph.output_node().args
    results = [node for node in tree_leaves(returned) if isinstance(node, fx.Node)]
    for call in _needed(program.graph, results, reader.attention):
        reader.read(call)
    outputs = [reader.values[result] for result in results]
    if not (outputs and all(isinstance(output, GraphNode) for output in outputs)):
        raise ArchspecError("the model must return tensors that it computes from its input")
    return Graph(sources, reader.builder.nodes, outputs)


def _needed(graph: fx.Graph, results: list[fx.Node], fused: FusedCalls) -> list[fx.Node]:
    """The calls that lead to the results, and any that write into a part of a tensor."""
    needed = set(results)
    for call in reversed(graph.nodes):
        if call in needed or function_of(call) in ("copy", "fill"):
            operands = fused[call].values() if call in fused else call.all_input_nodes
            needed.update((call, *operands))
    return [call for call in graph.nodes if call in needed and call.op == "call_function"]


def _sample_shape(tensor: object) -> Shape:
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
        raise ShapeError("its result is no tensor of real numbers")
    if tensor.dim() < 2 or len(tensor) != BATCH:
        raise ShapeError("its result does not keep the batch as the first of several axes")
    return tuple(tensor.shape[1:])


class _Reader:
    def __init__(self, model: nn.Module, attention: FusedCalls, inputs: dict[str, Shape]) -> None:
        self.batch = [(BATCH, *shape) for shape in inputs.values()]
        self.model, self.attention = model, attention
        self.builder = Builder(model)
        self.values: dict[fx.Node, Any] = {}

    def read(self, call: fx.Node) -> None:
        modules = call.meta.get("nn_module_stack", {})
        self.builder.stack = {path: key for key, (path, _) in modules.items()}
        result = call.meta.get("val")
        if isinstance(result, list | tuple) and hasattr(call.target, "_schema"):
            return  # it is read where one of its results is picked
        function = "attention" if call in self.attention else function_of(call)
        try:
            if call.target is operator.getitem:
                whole: Any = call.args[0]
                function = function_of(whole)
                self.values[call] = self.picked(whole, call.args[1], result)
            elif function.startswith("expand") and {*map(function_of, call.users)} == {"mul"}:
                self.values[call] = self.values[call.all_input_nodes[0]]  # a product broadcasts
            else:
                self.values[call] = self.evaluate(function, self.arguments(call), result)
        except (ShapeError, ValidationError) as error:
            reason = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            module = describe(self.model, self.builder.module)
            line = line_of_call(self.model, call, self.batch)
            message = f"cannot express {quote(function)} in {module}{line}: {reason}"
            raise ArchspecError(message, _HELP) from None

    def arguments(self, call: fx.Node) -> dict[str, Any]:
        given = self.attention.get(call) or arguments_of(call)
        names = [name.replace("__", ".") for name in given]  # as a stand-in writes keys
        return dict(zip(names, fx.map_arg([*given.values()], self.values.get), strict=True))

    def picked(self, whole: fx.Node, item: Any, result: Any) -> Any:
        """One of the several results of a call."""
        function, arguments = function_of(whole), self.arguments(whole)
        source, dim = next(iter(arguments.values())), arguments.get("dim")
        if function in _SPLITS:
            sizes = [part.size(dim) for part in whole.meta["val"]]
            function, arguments = "slice", {"self": source, "dim": dim, "start": sum(sizes[:item])}
            if len(set(sizes)) == 1:
                arguments["parts"] = len(sizes)
        elif function == "unbind":
            function, arguments = "select", {"self": source, "dim": dim, "index": item}
        elif item != 0:
            raise ShapeError("a result other than its first is used")
        return self.evaluate(function, arguments, result)

    def evaluate(self, function: str, arguments: dict[str, Any], result: Any) -> Any:
        first, *others = arguments.values()
        operands = first if isinstance(first, list) else [first, *others]
        reads_input = any(isinstance(value, GraphNode) for value in operands)
        if function.startswith("new_") or not reads_input:
            return without_input(function, arguments, result)
        return self.builder.call(function, arguments, _sample_shape(result))
