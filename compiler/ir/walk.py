"""Reading the IR: what a statement uses, defines and contains."""

from collections.abc import Iterable, Iterator

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, Argument
from maskc.compiler.ir.types import Kind

_NESTING = frozenset({ir.For, ir.Loop, ir.Group, ir.If})
_OPERATIONS = (ir.Compute, ir.Apply)
_TOUCHING = frozenset({ir.Load, ir.Store, ir.RefreshArray, ir.Call})


def children(statement: ir.Statement) -> tuple[ir.Block, ...]:
    if type(statement) not in _NESTING:
        return ()
    if isinstance(statement, ir.For | ir.Loop | ir.Group):
        return (statement.body,)
    assert isinstance(statement, ir.If)
    return (statement.then, statement.otherwise)


def statements(block: Iterable[ir.Statement]) -> Iterator[ir.Statement]:
    """Every statement, nested ones too, in program order."""
    for statement in block:
        yield statement
        if type(statement) in _NESTING:
            for child in children(statement):
                yield from statements(child)


def blocks(block: ir.Block) -> Iterator[ir.Block]:
    """This block and every block inside it."""
    yield block
    for statement in block:
        for child in children(statement):
            yield from blocks(child)


def defined(statement: ir.Statement) -> tuple[ir.Value, ...]:
    if isinstance(statement, _OPERATIONS):
        return statement.results
    if isinstance(statement, ir.Load | ir.Draw):
        return (statement.result,)
    if isinstance(statement, ir.For):
        return (statement.counter,)
    return ()


def _indices(*places: ir.Place) -> tuple[ir.Value, ...]:
    return tuple(place.index for place in places if place.index is not None)


def used(statement: ir.Statement) -> tuple[ir.Value, ...]:
    """The values that the statement itself reads, leaving out its nested blocks."""
    match statement:
        case ir.Compute() | ir.Apply():
            return statement.args
        case ir.Load():
            return _indices(statement.place)
        case ir.Store():
            return (statement.value, *_indices(statement.place))
        case ir.Call(args=args):
            places = (arg for arg in args if isinstance(arg, ir.Place))
            return (*(arg for arg in args if isinstance(arg, ir.Value)), *_indices(*places))
        case ir.For():
            return (statement.start, statement.stop)
        case ir.If() | ir.Check():
            return (statement.condition,)
        case ir.RefreshArray():
            return (statement.length,)
        case ir.Group(index=ir.Value() as index):
            return (index,)
    return ()


def accesses(statement: ir.Statement) -> Iterator[tuple[ir.Buffer, Access]]:
    """The buffers that the statement itself reads (IN), writes (OUT) or may do both to."""
    match statement:
        case ir.Load():
            yield statement.place.buffer, Access.IN
        case ir.Store():
            yield statement.place.buffer, Access.OUT
        case ir.RefreshArray():
            yield statement.source, Access.IN
            yield statement.target, Access.OUT
        case ir.Call():
            params = (p for p in statement.function.params if isinstance(p, ir.Buffer))
            places = (arg for arg in statement.args if isinstance(arg, ir.Place))
            # Only the runtime passes a buffer by its address, and its own are all INOUT.
            for param, place in zip(params, places, strict=False):
                yield place.buffer, param.access


def written(block: Iterable[ir.Statement]) -> set[ir.Buffer]:
    return _accessed(block, other_than=Access.IN)


def read(block: Iterable[ir.Statement]) -> set[ir.Buffer]:
    return _accessed(block, other_than=Access.OUT)


def _accessed(block: Iterable[ir.Statement], other_than: Access) -> set[ir.Buffer]:
    touching = (s for s in statements(block) if type(s) in _TOUCHING)
    return {b for s in touching for b, access in accesses(s) if access is not other_than}


def free(block: ir.Block) -> list[ir.Value | ir.Buffer]:
    """What the statements use and do not define, in order of appearance."""
    found: dict[ir.Value | ir.Buffer, None] = {}
    inside: set[ir.Value | ir.Buffer] = set()
    for s in statements(block):
        found |= {value: None for value in used(s) if not isinstance(value, ir.Const)}
        found |= {buffer: None for buffer, _ in accesses(s) if buffer.table is None}
        inside.update((s.buffer,) if isinstance(s, ir.Declare) else defined(s))
    return [item for item in found if item not in inside]


def reachable(roots: Iterable[ir.Function]) -> list[ir.Function]:
    """The roots and all that they call, each once, callees first."""
    seen: set[ir.Function] = set()
    ordered: list[ir.Function] = []

    def visit(function: ir.Function) -> None:
        if function not in seen:
            seen.add(function)
            for statement in statements(function.body):
                if isinstance(statement, ir.Call):
                    visit(statement.function)
            ordered.append(function)

    for root in roots:
        visit(root)
    return ordered


def has_public_data(export: ir.Export, besides: Argument) -> bool:
    """Whether a public value may depend on an argument other than this one. A length is such a
    value, and so is what a leaf reveals."""
    inputs = [argument for argument in export.arguments if argument.access is not Access.OUT]
    others = [field for argument in inputs if argument is not besides for field in argument.fields]
    reached = (s for function in reachable([export.function]) for s in statements(function.body))
    return bool(others) and (
        any(argument.unsized for argument in inputs)
        or any(field.kind is Kind.PUBLIC for field in others)
        or any(not r.secret for s in reached if isinstance(s, ir.Apply) for r in s.results)
    )


def functions(program: ir.Program) -> list[ir.Function]:
    return reachable(export.function for export in program.exports)
