"""Gives a variable that starts as a bare number the type that its later use needs.

Such a variable is an `int` for as long as that works. Where it does not, the type that was needed
is noted and the body is elaborated again, as if the variable had been declared with it. So only a
body that would have been refused is read in a new way.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from maskc.compiler.frontend.draft.operands import Number, Operand, Ref
from maskc.compiler.frontend.draft.types import ArrayType, ScalarType, Type, is_untyped, unify
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError, Location

_Leaf = tuple[Location, tuple[str, ...]]
"""Where a variable is declared, and the path to one `int` in its type."""


class Widthless(InputError):
    """A statement needs the width of a variable that a later statement may give a type."""


class Inference:
    def __init__(self) -> None:
        self._active = False
        self._types: dict[_Leaf, ScalarType] = {}
        self._leaves: dict[ir.Buffer | ir.Value, _Leaf] = {}
        """The buffers of the variables that are still `int`s, and the values loaded from them."""
        self._uses: defaultdict[_Leaf, set[ScalarType]] = defaultdict(set)
        self._widthless: set[_Leaf] = set()
        self._postponed: InputError | None = None

    def settle(self, attempt: Callable[[], None]) -> None:
        """Repeats the attempt until it passes, or fails with nothing more learnt."""
        self._active = True
        while True:
            known = len(self._types)
            try:
                attempt()
            except InputError as error:
                self.postpone(error)
            failure, self._postponed = self._postponed, None
            if failure is None:
                return
            for leaf in self._widthless:
                if len(self._uses[leaf]) == 1:
                    self._types.setdefault(leaf, *self._uses[leaf])
            if len(self._types) == known:
                raise failure

    def postpone(self, error: InputError) -> None:
        """Fails this attempt, but lets it go on to learn more."""
        if not self._active:
            raise error
        self._postponed = self._postponed or error

    def has_learnt(self, at: Location) -> bool:
        return any(declared == at for declared, _ in self._types)

    def type_of(self, at: Location, type: Type, path: tuple[str, ...] = ()) -> Type:
        """The type of the variable declared at `at`, given the type of its first value."""
        if not is_untyped(type):
            return type
        if isinstance(type, ScalarType):
            return self._types.get((at, path), type)
        if isinstance(type, ArrayType):
            return replace(type, element=self.type_of(at, type.element, path))
        members = [replace(m, type=self.type_of(at, m.type, (*path, m.name))) for m in type.members]
        return replace(type, members=tuple(members))

    def declare(self, at: Location, variable: Operand) -> None:
        if isinstance(variable, Ref):
            for place, leaf in zip(variable.places, variable.type.leaves, strict=True):
                if leaf.type.untyped and place.buffer.table is None:
                    self._leaves.setdefault(place.buffer, (at, leaf.path))

    def loaded(self, value: ir.Value, buffer: ir.Buffer) -> None:
        if buffer in self._leaves:
            self._leaves[value] = self._leaves[buffer]

    def used_as(self, number: Number, type: ScalarType) -> None:
        """Notes a use as this type. Any `int` allows it, so it decides only for a variable that
        also needs a width."""
        if number.value in self._leaves:
            self._uses[self._leaves[number.value]].add(type)

    def needs_type(self, ref: Ref, type: Type) -> bool:
        """Notes that `ref` must have this type, and says whether a variable can take it."""
        common = unify(ref.type, type) if self._leaves and is_untyped(ref.type) else None
        found = False
        for place, leaf in zip(ref.places, common.leaves, strict=True) if common else ():
            if place.buffer in self._leaves and not leaf.type.untyped:
                self._types.setdefault(self._leaves[place.buffer], leaf.type)
                found = True
        return found

    def needs_width(self, held: ir.Buffer | ir.Value, error: InputError) -> InputError:
        """What to raise where an `int` stands and only a word can."""
        if held not in self._leaves:
            return error
        self._widthless.add(self._leaves[held])
        return Widthless(error.message, error.at, error.hint)
