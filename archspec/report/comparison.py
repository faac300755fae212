"""What changed between two networks, as text or data."""

from archspec.analysis.changes import Change, changes
from archspec.analysis.outline import Part
from archspec.diagnostics import plural, printable
from archspec.network import Network
from archspec.ops import show
from archspec.report.records import Record
from archspec.report.tables import line, markdown_table, widths_of
from archspec.report.terminal import Colour, bold, coloured, dim, screen_width
from archspec.report.wording import compact, describe, folded_path, spell, with_count

_MARKS: dict[str, tuple[str, Colour]] = {
    "added": ("+", "green"),
    "removed": ("-", "red"),
    "changed": ("~", "yellow"),
    "resized": ("·", "blue"),
}
_HEADER = ("Step", "Change", "Params", "MACs")
_WIDEST_STEP = 40  # a longer name widens only its own line
_NARROWEST_CHANGE = 20
_SPACING = 8  # columns taken by the mark and the gaps between cells


class Comparison:
    def __init__(self, before: Network, after: Network) -> None:
        self.before, self.after = before, after
        self.changes = changes(before, after)

    def text(self, most: int | None = None) -> str:
        """Of more than `most` changes, only the first show, with edits before mere resizes."""
        shown = self.changes
        if most is not None and len(shown) > most:
            shown = sorted(shown, key=lambda change: change.kind == "resized")[: most - 1]
        rows = [_cells(change) for change in shown]
        widths = widths_of([_HEADER, *rows])
        widths[0] = min(widths[0], _WIDEST_STEP)
        room = screen_width() - _SPACING - widths[0] - sum(widths[2:])
        widths[1] = min(widths[1], max(room, _NARROWEST_CHANGE))
        lines = [bold(f"  {line(_HEADER, widths, 2)}")] if rows else ["No layer differs."]
        for change, cells in zip(shown, rows, strict=True):
            mark, colour = _MARKS[change.kind]
            first, *more = _wrapped(cells[1], widths[1])
            text = line((cells[0], first, *cells[2:]), widths, 2)
            lines.append(f"{bold(coloured(mark, colour))} {text}")
            lines += [f"  {line(('', rest), widths, 2)}" for rest in more]
        if hidden := len(self.changes) - len(shown):
            note = f"  and {plural(hidden, 'more change')}: `archspec diff` shows them all"
            lines.append(dim(note))
        totals = [bold(name.ljust(12)) + printable(text) for name, text in self.totals()]
        return "\n".join([*lines, "", *totals])

    def markdown(self) -> str:
        rows = [(change.kind, *_cells(change)) for change in self.changes]
        totals = (f"- **{name}**: {text}" for name, text in self.totals())
        return "\n".join([markdown_table(("", *_HEADER), rows, 3), "", *totals])

    def totals(self) -> list[tuple[str, str]]:
        old, new = self.before, self.after
        found = [
            (name.title(), f"{was} → {now}")
            for name in ("inputs", "outputs")
            if (was := _ends(old, name)) != (now := _ends(new, name))
        ]
        costs = ("Parameters", old.parameters, new.parameters), ("MACs", old.macs, new.macs)
        return found + [(name, _growth(was, now)) for name, was, now in costs]

    def record(self) -> Record:
        figures = ("name", "input", "output", "parameters", "macs")
        return {
            "before": {name: getattr(self.before, name) for name in figures},
            "after": {name: getattr(self.after, name) for name in figures},
            "changes": [
                {
                    "change": change.kind,
                    "path": folded_path(change.paths),
                    "paths": change.paths,
                    "op": change.node.kind,
                    "differences": {
                        name: {"before": was, "after": now}
                        for name, (was, now) in change.differences.items()
                    },
                    "parameters": change.parameters,
                    "macs": change.macs,
                }
                for change in self.changes
            ],
        }

    def records(self) -> list[Record]:
        return [
            {
                "change": change.kind,
                "path": folded_path(change.paths),
                "count": len(change.paths),
                "what": _what(change),
                "parameters": change.parameters,
                "macs": change.macs,
            }
            for change in self.changes
        ]


def _wrapped(text: str, width: int) -> list[str]:
    """Lines break only between one difference and the next."""
    lines: list[str] = []
    for phrase in text.split("; "):
        if lines and len(lines[-1]) + len(phrase) + 2 <= width:
            lines[-1] += f"; {phrase}"
        else:
            lines.append(phrase)
    return lines


def _ends(network: Network, side: str) -> str:
    """Return the shapes of the network's "inputs" or "outputs", named if there are several."""
    ends = getattr(network, side)
    if len(ends) == 1:
        return show(next(iter(ends.values())).output)
    return ", ".join(f"{name} {show(node.output)}" for name, node in ends.items())


def _growth(was: int, now: int) -> str:
    if was == now:
        return f"{now:,}, unchanged"
    ratio = f", {(now - was) / was:+.1%}" if was else ""
    return f"{was:,} → {now:,} ({now - was:+,}{ratio})"


def _what(change: Change) -> str:
    node = change.node
    if not change.differences:
        return ", ".join(describe(Part([node], {}, "", "")))
    phrases = []
    for name, (was, now) in change.differences.items():
        arrow = f"{spell(was)} → {spell(now)}"
        phrases.append(arrow if name in ("op", "output") else f"{name} {arrow}")
    return "; ".join(phrases)


def _cells(change: Change) -> tuple[str, ...]:
    step = with_count(printable(folded_path(change.paths)), len(change.paths))
    parameters = f"{change.parameters:+,}" if change.parameters else ""
    sign = "+" if change.macs > 0 else ""
    macs = sign + compact(change.macs) if change.macs else ""
    return step, printable(_what(change)), parameters, macs
