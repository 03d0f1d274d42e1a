"""Captures a fixed-versus-random campaign with a ChipWhisperer. No board has run this script.

It needs only the `chipwhisperer` package, in an environment of its own, and the campaign.json
beside it. Run it again to resume.
"""

import argparse
import hashlib
import json
import os
import random
import struct
import sys
from pathlib import Path
from typing import Any

import numpy as np

PIECE = 240
"""Bytes in one packet."""
BATCH = 500
"""Traces in one file."""
SETTINGS = "capture.json"
_RANDOM = random.SystemRandom()


class CaptureError(Exception):
    pass


def arguments(campaign: dict[str, Any], fixed: bool, masked: bool) -> bytearray:
    """The target's memory for one call, with each secret shared afresh."""
    memory = bytearray.fromhex(campaign["memory"])
    for secret in campaign["secrets"]:
        modulus, size = secret["modulus"], secret["size"]
        for index, value in enumerate(secret["fixed"]):
            masks = [_RANDOM.randrange(modulus) * masked for _ in range(campaign["shares"] - 1)]
            first = value if fixed else _RANDOM.randrange(modulus)
            for mask in masks:
                first = (first - mask) % modulus if secret["additive"] else first ^ mask
            for number, share in enumerate([first, *masks]):
                at = secret["offset"] + number * secret["step"] + index * size
                memory[at : at + size] = share.to_bytes(size, "little")
    return memory


def reply(target: Any, size: int, milliseconds: int) -> bytes:
    answer = target.simpleserial_read("r", size, timeout=milliseconds)
    if answer is None:
        raise CaptureError("the target did not answer; is it running this campaign's firmware?")
    return bytes(answer)


def ask(target: Any, command: str, data: bytes, size: int = 1) -> bytes:
    target.send_cmd(command, 0, bytearray(data))
    return reply(target, size, 1000)


def measure(scope: Any, target: Any, memory: bytearray, masked: bool, milliseconds: int) -> Any:
    """Both classes send the same packets, and the trigger is high only during the call."""
    ask(target, "s", os.urandom(32) + bytes([masked]))
    for start in range(0, len(memory), PIECE):
        ask(target, "w", struct.pack("<I", start) + memory[start : start + PIECE])
    scope.arm()
    target.send_cmd("g", 0, bytearray())
    missed = scope.capture()
    (status,) = struct.unpack("<i", reply(target, 4, milliseconds))
    if missed:
        raise CaptureError("the scope saw no trigger")
    if status:
        raise CaptureError(f"the call returned {status}; it must succeed on any secret")
    return scope.get_last_trace(as_int=True)


def capture(
    scope: Any, target: Any, campaign: dict[str, Any], folder: Path, traces: int, masked: bool
) -> None:
    """Adds to `folder` until it holds that many. A file appears whole or not at all."""
    if ask(target, "i", b"", 8).hex() != campaign["firmware"]:
        raise CaptureError("the target runs the firmware of another campaign")
    _settle(folder, campaign, masked, scope.adc.samples)
    files = sorted(folder.glob("batch-*.npz"))
    number, done = len(files), sum(len(np.load(file)["classes"]) for file in files)
    while done < traces:
        rows, classes = [], []
        try:
            for _ in range(min(BATCH, traces - done)):
                kind = _RANDOM.getrandbits(1)
                memory = arguments(campaign, kind == 0, masked)
                rows.append(measure(scope, target, memory, masked, campaign["milliseconds"]))
                classes.append(kind)
        finally:
            if classes:
                _save(folder / f"batch-{number:06}.npz", rows[: len(classes)], classes)
        number, done = number + 1, done + len(classes)
        print(f"{done} of {traces} traces", flush=True)


def _settle(folder: Path, campaign: dict[str, Any], masked: bool, samples: int) -> None:
    """Traces under other settings must not join these."""
    digest = hashlib.sha256(json.dumps(campaign).encode()).hexdigest()
    settings = {"campaign": digest, "code": campaign["code"], "masked": masked, "samples": samples}
    path = folder / SETTINGS
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    if differing := [k for k, v in json.loads(path.read_text()).items() if settings.get(k) != v]:
        raise CaptureError(f"{folder} has traces with another {differing[0]}; name a new folder")


def _save(path: Path, rows: list[Any], classes: list[int]) -> None:
    with (partial := path.with_suffix(".partial")).open("wb") as file:
        np.savez(file, traces=np.array(rows, np.int16), classes=np.array(classes, np.uint8))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the traces go")
    parser.add_argument("--traces", type=int, default=10_000, help="in all (default: 10000)")
    parser.add_argument("--samples", type=int, default=5000, help="in each (default: 5000)")
    parser.add_argument("--masks-off", action="store_true", help="the control, which must leak")
    args = parser.parse_args()
    import chipwhisperer as cw

    campaign = json.loads(Path(__file__).with_name("campaign.json").read_text())
    scope = cw.scope()
    try:
        scope.default_setup()
        scope.adc.samples = args.samples
        target = cw.target(scope, cw.targets.SimpleSerial2)
        capture(scope, target, campaign, args.folder, args.traces, not args.masks_off)
    except (CaptureError, KeyboardInterrupt) as error:
        print(f"stopped: {error or 'interrupted'}\nthe traces so far are kept", file=sys.stderr)
        return 1
    finally:
        scope.dis()
    return 0


if __name__ == "__main__":
    sys.exit(main())
