"""Turns lark's trees into the nodes of syntax.py."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from lark import Token, Tree
from lark.visitors import Transformer_NonRecursive

from maskc.compiler.frontend import habits, limits
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.parse.tokens import locate
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import Claim, Kind

_NUMBER = re.compile(r"(0x[0-9a-fA-F]+|0b[01]+|0o[0-7]+|[0-9]+)([ui][0-9]+)?")
_ESCAPES = re.compile(r"""([^\\]|\\[nrt\\"']|\\0(?![0-9])|\\x[0-9a-fA-F]{2})*""")
_GADGET_CLAIMS = {claim.value: claim for claim in Claim} | {"sharewise": None}
_FUNCTION_CLAIMS = {claim.value: claim for claim in Claim if claim is not Claim.PROBING}


class TreeBuilder(Transformer_NonRecursive[Token, Any]):
    """One method for each rule of grammar.lark."""

    def __init__(self, path: str) -> None:
        super().__init__(visit_tokens=False)
        self._path = path

    def _call_userfunc(self, tree: Tree[Token], new_children: Any = None) -> Any:
        # Lark's own would wrap an InputError in a VisitError.
        return getattr(self, f"_{tree.data}")(*new_children)

    def _at(self, token: Token) -> Location:
        return locate(self._path, token)

    def _module(self, *items: ast.Node) -> list[ast.Node]:
        return list(items)

    def _use(self, *parts: Any) -> ast.Node:
        *path, alias, settings = parts
        at = _spanning(self._at(path[0]), self._at(path[-1]))
        return ast.Use(at, str(alias or path[-1]), tuple(map(str, path)), settings)

    def _settings(self, *settings: ast.Field) -> tuple[ast.Field, ...]:
        _distinct((setting.name, setting.at) for setting in settings)
        return settings

    def _constant(self, name: Token, type: ast.Node | None, value: ast.Node) -> ast.Node:
        return ast.Constant(self._at(name), str(name), type, value)

    _local_constant = _constant

    def _alias(self, name: Token, generics: tuple[str, ...], type: ast.Node) -> ast.Node:
        return ast.Alias(self._at(name), str(name), generics, type)

    def _struct(self, name: Token, generics: tuple[str, ...], *fields: ast.Field) -> ast.Node:
        _distinct((field.name, field.at) for field in fields)
        if not fields:
            raise InputError(f"`{name}` has no fields", self._at(name), "give it at least one")
        return ast.Struct(self._at(name), str(name), generics, fields)

    def _field(self, name: Token, content: ast.Node) -> ast.Node:
        return ast.Field(self._at(name), str(name), content)

    _setting = _field

    def _function(self, export: Token | None, name: Token, *parts: Any) -> ast.Node:
        generics, params, result, word, cites, body = parts
        claim = self._claim(word, _FUNCTION_CLAIMS) if word else None
        head = self._at(name), str(name), generics, params, result
        return ast.Function(*head, body, claim, bool(export), self._text(cites))

    def _gadget(self, name: Token, *parts: Any) -> ast.Node:
        generics, params, result, word, computes, cites, body = parts
        if isinstance(computes, ast.Name) and computes.text == "inexact":
            computes = None
        claim = self._claim(word, _GADGET_CLAIMS)
        head = self._at(name), str(name), generics, params, result
        return ast.Gadget(*head, body, claim, False, self._text(cites), computes)

    def _claim(self, word: Token, claims: dict[str, Any]) -> Claim | None:
        if word not in claims:
            hint = f"write one of {', '.join(f'`{claim}`' for claim in claims)}"
            raise InputError(f"`{word}` is not a claim that can stand here", self._at(word), hint)
        claim: Claim | None = claims[word]
        return claim

    def _check(self, gadget: ast.Node) -> ast.Node:
        return ast.Check(gadget.at, gadget)

    def _test(self, name: Token, body: ast.Block) -> ast.Node:
        return ast.Test(self._at(name), str(name), body)

    def _assertion(self, keyword: Token, condition: ast.Node, message: Token | None) -> ast.Node:
        at = self._at(keyword)
        negated = isinstance(condition, ast.Unary) and condition.operator == "!"
        if negated and condition.at.column == at.column + at.length:
            # Rust's `assert!(c)` would otherwise assert the opposite of c.
            raise InputError("there are no macros", at, habits.ASSERT)
        return ast.Assert(at, condition, self._text(message))

    def _generic_names(self, *names: Token) -> tuple[str, ...]:
        _distinct((str(name), self._at(name)) for name in names)
        return tuple(map(str, names))

    def _parameters(self, *params: ast.Parameter) -> tuple[ast.Parameter, ...]:
        _distinct((param.name, param.at) for param in params)
        return params

    def _parameter(self, name: Token, inout: Token | None, type: ast.Node) -> ast.Node:
        return ast.Parameter(self._at(name), str(name), bool(inout), type)

    def _label(self, keyword: Token, *rest: Any) -> ast.Node:
        kind = Kind.PUBLIC if keyword == "public" else Kind.ARITH if rest[0] else Kind.BOOLEAN
        return ast.Labelled(self._at(keyword), kind, rest[-1])

    def _block(self, brace: Token, *parts: Any) -> ast.Block:
        *statements, tail = parts
        if isinstance(tail, ast.Assign | ast.Jump | ast.Return):
            statements, tail = [*statements, tail], None
        elif tail is None and statements and _may_have_value(statements[-1]):
            tail = statements.pop()
        return ast.Block(self._at(brace), tuple(statements), tail)

    def _let(self, keyword: Token, pattern: ast.Node, type: ast.Node, value: ast.Node) -> ast.Node:
        names = (node for node in ast.descendants(pattern) if isinstance(node, ast.Name))
        _distinct(reversed([(name.text, name.at) for name in names if name.text != "_"]))
        return ast.Let(pattern.at, keyword == "var", pattern, type, value)

    def _assign(self, target: ast.Node, operator: Token, value: ast.Node) -> ast.Node:
        return ast.Assign(self._at(operator), operator[:-1], target, value)

    def _evaluate(self, node: ast.Node) -> ast.Node:
        return node

    def _conditional(
        self, keyword: Token, condition: ast.Node, then: ast.Block, otherwise: ast.Block | ast.If
    ) -> ast.Node:
        if isinstance(otherwise, ast.If):
            otherwise = ast.Block(otherwise.at, (), otherwise)
        return ast.If(self._at(keyword), condition, then, otherwise)

    def _for_loop(self, unroll: Token | None, keyword: Token, name: Token, *rest: Any) -> ast.Node:
        return ast.For(self._at(keyword), bool(unroll), str(name), *rest)

    def _while_loop(self, keyword: Token, condition: ast.Node, body: ast.Block) -> ast.Node:
        return ast.While(self._at(keyword), condition, body)

    def _jump(self, keyword: Token, status: str = "") -> ast.Node:
        return ast.Jump(self._at(keyword), str(keyword), status.upper())

    def _return_value(self, keyword: Token, value: ast.Node | None) -> ast.Node:
        return ast.Return(self._at(keyword), value)

    def _group(self, keyword: Token, *parts: Any) -> ast.Node:
        return ast.Group(self._at(keyword), parts[0] if keyword == "at" else None, parts[-1])

    def _binary(self, left: ast.Node, operator: Token, right: ast.Node) -> ast.Node:
        return ast.Binary(self._at(operator), str(operator), left, right)

    def _unary(self, operator: Token, operand: ast.Node) -> ast.Node:
        at = self._at(operator)
        if operator == "-" and isinstance(operand, ast.Literal) and operand.suffix[:1] == "i":
            return ast.Literal(_spanning(at, operand.at), -operand.number, operand.suffix)  # -128i8
        return ast.Unary(at, str(operator), operand)

    def _cast(self, operand: ast.Node, type: ast.Node) -> ast.Node:
        return ast.Cast(_spanning(operand.at, type.at), operand, type)

    def _call(self, callee: ast.Node, *args: ast.Node) -> ast.Node:
        return ast.Call(callee.at, callee, args)

    def _index(self, base: ast.Node, _: Token, index: ast.Node) -> ast.Node:
        return ast.Index(base.at, base, index)

    def _slice(self, base: ast.Node, _: Token, low: ast.Node, high: ast.Node) -> ast.Node:
        return ast.Slice(base.at, base, low, high)

    def _member(self, base: ast.Node, name: Token) -> ast.Node:
        at = _spanning(base.at, self._at(name))
        if isinstance(base, ast.Literal) and name.type == "NUMBER":
            raise InputError("a number has no fraction", at, habits.NAMES["f64"])
        return ast.Member(at, base, str(name))

    def _generic(self, base: ast.Node, *args: ast.Node) -> ast.Node:
        return ast.Generic(base.at, base, args)

    def _struct_value(self, type: ast.Node, *fields: ast.Field) -> ast.Node:
        _distinct((field.name, field.at) for field in fields)
        return ast.StructValue(type.at, type, fields)

    def _initialiser(self, name: Token, value: ast.Node | None) -> ast.Node:
        return self._field(name, value or self._name(name))

    def _name(self, name: Token) -> ast.Node:
        return ast.Name(self._at(name), str(name))

    def _number(self, token: Token) -> ast.Node:
        at, match = self._at(token), _NUMBER.fullmatch(token.replace("_", ""))
        if match is None:
            raise InputError(f"`{token}` is not a number", at, "write it like 255, 0xff or 0b1010")
        digits, suffix = match.groups()
        if len(digits) > limits.INT_BITS // 4:
            hint = "compute it, or split it into an array"
            raise InputError(f"a number has at most {limits.INT_BITS // 4:,} digits", at, hint)
        return ast.Literal(at, int(digits, 10 if digits.isdigit() else 0), suffix or "")

    def _string(self, token: Token) -> ast.Node:
        return ast.Bytes(self._at(token), self._bytes(token), True)

    def _hex(self, token: Token) -> ast.Node:
        try:
            return ast.Bytes(self._at(token), bytes.fromhex(token[4:-1]), False)
        except ValueError:
            hint = "write two digits for each byte, with spaces or line breaks only between bytes"
            raise InputError("these are not hexadecimal bytes", self._at(token), hint) from None

    def _character(self, token: Token) -> ast.Node:
        data = self._bytes(token)
        if len(data) != 1:
            raise InputError(f"{token} is not one byte", self._at(token), "write a string")
        return ast.Literal(self._at(token), data[0], "u8")

    def _bytes(self, token: Token) -> bytes:
        body = token.removeprefix("b")[1:-1]
        if not _ESCAPES.fullmatch(body):
            hint = r"the escapes are \n, \r, \t, \0, \\, \", \' and \xNN"
            raise InputError("this string has an unknown escape", self._at(token), hint)
        return codecs.decode(body.encode(), "unicode_escape").encode("latin-1")

    def _text(self, token: Token | None) -> str:
        return self._bytes(token).decode(errors="replace") if token else ""

    def _parenthesised(self, _: Token, inner: ast.Node) -> ast.Node:
        return inner

    def _tuple(self, bracket: Token, *items: ast.Node) -> ast.Node:
        return ast.Tuple(self._at(bracket), items)

    def _array(self, bracket: Token, *items: ast.Node) -> ast.Node:
        return ast.Array(self._at(bracket), items)

    def _fill(self, bracket: Token, item: ast.Node, length: ast.Node) -> ast.Node:
        return ast.Fill(self._at(bracket), item, length)

    def _comprehension(self, bracket: Token, item: ast.Node, *loop: Any) -> ast.Node:
        unroll, _, name, start, stop = loop
        return ast.Comprehension(self._at(bracket), item, bool(unroll), str(name), start, stop)


def _may_have_value(statement: ast.Node) -> bool:
    if isinstance(statement, ast.Block):
        return statement.tail is not None
    return isinstance(statement, ast.If) and statement.otherwise is not None


def _spanning(first: Location, last: Location) -> Location:
    if first.line != last.line:
        return first
    return replace(first, length=last.column + last.length - first.column)


def _distinct(names: Iterable[tuple[str, Location]]) -> None:
    seen: set[str] = set()
    for name, at in names:
        if name in seen:
            raise InputError(f"`{name}` is given twice", at, "rename or remove one of them")
        seen.add(name)
