"""Expands the containers, and `use` and `reuse`."""

from typing import TYPE_CHECKING, Any

from archspec.diagnostics import Note, Span, SpecError, fault, quote
from archspec.network.merging import Mismatch, merged_shape
from archspec.network.naming import Directory, name_members
from archspec.network.scope import setting
from archspec.network.site import Site
from archspec.network.tree import Layer, Merge, Node, Residual, Reuse, Sequence, Skipped, Use
from archspec.ops import UNKNOWN, ShapeError, show
from archspec.spec.steps import branches_in
from archspec.syntax import Value

if TYPE_CHECKING:
    from archspec.network.expand import Expander


class Containers:
    def __init__(self, walk: "Expander") -> None:
        self.walk = walk
        self.mismatches: dict[Span, Mismatch] = {}

    def expand(self, site: Site) -> Node:
        match site.signature.name:
            case "sequence":
                node = Sequence(*site.fields(), steps=[])
                layers = site.arguments["layers"].value
                node.steps, node.output = self.walk.sequence(layers, site.shape, site.scope)
                return node
            case "residual":
                return self.residual(site)
            case "use":
                target = self.target(site)
                return self.walk.sized(Use(*site.fields(), target=target), target.output)
            case "reuse":
                return self.reuse(site)
        given = branches_in(site.arguments["branches"].value)
        branches = [self.branch(site, steps, name) for name, steps in given]
        axis = self.option(site, "axis", 0)
        return self.join(site, Merge(*site.fields(), branches=branches, axis=axis))

    def option(self, site: Site, name: str, default: Any) -> Any:
        return setting(name, site.arguments[name]) if name in site.arguments else default

    def branch(
        self, site: Site, steps: Value, name: Value | None = None, off: bool = False
    ) -> Sequence:
        walk, shape, scope = self.walk, site.shape, site.scope
        node = Sequence("sequence", steps.span, shape, shape, steps=[])
        if name is None:
            if steps.data != "identity" or "identity" in walk.spec.blocks:
                node.steps, node.output = walk.sequence(steps, shape, scope, off)
            return node
        listed = isinstance(steps.data, list)
        if not (listed or _has_name(steps)):  # the branch's only step takes its name
            node.steps = [walk.step(steps, shape, scope, name)]
            node.output = node.steps[0].output
            return node
        with walk.directory.level():
            node.steps, node.output = walk.sequence(steps, shape, scope)
        name_members(node, numbered=listed)
        walk.enter(node, name, scope)
        return node

    def residual(self, site: Site) -> Node:
        shortcut, project = site.arguments.get("shortcut"), site.arguments.get("project")
        if shortcut and project:
            raise fault(
                "bad-step",
                "a residual takes `shortcut` or `project`, not both",
                project.value.place,
                help="`shortcut` is always used, and `project` only where the shapes differ",
            )
        layers = self.branch(site, site.arguments["layers"].value)
        steps = shortcut or project
        unneeded = bool(project) and (not layers.output or layers.output == site.shape)
        around = self.branch(site, steps.value if steps else Value([], site.span), off=unneeded)
        scale = self.option(site, "scale", 1.0)
        return self.join(site, Residual(*site.fields(), branches=[layers, around], scale=scale))

    def join(self, site: Site, node: Merge) -> Node:
        try:
            return self.walk.sized(node, merged_shape(node))
        except ShapeError as error:
            span = site.arguments["axis"].value.span
            raise fault(error.code, str(error), span, help=error.help) from None
        except Mismatch as mismatch:
            self.mismatches.setdefault(node.span, mismatch)
            self.walk.report(SpecError([mismatch.diagnostic()]), site.scope)
            node.output = mismatch.output
            return node

    def target(self, site: Site) -> Node:
        step = site.arguments["step"]
        path = str(step.get()) if type(step.get()) in (int, float) else setting("step", step)
        return self.walk.directory.find(path, step.origin().value.span)

    def reuse(self, site: Site) -> Node:
        walk, target = self.walk, self.target(site)
        span = site.arguments["step"].value.span
        if isinstance(target, Skipped):
            return Skipped(*site.fields())
        if not (target.is_module and target in walk.again):
            help = "give a layer, a block or a container a `name`, and reuse that"
            raise fault("bad-step", f"{quote(target.name)} cannot be reused", span, help=help)
        inside = set(target.walk())
        if any(isinstance(n, Use | Reuse) and n.target not in inside for n in inside):
            message = f"{quote(target.name)} cannot be reused, because it reads a step outside it"
            raise fault("bad-step", message, span)

        outer, walk.directory = walk.directory, Directory({})
        again = walk.again[target](site.shape)
        walk.directory = outer
        if not (walk.findings or UNKNOWN is site.shape[0]) and _calls(again) != _calls(target):
            raise fault(
                "shape-mismatch",
                f"{quote(target.name)} has weights for {show(target.input)}, which do not fit here",
                site.span,
                Note("first used here", target.span),
                label=f"its input is {show(site.shape)}",
            )
        return walk.sized(Reuse(*site.fields(), target=target, again=again), again.output)


def _has_name(step: Value) -> bool:
    return any(isinstance(given.data, dict) and "name" in given.data for given in step.items())


def _calls(node: Node) -> list[object]:
    return [layer.op.call(layer.input) for layer in node.walk() if isinstance(layer, Layer)]
