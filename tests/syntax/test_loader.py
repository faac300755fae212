import codecs

import pytest

from archspec import SpecError
from archspec.syntax import dump_yaml, parse_yaml, read_yaml


def refusal(text):
    with pytest.raises(SpecError) as caught:
        parse_yaml(text, "spec.yaml")
    (diagnostic,) = caught.value.diagnostics
    return diagnostic


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("1.0e3", 1000.0),
        ("064", 64),
        ("53_160_938", 53160938),
        ("1_0", "1_0"),
        ("1:7", "1:7"),
        ("on", "on"),
        ("no", "no"),
        ("'3'", "3"),
        ("2024-13-45", "2024-13-45"),
        ("~", None),
        ("True", True),
    ],
)
def test_scalars_are_those_of_yaml_1_2(text, value):
    found = parse_yaml(f"key: {text}", "").plain()["key"]
    assert (found, type(found)) == (value, type(value))
    assert parse_yaml(dump_yaml({"key": value}), "").plain() == {"key": value}


def test_text_that_looks_like_a_number_survives_a_round_trip():
    data = {"a": ["1e-3", "064", "1.5", "true", ""]}
    assert parse_yaml(dump_yaml(data), "").plain() == data


def test_a_key_given_twice_shows_both_lines():
    found = refusal("a: 1\nb: 2\na: 3\n")
    assert (found.code, found.line, found.notes[0].span.line) == ("duplicate-key", 3, 1)


def test_anchors_and_merges():
    text = "a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}\nc: {<<: [{x: 0}, *a]}\nd: *a"
    found = parse_yaml(text, "").plain()
    assert found == {
        "a": {"x": 1, "y": 2},
        "b": {"x": 1, "y": 3},
        "c": {"x": 0, "y": 2},
        "d": found["a"],
    }


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("conv: {kernel: (1,7)}", "[1, 7]"),
        ("conv: {kernel:3}", "kernel: 3"),
        ("conv: {kernel=3}", "kernel: 3"),
        ("conv: {out: max($w, 8)}", 'out: "max($w, 8)"'),
        ("conv: {out: 2 * max($w, 8) + 1, kernel: 3}", 'out: "2 * max($w, 8) + 1"'),
        ("conv: {repeat: $depths[0]}", 'repeat: "$depths[0]"'),
        ("conv: {out: $widths[$i] * 2, kernel: 3}", 'out: "$widths[$i] * 2"'),
        ("out: [1, 2][$i]", '"[1, 2][$i]"'),
        ("```yaml\nname: a\n```", "Markdown"),
        ("conv: {out: ${width}}", "`$name`"),
        ("conv:\n  out:3\n  kernel: 3", "out: 3"),
    ],
)
def test_the_right_spelling_is_shown(text, spelling):
    assert spelling in refusal(text).help


def test_a_tab_is_named_with_its_line():
    found = refusal("layers:\n  - relu\n\t- relu\n")
    assert "tab" in found.message and found.line == 3


CLEAN = "# 한국어 주석\nname: tiny\nlayers:\n  - conv: 8  # 합성곱\n"


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace(" ", "\xa0").encode(),
        f"---\n{CLEAN}".encode(),
        f"{CLEAN}---\n".encode(),
        f"%YAML 1.2\n---\n{CLEAN}...\n".encode(),
    ],
)
def test_files_as_people_save_them(data, tmp_path):
    (tmp_path / "spec.yaml").write_bytes(data)
    document = read_yaml(tmp_path / "spec.yaml")
    assert document.plain() == {"name": "tiny", "layers": [{"conv": 8}]}
    span = document.at(["layers", 0, "conv"]).span
    assert span.source_line[span.column - 1] == "8"


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 8))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("k: !!python/tuple [1, 7]", "!!python/tuple"),
        ("k: !!python/object/apply:os.getcwd []", "not allowed"),
        ("k: !!bool x", "!!bool"),
        ("k: " + "9" * 5000, "digits"),
        ("k: .nan", "finite"),
        ("k: 1e999", "finite"),
        ("a: &a [*a]", "alias"),
        (ALIASES, "limit"),
        ("[" * 100_000, "nest"),
        ("a: 1\n---\nb: 2", "second YAML document"),
        ("{[1]: 2}", "key"),
        ("a: {<<: 3}", "merges"),
        ("# café\n".encode("latin-1"), "UTF-8"),
        ("a: \x1b[2J", "control character"),
        ("a: 1\n".encode("utf-16-le"), "UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals(text, words):
    found = refusal(text)
    assert words in found.message and found.line


def test_a_file_past_the_limit_is_refused(tmp_path):
    (tmp_path / "big.yaml").write_text("#" * 1_000_001)
    with pytest.raises(SpecError, match="1 MB"):
        read_yaml(tmp_path / "big.yaml")
