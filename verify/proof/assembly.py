"""The findings about assembly."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.codemap import CodeMap
from maskc.compiler.ir.source import Location
from maskc.compiler.options import Options
from maskc.verify.machine.check import assemble, check, check_firmware
from maskc.verify.machine.findings import Violation
from maskc.verify.proof.findings import COMPILER_BUG, Finding, Status, Topic


def prove_assembly(
    machine: ir.Program,
    files: Mapping[str, str],
    codemap: CodeMap,
    options: Options,
    firmware: Path | None = None,
) -> Iterator[Finding]:
    """Assembles the files and checks them; then compares the exports that `firmware` holds."""
    image = assemble(files, codemap)
    places = {export.name: export.function.at for export in machine.exports}
    held = check_firmware(codemap, image, firmware) if firmware else {}
    digest = sha256(firmware.read_bytes()).hexdigest() if firmware else ""
    for verdict in check(machine, codemap, options, image):
        name = verdict.export
        claim = f"its {image.core.name} code keeps the proof under {options.leakage.value} leakage"
        basis = f"{verdict.instructions:,} decoded instructions, executed symbolically"
        yield _finding(name, claim, basis, places[name], verdict.violations, COMPILER_BUG)
        if name in held:
            hint = "rebuild the firmware, or give `verify` the flags that `compile` had"
            claim = f"{firmware} holds that code"
            basis = f"the same instructions, in the file with SHA-256 {digest}"
            yield _finding(name, claim, basis, places[name], held[name], hint)


def _finding(
    export: str, claim: str, basis: str, at: Location, violations: Sequence[Violation], hint: str
) -> Finding:
    if not violations:
        return Finding(Topic.MACHINE, export, claim, Status.CHECKED, basis, at)
    first, *others = ((v.site.at if v.site.at.line else at, v.message) for v in violations)
    place, message = first
    return Finding(Topic.MACHINE, export, claim, Status.REJECTED, message, place, (*others,), hint)
