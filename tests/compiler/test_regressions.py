"""Specs that once came out wrong, or not at all."""

import pytest

from maskc.cli import execution
from maskc.compiler.ir.types import Status
from tests.support.commands import save
from tests.support.schemes import build, machine_code_passes, options


@pytest.fixture
def built(tmp_path):
    def build(text, order, target):
        path = str(save(tmp_path / "spec.mask", text))
        return execution.runner(path, None if target == "plain" else options(order, target))

    return build


@pytest.mark.parametrize(("order", "target"), [(0, "plain"), (0, "c"), (1, "m4"), (8, "c")])
def test_any_number_of_rows(built, order, target):
    runner = built(
        """
        fn last(m: [[u8; 3]]) -> u8 { return m[len(m) - 1][2]; }
        export fn f(m: inout secret [[u8; 3]], n: public u8) -> secret u8 {
            for i in 0..len(m) { m[i][0] &= m[i][1]; }
            return last(m) ^ last(m[0..n]) ^ last([[0, 0, 64], [0, 0, 128]]);
        }""",
        order,
        target,
    )
    outcome = runner.call("f", [[3, 6, 1], [7, 5, 2], [9, 8, 4]], 2)
    assert outcome.value == 4 ^ 2 ^ 128
    assert [list(row) for row in outcome["m"]] == [[2, 6, 1], [5, 5, 2], [8, 8, 4]]


def test_a_constant_in_a_vector_goes_to_one_of_many_shares(built):
    runner = built(
        """
        export fn f(x: inout secret [u8; 128], y: secret [u8; 128]) is pini {
            for i in 0..128 { x[i] = ~(x[i] + y[i]) ^ 0x5a; }
        }""",
        5,
        "c",
    )
    outcome = runner.call("f", list(range(128)), [77] * 128)
    assert list(outcome["x"]) == [(x + 77) ^ 0xA5 for x in range(128)]


def test_a_slice_may_be_longer_than_its_start_can_count(built):
    runner = built(
        """
        export fn f(a: secret [u8; 8], i: public u2, x: secret u16) -> (secret [u8; 6], secret u2) {
            return (a[i..i + 6], x[i..i + 2]);
        }""",
        0,
        "plain",
    )
    part, bits = runner.call("f", list(range(8)), 2, 0b1011).value
    assert (list(part), bits) == ([2, 3, 4, 5, 6, 7], 0b10)
    assert runner.call("f", list(range(8)), 3, 0).status is Status.INDEX


def test_a_block_may_follow_a_block(built):
    text = "export fn f(x: inout secret u8) { if x[0] { x += 1; } { x *= 2; } { x += 1; } };"
    assert built(text, 0, "plain").call("f", 3)["x"] == 9


def test_the_machine_check_knows_that_two_inouts_are_apart(tmp_path):
    text = """export fn swap(c: secret u1, a: inout secret [u32; 3], b: inout secret [u32; 3]) {
        if c { let t = a; a = b; b = t; }
    }"""
    assert machine_code_passes(build(str(save(tmp_path / "swap.mask", text)), 1, "m4"))


def test_an_empty_field_leaves_no_dead_code_for_the_machine_check(tmp_path):
    text = """struct Key { empty: secret [u8; 0], bytes: secret [u8; 4] }
        export fn first(key: inout Key) -> secret u8 { return key.bytes[0]; }"""
    assert machine_code_passes(build(str(save(tmp_path / "empty.mask", text)), 2, "m4"))


def test_a_leaf_on_more_than_four_limbs_passes_the_machine_check(tmp_path):
    text = "export fn f(x: secret u160) -> secret arith u160 is pini { return x; }"
    wide = build(str(save(tmp_path / "wide.mask", text)), 2, "m4")
    assert machine_code_passes(wide)
    assert execution.runner_of(wide).call("f", 2**160 - 3).value == 2**160 - 3
