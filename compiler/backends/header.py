"""The header of a compiled spec, for either target."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from textwrap import wrap

from maskc.compiler.backends.interface import Interface, Parameter, storage_type
from maskc.compiler.backends.render import render
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, Field
from maskc.compiler.ir.types import Claim, Kind, Residue, storage_bytes
from maskc.compiler.options import Target

_COLUMNS = 96


@dataclass(frozen=True)
class _Helpers:
    """The three functions for one secret type."""

    description: str
    c_type: str
    sharing: str
    """The initialiser of a maskc_sharing."""
    share: str
    refresh: str
    recombine: str
    narrow: bool


def header(
    program: ir.Program,
    interface: Interface,
    target: Target,
    stack: Mapping[str, int],
) -> str:
    names = interface.names
    notes = [line for note in program.notes for line in wrap(note, _COLUMNS) or [""]]
    return render(
        "header.h.j2",
        notes=notes,
        guard=f"{names.prefix}{re.sub('[^A-Za-z0-9]', _escape, names.stem)}_INCLUDED",
        interface=interface,
        describe=_describe,
        exports=[
            (_documentation(e, interface, target, stack[e.name]), interface.prototype(e))
            for e in program.exports
        ],
        padded=any(f.padded for e in program.exports for a in e.arguments for f in a.fields),
        helpers=_helpers(program, interface),
    )


def _escape(match: re.Match[str]) -> str:
    return f"x{ord(match[0]):x}"


def _describe(field: Field) -> str:
    """As the spec writes it."""
    text = f"i{field.type.width}" if field.signed else str(field.type)
    for size in reversed(field.shape):
        text = f"[{text}; {size}]"
    if field.unsized:
        text = f"[{text}]"
    if field.kind is Kind.PUBLIC:
        return f"public {text}"
    return f"secret {text}, {_sharing(field)}"


def _sharing(field: Field) -> str:
    if isinstance(field.type, Residue):
        return f"additive shares in [0, {field.type.modulus})"
    return f"additive shares mod 2^{field.type.width}" if field.additive else "Boolean shares"


def _layout(parameter: Parameter) -> str:
    argument = parameter.argument
    text = argument.struct or _describe(argument.fields[0])
    if parameter.length and argument.fields[0].kind is not Kind.PUBLIC:
        text += f"; each share has {parameter.length} elements"
    if parameter.stride:
        text += f", and {parameter.stride} is a multiple of {argument.fields[0].granule}"
    return f"{argument.access.value:5} {parameter.name}: {text}"


def _claim(export: ir.Export, order: int) -> str:
    if order == 0:
        return "Not masked."
    claim = f"Claim: {export.claim.value.upper().replace('_', '-')} at order {order}."
    secrets = [
        field
        for argument in export.arguments
        for field in argument.fields
        if argument.access is not Access.OUT and field.kind is not Kind.PUBLIC
    ]
    if not secrets:
        return claim
    if export.claim in (Claim.PINI, Claim.MIMO_SNI):
        indices = "one share index" if order == 1 else f"{order} share indices"
        return f"{claim} Any {indices}, across all parameters, must be independent of the secrets."
    return f"{claim} Each secret parameter must be shared independently of the others."


def _documentation(
    export: ir.Export, interface: Interface, target: Target, stack: int
) -> list[str]:
    bound = (
        f"Stack: at most {stack} bytes, and what `fill` needs."
        if target.core
        else f"Stack: at most {stack} bytes by estimate, if optimised, and what `fill` needs."
    )
    return [
        export.name,
        *(f"  {_layout(parameter)}" for parameter in interface.parameters(export)),
        *wrap(_claim(export, interface.shares - 1), _COLUMNS),
        bound,
    ]


def _helpers(program: ir.Program, interface: Interface) -> list[_Helpers]:
    found: dict[str, _Helpers] = {}
    for field in (f for e in program.exports for a in e.arguments for f in a.fields):
        scalar, additive = field.type, field.additive
        modulus = scalar.modulus if isinstance(scalar, Residue) else 0
        suffix = f"mod{modulus}" if modulus else f"{'arith_' if additive else ''}u{scalar.width}"
        if field.kind is Kind.PUBLIC or suffix in found:
            continue
        sharing = (interface.shares, storage_bytes(scalar), scalar.width, int(additive), modulus)
        share, refresh, recombine = (
            interface.scope.unique(f"{interface.names.prefix}{action}_{suffix}")
            for action in ("share", "refresh", "recombine")
        )
        found[suffix] = _Helpers(
            f"{scalar}, {_sharing(field)}",
            storage_type(scalar),
            ", ".join(map(str, sharing)),
            share,
            refresh,
            recombine,
            field.limb_bytes < 4,
        )
    return list(found.values())
