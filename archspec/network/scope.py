"""What an expression can see, and the chain of calls that led to it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from archspec.diagnostics import Diagnostic, Note, Span, SpecError, fault, quote
from archspec.network.budget import Budget
from archspec.network.patching.places import Attached
from archspec.ops import UNKNOWN, Shape
from archspec.ops.shapes import feature_count
from archspec.spec.model import Fallback, Spec
from archspec.spec.schema import Settings
from archspec.spec.survey import unknown_parameter
from archspec.syntax import ExpressionError, Value, explain, is_expression
from archspec.syntax.expression import expression_in, narrow
from archspec.syntax.validation import spelling_hint

Model = TypeVar("Model", bound=BaseModel)
MAX_CHAIN = 64  # parameters that are defined through one another


@dataclass(slots=True, eq=False)
class Bound:
    """A written value with the scope that it is read in. It is evaluated once, when needed."""

    value: Value
    scope: "Scope"
    state: str = "new"  # then "open", and "done" or "failed"
    result: Any = None
    read: bool = False

    def get(self, depth: int = 0) -> Any:
        if self.state == "new":
            if isinstance(self.value.data, int | float):  # most values, so spared the rest
                self.state, self.result = "done", self.value.data
                return self.result
            self.state = "open"
            try:
                self.result = self.scope.evaluate(self.value, self, depth)
                self.state = "done"
            finally:
                self.state = "done" if self.state == "done" else "failed"
        if self.state == "failed":
            raise SpecError
        return self.result

    def standing_for(self, result: Any) -> "Bound":
        """The same written value, with what the checker has made of it."""
        return Bound(self.value, self.scope, "done", result)

    def reads_in(self) -> bool:
        """Whether it is calculated from `$in` of its own block, perhaps through defaults."""
        names = expression_in(self.value).variables if is_expression(self.value.data) else {}
        inner = (self.scope.find(name, self) for name in names if name != "i")
        own = (bound for bound in inner if bound and bound.scope.shape is self.scope.shape)
        return "in" in names or any(bound.reads_in() for bound in own)

    def origin(self) -> "Bound":
        """Where the value was really given, looking through any `$name` that passes it on."""
        name = self.value.data[1:] if is_expression(self.value.data) else ""
        source = self.scope.find(name, self) if name != "i" else None
        return source.origin() if source and source.state == "done" else self


class Call(NamedTuple):
    """A block call, a repetition, an embedded spec, or a patch at one of its steps."""

    outer: "Call | None"
    span: Span
    block: str | None = None
    params: dict[str, Bound] = {}  # noqa: RUF012
    repetition: tuple[int, int] | None = None
    spec: Spec | None = None  # for a whole spec as a step
    patch: Attached | None = None  # then `span` is the step's

    def chain(self) -> Iterator["Call"]:
        call: Call | None = self
        while call:
            yield call
            call = call.outer

    def note(self) -> Note:
        if self.patch:
            return Note("the patch is applied to this step", self.span)
        if self.spec:
            return Note(f"in the spec {quote(self.spec.name)}, placed at {self.span}")
        if self.repetition:
            index, count = self.repetition
            return Note(f"in repetition {index + 1} of {count} (`$i` = {index}) at {self.span}")
        values = _values(self.params.items())
        return Note(
            f"in block `{self.block}`, called at {self.span}" + f" with {values}" * bool(values)
        )


class Scope(NamedTuple):
    budget: Budget
    spec: Spec
    spec_params: dict[str, Bound]
    params: dict[str, Bound]
    shape: Shape = ()  # what enters the block, or the spec
    i: Bound | None = None
    blocks: tuple[str, ...] = ()  # those that are open, the innermost last
    call: Call | None = None
    fallback: Fallback | None = None  # of a block from another file

    @property
    def block(self) -> str | None:
        return self.blocks[-1] if self.blocks else None

    @property
    def channels(self) -> int:
        return feature_count(self.shape) if self.shape else UNKNOWN

    def entering(self, name: str) -> int | list[int]:
        """`$in` or `$shape`. It fails silently if an earlier error left that open."""
        sizes = [self.channels] if name == "in" else list(self.shape)
        if not sizes or any(size is UNKNOWN for size in sizes):
            raise SpecError
        return sizes[0] if name == "in" else sizes

    def find(self, name: str, asker: Bound | None = None) -> Bound | None:
        if name == "i":
            return self.i
        # A block's default may pass on the spec's parameter of the same name.
        own = self.params.get(name)
        return own if own and own is not asker else self.spec_params.get(name, own)

    def evaluate(self, value: Value, asker: Bound | None = None, depth: int = 0) -> Any:
        data = value.data
        if isinstance(data, list | dict):
            self.budget.calculate(len(data))
        if isinstance(data, list):
            return [self.evaluate(item, asker, depth) for item in data]
        if isinstance(data, dict):
            return {key: self.evaluate(item, asker, depth) for key, item in data.items()}
        if not is_expression(data):
            return data
        try:
            look_up = partial(self.look_up, value, asker, depth)
            return expression_in(value).evaluate(look_up, self.budget.calculate)
        except ExpressionError as error:
            raise self.blame(error, value, asker) from None

    def blame(self, error: ExpressionError, value: Value, asker: Bound | None) -> SpecError:
        """A parameter that cannot be calculated with is one fault, however often it is read."""
        for name in expression_in(value).variables if error.operand is not None else ():
            bound = self.find(name, asker)
            if bound and name != "i" and bound.state == "done" and bound.result is error.operand:
                origin = bound.origin()
                help = None if "$" in (error.help or "") else error.help
                help = _spelling(origin) or spelling_hint(origin.result) or help
                used = Note("used here", narrow(value, error.start, error.end))
                return fault("bad-expression", str(error), origin.value.span, used, help=help)
        return self.annotate(error.within(value), [value])

    def look_up(self, value: Value, asker: Bound | None, depth: int, name: str) -> Any:
        bound = self.find(name, asker)
        if name == "in" or (name == "shape" and bound is None):
            return self.entering(name)
        if bound and bound.state != "open" and depth < MAX_CHAIN:
            bound.read = True
            return bound.get(depth + 1)

        span = narrow(value, *expression_in(value).variables[name])
        if name == "i":
            message = "`$i` counts repetitions, but no `repeat` is around this"
            raise fault("unknown-parameter", message, span)
        if bound is None:
            raise unknown_parameter(name, value, self.params | self.spec_params)
        if bound.state == "open":
            raise fault("cycle", f"the parameter `{name}` is defined through itself", span)
        raise fault("limit", f"parameters refer to others more than {MAX_CHAIN} deep", span)

    def annotate(self, error: SpecError, values: Iterable[Value]) -> SpecError:
        """Add the values of the parameters that `values` read."""
        names = {
            name: None
            for value in values
            for part in value.walk()
            if is_expression(part.data)
            for name in expression_in(part).variables
        }
        known = [(f"${name}", bound) for name in names if (bound := self.find(name))]
        text = _values(known, {"$in": self.channels} if "in" in names else {})
        notes = (Note(f"here {text}"),) if text else ()
        return SpecError(replace(d, notes=(*d.notes, *notes)) for d in error.diagnostics)

    def trace(self, diagnostic: Diagnostic) -> Diagnostic:
        """Add the calls that led here, the innermost first."""
        calls = [call.note() for call in self.call.chain()] if self.call else []
        return replace(diagnostic, notes=(*diagnostic.notes, *calls))


def _values(bounds: Iterable[tuple[str, Bound]], more: dict[str, Any] | None = None) -> str:
    values = {name: bound.result for name, bound in bounds if bound.state == "done"} | (more or {})
    return ", ".join(f"{name} = {quote(value, 40)[1:-1]}" for name, value in values.items())


def validated(model: type[Model], arguments: dict[str, Bound], step: Span) -> Model:
    """Evaluate and validate arguments. A faulty one is reported where its value was given."""
    try:
        return model.model_validate({name: bound.get() for name, bound in arguments.items()})
    except ValidationError as error:
        origins = {name: bound.origin() for name, bound in arguments.items()}
        table = Value({name: origin.value for name, origin in origins.items()}, step)
        diagnostics = explain(error, model, table)
    for name, origin in origins.items():
        for index, diagnostic in enumerate(diagnostics):
            if any(part.span == diagnostic.span for part in origin.value.walk()):
                diagnostics[index] = _explained(diagnostic, origin, arguments[name])
    raise SpecError(diagnostics)


def _spelling(bound: Bound) -> str | None:
    """Advice for text that would be an expression, if only it had its `$`."""
    text = bound.value.data
    if not isinstance(text, str) or is_expression(text):
        return None
    marked = re.sub(
        r"\w+", lambda w: "$" * bool(bound.scope.find(w[0]) not in (None, bound)) + w[0], text[:200]
    )
    return f"for a parameter, write `{marked}`" if "$" in marked else None


def _explained(diagnostic: Diagnostic, origin: Bound, use: Bound) -> Diagnostic:
    value, scope = origin.value, origin.scope
    if help := _spelling(origin):
        diagnostic = replace(diagnostic, help=help)
    elif (
        is_expression(value.data)
        and isinstance(origin.result, float)
        and "whole" in diagnostic.message
    ):
        diagnostic = replace(diagnostic, help="round it with `//`, `round` or `round_to`")
    if origin is not use:
        diagnostic = replace(diagnostic, notes=(Note("used here", use.value.span),))
    return scope.annotate(SpecError([diagnostic]), [value]).diagnostics[0]


def setting(name: str, bound: Bound) -> Any:
    """The value of an argument that belongs to no op, such as `repeat`."""
    return getattr(validated(Settings, {name: bound}, bound.value.place), name)
