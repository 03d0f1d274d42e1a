"""Which loops are sliced, and that slicing keeps what iterations owe each other."""

import random

import pytest

from maskc.cli import api, execution
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.types import Status
from maskc.compiler.options import Options, Target
from maskc.verify.execution.machine_ir import MachineRunner
from maskc.verify.execution.plain import PlainRunner
from tests.support.builds import assert_agrees

BODIES = {
    "a[i] += b[i];": True,
    "a[79 - i] += b[i];": True,
    "a[2 * i + 1] += a[2 * i] ^ b[i];": True,
    "a[i + 40] = a[i] + b[i];": True,
    "a[0] |= b[i] + b[i + 1];": True,
    "a[i] = b[i] + b[n + i];": True,
    "a[i] = (b[i] + b[i + 1]) * b[i + 2] + (b[i] >> 3);": True,
    "a[i] = if reveal(b[i] < b[i + 1]) & b[i][0] { b[i] } else { a[i] + i as u16 };": True,
    "a[i + 1] += a[i];": False,
    "a[i / 2] += b[i];": False,
    "a[i] ^= b[i] << 1;": False,
}


def build(tmp_path, text, options):
    path = tmp_path / "loop.mask"
    path.write_text(text)
    return api.build(path, options)


def plane_types(built):
    statements = (s for f in walk.functions(built.graph) for s in walk.statements(f.body))
    gates = (
        s for s in statements if isinstance(s, ir.Apply) and s.at.gadget.startswith("bitsliced")
    )
    return {str(gate.results[0].type) for gate in gates}


@pytest.mark.parametrize(("body", "sliced"), BODIES.items())
def test_dependences(body, sliced, tmp_path):
    text = f"""export fn f(a: inout secret [u16; 80], b: secret [u16; 80], n: public u8) {{
        for i in 0..40 {{ {body.replace("n + i", "n as int + i")} }}
    }}"""
    built = build(tmp_path, text, Options(2, Target.M4))
    assert bool(plane_types(built)) == sliced
    rng = random.Random(1)
    a, b = ([rng.getrandbits(16) for _ in range(80)] for _ in "ab")
    expected = PlainRunner(built.spec.program).call("f", a, b, 7)["a"]
    assert MachineRunner(built.machine).call("f", a, b, 7)["a"] == expected != a


RUN_TIME = """export fn f(a: inout secret [u32], from: public u8, to: public u16) is pini {
    for i in from as int..to as int { a[i] += rotl(a[i], 7); }
}"""


@pytest.mark.parametrize("target", [Target.C, Target.M4])
def test_any_trip_count(target, tmp_path):
    built = build(tmp_path, RUN_TIME, Options(1, target))
    assert plane_types(built)
    runner, rng = execution.runner_of(built), random.Random(2)
    a = [rng.getrandbits(32) for _ in range(300)]
    for start, stop in [(0, 0), (9, 3), (0, 1), (3, 34), (1, 33), (0, 129), (5, 300)]:
        middle = [(x + (x << 7 | x >> 25)) % 2**32 for x in a[start:stop]]
        assert runner.call("f", a, start, stop)["a"] == a[:start] + middle + a[max(start, stop) :]
    assert runner.call("f", a, 0, 301).status == Status.INDEX


@pytest.mark.parametrize(("count", "plane"), [(64, "u64"), (100, "v128"), (256, "v256")])
def test_the_host_takes_vector_planes(count, plane, tmp_path):
    text = f"""export fn f(a: secret [mod<3329>; {count}]) -> secret [u4; {count}] {{
        var z: [u4; {count}] = [0; {count}];
        for i in 0..{count} {{ z[i] = (((a[i] as u32 << 4) + 1664) / 3329) as u4; }}
        return z;
    }}"""
    built = build(tmp_path, text, Options(2))
    assert plane_types(built) == {plane}
    a = [i * 13 % 3329 for i in range(count)]
    assert execution.runner_of(built).call("f", a).value == [
        (16 * x + 1664) // 3329 % 16 for x in a
    ]


def test_additive_shares_survive_next_to_the_result_of_a_gate(tmp_path):
    text = """export fn f(a: secret arith [u5; 33], b: secret [u11; 33]) -> secret [u11; 33] {
        var z: [u11; 33] = [0; 33];
        for i in 0..33 { z[i] = rotl(b[i], b[i] as u3) + (a[i] >> 1) as u11; }
        return z;
    }"""
    built, rng = build(tmp_path, text, Options(2, Target.M4)), random.Random(3)
    assert plane_types(built)
    assert_agrees(built, [[[rng.getrandbits(bits) for _ in range(33)] for bits in (5, 11)]])
