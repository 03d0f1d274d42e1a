"""Elaborates calls: arguments, folding, and buffers that must not overlap."""

from __future__ import annotations

from collections import ChainMap
from copy import copy
from functools import partial
from itertools import combinations

from maskc.compiler.frontend import (
    builtins,
    expressions,
    functions,
    gadgets,
    limits,
    memory,
    names,
    scalars,
    signatures,
    types,
    variables,
)
from maskc.compiler.frontend import syntax as ast
from maskc.compiler.frontend.diagnostics import counted, noted
from maskc.compiler.frontend.emitter import FALSE, Demand, Emitter
from maskc.compiler.frontend.frames import Frame, Mode, Signature
from maskc.compiler.frontend.modules import Module
from maskc.compiler.frontend.operands import (
    NOTHING,
    Number,
    Operand,
    Record,
    Ref,
    Single,
    buffers,
    is_constant,
)
from maskc.compiler.frontend.types import UNIT, GenericValue, RecordType, ScalarType, Type
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError


def call(frame: Frame, node: ast.Call, hint: Type | None, target: Ref | None = None) -> Operand:
    """Gives `target` itself if it has left the result there."""
    generic = node.callee if isinstance(node.callee, ast.Generic) else None
    path = generic.base if generic else node.callee
    definition = names.definition_named(frame.module, path)
    explicit = [names.generic_value(frame, arg) for arg in generic.args] if generic else []
    if definition is None or not isinstance(definition.node, ast.Function):
        if isinstance(path, ast.Name) and path.text in builtins.NAMES:
            return builtins.call(frame, path.text, node, explicit, hint, target)
        raise _not_a_function(frame, path)
    signature, args = _bind(frame, node, definition.module, definition.node, explicit, hint)
    if isinstance(signature.node, ast.Gadget):
        return _call_gadget(frame, node, signature, args, target)
    if (folded := _fold(frame, node, signature, args)) is not None:
        return folded
    return invoke(frame, node, signature, args, target)


def _not_a_function(frame: Frame, path: ast.Node) -> InputError:
    if isinstance(path, ast.Member) and path.name == "len":
        return InputError("there are no methods", path.at, "write `len(a)`")
    meaning = names.find(frame, path)
    unknown = path.base if isinstance(path, ast.Member) and meaning is None else path
    if isinstance(unknown, ast.Name) and names.find(frame, unknown) is None:
        return names.unknown(
            frame, unknown, "function" if unknown is path else "module", builtins.NAMES
        )
    found = "a value" if meaning is None else names.describe(meaning)
    hint = "convert with `as`" if found == "a type" else "only a `fn` or a `gadget` can be called"
    return InputError(f"expected a function, found {found}", path.at, hint)


def _bind(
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
        params.append(names.resolve_type(header, param.type))
        adapted = memory.coerce if not param.inout else _same_type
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
            places[i] = variables.place(caller, node.args[i])
            return NOTHING
        if (
            isinstance(node.args[i], ast.Name | ast.Index)
            or signatures.mentioned(param.type) & open
        ):
            return expressions.value(caller, node.args[i])
        return expressions.value(caller, node.args[i], names.resolve_type(header, param.type))

    steps = [partial(argument, i, param) for i, param in enumerate(function.params)]
    return [places.get(i, arg) for i, arg in enumerate(expressions.in_order(caller, steps))]


def _same_type(emit: Emitter, place: Operand, type: Type) -> Operand:
    if not isinstance(place.type, ScalarType) and isinstance(
        ref := memory.coerce(emit, place, type), Ref
    ):
        return ref
    if place.type != type:
        error = memory.mismatch(emit, type, place.type)
        raise emit.error(error.message, f"declare the variable as `{type}`")
    return place


def _fold(
    frame: Frame, node: ast.Call, signature: Signature, args: list[Operand]
) -> Operand | None:
    """The result, if it is made of scalars and can be computed now. Only a `const` makes tables."""
    leaves = signature.result.leaves
    if not leaves or any(leaf.shape for leaf in leaves) or not all(map(is_constant, args)):
        return None
    context, key = frame.context.exact, (signature, tuple(args))
    if any(active.node is signature.node for active in context.active):
        return None
    if key not in context.folded:
        scratch = Frame(context, frame.module, node.at)
        try:
            result = invoke(scratch, node, signature, args, None)
            result = names.run(scratch, result, signature.node.name, limits.FOLDING_STEPS)
            context.folded[key] = _loaded(frame.emit, result)
        except (InputError, Demand):  # It draws randoms, say. At run time it may be right.
            context.folded[key] = None
    return context.folded[key]


def _loaded(emit: Emitter, operand: Operand) -> Operand:
    if not isinstance(operand.type, RecordType):
        return memory.read(emit, operand)
    return Record(operand.type, tuple([_loaded(emit, x) for x in memory.members(emit, operand)]))


def invoke(
    frame: Frame, node: ast.Call, general: Signature, args: list[Operand], target: Ref | None
) -> Operand:
    while True:
        signature = signatures.specialised(frame, general, args, [arg.at for arg in node.args])
        try:
            function = functions.draft(frame.context, signature, node.at)
            break
        except functions.Respecialise:
            continue
        except functions.Endless as endless:
            if endless.signature is not signature:
                raise
            varying = [signatures.variable_part(arg) for arg in args]
            counted = [v for values in varying if frame.emit.sources(values) for v in values]
            frame.emit.demand(counted, endless.error)
        except InputError as error:
            if not (signature.generics or signature.module is not frame.module):
                raise
            raise noted(error, node.at, f"in this call of `{functions.title(signature)}`") from None
    return _emit_call(frame, node, signature, function, args, target)


def _emit_call(
    frame: Frame,
    node: ast.Call,
    signature: Signature,
    function: ir.Function,
    args: list[Operand],
    target: Ref | None,
) -> Operand:
    emit, params = frame.emitter(node), signature.node.params
    pairs = zip(params, args, strict=True)
    changed = [arg for param, arg in pairs if param.inout and isinstance(arg, Ref)]
    _separate(emit, changed)
    passed: list[ir.Value | ir.Place] = []
    refs = []
    for param, type, fixed, arg in zip(
        params, signature.params, signature.fixed, args, strict=True
    ):
        if isinstance(arg, Single):
            passed += [] if fixed else [scalars.value_of(emit, arg)]
            continue
        ref = memory.in_memory(emit, arg, param.name)
        refs.append(ref if param.inout else _unchanged(emit, ref, changed))
        for place, count in memory.extents(emit, refs[-1]):
            passed.append(memory.run_time_place(emit, place))
            passed += [count] if types.is_unsized(type) else []
    if (
        not target
        or target.type != signature.result
        or any(memory.may_overlap(emit, target, ref) for ref in refs)
    ):
        target = memory.allocate(emit, signature.result, signature.node.name)
        if isinstance(signature.result, ScalarType) and not changed:
            return _scalar_result(emit, ir.Call(function, (*target.places, *passed)), target, args)
    emit.add(ir.Call(function, (*target.places, *passed)))
    return NOTHING if signature.result == UNIT else target


def _scalar_result(emit: Emitter, call: ir.Call, target: Ref, args: list[Operand]) -> Operand:
    """Notes that the call would fold if its arguments were known."""
    emit.add(call)
    result = memory.read(emit, target)
    inputs = names.run_time_inputs(Record(UNIT, tuple(args)))
    if inputs and isinstance(result, Number):
        emit.depends[result.value] = tuple(inputs)
    return result


def _separate(emit: Emitter, changed: list[Ref]) -> None:
    for first, second in combinations(changed, 2):
        for condition in memory.apart(emit, first, second):
            if condition is FALSE:
                hint = "pass parts that lie apart, or copy one into a `var` first"
                raise emit.error("two `inout` arguments overlap", hint)
            emit.check(condition)


def _unchanged(emit: Emitter, ref: Ref, changed: list[Ref]) -> Ref:
    """An argument is a value: the callee must not see it change."""
    overlapping = [other for other in changed if memory.may_overlap(emit, ref, other)]
    if overlapping and ref.length and any(place.buffer.length is None for place in ref.places):
        _separate(emit, [ref, *overlapping])  # There is no room for a copy of any length.
    elif overlapping:
        held = memory.snapshot(emit, ref, buffers(ref))
        assert isinstance(held, Ref)
        return held
    return ref


def _call_gadget(
    frame: Frame, node: ast.Call, signature: Signature, args: list[Operand], target: Ref | None
) -> Operand:
    emit, mode = frame.emitter(node), frame.context.mode
    if mode is Mode.EXACT:
        raise emit.error("a gadget cannot run at compile time", "call a plain `fn` here")
    if mode is not Mode.RUN:
        raise emit.error("a gadget cannot call a gadget", "call both from a `fn`")
    if signature.node.claim is None:
        function = gadgets.sharewise(frame.context.session, signature)
        return _emit_call(frame, node, signature, function, args, target)
    gadget = gadgets.leaf(frame.context.session, signature)
    inputs = tuple(scalars.value_of(emit, memory.single(emit, arg)) for arg in args)
    outputs = tuple(ir.Value(port.type) for port in gadget.outputs)
    emit.add(ir.Apply(gadget, outputs, inputs))
    numbers = [
        Number(leaf.type, v) for leaf, v in zip(signature.result.leaves, outputs, strict=True)
    ]
    if isinstance(signature.result, RecordType):
        return Record(signature.result, tuple(numbers))
    return numbers[0]
