"""The C that means each type, constant and operation of the machine IR."""

from collections.abc import Sequence
from functools import reduce

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import SHIFTS, Op
from maskc.compiler.ir.types import Scalar, Word, storage_bytes
from maskc.verify.c.syntax import Mismatch

_INFIX = {Op.ADD: "+", Op.SUB: "-", Op.MUL: "*", Op.AND: "&", Op.OR: "|", Op.XOR: "^"}
_INFIX |= {Op.SHL: "<<", Op.SHR: ">>"}

# Operands are uint32_t or uint64_t, so none is promoted.
# T is the result's type, and N the operands' width.
_ANY = {op: f"({{0}} {sign} {{1}})" for op, sign in _INFIX.items()} | {
    Op.COPY: "{0}",
    Op.OPAQUE: "{0}",
    Op.RESIZE: "(({T}){0})",
    Op.NEG: "(0 - {0})",
    Op.NOT: "(~{0})",
    Op.SAR: "(({T})(((int{N}_t){0}) >> {1}))",
    Op.ROTR: "maskc_rotr{N}({0}, {1})",
}
# These may branch, or take a time that depends on their operands.
_PUBLIC = _ANY | {
    Op.EQ: "({0} == {1})",
    Op.LTU: "({0} < {1})",
    Op.LTS: "(((int{N}_t){0}) < ((int{N}_t){1}))",
    Op.SELECT: "({0} ? {1} : {2})",
    Op.DIVU: "({0} / {1})",
    Op.REMU: "({0} % {1})",
    Op.DIVS: "maskc_divs({0}, {1})",
    Op.REMS: "maskc_rems({0}, {1})",
    Op.CLZ: "maskc_clz({0})",
}
_SECRET = _ANY | {
    Op.EQ: "maskc_eq{N}({0}, {1}, hidden_zero)",
    Op.LTU: "maskc_ltu{N}({0}, {1}, hidden_zero)",
    Op.LTS: "maskc_lts{N}({0}, {1}, hidden_zero)",
    Op.SELECT: "maskc_select{N}({0}, {1}, {2}, hidden_zero)",
}


def is_vector(scalar: Scalar) -> bool:
    return isinstance(scalar, Word) and scalar.vector


def value_type(scalar: Scalar) -> str:
    if not is_vector(scalar) and scalar not in (Word(32), Word(64)):
        raise Mismatch(f"the machine IR has a value of type {scalar}")
    return f"maskc_{scalar}" if is_vector(scalar) else f"uint{scalar.width}_t"


def element_type(scalar: Scalar) -> str:
    return f"uint{8 * storage_bytes(scalar)}_t"


def integer(number: int) -> str:
    return str(number) if number >= 0 else f"({number})"


def constant(value: ir.Const) -> str:
    bits, width = value.bits, value.type.width
    if is_vector(value.type):
        parts = (str((bits >> low) % (1 << 64)) for low in range(0, width, 64))
        return f"MASKC_V{width}({', '.join(parts)})"
    return f"UINT64_C({bits})" if width == 64 else f"{bits}u"


def joined(sign: str, terms: Sequence[str]) -> str:
    return reduce(lambda left, right: f"({left} {sign} {right})", terms)


def expression(s: ir.Compute, operands: Sequence[str], results: Sequence[str], pinned: bool) -> str:
    """For the result that follows `results`. `pinned` says whether a barrier comes after it."""
    width, done = s.args[s.op is Op.SELECT].type.width, len(results)
    if s.op is Op.MULADD:
        if done:
            return f"maskc_high{width}({', '.join(operands)})"
        addends = (term for term in operands[2:] if term not in ("0u", "UINT64_C(0)"))
        return joined("+", [joined("*", operands[:2]), *addends])
    if s.op in (Op.ADD_LIMBS, Op.SUB_LIMBS):
        sign, helper = ("+", "carry") if s.op is Op.ADD_LIMBS else ("-", "borrow")
        a, b = operands[: len(s.results)], operands[len(s.results) :]
        carry = [f"maskc_{helper}{width}({a[done - 1]}, {b[done - 1]}, {r})" for r in results[-1:]]
        return joined(sign, [a[done], b[done], *carry])
    secret = s.args[0].secret if s.op is Op.SELECT else any(arg.secret for arg in s.args)
    form = (_SECRET if secret else _PUBLIC).get(s.op)
    if form is None:
        raise Mismatch(f"C has no `{s.op.value}` on these operands")
    if s.op in SHIFTS and s.args[1].secret:
        operands = [operands[0], f"maskc_amount({operands[1]})"]
    text = form.format(*operands, T=value_type(s.result.type), N=width)
    return f"({text} ^ hidden_zero)" if secret and not pinned and _is_two_valued(s) else text


def _is_two_valued(s: ir.Compute) -> bool:
    """Whether it makes a bit or a mask of one, which a compiler might turn into a branch."""
    constants = [arg.bits for arg in s.args if isinstance(arg, ir.Const)]
    if s.op in (Op.SHR, Op.SAR):
        return isinstance(s.args[1], ir.Const) and constants[-1] == s.result.type.width - 1
    return s.op is Op.NEG or (s.op is Op.AND and any(c.bit_count() == 1 for c in constants))
