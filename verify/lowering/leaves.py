"""A leaf's circuit on terms, with the probes for which the leaf verifier proves it."""

from collections.abc import Callable, Hashable, Sequence

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Label, Residue, Scalar, Share, Word
from maskc.verify.leaf.sites import shows_operands
from maskc.verify.lowering.context import Context, Random
from maskc.verify.terms.term import Limbs, count
from maskc.verify.terms.words import Words

Ports = list[list[Limbs]]
"""The shares of each port, or its one public value."""


def draw(context: Context, key: Hashable, scalar: Scalar) -> Limbs:
    """A word is drawn in whole limbs. Their spare bits are independent of all else."""
    words = context.words
    bits = words.any(scalar if isinstance(scalar, Residue) else Word(32 * count(scalar)))
    context.randoms[key].append(Random(scalar, bits))
    value = words.window(bits, 0, scalar.width)
    words.accompany(value[-1], bits[-1])
    return value


def run_leaf(
    context: Context,
    circuit: Circuit,
    copies: Sequence[Ports],
    key: Callable[[int, ir.Compute], Hashable],
    first: int | None,
    grouped: bool,
    apart: bool = False,
) -> list[Ports]:
    """The outputs for each set of inputs; a probe sees one step in all of them.

    The circuit's share 0 is share `first`. None gives each step a probe of its own. With `apart`
    the outputs do not join their share index.
    """
    words = context.words
    runs = [
        {
            value: share
            for sharing, shares in zip(circuit.inputs, inputs, strict=True)
            for value, share in zip(sharing.values, shares, strict=True)
        }
        for inputs in copies
    ]
    probes: dict[Label, Hashable | None] = {None: None}
    probes |= {Share(i): Share(first + i) for i in range(circuit.shares) if first is not None}

    def get(values: dict[ir.Value, Limbs], value: ir.Value) -> Limbs:
        return words.literal(value) if isinstance(value, ir.Const) else values[value]

    for number, step in enumerate(circuit.body):
        label = step.result.label
        if label not in probes or (first is None and label):
            probes[label] = context.probe()
        # Without transitions a probe sees one step, and Share(i) only names its index.
        seeing = [probes[label], *([context.probe()] if label and not context.hardened else [])]
        seeing = [] if apart and step.result in circuit.results else seeing
        for values in runs:
            args = [get(values, arg) for arg in step.args]
            if step.op is Op.RANDOM:
                result = draw(context, key(number, step), step.result.type)
            else:
                inverted = _inverted(words, step, args)  # A bijection shows its operand.
                shown = inverted or shows_operands(step, grouped)
                for probe in seeing if label and (shown or context.in_place) else ():
                    words.show(sum(args, ()), probe)
                (result,) = words.operation(step, args)
                if inverted and context.in_place:  # Code may leave its spare bits set.
                    words.accompany(result[-1], words.limb(Op.XOR, inverted[-1], -1))
            for probe in seeing:
                words.show(result, probe)
            values[step.result] = result
    return [[[get(run, v) for v in port.values] for port in circuit.outputs] for run in runs]


def _inverted(words: Words, step: ir.Compute, args: list[Limbs]) -> Limbs:
    """The operand of a NOT, which an XOR with a public word of ones is too; or else nothing."""
    ones = words.number(step.result.type.modulus - 1, count(step.result.type))
    if step.op is Op.XOR and ones in args:
        return args[args[0] == ones]
    return args[0] if step.op is Op.NOT else ()
