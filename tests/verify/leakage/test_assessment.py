"""Whole tests of compiled specs: clean ones, and their leaky twins."""

import shutil

import numpy as np
import pytest
import unicorn
from unicorn import arm_const as arm

from maskc.cli import api
from maskc.cli.leakage import subject_of
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.resources import Resource
from maskc.compiler.options import Leakage, Options, Strategy
from maskc.verify.execution.toolchain import Toolchain
from maskc.verify.executor import Executor
from maskc.verify.isa.model import LR
from maskc.verify.leakage import batch
from maskc.verify.leakage.assessment import assess
from maskc.verify.leakage.batch import Plan
from maskc.verify.leakage.inputs import Randomness
from maskc.verify.leakage.recorder import CHANNELS, Model, Recorder
from tests.support.commands import save
from tests.support.planting import QUARTER_ROUND, Code, m4

slow = pytest.mark.slow
C = Options(order=1)

DISCLOSE = """\
export fn f(x: secret [mod<3329>; 4], y: secret u64) -> (public u32, secret u64) {
    var count: u32 = 0;
    var z = y;
    for i in 0..4 {
        if reveal(x[i]) as u32 < 1600 {
            count += 1;
            z &= rotl(z, 1);
        }
    }
    return (count, z & reveal(y << 30));
}
"""
RESIDUES = """\
export fn f(x: secret [mod<Q>; 40], y: secret mod<Q>) -> secret [mod<Q>; 40] {
    var z = x;
    for i in 0..40 { z[i] *= y; }
    return z;
}
"""
FACTORABLE = """\
gadget product(a: secret u32, b: secret u32) -> secret u32 is ni computes a & b {
    let r = random<u32>();
    return [(r ^ (a[0] & b[0])) ^ (a[0] & b[1]), (r ^ (a[1] & b[0])) ^ (a[1] & b[1])];
}

export fn f(x: secret u32, y: secret u32) -> secret u32 is ni { return product(x, y); }
"""
KEYED = """\
struct Key { s: secret [u32; 2], t: public u32 }

export fn f(key: inout Key, message: public [u8], n: public u32) -> secret u32 {
    var sum = key.s[0];
    for i in 0..n { sum += key.s[1] ^ message[i] as u32 ^ key.t; }
    return sum;
}
"""


def prepared(spec, function, options, cc=None):
    return subject_of(api.build(spec, options), function, Toolchain.find(cc))


def run(spec, function, options, cc=None, **plan):
    return assess(*prepared(spec, function, options, cc), Plan(options.leakage, **plan))


@pytest.fixture(scope="module")
def adder():
    return prepared("arx.ksa", "add", m4())


@pytest.mark.parametrize(
    "plan", [{}, {"in_place": True}, {"zero_fixed": False, "seed": 1}], ids=str
)
def test_the_adder_does_not_leak(adder, plan):
    result = assess(*adder, Plan(Leakage.TRANSITION, 4000, **plan))
    assert result.status == 0 and result.scores.shape[1] > 200 and not result.leaky


def test_without_randomness_the_first_load_of_a_secret_leaks(adder):
    first = assess(*adder, Plan(Leakage.TRANSITION, 200, masked=False)).leaks[0]
    assert first.spot.text.startswith("ldr") and first.spot.at.path.endswith("ksa.mask")
    assert (first.resource, first.model, first.test) == (Resource.BUS, Model.WEIGHT, "mean")


def test_code_for_values_alone_leaks_in_transitions():
    subject = prepared("arx.ksa", "add", m4(1, Leakage.VALUE))
    assert not assess(*subject, Plan(Leakage.VALUE, 2000)).leaky
    leaks = assess(*subject, Plan(Leakage.TRANSITION, 2000)).leaks
    assert leaks and {leak.model for leak in leaks} == {Model.DISTANCE}


def test_pairs_show_in_two_shares_and_not_in_three(adder):
    leaks = assess(*adder, Plan(Leakage.TRANSITION, 2000, pairs=True)).leaks
    assert leaks and all(leak.test == "pair" and leak.partner for leak in leaks)
    result = run("arx.ksa", "add", m4(2), traces=2000, pairs=True)
    assert result.pair_scores.size > 10_000 and not result.leaky


def test_a_missing_refresh_shows_in_the_variance(tmp_path):
    text = "export fn f(p: secret u32) -> secret u32 is ni {\n    return p & rotl(p, 1);\n}\n"
    build = api.build(save(tmp_path / "f.mask", text), m4(strategy=Strategy.SNI))
    removed = 0
    for block in walk.blocks(build.graph.exports[0].function.body):
        for index, s in enumerate(block):
            if isinstance(s, ir.Apply) and s.reason:
                block[index] = ir.Compute(Op.COPY, s.results, s.args, at=s.at)
                removed += 1
    assert removed == 1
    leaks = Code.of(build.machine, build.options).assess(traces=8000).leaks
    assert leaks[0].spot.text.startswith("and") and leaks[0].spot.at.line == 2
    assert "variance" in {leak.test for leak in leaks}


@pytest.mark.parametrize("options", [m4(), C], ids=["m4", "c"])
def test_revealed_values_neither_leak_nor_part_the_traces(tmp_path, options):
    subject, source_map = prepared(save(tmp_path / "f.mask", DISCLOSE), "f", options)
    result = assess(subject, source_map, Plan(options.leakage, 3000))
    assert result.status == 0 and not result.leaky
    subject.reveals.clear()
    assert assess(subject, source_map, Plan(options.leakage, 200)).divergence[1] == "branch"


@pytest.mark.parametrize(("options", "modulus"), [(m4(), 3329), (C, 3329), (m4(), 2**49 - 81)])
def test_rejection_sampling_keeps_the_traces_together(tmp_path, options, modulus):
    spec = save(tmp_path / "f.mask", f"const Q = {modulus};\n{RESIDUES}")
    subject, source_map = prepared(spec, "f", options)
    result = assess(subject, source_map, Plan(options.leakage, 600))
    assert subject.samplers and result.status == 0 and not result.leaky
    # Without residues of its own, each trace would have the same masks.
    assert assess(subject, source_map, Plan(options.leakage, 600, masked=False)).leaks


def test_a_key_a_message_and_a_loop_bound_need_no_configuration(tmp_path):
    subject = prepared(save(tmp_path / "f.mask", KEYED), "f", m4())
    result = assess(*subject, Plan(Leakage.TRANSITION, 600))
    assert result.status == 0 and result.instructions > 500 and not result.leaky
    short = assess(*subject, Plan(Leakage.TRANSITION, 600, instructions=300))
    assert (short.status, short.instructions) == (None, 300)


def test_the_result_does_not_depend_on_the_executor(adder):
    plan = Plan(Leakage.TRANSITION, 5000)
    assert np.array_equal(assess(*adder, plan).scores, assess(*adder, plan, Executor(2)).scores)


@slow
def test_batches_on_a_dask_cluster(adder):
    distributed, plan = pytest.importorskip("dask.distributed"), Plan(Leakage.TRANSITION, 5000)
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        remote = assess(*adder, plan, Executor(scheduler=cluster.scheduler_address))
    assert np.array_equal(assess(*adder, plan).scores, remote.scores)


@pytest.mark.parametrize("options", [m4(), C], ids=["m4", "c"])
def test_register_samples_are_those_of_unicorn(options):
    subject, _ = prepared("arx.ksa", "add", options)
    randomness, lane = Randomness(0, 0, 4), 3
    simulator = batch.prepare(subject, Plan(Leakage.TRANSITION), randomness)
    recorder = simulator.observer = Recorder(
        simulator, randomness.classes, Leakage.TRANSITION, False, True
    )
    cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
    registers = [
        *(getattr(arm, f"UC_ARM_REG_R{i}") for i in range(13)),
        arm.UC_ARM_REG_SP,
        arm.UC_ARM_REG_LR,
    ]

    def one(value):
        return value if isinstance(value, int) else int(value[lane])

    def copy(start, size):
        for address in range(start, start + size, 4):
            cpu.mem_write(address, one(simulator.memory.read(address)).to_bytes(4, "little"))

    for start, size in (
        (0x1000, 0x1000),
        (0x0800_0000, 0x2000),
        (0x2FFF_F000, 0x2000),
        (0x6000_0000, 0x1000),
    ):
        cpu.mem_map(start, size)
        copy(start, size)
    for register, value in zip(registers, simulator.registers, strict=False):
        cpu.reg_write(register, value)
    states = []

    def follow(cpu, address, size, _):
        while simulator.pc != address:  # Unicorn passes over what an IT block skips.
            states.append([cpu.reg_read(register) for register in registers])
            simulator.step()
        states.append([cpu.reg_read(register) for register in registers])
        assert states[-1] == [one(value) for value in simulator.registers[: LR + 1]]
        simulator.step()
        if address == batch.FILL:
            copy(states[-1][1], 4 * states[-1][2])

    cpu.hook_add(unicorn.UC_HOOK_CODE, follow)
    cpu.emu_start(subject.address | 1, batch.CALLER)
    measured, compared = recorder.finish(), 0
    for (time, _, channel), row in zip(measured.sites.tolist(), measured.samples, strict=True):
        if CHANNELS[channel] == (Resource.REGISTER, Model.DISTANCE) and time + 1 < len(states):
            distances = [
                (a ^ b).bit_count() for a, b in zip(states[time], states[time + 1], strict=True)
            ]
            assert row[lane - 1] in distances
            compared += 1
    assert compared > 100


@slow
@pytest.mark.parametrize(
    ("spec", "function"),
    [
        ("falcon.fpr", "mul"),
        ("falcon.fpr", "add"),
        ("kem.cbd", "sampler_a"),
        ("kem.cbd", "prime"),
        (None, "quarter"),
    ],
)
def test_shipped_specs_do_not_leak(tmp_path, spec, function):
    spec = spec or save(tmp_path / "q.mask", QUARTER_ROUND)
    result = run(spec, function, m4(), traces=2000, instructions=30_000)
    assert not result.status and not result.leaky


@slow
@pytest.mark.parametrize("lto", ["", " -flto"])
@pytest.mark.parametrize("level", ["-O2", "-O3", "-Os"])
@pytest.mark.parametrize("compiler", ["arm-none-eabi-gcc", "clang"])
def test_no_compiler_unmasks_the_c(tmp_path, compiler, level, lto):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    text = f"""{QUARTER_ROUND}
        export fn f(s: secret [u32; 4], q: secret mod<3329>) -> (secret [u32; 4], public u1) {{
            return (quarter(s), reveal(q * q == s[0] as mod<3329>));
        }}"""
    result = run(save(tmp_path / "f.mask", text), "f", C, f"{compiler} {level}{lto}", traces=1000)
    assert result.status == 0 and not result.leaky


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs arm-none-eabi-gcc")
def test_without_its_barriers_the_c_leaks(tmp_path):
    build = api.build(save(tmp_path / "f.mask", FACTORABLE), C)
    files, barrier = (
        build.output.files,
        '#define MASKC_PIN(value) __asm__ volatile("" : "+r"(value))',
    )
    assert barrier in files["maskc_internal.h"]
    files["maskc_internal.h"] = files["maskc_internal.h"].replace(
        barrier, "#define MASKC_PIN(value)"
    )
    subject = subject_of(build, "f", Toolchain.find("arm-none-eabi-gcc -O3"))
    leaks = assess(*subject, Plan(Leakage.VALUE, 1000)).leaks
    assert any(leak.spot.at.path.endswith(".mask") for leak in leaks)
