"""Writes each template as a class, the classes that it builds first."""

from collections import defaultdict
from itertools import takewhile
from typing import Any, NamedTuple

from archspec.codegen.formulas import Binding, Hints, serves, variables_of
from archspec.codegen.parts import Chain, Instance, Loop, Maybe, New, Number, Template
from archspec.codegen.solver import Sample, Solver
from archspec.codegen.text import INDENT, Raw, class_name, docstring, identifier, literal, wrap

_LONGEST_COMPREHENSION = 76  # characters; a longer one would spread over many lines


class Seen(NamedTuple):
    """A part as one instance has it. Those of one member all have the same form."""

    instance: Instance
    i: int | None
    part: Any


class Classes:
    def __init__(self, templates: list[Template], root: Template, taken: set[str]) -> None:
        self.root = root
        self.solvers: dict[Template, Solver] = {}
        self.text: list[list[str]] = []
        self.schemes: set[str] = set()  # those that wrap a layer
        self.names: dict[Template, str] = {}
        forms: dict[str, list[Template]] = defaultdict(list)
        for template in sorted(templates, key=lambda t: -len(t.instances)):
            forms[template.wish] += [template] * (template is not root)
        wishes = {root: root.wish}
        for wish, namesakes in forms.items():
            for rank, template in enumerate(namesakes):  # the commonest form has the plain name
                clashes = not rank and class_name(wish) == class_name(root.wish)
                wishes[template] = wish + (
                    _distinction(template, namesakes[:200]) if rank else "_block" * clashes
                )
        for template, wish in wishes.items():
            self.names[template] = identifier(class_name(wish), taken)
            taken.add(self.names[template])

    def write(self, template: Template, last: tuple[str, ...] = ()) -> Solver:
        """`last` adds to the end of the constructor."""
        if template in self.solvers:
            return self.solvers[template]
        solver = Solver(template, template is self.root)
        members = template.instances[0].members
        if template.forward:
            body = [line for name in members for line in self.member(solver, name)]
            body.insert(0, "super().__init__()")
        else:
            items = [self.build(solver, _members(solver, name), name) for name in members]
            body = [f"super().__init__({', '.join(items)})"]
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
            lines += _method("__init__", ", ".join(["self", *arguments]), [*body, *last])
        if template.forward:
            lines += [""] * bool(members) + _method("forward", template.signature, template.forward)
        self.text.append(lines)
        self.solvers[template] = solver
        return solver

    def member(self, solver: Solver, name: str) -> list[str]:
        seen = _members(solver, name)
        first = seen[0].part
        if isinstance(first, Maybe):
            built, condition = self.optional(solver, seen, name)
            lines = [f"self.{name} = {built or None}"]
            return [f"self.{name} = None", *_guarded(lines[0], condition)] if condition else lines
        if isinstance(first, Chain) and any(isinstance(item, Maybe) for item in first.parts):
            return self.appended(solver, seen, name)
        if not name.isdigit() and _repeats_one_class(seen):
            return self.loop(solver, seen, name)
        built = self.build(solver, seen, name)
        return [
            f'self.add_module("{name}", {built})' if name.isdigit() else f"self.{name} = {built}"
        ]

    def loop(self, solver: Solver, loops: list[Seen], name: str) -> list[str]:
        """A comprehension if that is short, and else a `for` statement."""
        seen = [Seen(s.instance, i, part) for s in loops for i, part in enumerate(s.part.runs[0])]
        template, arguments = seen[0].part.template, self.arguments(solver, seen)
        counts = [Sample(s.instance, None, len(s.part.runs[0]), s.part.count) for s in loops]
        variable = "i" if any(map(_reads_i, arguments.values())) else "_"
        header = f"for {variable} in range({solver.solve(counts, 'count')})"
        if len(short := f"*[{self.call(template, arguments)} {header}]") <= _LONGEST_COMPREHENSION:
            return [f"self.{name} = nn.Sequential({short})"]
        body = []
        for key, text in arguments.items():
            if " if " in text:
                arguments[key] = solver.local(key)
                body.append(f"{arguments[key]} = {text}")
        block = solver.local("block")
        body += [f"{block} = {self.call(template, arguments)}", f"self.{name}.append({block})"]
        return [f"self.{name} = nn.Sequential()", f"{header}:", *(INDENT + line for line in body)]

    def optional(self, solver: Solver, seen: list[Seen], name: str) -> tuple[str, str]:
        """What some instances build, and when. Either is empty where there is nothing to say."""
        present = [s._replace(part=s.part.part) for s in seen if s.part.part]
        built = self.build(solver, present, name) if present else ""
        if len(present) in (0, len(seen)):
            return built, ""
        samples = [Sample(s.instance, None, bool(s.part.part), s.part.condition) for s in seen]
        return built, solver.solve(samples, f"has_{name}", False)

    def appended(self, solver: Solver, chains: list[Seen], name: str) -> list[str]:
        """A chain with optional items, which renumber those after them."""
        items = []
        for k, item in enumerate(chains[0].part.parts):
            seen = [s._replace(part=s.part.parts[k]) for s in chains]
            if isinstance(item, Maybe):
                items.append(self.optional(solver, seen, f"{name}_{k}"))
            else:
                items.append((self.build(solver, seen, name), ""))
        if not any(condition for _, condition in items):
            return [f"self.{name} = nn.Sequential({', '.join(b for b, _ in items if b)})"]
        lines = [_guarded(f"self.{name}.append({built})", when) for built, when in items if built]
        return [f"self.{name} = nn.Sequential()", *(line for group in lines for line in group)]

    def build(self, solver: Solver, seen: list[Seen], name: str) -> str:
        match first := seen[0].part:
            case New():
                return self.new(solver, seen)
            case Instance():
                return self.call(first.template, self.arguments(solver, seen))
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
        if len(seen) == len(loops):
            return self.build(solver, [s._replace(i=None) for s in seen], name)
        item = self.build(solver, seen, name)
        variable = "i" if _reads_i(item) else "_"
        if k and variable == "_":  # only the length matters
            lengths = [
                b._replace(value=b.value - a.value) for a, b in zip(starts, stops, strict=True)
            ]
            if len({length.value for length in lengths}) == 1:
                return f"*[{item} for _ in range({lengths[0].value})]"
        bounds = [solver.solve(starts, "start")] * bool(k) + [solver.solve(stops, "count")]
        return f"*[{item} for {variable} in range({', '.join(bounds)})]"

    def new(self, solver: Solver, seen: list[Seen]) -> str:
        call = seen[0].part.call
        texts = []
        for k, argument in enumerate(call.arguments):
            given = [(s, s.part.call.arguments[k].value, s.part.hints[argument.name]) for s in seen]
            if text := _argument(solver, given, argument.name, argument.default):
                texts.append(text if argument.positional else f"{argument.name}={text}")
        modules = [Sample(s.instance, s.i, Raw(s.part.call.module)) for s in seen]
        module = solver.solve(modules, "activation")  # no other class can vary
        built = f"{f'({module})' if ' if ' in module else module}({', '.join(texts)})"
        if not call.init:
            return built
        self.schemes.add(call.init.scheme)
        values = [(s, s.part.call.init.value, s.part.hints["init"]) for s in seen]
        extra = _argument(solver, values, "spread", None)
        return f"init_{call.init.scheme}({built}{f', {extra}' if extra else ''})"

    def arguments(self, solver: Solver, seen: list[Seen]) -> dict[str, str]:
        """What the constructor of these instances is given."""
        inner, texts = self.write(seen[0].part.template), {}
        for name in inner.arguments():
            given = [(s, s.part.variables[name], s.part.hints.get(name, ())) for s in seen]
            if text := _argument(solver, given, name, inner.defaults.get(name, ...)):
                texts[name] = text
        return texts

    def call(self, template: Template, arguments: dict[str, str]) -> str:
        """An argument goes without its keyword if it is one of few, or if that would repeat it."""
        inner = self.solvers[template]
        required = [name for name in inner.arguments() if name not in inner.defaults]
        plain = required if len(required) <= 2 else required[:1]
        positional = list(
            takewhile(lambda name: name in plain or arguments.get(name) == name, inner.arguments())
        )
        texts = [text if key in positional else f"{key}={text}" for key, text in arguments.items()]
        return f"{self.names[template]}({', '.join(texts)})"


def _repeats_one_class(seen: list[Seen]) -> bool:
    first = seen[0].part
    if not (isinstance(first, Loop) and len(first.runs) == 1):
        return False
    return isinstance(first.runs[0][0], Instance) and any(len(s.part.runs[0]) > 1 for s in seen)


def _reads_i(text: str) -> bool:
    return "i" in variables_of(text)


def _members(solver: Solver, name: str) -> list[Seen]:
    return [Seen(instance, None, instance.members[name]) for instance in solver.instances]


def _guarded(line: str, condition: str) -> list[str]:
    return [f"if {condition}:", INDENT + line] if condition else [line]


def _argument(solver: Solver, given: list[tuple[Seen, Any, Hints]], name: str, default: Any) -> str:
    """An argument's text, or nothing if it always has its default."""
    is_bound = any(isinstance(hint, Binding) for _, _, hints in given for hint in hints)
    if not is_bound and all(serves(default, value) for _, value, _ in given):
        return ""
    samples = [Sample(s.instance, s.i, value, hints) for s, value, hints in given]
    return solver.solve(samples, name, default)


def _method(name: str, signature: str, body: list[str]) -> list[str]:
    lines = [f"def {name}({signature}):", *(INDENT + line for line in body)]
    return [wrapped for line in lines for wrapped in wrap(line, INDENT)]


def _distinction(template: Template, namesakes: list[Template]) -> str:
    """Words that tell one form of a block from the others: its activation, or an extra member."""
    own = template.instances[0]
    others = [other.instances[0] for other in namesakes if other is not template]
    words = [
        value
        for name, value in own.variables.items()
        if isinstance(value, str)
        and all(instance.variables.get(name) == value for instance in template.instances)
        and any(other.variables.get(name) != value for other in others)
    ]
    extra = [name for name in own.members if all(name not in other.members for other in others)]
    named = [f"with_{name}" for name in extra if not name.isdigit()]
    return "".join(f"_{word}" for word in words or named[:1])
