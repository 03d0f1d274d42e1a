"""The choice between Boolean and additive shares, seen in the leaves that it leads to."""

import random

import pytest

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.verify.execution.machine_ir import MachineRunner
from tests.support.builds import assert_agrees, built, gates, leaves


def test_additive_ports_add_without_a_gadget(tmp_path):
    text = """export fn f(x: secret arith u32, y: secret arith u32, k: public u32)
        -> secret arith u16 is pini { return (x * k - (y << 3) + 5) as u16; }"""
    assert not gates(built(tmp_path, text))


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


@pytest.mark.parametrize("order", [1, 8])
def test_one_function_serves_both_sharings(order, tmp_path):
    text = """
        fn turn(a: inout [u8; 100]) { for i in 0..99 { a[i] = a[i + 1]; } }
        export fn f(x: inout secret [u8; 100], y: inout secret arith [u8; 100]) {
            turn(x);
            turn(y);
        }"""
    x, y = list(range(100)), list(range(100, 200))
    build = built(tmp_path, text, order)
    assert not leaves(build)
    outcome = MachineRunner(build.machine).call("f", x, y)
    assert (outcome["x"], outcome["y"]) == ([*x[1:], 99], [*y[1:], 199])


def test_arrays_of_any_length_in_both_sharings_reach_one_helper(tmp_path):
    text = """
        fn turn(a: inout [u8]) { for i in 1..len(a) { a[i - 1] = a[i]; } }
        fn twice(a: inout [u8]) { turn(a); turn(a); }
        export fn f(x: inout secret [u8], y: inout secret arith [u8]) { twice(x); twice(y); }"""
    outcome = MachineRunner(built(tmp_path, text).machine).call("f", [1, 2, 3, 4], [5, 6, 7])
    assert (outcome["x"], outcome["y"]) == ([3, 4, 4, 4], [7, 7, 7])


def edges_and_samples(word):
    width, rng = int(word[1:]), random.Random(word)
    low = -(1 << width - 1) if word[0] == "i" else 0
    offsets = [0, 1, (1 << width) - 1, 1 << width - 1, *(rng.getrandbits(width) for _ in range(28))]
    return [low + offset for offset in offsets]


@pytest.mark.parametrize(
    ("word", "modulus", "order"),
    [("u20", 8380417, 1), ("i18", 8380417, 2), ("u32", 3329, 3), ("i64", 62, 1), ("u31", 3, 4)],
)
def test_a_wide_word_becomes_a_residue_with_few_bit_conversions(word, modulus, order, tmp_path):
    text = f"export fn f(x: secret {word}) -> secret mod<{modulus}> {{ x as mod<{modulus}> }}"
    build = built(tmp_path, text, order)
    assert 0 < leaves(build)["bit_to_arith"] < int(word[1:]) / 2
    assert_agrees(build, ([x] for x in edges_and_samples(word)))


@pytest.mark.parametrize(("word", "order"), [("i12", 1), ("u20", 2), ("u13", 8)])
def test_that_conversion_in_a_loop(word, order, tmp_path):
    text = f"""export fn f(x: secret [{word}; 32]) -> secret [mod<12289>; 32] {{
        var y: [mod<12289>; 32] = [0; 32];
        for i in 0..32 {{ y[i] = 5 - x[i] as mod<12289>; }}
        return y;
    }}"""
    build = built(tmp_path, text, order)
    assert leaves(build)["bit_to_arith"] == order.bit_length()
    assert_agrees(build, [[edges_and_samples(word)]])


@pytest.mark.parametrize("word", ["u17", "u32", "u64", "u106"])
def test_the_word_conversion_is_cited_on_32_bits_only(word, tmp_path):
    build = built(tmp_path, f"export fn f(x: secret {word}) -> secret arith {word} {{ x }}", 4)
    subjects = {finding.subject for finding in build.proof.findings}
    assert {name for name in subjects if "word_to_arith" in name} == {"word_to_arith<u32>"}
    assert_agrees(build, ([x] for x in edges_and_samples(word)))
