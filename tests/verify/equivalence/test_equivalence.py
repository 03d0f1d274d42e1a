import itertools
import random
from dataclasses import replace

import pytest
import z3

from maskc.cli import api
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit, Sharing, trace
from maskc.compiler.ir.ops import SHIFTS, Op, evaluator
from maskc.compiler.ir.types import BIT, Kind, Residue, Word
from maskc.verify.equivalence import polynomials, solver, symbolic
from maskc.verify.equivalence.miter import Miter, miter
from maskc.verify.proof.findings import Status, Topic
from maskc.verify.straighten import straighten
from tests.support.commands import SOUND_GADGET, WRONG_GADGET, save

U3, U5, MOD6 = Word(3), Word(5), Residue(6)
SIGNATURES = [
    *(
        (Op(name), U3, (U3, U3))
        for name in ["add", "sub", "mul", "and", "or", "xor", "divu", "remu", "divs", "rems"]
    ),
    *((Op(name), U3, (U3,)) for name in ("neg", "not", "popcount", "clz", "copy")),
    *((Op(name), BIT, (U3, U3)) for name in ("eq", "ltu", "lts")),
    *((op, U3, (U3, amount)) for op in sorted(SHIFTS, key=str) for amount in (BIT, Word(4))),
    *((Op(name), MOD6, (MOD6, MOD6)) for name in ("add", "sub", "mul")),
    *((op, MOD6, (word,)) for op in (Op.REDUCE, Op.REDUCE_SIGNED) for word in (BIT, U5)),
    (Op.NEG, MOD6, (MOD6,)),
    (Op.LIFT, U3, (MOD6,)),
    (Op.RESIZE, U5, (U3,)),
    (Op.RESIZE, U3, (U5,)),
    (Op.EXTEND, U5, (U3,)),
    (Op.SELECT, U3, (BIT, U3, U3)),
]


@pytest.mark.parametrize(("op", "result", "operands"), SIGNATURES)
def test_z3_terms_mean_what_the_interpreter_does(op, result, operands):
    reference = evaluator(op, result, operands[0], len(operands))
    for bits in itertools.product(*(range(scalar.modulus) for scalar in operands)):
        if op.value[:3] not in ("div", "rem") or bits[1]:
            terms = [z3.BitVecVal(b, t.width) for b, t in zip(bits, operands, strict=True)]
            assert z3.simplify(solver.meaning(op, result, terms)).as_long() == reference(*bits), (
                bits
            )


@pytest.mark.parametrize(
    "proves", [polynomials.proves, symbolic.proves_on_words, symbolic.proves_on_bits]
)
def test_no_method_equates_different_functions(proves):
    rng, scalar, proved = random.Random(1), Word(2), 0
    ops = [Op.ADD, Op.SUB, Op.MUL, Op.AND, Op.OR, Op.XOR, Op.NOT, Op.NEG, Op.SHL]
    for _ in range(120):
        shares = (ir.Value(scalar, Kind.SECRET), ir.Value(scalar, Kind.SECRET))
        inputs = (Sharing(ir.Port("x", scalar, rng.choice([Kind.BOOLEAN, Kind.ARITH])), shares),)
        tables = {v: tuple(i >> 2 * k & 3 for i in range(16)) for k, v in enumerate(shares)}
        constant = ir.const(scalar, rng.randrange(4))
        tables[constant] = (constant.bits,) * 16
        body = []
        for op in rng.choices(ops, k=8):
            args = tuple(rng.choices(list(tables), k=1 if op in (Op.NOT, Op.NEG) else 2))
            body.append(ir.Compute(op, (ir.Value(scalar),), args))
            function = evaluator(op, scalar, scalar, len(args))
            tables[body[-1].result] = tuple(map(function, *(tables[arg] for arg in args)))
        circuit = Circuit("random", 2, inputs, (), tuple(body))
        for a, b in itertools.combinations(tables, 2):
            if proves(Miter(circuit, ((a, b),)), 10_000):
                assert tables[a] == tables[b]
                proved += 1
    assert proved > 50


@pytest.mark.parametrize(
    ("module", "name", "generic", "shares", "proves"),
    [
        ("gadgets.convert", "word_to_arith", Word(32), 3, symbolic.proves_on_words),
        ("arx.two_share", "add", 8, 2, symbolic.proves_on_bits),
    ],
)
def test_a_gadget_with_carries_is_proved_and_its_wrong_twins_are_not(
    module, name, generic, shares, proves
):
    gadget = api.build(module).spec.library.gadget(module, name, (generic,))
    circuit, function = trace(gadget, shares), gadget.origin.plain
    plain = straighten(function, function.params, 1)
    assert proves(miter(circuit, plain), 100_000)
    sums = [i for i, s in enumerate(circuit.body) if s.op in (Op.XOR, Op.ADD, Op.SUB)]
    for i in sums[-10:]:
        body = (*circuit.body[:i], replace(circuit.body[i], op=Op.OR), *circuit.body[i + 1 :])
        assert not proves(miter(replace(circuit, body=body), plain), 100_000)


def leaf(body, computes="x"):
    return f"""gadget g(x: secret u32) -> secret u32 is ni computes {computes} {{ {body} }}
    export fn f(x: secret u32) -> secret u32 {{ return g(x); }}"""


def sharewise(body, computes, type="u32"):
    return f"""fn same(x: {type}) -> {type} {{ return x; }}
    gadget g(x: secret arith {type}) -> secret arith {type}
        is sharewise computes {computes} {{ {body} }}
    export fn f(x: secret arith {type}) -> secret arith {type} {{ return g(x); }}"""


ONE_SHARE = """gadget g(x: secret u32) -> public u32 is ni computes x { return x[0]; }
export fn f(x: secret u32) -> public u32 { return g(x); }"""
SCALED = """gadget g(x: secret arith u32, k: public u32) -> secret arith u32
    is sharewise computes x * k { return x * FACTOR; }
export fn f(x: secret arith u32) -> secret arith u32 { return g(x, 3); }"""
ARRAY = "var y = x; for i in 0..100 { y[i] = CHANGE; } return y;"


@pytest.mark.parametrize(
    ("spec", "status", "basis"),
    [
        (SOUND_GADGET, Status.CHECKED, "equal polynomials"),
        (WRONG_GADGET, Status.REFUTED, "for a = shares ("),
        (ONE_SHARE, Status.REFUTED, "for x = shares ("),
        (leaf("return [x[0] << 1, x[1] << 1];", "x + x"), Status.CHECKED, "decision diagrams"),
        (leaf("return [x[0] << 1, x[1] << 1];", "x * 2"), Status.CHECKED, "z3, at the real width"),
        (leaf("return [x[0] ^ (x[0] == 0xC0FFEE) as u32, x[1]];"), Status.REFUTED, "x0 = 0xc0ffee"),
        (sharewise("return x + x + x;", "3 * x"), Status.CHECKED, "equal polynomials"),
        (SCALED.replace("FACTOR", "k"), Status.CHECKED, "equal polynomials"),
        (SCALED.replace("FACTOR", "3"), Status.REFUTED, "k = "),
        (sharewise("return x + 1;", "x + 1"), Status.REFUTED, "not"),
        (sharewise("return x >> 1;", "x >> 1"), Status.REFUTED, "not"),
        (
            sharewise(ARRAY.replace("CHANGE", "~~x[i]"), "same(x)", "[u8; 100]"),
            Status.CHECKED,
            "equal",
        ),
        (
            sharewise(ARRAY.replace("CHANGE", "x[99 - i]"), "same(x)", "[u8; 100]"),
            Status.REFUTED,
            "...",
        ),
    ],
)
def test_own_gadgets(tmp_path, spec, status, basis):
    proof = api.build(save(tmp_path / "g.mask", spec)).proof
    found = [f for f in proof.findings if f.topic is Topic.FUNCTION and "g.mask" in f.at.path]
    assert [(f.status, basis in f.basis) for f in found] == [(status, True)], found
    assert proof.status.passes == status.passes


@pytest.mark.parametrize("order", [1, 2, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.parametrize("module", ["multiply", "convert", "refresh", "reveal"])
def test_the_library(module, order):
    (result,) = api.verify([f"gadgets.{module}"], api.Request(api.Options(order)))
    statuses = {f.subject: f.status for f in result.findings if f.topic is Topic.FUNCTION}
    assert set(statuses.values()) == {Status.CHECKED}
