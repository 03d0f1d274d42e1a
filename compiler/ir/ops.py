"""The operations, and the one definition of what each computes."""

from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache

from maskc.compiler.ir.types import Scalar


class Op(Enum):
    """Operands have the result's type unless a comment says otherwise."""

    # Enum's own is slow, and the passes look operations up all the time.
    __hash__ = object.__hash__

    COPY = "copy"
    # On words and residues.
    ADD = "add"
    SUB = "sub"
    MUL = "mul"
    NEG = "neg"
    EQ = "eq"  # gives a bit
    SELECT = "select"  # (bit, if one, if zero)
    # On words.
    AND = "and"
    OR = "or"
    XOR = "xor"
    NOT = "not"
    SHL = "shl"  # the amount of a shift or rotation is an unsigned word of any width
    SHR = "shr"
    SAR = "sar"
    ROTL = "rotl"
    ROTR = "rotr"
    LTU = "ltu"  # gives a bit
    LTS = "lts"
    DIVU = "divu"  # the divisor is never zero; signed division rounds towards zero
    REMU = "remu"
    DIVS = "divs"
    REMS = "rems"
    POPCOUNT = "popcount"
    CLZ = "clz"
    # Plain IR only. The last operand is a constant of its own width.
    LOOKUP = "lookup"  # (index, table): see pack_table; the index has any width
    GFMUL = "gfmul"  # (a, b, P): the product of polynomials over GF(2), modulo P
    # Between types.
    RESIZE = "resize"  # word to word: truncates, or extends with zeros
    EXTEND = "extend"  # word to wider word, copying the sign
    REDUCE = "reduce"  # unsigned word to residue
    REDUCE_SIGNED = "reduce_signed"
    LIFT = "lift"  # residue to the word of its own width
    # Effects: never merged or removed while their result is used; REVEAL and REFRESH never at all.
    RANDOM = "random"
    REVEAL = "reveal"
    REFRESH = "refresh"
    OPAQUE = "opaque"  # a public u32, unchanged; no compiler may assume that
    # Between sharings. Unmasked, a value is a sharing whose other shares are zero.
    CONVERT = "convert"  # the same value in the result's sharing
    SHARE = "share"  # (sharing, constant i): share i alone, as a sharing on that one index
    RELABEL = "relabel"  # the same shares, read as the result's sharing
    # Machine IR only. These have several results, low limb first.
    MULADD = "muladd"  # (a, b, c, d): both halves of a * b + c + d
    ADD_LIMBS = "add_limbs"  # (k limbs of a, k limbs of b), k from 2 to 4
    SUB_LIMBS = "sub_limbs"


EFFECTS = frozenset({Op.RANDOM, Op.REVEAL, Op.REFRESH, Op.OPAQUE})
COMMUTATIVE = frozenset({Op.ADD, Op.MUL, Op.EQ, Op.AND, Op.OR, Op.XOR})
SHIFTS = frozenset({Op.SHL, Op.SHR, Op.SAR, Op.ROTL, Op.ROTR})
DIVISIONS = frozenset({Op.DIVU, Op.REMU, Op.DIVS, Op.REMS})
BITWISE = frozenset({Op.AND, Op.OR, Op.XOR, Op.NOT})


def signed(bits: int, width: int) -> int:
    return bits - ((bits >> (width - 1)) << width)


def _divide(a: int, b: int) -> int:
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


def _join(limbs: Sequence[int], width: int) -> int:
    return sum(limb << (width * i) for i, limb in enumerate(limbs))


def _split(number: int, width: int, count: int) -> tuple[int, ...]:
    return tuple((number >> (width * i)) % (1 << width) for i in range(count))


def pack_table(entries: Sequence[int], width: int) -> int:
    """The entries side by side, the first in the low bits."""
    return _join(entries, width)


def field_product(a: int, b: int, polynomial: int) -> int:
    product = 0
    while b:
        product ^= a * (b & 1)
        a, b = min(a << 1, a << 1 ^ polynomial), b >> 1
    return product


HELPERS = {
    "signed": signed, "divide": _divide, "join": _join, "split": _split, "gfmul": field_product,
}  # fmt: skip

# m is the result's modulus; w is the first operand's width; sa and sb are signed readings.
_MEANING = {
    Op.ADD: "({a} + {b}) % {m}",
    Op.SUB: "({a} - {b}) % {m}",
    Op.MUL: "({a} * {b}) % {m}",
    Op.NEG: "-{a} % {m}",
    Op.EQ: "1 if {a} == {b} else 0",
    Op.SELECT: "{b} if {a} else {c}",
    Op.AND: "{a} & {b}",
    Op.OR: "{a} | {b}",
    Op.XOR: "{a} ^ {b}",
    Op.NOT: "{m} - 1 - {a}",
    Op.SHL: "({a} << {b}) % {m} if {b} < {w} else 0",
    Op.SHR: "{a} >> {b} if {b} < {w} else 0",
    Op.SAR: "({sa} >> min({b}, {w})) % {m}",
    Op.ROTL: "({a} << {b} % {w} | {a} >> {w} - {b} % {w}) % {m}",
    Op.ROTR: "({a} >> {b} % {w} | {a} << {w} - {b} % {w}) % {m}",
    Op.LTU: "1 if {a} < {b} else 0",
    Op.LTS: "1 if {sa} < {sb} else 0",
    Op.DIVU: "{a} // {b}",
    Op.REMU: "{a} % {b}",
    Op.DIVS: "divide({sa}, {sb}) % {m}",
    Op.REMS: "({sa} - {sb} * divide({sa}, {sb})) % {m}",
    Op.POPCOUNT: "({a}).bit_count()",
    Op.CLZ: "{w} - ({a}).bit_length()",
    Op.LOOKUP: "({b} >> {a} * ({m} - 1).bit_length()) % {m}",
    Op.GFMUL: "gfmul({a}, {b}, {c})",
    Op.RESIZE: "{a} % {m}",
    Op.EXTEND: "{sa} % {m}",
    Op.REDUCE: "{a} % {m}",
    Op.REDUCE_SIGNED: "{sa} % {m}",
    Op.OPAQUE: "{a}",
    Op.SHARE: "0 if {b} else {a}",
    Op.MULADD: "split({a} * {b} + {c} + {d}, {w}, 2)",
    Op.ADD_LIMBS: "split(join({low}, {w}) + join({high}, {w}), {w}, {k})",
    Op.SUB_LIMBS: "split(join({low}, {w}) - join({high}, {w}), {w}, {k})",
} | dict.fromkeys((Op.COPY, Op.LIFT, Op.REVEAL, Op.REFRESH, Op.CONVERT, Op.RELABEL), "{a}")


def expression(op: Op, result: Scalar, operand: Scalar, operands: Sequence[str]) -> str:
    """Python source for `op`, over HELPERS. `operand` is the first operand's type."""
    a, b, c, d = [*operands, "", "", "", ""][:4]
    half, width = len(operands) // 2, operand.width
    return _MEANING[op].format(
        a=a, b=b, c=c, d=d, m=hex(result.modulus), w=width, k=half,
        sa=f"signed({a}, {width})", sb=f"signed({b}, {width})",
        low=f"[{', '.join(operands[:half])}]", high=f"[{', '.join(operands[half:])}]",
    )  # fmt: skip


@cache
def evaluator(op: Op, result: Scalar, operand: Scalar, arity: int) -> Callable[..., int]:
    """`op` as a function of its operands' bits."""
    names = [f"x{i}" for i in range(arity)]
    source = f"lambda {', '.join(names)}: {expression(op, result, operand, names)}"
    function: Callable[..., int] = eval(source, dict(HELPERS))
    return function
