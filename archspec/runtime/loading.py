"""Runs generated source as a Python module of its own, as torch.fx does."""

import hashlib
import linecache
import sys
from types import ModuleType
from typing import Any
from weakref import WeakSet

from torch import nn

from archspec.codegen import generate
from archspec.network import Network
from archspec.runtime.capacity import require_room_for_weights

_PREFIX = "archspec_generated_"

# For each loaded source, by its module's name: the instances of its classes that are still alive.
_instances: dict[str, WeakSet[nn.Module]] = {}


def instantiate(network: Network) -> nn.Module:
    """A new module, from source such as `export` writes."""
    require_room_for_weights(network)
    generated = generate(network)
    model: nn.Module = getattr(load_source(generated.source), generated.class_name)()
    for module in model.modules():
        _keep_loaded_for(module)
    return model


def load_source(source: str) -> ModuleType:
    """Run `source` as a module, or return the module that it already is.

    It is entered in `sys.modules` and `linecache`, which tracebacks and torch.compile need.
    """
    name = f"{_PREFIX}{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    if name in sys.modules:
        return sys.modules[name]
    _unload_unused()
    module = ModuleType(name)
    module.__file__ = file = f"<{name}>.py"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    exec(compile(source, file, "exec"), vars(module))
    sys.modules[name], _instances[name] = module, WeakSet()

    def reduce(instance: nn.Module, _protocol: int) -> Any:
        # A fresh process cannot import the class, so a pickle carries its source.
        return _empty_instance, (source, type(instance).__name__), instance.__getstate__()  # type: ignore[no-untyped-call]

    for value in vars(module).values():
        if isinstance(value, type) and value.__module__ == name:
            value.__reduce_ex__ = reduce  # type: ignore[assignment, method-assign]
    return module


def rebind(target: Any) -> None:
    """Replace an earlier definition of a plugin's class or function in all loaded source."""
    for module in [sys.modules[name] for name in _instances]:
        if getattr(vars(module).get(target.__name__), "__module__", None) == target.__module__:
            setattr(module, target.__name__, target)


def _empty_instance(source: str, class_name: str) -> nn.Module:
    cls: type[nn.Module] = getattr(load_source(source), class_name)
    instance = cls.__new__(cls)
    _keep_loaded_for(instance)
    return instance


def _keep_loaded_for(instance: nn.Module) -> None:
    if (name := type(instance).__module__) in _instances:
        _instances[name].add(instance)


def _unload_unused() -> None:
    """Otherwise a search over thousands of networks would keep the source of each for good."""
    for name in [name for name, alive in _instances.items() if not alive]:
        del _instances[name]
        linecache.cache.pop(f"<{name}>.py", None)
        sys.modules.pop(name, None)
