"""The exported wrapper: it owns the pools, unpacks the arguments, and cleans up."""

from collections.abc import Iterator
from dataclasses import dataclass

from maskc.compiler.backends.c.unit import Unit
from maskc.compiler.backends.interface import Interface, Parameter, storage_type
from maskc.compiler.backends.names import Scope
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.types import Residue, Word, random_bytes, storage_bytes


@dataclass(frozen=True)
class Entry:
    prototype: str
    state: str
    status: str
    table: str
    pools: list[tuple[str, str, int]]
    """The name, element type and length of each pool's array."""
    pool_table: list[str]
    refusals: list[str]
    """Conditions on lengths and strides."""
    call: str
    results: list[tuple[str, int]]
    """What to zero after a failure."""


def entry(export: ir.Export, unit: Unit, interface: Interface) -> Entry:
    parameters, shares = interface.parameters(export), interface.shares
    # The runtime's own prefix keeps these apart from the parameters.
    state, status, table = (f"maskc_the_{name}" for name in ("state", "status", "pools"))
    scope = Scope(parameter.name for parameter in parameters)
    pools = {}
    for pool, capacity in sorted(export.pools.items()):
        element = Word(8 * random_bytes(Residue(pool)) if pool else 32)
        name = scope.unique(f"random_mod{pool}" if pool else "random_words")
        pools[pool] = (name, storage_type(element), max(1, -(-capacity // storage_bytes(element))))
    params = iter(export.function.params)
    args = [text for parameter in parameters for text in _unpack(parameter, params, shares)]
    args += [
        f"(uint32_t){p.stride} * {p.argument.fields[0].elements()}"
        for p in parameters
        if p.argument in export.strided().values()
    ]
    call = f"{unit.names[export.function]}({', '.join([f'&{state}', *args])})"
    return Entry(
        interface.prototype(export),
        state,
        status,
        table,
        list(pools.values()),
        [
            f"MASKC_POOL({pools[p][0]}, {export.first_fetch(p)})" if p in pools else "{0}"
            for p in unit.pools
        ],
        [text for parameter in parameters for text in _refusals(parameter, shares)],
        f"{status} = {call}" if export.function in unit.fallible else call,
        [(p.name, p.argument.size(shares)) for p in parameters if p.argument.access is Access.OUT],
    )


def _refusals(p: Parameter, shares: int) -> Iterator[str]:
    if p.length:
        yield f"{p.stride or p.length} > {p.argument.longest(shares)}"
    if p.stride:
        yield f"{p.length} > {p.stride}"
        yield f"{p.stride} & {p.argument.fields[0].granule - 1}"


def _unpack(
    parameter: Parameter, params: Iterator[ir.Value | ir.Buffer], shares: int
) -> Iterator[str]:
    argument = parameter.argument
    for field, offset in zip(argument.fields, argument.offsets(shares), strict=True):
        param = next(params)
        if isinstance(param, ir.Buffer):
            const = "const " if param.access is Access.IN else ""
            # Through an integer: a member is one flat buffer, whatever its declared shape.
            address = f"((uintptr_t){parameter.name} + {offset})" if offset else parameter.name
            if not argument.size(shares, length=0):
                address = f"MASKC_OR_EMPTY({parameter.name})"
            yield f"({const}{storage_type(param.type)} *){address}"
        elif isinstance(field.type, Word) and field.type.width < 8 * storage_bytes(field.type):
            yield f"{parameter.name} & {field.type.modulus - 1:#x}"
        else:
            yield parameter.name
    if parameter.length:
        next(params)
        yield f"(uint32_t){parameter.length}"
