"""Measures the table of docs/performance.md. Fails if cycles or random bytes have grown."""

import argparse
import gc
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from maskc.cli import api, measure
from maskc.verify.execution.toolchain import Toolchain

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
TABLE = re.compile(r"^\| Workload \|.*\n(?:\|.*\n)*", re.MULTILINE)
COLUMNS = [
    "Workload",
    "Shares",
    "Cycles",
    "With the generator",
    "Baseline",
    "Random bytes",
    "Stack",
    "Code",
    "Clears",
]
ARM_GCC = "arm-none-eabi-gcc -O3"
OTHER_CORES = {
    api.Target.M3: f"{ARM_GCC} -mcpu=cortex-m3",
    api.Target.M0: f"{ARM_GCC} -mcpu=cortex-m0plus",
    api.Target.RV32: "riscv64-unknown-elf-gcc -O3",
}


@dataclass(frozen=True)
class Workload:
    label: str
    spec: str
    export: str
    shares: tuple[int, ...]
    baseline: str = ""
    leakage: api.Leakage = api.Leakage.PIPELINE
    repeats: int = 1
    """How often the export does the operation that the row is about."""
    lengths: tuple[tuple[str, int], ...] = ()
    """Of parameters that take any."""
    cc: str = ""
    """Measures the C backend's output under this compiler, and not our assembly."""
    optimise: api.Goal = api.Goal.SPEED
    target: api.Target = api.Target.M4
    defines: tuple[tuple[str, str], ...] = ()
    attempts: tuple[int, int, float] | None = None
    """For a rejection loop: one-byte messages that take one attempt and two, if all secrets are
    zero, and the mean number of attempts."""


def _hardening(workload: Workload) -> list[Workload]:
    bare = replace(workload, baseline="")
    others = (api.Leakage.VALUE, api.Leakage.TRANSITION)
    return [
        workload,
        *(replace(bare, label=f"{bare.label}, `--leakage {m.value}`", leakage=m) for m in others),
    ]


def _unmasked(label: str, spec: str, export: str, baseline: str) -> list[Workload]:
    ours = Workload(f"{label}, unmasked", spec, export, (1,), baseline)
    return [
        ours,
        replace(ours, label=f"{ours.label}, our C under gcc -O3", baseline="", cc=ARM_GCC),
    ]


def _mldsa(level: int, shares: tuple[int, ...], baseline: str = "") -> Workload:
    attempts = {44: (5, 1, 4.25), 65: (5, 6, 5.1), 87: (1, 2, 3.85)}[level]
    label, defines = f"ML-DSA-{level} signature, mean", (("LEVEL", str(level)),)
    zeros = (("seed", 32), ("rnd", 32), ("context", 0))
    return Workload(
        label,
        "mldsa.mldsa",
        "sign",
        shares,
        baseline,
        lengths=zeros,
        defines=defines,
        attempts=attempts,
    )


def _small(workload: Workload) -> list[Workload]:
    label = f"{workload.label}, `--optimise size`"
    small = replace(workload, label=label, shares=(2,), baseline="", optimise=api.Goal.SIZE)
    return [workload, small]


def _elsewhere(label: str, spec: str, export: str) -> list[Workload]:
    rows = []
    for target, cc in OTHER_CORES.items():
        ours = Workload(f"`{target.value}`: {label}", spec, export, (1, 2), target=target)
        rows += [
            ours,
            replace(ours, label=f"{ours.label}, our C under gcc -O3", shares=(2,), cc=cc),
        ]
    return rows


_PACKET = (("aad", 0), ("data", 256))
# fmt: off
WORKLOADS = [
    *_hardening(Workload("FprAdd", "falcon.fpr", "add", (2, 3), "12,413 / 27,561")),
    *_hardening(Workload("FprMul", "falcon.fpr", "mul", (2, 3), "6,357 / 20,581")),
    Workload("FprAdd, each of 64", "falcon.batch", "add", (2, 3), "12,413 / 27,561", repeats=64),
    Workload("FprMul, each of 64", "falcon.batch", "mul", (2, 3), "6,357 / 20,581", repeats=64),
    *_hardening(Workload("Keccak-f[1600]", "hash.keccak", "permute", (2, 3, 4), "112,785 / 224,700 / 353,363")),
    Workload("CBD, eta 1, 768 mod 2^11", "kem.cbd", "sampler_a", (2, 3, 4), "108,930 / 310,151 / 557,452"),
    Workload("ChaCha20 block", "arx.chacha20", "block", (2,), "60,623 on silicon, unproven"),
    Workload("ChaCha20 block on the paper's adder, unproven, `--leakage value`", "arx.chacha20_two_share", "block", (2,), "60,623 on silicon", api.Leakage.VALUE),
    Workload("AES-128 block", "aes.aes", "encrypt", (2, 3, 4), "29,920 on silicon, unproven"),
    Workload("AES-128-CTR, each of 16 blocks", "aes.aes", "ctr", (2, 3, 4), "7,360, unproven", repeats=16, lengths=(("data", 256),)),
    Workload("AES-128-GCM, sealing 256 bytes", "aes.gcm", "seal", (2, 3, 4), lengths=_PACKET),
    Workload("Ascon-AEAD128, sealing 256 bytes", "ascon.ascon", "seal", (2, 3, 4), lengths=_PACKET),
    Workload("HMAC-SHA-256, 32-byte key and message", "hash.hmac", "sha256", (2, 3, 4)),
    *_small(Workload("ML-KEM-768 decapsulation", "kem.mlkem", "decaps", (2, 3, 4), "2,748k / 14,221k / 20,841k (Kyber768)")),
    _mldsa(44, (2,)),
    *_small(_mldsa(65, (2, 3, 4), "about 125M at 2 shares (Dilithium3)")),
    _mldsa(87, (2,)),
    Workload("Sable decapsulation", "kem.sable", "decaps", (2, 3, 4), "2,231k / 3,791k / 5,310k"),
    Workload("Florete decapsulation", "kem.florete", "decaps", (2, 3, 4)),
    Workload("Espada decapsulation", "kem.espada", "decaps", (2, 3, 4)),
    Workload("Raccoon-128 signature", "raccoon.raccoon", "sign", (2, 4, 8)),
    Workload("Falcon-512 signature", "falcon.falcon", "sign", (2,)),
    *_unmasked("FprAdd", "falcon.fpr", "add", "219 (PQClean)"),
    *_unmasked("FprMul", "falcon.fpr", "mul", "108 (PQClean)"),
    *_unmasked("Keccak-f[1600]", "hash.keccak", "permute", "11,276 in assembly"),
    *_unmasked("ML-KEM-768 decapsulation", "kem.mlkem", "decaps", "771k in assembly (Kyber768)"),
    *_elsewhere("Keccak-f[1600]", "hash.keccak", "permute"),
    *_elsewhere("FprMul", "falcon.fpr", "mul"),
    *_elsewhere("ML-KEM-768 decapsulation", "kem.mlkem", "decaps"),
]
# fmt: on


def _cost(task: tuple[Workload, int]) -> measure.Cost:
    workload, shares = task
    gc.set_threshold(500_000)
    options = api.Options(shares - 1, workload.target, leakage=workload.leakage)
    options = replace(options, optimise=workload.optimise, defines=dict(workload.defines))
    build = api.build(workload.spec, api.Options(shares - 1) if workload.cc else options)
    # The export itself, and those that can make it a key.
    exports = build.spec.program.exports
    exports[:] = [e for e in exports if e.name in (workload.export, "keygen", "import_key")]
    given = {name: bytes(length) for name, length in workload.lengths}
    bench = measure.Bench(build, Toolchain.find(workload.cc or None))

    def measured(**more: bytes) -> measure.Cost:
        cost = bench.measure(workload.export, lambda parameter: (given | more).get(parameter.name))
        assert not cost.status, f"{workload.label} failed"
        return replace(cost, profile={})

    if workload.attempts is None:
        return measured()
    *messages, mean = workload.attempts
    one, two = (measured(message=bytes([message])) for message in messages)
    figures = ("cycles", "with_generator", "random_bytes")
    each = {name: getattr(two, name) - getattr(one, name) for name in figures}
    return replace(two, **{n: round(getattr(one, n) + (mean - 1) * each[n]) for n in figures})


def _row(workload: Workload, costs: list[measure.Cost]) -> list[str]:
    def each(field: str, repeats: int = 1) -> str:
        return " / ".join(f"{round(getattr(cost, field) / repeats):,}" for cost in costs)

    return [
        workload.label,
        " / ".join(map(str, workload.shares)),
        each("cycles", workload.repeats),
        each("with_generator", workload.repeats),
        workload.baseline,
        each("random_bytes", workload.repeats),
        each("stack"),
        each("code_size"),
        " / ".join(f"{cost.clears:.0%}" for cost in costs if cost.clears),
    ]


def _regressions(rows: list[list[str]], table: str) -> list[str]:
    recorded = {cells[0]: cells for line in table.splitlines() if (cells := _cells(line))}
    found = []
    for workload, row in zip(WORKLOADS, rows, strict=True):
        if row[0] not in recorded:
            found.append(f"{row[0]}: not in the table")
        elif not workload.cc:
            for column in (COLUMNS.index("Cycles"), COLUMNS.index("Random bytes")):
                now, before = row[column], recorded[row[0]][column]
                if any(a > b for a, b in zip(_numbers(now), _numbers(before), strict=True)):
                    found.append(f"{row[0]}: {COLUMNS[column].lower()} {now}, up from {before}")
    return found


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")[1:-1]]


def _numbers(cell: str) -> list[int]:
    return [int(number.replace(",", "")) for number in cell.split("/")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="record the figures instead")
    args = parser.parse_args()
    tasks = [(workload, shares) for workload in WORKLOADS for shares in workload.shares]
    costs = api.Executor(jobs=None, progress=True).map(_cost, tasks, "workloads")
    rows = [_row(workload, [next(costs) for _ in workload.shares]) for workload in WORKLOADS]
    table = "".join(f"| {' | '.join(row)} |\n" for row in [COLUMNS, ["---"] * len(COLUMNS), *rows])
    print(table)
    page = PAGE.read_text(encoding="utf-8")
    if args.write:
        PAGE.write_text(TABLE.sub(lambda _: table, page), encoding="utf-8")
        return 0
    regressions = _regressions(rows, "".join(TABLE.findall(page)))
    print("\n".join(regressions) or "nothing has regressed")
    return bool(regressions)


if __name__ == "__main__":
    sys.exit(main())
