"""The Language Server Protocol, on standard input and output."""

import asyncio
import re
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.workspace import TextDocument

from maskc.cli.version import VERSION
from maskc.compiler.frontend.editor import Analysis
from maskc.compiler.frontend.sources import file_at
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.options import Options

_PAUSE = 0.1
"""Seconds without a keystroke before a file is analysed."""
_BEFORE_DOT = re.compile(r"(\w+|[)\]])\.\w*$")


def serve(options: Options) -> None:
    server = LanguageServer("maskc", VERSION)
    editor = _Editor(server, options)
    # pygls marks each handler with attributes, which a bound method cannot take.
    for event in (
        lsp.TEXT_DOCUMENT_DID_OPEN,
        lsp.TEXT_DOCUMENT_DID_CHANGE,
        lsp.TEXT_DOCUMENT_DID_CLOSE,
    ):
        server.feature(event)(lambda params: editor.changed(params.text_document.uri))
    server.feature(lsp.TEXT_DOCUMENT_DEFINITION)(lambda params: editor.definition(params))
    server.feature(lsp.TEXT_DOCUMENT_HOVER)(lambda params: editor.hover(params))
    after_dot = lsp.CompletionOptions(trigger_characters=["."])
    server.feature(lsp.TEXT_DOCUMENT_COMPLETION, after_dot)(lambda params: editor.complete(params))
    server.start_io()


class _Editor:
    def __init__(self, server: LanguageServer, options: Options) -> None:
        self._server, self._options = server, options
        self._current: dict[str, Analysis] = {}
        self._loaded: dict[str, Analysis] = {}
        """The last version of each file that parsed. A file seldom does while a name is half
        typed."""
        self._timer: asyncio.TimerHandle | None = None

    def changed(self, uri: str) -> None:
        """Any open file may use the one that changed."""
        self._current.clear()
        if uri not in self._open():
            self._loaded.pop(uri, None)
            self._server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_PAUSE, self._publish, uri)

    def _publish(self, first: str) -> None:
        for uri in sorted(self._open(), key=first.__ne__):
            found = [self._diagnostic(uri, error) for error in self._analysis(uri).errors]
            self._server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, found))

    def _analysis(self, uri: str) -> Analysis:
        if uri not in self._current:
            documents = self._server.workspace.text_documents.values()
            unsaved = {_file(d): "\n".join(_lines(d)).removeprefix("\ufeff") for d in documents}
            self._current[uri] = Analysis(_file(self._document(uri)), self._options, unsaved)
            if self._current[uri].module:
                self._loaded[uri] = self._current[uri]
        return self._current[uri]

    def _open(self) -> list[str]:
        return [document.uri for document in self._server.workspace.text_documents.values()]

    def _document(self, uri: str) -> TextDocument:
        return self._server.workspace.get_text_document(uri)

    def _diagnostic(self, uri: str, error: InputError) -> lsp.Diagnostic:
        """An error in another file stands at the top of this one."""
        notes, place = list(error.notes), lsp.Range(lsp.Position(0, 0), lsp.Position(0, 0))
        if error.at and file_at(error.at.path).resolve() == _file(self._document(uri)):
            place = self._location(error.at).range
        elif error.at:
            notes.insert(0, (error.at, "the error is here"))
        related = [
            lsp.DiagnosticRelatedInformation(self._location(at), text)
            for at, text in notes
            if at.line and not at.path.startswith("<")
        ]
        message = "\n".join(filter(None, (error.message, error.hint)))
        severity = lsp.DiagnosticSeverity.Error
        return lsp.Diagnostic(place, message, severity, source="maskc", related_information=related)

    def _location(self, at: Location) -> lsp.Location:
        file, documents = file_at(at.path).resolve(), self._server.workspace.text_documents
        uri = next((d.uri for d in documents.values() if _file(d) == file), file.as_uri())
        start = lsp.Position(at.line - 1, at.column - 1)
        span = lsp.Range(start, lsp.Position(start.line, start.character + at.length))
        document = self._document(uri)
        return lsp.Location(
            uri, document.position_codec.range_to_client_units(document.lines, span)
        )

    def _place(self, uri: str, position: lsp.Position) -> tuple[int, int]:
        document = self._document(uri)
        ours = document.position_codec.position_from_client_units(document.lines, position)
        return ours.line + 1, ours.character + 1

    def definition(self, params: lsp.DefinitionParams) -> lsp.Location | None:
        uri = params.text_document.uri
        at = self._analysis(uri).definition(*self._place(uri, params.position))
        return self._location(at) if at else None

    def hover(self, params: lsp.HoverParams) -> lsp.Hover | None:
        uri = params.text_document.uri
        text = self._analysis(uri).hover(*self._place(uri, params.position))
        return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, text)) if text else None

    def complete(self, params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
        uri = params.text_document.uri
        analysis = self._loaded.get(uri) or self._analysis(uri)
        line, column = self._place(uri, params.position)
        typed = "".join(_lines(self._document(uri))[line - 1 : line])[: column - 1]
        dotted = _BEFORE_DOT.search(typed)
        names = analysis.completions(line, dotted[1] if dotted else "")
        return [lsp.CompletionItem(name) for name in names]


def _file(document: TextDocument) -> Path:
    return Path(document.path).resolve()


def _lines(document: TextDocument) -> list[str]:
    return re.split(r"\r\n|\r|\n", document.source)
