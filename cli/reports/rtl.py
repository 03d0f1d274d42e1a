"""The report on a test of Ibex's RTL."""

from collections.abc import Iterator

import numpy as np

from maskc.cli.reports.leakage import where
from maskc.verify.isa.decode import LONGEST_BLOCK, decode_block
from maskc.verify.leakage import artifacts
from maskc.verify.leakage.subject import SourceMap
from maskc.verify.leakage.survey import Verdict
from maskc.verify.measured import test as measured
from maskc.verify.rtl.bench import SIGNALS
from maskc.verify.rtl.test import Result


def verdict(result: Result) -> Verdict:
    if result.dropped > result.traces:
        return Verdict.UNDECIDED
    if (abs(result.scores) > result.threshold).any():
        return Verdict.LEAKS
    return Verdict.CLEAN if result.status == 0 and _is_whole(result) else Verdict.UNDECIDED


def _is_whole(result: Result) -> bool:
    return len(result.scores[0]) == len(result.path)


def text(result: Result, source_map: SourceMap, shown: int | None) -> Iterator[str]:
    heights = abs(result.scores).max(axis=0)
    yield f"  {result.traces:,} traces of {result.cycles:,} cycles, without those of `fill`"
    if result.dropped:
        yield f"  {result.dropped:,} more took another path, and are left out"
    yield f"  highest |t|: {heights.max():.1f}; the threshold is {result.threshold:.1f}"
    leaks: dict[tuple[int, int], int] = {}
    for cycle, signal in np.argwhere(heights > result.threshold).tolist():
        leaks.setdefault((int(result.path[cycle]), signal), cycle)
    for (address, signal), cycle in list(leaks.items())[:shown]:
        code = source_map.image.read(address, LONGEST_BLOCK)
        instruction = decode_block(code, address, source_map.image.core)[0].text
        place, at = source_map.place(address) or ("fill", None)
        found = f"{SIGNALS[signal]}, |t| = {heights[cycle, signal]:.1f} in cycle {cycle:,}"
        yield f"{where(at) if at else ''}{found}: `{instruction}` ({place})"
    if shown is not None and len(leaks) > shown:
        yield f"... and {len(leaks) - shown} more; --all lists them"
    if verdict(result) is not Verdict.UNDECIDED:
        yield f"LEAKS at {len(leaks)} places" if leaks else "no leak found"
    elif result.dropped > result.traces:
        yield "undecided: the path depends on what is drawn or revealed"
    elif not _is_whole(result):
        yield f"undecided: no leak up to cycle {len(heights):,}, where the spec reveals a value"
    else:
        ended = "was cut short" if result.status is None else f"returned {result.status}"
        yield f"undecided: no leak so far, but the call {ended}"


def plot(result: Result, title: str, image_format: str) -> bytes:
    """With one sample for each cycle: its strongest signal."""
    scores = abs(result.scores).max(axis=2)
    history = [(result.traces, float(scores[0].max()), float(scores[1].max()))]
    half = max(result.traces // 2, 1)
    return artifacts.plot_measured(
        measured.Result((half, half), scores, history, False), title, image_format
    )
