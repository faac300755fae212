import pytest
from torchvision.models._utils import _make_divisible

from archspec.syntax import ExpressionError, parse_expression

VALUES = {"w": 64, "i": 0, "in": 3, "depths": [3, 4, 6], "flag": True, "act": "relu", "no": "no"}


def value(text):
    return parse_expression(text).evaluate(VALUES.__getitem__)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$w * 4", 256),
        ("2 if $i == 0 else 1", 2),
        ("$depths[1]", 4),
        ("$depths[-1] + $in", 9),
        ("sum($depths[:2])", 7),
        ("zeros if $flag else ones", "zeros"),
        ("$act == 'relu' and not false", True),
        ("$act in [relu, gelu]", True),
        ("0 <= $i < 1", True),
        ("[1, $w // 9]", [1, 7]),
        ("[$w] * 2 + [1]", [64, 64, 1]),
        ("max($w, 80) - min($depths) + len($depths)", 80),
        ("ceil($w / 5) + floor(2.5) + round(2.6)", 18),
        ("ceil(0.1 * $in * 10)", 3),  # 3.0000000000000004
        ("$i and 1 / $i", 0),
        ("2 ** $in", 8),
    ],
)
def test_values(text, expected):
    assert value(text) == expected


def test_round_to_is_the_width_multipliers_rounding():
    for width in range(1, 300):
        assert value(f"round_to({width} * 0.35 + $i, 8)") == _make_divisible(width * 0.35, 8)


@pytest.mark.parametrize(
    "text",
    [
        "$w.__class__",
        "$w ** 9 ** 9 ** 9",
        "__import__('os') if $w else 0",
        "$w(1)",
        "(lambda: $w)()",
        "[x for x in $depths]",
        "f'{$w}'",
        "'$w'",
        "'a' * $w",
        "$w << 9999",
        "[$w] * 10 ** 9",
        "[[$w] * 9000] * 9000",
        "round($w, -10 ** 9)",
        "(-$w) ** 0.5",
        "$w / $i",
        "$depths[3]",
        "$depths[0.5]",
        "$w[0]",
        "$w + width",
        "1 if $no else 2",
        "max($w, key=1)",
        "$",
        "$w +",
        "a$w",
        "$w; 1",
        "$w # 1",
        "-" * 900 + "$w",
        "(" * 400 + "$w" + ")" * 400,
        "$w" + "+1" * 5000,
    ],
    ids=lambda text: text[:30],
)
def test_refusals(text):
    with pytest.raises(ExpressionError):
        value(text)


def test_an_error_points_at_its_part(errors):
    (found,) = errors('input: [3]\nparams: {w: 4}\nlayers: [linear: "$w + $w // 0"]')
    assert found.span.source_line[found.column - 1 :][: found.span.width] == "$w // 0"
