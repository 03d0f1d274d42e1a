"""What is modelled to leak: the one table for the backend, the checker and the simulator."""

from enum import Enum

from maskc.compiler.options import Leakage


class Resource(Enum):
    """A place that holds one value at a time, and shows the old and the new one when it changes."""

    REGISTER = "register"
    """Each of `Core.registers`."""
    MEMORY = "memory"
    """Each byte."""
    BUS = "bus"
    """One for loads and stores."""
    LATCH_A = "latch a"
    LATCH_B = "latch b"
    READ_BUS = "read bus"
    WRITE_BUS = "write bus"
    RESULT = "result latch"
    FLAGS = "flags"


class Route(Enum):
    """How an instruction uses a value, which decides the places that it passes through. An
    immediate has no route."""

    FIRST = "first"
    SECOND = "second"
    """The source registers of an operation on two values, unshifted."""
    SOLE = "sole"
    """The source register of a move, a shift by a constant, or another operation on one value."""
    ADDEND = "addend"
    """A further source register, such as the accumulator of a multiplication."""
    RESULT = "result"
    BY_PRODUCT = "by-product"
    """What a comparison discards, or the upper half of a long product."""
    ALL_FLAGS = "all flags"
    SOME_FLAGS = "some flags"
    LOADED = "loaded"
    STORED = "stored"
    """The datum, zero-extended."""
    REPLACED = "replaced"
    """The old content of a load's destination."""
    WORD_READ = "word read"
    WORD_WRITTEN = "word written"
    """The aligned word around a narrow datum."""
    STRAY_FIRST = "stray first"
    STRAY_SECOND = "stray second"
    """On RISC-V: the register that an immediate's bits select on a read port."""


SURE, DOUBTFUL = True, False
"""On a doubtful route a value may enter the place or leave it alone. So it must be able to follow
what is there, and what comes next must be able to follow both: it may leak, and never clears."""

Model = dict[Resource, dict[Route, bool]]
"""The places whose transitions show, and the routes that lead to each. Any write reaches a
register or memory."""

_TRANSITION: Model = {
    Resource.REGISTER: {},
    Resource.MEMORY: {},
    Resource.BUS: {Route.LOADED: SURE, Route.STORED: SURE},
}
_DATA = dict.fromkeys((Route.LOADED, Route.STORED), DOUBTFUL)
_ANY_PORT = _DATA | dict.fromkeys((Route.SOLE, Route.ADDEND), DOUBTFUL)
_STRAY = {Route.STRAY_SECOND: DOUBTFUL}
"""Ibex's write bus shows that port in every cycle, rotated by the low bits of a sum with the
other operand. So the stray register must suit the result as well."""
_READS = {Route.LOADED: SURE, Route.WORD_READ: DOUBTFUL}
_WRITES = {Route.STORED: SURE, Route.WORD_WRITTEN: DOUBTFUL}

TRANSITIONS: dict[Leakage, Model] = {
    Leakage.VALUE: {},
    Leakage.TRANSITION: _TRANSITION,
    Leakage.LATCH: {
        **_TRANSITION,
        Resource.LATCH_A: {Route.FIRST: SURE, Route.SOLE: SURE},
        Resource.LATCH_B: {Route.SECOND: SURE},
    },
    Leakage.PIPELINE: {
        **_TRANSITION,
        Resource.BUS: _READS | _WRITES,
        Resource.LATCH_A: {Route.FIRST: SURE, Route.STRAY_FIRST: DOUBTFUL, **_ANY_PORT},
        Resource.LATCH_B: {Route.SECOND: SURE, Route.REPLACED: DOUBTFUL, **_ANY_PORT, **_STRAY},
        Resource.READ_BUS: _READS,
        Resource.WRITE_BUS: _WRITES,
        Resource.RESULT: {Route.RESULT: SURE, Route.BY_PRODUCT: DOUBTFUL, **_DATA, **_STRAY},
        Resource.FLAGS: {Route.ALL_FLAGS: SURE, Route.SOME_FLAGS: DOUBTFUL},
    },
}

PASSING = tuple(r for r in Resource if r not in (Resource.REGISTER, Resource.MEMORY))
"""The places that values only pass through."""

Reached = dict[Route, list[tuple[Resource, bool]]]


def reached(model: Model) -> Reached:
    """For each route, the places that it leads to, and whether surely."""
    return {
        route: [(place, routes[route]) for place, routes in model.items() if route in routes]
        for route in Route
    }
