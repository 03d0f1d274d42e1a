"""The page for an evaluator."""

import platform
from collections.abc import Sequence
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from maskc.cli import api
from maskc.cli.lab.record import Record
from maskc.cli.pages import environment
from maskc.cli.reports.build import BuildReport
from maskc.cli.sources import line_at
from maskc.cli.version import VERSION
from maskc.compiler.ir.resources import TRANSITIONS
from maskc.verify.proof.findings import Status, Topic, claim_name

_TOOLS = ("z3-solver", "ziglang", "capstone", "pycparser", "pyelftools", "lark")
"""Those that a proof rests on."""


def page(build: api.Build, proof: api.Proof, firmware: Path | None, tests: Sequence[Record]) -> str:
    report = BuildReport(build.graph, build.options, proof, build.sources)
    files = {name: text.encode() for name, text in build.files(allow_unproven=True).items()}
    files |= {firmware.name: firmware.read_bytes()} if firmware else {}
    return (
        environment("maskc.cli.lab")
        .get_template("evidence.html.j2")
        .render(
            build=build,
            options=build.options,
            proof=proof,
            report=report,
            places=[place.value for place in TRANSITIONS[build.options.leakage]],
            digests={name: sha256(data).hexdigest() for name, data in files.items()},
            firmware=firmware,
            weaker=[f for f in proof.findings if f.status is not Status.CHECKED],
            topics=list(Topic),
            tests=tests,
            tools={"maskc": VERSION, "Python": platform.python_version()}
            | {name: version(name) for name in _TOOLS},
            line_at=line_at,
            claim_name=claim_name,
        )
    )
