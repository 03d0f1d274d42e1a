"""runtime/m4.S, set up for one program."""

from collections.abc import Iterator
from importlib import resources

from maskc.compiler.backends.m4asm import context
from maskc.compiler.backends.m4asm.code import WORD
from maskc.compiler.backends.m4asm.context import Shared
from maskc.compiler.ir.codemap import FAIL, WIPE
from maskc.compiler.ir.types import Residue, random_bytes

FIRST_FILL = "maskc_m4_first_fill"
_SAVED = 56
_CANDIDATES = 256
"""Bytes of stack: for the registers during a refill, and for the candidates for residues."""
_TRIES = 128
"""Each fails with a probability of at most one half."""


def refill_stack(modulus: int) -> int:
    return _SAVED + (WORD + _CANDIDATES if modulus else 0)


def symbols(shared: Shared) -> tuple[str, ...]:
    first = [FIRST_FILL] if 0 in shared.pools else []
    return (WIPE, FAIL, *first, *(pool.refill for pool in shared.pools.values()))


def text(shared: Shared) -> Iterator[str]:
    settings = {
        "HARDENED": int(shared.options.hardened),
        "ORDER": shared.options.order,
        "CANDIDATES": _CANDIDATES,
        "TRIES": _TRIES,
    }
    for name in ("FAILURE", "RNG", "FLOOR", "LEFT", "START", "CAPACITY"):
        settings[name] = getattr(context, name)
    yield from (f"\t.set .L{name}, {number}" for name, number in settings.items())
    yield ""
    yield resources.files("maskc.runtime").joinpath("m4.S").read_text(encoding="utf-8")
    for modulus, pool in shared.pools.items():
        if modulus:
            yield f"\tresidue_pool {pool.refill}, {pool.left}, {modulus}, {_sampling(modulus)}"
        else:
            yield f"\tbyte_pool {pool.refill}, {pool.left}"
    yield ""


def _sampling(modulus: int) -> str:
    """The bytes of a residue and of a candidate, and what `candidate` wants in r3."""
    residue = Residue(modulus)
    size = random_bytes(residue)
    width = max(size, 2)
    if width == 8:
        bound = (1 << residue.width - 32) - 1
    else:
        bits = 8 * width
        bound = ((1 << bits) // modulus * modulus - 1) << 32 - bits
    return f"{size}, {width}, {bound}"
