"""The syntax tree. A type is written like an expression, and has the same nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Claim, Kind


@dataclass(frozen=True, eq=False)
class Node:
    at: Location


@dataclass(frozen=True, eq=False)
class Name(Node):
    text: str


@dataclass(frozen=True, eq=False)
class Literal(Node):
    number: int
    suffix: str
    """The type in `255u8`, if there is one."""


@dataclass(frozen=True, eq=False)
class Bytes(Node):
    data: bytes
    text: bool
    """Written as a string, and not in hexadecimal."""


@dataclass(frozen=True, eq=False)
class Unary(Node):
    operator: str
    operand: Node


@dataclass(frozen=True, eq=False)
class Binary(Node):
    operator: str
    left: Node
    right: Node


@dataclass(frozen=True, eq=False)
class Cast(Node):
    operand: Node
    type: Node


@dataclass(frozen=True, eq=False)
class Generic(Node):
    base: Node
    args: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Call(Node):
    callee: Node
    args: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Index(Node):
    base: Node
    index: Node


@dataclass(frozen=True, eq=False)
class Slice(Node):
    base: Node
    low: Node | None
    high: Node | None


@dataclass(frozen=True, eq=False)
class Member(Node):
    base: Node
    name: str


@dataclass(frozen=True, eq=False)
class Tuple(Node):
    items: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Array(Node):
    """`[a, b]`, or the type `[T]`."""

    items: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Fill(Node):
    """`[x; N]`, or the type `[T; N]`."""

    item: Node
    length: Node


@dataclass(frozen=True, eq=False)
class Comprehension(Node):
    """`[item for counter in start..stop]`."""

    item: Node
    unroll: bool
    counter: str
    start: Node
    stop: Node


@dataclass(frozen=True, eq=False)
class Field(Node):
    """`name: type` in a struct's declaration, and `name: value` in its value."""

    name: str
    content: Node


@dataclass(frozen=True, eq=False)
class StructValue(Node):
    type: Node
    fields: tuple[Field, ...]


@dataclass(frozen=True, eq=False)
class Labelled(Node):
    kind: Kind
    type: Node


@dataclass(frozen=True, eq=False)
class Block(Node):
    statements: tuple[Node, ...]
    tail: Node | None
    """Its value: a last expression with no semicolon, a last block, or a last `if` and `else`."""


@dataclass(frozen=True, eq=False)
class If(Node):
    condition: Node
    then: Block
    otherwise: Block | None


@dataclass(frozen=True, eq=False)
class Let(Node):
    mutable: bool
    pattern: Node
    type: Node | None
    value: Node


@dataclass(frozen=True, eq=False)
class Assign(Node):
    operator: str
    """Empty for a plain `=`."""
    target: Node
    value: Node


@dataclass(frozen=True, eq=False)
class For(Node):
    unroll: bool
    counter: str
    start: Node
    stop: Node
    body: Block


@dataclass(frozen=True, eq=False)
class While(Node):
    condition: Node
    body: Block


@dataclass(frozen=True, eq=False)
class Jump(Node):
    keyword: str
    status: str = ""
    """The name that a `fail` carries, in capitals."""


@dataclass(frozen=True, eq=False)
class Return(Node):
    value: Node | None


@dataclass(frozen=True, eq=False)
class Group(Node):
    index: Node | None
    body: Block


@dataclass(frozen=True, eq=False)
class Assert(Node):
    condition: Node
    message: str


@dataclass(frozen=True, eq=False)
class Check(Node):
    gadget: Node


@dataclass(frozen=True, eq=False)
class Test(Node):
    name: str
    body: Block


@dataclass(frozen=True, eq=False)
class Declaration(Node):
    name: str


@dataclass(frozen=True, eq=False)
class Use(Declaration):
    path: tuple[str, ...]
    settings: tuple[Field, ...]


@dataclass(frozen=True, eq=False)
class Constant(Declaration):
    type: Node | None
    value: Node


@dataclass(frozen=True, eq=False)
class Template(Declaration):
    generics: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Alias(Template):
    type: Node


@dataclass(frozen=True, eq=False)
class Struct(Template):
    fields: tuple[Field, ...]


@dataclass(frozen=True, eq=False)
class Parameter(Node):
    name: str
    inout: bool
    type: Node


@dataclass(frozen=True, eq=False)
class Function(Template):
    params: tuple[Parameter, ...]
    result: Node | None
    body: Block
    claim: Claim | None
    exported: bool
    cites: str


@dataclass(frozen=True, eq=False)
class Gadget(Function):
    """A leaf has a claim; a share-wise gadget has none."""

    computes: Node | None


@dataclass(frozen=True)
class File:
    items: tuple[Node, ...]
    notes: tuple[str, ...]

    @cached_property
    def named_failures(self) -> list[Jump]:
        nodes = (node for item in self.items for node in descendants(item))
        named = (node for node in nodes if isinstance(node, Jump) and node.status)
        return sorted(named, key=lambda jump: (jump.at.line, jump.at.column))


def children(node: Node) -> Iterator[Node]:
    for content in vars(node).values():
        if isinstance(content, Node):
            yield content
        elif isinstance(content, tuple):
            yield from (item for item in content if isinstance(item, Node))


def descendants(node: Node) -> Iterator[Node]:
    """The node and all below it, in no particular order."""
    pending = [node]
    while pending:
        yield (found := pending.pop())
        pending += children(found)


def mentioned(node: Node) -> set[str]:
    return {inner.text for inner in descendants(node) if isinstance(inner, Name)}


def may_jump(node: Node) -> bool:
    return any(isinstance(inner, Jump | Return) for inner in descendants(node))
