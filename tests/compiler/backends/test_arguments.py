"""No argument's bits make the code leave its buffers, on any target."""

import struct

import pytest

from maskc.cli import api, execution
from maskc.compiler.ir.types import Status
from maskc.compiler.options import Options, Target
from maskc.verify.execution.marshal import Raw
from tests.support.commands import save

SPEC = """\
struct Cursor { at: public u4, residue: public mod<13> }

fn look(slots: [u32; 16], at: [u4]) -> u32 {
    var total: u32 = 0;
    for i in 0..len(at) { total ^= slots[at[i]]; }
    return total;
}

export fn element(slots: secret [u32; 16], at: public [u4]) -> secret u32 {
    return look(slots, at);
}
export fn fields(slots: public [u32; 16], c: Cursor) -> public [u32; 2] {
    return [slots[c.at], slots[c.residue as u4]];
}
export fn by_value(slots: public [u32; 13], r: public mod<13>) -> public u32 {
    return slots[r as u4];
}
export fn flag(slots: public [u32; 2], on: public [u1; 1]) -> public u32 { return slots[on[0]]; }
export fn shares(slots: public [u32; 16], x: secret [u4; 4]) -> public u32 {
    return slots[reveal(x[0] & x[1])];
}
export fn residue(slots: public [u32; 13], r: secret [mod<13>; 4]) -> public u32 {
    return slots[reveal(r[0]) as u4];
}
export fn wide(x: secret u40) -> secret u8 { return (x >> 36) as u8; }
export fn update(x: inout secret [u4; 4]) { x[0] = x[1] >> 1; }
"""
SLOTS = list(range(100, 116))


@pytest.fixture(scope="module", params=[Target.C, Target.M4], ids=lambda target: target.value)
def runner(request, tmp_path_factory):
    spec = save(tmp_path_factory.mktemp("arguments") / "spec.mask", SPEC)
    build = api.build(spec, Options(target=request.param))
    assert not build.proof.failures
    return execution.runner_of(build)


def raw(*numbers):
    return Raw(bytes(numbers))


def test_public_values_are_reduced(runner):
    assert runner.call("element", SLOTS, raw(200, 255)).value == SLOTS[200 % 16] ^ SLOTS[15]
    assert runner.call("fields", SLOTS, raw(0xF3, 200)).value == [103, SLOTS[200 % 13]]
    assert runner.call("by_value", SLOTS[:13], raw(250)).value == SLOTS[250 % 13]
    assert runner.call("flag", SLOTS[:2], raw(0xFE)).value == 100


def test_unused_bits_of_shares_are_ignored(runner):
    assert runner.call("shares", SLOTS, raw(0xF7, 0xFE, 0, 0, 0, 0, 0, 0)).value == 106
    assert runner.call("wide", Raw(struct.pack("<QQ", 0xFFFF_FF50_0000_0000, 0))).value == 5
    updated = runner.call("update", raw(0, 0xF6, 0x10, 0, 0, 0, 0x30, 0))
    assert updated["x"] == [3, 6, 0, 0] and max(updated.raw["x"].data) < 16


def test_shares_of_a_residue_are_reduced(runner):
    outcome = runner.call("residue", SLOTS[:13], raw(255, 0, 0, 0, 200, 0, 0, 0))
    assert (outcome.status, outcome.value) == (Status.OK, SLOTS[(255 + 200) % 13])
