"""The state of elaboration: of a whole spec, and of one function's body."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from functools import partial

from maskc.compiler.frontend import limits
from maskc.compiler.frontend.diagnostics import Collector
from maskc.compiler.frontend.draft import memory
from maskc.compiler.frontend.draft.coercion import coerce
from maskc.compiler.frontend.draft.comptime import Evaluator
from maskc.compiler.frontend.draft.emitter import Emitter, Tables
from maskc.compiler.frontend.draft.hooks import Hooks
from maskc.compiler.frontend.draft.operands import Operand, Ref, Single, inputs, known
from maskc.compiler.frontend.draft.types import GenericValue, Type
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.index import Index
from maskc.compiler.frontend.resolve.modules import Definition, Module
from maskc.compiler.frontend.secrecy.functions import Specialiser
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.options import Options

Binding = Operand | Type


class Mode(Enum):
    """What code is elaborated for. The value is part of its functions' names."""

    RUN = ""
    EXACT = "exact"
    LEAF = "leaf"
    SHAREWISE = "share"


@dataclass(frozen=True)
class Signature:
    """One instance of a function, but for secrecy."""

    module: Module
    node: ast.Function
    generics: tuple[GenericValue, ...]
    params: tuple[Type, ...]
    fixed: tuple[Single | None, ...]
    """For each parameter, the constant for which the function is specialised."""
    result: Type


@dataclass
class Needs:
    """The parameters whose value, or length, a function's body wants at compile time."""

    required: dict[int, InputError] = field(default_factory=dict)
    wished: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Walker:
    """The entry points of elaborate/, as callbacks for the modules that it imports."""

    reference: Callable[[Frame, ast.Node, Type | None], Operand]
    into: Callable[[Frame, ast.Node, Ref], None]
    statement: Callable[[Frame, ast.Node], None]
    body: Callable[[Frame, ast.Function], None]


class Session:
    """All that is elaborated under one set of options."""

    def __init__(self, options: Options, walker: Walker, hooks: Hooks | None = None) -> None:
        self.options, self.walker, self.hooks = options, walker, hooks
        self.index: Index | None = None
        self.exports: set[ast.Function] = set()
        """Those of the spec's own module."""
        self.failures: tuple[str, ...] = ()
        """The names that a `fail` carries in any module."""
        self.tables = Tables()
        self.evaluator = Evaluator()
        self.names: set[str] = set()
        self.gadgets: dict[Signature, ir.Gadget] = {}
        self.constants: dict[tuple[Definition, int], Operand] = {}
        self.types: dict[tuple[Definition, tuple[GenericValue, ...], int], Type] = {}
        self.expressions = 0
        self._contexts: dict[tuple[Mode, int], Context] = {}
        self._defining: list[Definition] = []
        self._cycles: dict[frozenset[Definition], InputError] = {}

    def context(self, mode: Mode = Mode.RUN, shares: int | None = None) -> Context:
        key = mode, shares or self.options.shares
        if key not in self._contexts:
            watch = self.index.watch if self.index else None
            specialiser = Specialiser(self.names, mode is Mode.LEAF, watch)
            self._contexts[key] = Context(self, *key, specialiser)
        return self._contexts[key]

    @contextmanager
    def task(self) -> Iterator[None]:
        """Surrounds each request from outside the frontend. The limits hold for each."""
        self.expressions = 0
        with limits.deep_recursion():
            yield

    @contextmanager
    def defining(self, definition: Definition, at: Location) -> Iterator[None]:
        """Guards the evaluation of a constant or a type against a cycle."""
        if definition in self._defining:
            cycle = [*self._defining[self._defining.index(definition) :], definition]
            names = " -> ".join(link.node.name for link in cycle)
            message = f"`{definition.node.name}` depends on itself: {names}"
            error = InputError(message, at, "break the cycle")
            # One error for each cycle, whichever of its items is met first.
            raise self._cycles.setdefault(frozenset(cycle), error)
        self._defining.append(definition)
        try:
            yield
        finally:
            self._defining.pop()


@dataclass(eq=False)
class Context:
    session: Session
    mode: Mode
    shares: int
    specialiser: Specialiser
    drafts: dict[Signature, ir.Function] = field(default_factory=dict)
    refused: dict[Signature, InputError] = field(default_factory=dict)
    needs: dict[tuple[Module, ast.Function, tuple[GenericValue, ...]], Needs] = field(
        default_factory=dict
    )
    active: list[Signature] = field(default_factory=list)
    """The functions being elaborated, outermost first."""
    folded: dict[tuple[Signature, tuple[Operand, ...]], Operand | None] = field(
        default_factory=dict
    )

    @property
    def exact(self) -> Context:
        return self.session.context(Mode.EXACT, self.shares)


@dataclass
class Rest:
    """What follows the current statement in its block."""

    statements: tuple[ast.Node, ...]
    position: int = 0
    last_change: dict[str, int] | None = None
    """The last statement that may change each variable; worked out when first needed."""


@dataclass(frozen=True)
class Apart:
    """The `apart(...)` whose operand is being elaborated."""

    outside: ChainMap[str, Binding]
    """The variables that it reads through a barrier."""
    zero: ir.Value


@dataclass
class Recovery:
    """A body has an error, and is walked once more to find its others."""

    errors: Collector
    poisoned: list[Operand] = field(default_factory=list)
    """The variables whose type is in doubt. A statement that names one is passed over."""


class Diverged(Exception):
    """Control does not reach the code that would follow."""


@contextmanager
def must_end(node: ast.Node) -> Iterator[None]:
    """Surrounds an expression whose value is needed at compile time."""
    try:
        yield
    except Diverged:
        hint = "check the constants that lead to its `fail`, its jump or its endless loop"
        raise InputError("at compile time, this never gives a value", node.at, hint) from None


class Frame:
    """One body, or one constant, while it is elaborated.

    A *hint* is the type that the context of an expression would like, if it has one.
    """

    def __init__(
        self,
        context: Context,
        module: Module,
        at: Location,
        names: dict[str, Binding] | None = None,
    ) -> None:
        self.context, self.module = context, module
        self.emit = Emitter(context.session.tables, at, context.mode is Mode.EXACT)
        self.emit.in_gadget = context.mode in (Mode.LEAF, Mode.SHAREWISE)
        self.scope: ChainMap[str, Binding] = ChainMap(dict(names or {}))
        self.enclosing: Frame | None = None
        """For the value of a `const` statement, the function around it."""
        self.result: Ref | None = None
        self.homes: dict[ast.Node, Ref] = {}
        """The variables that are returned, and so live in the result from the start."""
        self.owners: dict[ir.Buffer, str] = {}
        """The variable through which each buffer can change."""
        self.rest: Rest | None = None
        self.apart: Apart | None = None
        self.recovery: Recovery | None = None
        self.testing = False
        """In the body of a `test`, where `assert` holds at run time."""
        self.expressions = 0
        """Those elaborated here, without the bodies of callees."""
        self.loops = 0
        self.unrolled: set[ast.For] = set()
        self._walker, self._at = context.session.walker, at
        if index := context.session.index:
            self.emit.on_add = partial(index.anchor, at)

    def note(self, at: Location, operand: Operand) -> None:
        """Tells an editor what the name at this place stands for."""
        if index := self.context.session.index:
            index.note(self._at, at, operand)

    def reference(self, node: ast.Node, hint: Type | None = None) -> Operand:
        """As `value`, but a scalar in memory is left there."""
        return self._walker.reference(self, node, hint)

    def value(self, node: ast.Node, hint: Type | None = None) -> Operand:
        operand = self.reference(node, hint)
        return memory.read(self.emitter(node), operand)

    def scalar(self, node: ast.Node, hint: Type | None = None) -> Single:
        operand = self.reference(node, hint)
        return memory.single(self.emitter(node), operand)

    def typed(self, node: ast.Node, type: Type) -> Operand:
        operand = self.reference(node, type)
        return coerce(self.emitter(node), operand, type)

    def trial(self, node: ast.Node, hint: Type | None = None) -> Operand:
        """As `value`, but its code is dropped: only the type and the length are of use."""
        with self.emit.into([]), must_end(node):
            return self.value(node, hint)

    def integer(self, node: ast.Node, what: str) -> int:
        """A number that has to be known at compile time."""
        with must_end(node):
            return self.require_known(node, self.scalar(node), what)

    def require_known(self, node: ast.Node, number: Single, what: str) -> int:
        if (fixed := known(number)) is None:
            hint = "make it depend only on constants, generics and the counters of loops"
            error = InputError(f"{what} must be known at compile time", node.at, hint)
            self.emit.demand(inputs(number), error)
        return fixed

    def into(self, node: ast.Node, target: Ref) -> None:
        """Stores the expression's value, building it in place where that is safe."""
        self._walker.into(self, node, target)

    def statement(self, node: ast.Node) -> None:
        self._walker.statement(self, node)

    def body(self, node: ast.Function) -> None:
        self._walker.body(self, node)

    def enter(self, node: ast.Node) -> None:
        self.emit.at = node.at
        self.expressions += 1
        self.context.session.expressions += 1
        if self.context.session.expressions > limits.EXPRESSIONS:
            raise limits.too_many_expressions(node.at)

    def emitter(self, node: ast.Node) -> Emitter:
        """The emitter, now pointing at this node."""
        self.emit.at = node.at
        return self.emit

    @contextmanager
    def scoped(self) -> Iterator[None]:
        outer = self.scope
        self.scope = outer.new_child()
        try:
            yield
        finally:
            self.scope = outer

    def binding(self, name: str) -> Binding | None:
        if name in self.scope:
            return self.scope[name]
        return self.enclosing.binding(name) if self.enclosing else None
