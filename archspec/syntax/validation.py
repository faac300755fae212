"""Pydantic validation of Values, with each complaint placed in the file and put in plain words."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from archspec.diagnostics import Diagnostic, SpecError, Suggestion, quote, suggest
from archspec.diagnostics.errors import MAX_ERRORS
from archspec.syntax.value import Value


class StrictModel(BaseModel):
    """Refuses unknown keys, `true` for 1, "3" for 3, and NaN."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,  # a spec pays only for the ops that it uses
    )


_EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "`true` or `false`",
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
}


def validate[Model: BaseModel](
    model: type[Model], value: Value, synonyms: Mapping[str, str] | None = None
) -> Model:
    try:
        return model.model_validate(value.plain())
    except ValidationError as error:
        raise SpecError(explain(error, model, value, synonyms)) from None


def explain(
    error: ValidationError,
    model: type[BaseModel],
    value: Value,
    synonyms: Mapping[str, str] | None = None,
) -> list[Diagnostic]:
    """One diagnostic for each faulty value, however many members of a union refused it."""
    found: dict[object, Diagnostic] = {}
    details = error.errors(include_url=False)[:MAX_ERRORS]
    for detail in details:
        path, here = detail["loc"], value.at(detail["loc"])
        if detail["type"] == "extra_forbidden":
            help = suggest(str(path[-1]), _keys(model, path[:-1]), synonyms)
            message = f"unknown key {quote(path[-1])}"
            found[here] = Diagnostic("unknown-key", message, here.place, help=help)
        elif detail["type"] != "missing":
            found.setdefault(here, _bad_value(detail, here))
    # A key that has been misspelt is not also reported as missing.
    meant = [d.help.options[0] for d in found.values() if isinstance(d.help, Suggestion)]
    for detail in details:
        path, here = detail["loc"], value.at(detail["loc"])
        if detail["type"] == "missing" and path[-1] not in meant:
            message = f"{quote(path[-1])} is missing"
            found[path] = Diagnostic("missing-key", message, here.place)
    return list(found.values())


def _bad_value(detail: Mapping[str, Any], here: Value) -> Diagnostic:
    given, kind = detail["input"], detail["type"]
    names = [part for part in detail["loc"] if isinstance(part, str) and part.isidentifier()]
    names = [name for name in names if name not in ("int", "float", "str", "bool")]
    subject = quote(names[-1]) if names else "the file"
    rule = re.sub(r"^(Value error, |Input |List |String )", "", detail["msg"])
    rule = f"must be {_EXPECTED[kind]}" if kind in _EXPECTED else rule.replace("should", "must")
    rule = rule.replace("greater than or equal to", "at least")
    rule = rule.replace("less than or equal to", "at most")
    rule = rule.replace("'", "`").replace(" after validation", "")
    if not rule.startswith("must"):  # from one of our validators, as "message; advice"
        message, _, advice = rule.partition("; ")
        return Diagnostic("bad-value", message, here.span, help=advice or None)

    choices = re.findall(r"`([\w-]+)`", rule)
    if not re.search(r", not \d+$", rule):
        rule += f", not {'empty' if given is None else quote(given)}"
    help = spelling_hint(given) or _hint(given, kind, choices)
    return Diagnostic("bad-value", f"{subject} {rule}", here.span, help=help)


def _hint(given: object, kind: str, choices: list[str]) -> str | None:
    if isinstance(given, str):
        word = given.lower()
        if "true" in choices and word in ("yes", "on", "y", "true"):
            return "write `true`"
        if "true" in choices and word in ("no", "off", "n", "false"):
            return "write `false`"
        return suggest(given, choices) if choices else None
    if isinstance(given, list) and given[:1] in ([None], ["None"], [-1]):
        return "leave out the batch axis"
    if isinstance(given, list) and kind in ("int_type", "dict_type", "model_type"):
        return "name each part, as in `{name: value, other: value}`"
    return None


def spelling_hint(given: object) -> str | None:
    """Advice for text that was meant as a number, a list or a mapping."""
    word = given.strip().lower()[:200] if isinstance(given, str) else ""
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3}){2,}", word):
        return f"group thousands as `{word.replace(',', '_')}`"
    if pair := re.fullmatch(r"([a-z_]+):(\S+)", word):
        return f"put a space after the colon: `{pair[1]}: {pair[2]}`"
    if re.fullmatch(r"[-+]?[\d.]+(e-?\d+)?", word):
        return "write the number without quotes"
    if re.fullmatch(r"0,\d+", word):
        return f"write `{word.replace(',', '.')}`, with a decimal point"
    if re.fullmatch(r"\(?\d+(\s*[,:x× ]\s*\d+)+,?\)?", word):
        return f"write a list as `[{', '.join(re.findall('[0-9]+', word))}]`"
    if re.fullmatch(r"[\d\s.()]+([-+*/]+[\d\s.()]+)+", word):
        return "only text with a `$parameter` in it is calculated; write the result"
    return None


def _keys(model: type[BaseModel], path: tuple[str | int, ...]) -> list[str]:
    """The keys of the model that is nested at `path`."""
    for part in path:
        if field := model.model_fields.get(str(part)):
            model = next(_models(field.annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
