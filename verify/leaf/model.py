"""A circuit as terms: its variables by role, and what each of its values is."""

from dataclasses import dataclass

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit, Sharing
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind, Word
from maskc.verify.leaf.encodings import Words
from maskc.verify.leaf.terms import Rows, Term, variables_of


@dataclass(frozen=True, slots=True, eq=False)
class Unknown:
    """One input share, or the secret that an input's shares hold."""

    name: str
    terms: Rows
    variables: int


@dataclass(frozen=True, slots=True, eq=False)
class Input:
    shares: tuple[Unknown, ...]
    secret: Unknown
    last_share: dict[Term, Term]
    """The last share, in terms of the secret and the other shares."""
    add: Op
    subtract: Op


class Model:
    def __init__(self, circuit: Circuit, encoding: Words) -> None:
        self.circuit, self.encoding, self.algebra = circuit, encoding, encoding.algebra
        self.position: dict[int, int] = {}
        """For each variable, which bit of its word it is."""
        self.randoms = 0
        self._terms: dict[ir.Value, Rows] = {}
        for sharing in circuit.inputs:
            self._terms |= {value: self._fresh(value) for value in sharing.values}
        self.inputs = [self._input(s) for s in circuit.inputs if s.port.kind is not Kind.PUBLIC]
        self.shares = sum(share.variables for each in self.inputs for share in each.shares)
        self.secrets = sum(each.secret.variables for each in self.inputs)
        for s in circuit.body:
            if s.op is Op.RANDOM:
                self._terms[s.result] = self._fresh(s.result)
                self.randoms |= variables_of(self._terms[s.result])
            else:
                args = [self.terms(arg) for arg in s.args]
                self._terms[s.result] = encoding.apply(s.op, s.result.type, args)

    def terms(self, value: ir.Value) -> Rows:
        if isinstance(value, ir.Const):
            return self.encoding.constant(value.type, value.bits)
        return self._terms[value]

    def over_secrets(self, rows: Rows, inputs: list[Input]) -> Rows:
        """`rows` for a uniform sharing of each of `inputs`, whose other shares are then randoms."""
        values = {old: new for each in inputs for old, new in each.last_share.items()}
        return self.algebra.substitute(rows, values)

    def _fresh(self, value: ir.Value) -> Rows:
        terms = self.encoding.fresh(value.type)
        self.position |= {term.variables: i for i, term in enumerate(terms)}
        return terms

    def _input(self, sharing: Sharing) -> Input:
        port = sharing.port
        boolean = port.kind is not Kind.ARITH and isinstance(port.type, Word)
        add, subtract = (Op.XOR, Op.XOR) if boolean else (Op.ADD, Op.SUB)
        shares = tuple(
            _unknown(value.name or f"{port.name}{i}", self._terms[value])
            for i, value in enumerate(sharing.values)
        )
        last = secret = self._fresh(sharing.values[0])
        for share in shares[:-1]:
            last = self.encoding.apply(subtract, port.type, [last, share.terms])
        values = dict(zip(shares[-1].terms, last, strict=True))
        return Input(shares, _unknown(port.name, secret), values, add, subtract)


def _unknown(name: str, terms: Rows) -> Unknown:
    return Unknown(name, terms, variables_of(terms))
