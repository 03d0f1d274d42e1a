"""Runs a spec's tests and inner functions, with their `print`s. Nothing here is ever compiled.

The interpreter runs drafts, so nothing is secret, and a secret `if` runs only the side it takes.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any

from maskc.compiler.frontend import spec
from maskc.compiler.frontend.diagnostics import Collector, suggestion
from maskc.compiler.frontend.draft import hooks
from maskc.compiler.frontend.draft.hooks import Hooks, Mismatch, Outside, Print
from maskc.compiler.frontend.draft.types import ArrayType, Type
from maskc.compiler.frontend.elaborate.walker import WALKER
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.parse.parser import parse_expression
from maskc.compiler.frontend.resolve.frames import Frame, Session
from maskc.compiler.frontend.resolve.loader import Loader
from maskc.compiler.frontend.resolve.modules import definition_named
from maskc.compiler.frontend.resolve.type_syntax import generic_value
from maskc.compiler.frontend.specialise import exports, instances, signatures
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.interpreter import Interpreter
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.options import Options

EXPRESSION = "<FUNCTION>"
"""The path of what is written on the command line."""

Write = Callable[[Location, str], None]
Generated = Callable[[str, list[list[int]]], None]
"""Runs an export on the numbers of each field of each argument, and updates them in place."""

_Value = tuple[Type | str, Sequence[Sequence[int]]]


class Unmet(InputError):
    """An `assert` in a test does not hold."""


class Debugger:
    def __init__(self, name: str, options: Options, generated: Generated | None = None) -> None:
        """With `generated`, a call of one of the spec's exports goes there."""
        self._hooks, self._generated = Hooks(outside=generated is not None), generated
        self._session = Session(options, WALKER, self._hooks)
        self._root, self._modules = spec.read(self._session, Loader(options.include), name)
        self._tests = [item for item in self._root.syntax.items if isinstance(item, ast.Test)]
        self.has_tests, self.failures = bool(self._tests), self._session.failures

    def _test(self, node: ast.Test) -> ir.Function:
        with self._session.task():
            return instances.test(self._session, self._root, node)

    def tests(self) -> list[ir.Function]:
        """One for each test, or the errors of all of them."""
        errors, functions = Collector(), []
        for node in self._tests:
            with errors.catching():
                functions.append(self._test(node))
        errors.finish()
        return functions

    def prints(self) -> bool:
        items = (item for module in self._modules for item in module.syntax.items)
        return any(
            "print" in ast.mentioned(item) for item in items if not isinstance(item, ast.Test)
        )

    def is_value(self, text: str) -> bool:
        """Whether it is a constant or an expression, and does not just name a function."""
        if not re.fullmatch(r"[\w.]+(<.*>)?", text):
            return True
        definition = definition_named(self._root, self._named(text)[0])
        return definition is not None and isinstance(definition.node, ast.Constant)

    def _named(self, text: str) -> tuple[ast.Node, tuple[ast.Node, ...]]:
        """The path and the generics."""
        call = parse_expression(EXPRESSION, f"{text}()")
        callee = call.callee if isinstance(call, ast.Call) else call
        return (callee.base, callee.args) if isinstance(callee, ast.Generic) else (callee, ())

    def function(self, text: str) -> ir.Export:
        """`text` is such as `round`, `keccak.chi` or `compress<4>`."""
        path, args = self._named(text)
        definition = definition_named(self._root, path)
        if definition is None or not isinstance(node := definition.node, ast.Function):
            own = [n for n, d in self._root.members.items() if isinstance(d.node, ast.Function)]
            hint = suggestion(text, own, f"the spec has {', '.join(own) or 'none'}")
            raise InputError(f"there is no function `{text}`", hint=hint)
        with self._session.task():
            if node in self._session.exports and not args:
                return replace(exports.drafted(self._session, self._root, node), name=text)
            frame = Frame(self._session.context(), self._root, path.at)
            generics = [generic_value(frame, arg) for arg in args]
            if len(generics) != len(node.generics):
                raise signatures.wrong_generics(node, node.at)
            signature = signatures.given(frame.context, definition.module, node, generics, node.at)
            return replace(exports.unlabelled(self._session, signature), name=text)

    def expression(self, text: str) -> ir.Function:
        """A function that prints its value, at a location in EXPRESSION."""
        value = parse_expression(EXPRESSION, text)
        at = value.at
        shown = ast.Call(at, ast.Name(at, "print"), (value,))
        return self._test(ast.Test(at, "expression", ast.Block(at, (shown,), None)))

    def interpreter(self, uniform: Callable[[int], int], write: Write) -> Interpreter:
        return _Hooked(uniform, self._hooks, partial(_perform, write, self._generated))


class _Hooked(Interpreter):
    def __init__(self, uniform: Callable[[int], int], hooks: Hooks, perform: Any) -> None:
        super().__init__(uniform)
        self._hooks, self._perform = hooks, perform

    def compiled(self, function: ir.Function) -> str:
        if meaning := self._hooks.meanings.get(function):
            return self.held(partial(self._perform, function, meaning))
        return super().compiled(function)


def _perform(
    write: Write,
    generated: Generated | None,
    stub: ir.Function,
    meaning: Print | Outside,
    *args: Any,
) -> None:
    spans = list(_spans(stub, iter(args)))
    columns = [list(memory[span]) for memory, span in spans]
    if isinstance(meaning, Outside):
        assert generated
        generated(meaning.name, columns)
        for (memory, span), column in zip(spans, columns, strict=True):
            if list(memory[span]) != column:  # A constant table cannot be written.
                memory[span] = column
        return
    rest = iter(columns)
    values: list[_Value] = [
        (part, [] if isinstance(part, str) else [next(rest) for _ in part.leaves])
        for part in meaning.parts
    ]
    if isinstance(meaning, Mismatch):
        raise _unmet(meaning, values)
    write(meaning.at, " ".join(map(_text, values)))


def _spans(stub: ir.Function, args: Iterator[Any]) -> Iterator[tuple[Any, slice]]:
    """Where each parameter lies. A length that follows its buffer is part of that."""
    params = iter(stub.params)
    for param in params:
        if isinstance(param, ir.Value):
            yield [next(args)], slice(0, 1)
            continue
        memory, start, length = next(args), next(args), param.length
        if length is None:
            _, length = next(params), next(args)
        yield memory, slice(start, start + length)


def _text(value: _Value) -> str:
    type, columns = value
    return type if isinstance(type, str) else hooks.text(type, columns)


def _unmet(assertion: Mismatch, sides: list[_Value]) -> Unmet:
    lines = [
        f"{name}: {_text(side)}" for name, side in zip(("left ", "right"), sides, strict=False)
    ]
    if sides and isinstance(type := sides[0][0], ArrayType):
        pairs = zip_longest(*(hooks.rows(type, columns) for _, columns in sides))
        differing = (i for i, (left, right) in enumerate(pairs) if left != right)
        lines += [f"they first differ at index {i}" for i in differing][:1]
    message = ": ".join(filter(None, ("assertion failed", assertion.message)))
    return Unmet("\n  ".join([message, *lines]), assertion.at)
