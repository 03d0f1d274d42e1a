"""Parses the subset of C that the backend writes, into statements with one spelling each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pycparser import CParser, c_ast
from pycparser.c_parser import ParseError

_TYPES = [
    "uint8_t",
    "uint16_t",
    "uint32_t",
    "uint64_t",
    "int32_t",
    "int64_t",
    "size_t",
    "uintptr_t",
    "maskc_state",
    "maskc_pool",
    "maskc_rng",
    "maskc_v128",
    "maskc_v256",
]
_STAND_INS = {"MASKC_NOINLINE": "inline", "MASKC_ALIGNED": "_Thread_local"}
"""The parser knows no attributes, so each goes through it as a keyword that the text lacks."""
_WORDS = {keyword: macro for macro, keyword in _STAND_INS.items()}


class Mismatch(Exception):
    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(f"line {line}: {message}" if line else message)


@dataclass(frozen=True, slots=True)
class Statement:
    """For `if`, `for` and a function, `text` is the head alone."""

    text: str
    line: int = 0
    name: str = ""
    """What it declares."""
    blocks: Sequence[Sequence["Statement"]] = ()
    """A function has its parameters and its body, and a struct its members."""


class Cursor:
    """Takes the statements of one block in order."""

    def __init__(self, block: Sequence[Statement], line: int = 0) -> None:
        self._left = [Statement("the end of the block", block[-1].line if block else line)]
        self._left += reversed(block)

    @property
    def next(self) -> Statement:
        return self._left[-1]

    def accept(self, text: str) -> bool:
        return self.next.text == text and bool(self._left.pop())

    def expect(self, text: str) -> Statement:
        if self.next.text != text:
            raise self.error(f"expected `{text[:200]}`, found `{self.next.text[:200]}`")
        return self._left.pop()

    def expect_only(self, *texts: str) -> None:
        for text in texts:
            self.expect(text)
        if len(self._left) > 1:
            raise self.error(f"`{self.next.text[:200]}` is not in the machine IR")

    def error(self, message: str) -> Mismatch:
        return Mismatch(message, self.next.line)


def without_comments(text: str) -> str:
    """Lines keep their numbers."""
    if re.search(r"(\\|\?\?/)\s*\n|\r", text):
        raise Mismatch("a line is continued, or ends in a carriage return")
    # `//` is matched so that it opens no comment here; it stays, and the parser refuses it.
    return re.sub(
        r"(?s)//|/\*.*?\*/", lambda m: m[0] if m[0] == "//" else " " + "\n" * m[0].count("\n"), text
    )


def parse(text: str, types: Iterable[str] = ()) -> list[Statement]:
    """`text` has no comments or directives. `types` are declared elsewhere."""
    if found := re.search(rf"""[#"'\\]|\b({"|".join(_WORDS)})\b""", text):
        raise Mismatch(f"`{found[0]}` has no place here", text.count("\n", 0, found.start()) + 1)
    text = re.sub(rf"\b({'|'.join(_STAND_INS)})\b", lambda m: _STAND_INS[m[0]], text)
    names = [*_TYPES, *types]
    text = f"typedef int {', '.join(names)};" + text.replace(" __attribute__((unused)) ", " ")
    try:
        return list(_statements(CParser().parse(text).ext[len(names) :]))
    except ParseError as error:
        raise Mismatch(f"it does not parse: {error}") from None


def _block(node: c_ast.Node | None) -> list[Statement]:
    if isinstance(node, c_ast.Compound):
        return list(_statements(node.block_items or ()))
    return list(_statements([node] if node else []))


def _statements(nodes: Iterable[c_ast.Node]) -> Iterator[Statement]:
    for node in nodes:
        line = node.coord.line if node.coord else 0
        match node:
            case c_ast.Decl(type=c_ast.Struct(name=name, decls=members)):
                yield Statement("struct", line, name, [list(_statements(members))])
            case c_ast.Decl():
                yield Statement(_text(node), line, node.name)
            case c_ast.FuncDef(decl=c_ast.Decl(type=c_ast.FuncDecl() as f) as decl):
                blocks = [list(_statements(f.args.params if f.args else ())), _block(node.body)]
                head = _specifiers(decl) + _declarator(f.type, decl.name)
                yield Statement(head, line, decl.name, blocks)
            case c_ast.If():
                arms = [_block(node.iftrue), _block(node.iffalse)]
                yield Statement(f"if {_text(node.cond)}", line, blocks=arms)
            case c_ast.For():
                head = "; ".join(_text(part) for part in (node.init, node.cond, node.next))
                name = node.init.decls[0].name if isinstance(node.init, c_ast.DeclList) else ""
                yield Statement(f"for ({head})", line, name, [_block(node.stmt)])
            case c_ast.Cast(expr=c_ast.ID()):
                pass  # `(void)x;` does nothing.
            case _:
                yield Statement(_text(node), line)


def _text(node: c_ast.Node | None) -> str:
    match node:
        case c_ast.ID():
            return str(node.name)
        case c_ast.Constant() if m := re.fullmatch(r"(0|[1-9]\d*|0x[0-9a-f]+)(u?)", node.value):
            return f"{int(m[1], 0)}{m[2]}"
        case c_ast.FuncCall():
            return f"{_text(node.name)}({_list(node.args.exprs if node.args else ())})"
        case c_ast.BinaryOp():
            return f"({_text(node.left)} {node.op} {_text(node.right)})"
        case c_ast.UnaryOp(op="p++" | "p--"):
            return f"({_text(node.expr)}{node.op[1:]})"
        case c_ast.UnaryOp():
            return f"({node.op}{' ' * node.op.isalpha()}{_text(node.expr)})"
        case c_ast.ArrayRef():
            return f"{_text(node.name)}[{_text(node.subscript)}]"
        case c_ast.Cast():
            return f"(({_declarator(node.to_type.type, '').strip()}){_text(node.expr)})"
        case c_ast.TernaryOp():
            return f"({_text(node.cond)} ? {_text(node.iftrue)} : {_text(node.iffalse)})"
        case c_ast.Assignment():
            return f"({_text(node.lvalue)} {node.op} {_text(node.rvalue)})"
        case c_ast.Decl(bitsize=None, name=str()) if not node.align:
            value = f" = {_text(node.init)}" if node.init else ""
            return _specifiers(node) + _declarator(node.type, node.name) + value
        case c_ast.DeclList():
            return _list(node.decls)
        case c_ast.InitList():
            return f"{{{_list(node.exprs)}}}"
        case c_ast.Return():
            return f"return {_text(node.expr)}".strip()
        case c_ast.Break() | c_ast.Continue():
            return type(node).__name__.lower()
        case None:
            return ""
    raise _foreign(node)


def _list(nodes: Iterable[c_ast.Node]) -> str:
    return ", ".join(map(_text, nodes))


def _specifiers(decl: c_ast.Decl) -> str:
    return "".join(f"{_WORDS.get(word, word)} " for word in (*decl.storage, *decl.funcspec))


def _declarator(node: c_ast.Node, name: str) -> str:
    match node:
        case c_ast.TypeDecl(type=c_ast.IdentifierType(names=words)):
            return " ".join([*node.quals, *words, name])
        case c_ast.PtrDecl(type=c_ast.TypeDecl()):
            return _declarator(node.type, "*" + " ".join([*node.quals, name]))
        case c_ast.ArrayDecl() if not node.dim_quals:
            return _declarator(node.type, f"{name}[{_text(node.dim)}]")
    raise _foreign(node)


def _foreign(node: c_ast.Node) -> Mismatch:
    line = node.coord.line if node.coord else 0
    return Mismatch(f"generated C has no such {type(node).__name__}", line)
