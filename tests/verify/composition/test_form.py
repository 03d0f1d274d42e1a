"""What is not a gadget graph is rejected, whatever the claim."""

import pytest

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT, Claim, Kind
from maskc.verify.composition import disclosure
from maskc.verify.composition.checker import Checker
from maskc.verify.composition.demand import Rejection
from tests.support.graphs import ISW, LINEAR, REFRESH, REVEAL, Graph, gadget, index

PUBLIC = ir.Value(BIT)


def public_buffer():
    return ir.Buffer("public", BIT, 1)


def array_refresh(g, leaf, length):
    array = g.param(Access.INOUT, 4)
    g.add(ir.RefreshArray(leaf, array, array, index(length), ""))


def per_share(g, x, statement):
    param = ir.Value(BIT, Kind.BOOLEAN)
    helper = ir.Function("helper", [param], [statement(param)])
    outer = ir.Function("outer", [param], [ir.Call(helper, (param,))], sharewise=True)
    g.add(ir.Call(outer, (x,)))


def escaping(g, x):
    with g.when():
        inner = g.xor(x, x)
    g.output(inner)


def used_before_refresh(g, x):
    (source,) = g.function.params
    g.refresh_array(g.var(), source, isolated=True)


FLAWS = [
    ("`and` is not share-wise", lambda g, x: g.compute(Op.AND, x, g.input())),
    ("`or` is not share-wise", lambda g, x: g.compute(Op.OR, x, PUBLIC)),
    ("`add` is not share-wise", lambda g, x: g.compute(Op.ADD, x, PUBLIC)),
    ("`shl` is not share-wise", lambda g, x: g.compute(Op.SHL, PUBLIC, x)),
    ("`shl` is not share-wise", lambda g, x: g.compute(Op.SHL, x, x)),
    ("`select` is not share-wise", lambda g, x: g.compute(Op.SELECT, x, PUBLIC, PUBLIC)),
    ("`refresh` is not share-wise", lambda g, x: g.compute(Op.REFRESH, x)),
    ("`copy` is not share-wise", lambda g, x: g.compute(Op.COPY, x, shares=range(1))),
    ("`share` is not share-wise", lambda g, x: g.compute(Op.SHARE, x, index(1), shares=range(1))),
    ("`and` is not share-wise", lambda g, x: g.compute(Op.AND, g.share(x, 0), g.share(x, 1))),
    ("no sharing or no indices", lambda g, x: g.compute(Op.COPY, x, shares=range(4))),
    ("on all share indices", lambda g, x: g.compute(Op.RANDOM, shares=range(1))),
    ("becomes public", lambda g, x: g.add(ir.Compute(Op.REVEAL, (ir.Value(BIT),), (x,)))),
    ("stored as public", lambda g, x: g.store(public_buffer(), x)),
    ("loaded as public", lambda g, x: g.add(ir.Load(ir.Value(BIT), ir.Place(g.var())))),
    ("index, bound or condition", lambda g, x: g.add(ir.If(x, [], []))),
    ("index, bound or condition", lambda g, x: g.add(ir.Store(ir.Place(g.var(2), 0, x), x))),
    ("index, bound or condition", lambda g, x: g.add(ir.For(PUBLIC, index(0), x, []))),
    ("have its secrecy", lambda g, x: g.add(ir.Call(ir.Function("h", [PUBLIC], []), (x,)))),
    ("do not fit the ports", lambda g, x: g.add(ir.Apply(REFRESH, (ir.Value(BIT),), (x,)))),
    ("do not fit the ports", lambda g, x: g.add(ir.Apply(ISW, (g.wire(range(2)),), (x, x)))),
    ("is read-only", lambda g, x: g.store(g.param(Access.IN), x)),
    ("is no SNI refresh", lambda g, x: array_refresh(g, LINEAR, 4)),
    ("does not cover all", lambda g, x: array_refresh(g, REFRESH, 3)),
    ("out of its scope", escaping),
    ("one leaf only", lambda g, x: g.xor(x, g.input(isolated=True))),
    ("to an SNI leaf", lambda g, x: g.apply(LINEAR, g.input(isolated=True))),
    ("used before it is refreshed", used_before_refresh),
    ("for one share", lambda g, x: per_share(g, x, lambda p: ir.Apply(REFRESH, (p,), (p,)))),
    ("for one share", lambda g, x: per_share(g, x, lambda p: ir.Compute(Op.RANDOM, (p,), ()))),
    ("as public", lambda g, x: per_share(g, x, lambda p: ir.Store(ir.Place(public_buffer()), p))),
]


@pytest.mark.parametrize(("message", "flaw"), FLAWS)
def test_flaws(message, flaw):
    g = Graph(3)
    flaw(g, g.input())
    with pytest.raises(Rejection, match=message):
        Checker(3, hardened=True).export(g.export(), Claim.NI)


def test_sharewise_operations():
    g = Graph(3)
    x = g.input()
    local = g.compute(Op.AND, g.share(x, 1), g.share(g.input(), 1), shares=range(1, 2))
    shifted = g.compute(Op.SHL, g.compute(Op.AND, PUBLIC, x), PUBLIC)
    per_share(g, x, lambda p: ir.Compute(Op.MUL, (ir.Value(BIT, Kind.SECRET),), (p, p)))
    g.output(g.compute(Op.SELECT, PUBLIC, local, shifted))
    Checker(3, hardened=True).export(g.export(), Claim.PINI)
    with pytest.raises(Rejection, match="no SNI gadget"):
        Checker(3).export(g.export(), Claim.SNI)


def test_an_inexact_gadget_needs_a_fresh_operand_and_taints_later_reveals():
    rough = gadget("rough", Claim.PINI, 1, plain=None)
    callee = Graph(3, "rounded")
    callee.output(callee.apply(rough, callee.apply(REFRESH, callee.input())))
    g = Graph(3)
    g.apply(REVEAL, g.input())
    g.apply(REVEAL, *g.call(callee.function, g.input()))
    disclosure.require_fresh_operands(g.function, 3)
    ((source, reveal),) = disclosure.reveals_after(g.function, disclosure.is_inexact)
    assert (source.gadget, reveal) == (rough, g.block[-1])
    g.apply(rough, g.input())
    with pytest.raises(Rejection, match="straight from a refresh"):
        disclosure.require_fresh_operands(g.function, 3)
