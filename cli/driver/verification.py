"""Verifies specs, folders and maskVerif files."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path

from maskc.cli.driver import chain
from maskc.cli.driver.build import build
from maskc.cli.sources import files_in
from maskc.compiler.frontend.sources import SUFFIX, source_text
from maskc.compiler.ir.source import AssertionFailed, InputError
from maskc.compiler.ir.types import Claim
from maskc.compiler.options import Options
from maskc.verify.executor import Executor
from maskc.verify.leaf import ProbeModel
from maskc.verify.maskverif import reader
from maskc.verify.maskverif.peer import Peer
from maskc.verify.proof import maskverif
from maskc.verify.proof.effort import THOROUGH
from maskc.verify.proof.findings import Finding, Topic
from maskc.verify.proof.prover import Prover

_MV = ".mv"
_DECLARED_UNPROVEN = re.compile(r"^//! *Unproven: *(.*)", re.MULTILINE)
_NOTHING = {
    False: (
        "has no export or gadget of its own",
        "name a spec that uses it, or add a line such as `check my_gadget<u32>;`",
    ),
    True: ("asks for no check", "give --property, or add a line such as `noglitch SNI my_proc`"),
}


@dataclass(frozen=True)
class Request:
    """What `verify` is asked to show."""

    options: Options = field(default_factory=Options)
    claim: Claim | None = None
    """Instead of what each export and gadget of the named files states."""
    probe: ProbeModel = ProbeModel.WORD
    timeout: float | None = None
    """Seconds for each claim."""
    maskverif: bool = False
    """Also ask the maskVerif on the PATH."""
    mv_order: int | None = None
    """For .mv files, instead of their own. `options` is for specs alone."""
    elf: Path | None = None
    """Linked firmware, which must hold the assembly that is checked."""


@dataclass(frozen=True)
class Verification:
    """The result for one file: its findings, or why there are none."""

    path: str
    findings: tuple[Finding, ...] = ()
    skipped: str = ""
    error: InputError | None = None
    unexamined: tuple[str, ...] = ()
    """The file's gadgets that nothing uses and no `check` line names."""


@dataclass(frozen=True)
class _File:
    path: str
    named: bool
    """Not merely found in a folder, and so never skipped."""

    @property
    def is_maskverif(self) -> bool:
        return self.path.lower().endswith(_MV)


def verify(
    paths: Iterable[str | PathLike[str]],
    request: Request | None = None,
    executor: Executor | None = None,
) -> list[Verification]:
    """Each path is a spec, a shipped module's name, a .mv file or a folder of such files."""
    request, executor = request or Request(), executor or Executor()
    if request.maskverif:
        Peer.find(request.timeout)  # One error, and not one for each file.
    found = [file for path in paths for file in _files(fspath(path))]
    # A cluster's workers need not see these files, so they get single obligations instead.
    if len(found) == 1 or executor.scheduler:
        return [_verify(request, executor, file) for file in found]
    return list(executor.map(partial(_verify, request, Executor()), found, "files"))


def _files(path: str) -> list[_File]:
    if not os.path.isdir(path):
        return [_File(path, named=True)]
    return [_File(file, named=False) for file in files_in(path, (SUFFIX, _MV))]


def _verify(request: Request, executor: Executor, file: _File) -> Verification:
    try:
        if not file.named and (marked := _DECLARED_UNPROVEN.search(source_text(file.path))):
            return Verification(file.path, skipped=f"it says that it is unproven: {marked[1]}")
        read = _maskverif if file.is_maskverif else _spec
        result = read(file.path, request, executor)
    except InputError as error:
        if isinstance(error, AssertionFailed) and not file.named:
            return Verification(file.path, skipped=f"with these options, {error.message}")
        return Verification(file.path, error=error)
    if result.findings:
        return result
    lack, hint = _NOTHING[file.is_maskverif]
    if file.named:
        return Verification(file.path, error=InputError(f"{file.path} {lack}", hint=hint))
    return replace(result, skipped=f"it {lack}")


def _maskverif(path: str, request: Request, executor: Executor) -> Verification:
    file = reader.read(path, source_text)
    asked = maskverif.commands(file, request.claim)
    effort = replace(THOROUGH, timeout=request.timeout)
    peer = Peer.find(request.timeout) if request.maskverif else None
    order, probe = request.mv_order, request.probe
    findings = maskverif.prove_commands(file, asked, order, probe, effort, executor, peer)
    return Verification(path, tuple(findings))


def _spec(path: str, request: Request, executor: Executor) -> Verification:
    options = request.options
    if options.order == 0:
        raise InputError("order 0 is unmasked, and claims nothing", hint="give --order 1 or more")
    built = build(path, options)
    effort = replace(THOROUGH, timeout=request.timeout)
    peer = (
        partial(maskverif.second_opinion, Peer.find(request.timeout)) if request.maskverif else None
    )
    prover = Prover(options, effort, executor, request.claim, request.probe, peer)
    findings = chain.check(built, chain.Inspection(prover, built.spec.checks, request.elf)).findings
    # A refuted leaf's finding stands at its probe, so it is known by its name in this file.
    own = (f for f in findings if f.topic is Topic.LEAF and f.at.path == built.sources[0])
    examined = {finding.subject.partition("<")[0] for finding in own}
    places = {finding.at for finding in findings}
    left = (n for n, at in built.spec.gadgets.items() if at not in places and n not in examined)
    return Verification(path, findings, unexamined=tuple(left))
