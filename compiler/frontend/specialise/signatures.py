"""Works out which instance of a function a call means."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from maskc.compiler.frontend.diagnostics import counted, noted
from maskc.compiler.frontend.draft import types
from maskc.compiler.frontend.draft.operands import Exact, Operand, Ref, Single, known, variable_part
from maskc.compiler.frontend.draft.types import (
    INT,
    UNIT,
    ArrayType,
    GenericValue,
    RecordType,
    ScalarType,
    Type,
)
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import names
from maskc.compiler.frontend.resolve.frames import Context, Frame, Needs, Signature
from maskc.compiler.frontend.resolve.modules import Module
from maskc.compiler.frontend.resolve.type_syntax import resolve_type
from maskc.compiler.frontend.specialise import parameters
from maskc.compiler.ir.source import InputError, Location


def given(
    context: Context,
    module: Module,
    node: ast.Function,
    generics: Sequence[GenericValue],
    at: Location,
) -> Signature:
    """The instance for these generics, where there is no call to learn from."""
    if len(generics) != len(node.generics):
        raise wrong_generics(node, at)
    frame = Frame(context, module, node.at, names.bindings(node, generics))
    params = []
    for param in node.params:
        params.append(resolve_type(frame, param.type))
        if not types.is_unsized(params[-1]):  # So that a later type can say `len(a)`.
            frame.scope[param.name] = parameters.parameter(frame, param, params[-1], [])
    unfixed = (None,) * len(params)
    return Signature(
        module, node, tuple(generics), tuple(params), unfixed, result_type(frame, node)
    )


def wrong_generics(node: ast.Function, at: Location) -> InputError:
    message = f"`{node.name}` takes {counted(len(node.generics), 'generic')}"
    return InputError(message, at, f"write `{names.written(node)}(...)`")


def result_type(frame: Frame, node: ast.Function) -> Type:
    if node.result is None:
        return UNIT
    return types.sized(resolve_type(frame, node.result), node.result.at)


def infer(
    caller: Frame,
    node: ast.Function,
    generics: dict[str, GenericValue],
    args: Sequence[Operand],
    hint: Type | None,
) -> tuple[GenericValue, ...]:
    """Typed arguments decide first, then the type that the context wants, then `int`s."""
    found = [
        pair
        for param, arg in zip(node.params, args, strict=True)
        for pair in _match(param.type, arg.type)
    ]
    wanted = list(_match(node.result, hint)) if node.result and hint else []
    firm = [(n, v) for n, v in found if isinstance(v, int) or not types.is_untyped(v)]
    for name, value in [*firm, *wanted, *found]:
        generics.setdefault(name, value)
    for name in node.generics:
        if name not in generics:
            advice = f"give it in the call: `{names.written(node)}(...)`"
            error = caller.emit.error(f"cannot tell what the generic `{name}` is", advice)
            pairs = zip(node.params, args, strict=True)
            concerned = (arg for param, arg in pairs if name in ast.mentioned(param.type))
            caller.emit.demand(
                [a.length for a in concerned if isinstance(a, Ref) and a.length], error
            )
    return tuple(generics[name] for name in node.generics)


def _match(pattern: ast.Node, value: GenericValue) -> Iterator[tuple[str, GenericValue]]:
    match pattern, value:
        case ast.Name(), _ if isinstance(value, int) or not types.is_unsized(value):
            yield pattern.text, value
        case ast.Labelled(), _:
            yield from _match(pattern.type, value)
        case ast.Fill(), ArrayType():
            yield from _match(pattern.item, value.element)
            yield from _match(pattern.length, value.length) if value.length is not None else ()
        case ast.Array(items=(item,)), ArrayType():
            yield from _match(item, value.element)
        case ast.Tuple(), RecordType(name=""):
            for item, member in zip(pattern.items, value.members, strict=False):
                yield from _match(item, member.type)
        case ast.Generic(base=ast.Name(text="mod"), args=(size,)), ScalarType(is_residue=True):
            yield from _match(size, value.scalar.modulus)
        case ast.Generic(base=ast.Name(text="u" | "i"), args=(size,)), ScalarType(is_word=True):
            yield from _match(size, value.width)
        case ast.Generic(base=ast.Name(text="gf"), args=(size,)), ScalarType() if value.polynomial:
            yield from _match(size, value.polynomial)
        case ast.Generic(), RecordType():
            for item, generic in zip(pattern.args, value.generics, strict=False):
                yield from _match(item, generic)


def needs_of(context: Context, signature: Signature) -> Needs:
    key = signature.module, signature.node, signature.generics
    return context.needs.setdefault(key, Needs())


def specialised(
    caller: Frame, signature: Signature, args: Sequence[Operand], at: Sequence[Location]
) -> Signature:
    """Fixes the values and lengths that the function's body is known to want."""
    needs = needs_of(caller.context, signature)
    params, fixed = list(signature.params), list(signature.fixed)
    for i, arg in enumerate(args):
        if signature.node.params[i].inout and not types.is_unsized(params[i]):
            continue
        huge = isinstance(arg, Exact) and arg.number not in INT.range and not caller.emit.exact
        if i not in needs.required and i not in needs.wished and not huge:
            continue
        if isinstance(arg, Single) and known(arg) is not None:
            fixed[i] = Exact(arg.number) if isinstance(arg, Exact) else arg
        elif isinstance(arg, Single) or (isinstance(arg, Ref) and arg.length):
            values = variable_part(arg)
            if reason := needs.required.get(i):
                note = f"`{signature.node.params[i].name}` is not known at compile time here"
                caller.emit.demand(values, noted(reason, at[i], note))
            caller.emit.wish(values)
        elif types.is_unsized(params[i]):
            params[i] = arg.type
    return replace(signature, params=tuple(params), fixed=tuple(fixed))
