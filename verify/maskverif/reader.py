"""Reads a .mv file: its operators, its procedures and the checks that it asks for."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import Claim, Word

MAX_FILES = 64
"""That one file may read, itself included."""

Node = Any
"""A lark tree, a token, or None for an optional part that is absent."""

_LEXEMES = re.compile(r'\(\*|\*\)|"(?:\\.|[^"\\\n]){0,999}"')
_BRACKETS = re.compile(r"\(\*|\*\)")
_HINTS = {
    "^": "XOR is `+` on bits, and such as `^w32` on words",
    "&": "AND is `*` on bits, and such as `&w32` on words",
    "|": "there is no OR; write ~(~a * ~b)",
}


@dataclass(frozen=True)
class Operator:
    """An unknown function, which may be declared a bijection in each argument."""

    name: str
    operands: tuple[Word, ...]
    result: Word
    bijective: bool


@dataclass(frozen=True, eq=False)
class Procedure:
    name: str
    at: Location
    tree: Node
    callable: dict[str, "Procedure"]
    """Those that its calls name, as they were defined at that point."""
    context: int
    """How many of the file's definitions lead up to it, its own included."""


@dataclass(frozen=True)
class Command:
    procedure: Procedure
    claim: Claim
    at: Location
    order: int | None = None
    glitches: bool = False
    transitions: bool = False
    internal: range | None = None
    """For SNI: the numbers of internal probes that it asks about."""


@dataclass
class File:
    operators: dict[str, Operator] = field(default_factory=dict)
    procedures: dict[str, Procedure] = field(default_factory=dict)
    commands: list[Command] = field(default_factory=list)
    definitions: list[str] = field(default_factory=list)
    """The text of each operator and procedure."""
    paths: list[str] = field(default_factory=list)


def read(path: str, text_of: Callable[[str], str]) -> File:
    file = File()
    _read(file, path, text_of)
    return file


def word(name: str | None) -> Word:
    return Word(1 if name in (None, "bool") else int(str(name)[1:]))


def locate(path: str, node: Node) -> Location:
    while isinstance(node, Tree):
        node = next(child for child in node.children if child is not None)
    return Location(path, node.line, node.column, len(node))


@cache
def _parser() -> Lark:
    grammar = resources.files(__package__).joinpath("grammar.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr")


def _read(file: File, path: str, text_of: Callable[[str], str]) -> None:
    file.paths.append(path)
    text = _without_comments(path, text_of(path))
    item: Node
    for item in _parse(path, text).children:
        if item.data == "check":
            file.commands.append(_command(file, path, item))
        elif item.data == "include":
            _read(file, _included(file, path, *item.children), text_of)
        else:
            first, *_, last = (child for child in item.children if child is not None)
            file.definitions.append(text[first.start_pos : last.end_pos])
            (_operator if item.data == "operator" else _procedure)(file, path, item)


def _without_comments(path: str, text: str) -> str:
    """Blanks keep every position as it was."""
    pieces, done, position, depth, start = [], 0, 0, 0, 0
    while found := (_BRACKETS if depth else _LEXEMES).search(text, position):
        position = found.end()
        if found[0] == "(*":
            start, depth = start if depth else found.start(), depth + 1
        elif depth and not (depth := depth - 1):
            pieces += [text[done:start], re.sub(r"[^\n]", " ", text[start:position])]
            done = position
    if depth:
        at = Location(path, text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start), 2)
        raise InputError("this comment never ends", at, "close it with `*)`; comments nest")
    return "".join(pieces) + text[done:]


def _parse(path: str, text: str) -> Node:
    try:
        return _parser().parse(text)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        found = error.char if isinstance(error, UnexpectedCharacters) else str(error.token)[:20]
        at = Location(path, max(error.line, 1), max(error.column, 1))
        hint = _HINTS.get(found[:1], "check the order of the header, and the `;` after each line")
        if found[:1].isdigit():
            hint = "a constant is written such as (0b1 : w1) or (0xFF : w32)"
        what = f"unexpected {found!r}" if found else "the file ends too early"
        raise InputError(what, at, hint) from None


def _included(file: File, path: str, keyword: Token, name: Token) -> str:
    at = locate(path, name)
    if keyword == "read_ilang":
        raise InputError("maskc does not read netlists", at, "it has no model of hardware")
    if len(file.paths) >= MAX_FILES or not name.isprintable():
        raise InputError(
            f"cannot read this file after {len(file.paths)} others", at, "is there a cycle?"
        )
    beside = Path(path).parent / name
    if not (os.path.isfile(beside) or os.path.isfile(name)):
        raise InputError(f"there is no file {name}", at, "put it beside this one")
    return str(beside) if os.path.isfile(beside) else str(name)


def _operator(file: File, path: str, item: Node) -> None:
    bijective, _, name, *types, _ = item.children
    if name in file.operators:
        raise InputError(f"`{name}` is declared twice", locate(path, name), "remove one")
    *operands, result = map(word, types)
    file.operators[str(name)] = Operator(str(name), (*operands,), result, bijective is not None)


def _procedure(file: File, path: str, item: Node) -> None:
    name, body = item.children[1], item.children[-2]
    names = (s.children[1] for s in body.children if s.data == "call")
    callees = {str(callee): _find(file, path, callee) for callee in names}
    file.procedures.pop(name, None)
    at, context = locate(path, name), len(file.definitions)
    file.procedures[str(name)] = Procedure(str(name), at, item, callees, context)


def _find(file: File, path: str, name: Token) -> Procedure:
    if name not in file.procedures:
        raise InputError(f"there is no proc `{name}`", locate(path, name), "define it above")
    return file.procedures[name]


def _command(file: File, path: str, item: Node) -> Command:
    *prefix, keyword, name = item.children
    options = {str(p.children[0]): p.children[-1] for p in prefix if p.data == "option"}
    order = int(options["order"]) if "order" in options else None
    if order is not None and order < 1:
        raise InputError("the order must be at least 1", locate(path, options["order"]))
    internal = None
    for low, high in (p.children for p in prefix if p.data == "bound"):
        internal = range(int(low) + 1) if high is None else range(int(low), int(high) + 1)
    glitches, transitions = "noglitch" not in options, "transition" in options
    procedure, claim = _find(file, path, name), Claim(keyword.lower())
    return Command(procedure, claim, locate(path, keyword), order, glitches, transitions, internal)
