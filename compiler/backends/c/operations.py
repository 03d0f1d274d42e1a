"""The C expression for each operation of the machine IR."""

from collections.abc import Sequence

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import SHIFTS, Op
from maskc.compiler.ir.types import Scalar, Word

ZERO = "hidden_zero"
"""The local that holds maskc_hidden_zero()."""

# T is the result's type, and N the width of the operands.
_PLAIN = {
    Op.COPY: "{a}",
    Op.OPAQUE: "{a}",
    Op.RESIZE: "({T}){a}",
    Op.ADD: "{a} + {b}",
    Op.SUB: "{a} - {b}",
    Op.MUL: "{a} * {b}",
    Op.NEG: "0 - {a}",
    Op.AND: "{a} & {b}",
    Op.OR: "{a} | {b}",
    Op.XOR: "{a} ^ {b}",
    Op.NOT: "~{a}",
    Op.SHL: "{a} << {b}",
    Op.SHR: "{a} >> {b}",
    Op.SAR: "({T})((int{N}_t){a} >> {b})",
    Op.ROTR: "maskc_rotr{N}({a}, {b})",
    Op.EQ: "{a} == {b}",
    Op.LTU: "{a} < {b}",
    Op.LTS: "(int{N}_t){a} < (int{N}_t){b}",
    Op.SELECT: "{a} ? {b} : {c}",
    Op.DIVU: "{a} / {b}",
    Op.REMU: "{a} % {b}",
    Op.DIVS: "maskc_divs({a}, {b})",
    Op.REMS: "maskc_rems({a}, {b})",
    Op.CLZ: "maskc_clz({a})",
}
_BRANCH_FREE = {
    Op.EQ: "maskc_eq{N}({a}, {b}, {zero})",
    Op.LTU: "maskc_ltu{N}({a}, {b}, {zero})",
    Op.LTS: "maskc_lts{N}({a}, {b}, {zero})",
    Op.SELECT: "maskc_select{N}({a}, {b}, {c}, {zero})",
}


def is_vector(scalar: Scalar) -> bool:
    return isinstance(scalar, Word) and scalar.vector


def value_type(scalar: Scalar) -> str:
    return f"maskc_{scalar}" if is_vector(scalar) else f"uint{scalar.width}_t"


def literal(constant: ir.Const) -> str:
    bits, width = constant.bits, constant.type.width
    if is_vector(constant.type):
        lanes = ", ".join(f"{bits >> shift & (1 << 64) - 1:#x}" for shift in range(0, width, 64))
        return f"MASKC_V{width}({lanes})"
    # Hexadecimal for powers of two too: compilers take `2 ^ 8` for a mistake.
    digits = str(bits) if bits < 256 and bits not in (2, 10) else f"{bits:#x}"
    return f"UINT64_C({digits})" if width == 64 else f"{digits}u"


def expression(s: ir.Compute, operands: Sequence[str], pinned: bool) -> str:
    """For an operation with one result. `pinned` says whether secrets here have barriers."""
    deciding = s.args[:1] if s.op is Op.SELECT else s.args
    secret = any(arg.secret for arg in deciding)
    template = _BRANCH_FREE[s.op] if secret and s.op in _BRANCH_FREE else _PLAIN[s.op]
    a, b, c = [*operands, "", ""][:3]
    width = s.args[1 if s.op is Op.SELECT else 0].type.width
    if s.op in SHIFTS and s.args[1].secret:
        b = f"maskc_amount({b})"
    if secret and not pinned and _makes_mask(s):
        template = f"({template}) ^ {{zero}}"
    return template.format(a=a, b=b, c=c, T=value_type(s.result.type), N=width, zero=ZERO)


def _makes_mask(s: ir.Compute) -> bool:
    """Whether the compiler could see that the result has two values only, and branch on it."""
    last = s.args[-1]
    if s.op in (Op.SAR, Op.SHR):
        return isinstance(last, ir.Const) and last.bits == s.result.type.width - 1
    if s.op is Op.AND:
        return any(isinstance(a, ir.Const) and a.bits.bit_count() == 1 for a in s.args)
    return s.op is Op.NEG


def limb_expressions(s: ir.Compute, operands: Sequence[str], results: Sequence[str]) -> list[str]:
    """For an operation with several results; each may use those before it."""
    width = s.result.type.width
    if s.op is Op.MULADD:
        a, b, c, d = operands
        terms = [term for term, arg in zip((c, d), s.args[2:], strict=True) if not _is_zero(arg)]
        return [" + ".join([f"{a} * {b}", *terms]), f"maskc_high{width}({a}, {b}, {c}, {d})"]
    sign, helper = ("+", "carry") if s.op is Op.ADD_LIMBS else ("-", "borrow")
    expressions, carry = [], ""
    for a, b, result in zip(operands, operands[len(results) :], results, strict=False):
        expressions.append(f"{a} {sign} {b}{carry}")
        carry = f" {sign} maskc_{helper}{width}({a}, {b}, {result})"
    return expressions


def _is_zero(value: ir.Value) -> bool:
    return isinstance(value, ir.Const) and value.bits == 0
