"""The result of `leak` on simulated traces, as text."""

from collections import Counter
from collections.abc import Iterator

from maskc.compiler.frontend.diagnostics import counted
from maskc.compiler.ir.source import NOWHERE, Location
from maskc.compiler.ir.types import Status
from maskc.verify.leakage.assessment import Assessment, Leak
from maskc.verify.leakage.batch import Plan
from maskc.verify.leakage.survey import Survey, Verdict


def text(survey: Survey, unit: str, shown: int | None) -> Iterator[str]:
    """`unit` is what the coverage counts."""
    for run in survey.runs:
        yield f"{_design(run.plan)}{_inputs(run.plan)}"
        yield from (f"  {line}" for line in _figures(run))
        yield from _findings(run, shown)
    reached = survey.sensitive - len(survey.unreached)
    yield f"coverage: {reached:,} of the {survey.sensitive:,} {unit}s that touch a secret"
    places = Counter(
        f"{at.path}:{at.line}" if at != NOWHERE else name.partition("+")[0]
        for name, at in survey.unreached
    )
    lines = [f"{place}: not reached: {counted(count, unit)}" for place, count in places.items()]
    yield from _first(lines, shown)
    yield _conclusion(survey)


def _design(plan: Plan) -> str:
    if plan.stored_key:
        return "one stored key, fixed against random public inputs"
    return "fixed against random secrets"


def _inputs(plan: Plan) -> str:
    scenario = plan.scenario
    changed = {*scenario.lengths, *scenario.constants}
    known = dict.fromkeys(name.partition(".")[0] for name in scenario.known if name not in changed)
    parts = [f"given or derived {', '.join(known)}"] if known else []
    parts += [f"len({name}) = {length}" for name, length in scenario.lengths.items()]
    parts += [f"{name} = {value}" for name, value in scenario.constants.items()]
    parts += [f"{counted(len(scenario.reveals), 'reveal')} forced"] if scenario.reveals else []
    return f", with {'; '.join(parts)}" if parts else ""


def _figures(run: Assessment) -> Iterator[str]:
    samples, pairs = run.scores.shape[1], run.pair_scores.size
    end = f", to status {Status(run.status).name}" if run.status else ""
    yield f"{run.traces:,} traces of {run.instructions:,} instructions{end}"
    tested = f"the mean and the variance of {samples:,} samples"
    if run.plan.pairs:
        tested += f", and {pairs:,} pairs" if pairs or not samples else "; too many to test pairs"
    yield f"tested {tested}"
    yield f"largest |t| {run.peak:.2f}, threshold {run.threshold:.2f}"


def _findings(run: Assessment, shown: int | None) -> Iterator[str]:
    yield from _first(list(map(_describe, run.leaks)), shown)
    if run.divergence:
        spot, what = run.divergence
        yield f"{where(spot.at)}leak: the {what} of {spot} differs between traces, which end there"


def _first(lines: list[str], shown: int | None) -> Iterator[str]:
    yield from lines[:shown]
    if hidden := len(lines) - len(lines[:shown]):
        yield f"... and {hidden:,} more; --all lists them"


def _conclusion(survey: Survey) -> str:
    cut = any(run.status is None for run in survey.runs)
    if survey.verdict is Verdict.LEAKS:
        spots = {leak.spot for run in survey.runs for leak in run.leaks}
        spots |= {run.divergence[0] for run in survey.runs if run.divergence}
        return f"LEAKS at {len(spots):,} instruction{'s' * (len(spots) > 1)}"
    if survey.verdict is Verdict.CLEAN:
        return "no leak found" + " in the part that ran; raise --instructions for the rest" * cut
    advice = "raise --instructions" if cut else "give inputs that reach it with --arg"
    if survey.refused:
        status = Status(survey.runs[0].status or 0).name
        return f"undecided: the call fails with status {status}, short of its end; {advice}"
    return f"undecided: no leak found, but some code did not run; {advice}"


def _describe(leak: Leak) -> str:
    spots = f"{leak.spot}, with {leak.partner}" if leak.partner else leak.spot
    what = f"{leak.resource.value} {leak.model.value}"
    return f"{where(leak.spot.at)}leak: {what} at {spots}: t = {leak.t:.1f} ({leak.test})"


def where(at: Location) -> str:
    if at == NOWHERE:
        return ""
    return f"{at}: " + (f"in {at.gadget}: " if at.gadget else "")
