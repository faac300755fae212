"""Turns each call into nodes. The ops recognise their own calls; the merges are known here."""

from itertools import accumulate
from math import prod
from typing import Any

from torch import nn

from archspec.diagnostics import quote
from archspec.importer.graph import GraphNode, ModuleCall, home
from archspec.importer.operands import StandardizedWeight
from archspec.importer.stand_ins import has_stand_ins
from archspec.ops import OPS, Op, Shape, ShapeError, show
from archspec.ops.convolution import StandardizedConv
from archspec.ops.layout import Identity, Reshape
from archspec.ops.learned import Bias, Learned, Power, Scale
from archspec.ops.resizing import Expand
from archspec.ops.shapes import Tokens, with_size
from archspec.ops.tokens import FeatureMap, ToTokens
from archspec.ops.traced import Stored, Traced

_CONCATENATIONS = ("cat", "concat", "concatenate", "stack")
_CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)


class Builder:
    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.nodes: list[GraphNode] = []
        self.stack: dict[str, str] = {}  # the modules around the current call, and their calls
        self.has_tokens = has_stand_ins(model)  # whose ops need to know where the features are

    @property
    def module(self) -> str:
        return next(reversed(self.stack), "")

    def call(self, function: str, arguments: dict[str, Any], output: Shape) -> GraphNode:
        """Add the nodes for a call and return the last, or raise ShapeError with the reason."""
        (_, first), *others = arguments.items()
        rest = dict(others)
        if function in _CONCATENATIONS:
            return self.concat(function, self.operands(first), rest["dim"], output)
        if function == "addcmul" and rest["value"] == 1:
            product = self.arithmetic("mul", [rest["tensor1"], rest["tensor2"]], {}, output)
            return self.arithmetic("add", [first, product], {}, output)
        if function in ("add", "sub", "mul", "div"):
            if all(isinstance(value, GraphNode | Stored) for value in (first, rest["other"])):
                return self.arithmetic(function, [first, rest["other"]], rest, output)
            if function in ("add", "mul") and not isinstance(first, GraphNode):
                first, rest["other"] = rest["other"], first
        if isinstance(weight := rest.get("weight"), StandardizedWeight) and function == "conv":
            function, rest = StandardizedConv.name, rest | weight._asdict()
        if not isinstance(first, GraphNode):
            raise ShapeError("no op does this")
        return self.layer(first, Traced(function, rest, first.shape, output))

    def layer(self, source: GraphNode, call: Traced) -> GraphNode:
        for name in ("weight", "bias"):
            if isinstance(call.arguments.get(name), GraphNode | StandardizedWeight):
                raise ShapeError(f"its {name} is calculated")
        # Doing nothing is the best reading of a call, and a reshape the last resort.
        kinds = [op for op in OPS.values() if call.function in (op.name, *op.functions)]
        for kind in sorted(kinds, key=lambda op: (op is not Identity, op is Reshape)):
            if (fields := kind.from_torch(call)) is None:
                continue
            if kind is Identity:
                return source
            if (op := kind.model_validate(fields)).output(source.shape) == call.output:
                stored = {n: v.key for n, v in call.arguments.items() if isinstance(v, Stored)}
                return self.apply(self.typed(op, source.shape), source, stored)
        if kinds and "keepdim" in call.arguments and len(call.axes()) > 1:
            return self.axis_by_axis(source, call)
        raise ShapeError("no op takes these arguments" if kinds else "no op does this")

    def typed(self, op: Op, shape: Shape) -> Op:
        """An op that makes or undoes tokens, in place of one that only moves the channels."""
        if self.has_tokens and (order := op.reorders(shape)):
            other = FeatureMap() if isinstance(shape, Tokens) else ToTokens(grid=True)
            return other if other.reorders(shape) == order else op
        return op

    def axis_by_axis(self, node: GraphNode, call: Traced) -> GraphNode:
        """Express a reduction over several axes as one reduction for each axis."""
        for axis in reversed(call.axes()):
            kept = [1] if call.arguments["keepdim"] else []
            output = with_size(node.shape, axis, *kept)
            arguments = call.arguments | {"dim": axis + 1}
            node = self.layer(node, Traced(call.function, arguments, node.shape, output))
        return node

    def concat(self, function: str, nodes: list[GraphNode], dim: int, output: Shape) -> GraphNode:
        axis = Traced(function, {}, output, output).axis(dim)
        if function == "stack":
            nodes = [self.apply(Reshape(shape=with_size(output, axis, 1)), node) for node in nodes]
        return self.merge("concat", nodes, output, axis) if len(nodes) > 1 else nodes[0]

    def arithmetic(
        self, name: str, given: list[Any], options: dict[str, Any], out: Shape
    ) -> GraphNode:
        match name, sorted(given, key=lambda value: isinstance(value, Stored)):
            case "add", [GraphNode() as node, Stored(factor=1) as bias]:
                if prod(bias.shape) < prod(out):
                    return self.learned(bias, node, Bias)
        a, b = self.operands(given)
        if len(a.shape) != len(b.shape):
            raise ShapeError(f"it broadcasts {show(a.shape)} against {show(b.shape)}")
        if options.get("rounding_mode"):
            raise ShapeError("it rounds")
        if name in ("mul", "div"):
            if name == "div":
                b = self.apply(Power(exponent=-1), b)
            return self.merge("multiply", [a, b], out)
        sign = -1 if name == "sub" else 1
        factor = options.get("alpha", 1) * sign
        if factor != 1:
            b = self.apply(Scale(factor=factor), b)
        return self.merge("add", [self.expanded(a, out), self.expanded(b, out)], out)

    def expanded(self, node: GraphNode, shape: Shape) -> GraphNode:
        call = Traced(Expand.name, {}, node.shape, shape)
        return node if node.shape == shape else self.layer(node, call)

    def operands(self, given: list[Any]) -> list[GraphNode]:
        """The inputs of a merge. A parameter among them becomes a `learned`."""
        beside = next((value for value in given if isinstance(value, GraphNode)), None)
        if not (beside and all(isinstance(value, GraphNode | Stored) for value in given)):
            raise ShapeError("one of its operands is a constant")
        return [v if isinstance(v, GraphNode) else self.learned(v, beside) for v in given]

    def learned(self, tensor: Stored, beside: GraphNode, kind: type[Op] = Learned) -> GraphNode:
        rank = len(beside.shape)
        shape = ((1,) * rank + tensor.shape)[-rank:]
        if prod(shape) != prod(tensor.shape):
            raise ShapeError(f"{quote(tensor.key, 200)} differs from one sample to the next")
        op = kind.model_validate({"shape": shape, "init": tensor.start()})
        node = self.apply(op, beside, {"weight": tensor.key})
        return node if tensor.factor == 1 else self.apply(Scale(factor=tensor.factor), node)

    def merge(self, kind: str, inputs: list[GraphNode], output: Shape, axis: int = 0) -> GraphNode:
        if any(isinstance(node.shape, Tokens) for node in inputs):
            output = Tokens(output)
        self.nodes.append(GraphNode(kind, inputs, output, self.scope(self.module), axis=axis))
        return self.nodes[-1]

    def apply(self, op: Op, source: GraphNode, weights: dict[str, str] | None = None) -> GraphNode:
        weights = weights or {}
        if key := weights.get("running_mean"):
            weights["num_batches_tracked"] = key.replace("running_mean", "num_batches_tracked")
        scope = self.scope(home(weights.values()) if weights else self.module)
        self.nodes.append(
            GraphNode(op.name, [source], op.output(source.shape), scope, op, 0, weights)
        )
        return self.nodes[-1]

    def scope(self, path: str) -> tuple[ModuleCall, ...]:
        """Return a call for each prefix of a module's path, whether or not that module ran."""
        frames = []
        for prefix in accumulate(path.split(".") if path else [], "{}.{}".format):
            cls = type(self.model.get_submodule(prefix))
            call = self.stack.get(prefix, "")
            has_own_class = call and cls not in _CONTAINERS
            frames.append(ModuleCall(prefix, call, cls if has_own_class else None))
        return tuple(frames)
