"""The source that gives weights the `init` that a spec states."""

import re
import textwrap
from collections import defaultdict

from archspec.codegen.text import INDENT, literal, wrap
from archspec.network import Layer, Network
from archspec.ops import Call
from archspec.ops.initialisation import SCHEMES

_WORTH_A_LOOP = 3  # convolutions


def initialiser(scheme: str) -> str:
    """Return a function that initialises a module and returns it, to wrap a constructor call."""
    signature = "module, value" if SCHEMES[scheme].takes_value else "module"
    body = [_weight_call(scheme, "value"), *_zero_bias('getattr(module, "bias", None)')]
    text = "\n".join(wrapped for line in (*body, "return module") for wrapped in wrap(line))
    return f"def init_{scheme}({signature}):\n{textwrap.indent(text, INDENT)}"


def initialise_together(network: Network, calls: dict[Layer, Call]) -> tuple[str, ...]:
    """Return a loop over the convolutions, if all start alike. It clears `init` in `calls`."""
    by_class: dict[str, list[Layer]] = defaultdict(list)
    for layer, call in calls.items():
        if match := re.search(r"Conv(Transpose)?\dd$", call.module):
            by_class[match[0]].append(layer)

    lines = []
    for torch_class, layers in by_class.items():
        init = calls[layers[0]].init
        count = len(set(network.layers).intersection(layers))  # the others are of its variants
        if not init or count < _WORTH_A_LOOP or any(calls[each].init != init for each in layers):
            continue
        body = [_weight_call(init.scheme, literal(init.value))]
        if any(vars(layer.op)["bias"] for layer in layers):
            body += _zero_bias("module.bias")
        lines += [f"if isinstance(module, nn.{torch_class}):", *(INDENT + line for line in body)]
        for layer in layers:
            calls[layer] = calls[layer]._replace(init=None)
    if not lines:
        return ()
    return "", "for module in self.modules():", *(INDENT + line for line in lines)


def _weight_call(scheme: str, value: str) -> str:
    return "nn.init." + SCHEMES[scheme].call.format(weight="module.weight", value=value)


def _zero_bias(bias: str) -> list[str]:
    return [f"if {bias} is not None:", f"{INDENT}nn.init.zeros_(module.bias)"]
