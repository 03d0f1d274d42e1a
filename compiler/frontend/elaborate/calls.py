"""Calls: folded at compile time, or emitted for an instance of the callee."""

from maskc.compiler.frontend import habits, limits
from maskc.compiler.frontend.diagnostics import noted
from maskc.compiler.frontend.draft import memory, overlap, stores, types
from maskc.compiler.frontend.draft.conversions import value_of
from maskc.compiler.frontend.draft.emitter import Demand, Emitter
from maskc.compiler.frontend.draft.hooks import Outside
from maskc.compiler.frontend.draft.operands import (
    NOTHING,
    Number,
    Operand,
    Record,
    Ref,
    Single,
    is_constant,
    run_time_inputs,
    variable_part,
)
from maskc.compiler.frontend.draft.types import UNIT, RecordType, ScalarType, Type
from maskc.compiler.frontend.elaborate import arguments, builtins
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import constants, names
from maskc.compiler.frontend.resolve.frames import Frame, Mode, Signature
from maskc.compiler.frontend.resolve.modules import definition_named
from maskc.compiler.frontend.resolve.type_syntax import generic_value
from maskc.compiler.frontend.specialise import gadgets, instances, naming, parameters, signatures
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.source import InputError


def call(frame: Frame, node: ast.Call, hint: Type | None, target: Ref | None = None) -> Operand:
    """Gives `target` itself if it has left the result there."""
    generic = node.callee if isinstance(node.callee, ast.Generic) else None
    path = generic.base if generic else node.callee
    definition = definition_named(frame.module, path)
    explicit = [generic_value(frame, arg) for arg in generic.args] if generic else []
    if definition is None or not isinstance(definition.node, ast.Function):
        if isinstance(path, ast.Name) and path.text in builtins.NAMES:
            return builtins.call(frame, path.text, node, explicit, hint, target)
        raise _not_a_function(frame, path)
    signature, args = arguments.bind(
        frame, node, definition.module, definition.node, explicit, hint
    )
    if isinstance(signature.node, ast.Gadget):
        return _call_gadget(frame, node, signature, args, target)
    hooks, running = frame.context.session.hooks, frame.context.mode is Mode.RUN
    if hooks and hooks.outside and running and signature.node in frame.context.session.exports:
        stub = ir.Function(signature.node.name, [], [], signature.node.at)
        parameters.open_frame(frame.context, signature, stub)
        hooks.meanings[stub] = Outside(signature.node.name)
        return _emit_call(frame, node, signature, stub, args, target)
    if (folded := _fold(frame, node, signature, args)) is None:
        return invoke(frame, node, signature, args, target)
    if hooks and running:
        return _unfolded(frame, node, signature, args, folded)
    return folded


def _unfolded(
    frame: Frame, node: ast.Call, signature: Signature, args: list[Operand], folded: Operand
) -> Operand:
    """Folding a call must not hide its `print`s, nor stand in for generated code."""
    hooks = frame.context.session.hooks
    assert hooks is not None
    try:
        with frame.emit.into([]) as block:
            result = invoke(frame, node, signature, args, None)
    except (InputError, Demand):  # It needs exact `int`s, say.
        return folded
    reached = walk.reachable([ir.Function("call", [], block)])
    meanings = [hooks.meanings[function] for function in reached if function in hooks.meanings]
    frame.emit.block += block if meanings else []
    return result if any(isinstance(meaning, Outside) for meaning in meanings) else folded


def _not_a_function(frame: Frame, path: ast.Node) -> InputError:
    meaning = names.find(frame, path)
    if meaning is None and isinstance(path, ast.Name):
        return names.unknown(frame, path, "function", builtins.NAMES)
    if meaning is None and isinstance(path, ast.Member):
        if isinstance(path.base, ast.Name) and names.find(frame, path.base) is None:
            return names.unknown(frame, path.base, "module")
        hint = habits.METHODS.get(path.name, f"call a function: `{path.name}(x, ...)`")
        return InputError("there are no methods", path.at, hint)
    found = "a value" if meaning is None else names.describe(meaning)
    hint = "convert with `as`" if found == "a type" else "only a `fn` or a `gadget` can be called"
    return InputError(f"expected a function, found {found}", path.at, hint)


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
            result = constants.run(scratch, result, signature.node.name, limits.FOLDING_STEPS)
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
            function = instances.draft(frame.context, signature, node.at)
            break
        except instances.Respecialise:
            continue
        except instances.Endless as endless:
            if endless.signature is not signature:
                raise
            varying = [variable_part(arg) for arg in args]
            counted = [v for values in varying if frame.emit.sources(values) for v in values]
            frame.emit.demand(counted, endless.error)
        except InputError as error:
            if not (signature.generics or signature.module is not frame.module):
                raise
            raise noted(error, node.at, f"in this call of `{naming.title(signature)}`") from None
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
    overlap.separate(emit, changed)
    passed: list[ir.Value | ir.Place] = []
    refs = []
    for param, type, fixed, arg in zip(
        params, signature.params, signature.fixed, args, strict=True
    ):
        if isinstance(arg, Single):
            passed += [] if fixed else [value_of(emit, arg)]
            continue
        ref = stores.in_memory(emit, arg, param.name)
        refs.append(ref if param.inout else overlap.unchanged(emit, ref, changed))
        for place, count in memory.extents(emit, refs[-1]):
            passed.append(memory.run_time_place(emit, place))
            passed += [count] if types.is_unsized(type) else []
    if (
        not target
        or target.type != signature.result
        or any(overlap.may_overlap(emit, target, ref) for ref in refs)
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
    inputs = run_time_inputs(Record(UNIT, tuple(args)))
    if inputs and isinstance(result, Number):
        emit.depends[result.value] = tuple(inputs)
    return result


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
    inputs = tuple(value_of(emit, memory.single(emit, arg)) for arg in args)
    outputs = tuple(ir.Value(port.type) for port in gadget.outputs)
    emit.add(ir.Apply(gadget, outputs, inputs))
    numbers = [
        Number(leaf.type, v) for leaf, v in zip(signature.result.leaves, outputs, strict=True)
    ]
    if isinstance(signature.result, RecordType):
        return Record(signature.result, tuple(numbers))
    return numbers[0]
