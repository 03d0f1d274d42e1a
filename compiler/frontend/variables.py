"""`let`, `var` and assignment."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from maskc.compiler.frontend import calls, expressions, indexing, memory, names, scalars, types
from maskc.compiler.frontend import syntax as ast
from maskc.compiler.frontend.frames import Frame
from maskc.compiler.frontend.modules import Definition
from maskc.compiler.frontend.operands import (
    Fill,
    Operand,
    Record,
    Ref,
    Single,
    buffers,
    is_constant,
)
from maskc.compiler.frontend.types import RecordType, ScalarType, Type
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.source import InputError


@dataclass(frozen=True)
class BitTarget:
    """Some bits of a word in memory."""

    word: Ref
    bits: indexing.Bits

    @property
    def type(self) -> Type:
        return self.bits.type


def let(frame: Frame, node: ast.Let) -> None:
    type = names.resolve_type(frame, node.type) if node.type else None
    home = _home(frame, node.pattern)
    if type is None and isinstance(node.value, ast.StructValue):
        type = expressions.struct_type(frame, node.value, None)
    if type is None and home is not None and isinstance(node.value, ast.Call):
        # Only the call itself knows whether its result has the home's type.
        frame.enter(node.value)
        operand = calls.call(frame, node.value, None, home)
    elif type is None:
        operand = expressions.value(frame, node.value)
    elif home is not None and home.type == type:
        expressions.into(frame, node.value, operand := home)
    elif _is_built(node, type):
        expressions.into(frame, node.value, operand := _new(frame, node.pattern, type))
    else:
        operand = expressions.typed(frame, node.value, type)
    frame.scope.update(list(_bind(frame, node.pattern, operand, node.mutable)))


def _home(frame: Frame, pattern: ast.Node) -> Ref | None:
    """The part of the function's result in which all that the pattern binds will live."""
    if not isinstance(pattern, ast.Tuple):
        return frame.homes.get(pattern)
    homes = [frame.homes[item] for item in pattern.items if item in frame.homes]
    return _joined(homes, pattern) if homes and len(homes) == len(pattern.items) else None


def _joined(refs: list[Ref], pattern: ast.Tuple) -> Ref:
    type = types.tuple_of([ref.type for ref in refs], pattern.at)
    return Ref(type, tuple(place for ref in refs for place in ref.places))


def _is_built(node: ast.Let, type: Type) -> bool:
    """Whether the value is made anew, so that it may as well be made where it will live."""
    sized = not isinstance(type, ScalarType) and not types.is_unsized(type)
    made = isinstance(node.value, ast.Call) or node.mutable
    return sized and made and isinstance(node.pattern, ast.Name)


def _new(frame: Frame, name: ast.Node, type: Type) -> Ref:
    assert isinstance(name, ast.Name)
    return memory.allocate(frame.emitter(name), type, name.text)


def _bind(
    frame: Frame, pattern: ast.Node, operand: Operand, mutable: bool
) -> Iterator[tuple[str, Operand]]:
    if isinstance(pattern, ast.Tuple):
        for inner, part in zip(pattern.items, _unpack(frame, pattern, operand), strict=True):
            yield from _bind(frame, inner, part, mutable)
    elif isinstance(pattern, ast.Name) and pattern.text != "_":
        emit, home = frame.emitter(pattern), frame.homes.get(pattern)
        if home is not None and home.type == operand.type:
            memory.store(emit, home, operand)
            operand = replace(home, fresh=True)
        held = (variable if mutable else _immutable)(frame, pattern.text, operand)
        yield pattern.text, held


def _unpack(frame: Frame, pattern: ast.Tuple, operand: Operand) -> tuple[Operand, ...]:
    type, count = operand.type, len(pattern.items)
    if not isinstance(type, RecordType) or type.name or len(type.members) != count:
        message = f"this pattern has {count} parts, but the value is `{type}`"
        raise InputError(message, pattern.at, "write one name for each part of a tuple")
    return memory.members(frame.emit, operand)


def variable(frame: Frame, name: str, operand: Operand) -> Ref:
    emit = frame.emit
    if isinstance(operand, Ref) and operand.length is not None:
        hint = "give it a type with a length, like `[u8; 32]`"
        error = emit.error("the length of a variable must be known at compile time", hint)
        emit.demand([operand.length], error)
    if isinstance(operand, Ref) and operand.fresh:
        ref = _renamed(operand, name)
    else:
        ref = memory.allocate(emit, operand.type, name)
        memory.store(emit, ref, operand)
    frame.owners |= dict.fromkeys(buffers(ref), name)
    return replace(ref, mutable=True, fresh=False)


def _renamed(ref: Ref, name: str) -> Ref:
    for place, leaf in zip(ref.places, ref.type.leaves, strict=True):
        if place.buffer.access is Access.INOUT:
            place.buffer.name = "_".join((name, *leaf.path))
    return ref


def _immutable(frame: Frame, name: str, operand: Operand) -> Operand:
    emit = frame.emit
    operand = memory.read(emit, operand)
    if isinstance(operand, Single):
        return scalars.named(emit, operand, name)
    if isinstance(operand, Record) and isinstance(operand.type, RecordType):
        return replace(operand, items=tuple([_immutable(frame, name, x) for x in operand.items]))
    if isinstance(operand, Record | Fill):
        if types.is_untyped(operand.type) and is_constant(operand) and isinstance(operand, Fill):
            return operand
        operand = memory.in_memory(emit, operand, name)
    changing = {buffer for buffer in buffers(operand) if _may_change(frame, buffer)}
    held = memory.snapshot(emit, operand, changing)
    assert isinstance(held, Ref)
    return replace(_renamed(held, name) if held.fresh else held, mutable=False, fresh=False)


def _may_change(frame: Frame, buffer: ir.Buffer) -> bool:
    """Whether the buffer might be written while a `let` made now can still be read."""
    rest, owner = frame.rest, frame.owners.get(buffer)
    if owner is None:
        return False
    if rest is None:
        return True
    if rest.last_change is None:
        statements = enumerate(rest.statements)
        rest.last_change = {name: i for i, s in statements for name in changed(frame, s)}
    return rest.last_change.get(owner, -1) > rest.position


def changed(frame: Frame, statement: ast.Node) -> Iterator[str]:
    """The variables that it may assign to."""
    for node in ast.descendants(statement):
        if isinstance(node, ast.Assign):
            yield from _roots(node.target)
        elif isinstance(node, ast.Call):
            path = node.callee.base if isinstance(node.callee, ast.Generic) else node.callee
            function = names.function_named(frame.module, path)
            for param, arg in zip(function.params if function else (), node.args, strict=False):
                yield from _roots(arg) if param.inout else ()


def _roots(target: ast.Node) -> Iterator[str]:
    while isinstance(target, ast.Index | ast.Slice | ast.Member):
        target = target.base
    if isinstance(target, ast.Name):
        yield target.text
    elif isinstance(target, ast.Tuple):
        for item in target.items:
            yield from _roots(item)


def assign(frame: Frame, node: ast.Assign) -> None:
    if isinstance(node.target, ast.Tuple) and not node.operator:
        _assign_tuple(frame, node.target, node.value)
        return
    target = _target(frame, node.target)
    if node.operator:
        old = memory.single(frame.emitter(node.target), _read(frame, target))
        _write(frame, target, expressions.operate(frame, node, old, node.value, target.type))
    elif isinstance(target, Ref):
        expressions.into(frame, node.value, target)
    else:
        _write(frame, target, expressions.typed(frame, node.value, target.type))


def _assign_tuple(frame: Frame, pattern: ast.Tuple, value: ast.Node) -> None:
    nodes = [node for node in _leaves(pattern) if not _is_wildcard(node)]
    targets = {node: _target(frame, node) for node in nodes}
    parts_given = (targets.get(item) for item in pattern.items)
    refs = [ref for ref in parts_given if isinstance(ref, Ref) and ref.length is None]
    joined = _joined(refs, pattern) if len(refs) == len(pattern.items) else None
    if joined is not None and len(buffers(joined)) == len(joined.places):
        expressions.into(frame, value, joined)
        return
    operand = expressions.value(frame, value, joined.type if joined else None)
    emit, written = frame.emitter(pattern), set[ir.Buffer]()
    for target in targets.values():
        written |= buffers(target if isinstance(target, Ref) else target.word)
    parts = _parts(frame, pattern, operand)
    safe = [(targets[n], memory.snapshot(emit, x, written)) for n, x in parts if n in targets]
    for target, part in safe:
        _write(frame, target, part)


def _leaves(pattern: ast.Node) -> list[ast.Node]:
    if isinstance(pattern, ast.Tuple):
        return [leaf for item in pattern.items for leaf in _leaves(item)]
    return [pattern]


def _parts(frame: Frame, pattern: ast.Node, operand: Operand) -> list[tuple[ast.Node, Operand]]:
    if not isinstance(pattern, ast.Tuple):
        return [(pattern, operand)]
    pairs = zip(pattern.items, _unpack(frame, pattern, operand), strict=True)
    return [pair for item, part in pairs for pair in _parts(frame, item, part)]


def _is_wildcard(node: ast.Node) -> bool:
    return isinstance(node, ast.Name) and node.text == "_"


def _read(frame: Frame, target: Ref | BitTarget) -> Operand:
    if isinstance(target, Ref):
        return target
    word = memory.single(frame.emit, target.word)
    return scalars.extract(frame.emit, word, target.bits.low, target.bits.type)


def _write(frame: Frame, target: Ref | BitTarget, operand: Operand) -> None:
    emit = frame.emit
    if isinstance(target, BitTarget):
        bits = memory.single(emit, memory.coerce(emit, operand, target.type))
        operand = scalars.insert(emit, memory.single(emit, target.word), target.bits.low, bits)
        target = target.word
    memory.store(emit, target, operand)


def place(frame: Frame, node: ast.Node) -> Ref:
    """What an `inout` argument names."""
    target = _target(frame, node)
    if isinstance(target, BitTarget):
        hint = "copy them into a `var`, and assign them back after the call"
        raise InputError("some bits of a word cannot be an `inout` argument", node.at, hint)
    return target


def _target(frame: Frame, node: ast.Node) -> Ref | BitTarget:
    frame.enter(node)
    if isinstance(node, ast.Index | ast.Slice):
        base = _target(frame, node.base)
        if isinstance(base.type, ScalarType):
            return _bit_target(frame, node, base)
        found = indexing.select(frame, node, _read(frame, base))
    elif (meaning := names.find(frame, node)) is not None:
        if not (isinstance(meaning, Ref) and meaning.mutable):
            raise _immutable_error(node, isinstance(meaning, Definition))
        found = meaning
    elif isinstance(node, ast.Member):
        found = expressions.member(frame, node, _read(frame, _target(frame, node.base)))
    elif isinstance(node, ast.Name):
        raise names.unknown(frame, node, "variable")
    else:
        hint = "name a `var`, or an element, a slice or a field of one"
        raise InputError("this is a value, not a place that can change", node.at, hint)
    assert isinstance(found, Ref)
    return found


def _bit_target(frame: Frame, node: ast.Index | ast.Slice, base: Ref | BitTarget) -> BitTarget:
    assert isinstance(base.type, ScalarType)
    if base.type.untyped:
        hint = "declare the variable with a word type, like `var x: u32 = 0;`"
        raise InputError("cannot assign to the bits of an `int`", node.at, hint)
    bits = indexing.bit_range(frame, node, base.type)
    if isinstance(base, Ref):
        return BitTarget(base, bits)
    return BitTarget(base.word, replace(bits, low=frame.emit.plus(base.bits.low, bits.low)))


def _immutable_error(node: ast.Node, is_item: bool) -> InputError:
    name = node.text if isinstance(node, ast.Name) else getattr(node, "name", "")
    hint = f"declare it with `var`, make the parameter `inout`, or copy it: `var {name} = {name};`"
    if is_item:
        hint = "there are no global variables; copy it into a `var`"
    return InputError(f"`{name}` cannot change", node.at, hint)
