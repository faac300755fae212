"""The pages that must keep up with the code. ARCHSPEC_UPDATE=1 rewrites the op reference."""

import inspect
import os
from pathlib import Path
from typing import get_args

from random_specs import BUILT_IN

from archspec.diagnostics import quote
from archspec.diagnostics.message import ErrorCode, WarningCode
from archspec.ops.initialisation import SCHEMES

DOCS = Path(__file__).parents[2] / "docs"
INTRODUCTION = """\
# Ops

This page is generated from the op registry. A value may stand alone for an op's first argument:
`dropout: 0.2`. Arguments in bold are required. [The language](language.md#ops) explains sizes,
padding, axes and `init`, and [plugins](plugins.md) add ops of your own.
"""


def op_reference():
    sections = {}
    for name, op in BUILT_IN.items():
        arguments = ", ".join(
            f"**`{key}`**" if field.is_required() else f"`{key}: {quote(field.default)[1:]}"
            for key, field in op.model_fields.items()
        )
        text = " ".join(inspect.cleandoc(op.__doc__).split())
        title = op.__module__.rpartition(".")[2].capitalize()
        sections.setdefault(title, []).append(f"| `{name}` | {arguments} | {text} |\n")
    head = "| Op | Arguments and defaults | What it does |\n|---|---|---|\n"
    schemes = "".join(
        f"| `{f'{{{name}: N}}' if scheme.takes_value else name}` "
        f"| `nn.init.{scheme.call.format(weight='weight', value='N')}` |\n"
        for name, scheme in SCHEMES.items()
    )
    tables = [f"## {title}\n\n{head}{''.join(rows)}" for title, rows in sorted(sections.items())]
    tables.append(f"## Initialisation\n\n| `init` | Calls |\n|---|---|\n{schemes}")
    return "\n".join([INTRODUCTION, *tables])


def test_the_op_reference_is_current():
    if os.environ.get("ARCHSPEC_UPDATE"):
        (DOCS / "ops.md").write_text(op_reference(), encoding="utf-8")
    assert (DOCS / "ops.md").read_text(encoding="utf-8") == op_reference()


def test_every_code_has_an_example():
    text = (DOCS / "errors.md").read_text(encoding="utf-8")
    for code in (*get_args(ErrorCode), *get_args(WarningCode)):
        assert f"### `{code}`" in text and (f"[{code}]: " in text or code == "bad-input")
