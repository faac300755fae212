"""The answers under the stage table: which sizes fit, and how much memory training takes."""

from itertools import groupby

from archspec.analysis.memory import LEFT_OUT, Memory
from archspec.analysis.sizes import Pattern
from archspec.diagnostics import plural
from archspec.ops import show
from archspec.report.inspection import Inspection
from archspec.report.wording import in_bytes, milliseconds

_USUAL_SIZES = (32, 64, 96, 128, 224, 256, 299, 384, 512)
_AXES = ("depth", "height", "width")
_MOST_RANGES = 6
_SHORT_CYCLE = 20  # characters; a cycle that is written in fewer is shown twice


def facts(inspection: Inspection) -> list[tuple[str, str]]:
    """Return a heading and a sentence for each fact."""
    network, memory = inspection.network, inspection.memory
    found = []
    for heading, ends in (("Inputs", network.inputs), ("Outputs", network.outputs)):
        if len(ends) > 1:
            found.append((heading, ", ".join(f"{k} {show(n.output)}" for k, n in ends.items())))
    if inspection.sizes is None:
        found.append(("Sizes", "not searched, because it would take too long"))
    elif inspection.sizes:
        which = f"{next(iter(network.inputs))} alone: " if len(network.inputs) > 1 else ""
        found.append(("Sizes", which + _sizes(inspection.sizes, len(network.input) - 1)))
    found.append(("Memory", _memory(memory)))
    if (budget := memory.training.budget) is not None:
        found.append(("Batch", _largest_batch(memory, budget)))
    if timings := inspection.timings:
        found.append(("Time", f"{milliseconds(timings.total)}: {timings.method}"))
    if any(len(row.part.nodes) > row.part.count for row in inspection.rows):
        found.append(("Note", "within a repeat, costs are summed and the rest is of the last pass"))
    if network.waiver:
        found.append(("Note", network.waiver))
    return found


def _sizes(patterns: list[Pattern], rank: int) -> str:
    words = [_pattern(pattern) for pattern in patterns]
    if len(set(words)) > 1:
        words = [f"{_AXES[p.axes[0] - rank - 1]} {w}" for p, w in zip(patterns, words, strict=True)]
    elif len(words) > 1:
        words = [f"{words[0]}, on each axis"]
    elif rank == 2 and "every" in words[0]:  # a cycle is hard to apply in one's head
        usual = [size for size in _USUAL_SIZES if size > patterns[0].smallest]
        misfits = ", ".join(str(size) for size in usual if size not in patterns[0])
        if misfits:
            words[0] += f" (not {misfits})"
    if any(pattern.changes_weights for pattern in patterns):
        words.append("the weights' shapes depend on the size")
    return "; ".join(words)


def _pattern(pattern: Pattern) -> str:
    listed, cycle, period = pattern.listed, pattern.cycle, pattern.period
    if not cycle:
        return f"only {_ranges(listed)}"
    before = f"{_ranges(listed)}, then " if listed else ""
    if period == 1:
        return f"{before}{cycle[0]} and up"
    if len(cycle) == 1 and cycle[0] % period == 0:
        return f"{before}multiples of {period}, from {cycle[0]}"
    turns = 2 if len(_ranges(cycle)) < _SHORT_CYCLE else 1
    shown = tuple(size + turn * period for turn in range(turns) for size in cycle)
    return f"{before}{_ranges(shown)} and so on, every {period}"


def _ranges(sizes: tuple[int, ...]) -> str:
    """Write consecutive sizes as ranges: `1–3, 7, 9–12`."""
    runs = groupby(enumerate(sizes), key=lambda item: item[1] - item[0])
    spans = [[size for _, size in run] for _, run in runs]
    words = [f"{span[0]}–{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans]
    if len(words) > _MOST_RANGES:
        words[_MOST_RANGES - 2 : -1] = ["…"]
    return ", ".join(words)


def _memory(memory: Memory) -> str:
    batch_size, precision, optimizer, _ = memory.training
    rest = memory.total - memory.activations
    return (
        f"{in_bytes(memory.total)} to train at batch {batch_size:,} in {precision} with "
        f"{optimizer}: {in_bytes(memory.activations)} of activations, {in_bytes(rest)} of "
        f"weights, gradients and optimiser state. Leaves out {LEFT_OUT}."
    )


def _largest_batch(memory: Memory, budget: int) -> str:
    if memory.largest_batch:
        return f"at most {plural(memory.largest_batch, 'sample')} in {in_bytes(budget)}"
    return f"not even one sample fits in {in_bytes(budget)}"
