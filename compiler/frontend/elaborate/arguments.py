"""Evaluates a call's arguments, and works out the signature that they fit."""

from collections import ChainMap
from copy import copy
from functools import partial

from maskc.compiler.frontend.diagnostics import counted
from maskc.compiler.frontend.draft.coercion import coerce, mismatch
from maskc.compiler.frontend.draft.emitter import Emitter
from maskc.compiler.frontend.draft.operands import NOTHING, Operand, Ref
from maskc.compiler.frontend.draft.types import ArrayType, GenericValue, Type
from maskc.compiler.frontend.elaborate import ordering, targets
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import names
from maskc.compiler.frontend.resolve.frames import Frame, Signature
from maskc.compiler.frontend.resolve.modules import Module
from maskc.compiler.frontend.resolve.type_syntax import resolve_type
from maskc.compiler.frontend.specialise import signatures
from maskc.compiler.ir.source import InputError


def bind(
    caller: Frame,
    node: ast.Call,
    module: Module,
    function: ast.Function,
    explicit: list[GenericValue],
    hint: Type | None,
) -> tuple[Signature, list[Operand]]:
    if len(explicit) > len(function.generics):
        raise signatures.wrong_generics(function, node.at)
    if len(node.args) != len(function.params):
        wanted = counted(len(function.params), "argument")
        listed = ", ".join(param.name for param in function.params)
        message = f"`{function.name}` takes {wanted}, but has {len(node.args)} here"
        raise InputError(message, node.at, f"write `{function.name}({listed})`")
    # The callee's types are read in its own module, but may depend on the caller's values.
    header = copy(caller)
    header.module, header.enclosing = module, None
    header.scope = ChainMap(names.bindings(function, explicit))
    args = _arguments(caller, header, node, function)
    known = dict(zip(function.generics, explicit, strict=False))
    caller.emitter(node)
    generics = signatures.infer(caller, function, known, args, hint) if function.generics else ()
    header.scope.update(names.bindings(function, generics))
    params = []
    for i, (param, written) in enumerate(zip(function.params, node.args, strict=True)):
        params.append(resolve_type(header, param.type))
        adapted = coerce if not param.inout else _same_type
        header.scope[param.name] = args[i] = adapted(caller.emitter(written), args[i], params[-1])
    result = signatures.result_type(header, function)
    return Signature(module, function, generics, tuple(params), (None,) * len(args), result), args


def _arguments(
    caller: Frame, header: Frame, node: ast.Call, function: ast.Function
) -> list[Operand]:
    open = {*function.generics, *(param.name for param in function.params)} - {*header.scope}
    places: dict[int, Ref] = {}

    def argument(i: int, param: ast.Parameter) -> Operand:
        if param.inout:
            places[i] = targets.place(caller, node.args[i])
            return NOTHING
        if isinstance(node.args[i], ast.Name | ast.Index) or ast.mentioned(param.type) & open:
            return caller.value(node.args[i])
        return caller.value(node.args[i], resolve_type(header, param.type))

    steps = [partial(argument, i, param) for i, param in enumerate(function.params)]
    return [places.get(i, arg) for i, arg in enumerate(ordering.in_order(caller, steps))]


def _same_type(emit: Emitter, place: Operand, type: Type) -> Operand:
    """An `inout` argument is not converted, except for the length of an array."""
    assert isinstance(place, Ref)
    if isinstance(place.type, ArrayType):
        return coerce(emit, place, type)
    if place.type != type:
        emit.inference.needs_type(place, type)
        error = mismatch(emit, type, place.type)
        raise emit.error(error.message, f"declare the variable as `{type}`")
    return place
