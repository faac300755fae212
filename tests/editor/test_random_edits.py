"""Whatever is typed into a shipped spec, every feature answers, and what it says holds."""

import random
import re

import pytest
from lsprotocol import types

import archspec
from archspec.editor.lsp.completion import completions
from archspec.editor.lsp.definition import definitions
from archspec.editor.lsp.diagnostics import quick_fixes
from archspec.editor.lsp.hints import inlay_hints
from archspec.editor.lsp.hover import hover
from archspec.editor.lsp.symbols import symbols
from archspec.spec import shipped_specs

EVERYTHING = types.Range(types.Position(0, 0), types.Position(10**6, 0))
TEXTS = [file.read_text(encoding="utf-8") for file in shipped_specs().values()]


def edited(generator):
    text = generator.choice(TEXTS)
    words = list(re.finditer(r"\$?\w+", text))
    word = generator.choice(words)
    start, end = word.span()
    new = generator.choice(
        [word[0][:-1], generator.choice(words)[0], generator.choice('1237{[&*"\n:'), ""]
    )
    if generator.random() < 0.3:  # the rest of the line is not typed yet
        end = text.index("\n", start)
    return text[:start] + new + "‸" + text[end:]


def require_nested(found, around=EVERYTHING):
    for symbol in found:
        assert around.start <= symbol.range.start <= symbol.selection_range.start
        assert symbol.selection_range.end <= symbol.range.end <= around.end
        require_nested(symbol.children or [], symbol.range)


@pytest.mark.parametrize("seed", range(4))
def test_random_edits(opened, seed):
    generator = random.Random(seed)
    for _ in range(25):
        document, cursor = opened(edited(generator))
        if document is None:
            continue
        for feature in (completions, definitions, hover):
            feature(document, cursor)
        inlay_hints(document, EVERYTHING)
        require_nested(symbols(document))
        analysis = document.analyze(fixes=True)
        quick_fixes(document, analysis, EVERYTHING)
        for found in analysis.diagnostics:
            for fix in (fix for fix in found.fixes if fix.file == document.path):
                assert fix.apply().count("#") == document.source.text.count("#")
                after = archspec.analyze(fix.apply(), document.path, fixes=False)
                said = [(each.message, each.line) for each in after.diagnostics]
                assert (found.message, found.line) not in said
