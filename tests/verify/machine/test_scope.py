"""What the IR allows on one path, or in one place, is allowed nowhere else."""

from dataclasses import replace

import pytest

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.resources import Resource
from maskc.compiler.ir.targets import M4
from maskc.compiler.ir.types import Kind, Share, Status
from maskc.compiler.options import Leakage
from maskc.verify.isa.model import Primitive
from maskc.verify.machine.findings import Rule, Site
from maskc.verify.machine.ledger import Ledger
from maskc.verify.machine.terms import Terms
from tests.support.machine_programs import U32, Text, export_of, value
from tests.support.planting import Code, m4


def revealing(guard):
    """Loads two shares, and reveals their sum in the statements that `guard` makes of that."""
    x, out, allowed = ir.Buffer("x", U32, 2, Kind.SECRET), ir.Buffer("out", U32, 1), value()
    text, inner = Text(), Text()
    shares = tuple(text.load(ir.Place(x, i), Share(i)) for i in range(2))
    inner.block.append(ir.Compute(Op.XOR, (total := value(),), shares, pinned=True))
    inner.store(ir.Place(out), total)
    text.block += guard(text.compute(Op.EQ, allowed, 1), inner.block)
    export = export_of(ir.Function("f", [x, out, allowed], text.block))
    code = Code.of(ir.Program("test", 1, [export]), m4(1, Leakage.VALUE))
    assert code.violations() == []
    first, second = (code.lines[i].text.split()[1].rstrip(",") for i in code.find("ldr r")[:2])
    return code, total, f"eor r9, {first}, {second}"


def test_a_reveal_on_the_other_path_whatever_the_hints_say():
    def either(bit, block):
        return [ir.If(bit, block, [ir.Store(block[-1].place, bit)])]

    code, total, reveal = revealing(either)
    store = code.find("str")[-1]
    mutant = code.spliced(store, store, [reveal])
    mutant.lines[store] = replace(mutant.lines[store], values=(total,))
    assert [(v.rule, v.site.index) for v in mutant.violations()] == [(Rule.VALUE, store)]


def test_a_reveal_before_the_check_that_guards_it():
    code, _, reveal = revealing(lambda bit, block: [ir.Check(bit, Status.INDEX), *block])
    (test,) = code.find("cmp")
    mutant = code.spliced(test, test, [reveal])
    assert [(v.rule, v.site.index) for v in mutant.violations()] == [(Rule.VALUE, test)]


@pytest.mark.parametrize("size", [1, 4])
def test_storing_what_either_share_may_be(size):
    terms, ledger = Terms(M4), Ledger(lambda index: Site("f", index))
    either, shares = terms.atom(True), [terms.atom(True), terms.atom(True)]
    for index, share in enumerate(shares):
        ledger.state(share, Share(index))
        ledger.flow(share, either)
    ledger.demand_allowed(0, Resource.BUS, "the bus", shares[0], terms.field(either, 0, size))
    assert [v.rule for v in ledger.settle()] == [Rule.TRANSITION]


@pytest.mark.parametrize("constants", [(5, 3), (0xFFFFFFFF, 0xFFFFFFFF)])
def test_a_secret_keeps_the_operand_that_gives_it_its_labels(constants):
    terms = Terms(M4)
    inner = terms.apply(Primitive.XOR, terms.atom(True), constants[0])
    assert terms.apply(Primitive.XOR, inner, constants[1]).operands[0] is inner
