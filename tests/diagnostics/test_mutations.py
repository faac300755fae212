"""Shipped specs, damaged at random: never a traceback, and every error has a position."""

import os
import random
import re

import pytest

import archspec
from archspec.codegen import generate
from archspec.diagnostics import render
from archspec.network import check
from archspec.spec import read_spec, shipped_specs

ROUNDS = int(os.environ.get("ARCHSPEC_TEST_BATCHES", "4")) * 3
ODD = [
    "~",
    "0",
    "-1",
    "2.5",
    "true",
    "no",
    "[]",
    "{}",
    "[1, 2]",
    "{a: 1}",
    "''",
    "$x",
    "$i",
    "$in",
    "relu",
    "'[$in]'",
    "7",
]


def mutate(rng, text):
    lines = text.splitlines()
    a, b = rng.randrange(len(lines)), rng.randrange(len(lines))
    word = rng.choice(list(re.finditer(r"[\w$.]+|\[[^\[\]]*\]|\{[^{}]*\}", text)))
    at = rng.randrange(*word.span())
    match rng.choice(
        ["delete", "swap", "indent", "retype", "retype", "retype", "misspell", "drop"]
    ):
        case "delete":
            del lines[a]
        case "swap":
            lines[a], lines[b] = lines[b], lines[a]
        case "indent":
            lines[a] = rng.choice([lines[a][2:], "  " + lines[a]])
        case "retype":
            return text[: word.start()] + rng.choice(ODD) + text[word.end() :]
        case "misspell":
            return text[:at] + rng.choice("aeiou_") + text[at + 1 :]
        case "drop":
            return text[:at] + text[at + 1 :]
    return "\n".join(lines)


@pytest.mark.parametrize("name", shipped_specs())
def test_mutations(name, tmp_path):
    text = re.sub(
        r"(?m) *#.*|^description:.*", "", shipped_specs()[name].read_text(encoding="utf-8")
    )
    refused = 0
    for seed in range(ROUNDS):
        path = tmp_path / f"mutant{seed}.yaml"
        path.write_text(mutate(random.Random(f"{name}{seed}"), text), encoding="utf-8")
        try:
            compile(generate(check(read_spec(path), fixes=seed % 4 == 0)).source, path, "exec")
        except archspec.SpecError as error:
            refused += 1
            assert error.diagnostics, path
            for found in error.diagnostics:
                assert found.file and found.line >= 1 and found.column >= 1, path
                assert "^" in render(found), path
    assert refused
