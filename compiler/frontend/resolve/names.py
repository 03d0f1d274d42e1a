"""What a name means where it stands."""

import re
from collections.abc import Sequence

from maskc.compiler.frontend import habits
from maskc.compiler.frontend.diagnostics import suggestion
from maskc.compiler.frontend.draft import types
from maskc.compiler.frontend.draft.operands import (
    Exact,
    Operand,
    Single,
    constant,
    inputs,
    is_constant,
)
from maskc.compiler.frontend.draft.types import INT, TRUTH, GenericValue, RecordType, Type
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Binding, Context, Frame
from maskc.compiler.frontend.resolve.modules import Definition, Module
from maskc.compiler.ir.source import InputError

Meaning = Binding | Definition | Module

_WORD = re.compile(r"([ui])([0-9]{1,9})")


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
    return word_named(node) or _predefined(frame.context).get(name)


def word_named(node: ast.Name) -> Type | None:
    match = _WORD.fullmatch(node.text)
    return types.word(int(match[2]), node.at, match[1] == "i") if match else None


def _predefined(context: Context) -> dict[str, Binding]:
    target = context.session.options.target.description
    return {
        "int": INT,
        "true": constant(TRUTH, 1),
        "false": constant(TRUTH, 0),
        "SHARES": Exact(context.shares),
        "WORD_BITS": Exact(target.word_bits),
        "REGISTERS": Exact(target.registers),
        "SCARCE_MEMORY": constant(TRUTH, int(target.scarce_memory)),
        "OPTIMISE_SIZE": constant(TRUTH, int(context.session.options.small)),
        "IN_PLACE": constant(TRUTH, int(context.session.options.in_place)),
    }


def _from_outside(function: Frame, node: ast.Name, binding: Binding) -> Binding:
    if isinstance(binding, Operand) and not is_constant(binding):
        hint = "a `const` is computed at compile time; write `let` for a run-time value"
        error = InputError(f"`{node.text}` is not a constant", node.at, hint)
        if not isinstance(binding, Single):
            raise error
        function.emit.demand(inputs(binding), error)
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
    if name[0] in "ui" and name[1:] in candidates and what == "type":
        hint = f"write `{name[0]}<{name[1:]}>`"
    elif name in module.imports:
        hint = f"`{name}` is a module: name one of its items, like `{name}.item`"
    elif homes := [alias for alias, used in module.imports.items() if name in used.members]:
        hint = f"did you mean `{homes[0]}.{name}`?"
    elif name in habits.NAMES:
        hint = habits.NAMES[name]
    return InputError(f"there is no {what} `{name}`", node.at, hint)


def describe(meaning: Meaning) -> str:
    if isinstance(meaning, Module):
        return "a module"
    node = meaning.node if isinstance(meaning, Definition) else None
    if isinstance(node, ast.Function):
        return "a function"
    return "a type" if isinstance(meaning, Type) or isinstance(node, ast.Template) else "a value"


def written(node: ast.Template) -> str:
    return node.name + (f"<{', '.join(node.generics)}>" if node.generics else "")


def bindings(node: ast.Template, generics: Sequence[GenericValue]) -> dict[str, Binding]:
    pairs = zip(node.generics, generics, strict=False)
    return {name: Exact(value) if isinstance(value, int) else value for name, value in pairs}
