import random
import struct

import pytest

from maskc.cli import api, execution
from maskc.compiler.ir.circuit import trace
from maskc.compiler.ir.types import Claim
from maskc.compiler.options import Leakage, Options, Strategy, Target
from maskc.verify.execution.machine_ir import MachineRunner
from maskc.verify.leaf import Outcome, ProbeModel, check

# RFC 8439, section 2.3.2.
KEY = list(struct.unpack("<8I", bytes(range(32))))
NONCE = [0x09000000, 0x4A000000, 0]
BLOCK = [
    *(0xE4E7F110, 0x15593BD1, 0x1FDD0F50, 0xC47120A3, 0xC7F4D1C7, 0x0368C033, 0x9AAA2204),
    *(0x4E6CD4C3, 0x466482D2, 0x09AA9F07, 0x05D7C214, 0xA2028BD9, 0xD19C12B5, 0xB94E16DE),
    *(0xE883D0CB, 0x4E3C50A2),
]
PAIRS = [(0, 0), (2**32 - 1, 1), (1, 2**32 - 1), (2**31, 2**31), (0x7FFFFFFF, 1), (0, 1)]
PAIRS += [tuple(random.Random(n).choices(range(2**32), k=2)) for n in range(12)]


def options(order, target, strategy=Strategy.AUTO):
    return Options(order, target, strategy, Leakage.TRANSITION if target.core else Leakage.VALUE)


def everywhere():
    quick = {(1, Strategy.AUTO), (2, Strategy.SNI)}
    return [
        pytest.param(
            options(order, target, strategy),
            marks=() if (order, strategy) in quick else pytest.mark.slow,
            id=f"{order}-{target.value}-{strategy.value}",
        )
        for order in range(5)
        for target in (Target.C, Target.M4)
        for strategy in (Strategy if order else [Strategy.AUTO])
    ]


def assert_adds(runner, add="add", sub="sub"):
    for x, y in PAIRS:
        assert runner.call(add, x, y).value == (x + y) % 2**32
        assert runner.call(sub, x, y).value == (x - y) % 2**32


@pytest.mark.parametrize(
    "chosen",
    [*everywhere(), *(options(31, target) for target in (Target.C, Target.M4, Target.RV32))],
)
def test_adder(chosen):
    build = api.build("arx.ksa", chosen)
    assert not build.proof.failures
    assert_adds(execution.runner_of(build))


@pytest.mark.parametrize("chosen", everywhere())
def test_chacha20(chosen):
    build = api.build("arx.chacha20", chosen)
    assert not build.proof.failures
    assert execution.runner_of(build).call("block", KEY, 1, NONCE).value == BLOCK


def test_chacha20_on_the_papers_adder_is_right_but_unproven():
    build = api.build("arx.chacha20_two_share", Options(1, Target.M4))
    assert execution.runner_of(build).call("block", KEY, 1, NONCE).value == BLOCK
    with pytest.raises(api.Unproven):
        build.files()


@pytest.mark.parametrize(
    ("add", "sub"),
    [
        ("two_share.add", "two_share.sub"),
        ("two_share.fast_add", "two_share.fast_sub"),
        ("repaired.add", "two_share.sub"),
    ],
)
def test_two_share_adders_compute(add, sub, tmp_path):
    path = tmp_path / "adders.mask"
    export = (
        "export fn {}(x: secret u32, y: secret u32) -> secret u32 is ni {{ return {}<32>(x, y); }}"
    )
    path.write_text(
        "use arx.two_share; use arx.repaired;"
        + export.format("add", add)
        + export.format("sub", sub)
    )
    assert_adds(MachineRunner(api.build(path).machine))


def verdict(module, name, width, probe, claim=Claim.PROBING):
    gadget = api.build(module).spec.library.gadget(module, name, (width,))
    return check(trace(gadget, 2), claim, 1, probe=probe).outcome


@pytest.mark.parametrize("width", [4, pytest.param(32, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["add", "sub", "fast_add", "fast_sub"])
def test_the_papers_adders_resist_a_bit_probe_only(name, width):
    assert verdict("arx.two_share", name, width, ProbeModel.BIT) is Outcome.PROVED
    assert verdict("arx.two_share", name, width, ProbeModel.WORD) is Outcome.REFUTED


def test_the_repaired_adder_resists_a_word_probe_but_does_not_compose():
    assert verdict("arx.repaired", "add", 4, ProbeModel.WORD) is Outcome.PROVED
    assert verdict("arx.repaired", "add", 32, ProbeModel.BIT) is Outcome.PROVED
    assert verdict("arx.repaired", "add", 32, ProbeModel.WORD, Claim.NI) is Outcome.REFUTED
