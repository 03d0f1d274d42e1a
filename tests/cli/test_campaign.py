"""The campaign's firmware in QEMU, driven by its script and ChipWhisperer's client."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.commands import maskc, save

TESTS = Path(__file__).parents[1]
BOARD = TESTS.parent / "examples" / "firmware" / "board"
PYTHON = os.environ.get("MASKC_CAPTURE_PYTHON")
SPEC = """export fn f(x: secret u32, pad: secret [u8; 301], key: secret [u8], n: public u64)
    -> secret u32 { return x + n as u32 + (pad[300] & key[2] & 0) as u32 + len(key) as u32; }
"""


@pytest.mark.slow
@pytest.mark.skipif(not PYTHON, reason="set MASKC_CAPTURE_PYTHON to a Python with chipwhisperer")
@pytest.mark.skipif(not shutil.which("qemu-system-arm"), reason="needs QEMU")
def test_from_a_spec_to_a_verdict(tmp_path):
    spec, out = save(tmp_path / "s.mask", SPEC), tmp_path / "campaign"
    given = ("--arg", "x=1000", "--arg", "n=7", "--arg", "key=[1, 2, 3]")
    assert maskc("campaign", spec, "f", *given, "--out", out).status == 0
    flags = (
        "-mcpu=cortex-m4 -mthumb -O2 -Wall -Wextra -Werror -ffreestanding -nostdlib -otarget.elf"
    )
    board = [BOARD / name for name in ("startup.c", "serial.c", "memory.c")]
    command = ["arm-none-eabi-gcc", *flags.split(), "-T", BOARD / "mps2.ld", *board]
    subprocess.run([*command, *out.glob("*.[cS]")], cwd=out, check=True)
    assert maskc("verify", spec, "--target", "m4", "--elf", out / "target.elf").status == 0

    def capture(folder, traces, mode):
        driver = [PYTHON, TESTS / "support" / "capture_driver.py", out, tmp_path / folder]
        return subprocess.run([*driver, str(traces), mode], capture_output=True, text=True)

    assert "KeyboardInterrupt" in capture("on", 180, "interrupted").stderr
    kept = (tmp_path / "on" / "batch-000000.npz").read_bytes()
    assert capture("on", 180, "plain").stdout == "180 of 180 traces\n"
    assert (tmp_path / "on" / "batch-000000.npz").read_bytes() == kept
    assert "another masked" in capture("on", 200, "masks-off").stderr
    with np.load(tmp_path / "on" / "batch-000001.npz") as batch:
        words, classes = batch["traces"].astype(np.uint8).view("<u4"), batch["classes"]
    assert len(classes) == 175 and 50 < (classes[1:] != classes[:-1]).sum() < 125
    assert ((words[:, 0] ^ words[:, 1] == 1010) == (classes == 0)).all()
    assert maskc("leak", spec, "f", "--measured", tmp_path / "on").status == 0
    assert "other code" in maskc("leak", spec, "f", "--measured", tmp_path / "on", "--order", 2).err

    assert capture("off", 180, "masks-off").returncode == 0
    control = maskc("leak", "--measured", tmp_path / "off")
    assert control.status == 1 and "with the masks off" in control.out
