"""Text to syntax tree."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib import resources
from itertools import pairwise
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from maskc.compiler.frontend import habits, limits
from maskc.compiler.frontend.diagnostics import Collector
from maskc.compiler.frontend.parse import syntax
from maskc.compiler.frontend.parse.mistakes import unexpected
from maskc.compiler.frontend.parse.tokens import Classifier
from maskc.compiler.frontend.parse.trees import TreeBuilder
from maskc.compiler.ir.source import InputError, Location

_ITEMS = ("export", "fn", "gadget", "struct", "test")


@cache
def _parser() -> Lark:
    grammar = resources.files(__package__).joinpath("grammar.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", start=["module", "expression"])


@lru_cache(maxsize=64)  # An editor asks for the same modules at each keystroke.
def parse_file(path: str, text: str) -> syntax.File:
    tokens, notes = _lex(path, text)
    errors, items = Collector(), list[syntax.Node]()
    try:
        items = _parse(path, tokens, "module")
    except InputError as first:
        for part in _items(tokens):
            with errors.catching():
                _parse(path, part, "module")
        # An item that is cut short by the next has its error there, where the whole file has it.
        if len(errors.errors) < 2:
            raise first from None
    errors.finish()
    return syntax.File(tuple(items), notes)


def _items(tokens: list[Token]) -> Iterator[list[Token]]:
    """Cuts before each function, struct and test that starts a line as the first item does."""
    start = 0
    for position, (token, following) in enumerate(pairwise(tokens)):
        opens = token in _ITEMS and token.column == tokens[0].column and following.isidentifier()
        if opens and position and tokens[position - 1] in ("}", ";"):
            yield tokens[start:position]
            start = position
    yield tokens[start:]


def parse_expression(path: str, text: str) -> syntax.Node:
    return _parse(path, _lex(path, text)[0], "expression")[0]


def _lex(path: str, text: str) -> tuple[list[Token], tuple[str, ...]]:
    """The tokens, and the `//!` notes. Neighbouring lines make one note."""
    tokens: list[Token] = []
    notes: list[str] = []
    last_note = -1
    try:
        for token in _parser().lex(text, dont_ignore=True):
            if token.type != "COMMENT":
                if not token.isspace():
                    tokens.append(token)
            elif token.startswith("/*") and not token[2:].endswith("*/"):
                at = Location(path, token.line or 1, token.column or 1, 2)
                raise InputError("this comment never ends", at, "close it with `*/`")
            elif token.startswith("//!") and (note := token[3:].strip()):
                notes.append(f"{notes.pop()} {note}" if token.line == last_note + 1 else note)
                last_note = token.line or 0
    except UnexpectedCharacters as error:
        at = Location(path, error.line, error.column)
        if error.char == '"':
            raise InputError("this string never ends", at, 'close it with `"`') from None
        hint = habits.CHARACTERS.get(error.char, "remove it; comments start with `//`")
        raise InputError(f"unexpected character {error.char!r}", at, hint) from None
    return tokens, tuple(notes)


def _parse(path: str, tokens: list[Token], start: str) -> list[syntax.Node]:
    parser: Any = _parser().parse_interactive(start=start)
    classifier = Classifier(path, tokens)
    position = 0
    try:
        for position in range(len(tokens)):
            for token in classifier.classify(position, parser.choices()):
                parser.feed_token(token)
        position = len(tokens)
        tree = parser.feed_token(Token("$END", ""))
    except UnexpectedToken:
        raise unexpected(path, tokens, position, parser.accepts()) from None
    built = TreeBuilder(path).transform(tree)
    nodes: list[syntax.Node] = built if isinstance(built, list) else [built]
    _limit_depth(nodes)
    return nodes


def _limit_depth(roots: Iterable[syntax.Node]) -> None:
    level = list(roots)
    for _ in range(limits.TREE_DEPTH):
        if not (level := [child for node in level for child in syntax.children(node)]):
            return
    raise InputError(
        f"this expression is more than {limits.TREE_DEPTH:,} operations deep",
        level[0].at,
        "use a loop, or name its parts with `let`",
    )
