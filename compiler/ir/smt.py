"""The one way to run z3: within a budget of steps, and without losing a Ctrl-C.

Code that is written out may depend on whether a formula is satisfiable, and never on the model
that z3 happens to find: `least_model` gives the same one for any search.
"""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def solver(logic: str, steps: int, context: Any = None) -> Any:
    """`steps` bounds each `check`, so it gives up at the same point on every machine."""
    import z3  # Takes a tenth of a second, and most runs do not need it.

    made = z3.SolverFor(logic, ctx=context)
    # z3's own handler would turn Ctrl-C into the answer `unknown`.
    made.set(rlimit=steps, ctrl_c=False)
    return made


@contextmanager
def deferred_interrupt() -> Iterator[None]:
    """Decorates a function that holds z3 terms. Python drops a KeyboardInterrupt that arrives in
    one of their destructors, so the signal waits until the function has returned."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received = []
    previous = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if received:
            signal.raise_signal(signal.SIGINT)


def least_model(solver: Any, variables: Sequence[Any]) -> list[bool] | None:
    """The first values of these Booleans that satisfy the solver, in lexicographic order.

    None if there are none, or if a budget runs out. The solver keeps them as constraints.
    """
    import z3

    if solver.check() != z3.sat:
        return None
    model, values = solver.model(), []
    for variable in variables:
        value = z3.is_true(model.eval(variable, model_completion=True))
        if value and (answer := solver.check(z3.Not(variable))) != z3.unsat:
            if answer != z3.sat:
                return None
            model, value = solver.model(), False
        solver.add(variable if value else z3.Not(variable))
        values.append(value)
    return values
