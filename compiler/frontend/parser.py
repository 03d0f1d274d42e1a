"""Text to syntax tree."""

from collections.abc import Iterable
from functools import cache
from importlib import resources
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from maskc.compiler.frontend import limits, syntax
from maskc.compiler.frontend.tokens import Classifier, locate
from maskc.compiler.frontend.trees import TreeBuilder
from maskc.compiler.ir.source import InputError, Location

_PUNCTUATION = {
    "SEMICOLON": ";", "RPAR": ")", "RSQB": "]", "RBRACE": "}", "LBRACE": "{", "COLON": ":",
    "EQUAL": "=", "COMMA": ",", "IN": "in", "LPAR": "(", "_IS": "is", "_COMPUTES": "computes",
    "_CLOSE": ">",
}  # fmt: skip
_HABITS = {
    "mut": "write `var` for a variable that changes",
    "pub": "every item is visible to other modules; `export fn` makes a function callable from C",
    "loop": "write `while true { ... }`",
    "inout": "`inout` is written on the parameter only, after its `:`",
    "..": "a range is `low..high`, and excludes its end",
    "match": "write a chain of `if` and `else if`",
}


@cache
def _parser() -> Lark:
    grammar = resources.files(__package__).joinpath("grammar.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", start=["module", "expression"])


def parse_file(path: str, text: str) -> syntax.File:
    tokens, notes = _lex(path, text)
    return syntax.File(tuple(_parse(path, tokens, "module")), notes)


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
        hint = "remove it; comments start with `//`"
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
        raise _unexpected(path, tokens, position, parser.accepts()) from None
    built = TreeBuilder(path).transform(tree)
    nodes: list[syntax.Node] = built if isinstance(built, list) else [built]
    _limit_depth(nodes)
    return nodes


def _unexpected(path: str, tokens: list[Token], position: int, accepted: set[str]) -> InputError:
    if not tokens:
        return InputError("expected an expression", Location(path, 1, 1), "write a value")
    ended = position == len(tokens)
    token, before = tokens[min(position, len(tokens) - 1)], tokens[max(position - 1, 0)]
    found = "the end of the file" if ended else f"`{token}`"
    at, wanted = locate(path, token), _wanted(accepted)
    hint = _HABITS.get(token) or _HABITS.get(before)
    if "SEMICOLON" in accepted and "NAME" not in accepted and token.line != before.line:
        at = Location(path, before.line or 1, before.end_column or 1)
        wanted, hint = "`;`", "end the statement with `;`"
    elif token.type in ("COMPARE", "LESS", "GREATER") and "AND_ALSO" in accepted:
        return InputError("comparisons cannot be chained", at, "join them with `&&`")
    elif token == ";" and "EQUAL" in accepted and "PLUS" not in accepted:
        hint = "give it a value from the start, like `var x: u32 = 0;`"
    elif ended:
        hint = "close every bracket, and finish the last item"
    hint = hint or f"write {wanted} here, or correct what comes before it"
    return InputError(f"expected {wanted}, found {found}", at, hint)


def _wanted(accepted: set[str]) -> str:
    if "FN" in accepted:
        return "`fn`, `export fn`, `const`, `struct`, `type`, `use` or `gadget`"
    if "LET" in accepted:
        return "a statement or `}`"
    if {"NUMBER", "MINUS"} <= accepted:
        return "an expression"
    if "NAME" in accepted:
        return "a type" if "LSQB" in accepted else "a name"
    if "STRING" in accepted:
        return "a string"
    marks = [f"`{text}`" for name, text in _PUNCTUATION.items() if name in accepted]
    if "PLUS" in accepted:
        marks = [*(mark for mark in marks if mark != "`(`"), "an operator"]
    return " or ".join(marks) or "something else"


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
