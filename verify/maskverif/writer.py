"""Writes circuits in maskVerif's language, around the places where it would misread them.

- `a[0]` is the name `a0`, so every name ends in `_`, which also avoids its keywords.
- Its `<<` rotates a vector, so shifts, like all but bitwise operations, are declared operators.
- It has five widths. Another type borrows the next, and its constants become public inputs.
- `Probing` takes every input for an XOR sharing, so other sharings are asked for NI instead.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit, Sharing
from maskc.compiler.ir.ops import SHIFTS, Op
from maskc.compiler.ir.types import BIT, Claim, Kind, Residue, Scalar, Word
from maskc.verify.leaf.terms import ON_ONE_BIT

KEYWORDS = {
    Claim.PROBING: "Probing",
    Claim.NI: "NI",
    Claim.SNI: "SNI",
    Claim.PINI: "NI",
    Claim.MIMO_SNI: "SNI",
}
"""The strongest property of maskVerif's that each claim implies."""

_WIDTHS = (1, 8, 16, 32, 64)
_BIJECTIONS = frozenset({Op.ADD, Op.SUB, Op.NEG})


class Inexpressible(Exception):
    """The argument says what maskVerif lacks."""


@dataclass(frozen=True)
class Script:
    """One procedure and its check."""

    name: str
    keyword: str
    operators: tuple[str, ...]
    text: str


def script(circuit: Circuit, claim: Claim, number: int = 0) -> Script:
    """`number` keeps the procedures of one file apart."""
    secrets = [s for s in circuit.inputs if s.port.kind is not Kind.PUBLIC]
    if any(s.port.kind is Kind.PUBLIC for s in circuit.outputs):
        raise Inexpressible("maskVerif has no public outputs")
    if not secrets or circuit.shares < 2:
        raise Inexpressible("maskVerif needs an input of two shares or more")
    keyword, name = KEYWORDS[claim], f"{_letters(circuit.name)}_{number}"
    if claim is Claim.PROBING and any(s.port.kind is Kind.ARITH for s in secrets):
        keyword = "NI"
    writer = _Writer(circuit)
    lines = [f"proc {name}:", *writer.lines(), "end", ""]
    if keyword.lower() != claim.value:
        lines.append(f"(* The claim is {claim.value}, which maskVerif cannot check here. *)")
    lines.append(f"noglitch {keyword} {name}")
    return Script(name, keyword, tuple(writer.operators), "\n".join(lines) + "\n")


def document(scripts: Sequence[Script]) -> str:
    """maskVerif refuses a second declaration of an operator."""
    operators = dict.fromkeys(f"{line}\n" for each in scripts for line in each.operators)
    return "\n".join(filter(None, ["".join(operators), *(each.text for each in scripts)]))


def _letters(name: str) -> str:
    letters = "_".join(re.findall("[A-Za-z0-9]+", name))
    return letters if letters[:1].isalpha() else f"t{letters}"


def _carrier(scalar: Scalar) -> str:
    return f"w{next((width for width in _WIDTHS if width >= scalar.width), _WIDTHS[-1])}"


def _tag(scalar: Scalar) -> str:
    return f"mod{scalar.modulus}" if isinstance(scalar, Residue) else str(scalar)


class _Writer:
    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self.operators: dict[str, None] = {}
        self._names: dict[ir.Value, str] = {}
        self._publics: list[str] = []
        self._arrays: Counter[tuple[str, str]] = Counter()

    def lines(self) -> Iterator[str]:
        inputs = []
        for number, sharing in enumerate(self._circuit.inputs):
            name = f"i{number}_{_letters(sharing.port.name)}_"
            if sharing.port.kind is Kind.PUBLIC:
                self._public(sharing.values[0], name)
            else:
                inputs.append(self._declared(sharing, name))
                self._names |= {value: f"{name}[{i}]" for i, value in enumerate(sharing.values)}
        body = [line for s in self._circuit.body if (line := self._statement(s))]
        outputs = []
        for number, sharing in enumerate(self._circuit.outputs):
            name = f"o{number}_{_letters(sharing.port.name)}_"
            outputs.append(self._declared(sharing, name))
            body += [f"{name}[{i}] := {self._name(v)};" for i, v in enumerate(sharing.values)]
        header = {
            "public inputs": self._publics,
            "inputs": inputs,
            "outputs": outputs or [""],
            "shares": self._array_list("t"),
            "randoms": self._array_list("r"),
        }
        yield (
            "\n".join(f"  {key}: {', '.join(items)}" for key, items in header.items() if items)
            + ";"
        )
        yield from (f"  {line}" for line in body)

    def _declared(self, sharing: Sharing, name: str) -> str:
        return f"{_carrier(sharing.port.type)} {name}[0:{len(sharing.values) - 1}]"

    def _array_list(self, letter: str) -> list[str]:
        arrays = ((key, size) for key, size in self._arrays.items() if key[0] == letter)
        return [f"{word} {letter}{word[1:]}_[0:{size - 1}]" for (_, word), size in arrays]

    def _public(self, value: ir.Value, name: str) -> None:
        self._names[value] = name
        self._publics.append(f"{_carrier(value.type)} {name}")

    def _fresh(self, letter: str, value: ir.Value) -> str:
        word = _carrier(value.type)
        self._names[value] = f"{letter}{word[1:]}_[{self._arrays[letter, word]}]"
        self._arrays[letter, word] += 1
        return self._names[value]

    def _name(self, value: ir.Value) -> str:
        if isinstance(value, ir.Const) and value not in self._names:
            if value.bits == 0 or (isinstance(value.type, Word) and value.type.width in _WIDTHS):
                return f"(0x{value.bits:X} : {_carrier(value.type)})"
            self._public(value, f"k_{_tag(value.type)}_{value.bits:x}_")
        return self._names[value]

    def _statement(self, s: ir.Compute) -> str | None:
        op = ON_ONE_BIT.get(s.op, s.op) if s.result.type == BIT else s.op
        if op is Op.RANDOM:
            self._fresh("r", s.result)
            return None
        if op is Op.COPY:
            self._names[s.result] = self._name(s.args[0])
            return None
        word = _carrier(s.result.type)
        if op not in (Op.XOR, Op.AND, Op.OR, Op.NOT):
            return f"{self._fresh('t', s.result)} := {self._application(s)};"
        a, b = self._name(s.args[0]), self._name(s.args[-1])
        forms = {
            Op.XOR: f":= {a} ^{word} {b}",
            Op.AND: f":= {a} &{word} {b}",
            Op.NOT: f":= ~{word} {a}",
            Op.OR: f"= {{~{word} (~{word} {a} &{word} ~{word} {b})}}",
        }
        return f"{self._fresh('t', s.result)} {forms[op]};"

    def _application(self, s: ir.Compute) -> str:
        args, amount = s.args, ""
        if s.op in SHIFTS and isinstance(args[1], ir.Const):
            amount, args = str(args[1].bits), args[:1]
        types = [value.type for value in (*args, s.result)]
        name = "_".join([f"#{s.op.value}{amount}", *dict.fromkeys(map(_tag, types))])
        bijective = s.op in _BIJECTIONS or (s.op in (Op.ROTL, Op.ROTR) and bool(amount))
        signature = " -> ".join(map(_carrier, types))
        self.operators[f"{'bij ' * bijective}op {name} : {signature} end"] = None
        return f"{name}({', '.join(map(self._name, args))})"
