"""Runs generated source as a Python module of its own, as torch.fx does."""

import copyreg
import hashlib
import linecache
import sys
from types import ModuleType
from typing import Any

from torch import nn

from archspec.codegen import generate
from archspec.network import Network
from archspec.runtime.capacity import require_room_for_weights

_PREFIX = "archspec_generated_"


def instantiate(network: Network) -> nn.Module:
    """A new module, from source such as `export` writes."""
    require_room_for_weights(network)
    generated = generate(network)
    model: nn.Module = getattr(load_source(generated.source), generated.class_name)()
    return model


def load_source(source: str) -> ModuleType:
    """Registered in `sys.modules` and `linecache`, it has tracebacks and torch.compile reads it."""
    name = f"{_PREFIX}{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    if name in sys.modules:
        return sys.modules[name]
    module = ModuleType(name)
    module.__file__ = file = f"<{name}>.py"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    exec(compile(source, file, "exec"), vars(module))
    sys.modules[name] = module

    def reduce(instance: nn.Module) -> Any:
        # A fresh process cannot import the class, so a pickle carries its source.
        return _blank, (source, type(instance).__name__), instance.__getstate__()  # type: ignore[no-untyped-call]

    for value in vars(module).values():
        if isinstance(value, type) and value.__module__ == name:
            copyreg.pickle(value, reduce)
    return module


def rebind(target: Any) -> None:
    """Source that imported an earlier definition of a plugin's class or function gets this one."""
    for module in [module for name, module in sys.modules.items() if name.startswith(_PREFIX)]:
        if getattr(vars(module).get(target.__name__), "__module__", None) == target.__module__:
            setattr(module, target.__name__, target)


def _blank(source: str, class_name: str) -> nn.Module:
    cls: type[nn.Module] = getattr(load_source(source), class_name)
    return cls.__new__(cls)
