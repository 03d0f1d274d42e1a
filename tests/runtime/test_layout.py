"""One share to a word, as a C caller meets it."""

import random
import shutil
import subprocess

import pytest
import unicorn

from maskc.cli import api, execution
from maskc.compiler.ir.types import Status
from maskc.verify.execution.runner import Entry
from tests.support.commands import save

SPEC = """
struct Key { flag: secret u1, tag: public u8, bytes: secret [u8; 3], whole: secret [u8; 4] }
export fn odd(x: secret u8) -> secret u1 { return (x & 1) != 0; }
export fn turn(x: secret [u8; 3]) -> secret [u8; 3] { return [x[1], x[2], x[0] & x[1]]; }
export fn mix(key: inout Key, rows: secret [[u16; 3]], data: inout secret [u8]) {
    for i in 0..len(rows) { key.bytes[0] ^= rows[i][2] as u8; }
    for i in 0..len(data) { data[i] ^= key.bytes[0]; }
}
"""
KEY = {"flag": 1, "tag": 2, "bytes": [3, 4, 5], "whole": [6, 7, 8, 9]}
BUILDS = [(api.Target.C, 0), (api.Target.C, 2), (api.Target.M4, 0), (api.Target.M4, 1)]


@pytest.fixture(scope="module", params=BUILDS)
def runner(request, tmp_path_factory):
    target, order = request.param
    spec = save(tmp_path_factory.mktemp("layout") / "s.mask", SPEC)
    build = api.build(spec, api.Options(order, target))
    assert build.proof.status.passes
    return execution.runner_of(build)


def test_a_narrow_result_fills_its_words(runner):
    outcome = runner.call("odd", 3)
    words = outcome.raw_results[0].data
    assert outcome.value == 1 and len(words) == 4 * runner.shares
    assert all(words[i : i + 4] in (b"\0\0\0\0", b"\1\0\0\0") for i in range(0, len(words), 4))
    assert runner.call("turn", [6, 3, 9], alias={"result": "x"}).value == [3, 9, 2]


@pytest.mark.parametrize("length", range(6))
def test_any_length(runner, length):
    rows, data = [[0, 0, 1 << i] for i in range(length)], list(range(5 - length))
    outcome = runner.call("mix", KEY, rows, data)
    assert outcome["data"] == [byte ^ 3 ^ (1 << length) - 1 for byte in data]


@pytest.mark.parametrize(("place", "change"), [(3, -2), (3, 1), (6, -4), (6, 2), (6, 1 << 31)])
def test_a_wrong_stride_is_an_index_error(runner, place, change, monkeypatch):
    assert call_with(runner, place, change, monkeypatch) is Status.INDEX


def test_assembly_refuses_a_misaligned_secret(runner, monkeypatch):
    emulated = hasattr(runner, "cpu")
    for place in (0, 1, 4) if emulated else ():
        assert call_with(runner, place, 2, monkeypatch) is Status.INDEX
    assert call_with(runner, 0, 0, monkeypatch) is Status.OK


def call_with(runner, place, change, monkeypatch, right=Entry.c_arguments):
    def wrong(*args):
        return [number + change * (i == place) for i, number in enumerate(right(*args))]

    monkeypatch.setattr(Entry, "c_arguments", wrong)
    return runner.call("mix", KEY, [[1, 2, 3]], [4]).status


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize(
    ("body", "builds"),
    [
        ("uint32_t x[2] = {0}, y[2]; masked_s_odd(y, x, 0);", True),
        ("uint8_t x[2] = {0}, y[2]; masked_s_odd(y, x, 0);", False),
        ("MASKC_ALIGNED uint8_t x[2][MASKC_STRIDE(uint8_t, 3)]; masked_s_turn(x, x, 0);", True),
        ("uint8_t x[2][3] = {0}; masked_s_turn(x, x, 0);", False),
        ("masked_s_mix(0, 0, 0, 0, 0, 0, 0, 0);", True),
        ("masked_s_mix(0, 0, 0, 0, 0, 0);", False),
        ("masked_s_Key k; masked_s_share_u8_strided(k.bytes_padded[0], 0, 3, 4, 0);", True),
        ("masked_s_Key k; masked_s_share_u8(k.bytes[0], 0, 3, 0);", False),
    ],
)
def test_a_caller_with_dense_shares_does_not_build(body, builds, tmp_path):
    for name, text in api.build(save(tmp_path / "s.mask", SPEC)).output.files.items():
        save(tmp_path / name, text)
    save(tmp_path / "main.c", f'#include "s.h"\nvoid f(void) {{ {body} }}\n')
    done = subprocess.run(["gcc", "-c", "main.c"], cwd=tmp_path, capture_output=True)
    assert (done.returncode == 0) == builds


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize(("spec", "export"), [("hash.keccak", "sha3_256"), ("hash.sha2", "sha256")])
def test_assembly_makes_no_unaligned_access(spec, export, order):
    """A core may be set to trap on one."""
    build = api.build(spec, api.Options(order, api.Target.M4))
    build.spec.program.exports[:] = [e for e in build.spec.program.exports if e.name == export]
    runner, sizes = execution.runner_of(build), set()
    events = unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE
    runner.cpu.hook_add(
        events, lambda _, __, address, size, *___: sizes.add((size, address % size))
    )
    for length in (9, 33):
        assert not runner.call(export, random.Random(0).randbytes(length)).status
    assert (4, 0) in sizes and not any(offset for _, offset in sizes)
