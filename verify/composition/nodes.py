"""What each statement of the gadget graph is to the calculus: its wires, and its row."""

from collections.abc import Iterable
from typing import NamedTuple

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.types import Claim, Kind

Wire = ir.Value | ir.Buffer


class Node(NamedTuple):
    """A share-wise node has the row of PINI."""

    row: Claim
    name: str
    inputs: tuple[Wire, ...]
    outputs: tuple[Wire, ...]
    kept: tuple[Wire, ...] = ()
    """The outputs that may also still hold what they held before."""


def wires(items: Iterable[Wire]) -> tuple[Wire, ...]:
    return tuple(item for item in items if item.kind is not Kind.PUBLIC)


def span(apply: ir.Apply) -> range:
    """The share indices that a leaf runs on."""
    ranges = [value.shares for value in (*apply.args, *apply.results) if value.secret]
    return range(
        min((r.start for r in ranges), default=0), max((r.stop for r in ranges), default=0)
    )


def is_refresh(gadget: ir.Gadget) -> bool:
    """SNI from one sharing to one sharing, which makes it MIMO-SNI and PINI too."""
    inputs = sum(port.kind is not Kind.PUBLIC for port in gadget.inputs)
    outputs = sum(port.kind is not Kind.PUBLIC for port in gadget.outputs)
    return gadget.claim in (Claim.SNI, Claim.MIMO_SNI) and inputs == outputs == 1


def leaf(apply: ir.Apply, shares: int) -> Node:
    """A leaf with a public output has its claim given that output, and so the same row.

    On only some of the indices, the order allows more probes than the leaf was proved for. Those
    are answered from all of its shares, so it no longer stops the demands on its outputs.
    """
    gadget, row = apply.gadget, apply.gadget.claim
    if len(span(apply)) < shares:
        row = Claim.PINI if row in (Claim.PINI, Claim.MIMO_SNI) or is_refresh(gadget) else Claim.NI
    return Node(row, f"`{gadget.name}`", wires(apply.args), wires(apply.results))


def store(s: ir.Store) -> Node:
    target = wires([s.place.buffer])
    kept = () if s.place.buffer.length == s.span else target
    return Node(Claim.PINI, "this store", wires([s.value]), target, kept)


def sealed_buffers(s: ir.Call) -> tuple[ir.Buffer, ir.Buffer]:
    """The target and the source of the one refresh that a sealed function is."""
    places = [arg for arg in s.args if isinstance(arg, ir.Place)]
    return places[0].buffer, places[-1].buffer


def call(s: ir.Call, row: Claim) -> Node:
    inputs: list[Wire] = []
    outputs: list[Wire] = []
    kept: list[Wire] = []
    for position, (param, arg) in enumerate(zip(s.function.params, s.args, strict=True)):
        if isinstance(arg, ir.Value):
            inputs.append(arg)
        elif isinstance(param, ir.Buffer):
            if param.access is not Access.OUT:
                inputs.append(arg.buffer)
            if param.access is not Access.IN:
                outputs.append(arg.buffer)
                if not _covers(s, position, param, arg):
                    kept.append(arg.buffer)
    return Node(row, f"`{s.function.name}`", wires(inputs), wires(outputs), wires(kept))


def _covers(s: ir.Call, position: int, param: ir.Buffer, arg: ir.Place) -> bool:
    length = param.length
    if length is None and isinstance(given := s.args[position + 1], ir.Const):
        length = given.bits
    return length is not None and length == arg.buffer.length
