"""What all the functions of one program share: symbols, tables and the context's layout.

The context lies in the entry's frame, with pool 0 right above it. runtime/m4.S reads it too.
"""

import re
from dataclasses import dataclass, field
from functools import cache

from maskc.compiler.backends.m4asm.places import Places
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.codemap import Pool
from maskc.compiler.ir.resources import TRANSITIONS
from maskc.compiler.options import Leakage, Options

FAILURE, RNG, FLOOR, POOLS = 0, 4, 8, 12
"""The address of Entry.failure; the maskc_rng; sp for `fill`; then three words for each pool."""
LEFT, START, CAPACITY, POOL_SIZE = 0, 4, 8, 12


@dataclass(slots=True)
class Shared:
    options: Options
    symbols: dict[ir.Function, str] = field(default_factory=dict)
    tables: dict[ir.Buffer, str] = field(default_factory=dict)
    pools: dict[int, Pool] = field(default_factory=dict)
    with_context: set[ir.Function] = field(default_factory=set)
    exported: set[ir.Function] = field(default_factory=set)
    _contents: dict[object, str] = field(default_factory=dict)

    @property
    def places(self) -> Places:
        return _places(self.options.leakage if self.options.hardened else Leakage.VALUE)

    @property
    def context_size(self) -> int:
        return POOLS + POOL_SIZE * len(self.pools)

    def table(self, buffer: ir.Buffer) -> str:
        """Equal tables are one."""
        if buffer not in self.tables:
            symbol = _symbol("t", len(self._contents), buffer.name)
            self.tables[buffer] = self._contents.setdefault((buffer.type, buffer.table), symbol)
        return self.tables[buffer]


@cache
def _places(leakage: Leakage) -> Places:
    return Places(TRANSITIONS[leakage])


def _symbol(kind: str, number: int, name: str) -> str:
    """The dot keeps it apart from every C name."""
    return f"{kind}{number}.{re.sub(r'[^A-Za-z0-9]+', '_', name).strip('_')[:48]}"


def survey(program: ir.Program, options: Options) -> Shared:
    shared = Shared(options, exported={export.function for export in program.exports})
    moduli = {modulus for export in program.exports for modulus in export.pools}
    for number, function in enumerate(walk.functions(program)):
        shared.symbols[function] = _symbol("f", number, function.name)
        for s in walk.statements(function.body):
            if isinstance(s, ir.Reserve | ir.Check) or (
                isinstance(s, ir.Call) and s.function in shared.with_context
            ):
                shared.with_context.add(function)
                break
    for number, modulus in enumerate(sorted(moduli)):
        at = POOLS + POOL_SIZE * number
        shared.pools[modulus] = Pool(at + LEFT, at + START, f"maskc_m4_refill_{modulus}")
    return shared
