"""Looks for inputs that lead to every instruction that touches a secret.

A small coverage-guided fuzzer. It runs the pilot alone, changes one thing at a time, and builds
on each change that reaches a new instruction. Its budget counts instructions, so it repeats.
"""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from maskc.compiler.ir.abi import Access, Field
from maskc.compiler.ir.types import Kind
from maskc.verify.leakage.batch import PilotRun, Plan
from maskc.verify.leakage.inputs import Forced, Scenario, named_fields
from maskc.verify.leakage.subject import SourceMap, Subject

MOST_SCENARIOS = 12
_LENGTHS = (259, 1, 1031, 0, 64, 4099)
"""Past a few blocks of any common size, with a rest; and the edges."""
_LONGEST = 1 << 16
_DRAWS = 4
_LEAST_BUDGET, _FIRST_RUNS, _SETUP = 2_000_000, 3, 2_000
"""The search may run as many instructions as this, or as that many first runs if that is more.
Preparing a run counts as `_SETUP`."""
_SUCCESS = -1
"""Stands among the addresses for a return with status 0."""


@dataclass(frozen=True)
class _Trial:
    scenario: Scenario
    visited: frozenset[int]
    instructions: int


def scenarios(
    subject: Subject,
    source_map: SourceMap,
    plan: Plan,
    constants: Sequence[int],
    given: Collection[str],
) -> list[Scenario]:
    """`constants` are those that the code compares with. The `given` parameters never change."""
    pilot_run = PilotRun(subject)

    def attempt(scenario: Scenario, limit: int) -> tuple[_Trial, bool]:
        path = pilot_run.run(replace(plan, scenario=scenario, instructions=limit))
        visited = path.visited | ({_SUCCESS} if path.status == 0 else set())
        return _Trial(scenario, visited, path.instructions), path.instructions < limit

    def goals(visited: frozenset[int]) -> set[int]:
        return source_map.covered(visited) | (visited & {_SUCCESS})

    def changes(trial: _Trial) -> Iterator[Scenario]:
        reveals = [address for address, _ in subject.reveals if address in trial.visited]
        return _changes(trial.scenario, fields, list(dict.fromkeys(reveals)), constants)

    arguments = (a for a in subject.entry.arguments if a.access is not Access.OUT)
    fields = [pair for a in arguments if a.name not in given for pair in named_fields(a)]
    first, ended = attempt(plan.scenario, plan.instructions)
    trials, seen = [first], first.visited
    budget = max(_LEAST_BUDGET, _FIRST_RUNS * first.instructions) if ended else 0
    queue = deque([changes(first)])
    while queue and budget > 0 and len(goals(seen)) <= len(source_map.sensitive):
        if (scenario := next(queue[0], None)) is None:
            queue.popleft()
            continue
        queue.rotate(-1)
        # One endless loop must not use up the budget, unless it may be the only way in.
        limit = plan.instructions if _SUCCESS not in seen else max(budget // 4, first.instructions)
        trial, _ = attempt(scenario, min(plan.instructions, 2 * limit))
        budget -= trial.instructions + _SETUP
        if trial.visited - seen:
            trials.append(trial)
            seen |= trial.visited
            queue.appendleft(changes(trial))
    chosen: list[Scenario] = []
    missing = goals(seen)
    while missing and len(chosen) < MOST_SCENARIOS:
        best = max(trials, key=lambda t: (len(goals(t.visited) & missing), -t.instructions))
        chosen.append(best.scenario)
        missing -= goals(best.visited)
    return chosen or [plan.scenario]


def _changes(
    base: Scenario,
    fields: Sequence[tuple[str, Field]],
    reveals: Sequence[int],
    constants: Sequence[int],
) -> Iterator[Scenario]:
    """Takes turns among the things that can change, so that each gets its likeliest values."""
    near = [n for constant in constants for n in (constant, constant + 1, constant - 1) if n >= 0]
    lengths = [n for n in dict.fromkeys([*_LENGTHS, *near]) if n <= _LONGEST]
    unsized = [name for name, field in fields if field.unsized]

    def with_length(names: Sequence[str]) -> Iterator[Scenario]:
        for length in lengths:
            yield replace(base, lengths={**base.lengths, **dict.fromkeys(names, length)})

    def with_constant(name: str, field: Field) -> Iterator[Scenario]:
        for value in dict.fromkeys([0, 1, *near, *_LENGTHS, field.type.modulus - 1]):
            if value < field.type.modulus:
                yield replace(base, constants={**base.constants, name: value})

    def with_reveal(address: int) -> Iterator[Scenario]:
        for always in (False, True):
            for value in (1, 0):
                yield replace(base, reveals={**base.reveals, address: Forced(value, always)})

    public = [(name, field) for name, field in fields if field.kind is Kind.PUBLIC]
    zeros = dict.fromkeys((name for name, _ in public if name not in base.known), 0)
    turns = [
        *([with_length(unsized)] if len(unsized) > 1 else []),
        *(with_length([name]) for name in unsized),
        iter([replace(base, constants={**base.constants, **zeros})] if len(zeros) > 1 else []),
        *map(with_reveal, reveals),
        # A secret can steer the code only through a reveal.
        *(with_constant(name, field) for name, field in (fields if reveals else public)),
        (replace(base, draw=base.draw * _DRAWS + n) for n in range(1, 1 + _DRAWS)),
    ]
    return (scenario for scenario in chain(*zip_longest(*turns)) if scenario is not None)
