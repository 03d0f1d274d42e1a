"""What an instruction does: expressions over registers, and transfers to and from memory."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import cache

from maskc.compiler.ir.resources import Route

WORD = 0xFFFFFFFF

SP, LR, PC = 13, 14, 15
N, Z, C, V = FLAGS = range(16, 20)
LOADED = 20
"""Not a register: the bytes that a load has just read, extended with zeros."""
PRIMASK, S0, X0 = 21, 22, 54
MASK = "primask"
"""One while interrupts are off."""
NAMES = (
    *(f"r{i}" for i in range(13)),
    *("sp", "lr", "pc", "N", "Z", "C", "V", "loaded", MASK),
    *(f"s{i}" for i in range(32)),
    *(f"x{i}" for i in range(32)),
)
"""Thumb's registers, then RISC-V's. Both have `sp`."""
NUMBERS = {name: i for i, name in enumerate(NAMES)} | {"sb": 9, "sl": 10, "fp": 11, "ip": 12}


class Primitive(Enum):
    """On 32-bit words. A shift by 32 or more leaves only zero or sign bits."""

    ADD = "add"
    SUB = "sub"
    MUL = "mul"
    AND = "and"
    OR = "or"
    XOR = "xor"
    SHL = "shl"
    SHR = "shr"
    SAR = "sar"
    ROR = "ror"
    EQ = "eq"
    LTU = "ltu"
    LTS = "lts"
    SELECT = "select"  # (bit, if one, if zero)
    CLZ = "clz"
    DIVU = "divu"  # zero if the divisor is
    DIVS = "divs"
    CARRY = "carry"  # bit 32 of a + b + c, where c is a bit
    HIGH = "high"  # the upper word of a * b + c + d


class Expression:
    def __add__(self, other: Operand) -> Apply:
        return Apply(Primitive.ADD, (self, other))

    def __sub__(self, other: Operand) -> Apply:
        return Apply(Primitive.SUB, (self, other))

    def __mul__(self, other: Operand) -> Apply:
        return Apply(Primitive.MUL, (self, other))

    def __and__(self, other: Operand) -> Apply:
        return Apply(Primitive.AND, (self, other))

    def __or__(self, other: Operand) -> Apply:
        return Apply(Primitive.OR, (self, other))

    def __xor__(self, other: Operand) -> Apply:
        return Apply(Primitive.XOR, (self, other))

    def __lshift__(self, other: Operand) -> Apply:
        return Apply(Primitive.SHL, (self, other))

    def __rshift__(self, other: Operand) -> Apply:
        return Apply(Primitive.SHR, (self, other))

    def __invert__(self) -> Apply:
        return self ^ WORD


Operand = Expression | int


@dataclass(frozen=True, slots=True)
class Register(Expression):
    number: int


@dataclass(frozen=True, slots=True)
class Literal(Expression):
    bits: int


@dataclass(frozen=True, slots=True)
class Apply(Expression):
    primitive: Primitive
    operands: tuple[Operand, ...]


def apply(primitive: Primitive, *operands: Operand) -> Apply:
    return Apply(primitive, operands)


def sar(a: Expression, amount: Operand) -> Expression:
    return apply(Primitive.SAR, a, amount)


def extend(a: Expression, width: int, low: int = 0) -> Expression:
    """The signed field of `width` bits that starts at bit `low`."""
    return sar(a << (32 - width - low), 32 - width)


def signed_high(a: Expression, b: Expression, low: Operand = 0) -> Expression:
    return apply(Primitive.HIGH, a, b, low, 0) - (sar(a, 31) & b) - (sar(b, 31) & a)


def registers(operand: Operand) -> tuple[int, ...]:
    """The registers that an expression reads, each once, from left to right."""
    if isinstance(operand, Apply):
        return tuple(dict.fromkeys(r for inner in operand.operands for r in registers(inner)))
    return (operand.number,) if isinstance(operand, Register) else ()


@dataclass(frozen=True, slots=True)
class Transfer:
    """One use of the load/store bus."""

    store: bool
    register: int
    address: Expression
    size: int = 4
    result: Expression = Register(LOADED)
    """What a load puts in the register."""


@dataclass(frozen=True, slots=True, eq=False)
class Effect:
    """Every expression reads the registers as they were before the instruction."""

    writes: tuple[tuple[int, Expression], ...] = ()
    """A write to PC is a branch."""
    transfers: tuple[Transfer, ...] = ()
    operands: tuple[int | None, ...] = ()
    """The registers on the ALU's first, second and further inputs; None is an immediate."""
    condition: Expression | None = None
    """A bit. Nothing happens unless it is one."""
    calls: bool = False
    compared: Expression | None = None
    """The result that a comparison discards."""
    strays: tuple[int | None, ...] = ()
    """On RISC-V: for each read port, the register that it shows although it is no operand."""

    @property
    def target(self) -> Expression | None:
        return next((value for number, value in self.writes if number == PC), None)


@cache
def varies(effect: Effect, long_products: bool) -> bool:
    """Whether its time depends on its operands."""
    slow = {Primitive.DIVU, Primitive.DIVS, *([] if long_products else [Primitive.HIGH])}
    return any(_uses(expression, slow) for _, expression in effect.writes)


def _uses(operand: Operand, primitives: set[Primitive]) -> bool:
    return isinstance(operand, Apply) and (
        operand.primitive in primitives or any(_uses(o, primitives) for o in operand.operands)
    )


STRAYS = (Route.STRAY_FIRST, Route.STRAY_SECOND)


@cache
def sources(effect: Effect) -> tuple[tuple[Route, int], ...]:
    """The registers that go into the ALU, each with its route."""
    ports = (Route.SOLE,) if len(effect.operands) == 1 else (Route.FIRST, Route.SECOND)
    named = [(route, n) for route, n in zip(ports, effect.operands, strict=False) if n is not None]
    read = (n for _, e in effect.writes for n in registers(e) if effect.operands and n not in FLAGS)
    others = [n for n in dict.fromkeys(read) if n not in effect.operands[:2]]
    return (*named, *((Route.ADDEND, n) for n in others))


@dataclass(frozen=True, slots=True)
class Instruction:
    address: int
    size: int
    text: str
    effect: Effect | None
    """None if the instruction is not in the table."""

    @property
    def end(self) -> int:
        return self.address + self.size
