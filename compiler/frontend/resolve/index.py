"""What an editor is told of the names in a spec: their types, and why each is secret."""

from collections import defaultdict
from dataclasses import dataclass, field

from maskc.compiler.frontend.draft.operands import Operand, Ref, Single, atoms, inputs, known
from maskc.compiler.frontend.draft.types import Type
from maskc.compiler.frontend.secrecy.flow import Flow
from maskc.compiler.frontend.secrecy.refusals import Cause
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import Location


@dataclass
class Entry:
    """One name, over all instances of its function."""

    types: dict[Type, None] = field(default_factory=dict)
    numbers: set[int | None] = field(default_factory=set)
    """Its values, with None for one that is not a known scalar."""
    public: bool = False
    secret: dict[tuple[str, ...], Cause | None] = field(default_factory=dict)
    """The fields that are secret in some instance. Both are empty until an export reaches it."""


class Index:
    """A name's secrecy is read before the next statement that its draft is given."""

    def __init__(self) -> None:
        self.entries: defaultdict[Location, Entry] = defaultdict(Entry)
        self._waiting: defaultdict[Location, list[tuple[Entry, Operand]]] = defaultdict(list)
        self._anchored: dict[ir.Statement, list[tuple[Entry, Operand]]] = {}

    def note(self, owner: Location, at: Location, operand: Operand) -> None:
        """`owner` is where the function is declared."""
        entry = self.entries[at]
        entry.types[operand.type] = None
        entry.numbers.add(known(operand))
        self._waiting[owner].append((entry, operand))

    def anchor(self, owner: Location, statement: ir.Statement) -> None:
        if waiting := self._waiting.pop(owner, None):
            self._anchored[statement] = waiting

    def watch(self, flow: Flow, point: ir.Statement | ir.Function) -> None:
        if isinstance(point, ir.Function):
            noted = self._waiting[point.at]
        else:
            noted = self._anchored.get(point, [])
        for entry, operand in noted:
            secret = _secret_parts(flow, operand)
            if secret is not None:
                entry.public |= not secret
                entry.secret |= secret


def _secret_parts(flow: Flow, operand: Operand) -> dict[tuple[str, ...], Cause | None] | None:
    """None if the operand belongs to another instance."""
    found: dict[tuple[str, ...], Cause | None] = {}
    for atom in atoms(operand):
        if isinstance(atom, Ref):
            for place, leaf in zip(atom.places, atom.type.leaves, strict=True):
                if place.buffer.table is None and not flow.twins.bit(place.buffer) & flow.live:
                    return None
                if flow.is_secret(place.buffer):
                    found[leaf.path if atom is operand else ()] = flow.causes.get(place.buffer)
        elif isinstance(atom, Single):
            for value in inputs(atom):
                if not isinstance(value, ir.Const) and value not in flow.values:
                    return None
                if flow.get(value).secret:
                    found[()] = flow.causes.get(flow.get(value))
    return found
