"""The protocol, and when things are worked out.

A keystroke gets a check without fixes at once. The fixes, and the files that are not open, wait
for a pause in the typing, and are worked out on another thread.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from archspec import __version__
from archspec.diagnostics import Position
from archspec.editor.lsp.completion import completions
from archspec.editor.lsp.definition import definitions
from archspec.editor.lsp.diagnostics import diagnostics, quick_fixes
from archspec.editor.lsp.diagram import live_diagram
from archspec.editor.lsp.document import Document
from archspec.editor.lsp.hints import inlay_hints
from archspec.editor.lsp.hover import hover
from archspec.editor.lsp.symbols import symbols
from archspec.editor.lsp.workspace import Workspace, closed_texts, dependents, path_of
from archspec.network import Analysis

DIAGRAM = "archspec/diagram"
_PAUSE = 0.3  # seconds without a keystroke
_DEBOUNCE = 0.1  # the wait for further keystrokes, as a share of the last check's time


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("archspec", __version__, types.TextDocumentSyncKind.Full)
        self.files = Workspace()
        self.problems: list[str] = []  # to show once the editor listens
        self._changed: set[str] = set()  # since the last check
        self._changed_lately: set[str] = set()  # since the last pause
        self._marked: set[str] = set()  # the files that have diagnostics
        self._fixed: dict[Document, asyncio.Future[Analysis]] = {}
        self._checked = asyncio.Event()
        self._checked.set()
        self._refresh: asyncio.Task[None] | None = None
        self._last_check_seconds = 0.0
        self._worker = ThreadPoolExecutor(1)

    def note_change(self, uri: str) -> None:
        self.files.codec = self.workspace.position_codec
        self.files.forget()
        self._changed.add(uri)
        self._changed_lately.add(uri)
        self._checked.clear()
        for future in self._fixed.values():
            future.cancel()
        self._fixed = {}
        if self._refresh:
            self._refresh.cancel()
        self._refresh = asyncio.create_task(self._check_changes())
        self._drop_finished_futures()

    def _drop_finished_futures(self) -> None:
        """pygls keeps a future for every notification, and so would grow with each keystroke."""
        futures = self.protocol._request_futures
        for key in [key for key, future in futures.items() if future.done()]:
            del futures[key]

    async def document(self, uri: str) -> Document | None:
        """Requests wait for the check, so a burst of keystrokes costs only one."""
        while not self._checked.is_set():
            await self._checked.wait()
        return self.files.document(uri)

    def with_fixes(self, document: Document) -> asyncio.Future[Analysis]:
        if document not in self._fixed:
            self._fixed[document] = self._in_background(lambda: document.analyze(fixes=True))
        return self._fixed[document]

    def _in_background[Result](self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        return asyncio.get_running_loop().run_in_executor(self._worker, work)

    async def _check_changes(self) -> None:
        await asyncio.sleep(_DEBOUNCE * self._last_check_seconds)
        began = perf_counter()
        changed = self._changed
        self._changed = set()
        try:
            for uri in (*changed, *dependents(changed, self.files.texts)):
                document = self.files.document(uri) if uri in self.files.texts else None
                self._publish(uri, document, document.analysis if document else None)
        finally:
            self._last_check_seconds = perf_counter() - began
            self._checked.set()
        await asyncio.sleep(_PAUSE)
        await self._check_while_idle()

    async def _check_while_idle(self) -> None:
        """Work out the fixes for open files, and then check the closed files that read them."""
        changed = self._changed_lately
        opened = dict(self.files.texts)
        others = dependents(changed, opened)
        if others and self._can_refresh_hints():
            self.workspace_inlay_hint_refresh(None)
        for uri in (*changed, *others):
            document = self.files.document(uri) if uri in opened else None
            if document and document.analysis.diagnostics:
                self._publish(uri, document, await self.with_fixes(document))

        roots = [Path(path_of(folder.uri)) for folder in self.workspace.folders.values()]
        folders = [Path(path_of(uri)).parent for uri in changed]
        closed = await self._in_background(lambda: closed_texts(folders + roots, list(opened)))
        for uri in dependents(changed, opened | closed):
            await self._check_again(uri)
        self._changed_lately = set()

    async def _check_again(self, uri: str) -> None:
        document = self.files.document(uri)
        if document is None:
            self._publish(uri, None, None)
        elif document not in self._fixed:
            analysis = await self._in_background(lambda: document.analyze(fixes=False))
            self._publish(uri, document, analysis)

    def _can_refresh_hints(self) -> bool:
        workspace = self.client_capabilities.workspace
        return bool(workspace and workspace.inlay_hint and workspace.inlay_hint.refresh_support)

    def _publish(self, uri: str, document: Document | None, analysis: Analysis | None) -> None:
        found = diagnostics(document, analysis) if document and analysis else []
        is_open = uri in self.files.texts
        if found or uri in self._marked or (document and is_open):
            version = self.workspace.get_text_document(uri).version if is_open else None
            self.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(uri, found, version)
            )
        if found:
            self._marked.add(uri)
        else:
            self._marked.discard(uri)


def make_server() -> Server:
    server = Server()
    _follow_files(server)
    _answer_requests(server)
    return server


def _follow_files(server: Server) -> None:
    @server.feature(types.INITIALIZED)
    def initialized(_params: types.InitializedParams) -> None:
        for problem in server.problems:
            server.window_show_message(types.ShowMessageParams(types.MessageType.Error, problem))

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: types.DidOpenTextDocumentParams) -> None:
        server.files.set_text(params.text_document.uri, params.text_document.text)
        server.note_change(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def did_change(params: types.DidChangeTextDocumentParams) -> None:
        uri = params.text_document.uri
        server.files.set_text(uri, server.workspace.get_text_document(uri).source)
        server.note_change(uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: types.DidCloseTextDocumentParams) -> None:
        server.files.set_text(params.text_document.uri, None)
        server.note_change(params.text_document.uri)

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def did_change_on_disk(params: types.DidChangeWatchedFilesParams) -> None:
        for change in params.changes:
            server.note_change(change.uri)


def _answer_requests(server: Server) -> None:
    async def at_cursor[Result](
        params: Any, answer: Callable[[Document, Position], Result]
    ) -> Result | None:
        document = await server.document(params.text_document.uri)
        if document is None:
            return None
        return answer(document, document.positions.from_client(params.position))

    @server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
    async def on_hints(params: types.InlayHintParams) -> list[types.InlayHint] | None:
        document = await server.document(params.text_document.uri)
        return inlay_hints(document, params.range) if document else None

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def on_hover(params: types.HoverParams) -> types.Hover | None:
        return await at_cursor(params, hover)

    @server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(["$", ".", "{", "/"]))
    async def on_completion(params: types.CompletionParams) -> list[types.CompletionItem] | None:
        return await at_cursor(params, completions)

    @server.feature(types.TEXT_DOCUMENT_DEFINITION)
    async def on_definition(params: types.DefinitionParams) -> list[types.Location] | None:
        return await at_cursor(params, definitions)

    @server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
    async def on_symbols(params: types.DocumentSymbolParams) -> list[types.DocumentSymbol] | None:
        document = await server.document(params.text_document.uri)
        return symbols(document) if document else None

    only_fixes = types.CodeActionOptions([types.CodeActionKind.QuickFix])

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, only_fixes)
    async def on_actions(params: types.CodeActionParams) -> list[types.CodeAction] | None:
        document = await server.document(params.text_document.uri)
        if document is None or not document.analysis.diagnostics:
            return None
        work = server.with_fixes(document)
        # Unlike `await work`, this leaves it going if the request is cancelled.
        await asyncio.wait([work])
        return None if work.cancelled() else quick_fixes(document, work.result(), params.range)

    @server.feature(DIAGRAM)
    async def on_diagram(params: Any) -> dict[str, Any]:
        return live_diagram(await server.document(params.uri))
