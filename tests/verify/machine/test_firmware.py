"""`--elf`: the user's own assembler and linker, against the code that was checked."""

import shutil
import subprocess

import pytest

from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.targets import M4
from maskc.compiler.options import Options, Target
from maskc.verify.execution.toolchain import Firmware, Toolchain
from maskc.verify.machine.check import check_firmware
from maskc.verify.machine.findings import Rule
from tests.support.commands import save
from tests.support.planting import Code, m4

SPEC = """\
const TABLE: [u32; 4] = [0x11223344, 5, 6, 7];

export fn mix(x: secret [u32; 4], i: public u32) -> secret u32 {
    return (x[0] & x[1]) ^ TABLE[i & 3];
}

export fn unused(x: secret u32) -> secret u32 { return x << 1; }
"""
SHIFT = "\t.text\n\t.global first\nfirst:\n\t.space 4100\n\t.section .rodata\n\t.word 1\n"


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    return Code.of_spec(save(tmp_path_factory.mktemp("elf") / "mix.mask", SPEC), m4())


def linked(folder, text, cc=None, core=M4):
    """At other addresses, and without the export that nothing calls."""
    firmware = Firmware({"a.S": SHIFT, "b.S": text}, Toolchain.find(cc), core)
    (folder / "user.elf").write_bytes(firmware.link(["test_mix", "first"]).elf)
    return folder / "user.elf"


def test_the_same_code_elsewhere(code, tmp_path):
    assert check_firmware(code.codemap, code.image, linked(tmp_path, code.text)) == {"mix": []}


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs arm-none-eabi-gcc")
def test_another_assembler_and_no_local_symbols(code, tmp_path):
    elf = linked(tmp_path, code.text, "arm-none-eabi-gcc")
    subprocess.run(["arm-none-eabi-strip", "--discard-all", elf], check=True)
    assert check_firmware(code.codemap, code.image, elf) == {"mix": []}


def test_a_changed_instruction_is_named(code, tmp_path):
    index = next(i for i, line in enumerate(code.lines) if line.clear)
    elf = linked(tmp_path, code.spliced(index, index + 1, ["nop"]).text)
    (violation,) = check_firmware(code.codemap, code.image, elf)["mix"]
    assert (violation.rule, violation.site.index) == (Rule.FIRMWARE, index)


@pytest.mark.parametrize(
    ("old", "new"), [("0x11223344", "0x11223345"), ("\tlsrs r2, r1, #7", "\tlsrs r2, r1, #6")]
)
def test_a_changed_table_or_runtime(code, tmp_path, old, new):
    elf = linked(tmp_path, code.edited(old, new).text)
    assert [v.rule for v in check_firmware(code.codemap, code.image, elf)["mix"]] == [Rule.FIRMWARE]


def test_a_changed_table_fails_the_check_itself(code):
    (violation,) = code.edited("0x11223344", "0x11223345").violations()
    assert "table" in violation.detail


def test_files_that_are_not_the_firmware(code, tmp_path):
    with pytest.raises(InputError, match="not a readable ELF"):
        check_firmware(code.codemap, code.image, save(tmp_path / "notes.txt", "text"))
    (tmp_path / "other.elf").write_bytes(Firmware({"a.S": SHIFT}).link(["first"]).elf)
    with pytest.raises(InputError, match="has none of the symbols"):
        check_firmware(code.codemap, code.image, tmp_path / "other.elf")


GCC = {
    Target.M3: "arm-none-eabi-gcc",
    Target.M0: "arm-none-eabi-gcc",
    Target.RV32: "riscv64-unknown-elf-gcc -march=rv32imc -mrelax",
}


@pytest.mark.skipif(
    not shutil.which("riscv64-unknown-elf-gcc"), reason="needs gcc for both families"
)
@pytest.mark.parametrize("target", GCC)
def test_the_other_cores_under_gcc(tmp_path, target):
    code = Code.of_spec(save(tmp_path / "mix.mask", SPEC), Options(1, target))

    def rules(text):
        elf = linked(tmp_path, text, GCC[target], target.core)
        return [v.rule for v in check_firmware(code.codemap, code.image, elf)["mix"]]

    assert rules(code.text) == []
    assert rules(code.edited("0x11223344", "0x11223345").text) == [Rule.FIRMWARE]
    if target is Target.RV32:
        assert rules(code.edited(".option norvc", "").text) == [Rule.FIRMWARE]
