"""Which names a spec may give. They become attributes in generated source."""

import keyword
import re

from archspec.diagnostics import Span, fault, quote

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,99}")
_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")

# What an nn.Module or nn.Sequential already has; a test holds this against PyTorch.
_TAKEN = re.compile(
    r"T_destination|add_module|append|apply|bfloat16|buffers|call_super_init|children|compile|cpu"
    r"|cuda|double|dump_patches|eval|extend|extra_repr|float|forward|half|insert|ipu|modules|mtia"
    r"|load_state_dict|parameters|pop|requires_grad_|share_memory|state_dict|to|to_empty|train"
    r"|training|type|xpu|zero_grad|register_\w+|named_(buffers|children|modules|parameters)"
    r"|[gs]et_(buffer|extra_state|parameter|submodule)"
)


def is_free(name: str) -> bool:
    """Whether a submodule can have this name."""
    if _IDENTIFIER.fullmatch(name):
        return not (keyword.iskeyword(name) or _TAKEN.fullmatch(name))
    return bool(_NUMBER.fullmatch(name))


def check_word(name: str, span: Span, what: str) -> None:
    if not _IDENTIFIER.fullmatch(name):
        help = "start with a letter, and use only letters, digits and `_`"
        if "$" in name:
            help = "a name is plain text; `repeat` numbers its repetitions itself"
        raise fault("bad-name", f"{quote(name)} cannot name a {what}", span, help=help)


def check_name(name: str, span: Span, what: str = "step") -> None:
    if not is_free(name):
        check_word(name, span, what)
        owner = "Python" if keyword.iskeyword(name) else "every PyTorch module"
        message = f"{quote(name)} cannot name a {what}: {owner} already uses it"
        raise fault("bad-name", message, span, help=f"choose another, such as `{name}_1`")
