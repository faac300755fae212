"""A user's own ops: the decorator `archspec.op`, and importing the module that holds them."""

import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any, overload

from pydantic import create_model
from torch import nn

from archspec.diagnostics import ArchspecError, quote
from archspec.ops import OPS
from archspec.ops.base import NewOp
from archspec.runtime.loading import rebind
from archspec.runtime.plugin_op import Plugin, PluginOp, fields_of
from archspec.spec.names import is_free
from archspec.spec.steps import RESERVED


@overload
def op[Target: Callable[..., Any]](target: Target, /) -> Target: ...
@overload
def op[Target: Callable[..., Any]](
    *,
    name: str | None = None,
    shape: Callable[..., Sequence[int]] | None = None,
    parameters: Callable[..., int] | None = None,
    macs: Callable[..., int] | None = None,
) -> Callable[[Target], Target]: ...
def op(target: Any = None, /, *, name: str | None = None, **rules: Any) -> Any:
    """Make an nn.Module class, or a function of a tensor, an op that specs can use.

    Its signature gives the op's arguments, and their annotations are enforced. `in_channels` and
    `in_shape` are inferred. A further tensor that it is called with is an argument that names
    another step. `name` defaults to the target's, in snake case.

    A rule takes one sample's shape, and any of the arguments by name. `shape` gives the output's
    shape, and raises ValueError for an input that does not fit. Whatever has no rule is found by
    running the op on PyTorch's meta device.
    """

    def register[Target: Callable[..., Any]](target: Target) -> Target:
        _register(Plugin(_importable(target), **rules), name or _snake_case(target.__name__))
        return target

    return register if target is None else register(target)


def _importable(target: Any) -> Any:
    """Return `target`, or raise an error if generated source could not import it by its name."""
    is_module = inspect.isclass(target) and issubclass(target, nn.Module)
    if not (is_module or inspect.isfunction(target)):
        message = f"`archspec.op` takes an nn.Module class or a function, not {quote(target)}"
        raise ArchspecError(message, help='options go by name: `@archspec.op(name="...")`')
    if not target.__qualname__.isidentifier():
        message = f"{quote(target.__qualname__)} cannot be imported, so it cannot be an op"
        raise ArchspecError(message, help="define it with a name, at the top level of its module")
    return target


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def _register(plugin: Plugin, name: str) -> None:
    target, known = plugin.target, OPS.get(name)
    redefined = known and issubclass(known, PluginOp) and known.__module__ == target.__module__
    is_taken = name in RESERVED or (known and not redefined and not issubclass(known, NewOp))
    if is_taken or name.isdigit() or not is_free(name):
        reason = "it is taken" if is_taken else "no submodule can have it"
        help = 'choose another with `@archspec.op(name="...")`'
        raise ArchspecError(f"{quote(name)} cannot name an op: {reason}", help=help)
    made = create_model(
        target.__name__,
        __base__=PluginOp,
        __doc__=target.__doc__ or f"From the plugin {target.__module__}.",
        __module__=target.__module__,
        **fields_of(target),
    )
    made.name, made.plugin = name, plugin
    OPS[name] = made
    if redefined:  # as when a notebook's cell runs again
        rebind(target)


def load_plugin(source: str | os.PathLike[str]) -> ModuleType:
    """Import a module by its name, which may be in the working folder, or a .py file."""
    text = os.fspath(source)
    file = Path(text).expanduser().resolve() if text.endswith(".py") or os.sep in text else None
    if file and not file.exists():
        raise ArchspecError(f"there is no plugin at {text}")
    name, folder = (file.stem, file.parent) if file else (text, Path.cwd())
    if not all(part.isidentifier() for part in ([name] if file else name.split("."))):
        help = "a module's name has only letters, digits and `_`"
        raise ArchspecError(f"Python cannot import a plugin named {quote(name)}", help=help)
    if str(folder) not in sys.path:  # it stays, for pickles and worker processes
        sys.path.append(str(folder))
    invalidate_caches()
    module = _imported(name)
    found = Path(getattr(module, "__file__", None) or "").resolve()
    if file and file not in (found, found.parent):
        message = f"the plugin {text} has the name of another module, {quote(name)}"
        raise ArchspecError(message, help="rename the file")
    return module


def _imported(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ArchspecError:
        raise
    except Exception as error:  # the user's code may raise anything
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            help = "give an installed module, one in this folder, or the path of a .py file"
            raise ArchspecError(f"there is no plugin {quote(name)}", help=help) from None
        frames = traceback.extract_tb(error.__traceback__)
        places = [f" at {f.filename}:{f.lineno}" for f in frames if f.name == "<module>"]
        message = f"the plugin {quote(name)} failed{''.join(places[:1])}"
        raise ArchspecError(f"{message}: {type(error).__name__}: {error}") from error
