"""What real C compilers make of the output."""

import platform
import re
import shutil
import subprocess

import pytest

from maskc.cli import api
from maskc.compiler.options import Options
from tests.support import registers
from tests.support.commands import save

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or not all(map(shutil.which, ("gcc", "clang", "ld.lld"))),
    reason="needs gcc, clang and lld on x86-64",
)

SPEC = """
gadget open(x: secret u32) -> public u32 is ni computes x {
    return x[0] ^ x[1];
}

export fn guarded(key: secret u32, tags: public [u32], wanted: public u32) -> public u32 is ni {
    var out: u32 = 0;
    for i in 0..len(tags) {
        if tags[i] == wanted { out += open(key); }
    }
    return out;
}

fn mix<T>(v: inout [T], k: u32) {
    for i in 1..len(v) {
        v[i] ^= rotl(v[i - 1], k);
        if k == 77 { v[i] = refresh(v[i]); }
    }
}

export fn bytes(x: inout secret [u8; 12], y: secret [u8; 12], k: public u32) {
    x[k] ^= y[k];
    mix(x, k);
}

export fn pick(x: secret [u8; 12], k: public u32) -> secret u8 is ni {
    return x[k] ^ x[1];
}

export fn linear(x: inout secret [u8; 12], n: public u32) {
    for i in 1..n as int { x[i] ^= x[i - 1]; }
}

export fn length(x: secret [u32], y: inout public [u8]) -> secret u32 {
    var sum: u32 = 0;
    for i in 0..len(x) { sum ^= x[i]; }
    for i in 0..len(y) { y[i] = 0; }
    return sum;
}
"""
GUARDED = (
    "static const uint32_t tags[3] = {1, 2, 3}; uint32_t out;"
    "masked_spec_guarded(&out, secret, tags, 3, 9, &rng);"
)
BYTES = (
    "uint32_t out[2]; masked_spec_pick((void *)out, secret, 3, &rng);"
    "masked_spec_bytes(secret, secret, 3, &rng); masked_spec_linear(secret, 12, &rng);"
)
AARCH64 = "clang --target=aarch64-linux-gnu -fuse-ld=lld"
COMPILERS = [
    "gcc -O3",
    "clang -O2",
    *(
        pytest.param(cc, marks=pytest.mark.slow)
        for cc in ("gcc -O1", "gcc -Os", "clang -Os", "clang -O3", f"{AARCH64} -O2")
    ),
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return api.build(save(tmp_path_factory.mktemp("c") / "spec.mask", SPEC), Options()).output.files


@pytest.mark.parametrize("cc", COMPILERS)
def test_no_register_depends_on_two_shares(tmp_path, files, cc):
    assert not registers.mixing(registers.linked(tmp_path, files, cc, BYTES), 12)
    assert not registers.mixing(registers.linked(tmp_path, files, cc, GUARDED), 4)


def test_a_recombination_leaves_its_branch_if_only_its_result_is_pinned(tmp_path, files):
    source = re.sub(r"(?m)^ *MASKC_PIN\(\w+\);$", "", files["spec.c"])
    elf = registers.linked(tmp_path, files | {"spec.c": source}, "gcc -O3", GUARDED)
    assert registers.mixing(elf, 4)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("MASKC_NARROW_ACCESSES(8, b)", "MASKC_WHOLE_ACCESSES(8, uint32_t)"),
        ("    maskc_clear_registers();", ""),
    ],
)
def test_unguarded_bytes_land_beside_another_share(tmp_path, files, old, new):
    leaky = {name: text.replace(old, new) for name, text in files.items()}
    assert registers.mixing(registers.linked(tmp_path, leaky, "gcc -Os", BYTES), 12)


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)


@pytest.mark.parametrize("target", ["thumbv7em-none-eabi", "riscv32", "i386"])
def test_masked_c_builds_for_a_small_core_only_on_request(tmp_path, files, target):
    def errors(*flags):
        command = ["clang", f"--target={target}", "-ffreestanding", "-fsyntax-only", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr

    write(tmp_path, files)
    assert "--target" in errors("spec.c").splitlines()[1]
    assert not errors("spec.c", "-DMASKC_ACCEPT_VALUE_LEAKAGE")
    assert not errors("maskc.c")


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_an_empty_buffer_may_be_a_null_pointer(tmp_path, files, cc):
    main = """
        #include "spec.h"
        static int fill(void *context, uint32_t *words, size_t count)
        {
            while (count--) *words++ = (uint32_t)count;
            return context != 0;
        }
        int main(void)
        {
            uint32_t sum[2];
            maskc_rng rng = {fill, 0};
            masked_spec_recombine_u8(0, 0, 0);
            return masked_spec_share_u8(0, 0, 0, &rng) || masked_spec_refresh_u8(0, 0, &rng) ||
                   masked_spec_length(sum, 0, 0, 0, 0, &rng) || sum[0] != sum[1];
        }"""
    write(tmp_path, files | {"main.c": main})
    flags = ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]
    subprocess.run([cc, *flags, "main.c", "spec.c", "maskc.c"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)
