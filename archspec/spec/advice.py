"""What to say about a word that is not ours. Each op lists its own synonyms."""

import re

from archspec.diagnostics import closest, did_you_mean, suggest
from archspec.diagnostics.words import is_slip
from archspec.ops import OPS

_CALLEE_SYNONYMS = {
    "Sequential": "sequence",
    **dict.fromkeys(["cat", "Concatenate", "parallel"], "concat"),
    **dict.fromkeys(["mul", "gate"], "multiply"),
    **dict.fromkeys(["sub", "difference"], "subtract"),
    **dict.fromkeys(["bmm", "dot"], "matmul"),
}
ARGUMENT_SYNONYMS = {
    **dict.fromkeys(["out_channels", "out_features", "filters", "units", "channels"], "out"),
    **dict.fromkeys(["kernel_size", "pool_size", "k", "size"], "kernel"),
    **dict.fromkeys(["repeats", "times", "count", "n"], "repeat"),
    **dict.fromkeys(["rate", "prob", "drop_prob"], "p"),
    "s": "stride",
    "pad": "padding",
    "dilation_rate": "dilation",
    "use_bias": "bias",
    "epsilon": "eps",
    "kernel_initializer": "init",
    "num_groups": "groups",
    "if": "when",
    "num_heads": "heads",
    "scale_factor": "scale",
    "output_size": "size",
    "downsample": "project",
    "steps": "layers",
    "elementwise_affine": "affine",
}
INFERRED = ("in", "in_channels", "in_features", "num_features", "num_channels", "input_shape")

# Advice, by pattern, for words that have no synonym here because the spec is written otherwise.
_CALLEE_IDIOMS = {
    "repeat|loop": "`repeat` is an argument of any step: `sequence: {repeat: 3, layers: [...]}`",
    r"separable_?conv\w*": "write two steps: `conv: {kernel: 3, groups: depthwise}`, then `conv`",
    r"depthwise\w*": "write `conv: {kernel: 3, groups: depthwise}`",
}
_ARGUMENT_IDIOMS = {
    "|".join(INFERRED): "input sizes are inferred: remove it",
    "activation": "an activation is a step of its own: `- relu`",
    "padding_mode": "give other padding a step of its own: `pad: {padding: 1, mode: reflect}`",
    "dims": "write `axes`, which leaves out the batch: PyTorch's 1 is 0 here",
    "dim|start_dim": "write `axis`, which leaves out the batch: PyTorch's 1 is `axis: 0`",
}


def idiom(word: str, of_callee: bool) -> str | None:
    idioms = _CALLEE_IDIOMS if of_callee else _ARGUMENT_IDIOMS
    return next((text for words, text in idioms.items() if re.fullmatch(words, word, re.I)), None)


def likely_callee(word: str, known: list[str]) -> str | None:
    """The op or block that `word` surely means."""
    if idiom(word, of_callee=True):
        return None
    return closest(_without_module(word), known, _callee_synonyms(), sure=True)


def for_callee(word: str, known: list[str], params: list[str]) -> str:
    if word in params:
        return f"for the parameter, write `${word}`"
    if typed := re.fullmatch(r"(\w+)[:( ]\s*([^()]+)\)?", word[:200]):
        return f"arguments follow a colon and a space: `{typed[1]}: {typed[2]}`"
    if text := idiom(word, of_callee=True):
        return text
    if suggestion := did_you_mean(_without_module(word), known, _callee_synonyms()):
        # Another tool's op may be only a relative of ours, as `SwiGLU` is of `glu`.
        own_name = re.sub(r"[123]d$", "", _without_module(word), flags=re.I)
        suggestion.is_sure = is_slip(own_name, suggestion.options[0])
        suggestion.typed = word
        return suggestion
    return "`archspec list` shows the ops; your own need `--plugin`"


def _without_module(word: str) -> str:
    return re.sub(r"^(torch\.)?nn\.", "", word)


def _callee_synonyms() -> dict[str, str]:
    return {other: op.name for op in OPS.values() for other in op.synonyms} | _CALLEE_SYNONYMS


def for_argument(word: str, known: tuple[str, ...], is_step: bool) -> str | None:
    """`is_step`: the word names an op or a container."""
    if is_step and "layers" in known:
        return "steps go under `layers`"
    text = idiom(word, of_callee=False)
    if text and ("axis" in known or "axis" not in text):  # never advise an `axis` that it lacks
        return text
    if "branches" in known and not closest(word, known, ARGUMENT_SYNONYMS):
        return "write the branches as a list, or put named ones under `branches`"
    return suggest(word, known, ARGUMENT_SYNONYMS)
