"""Lays out a function's result and parameters as those of its draft."""

from maskc.compiler.frontend.draft import memory, types
from maskc.compiler.frontend.draft.operands import Number, Operand, Ref, buffers
from maskc.compiler.frontend.draft.types import ScalarType, Type
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import names
from maskc.compiler.frontend.resolve.frames import Context, Frame, Signature
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access

Parameters = list[ir.Value | ir.Buffer]


def open_frame(context: Context, signature: Signature, function: ir.Function) -> Frame:
    """Gives the function its parameters, and a frame in which to write its body."""
    node = signature.node
    frame = Frame(context, signature.module, node.at, names.bindings(node, signature.generics))
    function.body = frame.emit.block
    frame.result = buffer_parameter(frame, "result", signature.result, Access.OUT, function.params)
    for param, type, fixed in zip(node.params, signature.params, signature.fixed, strict=True):
        frame.scope[param.name] = fixed or parameter(frame, param, type, function.params)
    return frame


def parameter(frame: Frame, node: ast.Parameter, type: Type, params: Parameters) -> Operand:
    if isinstance(type, ScalarType) and not node.inout:
        params.append(value := ir.Value(frame.emit.scalar(type), name=node.name))
        return Number(type, value)
    return buffer_parameter(
        frame, node.name, type, Access.INOUT if node.inout else Access.IN, params
    )


def buffer_parameter(
    frame: Frame, name: str, type: Type, access: Access, params: Parameters
) -> Ref:
    places, lengths, unsized = [], [], types.is_unsized(type)
    for leaf in type.leaves:
        scalar, length = frame.emit.scalar(leaf.type), None if unsized else leaf.count
        buffer = ir.Buffer("_".join((name, *leaf.path)), scalar, length, access=access)
        places.append(ir.Place(buffer))
        params.append(buffer)
        if unsized:
            lengths.append(ir.Value(frame.emit.integer, name=f"{buffer.name}_length"))
            params.append(lengths[-1])
    rows = memory.rows(frame.emit, type, lengths) if unsized else None
    ref = Ref(type, tuple(places), rows, access is Access.INOUT)
    if ref.mutable:
        frame.owners |= dict.fromkeys(buffers(ref), name)
    return ref
