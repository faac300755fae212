"""What an expression can see, and the chain of calls that led to it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from archspec.diagnostics import Diagnostic, Note, Span, SpecError, fault, quote
from archspec.network.budget import Budget
from archspec.network.patching.places import Attached
from archspec.ops import UNKNOWN, Shape
from archspec.ops.shapes import feature_count
from archspec.spec.model import Fallback, Spec
from archspec.spec.schema import Settings
from archspec.spec.static_check import unknown_parameter
from archspec.syntax import ExpressionError, Value, explain, is_expression
from archspec.syntax.expression import expression_in, narrow
from archspec.syntax.validation import spelling_hint

MAX_CHAIN = 64  # parameters that are defined through one another


@dataclass(slots=True, eq=False)
class LazyValue:
    """A written value with the scope that it is read in. It is evaluated once, when needed."""

    value: Value
    scope: "Scope"
    state: Literal["new", "evaluating", "done", "failed"] = "new"
    result: Any = None
    read: bool = False

    def get(self, depth: int = 0) -> Any:
        if self.state == "new":
            if isinstance(self.value.data, int | float):  # the common case needs no evaluation
                self.state, self.result = "done", self.value.data
                return self.result
            self.state = "evaluating"
            try:
                self.result = self.scope.evaluate(self.value, self, depth)
            except BaseException:
                self.state = "failed"
                raise
            self.state = "done"
        if self.state == "failed":
            raise SpecError  # without a message, since the first failure has been reported
        return self.result

    def standing_for(self, result: Any) -> "LazyValue":
        """Return a copy that keeps this written value, but evaluates to `result`."""
        return LazyValue(self.value, self.scope, "done", result)

    def reads_in(self) -> bool:
        """Whether it is calculated from `$in` of its own block, perhaps through defaults."""
        names = expression_in(self.value).variables if is_expression(self.value.data) else {}
        inner = (self.scope.find(name, self) for name in names if name != "i")
        own = (lazy for lazy in inner if lazy and lazy.scope.shape is self.scope.shape)
        return "in" in names or any(lazy.reads_in() for lazy in own)

    def origin(self) -> "LazyValue":
        """Where the value was really given, looking through any `$name` that passes it on."""
        name = self.value.data[1:] if is_expression(self.value.data) else ""
        source = self.scope.find(name, self) if name != "i" else None
        return source.origin() if source and source.state == "done" else self


class CallFrame(NamedTuple):
    """A block call, a repetition, an embedded spec, or a patch at one of its steps."""

    outer: "CallFrame | None"
    span: Span
    block: str | None = None
    params: dict[str, LazyValue] = {}  # noqa: RUF012
    repetition: tuple[int, int] | None = None
    spec: Spec | None = None  # for a whole spec as a step
    patch: Attached | None = None  # then `span` is the step's

    def chain(self) -> Iterator["CallFrame"]:
        call: CallFrame | None = self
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
        values = _describe_values(self.params.items())
        place = f"in block `{self.block}`, called at {self.span}"
        return Note(f"{place} with {values}" if values else place)


class Scope(NamedTuple):
    budget: Budget
    spec: Spec
    spec_params: dict[str, LazyValue]
    params: dict[str, LazyValue]
    shape: Shape = ()  # what enters the block, or the spec
    i: LazyValue | None = None
    blocks: tuple[str, ...] = ()  # those that are open, the innermost last
    call: CallFrame | None = None
    fallback: Fallback | None = None  # of a block from another file

    @property
    def block(self) -> str | None:
        return self.blocks[-1] if self.blocks else None

    @property
    def channels(self) -> int:
        return feature_count(self.shape) if self.shape else UNKNOWN

    def entering(self, name: str) -> int | list[int]:
        """Return `$in` or `$shape`. If an earlier error left it unknown, fail without a message."""
        sizes = [self.channels] if name == "in" else list(self.shape)
        if not sizes or any(size is UNKNOWN for size in sizes):
            raise SpecError
        return sizes[0] if name == "in" else sizes

    def find(self, name: str, asker: LazyValue | None = None) -> LazyValue | None:
        if name == "i":
            return self.i
        # A block's default may pass on the spec's parameter of the same name.
        own = self.params.get(name)
        return own if own and own is not asker else self.spec_params.get(name, own)

    def evaluate(self, value: Value, asker: LazyValue | None = None, depth: int = 0) -> Any:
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

    def blame(self, error: ExpressionError, value: Value, asker: LazyValue | None) -> SpecError:
        """Place the error at the parameter that caused it, if any, so that it is reported once."""
        suspects = expression_in(value).variables if error.operand is not None else {}
        for name in suspects:
            lazy = self.find(name, asker)
            if lazy and name != "i" and lazy.state == "done" and lazy.result is error.operand:
                origin = lazy.origin()
                help = None if "$" in (error.help or "") else error.help
                help = _missing_dollar_hint(origin) or spelling_hint(origin.result) or help
                used = Note("used here", narrow(value, error.start, error.end))
                return fault("bad-expression", str(error), origin.value.span, used, help=help)
        return self.annotate(error.within(value), [value])

    def look_up(self, value: Value, asker: LazyValue | None, depth: int, name: str) -> Any:
        lazy = self.find(name, asker)
        if name == "in" or (name == "shape" and lazy is None):
            return self.entering(name)
        if lazy and lazy.state != "evaluating" and depth < MAX_CHAIN:
            lazy.read = True
            return lazy.get(depth + 1)

        span = narrow(value, *expression_in(value).variables[name])
        if name == "i":
            message = "`$i` counts repetitions, but no `repeat` is around this"
            raise fault("unknown-parameter", message, span)
        if lazy is None:
            raise unknown_parameter(name, value, self.params | self.spec_params)
        if lazy.state == "evaluating":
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
        known = [(f"${name}", lazy) for name in names if (lazy := self.find(name))]
        text = _describe_values(known, {"$in": self.channels} if "in" in names else {})
        notes = (Note(f"here {text}"),) if text else ()
        return SpecError(replace(d, notes=(*d.notes, *notes)) for d in error.diagnostics)

    def trace(self, diagnostic: Diagnostic) -> Diagnostic:
        """Add the calls that led here, the innermost first."""
        calls = [call.note() for call in self.call.chain()] if self.call else []
        return replace(diagnostic, notes=(*diagnostic.notes, *calls))


def _describe_values(
    named: Iterable[tuple[str, LazyValue]], more: dict[str, Any] | None = None
) -> str:
    values = {name: lazy.result for name, lazy in named if lazy.state == "done"} | (more or {})
    return ", ".join(f"{name} = {quote(value, 40)[1:-1]}" for name, value in values.items())


def validated[Model: BaseModel](
    model: type[Model], arguments: dict[str, LazyValue], step: Span
) -> Model:
    """Evaluate and validate arguments. A faulty one is reported where its value was given."""
    try:
        return model.model_validate({name: lazy.get() for name, lazy in arguments.items()})
    except ValidationError as error:
        origins = {name: lazy.origin() for name, lazy in arguments.items()}
        table = Value({name: origin.value for name, origin in origins.items()}, step)
        diagnostics = explain(error, model, table)
    for name, origin in origins.items():
        for index, diagnostic in enumerate(diagnostics):
            if any(part.span == diagnostic.span for part in origin.value.walk()):
                diagnostics[index] = _explained(diagnostic, origin, arguments[name])
    raise SpecError(diagnostics)


def _missing_dollar_hint(lazy: LazyValue) -> str | None:
    """Advice for text that would be an expression, if only it had its `$`."""
    text = lazy.value.data
    if not isinstance(text, str) or is_expression(text):
        return None

    def mark(word: re.Match[str]) -> str:
        is_parameter = lazy.scope.find(word[0]) not in (None, lazy)
        return f"${word[0]}" if is_parameter else word[0]

    marked = re.sub(r"\w+", mark, text[:200])
    return f"for a parameter, write `{marked}`" if "$" in marked else None


def _explained(diagnostic: Diagnostic, origin: LazyValue, use: LazyValue) -> Diagnostic:
    """Add help and notes to an argument's error. `origin` is where `use` got its value."""
    value, scope = origin.value, origin.scope
    is_fraction = is_expression(value.data) and isinstance(origin.result, float)
    if help := _missing_dollar_hint(origin):
        diagnostic = replace(diagnostic, help=help)
    elif is_fraction and "whole" in diagnostic.message:
        diagnostic = replace(diagnostic, help="round it with `//`, `round` or `round_to`")
    if origin is not use:
        diagnostic = replace(diagnostic, notes=(Note("used here", use.value.span),))
    return scope.annotate(SpecError([diagnostic]), [value]).diagnostics[0]


def setting(name: str, lazy: LazyValue) -> Any:
    """The value of an argument that belongs to no op, such as `repeat`."""
    return getattr(validated(Settings, {name: lazy}, lazy.value.place), name)
