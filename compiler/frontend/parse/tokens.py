"""Gives each token the meaning that it has where it stands."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from lark import Token

from maskc.compiler.frontend import limits
from maskc.compiler.ir.source import InputError, Location

# Keywords only where the grammar can take them, so that `secret` or `check` may name a variable.
_DROPPED = ("use", "with", "type", "struct", "gadget", "check", "test", "is", "computes", "cites")
_KEPT = ("export", "inout", "public", "secret", "arith")
_STATEMENTS = ("assert", "unroll", "fail", "at", "together")
SOFT_KEYWORDS = {word: f"_{word.upper()}" for word in _DROPPED} | {
    word: word.upper() for word in _KEPT + _STATEMENTS
}
_STARTS_OPERAND = {"NAME", "NUMBER", "LPAR", "NOT", "IF"}
# At the start of a statement a name is possible too, and the next token decides.
_KEYWORD_BEFORE = {
    "assert": _STARTS_OPERAND | {"MINUS", "HEX", "STRING", "CHARACTER"},
    "at": {"NAME", "NUMBER"},
    "together": {"LBRACE"},
    "unroll": {"FOR"},
    "fail": {"SEMICOLON", "NAME"},
}
_HEADERS = {"IF", "IF_STATEMENT", "WHILE", "FOR", "AT", "_COMPUTES"}
_NEVER_IN_GENERICS = {"&&", "||", "==", "!=", "<=", "=", ";", "..", "{", "->"}
_NEVER_GENERIC = re.compile(r"[ui][0-9]+|int")
_OPENING, _CLOSING = {"(", "[", "{"}, {")", "]", "}"}


def locate(path: str, token: Token) -> Location:
    return Location(path, token.line or 1, token.column or 1, max(1, len(token.partition("\n")[0])))


@dataclass
class _Level:
    """The inside of one pair of brackets."""

    in_generics: bool = False
    headers: int = 0
    """How many `if`s and loops still wait for their block."""


class Classifier:
    """Reads ahead, and asks the parser what it expects."""

    def __init__(self, path: str, tokens: list[Token]) -> None:
        self._path = path
        self._tokens = tokens
        self._matches = self._match_angles()
        self._levels = [_Level()]
        self._closers: dict[int, int] = {}

    def classify(self, position: int, expected: Container[str]) -> Iterator[Token]:
        """The token itself, or the tokens that stand for it: `>>` may close two generics."""
        token = self._tokens[position]
        if closed := self._closers.get(position, 0):
            del self._levels[-closed:]
            yield from (Token.new_borrow_pos("_CLOSE", ">", token) for _ in range(closed))
            if token.endswith("="):
                yield Token.new_borrow_pos("EQUAL", "=", token)
            return
        kind = self._kind(position, expected)
        if kind == "LBRACE" and "_BLOCK_VALUE" in expected and "LET" not in expected:
            self._levels[-1].headers += 1  # Its block is not that of a waiting `if`.
            yield Token.new_borrow_pos("_BLOCK_VALUE", "", token)
        self._track(position, kind)
        yield token if kind == token.type else Token.new_borrow_pos(kind, token.value, token)

    def _kind(self, position: int, expected: Container[str]) -> str:
        token = self._tokens[position]
        if token.type == "NAME" and SOFT_KEYWORDS.get(token.value, "") in expected:
            if self._is_keyword(position):
                return SOFT_KEYWORDS[token.value]
        elif token.type == "IF" and "IF_STATEMENT" in expected:
            return "IF_STATEMENT"
        elif token.type == "LESS" and position in self._matches:
            if "_TYPE_OPEN" in expected:
                return "_TYPE_OPEN"
            after = self._type_at(self._matches[position] + 1)
            if self._levels[-1].in_generics or after in ("LPAR", "LBRACE"):
                return "_CALL_OPEN"
        elif token.type == "LBRACE" and "_STRUCT_OPEN" in expected:
            in_header = self._levels[-1].headers and self._type_at(position + 2) != "COLON"
            after_block = self._type_at(position - 1) == "RBRACE"
            return token.type if in_header or after_block else "_STRUCT_OPEN"
        return token.type

    def _is_keyword(self, position: int) -> bool:
        word, following = self._tokens[position].value, self._type_at(position + 1)
        if word == "at" and following == "LPAR":  # `at (i + 1) % n {`, unless it is a call.
            ends = (t for t in map(self._type_at, range(position, position + 64)))
            return next((t for t in ends if t in ("LBRACE", "RBRACE", "SEMICOLON")), "") == "LBRACE"
        if word == "assert" and following == "LSQB":  # `assert [1, 2] == a;`, or `assert[0] = 1;`
            rest = (self._type_at(i) for i in range(position, len(self._tokens) + 1))
            return next(t for t in rest if t in ("COMPARE", "EQUAL", "UPDATE", "")) == "COMPARE"
        return word not in _KEYWORD_BEFORE or following in _KEYWORD_BEFORE[word]

    def _track(self, position: int, kind: str) -> None:
        text, level = self._tokens[position].value, self._levels[-1]
        if kind in _HEADERS:
            level.headers += 1
        elif kind == "LBRACE" and level.headers and self._tokens[position - 1] != "else":
            level.headers -= 1
        if kind in ("_TYPE_OPEN", "_CALL_OPEN"):
            closer = self._matches[position]
            self._closers[closer] = self._closers.get(closer, 0) + 1
            self._levels.append(_Level(in_generics=True))
        elif text in _OPENING:
            self._levels.append(_Level(in_generics=level.in_generics and text != "{"))
        elif text in _CLOSING and len(self._levels) > 1:
            self._levels.pop()
        if len(self._levels) > limits.NESTING:
            raise InputError(
                f"brackets nest more than {limits.NESTING} deep",
                locate(self._path, self._tokens[position]),
                "move the inner part into a function, or name it with `let`",
            )

    def _type_at(self, position: int) -> str:
        return self._tokens[position].type if position < len(self._tokens) else ""

    def _match_angles(self) -> dict[int, int]:
        """For each `name<`, the position of its matching `>`, if it has one."""
        matches: dict[int, int] = {}
        levels: list[list[int]] = [[]]
        for position, token in enumerate(self._tokens):
            text, pending = token.value, levels[-1]
            if text == "<" and position and self._tokens[position - 1].type == "NAME":
                if not _NEVER_GENERIC.fullmatch(self._tokens[position - 1]):
                    pending.append(position)
            elif text in (">", ">>", ">=", ">>=") and len(pending) >= text.count(">"):
                matches |= {pending.pop(): position for _ in range(text.count(">"))}
            elif text in _NEVER_IN_GENERICS:
                pending.clear()
            if text in _OPENING:
                levels.append([])
            elif text in _CLOSING and len(levels) > 1:
                levels.pop()
        return matches
