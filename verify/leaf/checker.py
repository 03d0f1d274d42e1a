"""Chooses how to encode a circuit, and judges every suspect set of probes."""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit
from maskc.compiler.ir.types import Claim
from maskc.verify.leaf.claims import Game
from maskc.verify.leaf.encodings import CARRYING, Bits, Lanes, Words
from maskc.verify.leaf.judge import Judge
from maskc.verify.leaf.meter import Exhausted, Meter
from maskc.verify.leaf.model import Model
from maskc.verify.leaf.narrow import narrowed
from maskc.verify.leaf.search import suspects
from maskc.verify.leaf.sites import Leakage, sites
from maskc.verify.leaf.terms import Algebra
from maskc.verify.leaf.verdict import Outcome, ProbeModel, Verdict, Witness, describe

QUICK_BUDGET = 2_000_000
DEFAULT_BUDGET = 200_000_000

MAX_OPEN_SETS = 32
"""After this many undecided sets, the search for one that can be refuted ends."""
REDUCED_WIDTHS = (4, 3, 2)


def check(
    circuit: Circuit,
    claim: Claim,
    order: int,
    *,
    probe: ProbeModel = ProbeModel.WORD,
    groups: bool = False,
    operands: bool = True,
    in_place: bool = False,
    hidden: frozenset[ir.Value] = frozenset(),
    budget: int = DEFAULT_BUDGET,
    deadline: float | None = None,
) -> Verdict:
    """Decides `claim` against `order` probes.

    With `groups`, a probe sees all the values of one label. With `operands`, a word probe on an
    operation that may take several instructions sees its operands too, and `in_place` makes that
    so for every operation. A `hidden` value can be probed only as an output.
    `budget` counts steps, and `deadline` reads `time.monotonic`.
    """
    meter = Meter(budget, deadline)
    checker = _Checker(claim, order, Leakage(probe, groups, operands, hidden, in_place), meter)
    verdict = None
    try:
        verdict = checker.at_real_width(circuit)
        if verdict.outcome is Outcome.UNDECIDED and not hidden:
            verdict = checker.at_reduced_width(circuit, verdict)
    except Exhausted as error:
        verdict = verdict or Verdict(Outcome.UNDECIDED, reason=str(error))
    except RecursionError:
        verdict = verdict or Verdict(Outcome.UNDECIDED, reason="the circuit is too deep")
    except ZeroDivisionError:
        verdict = verdict or Verdict(Outcome.UNDECIDED, reason="a divisor can be zero")
    return replace(verdict, steps=meter.steps)


class _Checker:
    def __init__(self, claim: Claim, order: int, leakage: Leakage, meter: Meter) -> None:
        self._claim, self._order, self._leakage, self._meter = claim, order, leakage, meter

    def at_real_width(self, circuit: Circuit) -> Verdict:
        if Lanes.suits(circuit):
            return self._encoded(circuit, Lanes)
        on_bits = Bits.suits(circuit)
        if self._leakage.probe is ProbeModel.BIT:
            words = replace(self._leakage, probe=ProbeModel.WORD, operands=False)
            if self._searched(self._model(circuit, Words), self._claim, words, 1).proved:
                return Verdict(Outcome.PROVED)
            return self._encoded(circuit, Bits if on_bits else Words)
        verdict = self._encoded(circuit, Words)
        # Bit by bit, elimination sees through shifts and masks, but not through carries.
        carries = any(s.op in CARRYING for s in circuit.body)
        if verdict.outcome is Outcome.UNDECIDED and on_bits and not carries:
            return self._encoded(circuit, Bits)
        return verdict

    def at_reduced_width(self, circuit: Circuit, undecided: Verdict) -> Verdict:
        widest = max((s.result.type.width for s in circuit.body), default=0)
        for width in (width for width in REDUCED_WIDTHS if width < widest):
            small = self._searched(
                self._model(narrowed(circuit, width), Words), self._claim, self._leakage, 1
            )
            if small.outcome is not Outcome.UNDECIDED:
                result = "holds" if small.proved else "fails"
                reason = f"{undecided.reason}; the claim {result} at the reduced width {width}"
                return Verdict(Outcome.UNDECIDED, small.witness, reason, width)
        return undecided

    def _model(self, circuit: Circuit, encoding: type[Words]) -> Model:
        return Model(circuit, encoding(Algebra(self._meter)))

    def _encoded(self, circuit: Circuit, encoding: type[Words]) -> Verdict:
        model = self._model(circuit, encoding)
        # NI implies probing security, and has far fewer suspects.
        shortcut = self._claim is Claim.PROBING and 1 < self._order < circuit.shares
        if shortcut and self._searched(model, Claim.NI, self._leakage, 1).proved:
            return Verdict(Outcome.PROVED)
        return self._searched(model, self._claim, self._leakage, MAX_OPEN_SETS)

    def _searched(self, model: Model, claim: Claim, leakage: Leakage, patience: int) -> Verdict:
        judge = Judge(model, Game(model, claim, self._order))
        undecided = []
        for suspect in suspects(sites(model, claim, leakage), judge):
            outcome, needs = judge.decide(suspect)
            if outcome is Outcome.PROVED:
                continue
            probes = tuple(site.probe for site in suspect)
            if outcome is Outcome.REFUTED:
                return Verdict(outcome, Witness(probes, needs))
            undecided.append(probes)
            if len(undecided) == patience:
                break
        if undecided:
            return Verdict(
                Outcome.UNDECIDED, reason=f"no proof or attack for {describe(undecided[0])}"
            )
        return Verdict(Outcome.PROVED)
