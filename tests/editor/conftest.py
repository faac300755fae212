import textwrap

import pytest
from lsp_client import Client

from archspec.editor.lsp.workspace import Workspace


@pytest.fixture
def opened(tmp_path):
    """An open file, and the position of the `‸` in its text."""

    def open_text(text, name="spec.yaml"):
        text = textwrap.dedent(text).lstrip("\n")
        workspace, uri = Workspace(), (tmp_path / name).as_uri()
        workspace.set_text(uri, text.replace("‸", ""))
        document = workspace.document(uri)
        return document, document and document.source.position(max(text.find("‸"), 0))

    return open_text


@pytest.fixture
def client(tmp_path):
    started = Client(tmp_path)
    yield started
    assert started.close() == 0
    assert started.messages == []
