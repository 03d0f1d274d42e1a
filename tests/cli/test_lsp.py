"""The language server, through pygls's client and a real process."""

import asyncio
import json
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

from maskc.compiler.frontend.parse.tokens import SOFT_KEYWORDS
from maskc.compiler.frontend.sources import SHIPPED

SPEC = """\
use hash.keccak;
fn twice(v: u8) -> u8 { return v + v; }
export fn f(key: secret u8, n: public u8) -> secret u8 {
    let mixed = key ^ n;
    /* é😀 */ let out = twice(mixed);
    return out ^ keccak.ROUND_CONSTANTS[0] as u8;
}
"""


class Editor:
    def __init__(self, client, file):
        self.client, self.uri, self.published = client, file.as_uri(), asyncio.Queue()
        client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda p: self.published.put_nowait(p)
        )
        self.text = None

    async def type(self, text):
        if self.text is None:
            item = lsp.TextDocumentItem(self.uri, "mask", 0, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        else:
            changes = [lsp.TextDocumentContentChangeWholeDocument(text)]
            document = lsp.VersionedTextDocumentIdentifier(1, self.uri)
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, changes))
        self.text = text
        return (await asyncio.wait_for(self.published.get(), 60)).diagnostics

    def at(self, words):
        """Just after them."""
        lines = self.text[: self.text.index(words) + len(words)].split("\n")
        position = lsp.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)
        return lsp.TextDocumentIdentifier(self.uri), position

    async def hover(self, words):
        found = await self.client.text_document_hover_async(lsp.HoverParams(*self.at(words)))
        return found.contents.value

    async def definition(self, words):
        params = lsp.DefinitionParams(*self.at(words))
        found = await self.client.text_document_definition_async(params)
        return found.uri.rpartition("/")[2], found.range.start.line

    async def complete(self, words):
        params = lsp.CompletionParams(*self.at(words))
        return {item.label for item in await self.client.text_document_completion_async(params)}


@asynccontextmanager
async def editing(file):
    client = LanguageClient("test", "1")
    editor = Editor(client, file)
    await client.start_io(sys.executable, "-m", "maskc.cli", "lsp")
    await client.initialize_async(lsp.InitializeParams(lsp.ClientCapabilities()))
    try:
        yield editor
    finally:
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()


def test_a_session_with_a_file_that_is_not_saved(tmp_path):
    async def session():
        async with editing(tmp_path / "my spec é.mask") as editor:
            assert not await editor.type(SPEC.replace("\n", "\r\n"))
            assert (await editor.hover("key ^ n")).startswith("public u8")
            first, *causes = (await editor.hover("twice(mix")).splitlines()
            assert first == "secret u8" and "`key`" in causes[-1]
            assert (await editor.definition("twice(mix"))[1] == 3
            assert (await editor.definition("out = twi"))[1] == 1
            assert (await editor.definition("ROUND_CON"))[0] == "keccak.mask"

            (error,) = await editor.type(SPEC.replace("twice(mixed)", "twice(mixd)"))
            assert "mixed" in error.message and error.range.end == editor.at("mixd")[1]
            assert await editor.type(SPEC.replace("ROUND_CONSTANTS[0] as u8;", ""))
            assert "sha3_256" in await editor.complete("^ keccak.")
            assert {"mixed", "key", "twice", "reveal"} <= await editor.complete("return out ")

    asyncio.run(session())


def test_a_shipped_scheme_has_no_errors_until_one_is_typed():
    async def session():
        file = SHIPPED / "kem" / "mlkem.mask"
        async with editing(file) as editor:
            assert not await editor.type(file.read_text("utf-8"))
            assert len(await editor.type(editor.text + "fn typed() { missing(); }")) == 1

    asyncio.run(session())


def test_the_grammar_colours_every_keyword():
    file = Path(__file__).parents[2] / "examples/vscode/mask.tmLanguage.json"
    rules = [rule for rule in json.loads(file.read_text())["patterns"] if "match" in rule]
    assert [w for w in SOFT_KEYWORDS if not any(re.fullmatch(r["match"], w) for r in rules)] == []
