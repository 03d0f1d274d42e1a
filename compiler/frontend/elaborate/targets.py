"""What an assignment or an `inout` argument names."""

from dataclasses import dataclass, replace

from maskc.compiler.frontend.draft import memory, operators, stores
from maskc.compiler.frontend.draft.coercion import coerce
from maskc.compiler.frontend.draft.operands import Operand, Ref
from maskc.compiler.frontend.draft.types import ScalarType, Type
from maskc.compiler.frontend.elaborate import aggregates, indexing
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import names
from maskc.compiler.frontend.resolve.frames import Frame
from maskc.compiler.frontend.resolve.modules import Definition
from maskc.compiler.ir.source import InputError


@dataclass(frozen=True)
class BitTarget:
    """Some bits of a word in memory."""

    word: Ref
    bits: indexing.Bits

    @property
    def type(self) -> Type:
        return self.bits.type


def target_of(frame: Frame, node: ast.Node) -> Ref | BitTarget:
    frame.enter(node)
    if isinstance(node, ast.Index | ast.Slice):
        base = target_of(frame, node.base)
        if isinstance(base.type, ScalarType):
            return _bit_target(frame, node, base)
        found = indexing.select(frame, node, read(frame, base))
    elif (meaning := names.find(frame, node)) is not None:
        if not (isinstance(meaning, Ref) and meaning.mutable):
            raise _immutable_error(node, isinstance(meaning, Definition))
        found = meaning
    elif isinstance(node, ast.Member):
        found = aggregates.member(frame, node, read(frame, target_of(frame, node.base)))
    elif isinstance(node, ast.Name):
        raise names.unknown(frame, node, "variable")
    else:
        hint = "name a `var`, or an element, a slice or a field of one"
        raise InputError("this is a value, not a place that can change", node.at, hint)
    assert isinstance(found, Ref)
    if isinstance(node, ast.Name | ast.Member):
        frame.note(node.at, found)
    return found


def _bit_target(frame: Frame, node: ast.Index | ast.Slice, base: Ref | BitTarget) -> BitTarget:
    assert isinstance(base.type, ScalarType)
    if isinstance(base, Ref) and base.type.untyped:
        hint = "declare the variable with a word type, like `var x: u32 = 0;`"
        error = InputError("cannot assign to the bits of an `int`", node.at, hint)
        raise frame.emit.inference.needs_width(base.places[0].buffer, error)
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


def place(frame: Frame, node: ast.Node) -> Ref:
    """What an `inout` argument names."""
    target = target_of(frame, node)
    if isinstance(target, BitTarget):
        hint = "copy them into a `var`, and assign them back after the call"
        raise InputError("some bits of a word cannot be an `inout` argument", node.at, hint)
    return target


def read(frame: Frame, target: Ref | BitTarget) -> Operand:
    if isinstance(target, Ref):
        return target
    word = memory.single(frame.emit, target.word)
    return operators.extract(frame.emit, word, target.bits.low, target.bits.type)


def write(frame: Frame, target: Ref | BitTarget, operand: Operand) -> None:
    emit = frame.emit
    if isinstance(target, BitTarget):
        bits = memory.single(emit, coerce(emit, operand, target.type))
        operand = operators.insert(emit, memory.single(emit, target.word), target.bits.low, bits)
        target = target.word
    stores.store(emit, target, operand)
