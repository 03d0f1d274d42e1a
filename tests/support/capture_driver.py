"""Runs a campaign's script against QEMU, with ChipWhisperer's own client and a scope of our own.

It runs in the script's environment: python capture_driver.py CAMPAIGN FOLDER TRACES MODE
"""

import json
import os
import select
import struct
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import chipwhisperer as cw
import numpy as np

campaign_folder, folder, traces, mode = Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:]
sys.path.insert(0, str(campaign_folder))
import capture  # noqa: E402

QEMU = "qemu-system-arm -M mps2-an386 -display none -monitor none -serial stdio -kernel target.elf"


class Pipe:
    """What the client takes for its serial port."""

    def __init__(self, process):
        self._in, self._out = process.stdin, process.stdout.fileno()

    def write(self, data, timeout=0):
        self._in.write(bytes(data))
        self._in.flush()

    def read(self, count, timeout=0):
        data = b""
        while len(data) < count and select.select([self._out], [], [], 20)[0]:
            data += os.read(self._out, count - len(data))
        return data.decode("latin-1")

    def __getattr__(self, name):
        return lambda *_: 0


class Scope:
    """A trace is the target's first 16 bytes after the call, which hold the result's shares."""

    adc = SimpleNamespace(samples=16)
    captures = 0

    def arm(self):
        if mode == "interrupted" and self.captures == 5:
            raise KeyboardInterrupt

    def capture(self):
        self.captures += 1

    def get_last_trace(self, as_int):
        return np.frombuffer(capture.ask(target, "r", struct.pack("<IB", 0, 16), 16), np.uint8)


pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
with subprocess.Popen(QEMU.split(), cwd=campaign_folder, **pipes) as board:
    try:
        target = cw.targets.SimpleSerial2()
        target.ser = Pipe(board)
        target.con()
        target.send_cmd("w", 0, bytearray(b"\xff\xff\0\0x"))
        assert target.simpleserial_wait_ack() == b"\4", "a write past the memory was taken"
        plan = json.loads((campaign_folder / "campaign.json").read_text())
        capture.capture(Scope(), target, plan, folder, int(traces), mode != "masks-off")
    finally:
        board.kill()
