"""Makes the draft of one instance of a function."""

from maskc.compiler.frontend import limits
from maskc.compiler.frontend.diagnostics import Exhausted
from maskc.compiler.frontend.draft.emitter import Demand
from maskc.compiler.frontend.draft.operands import Operand, Ref, variable_part
from maskc.compiler.frontend.draft.types import UNIT
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Context, Frame, Mode, Session, Signature
from maskc.compiler.frontend.resolve.modules import Module
from maskc.compiler.frontend.specialise import naming, parameters, signatures
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError, Location


class Respecialise(Exception):
    """The body wants more of its parameters fixed. The caller should ask again."""


class Recursion(Exception):
    """Unwinds to the instance that calls itself, which then wants all that is constant."""

    def __init__(self, signature: Signature) -> None:
        super().__init__()
        self.signature = signature


class Endless(Exception):
    """An instance calls itself although all that is constant has been fixed."""

    def __init__(self, signature: Signature, error: InputError) -> None:
        super().__init__(error)
        self.signature, self.error = signature, error


def draft(context: Context, signature: Signature, at: Location) -> ir.Function:
    """The function as it is called from `at`."""
    if signature in context.active and context.mode is not Mode.EXACT:
        if len(signatures.needs_of(context, signature).wished) < len(signature.params):
            raise Recursion(signature)
        hint = "make it depend on a generic or a constant that shrinks, or write a loop"
        message = f"the recursion of `{signature.node.name}` does not end at compile time"
        raise Endless(signature, InputError(message, at, hint))
    if signature not in context.drafts:
        if signature in context.refused:
            raise context.refused[signature]
        _limit(context, signature, at)
        _elaborate(context, signature)
    return context.drafts[signature]


def _limit(context: Context, signature: Signature, at: Location) -> None:
    hint = "a recursion must end at compile time: check its base case, or write a loop"
    if len(context.active) >= limits.CALL_DEPTH:
        raise Exhausted(f"calls nest more than {limits.CALL_DEPTH} deep", at, hint)
    if len(context.drafts) >= limits.INSTANCES:
        message = f"this makes more than {limits.INSTANCES:,} instances of functions"
        raise Exhausted(message, at, f"give `{signature.node.name}` a parameter, not a generic")


def _elaborate(context: Context, signature: Signature) -> None:
    node, unfinished = signature.node, context.session.evaluator.unfinished
    function = ir.Function(naming.identifier(signature, context.mode.value), [], [], node.at)
    function.claim = None if node.exported or context.mode is not Mode.RUN else node.claim
    function.cites = signature.module.citation(node)
    earlier = len(context.drafts)
    context.drafts[signature] = function  # At compile time it may call itself.
    context.active.append(signature)
    unfinished.add(function)
    try:
        _elaborate_or_respecialise(context, signature, function)
    except Exception as error:
        if isinstance(error, InputError) and context.mode is not Mode.EXACT:
            context.refused[signature] = error
        later = list(context.drafts)[earlier:] if context.mode is Mode.EXACT else [signature]
        for abandoned in later:
            del context.drafts[abandoned]
        raise
    finally:
        context.active.pop()
        unfinished.remove(function)


def _elaborate_or_respecialise(
    context: Context, signature: Signature, function: ir.Function
) -> None:
    needs = signatures.needs_of(context, signature)
    frame = parameters.open_frame(context, signature, function)
    bound = [frame.scope[param.name] for param in signature.node.params]
    varying = [set(variable_part(b)) if isinstance(b, Operand) else set() for b in bound]
    frame.emit.fixable.update(*varying)
    try:
        frame.body(signature.node)
    except Demand as demand:
        wanted = [i for i, values in enumerate(varying) if values & demand.sources]
        if not wanted:
            raise demand.error from None
        needs.required |= dict.fromkeys(wanted, demand.error)
        raise Respecialise from None
    except Recursion as recursion:
        if recursion.signature != signature:
            raise
        needs.wished = set(range(len(signature.params)))
        raise Respecialise from None
    wished = {i for i, values in enumerate(varying) if values & frame.emit.wished}
    if not wished <= needs.wished:
        needs.wished |= wished
        raise Respecialise


def test(session: Session, module: Module, node: ast.Test) -> ir.Function:
    """The draft of a function without parameters."""
    frame = Frame(session.context(), module, node.at)
    frame.testing, frame.result = True, Ref(UNIT, ())
    standalone(frame, ast.Function(node.at, node.name, (), (), None, node.body, None, False, ""))
    return ir.Function(node.name, [], frame.emit.block, node.at)


def standalone(frame: Frame, node: ast.Function) -> None:
    """Elaborates a body that has no caller to fix its parameters."""
    try:
        frame.body(node)
    except Demand as demand:
        raise demand.error from None
