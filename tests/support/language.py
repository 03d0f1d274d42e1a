"""Loads a spec from text, checks that it is well-formed plain IR, and runs it."""

import random
import tempfile
from pathlib import Path

import pytest

from maskc.compiler.frontend import load
from maskc.compiler.frontend.diagnostics import render
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.interpreter import Interpreter
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError
from maskc.compiler.options import Options


def loaded(text, modules=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {"spec": text, **(modules or {})}.items():
            Path(folder, f"{name}.mask").write_text(content, "utf-8")
        try:
            spec = load(str(Path(folder, "spec.mask")), Options(**options))
        except InputError as error:
            error.rendered = render(error).replace(f"{folder}/", "")
            raise
    for function in walk.functions(spec.program):
        check_plain(function)
    return spec


def refused(text, modules=None, **options):
    """The error as the user sees it."""
    with pytest.raises(InputError) as caught:
        loaded(text, modules, **options)
    return caught.value.rendered


def run(spec, *args, name="f"):
    """Takes a number or a flat list for each field. Gives the results, then the `inout`s."""
    (export,) = (export for export in spec.program.exports if export.name == name)
    fields = [(argument, field) for argument in export.arguments for field in argument.fields]
    given, passed, outputs = iter(args), [], []
    for argument, field in fields:
        # A result starts as rubbish, so that a part that is never written shows.
        data = [1] * field.elements() if argument.access is Access.OUT else next(given)
        cells = [n % field.type.modulus for n in (data if isinstance(data, list) else [data])]
        passed.append(cells[0] if argument.by_value else cells)
        passed += [len(cells)] if field.unsized else []
        outputs += [(field, cells)] if argument.access is not Access.IN else []
    Interpreter(random.Random(1).randrange).run(export.function, passed)
    results = [cells if field.shape or field.unsized else cells[0] for field, cells in outputs]
    return results[0] if len(results) == 1 else tuple(results)


def statements(spec, kind):
    functions = walk.functions(spec.program)
    return [s for f in functions for s in walk.statements(f.body) if isinstance(s, kind)]


def check_plain(function):
    """All is in scope and typed, and no secret goes where only a public value may."""
    _check_block(function.body, set(function.params))


def _check_block(block, visible):
    for s in block:
        for value in walk.used(s):
            assert isinstance(value, ir.Const) or value in visible, s
            assert value.type.width > 0
        for buffer, access in walk.accesses(s):
            assert buffer.table is not None or buffer in visible, s
            assert buffer.type.width > 0 and (access is Access.IN or buffer.access is not Access.IN)
        _check_statement(s)
        assert s is block[-1] or not isinstance(s, ir.Jump)
        visible |= {*walk.defined(s), *([s.buffer] if isinstance(s, ir.Declare) else [])}
        for child in walk.children(s):
            _check_block(child, set(visible))


def _check_statement(s):
    assert type(s).__module__ == ir.__name__
    match s:
        case ir.Compute():
            tainted = any(arg.secret for arg in s.args)
            assert s.result.secret or not tainted or s.op is Op.REVEAL
            if s.op in (Op.ADD, Op.SUB, Op.MUL, Op.AND, Op.OR, Op.XOR, Op.EQ, Op.LTU, Op.SELECT):
                assert s.args[-1].type == s.args[-2].type
        case ir.Load():
            assert (s.result.secret, s.result.type) == (s.place.buffer.secret, s.place.buffer.type)
            assert not (s.place.index and s.place.index.secret)
        case ir.Store():
            assert s.value.type == s.place.buffer.type
            assert s.place.buffer.secret or not s.value.secret
            assert not (s.place.index and s.place.index.secret)
        case ir.If() | ir.For() | ir.Check():
            assert not any(value.secret for value in walk.used(s))
        case ir.Call():
            for param, arg in zip(s.function.params, s.args, strict=True):
                held = arg.buffer if isinstance(arg, ir.Place) else arg
                assert held.type == param.type
                assert held.secret == param.secret or (param.secret and held is arg)
