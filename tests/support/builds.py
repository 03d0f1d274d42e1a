"""Builds a spec from its text, and looks at the gadget graph."""

from collections import Counter

from maskc.cli import api
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.options import Options, Target
from maskc.verify.execution.machine_ir import MachineRunner
from maskc.verify.execution.plain import PlainRunner
from tests.support.commands import save


def built(folder, text, order=1, observe=None):
    return api.build(save(folder / "spec.mask", text), Options(order, Target.M4), observe=observe)


def statements(program):
    return [s for function in walk.functions(program) for s in walk.statements(function.body)]


def leaves(build):
    applied = (s for s in statements(build.graph) if isinstance(s, ir.Apply))
    return Counter(s.gadget.name.split("<")[0] for s in applied)


def gates(build):
    """The leaves, but for the refreshes that the compiler inserts."""
    return [s for s in statements(build.graph) if isinstance(s, ir.Apply) and not s.reason]


def assert_agrees(build, calls):
    """The export `f` is proved, and on shares does what the interpreter does."""
    assert not build.proof.failures
    plain, masked = PlainRunner(build.spec.program), MachineRunner(build.machine)
    for arguments in calls:
        expected, got = plain.call("f", *arguments), masked.call("f", *arguments)
        assert got.status == expected.status, arguments
        assert got.status or got.results == expected.results, arguments
