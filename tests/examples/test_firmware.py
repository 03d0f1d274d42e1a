"""examples/firmware builds, boots and gives the known answers."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "firmware"
TOOLS = ("make", "cmake", "g++", "clang", "ld.lld", "arm-none-eabi-gcc", "qemu-system-arm")
TOOLS += ("riscv64-unknown-elf-gcc", "qemu-system-riscv32")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason=f"needs {', '.join(TOOLS)}"),
]


def shell(*command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command,
        cwd=EXAMPLE,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_make(tmp_path):
    pairwise = ["m4 gcc soft", "m4 clang hard", "m33 gcc hard", "m33 clang soft"]
    for core, toolchain, abi in map(str.split, pairwise):
        choices = (f"CORE={core}", f"TOOLCHAIN={toolchain}", f"FLOAT={abi}")
        output = shell("make", "run", f"BUILD={tmp_path}", *choices)
        assert output.count(": ok") == 5
        assert "ML-KEM-768: ok" in output and "ML-DSA-65: ok" in output
        firmware = tmp_path / f"{core}-{toolchain}-{abi}-kem1-sign1" / "firmware.elf"
        symbols = shell("arm-none-eabi-nm", firmware).split()
        assert "masked_fpr_mul" in symbols and "masked_fpr_div" not in symbols
    assert "1.1 * -3.3 = -3.63" in shell("make", "hosted", f"BUILD={tmp_path}")


@pytest.mark.parametrize(("core", "toolchain"), [("m3", "clang"), ("m0", "gcc"), ("rv32", "gcc")])
def test_make_for_the_other_cores(tmp_path, core, toolchain):
    choices = (f"CORE={core}", f"TOOLCHAIN={toolchain}", "SIGN=0")
    assert shell("make", "run", f"BUILD={tmp_path}", *choices).count(": ok") == 4
    firmware = tmp_path / f"{core}-{toolchain}-soft-kem1-sign0" / "firmware.elf"
    assert "holds that code" in shell(
        "maskc", "verify", "falcon.fpr", "--target", core, "--elf", firmware
    )


@pytest.mark.parametrize(
    ("core", "toolchain", "abi"),
    [
        ("cortex-m4", "gcc", "hard"),
        ("cortex-m3", "gcc", "soft"),
        ("cortex-m0", "clang", "soft"),
        ("rv32", "clang", "soft"),
    ],
)
def test_cmake(tmp_path, core, toolchain, abi):
    choices = (f"-DTOOLCHAIN={toolchain}", f"-DFLOAT={abi}", "-DKEM=OFF")
    shell("cmake", "-B", tmp_path, "--toolchain", EXAMPLE / f"cmake/{core}.cmake", *choices)
    assert shell("cmake", "--build", tmp_path, "--target", "run").count(": ok") == 3


def test_cmake_follows_imports(tmp_path):
    project = tmp_path / "my project"
    project.mkdir()
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(p C)\n"
        f'include("{EXAMPLE}/cmake/maskc.cmake")\n'
        "maskc_add_library(top SPEC top.mask OPTIONS -D N=3)\n"
    )
    (project / "top.mask").write_text(
        "use part;\nconst N = 1;\nexport fn f(x: secret u8) -> secret u8 { return part.g(x) ^ N; }"
    )
    (project / "part.mask").write_text("fn g(x: u8) -> u8 { return x; }")
    build = ("cmake", "--build", project / "build")
    shell("cmake", "-S", project, "-B", project / "build")
    assert "Masking" in shell(*build)
    assert "Masking" not in shell(*build)
    (project / "part.mask").write_text("fn g(x: u8) -> u8 { return ~x; }")
    assert "Masking" in shell(*build)
