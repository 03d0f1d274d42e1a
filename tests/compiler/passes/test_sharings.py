"""The choice between Boolean and additive shares, seen in the leaves that it leads to."""

from collections import Counter

import pytest

from maskc.cli import api
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.options import Options, Target
from tests.support.machine_ir import MachineRunner


def built(tmp_path, text, order=1):
    path = tmp_path / "sharing.mask"
    path.write_text(text)
    return api.build(path, Options(order, Target.M4))


def leaves(build):
    statements = (s for f in walk.functions(build.graph) for s in walk.statements(f.body))
    return Counter(s.gadget.name.split("<")[0] for s in statements if isinstance(s, ir.Apply))


def test_additive_ports_add_without_a_gadget(tmp_path):
    text = """export fn f(x: secret arith u32, y: secret arith u32, k: public u32)
        -> secret arith u16 is pini { return (x * k - (y << 3) + 5) as u16; }"""
    assert not leaves(built(tmp_path, text))


def test_one_addition_of_boolean_ports_stays_boolean(tmp_path):
    text = "export fn f(x: secret u32, y: secret u32) -> secret u32 is pini { return x + y; }"
    assert set(leaves(built(tmp_path, text))) == {"pini_and"}


def test_a_running_sum_is_converted_once(tmp_path):
    text = """export fn f(x: secret arith [u32; 100]) -> secret u32 is pini {
        var sum: u32 = 0;
        for i in 0..100 { sum += x[i]; }
        return sum;
    }"""
    build = built(tmp_path, text)
    loops = [s for s in build.graph.exports[0].function.body if isinstance(s, ir.For)]
    assert loops and not any(isinstance(s, ir.Apply) for s in walk.statements(loops))
    assert MachineRunner(build.machine).call("f", list(range(100))).value == 4950


def test_known_ranges_and_unused_bits_need_no_gates(tmp_path):
    def gates(expression):
        text = f"""export fn f(x: secret u64, y: secret u64) -> secret u64 is pini {{
            return {expression};
        }}"""
        return leaves(built(tmp_path, text))["pini_and"]

    assert gates("(x & 0xff) + (y & 0xff)") < gates("x + y") / 2
    assert gates("(x + y) & 0xff") < gates("x + y") / 2
    assert gates("x + y + (x >> 1)") <= gates("x + y") + 2
    assert gates("(x << 32) + (y >> 32)") == gates("x & 0xf0 | y & 0x0f") == 0


@pytest.mark.parametrize("order", [1, 4])
def test_one_function_serves_both_sharings(order, tmp_path):
    text = """
        fn turn(a: inout [u8; 100]) { for i in 0..99 { a[i] = a[i + 1]; } }
        export fn f(x: inout secret [u8; 100], y: inout secret arith [u8; 100]) {
            turn(x);
            turn(y);
        }"""
    x, y = list(range(100)), list(range(100, 200))
    outcome = MachineRunner(built(tmp_path, text, order).machine).call("f", x, y)
    assert (outcome["x"], outcome["y"]) == ([*x[1:], 99], [*y[1:], 199])
