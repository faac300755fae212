"""Reads the measurements, and says in plain words what is wrong and why."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from archspec.diagnostics import ArchspecError, listing, plural
from archspec.network import Layer, Network, Node, Residual, load
from archspec.network.lints import has_needless_shortcut
from archspec.ops.activation import ReLU, Sigmoid, Softmax
from archspec.ops.learned import Learned
from archspec.ops.normalisation import Norm
from archspec.probing.measure import Stage, measure

# docs/probe.md gives the measurements behind these bounds.
WIDEST_RATIO = 1.5e4  # between the weight gradients of an early stage and a late one
LOUDEST = 1e4  # activation
FAINTEST = 1e-6  # difference between samples
WORST_LOSS = 10  # times that of a uniform guess


class Problem(NamedTuple):
    code: str
    message: str
    cause: str


@dataclass(frozen=True)
class Probe:
    network: Network
    stages: list[Stage]
    loss: float
    problems: list[Problem]

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def ratio(self) -> float | None:
        """The first stage's gradient over the last one's before the head."""
        ends = _ends(self.stages)
        return ends[2] if ends else None

    @property
    def verdict(self) -> str:
        if self.problems:
            return " ".join(
                f"{problem.message} {problem.cause}".strip() for problem in self.problems
            )
        if any(stage.gradient == 0 for stage in self.stages):
            return "Healthy: weights that start at zero hold the gradient back for one step only."
        return "Healthy: the signal keeps its size, and the gradient reaches every stage."

    def as_dict(self) -> dict[str, Any]:
        def number(value: float | None) -> float | None:
            return value if value is not None and math.isfinite(value) else None  # JSON has no NaN

        stages = [
            {
                "path": s.path,
                "activation": number(s.activation),
                "gradient": number(s.gradient),
            }
            for s in self.stages
        ]
        return {
            "name": self.network.name,
            "ok": self.ok,
            "verdict": self.verdict,
            "problems": [problem._asdict() for problem in self.problems],
            "loss": number(self.loss),
            "gradient_ratio": number(self.ratio),
            "stages": stages,
        }


def probe(
    source: str | os.PathLike[str] | Network,
    params: Mapping[str, Any] | None = None,
    input: Sequence[int] | None = None,
    batch_size: int = 4,
    seed: int = 0,
) -> Probe:
    """Run one random batch forward and back through a freshly initialised network."""
    if batch_size < 2:
        raise ArchspecError("a probe compares samples, so it needs a batch of at least 2")
    network = load(source, params, input)
    stages, loss = measure(network, batch_size, seed)
    # What goes wrong on the way forward spoils the gradient too, so only the first is named.
    first = next(_forward_problems(stages), None) or next(_backward_problems(stages), None)
    problems = [first] if first else list(_output_problems(network, loss))
    return Probe(network, stages, loss, problems)


def _forward_problems(stages: list[Stage]) -> Iterator[Problem]:
    held = False  # whether the signal is held back on purpose, as by weights that start at zero
    for count, stage in enumerate(stages, 1):
        held = held or stage.opens
        if stage.activation is None or stage.spread is None:
            continue
        if not stage.activation <= LOUDEST:  # also true of NaN
            size = f"{stage.activation:.0e}" if math.isfinite(stage.activation) else "infinity"
            message = f"Activations explode: they reach {size} at `{stage.path}`."
            yield Problem("exploding-signal", message, _why_unscaled(_nodes(stages[:count])))
        elif _is_constant(stage.node) or (held and stage.spread == 0):
            held = True
        elif stage.spread < FAINTEST:
            message = f"The signal dies: by `{stage.path}`, every sample looks the same."
            yield Problem("vanishing-signal", message, _why_faint(_nodes(stages[:count])))


def _ends(stages: list[Stage]) -> tuple[Stage, Stage, float] | None:
    """The first stage, the last before the head, and the ratio of their gradients."""
    # A lone norm's few weights say little beside a convolution's many.
    sized = [(stage, stage.gradient) for stage in stages if stage.gradient and stage.node.macs]
    if not sized:
        return None
    early, first = sized[0]
    late, last = sized[-2] if len(sized) > 2 else sized[-1]
    return early, late, first / last


def _backward_problems(stages: list[Stage]) -> Iterator[Problem]:
    learning = [stage for stage in stages if stage.gradient is not None]
    for position, stage in enumerate(learning):
        if stage.gradient == 0 and not any(other.opens for other in learning[position:]):
            cause = "Its result is discarded, or multiplied by zero."
            yield Problem("no-gradient", f"No gradient reaches `{stage.path}`.", cause)

    if ends := _ends(stages):
        early, late, ratio = ends
        nodes = _nodes(stages)
        first, last = f"`{early.path}`", f"`{late.path}`"
        if not ratio <= WIDEST_RATIO:  # also true of NaN
            message = f"Gradients explode on the way back: {first}'s is {_times(ratio)} {last}'s"
            yield Problem(
                "exploding-gradient",
                f"{message}, so no learning rate suits both.",
                _why_steep(nodes),
            )
        elif ratio < 1 / WIDEST_RATIO:
            message = f"Gradients vanish on the way back: {last}'s is {_times(1 / ratio)} {first}'s"
            yield Problem(
                "vanishing-gradient",
                f"{message}, so the first layers barely learn.",
                _why_faint(nodes),
            )


def _output_problems(network: Network, loss: float) -> Iterator[Problem]:
    if len(network.output) > 1 or network.output in ((1,), network.input):
        return  # it is no classifier
    last = next(layer for layer in reversed(network.layers) if layer.op.storage != "view")
    guess = math.log(network.output[0])
    if isinstance(last.op, Softmax | Sigmoid | ReLU) and len(network.outputs) == 1:
        message = f"The network ends with `{last.kind}`, but cross-entropy takes raw logits."
        yield Problem("squashed-logits", message, "Remove it: it flattens the gradient.")
    elif loss > WORST_LOSS * guess:
        message = f"The loss starts at {loss:,.0f}, where a uniform guess gives {guess:.1f}."
        yield Problem("high-loss", message, "Start the last layer smaller: `init: {normal: 0.01}`.")


def _nodes(stages: list[Stage]) -> list[Node]:
    return [node for stage in stages for node in stage.node.walk()]


def _times(ratio: float) -> str:
    if ratio < 1e12:
        two_digits = float(f"{ratio:.2g}")
        return f"{two_digits:,.0f} times"
    return f"{ratio:.0e} times"


def _has_norm(nodes: list[Node]) -> bool:
    return any(isinstance(node, Layer) and isinstance(node.op, Norm) for node in nodes)


def _why_steep(nodes: list[Node]) -> str:
    residuals = [node for node in nodes if isinstance(node, Residual)]
    if learned := sum(map(has_needless_shortcut, residuals)):
        verb = "has" if learned == 1 else "have"
        return (
            f"{plural(learned, 'residual')} {verb} a learned shortcut where the identity fits. "
            "That leaves no identity path, so each block multiplies the gradient. Remove "
            "`shortcut`, or write `project`, which is built only where the shapes differ."
        )
    if residuals:
        return (
            "Each residual adds a branch at full strength. Scale the branches down (`scale: 0.1`), "
            "or start their last norm at zero (`init: zeros`)."
        )
    return "A deep stack with no shortcuts multiplies it at each layer. Wrap blocks in `residual`."


def _why_unscaled(nodes: list[Node]) -> str:
    if _has_norm(nodes):
        return "Look at the `init` and any `scale` of the steps up to there."
    return (
        "Nothing up to there normalises. Add `batch_norm`, a smaller `init` or a residual `scale`."
    )


def _why_faint(nodes: list[Node]) -> str:
    zeroed = [
        n.path for n in nodes if isinstance(n, Layer) and vars(n.op).get("init") == ("zeros", None)
    ]
    if zeroed and not any(isinstance(node, Residual) for node in nodes):
        verb = "starts" if len(zeroed) == 1 else "start"
        return f"{listing(zeroed, limit=3)} {verb} at zero, and there is no shortcut."
    kinds = {node.kind for node in nodes}
    if squashing := sorted(kinds & {"sigmoid", "tanh", "hardsigmoid", "softmax"}):
        return f"Each {listing(squashing, 'or')} shrinks it. Use `relu`, and `batch_norm`."
    if not _has_norm(nodes):
        return "Each layer shrinks it. Add `batch_norm` or shortcuts, or `init: kaiming_fan_in`."
    return "Look for a `dropout` near 1, or a tiny `init` or `scale`."


def _is_constant(node: Node) -> bool:
    """Whether the step puts out the same for every sample by design."""
    return isinstance(node, Layer) and isinstance(node.op, Learned)
