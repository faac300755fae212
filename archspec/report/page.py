"""One HTML page about a network, with everything in it, so that it works offline."""

from collections import Counter
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from archspec.analysis.fields import Field, last_local_field
from archspec.analysis.outline import Part
from archspec.diagnostics import ArchspecError, printable
from archspec.network import Layer, Network
from archspec.ops import show
from archspec.report import wording
from archspec.report.explorer import Explorer
from archspec.report.facts import facts
from archspec.report.inspection import Inspection, rows_of
from archspec.report.stages import figures, header

MAX_PARTS = 10_000  # after folding
_MOST_BARS = 24


def network_page(inspection: Inspection) -> str:
    return render("network.html", inspection, **details(inspection))


def render(name: str, inspection: Inspection, **values: Any) -> str:
    """Fill a template. Unless `values` include the `details`, only the network's totals show."""
    return template(name).render(
        inspection=inspection,
        network=inspection.network,
        top=inspection.top,
        field=_field(inspection),
        overrides=_overrides(inspection.network),
        facts=facts(inspection),
        header=header(inspection),
        **values,
    )


def _field(inspection: Inspection) -> Field:
    top, fields = inspection.top, inspection.fields
    return fields[top.nodes[-1]] if top.path else last_local_field(fields)


def _overrides(network: Network) -> list[str]:
    """Describe each parameter, input and patch that the caller gave on top of the spec."""
    spec = network.spec
    given = [(each.name, each.value.plain()) for each in spec.overrides if not each.from_file]
    if spec.input_is_given:
        given.append(("input", network.input))
    words = [f"{name} = {wording.setting_text(value)}" for name, value in given]
    for patches in spec.patches[len(spec.patches) - spec.given_rounds :]:
        words += [wording.setting_text(spec.plain_patch(patch)) for patch in patches]
    return words


def template(name: str) -> Template:
    return _environment().get_template(name)


def details(inspection: Inspection) -> dict[str, Any]:
    """The diagrams, the bars and the table."""
    top = inspection.top
    parts = set(top.walk())
    if len(parts) > MAX_PARTS:
        message = f"the page would have {len(parts):,} parts, past the limit of {MAX_PARTS:,}"
        raise ArchspecError(message, help="show one block, by giving its path")
    explorer = Explorer(inspection)
    return {
        "overview": explorer.overview,
        "panels": explorer.panels,
        "rows": [(row, figures(row, inspection)) for row in rows_of(top, parts)],
        "by_stage": _by_stage(inspection),
        "by_op": _by_op(top),
    }


def _by_stage(inspection: Inspection) -> list[tuple[str, int, int]]:
    """Return a name, parameters and MACs for each stage. Of too many, the cheapest are summed."""
    top = inspection.top
    shown = (row.part for row in inspection.rows if not _is_split(row.part, inspection))
    closed = [part for part in shown if part.parameters or part.macs]

    def weight(part: Part) -> float:
        return part.parameters / (top.parameters or 1) + part.macs / (top.macs or 1)

    kept = set(sorted(closed, key=weight, reverse=True)[:_MOST_BARS])
    names = {part: part.place if part.name else wording.describe(part)[0] for part in kept}
    bars = [(names[part], part.parameters, part.macs) for part in closed if part in kept]
    if rest := [part for part in closed if part not in kept]:
        bars.append(("the rest", sum(p.parameters for p in rest), sum(p.macs for p in rest)))
    return bars


def _is_split(part: Part, inspection: Inspection) -> bool:
    """Whether the rows under this part account for all its cost."""
    if part.node.own_macs:
        return False
    return bool(part.children) and (part in inspection.opened or not part.name)


def _by_op(top: Part) -> list[tuple[str, int, int]]:
    parameters: Counter[str] = Counter()
    macs: Counter[str] = Counter()
    for node in (node for own in top.nodes for node in own.walk()):
        kind = wording.op_title(node) if isinstance(node, Layer) else node.kind
        parameters[kind] += node.parameters if isinstance(node, Layer) else 0
        macs[kind] += node.own_macs
    bars = [(kind, count, macs[kind]) for kind, count in parameters.most_common()]
    return [(kind, count, work) for kind, count, work in bars if count or work]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("archspec.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"words": wording, "show": show}
    environment.filters["grouped"] = "{:,}".format
    return environment
