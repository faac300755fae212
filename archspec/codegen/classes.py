"""Writes each template as a class, the classes that it builds first."""

from collections import Counter
from typing import Any, NamedTuple

from archspec.codegen.formulas import Hints, serves
from archspec.codegen.parts import Chain, Instance, Loop, Maybe, New, Number, Template
from archspec.codegen.solver import Sample, Solver
from archspec.codegen.text import INDENT, class_name, docstring, identifier, literal, wrap


class Seen(NamedTuple):
    """A part as one instance has it. Those of one member all have the same form."""

    instance: Instance
    i: int | None
    part: Any


class Classes:
    def __init__(self, templates: list[Template], root: Template, taken: set[str]) -> None:
        self.solvers: dict[Template, Solver] = {}
        self.text: list[list[str]] = []
        self.schemes: set[str] = set()  # those that wrap a layer
        self.names: dict[Template, str] = {}
        wishes = Counter(template.wish for template in templates)
        for template in (root, *(other for other in templates if other is not root)):
            wish = template.wish
            if wishes[wish] > 1 and template is not root:
                wish += _distinction(template, [t for t in templates[:200] if t.wish == wish])
            self.names[template] = identifier(class_name(wish), taken)
            taken.add(self.names[template])

    def write(self, template: Template, signature: str = "", last: tuple[str, ...] = ()) -> Solver:
        """`signature` and `last` add to the constructor's arguments and to its end."""
        if template in self.solvers:
            return self.solvers[template]
        solver = Solver(template)
        members = template.instances[0].members
        body = [line for name in members for line in self.member(solver, name)]
        arguments = [
            f"{name}={literal(solver.defaults[name])}" if name in solver.defaults else name
            for name in solver.arguments()
        ]
        indexed = members and all(name.isdigit() for name in members)
        lines = [f"class {self.names[template]}(nn.{'Sequential' if indexed else 'Module'}):"]
        lines += (
            [*docstring(template.description, indent=INDENT), ""] if template.description else []
        )
        if members:
            lines += _method(
                "__init__",
                ", ".join(["self", *arguments]) + signature,
                ["super().__init__()", *body, *last],
            )
            lines.append("")
        self.text.append(lines + _method("forward", template.signature, template.forward))
        self.solvers[template] = solver
        return solver

    def member(self, solver: Solver, name: str) -> list[str]:
        seen = [Seen(instance, None, instance.members[name]) for instance in solver.instances]
        if not isinstance(seen[0].part, Maybe):
            built = self.build(solver, seen, name)
            return [
                f'self.add_module("{name}", {built})'
                if name.isdigit()
                else f"self.{name} = {built}"
            ]
        present = [s._replace(part=s.part.part) for s in seen if s.part.part]
        lines = [f"self.{name} = {self.build(solver, present, name) if present else None}"]
        if 0 < len(present) < len(seen):
            samples = [Sample(s.instance, None, bool(s.part.part), s.part.condition) for s in seen]
            condition = solver.solve(samples, f"has_{name}", False)
            return [f"self.{name} = None", f"if {condition}:", INDENT + lines[0]]
        return lines

    def build(self, solver: Solver, seen: list[Seen], name: str) -> str:
        match first := seen[0].part:
            case New():
                return self.new(solver, seen)
            case Instance():
                return self.instance(solver, seen)
            case Number():
                return solver.solve([Sample(o, i, p.value, p.hints) for o, i, p in seen], name)
            case Chain():
                items = [
                    self.build(solver, [s._replace(part=s.part.parts[k]) for s in seen], name)
                    for k in range(len(first.parts))
                ]
            case Loop():
                items = [self.run(solver, seen, k, name) for k in range(len(first.runs))]
        return f"nn.Sequential({', '.join(items)})"

    def run(self, solver: Solver, loops: list[Seen], k: int, name: str) -> str:
        """One run of a loop, as a comprehension."""
        seen, starts, stops = [], [], []
        for instance, _, loop in loops:
            start = sum(map(len, loop.runs[:k]))
            seen += [Seen(instance, i, part) for i, part in enumerate(loop.runs[k], start)]
            starts.append(Sample(instance, None, start))
            stops.append(Sample(instance, None, start + len(loop.runs[k]), loop.count))
        if len(loops[0].part.runs) > 1 and len(seen) == len(loops):
            return self.build(solver, [s._replace(i=None) for s in seen], name)
        solver.used.discard("i")
        item = self.build(solver, seen, name)
        variable = (
            "i" if "i" in solver.used or "i ==" in item or "i *" in item or "[i]" in item else "_"
        )
        bounds = [solver.solve(starts, "start")] * bool(k) + [solver.solve(stops, "count")]
        return f"*[{item} for {variable} in range({', '.join(bounds)})]"

    def new(self, solver: Solver, seen: list[Seen]) -> str:
        call = seen[0].part.call
        texts = []
        for k, argument in enumerate(call.arguments):
            given = [(s, s.part.call.arguments[k].value, s.part.hints[argument.name]) for s in seen]
            if text := _argument(solver, given, argument.name, argument.default):
                texts.append(text if argument.positional else f"{argument.name}={text}")
        built = f"{call.module}({', '.join(texts)})"
        if not call.init:
            return built
        self.schemes.add(call.init.scheme)
        values: list[tuple[Seen, Any, Hints]] = [(s, s.part.call.init.value, ()) for s in seen]
        extra = _argument(solver, values, "spread", None)
        return f"init_{call.init.scheme}({built}{f', {extra}' if extra else ''})"

    def instance(self, solver: Solver, seen: list[Seen]) -> str:
        template = seen[0].part.template
        inner = self.write(template)
        texts = []
        for position, name in enumerate(inner.arguments()):
            given = [(s, s.part.variables[name], s.part.hints.get(name, ())) for s in seen]
            if text := _argument(solver, given, name, inner.defaults.get(name, ...)):
                named = name in inner.defaults or position > 2
                texts.append(f"{name}={text}" if named else text)
        return f"{self.names[template]}({', '.join(texts)})"


def _argument(solver: Solver, given: list[tuple[Seen, Any, Hints]], name: str, default: Any) -> str:
    """An argument's text, or nothing if it always has its default."""
    if all(serves(default, value) for _, value, _ in given):
        return ""
    samples = [Sample(s.instance, s.i, value, hints) for s, value, hints in given]
    return solver.solve(samples, name, default)


def _method(name: str, signature: str, body: list[str]) -> list[str]:
    lines = [f"def {name}({signature}):", *(INDENT + line for line in body)]
    return [wrapped for line in lines for wrapped in wrap(line, INDENT)]


def _distinction(template: Template, namesakes: list[Template]) -> str:
    """Words that tell one form of a block from the others, such as its activation."""
    own = template.instances[0].variables
    return "".join(
        f"_{value}"
        for name, value in own.items()
        if isinstance(value, str)
        and all(instance.variables.get(name) == value for instance in template.instances)
        and any(other.instances[0].variables.get(name) != value for other in namesakes)
    )
