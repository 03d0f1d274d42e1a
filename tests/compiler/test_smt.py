"""Neither z3's choice of a model nor a Ctrl-C changes what is written."""

import itertools
import random
import signal
from pathlib import Path

import pytest
import z3

from maskc.cli import api
from maskc.compiler.ir import smt
from maskc.compiler.ir.printer import show_program

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("seed", range(10))
def test_the_least_model_is_the_first_that_enumeration_finds(seed):
    rng, variables = random.Random(seed), z3.Bools("a b c d e f")
    clauses = [[(i, rng.random() < 0.7) for i in rng.sample(range(6), 2)] for _ in range(13)]
    solver = smt.solver("QF_FD", 10**6)
    solver.add([z3.Or([variables[i] == wanted for i, wanted in clause]) for clause in clauses])
    models = (
        list(values)
        for values in itertools.product((False, True), repeat=6)
        if all(any(values[i] == wanted for i, wanted in clause) for clause in clauses)
    )
    assert smt.least_model(solver, variables) == next(models, None)


def test_the_refreshes_do_not_depend_on_how_z3_searches(monkeypatch):
    made, graphs = smt.solver, set()
    for phase in ("always_false", "always_true", "random"):

        def steered(*args, phase=phase):
            solver = made(*args)
            solver.set(phase=phase)
            return solver

        monkeypatch.setattr(smt, "solver", steered)
        build = api.build(ROOT / "examples/ksa.mask", api.Options(strategy=api.Strategy.SNI))
        graphs.add(show_program(build.graph))
    assert len(graphs) == 1


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_in_a_destructor_is_not_lost():
    class Term:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def work():
        Term()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        work()
        with pytest.raises(KeyboardInterrupt):
            smt.deferred_interrupt()(work)()
    finally:
        signal.signal(signal.SIGINT, previous)


def test_nothing_else_makes_a_solver():
    files = (file for part in ("cli", "compiler", "verify") for file in (ROOT / part).rglob("*.py"))
    makers = ("z3.Solver", "z3.Optimize", "z3.Tactic", "z3.SimpleSolver")
    assert [f.name for f in files if any(m in f.read_text("utf-8") for m in makers)] == ["smt.py"]
