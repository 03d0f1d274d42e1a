"""A count of work, so that giving up does not depend on the machine."""

import time

_CLOCK_INTERVAL = 20_000


class Exhausted(Exception):
    """The budget or the time ran out; the argument says which."""


class Meter:
    """A step is roughly a microsecond of work."""

    def __init__(self, budget: int, deadline: float | None = None) -> None:
        self.steps = 0
        self._budget = budget
        self._deadline = deadline
        self._next_look = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps <= self._next_look:
            return
        if self.steps > self._budget:
            raise Exhausted(f"the budget of {self._budget:,} steps ran out")
        if self._deadline is not None and time.monotonic() > self._deadline:
            raise Exhausted("the time ran out")
        self._next_look = min(self._budget, self.steps + _CLOCK_INTERVAL)
