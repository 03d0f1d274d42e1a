"""The Python API: what `compile` and `verify` do, without a command line.

    build = api.build("falcon.fpr", api.Options(order=2))
    build.write("out")

Bad input raises InputError. A claim that fails is a Finding and no exception, until the files are
asked for: that raises Unproven.
"""

from maskc.cli.driver.build import Build, Unproven, build, export
from maskc.cli.driver.verification import Request, Verification, verify
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Claim
from maskc.compiler.options import Goal, Leakage, Options, Strategy, Target
from maskc.verify.executor import Executor
from maskc.verify.leaf import ProbeModel
from maskc.verify.proof.findings import Finding, Proof, Status

__all__ = [
    "Build",
    "Claim",
    "Executor",
    "Finding",
    "Goal",
    "InputError",
    "Leakage",
    "Options",
    "ProbeModel",
    "Proof",
    "Request",
    "Status",
    "Strategy",
    "Target",
    "Unproven",
    "Verification",
    "build",
    "export",
    "verify",
]
