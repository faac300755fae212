"""Warnings for specs that build but are probably wrong."""

from collections.abc import Iterator
from itertools import pairwise

from archspec.diagnostics import Diagnostic, Note, Repair, plural, quote, suggest
from archspec.network.expansion import Expansion
from archspec.network.tree import (
    Block,
    Embedded,
    Layer,
    Merge,
    Node,
    Residual,
    Reuse,
    Sequence,
    Skipped,
    Use,
)
from archspec.ops import Shape, Tokens, show
from archspec.ops.attention import Attention
from archspec.ops.convolution import Conv, Convolution, Sliding
from archspec.ops.linear import Linear
from archspec.ops.normalisation import BatchNorm, LayerNorm
from archspec.ops.pooling import SlidingPool
from archspec.spec import Spec
from archspec.spec.model import PARAMETER_SYNONYMS
from archspec.spec.static_check import StaticCheck
from archspec.spec.steps import COMMON


def unread_overrides(spec: Spec, static: StaticCheck) -> Iterator[Diagnostic]:
    """Yield an error for each parameter of an extending file that nothing reads: likely a typo."""
    for name, value, _, _, from_file in spec.overrides:
        if from_file and spec.params[name] is value and value not in static.read:
            read = [other for other, given in spec.params.items() if given in static.read]
            help = suggest(name, read, PARAMETER_SYNONYMS)
            message = f"nothing reads the parameter {quote(name)}"
            yield Diagnostic("unknown-parameter", message, value.place, help=help)


def warnings(expansion: Expansion, static: StaticCheck, tapped: set[Node]) -> Iterator[Diagnostic]:
    nodes = list(_own_nodes(expansion.root))
    read_again = tapped | {node.target for node in nodes if isinstance(node, Reuse)}
    yield from _norms_across_tokens([node for node in nodes if isinstance(node, Layer)])
    yield from _unused_blocks(expansion.spec, static, nodes)
    yield from _unused_parameters(expansion.spec, static)
    yield from _idle_overrides(expansion)
    yield from _idle_patches(expansion)
    if any(isinstance(n, Use) or (isinstance(n, Layer) and not n.op.reads_input) for n in nodes):
        yield from _discarded_results(expansion)
    for node in expansion.inputs.values():
        yield from _odd_input(node, nodes)
    for node in nodes:
        if isinstance(node, Layer):
            yield from _skipped_pixels(node)
            yield from _odd_momentum(node)
        elif isinstance(node, Residual):
            yield from _needless_shortcut(node)
        elif isinstance(node, Sequence):
            yield from _bias_before_norm(node, read_again)


def _own_nodes(root: Node) -> Iterator[Node]:
    """Yield the nodes to warn about. Those inside an embedded spec are that spec's concern.

    Copied repetitions share one dict of arguments, and only the first of them is yielded.
    """
    pending, seen = [root], set()
    while pending:
        node = pending.pop()
        if id(node.arguments) in seen:
            continue
        seen.add(id(node.arguments))
        yield node
        if not isinstance(node, Embedded):
            pending += node.children[::-1]


def _odd_input(input: Node, nodes: list[Node]) -> Iterator[Diagnostic]:
    shape = input.output
    # An input with two axes is taken for an image only if a convolution comes early.
    first_nodes = nodes[:6]
    has_early_conv = any(isinstance(n, Layer) and isinstance(n.op, Conv) for n in first_nodes)
    if (help := misread_input(shape)) and (len(shape) > 2 or has_early_conv):
        message = f"this input has {plural(shape[0], 'channel')} of {show(shape[1:])}"
        yield Diagnostic("odd-input", message, input.span, help=help)


def misread_input(shape: Shape) -> str | None:
    """Advice for a shape that looks like an image written another tool's way."""
    side = 16  # the smallest that is taken for an image's height or width
    grey_or_rgb = (1, 3)
    match shape:
        case (height, width) if height == width >= side:
            return f"channels come first: did you mean `input: {[3, height, width]}`?"
        case (height, width, channels):
            if channels in grey_or_rgb and min(height, width) >= side and height < 2 * width:
                return f"channels come first: did you mean `input: {[channels, height, width]}`?"
        case (batch, channels, height, width):
            if channels in grey_or_rgb and batch != 3 and min(height, width) >= side:
                return f"an input has no batch axis: did you mean `input: {list(shape[1:])}`?"
    return None


def _unused_blocks(spec: Spec, static: StaticCheck, nodes: list[Node]) -> Iterator[Diagnostic]:
    # Where a parameter chooses the block, any block that takes the same arguments is on offer.
    offers = {
        frozenset(node.arguments.keys() - COMMON)
        for node in nodes
        if isinstance(node, Block) and node.span in static.choices
    }
    for name, block in spec.blocks.items():
        required = {key for key, value in block.params.items() if value.data is None}
        on_offer = any(required <= given <= block.params.keys() for given in offers)
        if block.span.source is spec.span.source and name not in static.words and not on_offer:
            message = f"the block `{name}` is never used"
            yield Diagnostic("unused-block", message, block.span, help="call it, or remove it")


def _unused_parameters(spec: Spec, static: StaticCheck) -> Iterator[Diagnostic]:
    for params in (spec.params, *(block.params for block in spec.blocks.values())):
        for name, value in params.items():
            if value.span.source is spec.span.source and value not in static.read:
                message = f"the parameter `{name}` is never used"
                help = f"read it as `${name}`, or remove it"
                yield Diagnostic("unused-parameter", message, value.place, help=help)


def _idle_overrides(expansion: Expansion) -> Iterator[Diagnostic]:
    for name, value, _, idle, _ in expansion.spec.overrides:
        if expansion.spec.params[name] is value and (idle or not expansion.params[name].read):
            reason = f"it is {quote(value.plain())} already" if idle else "no built step reads it"
            message = f"setting `{name}` changes nothing: {reason}"
            yield Diagnostic("idle-override", message, value.place)


def _idle_patches(expansion: Expansion) -> Iterator[Diagnostic]:
    """Warn only of the last round's patches, since a variant may well undo those of its base."""
    spec, patcher = expansion.spec, expansion.expander.patcher
    if not (patcher and spec.patches) or spec.outputs_are_given:
        return
    built = set(expansion.root.walk())
    for patch in spec.patches[-1]:
        is_on = (expansion.root.place, patch) not in patcher.switched_off
        results = [node for node in patcher.results[patch] if not isinstance(node, Skipped)]
        is_lost = not patcher.results[patch] or (results and built.isdisjoint(results))
        if is_on and patch.verb != "remove" and is_lost:
            yield Diagnostic(
                "idle-override",
                "this patch changes nothing: its steps are not part of the network",
                patch.span,
                help="another patch removes or replaces them, or they follow the last of `outputs`",
            )


def _discarded_results(expansion: Expansion) -> Iterator[Diagnostic]:
    """Walks backwards from the outputs. A `use` or `learned` does not read what flows into it."""
    needed = set(expansion.outputs.values())
    idle: list[Node] = []

    def reads_input(node: Node, wanted: bool) -> bool:
        """Return whether the input of `node` is needed. `wanted` says whether its output is."""
        wanted = wanted or node in needed
        if isinstance(node, Use):
            if wanted:
                needed.add(node.target)
            return False
        if isinstance(node, Merge):
            by_branch = [reads_input(branch, wanted) for branch in reversed(node.branches)]
            return any(by_branch)
        if isinstance(node, Sequence):
            found = len(idle)
            for step in reversed(node.steps):
                wanted = reads_input(step, wanted)
            if isinstance(node, Embedded) and len(idle) > found and node.spec.outputs:
                del idle[found:]  # its further outputs need not be read
        elif isinstance(node, Layer):
            if wanted:
                needed.update(use.target for use in node.operands.values())
            elif node.parameters > 0:
                idle.append(node)
            return wanted and node.op.reads_input
        return wanted

    reads_input(expansion.root, False)
    if idle and not expansion.spec.outputs_are_given:
        yield Diagnostic(
            "discarded-result",
            f"the result of {idle[0].path} reaches no output, so it never learns",
            idle[0].span,
            help="`use` replaces what came before it; `concat` or `add` keeps both",
        )


def _norms_across_tokens(layers: list[Layer]) -> Iterator[Diagnostic]:
    by_token = [n for n in layers if isinstance(n.op, Attention | Linear) and len(n.input) > 1]
    tokens = {shape for layer in by_token for shape in (layer.input, layer.output)}
    for layer in layers:
        if (
            isinstance(layer.op, LayerNorm)
            and "axis" not in layer.arguments
            and layer.input in tokens
            and not isinstance(layer.input, Tokens)
        ):
            message = f"this normalises across the first axis of {show(layer.input)}, the tokens"
            help = "for the features, give it `axis: -1`; or `axis: 0` if this was meant"
            yield Diagnostic("norm-across-tokens", message, layer.span, help=help)


def _skipped_pixels(layer: Layer) -> Iterator[Diagnostic]:
    if isinstance(layer.op, Sliding | SlidingPool):
        window = layer.op.window(layer.input)
        # A 1×k kernel with a stride is half of a factorised pair, so an axis of 1 is no fault.
        if any(1 < extent < stride for extent, stride in window.reach()):
            yield Diagnostic(
                "stride-skips-pixels",
                f"a stride of {show(window.stride)} with a kernel of {show(window.extent)} "
                "never reads some pixels",
                layer.span,
                notes=(Note(f"the layer is `{layer.path}`"),),
                help="make the kernel at least as large as the stride",
            )


def _odd_momentum(layer: Layer) -> Iterator[Diagnostic]:
    if not isinstance(layer.op, BatchNorm):
        return
    momentum = layer.op.momentum
    if momentum == 0:
        message = "with a `momentum` of 0, this norm never updates its running statistics"
        help = "it is the weight of the new batch; PyTorch's default is 0.1"
    elif momentum >= 0.9:
        message = f"with a `momentum` of {momentum:g}, this norm remembers only the last batch"
        help = "it is the weight of the new batch; "
        help += f"TensorFlow's {momentum:g} is {1 - momentum:.6g} here"
    else:
        return
    yield Diagnostic("odd-momentum", message, layer.arguments["momentum"].span, help=help)


def has_needless_shortcut(node: Residual) -> bool:
    """A lone norm on the shortcut, as in RepVGG, still leaves the identity's path open."""
    shortcut = node.branches[1]
    lateral = any(isinstance(step, Use) for step in shortcut.walk())
    return node.input == node.output and shortcut.macs > 0 and not lateral


def _needless_shortcut(node: Residual) -> Iterator[Diagnostic]:
    if "shortcut" in node.arguments and has_needless_shortcut(node):
        yield Diagnostic(
            "needless-shortcut",
            f"this shortcut is learned, although the identity fits {show(node.input)}",
            node.arguments["shortcut"].place,
            label=f"{node.branches[1].parameters:,} parameters in {node.path or 'the network'}",
            help="write `project`, which is built only where the shapes differ",
        )


def _bias_before_norm(node: Sequence, tapped: set[Node]) -> Iterator[Diagnostic]:
    for before, after in pairwise(node.children):
        norm = _path_to_end(after, 0)[-1]
        if isinstance(norm, Layer) and isinstance(norm.op, BatchNorm):
            around = _path_to_end(before, -1)
            layer = around[-1]
            if not (isinstance(layer, Layer) and tapped.isdisjoint(around)):
                continue
            by_channel = isinstance(layer.op, Convolution) or len(layer.output) == 1
            if isinstance(layer.op, Convolution | Linear) and layer.op.bias and by_channel:
                yield Diagnostic(
                    "bias-before-norm",
                    f"the bias of this `{layer.kind}` does nothing",
                    layer.span,
                    notes=(Note("this subtracts it again", norm.span),),
                    help="give it `bias: false`",
                    repairs=(Repair("Set `bias: false`", (layer.span,), {"bias": False}),),
                )


def _path_to_end(node: Node, end: int) -> list[Node]:
    """Return the nested nodes from `node` down to the first (0) or last (-1) one that it runs."""
    way = [node]
    while isinstance(way[-1], Sequence) and (children := way[-1].children):
        way.append(children[end])
    return way
