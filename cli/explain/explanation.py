"""Gathers what there is to say about one export, and says it as text or as a page."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from maskc.cli import api
from maskc.cli.explain import drawing
from maskc.cli.explain.diagram import diagrams
from maskc.cli.explain.folding import folded
from maskc.cli.explain.lines import ELSEWHERE, LineFacts, LineKey, line_facts
from maskc.cli.pages import environment
from maskc.cli.reports import formats
from maskc.cli.sources import line_at, module_name
from maskc.cli.version import VERSION
from maskc.compiler.frontend.sources import source_text
from maskc.compiler.ir.source import Location
from maskc.verify.proof.findings import ExportProof, claim_name

_LISTED = 10
"""Lines in each list of the summary."""


@dataclass(frozen=True)
class Measurement:
    """One call in the emulator, or why there is none."""

    cycles: int | None = None
    profile: Mapping[Location, int] | None = None
    random_bytes: int | None = None
    caveat: str = ""


@dataclass
class Explanation:
    build: api.Build
    name: str
    measured: Measurement

    @cached_property
    def proof(self) -> ExportProof | None:
        """None at order 0."""
        return next((e for e in self.build.proof.exports if e.name == self.name), None)

    @cached_property
    def lines(self) -> dict[LineKey, LineFacts]:
        own, *used = self.build.sources
        shown = {own, *(p for p in used if not (module_name(p) or "").startswith("gadgets."))}
        graph, machine = (
            api.export(program, self.name).function
            for program in (self.build.graph, self.build.machine)
        )
        return line_facts(graph, machine, self.measured.profile or {}, lambda at: at.path in shown)

    @property
    def title(self) -> str:
        return f"{self.build.spec.program.name}.{self.name}"

    @property
    def figures(self) -> dict[str, str]:
        options, measured = self.build.options, self.measured
        claim = "none: order 0 is unmasked"
        if self.proof:
            claim = f"{claim_name(self.proof.claim)}, {self.proof.status.value}"
        drawn = sum(facts.random_bytes for facts in self.lines.values())
        fetched = f" used, {measured.random_bytes:,} fetched" if measured.random_bytes else ""
        return {
            "claim": claim,
            "order": f"{options.order} ({options.shares} shares)",
            "target": f"{options.target.value}, {options.leakage.value} leakage",
            "model cycles": "not measured" if measured.cycles is None else f"{measured.cycles:,}",
            "random bytes": f"{drawn:,}{fetched}",
            "stack bytes": f"{self.build.output.stack[self.name]:,}",
        }

    def summary(self) -> str:
        gadgets = sum((facts.gadgets for facts in self.lines.values()), Counter[str]())
        sections = {
            self.title: [f"  {name:<14}{value}" for name, value in self.figures.items()],
            "gadgets run": [f"  {count:>9,}  {name}" for name, count in gadgets.most_common()],
            "costliest lines": self._costliest(),
        }
        if proof := self.proof:
            refreshes = Counter(f"  {r.at}: {r.reason}" for r in proof.refreshes)
            sections[f"inserted refreshes: {len(proof.refreshes)}"] = _some(
                [line + (f" (x{count})" if count > 1 else "") for line, count in refreshes.items()]
            )
            sections["reveals"] = [f"  {r.at}: {r.type}: {line_at(r.at)}" for r in proof.reveals]
            sections["the claim rests on"] = formats.rows(proof.findings)
        paragraphs = ["\n".join([head, *body]) for head, body in sections.items() if body]
        return "\n\n".join(filter(None, [*paragraphs, self.measured.caveat])) + "\n"

    def _costliest(self) -> list[str]:
        unit = "cycles" if self.measured.profile else "random bytes"
        costs = {
            key: round(facts.cycles) if self.measured.profile else facts.random_bytes
            for key, facts in self.lines.items()
            if key != ELSEWHERE
        }
        return [
            f"  {cost:>9,} {unit}  {path}:{line}: {line_at(Location(path, line, 1))}"
            for (path, line), cost in (+Counter(costs)).most_common(_LISTED)
        ]

    def page(self) -> str:
        active = {path for path, _ in self.lines}
        paths = [path for path in self.build.sources if path in active]
        function = api.export(self.build.graph, self.name).function
        parts = [part for diagram in diagrams(function) for part in folded(diagram)]
        return (
            environment("maskc.cli.explain")
            .get_template("page.html.j2")
            .render(
                it=self,
                version=VERSION,
                files={path: source_text(path).rstrip("\n").split("\n") for path in paths},
                anchors={path: f"f{number}" for number, path in enumerate(paths)},
                elsewhere=self.lines.get(ELSEWHERE, LineFacts()),
                most_cycles=max([1, *(facts.cycles for facts in self.lines.values())]),
                drawings=[(part, drawing.layout(part)) for part in parts],
                numbers={part.name: number for number, part in enumerate(parts)},
                drawing=drawing,
                line_at=line_at,
            )
        )


def _some(lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - _LISTED} more places"] if len(lines) > _LISTED else []
    return lines[:_LISTED] + more
