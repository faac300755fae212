"""The calls of an exported graph, by name."""

import re
from typing import Any

from torch import fx

from archspec.ops import ShapeError


def function_of(call: fx.Node) -> str:
    """`aten.max_pool2d.default` as `max_pool`, and `aten.relu_` as `relu`."""
    name = getattr(call.target, "__name__", "").partition(".")[0]
    return re.sub(r"[123]d$", "", name.strip("_"))


def arguments_of(call: fx.Node) -> dict[str, Any]:
    """Return the call's arguments by name, including those left at their defaults."""
    schema = getattr(call.target, "_schema", None)
    if schema is None:
        raise ShapeError("no op does this")
    given = {argument.name: argument.default_value for argument in schema.arguments}
    return given | dict(zip(given, call.args, strict=False)) | dict(call.kwargs)
