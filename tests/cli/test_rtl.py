"""`leak --rtl`: RV32 code on Ibex itself, which shares nothing with our model."""

import re
import shutil

import pytest

from maskc.cli import api, measure
from tests.support.commands import TAG, maskc, save

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("verilator", "riscv64-unknown-elf-gcc"))),
    reason="needs verilator and riscv64-unknown-elf-gcc",
)

PIECES = """\
use arx.ksa;
use falcon.fpr;
use hash.keccak;

export fn add(x: secret u32, y: secret u32) -> secret u32 { return ksa.add(x, y); }
export fn mul(x: secret u64, y: secret u64) -> secret u64 { return fpr.mul(x, y); }
export fn round(s: secret [u64; 25]) -> secret [u64; 25] {
    var a = keccak.chi(keccak.pi(keccak.rho(keccak.theta(s))));
    keccak.iota(a, 0);
    return a;
}
export fn convert(x: secret arith mod<3329>) -> secret u12 { return x as u12; }
"""
RV32, C = ("--target", "rv32"), ("--target", "c", "--cc", "riscv64-unknown-elf-gcc -O3")


def leak(spec, name, *flags, traces=1000):
    return maskc("leak", spec, name, "--rtl", "--traces", str(traces), *flags)


@pytest.mark.slow
def test_assembly_is_quiet_and_its_twins_are_not(tmp_path):
    """One test, so that the simulator is built once."""
    spec = save(tmp_path / "pieces.mask", PIECES)
    bench = measure.Bench(api.build(spec, api.Options(1, api.Target.RV32)))
    for name in ("add", "mul", "round", "convert"):
        result = leak(spec, name, *RV32)
        assert (result.status, result.out.splitlines()[-1]) == (0, "no leak found")
        cycles = int(re.search(r"of ([\d,]+) cycles", result.out)[1].replace(",", ""))
        assert bench.measure(name).cycles == pytest.approx(cycles, rel=0.02)
        assert leak(spec, name, *RV32, "--zero-randomness", traces=200).status == 1
        assert leak(spec, name, *C, traces=500).status == 1
    weaker = leak(spec, "add", *RV32, "--leakage", "latch", "--plot", str(tmp_path / "t.png"))
    assert weaker.status == 1 and "ALU result" in weaker.out and (tmp_path / "t.png").exists()
    revealing = leak(save(tmp_path / "tag.mask", TAG), "matches", *RV32)
    assert revealing.status == 3 and "where the spec reveals" in revealing.out


def test_it_needs_code_for_that_core():
    result = leak("arx.ksa", "add")
    assert result.status == 2 and "--target rv32" in result.err
