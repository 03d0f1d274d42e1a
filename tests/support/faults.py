"""Faults that a pass might make, and an oracle for them that shares nothing with the checkers."""

from dataclasses import replace

import numpy as np

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.interpreter import Interpreter, Translator
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Private, Share
from maskc.verify.execution.machine_ir import MachineRunner
from maskc.verify.execution.plain import PlainRunner

_WRONG = {Op.XOR: Op.OR, Op.AND: Op.OR, Op.OR: Op.XOR, Op.ADD: Op.SUB, Op.SUB: Op.ADD}


def _earlier(block, i, like, wanted=lambda s: True):
    made = (v for s in block[:i] if wanted(s) for v in walk.defined(s))
    return [v for v in made if v is not like and (v.type, v.kind) == (like.type, like.kind)]


def swap_a_share(block, i, rng):
    s = block[i]
    if isinstance(s, ir.Load | ir.Store) and s.place.buffer.secret and s.place.buffer.length:
        length = s.place.buffer.length
        s.place = replace(s.place, offset=(s.place.offset + length // 2) % length)
        return length > 1
    if isinstance(s, ir.Compute) and s.op is Op.SHARE:
        s.args = (s.args[0], ir.const(s.args[1].type, s.args[1].bits ^ 1))
        return True


def swap_an_operand(block, i, rng):
    s = block[i]
    if isinstance(s, ir.Compute | ir.Apply) and s.args:
        k = rng.randrange(len(s.args))
        if others := _earlier(block, i, s.args[k]):
            s.args = (*s.args[:k], rng.choice(others[-4:]), *s.args[k + 1 :])
            return True


def drop_a_refresh(block, i, rng):
    s = block[i]
    if isinstance(s, ir.Apply) and "refresh" in s.gadget.name and len(s.args) == 1:
        block[i] = ir.Compute(Op.COPY, s.results, s.args, at=s.at)
        return True


def reuse_a_draw(block, i, rng):
    def draws(s):
        return isinstance(s, ir.Draw) or (isinstance(s, ir.Compute) and s.op is Op.RANDOM)

    s = block[i]
    if draws(s) and (others := _earlier(block, i, s.result, draws)):
        block[i] = ir.Compute(Op.COPY, (s.result,), (rng.choice(others),), at=s.at, pinned=True)
        return True


def mislabel(block, i, rng):
    for value in walk.defined(block[i]):
        labels = [v.label for s in block for v in walk.defined(s) if v.label != value.label]
        if value.label and (labels := [x for x in labels if isinstance(x, Share | Private)]):
            value.label = rng.choice(labels)
            return True


def move_a_reveal(block, i, rng):
    """Takes a check or a branch past all that follows it, which is where the reveals are."""
    s = block[i]
    if isinstance(s, ir.Check | ir.If) and i + 1 < len(block):
        block.append(block.pop(i))
        return True


def reorder_a_leaf(block, i, rng):
    """(a ^ b) ^ c becomes (a ^ c) ^ b, which computes the same."""
    s = block[i]
    if not isinstance(s, ir.Compute) or s.op not in (Op.XOR, Op.ADD) or not s.pinned:
        return False
    for t in block[:i]:
        if isinstance(t, ir.Compute) and t.op is s.op and t.result in s.args:
            (c,), (a, b) = set(s.args) - {t.result} or {t.result}, rng.sample(t.args, 2)
            early = replace(t.result)
            block.insert(i, replace(t, results=(early,), args=(a, c), pinned=True))
            s.args = (early, b)
            return True


def break_an_equality(block, i, rng):
    s = block[i]
    if isinstance(s, ir.Compute) and s.args and isinstance(last := s.args[-1], ir.Const):
        s.args = (*s.args[:-1], ir.const(last.type, last.bits ^ 1))
        return True
    if isinstance(s, ir.Compute) and s.op in _WRONG:
        s.op = _WRONG[s.op]
        return True


def drop_an_effect(block, i, rng):
    if isinstance(block[i], ir.Store | ir.Check | ir.Call | ir.RefreshArray):
        del block[i]
        return True


FAULTS = (
    swap_a_share,
    swap_an_operand,
    drop_a_refresh,
    reuse_a_draw,
    mislabel,
    move_a_reveal,
    reorder_a_leaf,
    break_an_equality,
    drop_an_effect,
)


def plant(program, rng, faults=FAULTS):
    """The name of the fault, or None if the program has no place for one."""
    blocks = [b for f in walk.functions(program) for b in walk.blocks(f.body)]
    places = [(block, i) for block in blocks for i in range(len(block))]
    for fault in rng.sample(faults, len(faults)):
        if any(fault(*place, rng) for place in rng.sample(places, len(places))):
            return fault.__name__
    return None


class _Probing(Translator):
    def _statement(self, s):
        yield from super()._statement(s)
        for value in () if isinstance(s, ir.For) else walk.defined(s):
            yield f"see({self._name(value)}, {str(value.label)!r})"


def _traces(build, arguments, seed, count):
    """Each value; against transitions, also its distance from the last one with its label."""
    rows, last = [], {}

    def see(bits, label):
        rows[-1].append(bits & 15)
        if build.options.hardened and label != "None":
            rows[-1].append((bits ^ last.get(label, 0)) & 15)
            last[label] = bits

    class Probed(Interpreter):
        def translator(self, function):
            self.scope["see"] = see
            return _Probing(self, function)

    runner = MachineRunner(build.machine, seed, Probed)
    for _ in range(count):
        rows.append([])
        last.clear()
        runner.call("f", *arguments)
    return rows


def harm(build, samples, twins, count=300):
    """What is wrong with the machine IR, if anything. The spec cannot tell `twins` apart."""
    plain, masked = PlainRunner(build.spec.program), MachineRunner(build.machine)
    for arguments in samples:
        wanted, got = plain.call("f", *arguments), masked.call("f", *arguments)
        try:
            right = wanted.status == got.status and (got.status or wanted.results == got.results)
        except ValueError:  # A share is out of its type's range.
            right = False
        if not right:
            return f"a wrong result for {arguments}"
    for pair in twins:
        classes = [_traces(build, arguments, seed, count) for seed, arguments in enumerate(pair)]
        if len({len(row) for rows in classes for row in rows}) > 1:
            return f"the path depends on {pair}"
        a, b = ((np.array(rows)[..., None] == np.arange(16)).sum(axis=0) for rows in classes)
        # Chi-square with at most 15 degrees of freedom: 70 comes by chance once in 10^8.
        if a.size and ((a - b) ** 2 / np.maximum(a + b, 1)).sum(axis=1).max() > 70:
            return f"one probe tells {pair} apart"
    return None
