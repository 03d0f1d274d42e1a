"""What names mean: bindings, constants and types."""

from __future__ import annotations

import re
from collections.abc import Sequence

from maskc.compiler.frontend import expressions, limits, memory, scalars, types
from maskc.compiler.frontend import syntax as ast
from maskc.compiler.frontend.diagnostics import counted, noted, suggestion
from maskc.compiler.frontend.frames import Binding, Context, Frame
from maskc.compiler.frontend.modules import Definition, Module
from maskc.compiler.frontend.operands import (
    Exact,
    Operand,
    Ref,
    Single,
    atoms,
    constant,
    is_constant,
    known,
)
from maskc.compiler.frontend.types import INT, TRUTH, GenericValue, Member, RecordType, Type
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError

Meaning = Binding | Definition | Module

_WORD = re.compile(r"([ui])([0-9]{1,9})")
_FAMILIES = ("u", "i", "mod")
_ELSEWHERE = {"bool": "u1", "usize": "int", "isize": "int", "byte": "u8"}


def find(frame: Frame, node: ast.Node) -> Meaning | None:
    """The meaning of `name` or `module.name`; None for anything else, or for an unknown name."""
    if isinstance(node, ast.Name):
        return _find_name(frame, node)
    if isinstance(node, ast.Member) and (module := _module(frame, node.base)):
        if found := module.members.get(node.name) or module.imports.get(node.name):
            return found
        hint = suggestion(node.name, module.members, f"define it in {module.file.name}")
        raise InputError(f"the module `{module.name}` has no `{node.name}`", node.at, hint)
    return None


def _module(frame: Frame, node: ast.Node) -> Module | None:
    """Only a struct or a tuple has members, so another variable may share a module's name."""
    if isinstance(node, ast.Member):
        outer = _module(frame, node.base)
        return outer.imports.get(node.name) if outer else None
    if not isinstance(node, ast.Name):
        return None
    local = frame.binding(node.text)
    if isinstance(local, Operand) and isinstance(local.type, RecordType):
        return None
    return frame.module.imports.get(node.text)


def _find_name(frame: Frame, node: ast.Name) -> Meaning | None:
    name = node.text
    if name in frame.scope:
        return frame.scope[name]
    if frame.enclosing and (outer := frame.binding(name)) is not None:
        return _from_outside(frame.enclosing, node, outer)
    if name in frame.module.members:
        return frame.module.members[name]
    return _word_named(node) or _predefined(frame.context).get(name)


def _word_named(node: ast.Name) -> Type | None:
    match = _WORD.fullmatch(node.text)
    return types.word(int(match[2]), node.at, match[1] == "i") if match else None


def _predefined(context: Context) -> dict[str, Binding]:
    return {
        "int": INT,
        "true": constant(TRUTH, 1),
        "false": constant(TRUTH, 0),
        "SHARES": Exact(context.shares),
        "WORD_BITS": Exact(context.session.options.target.limb),
    }


def _from_outside(function: Frame, node: ast.Name, binding: Binding) -> Binding:
    if isinstance(binding, Operand) and not is_constant(binding):
        hint = "a `const` is computed at compile time; write `let` for a run-time value"
        error = InputError(f"`{node.text}` is not a constant", node.at, hint)
        if not isinstance(binding, Single):
            raise error
        function.emit.demand(scalars.inputs(binding), error)
    return binding


def unknown(frame: Frame, node: ast.Name, what: str, more: Sequence[str] = ()) -> InputError:
    name, module = node.text, frame.module
    candidates = [
        *frame.scope,
        *module.members,
        *module.imports,
        *_predefined(frame.context),
        *more,
    ]
    hint = suggestion(name, candidates, "declare it before it is used, or `use` its module")
    if name in _ELSEWHERE:
        hint = f"write `{_ELSEWHERE[name]}`"
    elif name == "_":
        hint = "`_` only drops a value; a length is written out, or named by a `const`"
    elif name[0] in "ui" and name[1:] in candidates and what == "type":
        hint = f"write `{name[0]}<{name[1:]}>`"
    elif name in module.imports:
        hint = f"`{name}` is a module: name one of its items, like `{name}.item`"
    elif homes := [alias for alias, used in module.imports.items() if name in used.members]:
        hint = f"did you mean `{homes[0]}.{name}`?"
    return InputError(f"there is no {what} `{name}`", node.at, hint)


def describe(meaning: Meaning) -> str:
    if isinstance(meaning, Module):
        return "a module"
    node = meaning.node if isinstance(meaning, Definition) else None
    if isinstance(node, ast.Function):
        return "a function"
    return "a type" if isinstance(meaning, Type) or isinstance(node, ast.Template) else "a value"


def operand(frame: Frame, node: ast.Node, meaning: Meaning) -> Operand:
    if isinstance(meaning, Operand):
        return meaning
    if isinstance(meaning, Definition) and isinstance(meaning.node, ast.Constant):
        return global_constant(frame.context, meaning, node)
    hint = "call it with `(...)`" if describe(meaning) == "a function" else "write a value here"
    raise InputError(f"expected a value, found {describe(meaning)}", node.at, hint)


def global_constant(context: Context, definition: Definition, use: ast.Node) -> Operand:
    session, node = context.session, definition.node
    assert isinstance(node, ast.Constant)
    if (definition, context.shares) not in session.constants:
        with session.defining(definition, use.at):
            frame = Frame(context.exact, definition.module, node.at)
            giver = Frame(context.exact, definition.giver, node.at) if definition.giver else frame
            type = resolve_type(frame, node.type) if node.type else None
            session.constants[definition, context.shares] = evaluate(
                giver, node.value, type, node.name
            )
    return session.constants[definition, context.shares]


def local_constant(function: Frame, node: ast.Node, type: Type | None, name: str) -> Operand:
    frame = Frame(function.context.exact, function.module, node.at)
    frame.enclosing = function
    return evaluate(frame, node, type, name)


def evaluate(frame: Frame, node: ast.Node, type: Type | None, name: str) -> Operand:
    """Computes an expression now. `frame` is new, and exact."""
    result = expressions.typed(frame, node, type) if type else expressions.value(frame, node)
    emit = frame.emitter(node)
    if is_constant(result) and not emit.block:
        return result if isinstance(result, Single) else memory.in_memory(emit, result, name)
    return run(frame, result, name, limits.STEPS)


def run(frame: Frame, result: Operand, name: str, steps: int) -> Operand:
    """Runs all that an exact frame has emitted, and gives the constant that `result` then is."""
    emit, type = frame.emit, types.sized(result.type, frame.emit.at)
    outputs = [ir.Buffer(name, emit.scalar(leaf.type), leaf.count) for leaf in type.leaves]
    memory.store(emit, Ref(type, tuple(map(ir.Place, outputs))), result)
    columns = [[0] * leaf.count for leaf in type.leaves]
    function = ir.Function(name, [*outputs], emit.block, emit.at)
    try:
        frame.context.session.evaluator.evaluate(function, columns, steps, emit.at)
    except InputError as error:
        if error.at == emit.at:
            raise
        raise noted(error, emit.at, f"while computing `{name}`") from None
    return memory.tabulate(emit.tables, type, columns, name)


def check_assertion(frame: Frame, node: ast.Assert) -> None:
    if not known(local_constant(frame, node.condition, TRUTH, "assert")):
        message = f"assertion failed: {node.message}" if node.message else "assertion failed"
        hint = "change the constants, generics or options that it tests"
        raise InputError(message, node.condition.at, hint)


def integer(frame: Frame, node: ast.Node, what: str) -> int:
    """A number that has to be known at compile time."""
    return require_known(frame, node, expressions.scalar(frame, node), what)


def require_known(frame: Frame, node: ast.Node, number: Single, what: str) -> int:
    if (fixed := known(number)) is None:
        hint = "make it depend only on constants, generics and the counters of loops"
        error = InputError(f"{what} must be known at compile time", node.at, hint)
        frame.emit.demand(scalars.inputs(number), error)
    return fixed


def resolve_type(frame: Frame, node: ast.Node) -> Type:
    """Labels are passed over; a struct and a tuple keep those of their members."""
    match node:
        case ast.Labelled():
            return resolve_type(frame, node.type)
        case ast.Fill():
            length = integer(frame, node.length, "the length of an array")
            return types.array_of(resolve_type(frame, node.item), length, node.at)
        case ast.Array(items=(element,)):
            return types.array_of(resolve_type(frame, element), None, node.at)
        case ast.Tuple():
            members = [_member(frame, str(i), item) for i, item in enumerate(node.items)]
            return types.record_of(RecordType(tuple(members)), node.at)
        case ast.Generic(base=ast.Name(text=family), args=(size,)) if family in _FAMILIES:
            if family == "mod":
                return types.residue(integer(frame, size, "a modulus"), node.at)
            return types.word(integer(frame, size, "the width of a word"), node.at, family == "i")
        case ast.Generic():
            return _named_type(frame, node.base, [generic_value(frame, a) for a in node.args])
    return _named_type(frame, node, [])


def _member(frame: Frame, name: str, node: ast.Node) -> Member:
    label = node.kind if isinstance(node, ast.Labelled) else None
    return Member(name, resolve_type(frame, node), label)


def _named_type(frame: Frame, node: ast.Node, generics: list[GenericValue]) -> Type:
    meaning = find(frame, node)
    if isinstance(meaning, Operand) and isinstance(node, ast.Name):
        meaning = _word_named(node) or meaning  # A variable may be called `u1`.
    if isinstance(meaning, Type) and not generics:
        return meaning
    if isinstance(meaning, Definition) and isinstance(meaning.node, ast.Struct | ast.Alias):
        return instantiate(frame.context, meaning, tuple(generics), node)
    if meaning is None and isinstance(node, ast.Name):
        raise unknown(frame, node, "type", ("u8", "u16", "u32", "u64", "mod<Q>"))
    hint = "a type looks like `u32`, `mod<3329>`, `[u8; 32]` or `Key`"
    raise InputError("expected a type", node.at, hint)


def instantiate(
    context: Context, definition: Definition, generics: tuple[GenericValue, ...], use: ast.Node
) -> Type:
    session, node, key = context.session, definition.node, (definition, generics, context.shares)
    assert isinstance(node, ast.Struct | ast.Alias)
    if len(generics) != len(node.generics):
        message = f"`{node.name}` takes {counted(len(node.generics), 'generic')}"
        raise InputError(message, use.at, f"write `{written(node)}`")
    if key not in session.types:
        with session.defining(definition, use.at):
            frame = Frame(context.exact, definition.module, node.at, bindings(node, generics))
            if isinstance(node, ast.Alias):
                session.types[key] = resolve_type(frame, node.type)
            else:
                members = tuple([_member(frame, f.name, f.content) for f in node.fields])
                record = RecordType(members, node.name, generics, node.at)
                session.types[key] = types.record_of(record, node.at)
    return session.types[key]


def written(node: ast.Template) -> str:
    return node.name + (f"<{', '.join(node.generics)}>" if node.generics else "")


def bindings(node: ast.Template, generics: Sequence[GenericValue]) -> dict[str, Binding]:
    pairs = zip(node.generics, generics, strict=False)
    return {name: Exact(value) if isinstance(value, int) else value for name, value in pairs}


def generic_value(frame: Frame, node: ast.Node) -> GenericValue:
    if _is_type(frame, node):
        return resolve_type(frame, node)
    return integer(frame, node, "a generic")


def _is_type(frame: Frame, node: ast.Node) -> bool:
    if isinstance(node, ast.Fill | ast.Array | ast.Tuple | ast.Generic):
        return True
    meaning = find(frame, node)
    return meaning is not None and describe(meaning) == "a type"


def run_time_inputs(operand: Operand) -> list[ir.Value] | None:
    """The values on which an operand depends, unless it depends on memory that changes."""
    values: list[ir.Value] = []
    for atom in atoms(operand):
        if isinstance(atom, Single):
            values += scalars.inputs(atom)
        elif not is_constant(atom):
            return None
    return values


def function_named(module: Module, node: ast.Node) -> ast.Function | None:
    """The function that a call names. Variables never hide one."""
    definition = definition_named(module, node)
    return definition.node if definition and isinstance(definition.node, ast.Function) else None


def definition_named(module: Module, node: ast.Node) -> Definition | None:
    path: list[str] = []
    while isinstance(node, ast.Member):
        path.insert(0, node.name)
        node = node.base
    if not isinstance(node, ast.Name):
        return None
    *aliases, name = node.text, *path
    for alias in aliases:
        if alias not in module.imports:
            return None
        module = module.imports[alias]
    return module.members.get(name)
