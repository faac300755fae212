"""Writes the source of each class, after that of the classes that it builds.

One line of a constructor serves every instance of its class. So each method takes a member's
`occurrences`, one for each instance and repetition, and asks the solver for text that suits all.
"""

from itertools import takewhile
from typing import Any, NamedTuple

from archspec.codegen.formulas import Formulas, RequiredFormula, can_stand_for, variables_of
from archspec.codegen.members import (
    Conditional,
    Instance,
    ModuleClass,
    Number,
    OpModule,
    Repetitions,
    Sequential,
)
from archspec.codegen.solver import Observation, Solver
from archspec.codegen.text import INDENT, Raw, docstring, literal, wrap

_LONGEST_COMPREHENSION = 76  # characters; a longer one would spread over many lines


class Occurrence(NamedTuple):
    """A member as one instance has it. All the occurrences of a member have the same form."""

    instance: Instance
    i: int | None  # inside a loop
    member: Any

    def observe(self, value: Any, formulas: Formulas = ()) -> Observation:
        return Observation(self.instance, self.i, value, formulas)


class ClassWriter:
    def __init__(self, names: dict[ModuleClass, str], root: ModuleClass) -> None:
        self.names, self.root = names, root
        self.sources: list[str] = []  # of the classes that are written so far
        self.init_schemes: set[str] = set()  # those whose initialiser wraps a layer
        self._solvers: dict[ModuleClass, Solver] = {}

    def write(self, module_class: ModuleClass, last_lines: tuple[str, ...] = ()) -> Solver:
        """Write the class unless that is done. `last_lines` end its constructor."""
        if module_class in self._solvers:
            return self._solvers[module_class]
        solver = Solver(module_class, module_class is self.root)
        names = list(module_class.instances[0].members)
        sections = []
        if module_class.description:
            sections.append(docstring(module_class.description, indent=INDENT))
        if names:
            body = [*self._constructor_body(solver, module_class), *last_lines]
            sections.append(_method("__init__", _signature(solver), body))
        if module_class.forward:
            sections.append(_method("forward", module_class.signature, module_class.forward))

        is_numbered = names and all(name.isdigit() for name in names)
        base = "nn.Sequential" if is_numbered else "nn.Module"
        text = "\n\n".join("\n".join(section) for section in sections)
        self.sources.append(f"class {self.names[module_class]}({base}):\n{text}")
        self._solvers[module_class] = solver
        return solver

    def _constructor_body(self, solver: Solver, module_class: ModuleClass) -> list[str]:
        members = {
            name: [Occurrence(each, None, each.members[name]) for each in module_class.instances]
            for name in module_class.instances[0].members
        }
        if not module_class.forward:
            items = [self._expression(solver, members[name], name) for name in members]
            return [f"super().__init__({', '.join(items)})"]
        lines = ["super().__init__()"]
        for name, occurrences in members.items():
            lines += self._statements(solver, occurrences, name)
        return lines

    def _statements(self, solver: Solver, occurrences: list[Occurrence], name: str) -> list[str]:
        """Return the lines that give the module one member."""
        first = occurrences[0].member
        if isinstance(first, Conditional):
            expression, condition = self._conditional(solver, occurrences, name)
            assignment = f"self.{name} = {expression or None}"
            if not condition:
                return [assignment]
            return [f"self.{name} = None", *_guarded(assignment, condition)]
        if isinstance(first, Sequential) and any(isinstance(x, Conditional) for x in first.items):
            return self._appending(solver, occurrences, name)
        if name.isdigit():
            return [f'self.add_module("{name}", {self._expression(solver, occurrences, name)})']
        if _repeats_one_class(occurrences):
            return self._loop(solver, occurrences, name)
        return [f"self.{name} = {self._expression(solver, occurrences, name)}"]

    def _loop(self, solver: Solver, repeats: list[Occurrence], name: str) -> list[str]:
        """Repeat one class, in a comprehension if that is short and else in a `for` statement."""
        items = _run_items(repeats, 0)
        module_class = items[0].member.module_class
        arguments = self._instance_arguments(solver, items)
        counts = [each.observe(len(each.member.runs[0]), each.member.count) for each in repeats]
        variable = "i" if any(map(_reads_i, arguments.values())) else "_"
        header = f"for {variable} in range({solver.solve(counts, 'count')})"
        comprehension = f"*[{self._class_call(module_class, arguments)} {header}]"
        if len(comprehension) <= _LONGEST_COMPREHENSION:
            return [f"self.{name} = nn.Sequential({comprehension})"]

        body = []
        for key, text in arguments.items():
            if " if " in text:
                arguments[key] = solver.local_variable(key)
                body.append(f"{arguments[key]} = {text}")
        block = solver.local_variable("block")
        body.append(f"{block} = {self._class_call(module_class, arguments)}")
        body.append(f"self.{name}.append({block})")
        return [f"self.{name} = nn.Sequential()", f"{header}:", *(INDENT + line for line in body)]

    def _conditional(
        self, solver: Solver, occurrences: list[Occurrence], name: str
    ) -> tuple[str, str]:
        """Return what some instances build, and when. Either is empty if it needs no saying."""
        present = [
            each._replace(member=each.member.member) for each in occurrences if each.member.member
        ]
        if not present:
            return "", ""
        expression = self._expression(solver, present, name)
        if len(present) == len(occurrences):
            return expression, ""
        is_built = [
            each.observe(each.member.member is not None, each.member.condition)
            for each in occurrences
        ]
        return expression, solver.solve(is_built, f"has_{name}", default=False)

    def _appending(self, solver: Solver, sequentials: list[Occurrence], name: str) -> list[str]:
        """Build an nn.Sequential with conditional items, which renumber those after them."""
        items = []
        for position, occurrences in enumerate(_by_position(sequentials)):
            if isinstance(occurrences[0].member, Conditional):
                expression, condition = self._conditional(solver, occurrences, f"{name}_{position}")
            else:
                expression, condition = self._expression(solver, occurrences, name), ""
            if expression:
                items.append((expression, condition))
        if not any(condition for _, condition in items):
            return [f"self.{name} = nn.Sequential({', '.join(text for text, _ in items)})"]
        lines = [f"self.{name} = nn.Sequential()"]
        for expression, condition in items:
            lines += _guarded(f"self.{name}.append({expression})", condition)
        return lines

    def _expression(self, solver: Solver, occurrences: list[Occurrence], name: str) -> str:
        """Return the expression that builds a member."""
        match first := occurrences[0].member:
            case OpModule():
                return self._op_call(solver, occurrences)
            case Instance():
                arguments = self._instance_arguments(solver, occurrences)
                return self._class_call(first.module_class, arguments)
            case Number():
                values = [x.observe(x.member.value, x.member.formulas) for x in occurrences]
                return solver.solve(values, name)
            case Sequential():
                items = [self._expression(solver, item, name) for item in _by_position(occurrences)]
            case Repetitions():
                runs = range(len(first.runs))
                items = [self._comprehension(solver, occurrences, run, name) for run in runs]
        return f"nn.Sequential({', '.join(items)})"

    def _comprehension(self, solver: Solver, repeats: list[Occurrence], run: int, name: str) -> str:
        """Return one run of a repeat, as arguments of nn.Sequential."""
        items = _run_items(repeats, run)
        if len(items) == len(repeats):  # one repetition needs no loop
            return self._expression(solver, [item._replace(i=None) for item in items], name)
        expression = self._expression(solver, items, name)
        variable = "i" if _reads_i(expression) else "_"
        lengths = {len(each.member.runs[run]) for each in repeats}
        if run > 0 and variable == "_" and len(lengths) == 1:
            return f"*[{expression} for _ in range({lengths.pop()})]"

        bounds = []
        if run > 0:
            starts = [each.observe(_start(each.member, run)) for each in repeats]
            bounds.append(solver.solve(starts, "start"))
        stops = [each.observe(_start(each.member, run + 1), each.member.count) for each in repeats]
        bounds.append(solver.solve(stops, "count"))
        return f"*[{expression} for {variable} in range({', '.join(bounds)})]"

    def _op_call(self, solver: Solver, occurrences: list[Occurrence]) -> str:
        call = occurrences[0].member.call
        texts = []
        for position, (name, _, default, _, is_positional) in enumerate(call.arguments):
            values = [
                each.observe(each.member.call.arguments[position].value, each.member.formulas[name])
                for each in occurrences
            ]
            if text := _argument(solver, values, name, default):
                texts.append(text if is_positional else f"{name}={text}")
        classes = [each.observe(Raw(each.member.call.module)) for each in occurrences]
        module = solver.solve(classes, "activation")  # no other class can vary
        if " if " in module:
            module = f"({module})"
        expression = f"{module}({', '.join(texts)})"
        if not call.init:
            return expression

        self.init_schemes.add(call.init.scheme)
        spreads = [
            x.observe(x.member.call.init.value, x.member.formulas["init"]) for x in occurrences
        ]
        if spread := _argument(solver, spreads, "spread", None):
            return f"init_{call.init.scheme}({expression}, {spread})"
        return f"init_{call.init.scheme}({expression})"

    def _instance_arguments(self, solver: Solver, occurrences: list[Occurrence]) -> dict[str, str]:
        """Return the text of each argument that the constructor of these instances is given."""
        callee = self.write(occurrences[0].member.module_class)
        texts = {}
        for name in callee.arguments():
            values = [
                each.observe(each.member.variables[name], each.member.formulas.get(name, ()))
                for each in occurrences
            ]
            if text := _argument(solver, values, name, callee.defaults.get(name, ...)):
                texts[name] = text
        return texts

    def _class_call(self, module_class: ModuleClass, arguments: dict[str, str]) -> str:
        """An argument goes without its keyword if it is one of few, or if that would repeat it."""
        callee = self._solvers[module_class]
        required = [name for name in callee.arguments() if name not in callee.defaults]
        obvious = required if len(required) <= 2 else required[:1]

        def needs_no_keyword(name: str) -> bool:
            return name in obvious or arguments.get(name) == name

        positional = list(takewhile(needs_no_keyword, callee.arguments()))
        texts = [text if key in positional else f"{key}={text}" for key, text in arguments.items()]
        return f"{self.names[module_class]}({', '.join(texts)})"


def _by_position(sequentials: list[Occurrence]) -> list[list[Occurrence]]:
    """Return the occurrences of the first item of an nn.Sequential, of the second, and so on."""
    return [
        [each._replace(member=each.member.items[position]) for each in sequentials]
        for position in range(len(sequentials[0].member.items))
    ]


def _run_items(repeats: list[Occurrence], run: int) -> list[Occurrence]:
    """Return every repetition in one run of a repeat, of every instance."""
    return [
        Occurrence(each.instance, i, item)
        for each in repeats
        for i, item in enumerate(each.member.runs[run], _start(each.member, run))
    ]


def _start(repetitions: Repetitions, run: int) -> int:
    return sum(len(earlier) for earlier in repetitions.runs[:run])


def _repeats_one_class(occurrences: list[Occurrence]) -> bool:
    first = occurrences[0].member
    if not (isinstance(first, Repetitions) and len(first.runs) == 1):
        return False
    is_repeated = any(len(each.member.runs[0]) > 1 for each in occurrences)
    return is_repeated and isinstance(first.runs[0][0], Instance)


def _reads_i(text: str) -> bool:
    return "i" in variables_of(text)


def _argument(solver: Solver, values: list[Observation], name: str, default: Any) -> str:
    """Return an argument's text, or nothing if it always has its default."""
    is_required = any(isinstance(f, RequiredFormula) for each in values for f in each.formulas)
    if not is_required and all(can_stand_for(default, each.value) for each in values):
        return ""
    return solver.solve(values, name, default)


def _guarded(line: str, condition: str) -> list[str]:
    return [f"if {condition}:", INDENT + line] if condition else [line]


def _signature(solver: Solver) -> str:
    arguments = [
        f"{name}={literal(solver.defaults[name])}" if name in solver.defaults else name
        for name in solver.arguments()
    ]
    return ", ".join(["self", *arguments])


def _method(name: str, signature: str, body: list[str]) -> list[str]:
    lines = [f"def {name}({signature}):", *(INDENT + line for line in body)]
    return [wrapped for line in lines for wrapped in wrap(line, INDENT)]
