"""A checked compilation, and the files that it writes."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path

from maskc.cli.driver import chain
from maskc.cli.driver.folder import differences, install
from maskc.cli.driver.stages import Observer, Stages
from maskc.cli.reports.build import BuildReport
from maskc.compiler import backends, frontend
from maskc.compiler.backends.names import file_stem
from maskc.compiler.frontend.diagnostics import suggestion
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError
from maskc.compiler.options import DEFAULT_CORE, MAX_ORDER, Leakage, Options
from maskc.verify.proof.findings import Proof
from maskc.verify.proof.prover import Prover


class Unproven(Exception):
    """Files were asked for, but the proof does not pass."""

    def __init__(self, proof: Proof) -> None:
        super().__init__("; ".join(f"{f} ({f.status.value})" for f in proof.failures))
        self.proof = proof


class Build(Stages):
    @cached_property
    def proof(self) -> Proof:
        """The findings of the whole chain of checks."""
        return chain.check(self, chain.Inspection(Prover(self.options)))

    def prove(self, prover: Prover, gadgets: Sequence[ir.Gadget] = ()) -> Proof:
        """Proves the gadget graph alone, without the links to the code."""
        return chain.prove_graph(self, chain.Inspection(prover, gadgets))

    def files(self, *, allow_unproven: bool = False) -> dict[str, str]:
        """What `compile` writes: the header first, then sources, runtime and report."""
        if not self.spec.program.exports:
            hint = "write `export fn` before each function that C will call"
            raise InputError(f"`{self.spec.program.name}` exports nothing", hint=hint)
        if self.proof.failures and not allow_unproven:
            raise Unproven(self.proof)
        report = BuildReport(self.graph, self.options, self.proof, self.sources)
        output = backends.with_banner(self.output, report.banner())
        return output.files | {f"{self.stem}.json": report.json(output)}

    def write(self, folder: str | PathLike[str], *, allow_unproven: bool = False) -> list[str]:
        """Replaces this spec's files in `folder`, all or none, and returns their names."""
        output = self.files(allow_unproven=allow_unproven)
        install(Path(folder), self.stem, output)
        return list(output)

    def differences(
        self, folder: str | PathLike[str], *, allow_unproven: bool = False
    ) -> list[str]:
        """What `write` would change."""
        output = self.files(allow_unproven=allow_unproven)
        return differences(Path(folder), self.stem, output)

    @property
    def stem(self) -> str:
        """What the names of this spec's own files start with."""
        return file_stem(self.spec.program.name)


def build(
    spec: str | PathLike[str], options: Options | None = None, *, observe: Observer | None = None
) -> Build:
    """Reads a spec, given as a path or a shipped module's name.

    `observe(name, program)` is called after each pass.
    """
    options = options or Options()
    _validate(options)
    return Build(frontend.load(fspath(spec), options), options, observe or (lambda *_: None))


def _validate(options: Options) -> None:
    if not 0 <= options.order <= MAX_ORDER:
        raise InputError(f"the order must be from 0 to {MAX_ORDER}, not {options.order}")
    if not options.target.core and options.leakage is not Leakage.VALUE:
        raise InputError(
            f"C cannot promise --leakage {options.leakage.value}: its compiler picks the registers",
            hint=f"add --target {DEFAULT_CORE.value}, or use --leakage value",
        )


def export(program: ir.Program, name: str) -> ir.Export:
    """The export of that name, at any stage."""
    exports = {export.name: export for export in program.exports}
    if name not in exports:
        otherwise = f"the spec exports {', '.join(exports) or 'nothing'}"
        raise InputError(f"there is no export `{name}`", hint=suggestion(name, exports, otherwise))
    return exports[name]
