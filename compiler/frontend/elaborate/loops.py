"""`for` and `while`. A loop stays rolled unless its counter is needed as a constant."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from maskc.compiler.frontend import limits
from maskc.compiler.frontend.draft import conversions, operators
from maskc.compiler.frontend.draft.conversions import value_of
from maskc.compiler.frontend.draft.emitter import FALSE, TRUE, Demand, Emitter, MustBePublic
from maskc.compiler.frontend.draft.operands import Exact, Number, Single, inputs, known
from maskc.compiler.frontend.draft.types import INT
from maskc.compiler.frontend.elaborate import blocks, branches
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Diverged, Frame
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import BIT

_ROUNDS_AFTER_AN_ERROR = 64
"""More of an unrolled loop would only repeat its errors."""


@contextmanager
def _inside(frame: Frame, node: ast.Node) -> Iterator[ir.Block]:
    if frame.loops >= limits.LOOP_NESTING:
        message = f"loops nest more than {limits.LOOP_NESTING} deep"
        raise InputError(message, node.at, "move the inner ones into a function")
    frame.loops += 1
    try:
        with frame.emit.into([]) as block, frame.scoped(), suppress(Diverged):
            yield block
    finally:
        frame.loops -= 1


def while_loop(frame: Frame, node: ast.While) -> None:
    with _inside(frame, node) as block:
        test = branches.condition(frame, node.condition)
        emit = frame.emitter(node.condition)
        emit.add(MustBePublic(test, "condition"))
        if test is not TRUE:
            emit.add(ir.If(test, [], [ir.Jump(ir.Exit.BREAK, at=emit.at)]))
        if test is not FALSE:
            blocks.body(frame, node.body)
    frame.emitter(node).add(ir.Loop(block))
    if not any(jump.exit is ir.Exit.BREAK for _, jump in _own_jumps(block)):
        raise Diverged


def for_loop(frame: Frame, node: ast.For) -> None:
    start, stop = _bound(frame, node.start), _bound(frame, node.stop)
    first, end = known(start), known(stop)
    if first is not None and end is not None and first >= end:
        return
    reason = None
    if not node.unroll and node not in frame.unrolled:
        counter = ir.Value(frame.emit.integer, name=node.counter)
        try:
            _rolled(frame, node, counter, start, stop)
            return
        except Demand as demand:
            if counter not in demand.sources:
                raise
            reason = demand.error
    if first is None or end is None:
        if reason is not None:
            frame.emit.demand(inputs(start) + inputs(stop), reason)
        first = frame.require_known(node.start, start, "the start of an unrolled loop")
        end = frame.require_known(node.stop, stop, "the end of an unrolled loop")
    frame.unrolled.add(node)
    _unrolled(frame, node, range(first, end))


def _bound(frame: Frame, node: ast.Node) -> Single:
    number = frame.scalar(node)
    operators.require_word(frame.emit, "a loop bound", number.type)
    return conversions.cast(frame.emit, number, INT)


def _rolled(frame: Frame, node: ast.For, counter: ir.Value, start: Single, stop: Single) -> None:
    first = value_of(frame.emitter(node.start), start)
    end = value_of(frame.emitter(node.stop), stop)
    frame.emit.fixable.add(counter)
    with _inside(frame, node) as block:
        frame.scope[node.counter] = Number(INT, counter)
        blocks.body(frame, node.body)
    frame.emitter(node).add(ir.For(counter, first, end, block))


def _unrolled(frame: Frame, node: ast.For, steps: range) -> None:
    emit, whole, breaks = frame.emit, [], False
    returned = False
    for step in _within_limits(frame, node, steps):
        finished = False
        with _inside(frame, node) as block:
            frame.scope[node.counter] = Exact(step)
            blocks.body(frame, node.body)
            finished = True
        jumps = [jump for _, jump in _own_jumps(block)]
        exits = {jump.exit for jump in jumps}
        if jumps and jumps == block[-1:]:  # Decided at compile time.
            block.pop()
        elif jumps:
            breaks |= ir.Exit.BREAK in exits
            block = (
                _with_continue(frame.emitter(node), block) if ir.Exit.CONTINUE in exits else block
            )
        whole += block
        if not finished and ir.Exit.CONTINUE not in exits:
            returned = not jumps and not breaks
            break
    emit.block += [_once(frame.emitter(node), whole)] if breaks else whole
    if returned:
        raise Diverged


def _within_limits(frame: Frame, node: ast.For, steps: range) -> Iterator[int]:
    """The steps. A loop that is large already, and heads far past the limit, is refused early."""
    if steps.stop - steps.start > limits.UNROLLED:
        message = f"this loop would be unrolled more than {limits.UNROLLED:,} times"
        raise InputError(message, node.at, "use its counter as an index, not as a width or generic")
    start, cheapest = frame.expressions, limits.EXPRESSIONS
    for step in steps:
        if frame.recovery and step - steps.start >= _ROUNDS_AFTER_AN_ERROR:
            return
        before = frame.expressions
        frame.enter(node)  # Even an empty iteration is work.
        yield step
        cheapest = min(cheapest, frame.expressions - before)
        large = frame.expressions - start > limits.EXPRESSIONS // 10
        # The margin is for iterations that get cheaper, as those of a triangular nest do.
        hopeless = cheapest * (steps.stop - step - 1) > 4 * limits.EXPRESSIONS
        if large and hopeless and not _may_end_early(node.body):
            raise limits.too_many_expressions(node.at)


def _may_end_early(node: ast.Node, nested: bool = False) -> bool:
    """Whether this part of a loop's body can leave the loop. `nested` is inside an inner one."""
    if isinstance(node, ast.Jump):
        return node.keyword == "fail" or (node.keyword == "break" and not nested)
    nested |= isinstance(node, ast.For | ast.While)
    inner = (_may_end_early(child, nested) for child in ast.children(node))
    return isinstance(node, ast.Return) or any(inner)


def may_skip(node: ast.Node) -> bool:
    """Whether a `break` or a `continue` in it belongs to a loop around it."""
    if isinstance(node, ast.Jump):
        return node.keyword != "fail"
    return not isinstance(node, ast.For | ast.While) and any(map(may_skip, ast.children(node)))


def _once(emit: Emitter, block: ir.Block) -> ir.Statement:
    """A loop that runs once, and so gives `break` somewhere to go."""
    return ir.For(ir.Value(emit.integer), emit.index(0), emit.index(1), block, at=emit.at)


def _with_continue(emit: Emitter, block: ir.Block) -> ir.Block:
    """One unrolled iteration, in which `continue` goes to its end and `break` goes further."""
    breaks = [pair for pair in _own_jumps(block) if pair[1].exit is ir.Exit.BREAK]
    if not breaks:
        return [_once(emit, block)]
    with emit.into([]) as wrapped:
        flag = emit.declare("done", BIT, 1)
        emit.store(flag, FALSE)
        for inner, jump in breaks:
            inner.insert(-1, ir.Store(flag, TRUE, at=jump.at))
        emit.add(_once(emit, block))
        emit.add(ir.If(emit.load(flag), [ir.Jump(ir.Exit.BREAK, at=emit.at)], []))
    return wrapped


def _own_jumps(block: ir.Block) -> Iterator[tuple[ir.Block, ir.Jump]]:
    """The `break`s and `continue`s of the loop with this body, each with the block that it ends."""
    for s in block:
        if isinstance(s, ir.Jump) and s.exit is not ir.Exit.RETURN:
            yield block, s
        elif isinstance(s, ir.If | ir.Group):
            for child in walk.children(s):
                yield from _own_jumps(child)
