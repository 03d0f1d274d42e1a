"""The validator that runs after each pass."""

import pytest

from maskc.cli.driver.stages import BrokenPass
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind, Private, Share, Stage
from maskc.verify.stages import problems
from tests.support.builds import built
from tests.support.machine_programs import U32, number, value

SECRET, PUBLIC = (ir.Buffer("b", U32, 2, kind) for kind in (Kind.SECRET, Kind.PUBLIC))
A, B, RESERVE = value(Share(0)), value(Share(1)), ir.Reserve(0, 8)


def draw(offset, size=4):
    return ir.Draw(value(Private(offset)), RESERVE, offset, size)


def found(body):
    function = ir.Function("f", [SECRET, PUBLIC, A, B], body)
    return [problem for _, problem in problems(function, Stage.MACHINE)]


@pytest.mark.parametrize(
    ("cause", "body"),
    [
        ("makes share0 from share1", [ir.Compute(Op.XOR, (value(Share(0)),), (A, B))]),
        ("makes a secret public", [ir.Compute(Op.COPY, (value(),), (A,))]),
        ("out of its scope", [ir.Compute(Op.COPY, (value(),), (value(),))]),
        ("defined twice", [ir.Load(A, ir.Place(SECRET))]),
        ("loaded from the secret", [ir.Load(value(), ir.Place(SECRET))]),
        ("stored in the public", [ir.Store(ir.Place(PUBLIC), A)]),
        ("another secrecy", [ir.Call(ir.Function("g", [PUBLIC], []), (ir.Place(SECRET),))]),
        ("an index", [ir.Load(value(Share(0)), ir.Place(SECRET, 0, A))]),
        ("a condition", [ir.If(A, [], [])]),
        ("a division", [ir.Compute(Op.DIVU, (value(Share(0)),), (A, number(3)))]),
        ("drawn twice", [RESERVE, draw(0), draw(2)]),
        ("drawn twice", [RESERVE, draw(0, 1), draw(1, 1)]),
        ("not reserved", [RESERVE, draw(6)]),
        ("not reserved", [RESERVE, ir.Reserve(0, 8), draw(0)]),
        ("not reserved", [RESERVE, ir.Loop([draw(0)])]),
    ],
)
def test_a_broken_rule_is_named(cause, body):
    (problem,) = found(body)
    assert cause in problem


def test_sound_statements_pass():
    assert not found([RESERVE, draw(0), draw(4), ir.Store(ir.Place(SECRET), A)])


def test_the_pass_that_breaks_a_rule_is_named(tmp_path):
    def observe(name, program):
        if name == "widen":
            program.exports[0].function.body.reverse()

    text = "export fn f(x: secret u8, y: secret u8) -> secret u8 { return x & y; }"
    with pytest.raises(BrokenPass, match="after `widen`, a value is used out of its scope"):
        built(tmp_path, text, observe=observe).files()
