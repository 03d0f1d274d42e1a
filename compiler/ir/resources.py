"""What is modelled to leak on the Cortex-M4: the one table for backend, checker and simulator."""

from enum import Enum

from maskc.compiler.options import Leakage

REGISTERS = (*(f"r{number}" for number in range(13)), "lr")
"""The registers that may hold a secret. sp, pc and the flags are not modelled."""


class Resource(Enum):
    """A place that holds one value at a time, and shows the old and the new one when it changes."""

    REGISTER = "register"
    """Each of REGISTERS."""
    MEMORY = "memory"
    """Each byte."""
    BUS = "bus"
    """One for loads and stores. It keeps the last datum moved, zero-extended."""
    LATCH_A = "latch a"
    """The first source register of the last data-processing instruction that had one, unshifted.
    Immediates, accumulators, loads, stores and branches leave both latches as they are."""
    LATCH_B = "latch b"
    """Likewise, the second source register."""


_STORAGE = (Resource.REGISTER, Resource.MEMORY, Resource.BUS)

TRANSITIONS: dict[Leakage, tuple[Resource, ...]] = {
    Leakage.VALUE: (),
    Leakage.TRANSITION: _STORAGE,
    Leakage.LATCH: (*_STORAGE, Resource.LATCH_A, Resource.LATCH_B),
}
"""The resources whose transitions each model shows."""
