"""Seeded, well-typed specs over every operator, with arguments to call them on."""

import random
from dataclasses import dataclass

WIDTHS = [1, 2, 3, 5, 8, 11, 16, 17, 31, 32, 33, 53, 64, 65, 106, 128]
NARROW_WIDTHS = [1, 3, 8, 11, 16, 32, 35]
MODULI = [2, 3, 17, 62, 256, 3329, 12289, 33292289, 2**31 - 1, 2**32 - 5, 549824583172097, 2**62]


@dataclass(frozen=True)
class Type:
    letter: str
    size: int

    def __str__(self):
        return f"mod<{self.size}>" if self.letter == "m" else f"{self.letter}{self.size}"

    def sample(self, rng):
        count = self.size if self.letter == "m" else 1 << self.size
        edges = [0, 1, count - 1, count // 2, count // 2 - 1, rng.randrange(min(count, 140))]
        value = rng.choice(edges) % count if rng.random() < 0.4 else rng.randrange(count)
        return value - count if self.letter == "i" and value >= count // 2 else value


BIT = Type("u", 1)


@dataclass
class RandomSpec:
    text: str
    signatures: dict
    """For each export, the type and the length (None for a scalar) of each parameter."""

    def arguments(self, name, rng):
        return [
            kind.sample(rng) if length is None else [kind.sample(rng) for _ in range(length)]
            for kind, length in self.signatures[name]
        ]


def random_spec(seed, exports=3, lengths=(None, None, 3, 9), widths=WIDTHS, depth=2):
    """An export is scalar code, or the same in a loop over arrays of one of `lengths`."""
    writer = _Writer(random.Random(seed), widths, depth)
    signatures = {
        f"f{n}": writer.export(f"f{n}", writer.rng.choice(lengths)) for n in range(exports)
    }
    return RandomSpec("\n".join(writer.functions), signatures)


class _Writer:
    def __init__(self, rng, widths, depth):
        self.rng, self.widths, self.depth = rng, widths, depth
        self.functions = []
        self.scope = []

    def type(self, residues=True):
        if residues and self.rng.random() < 0.2:
            return Type("m", self.rng.choice(MODULI[:7] if max(self.widths) < 64 else MODULI))
        return Type(self.rng.choice("uui"), self.rng.choice(self.widths))

    def label(self, kind):
        return "secret arith" if kind.letter != "m" and self.rng.random() < 0.25 else "secret"

    def export(self, name, length):
        rng, base = self.rng, self.type()
        kinds = [base if rng.random() < 0.6 else self.type() for _ in range(rng.randint(1, 3))]
        results = [base if rng.random() < 0.6 else self.type() for _ in range(rng.randint(1, 2))]

        def shape(kind):
            return kind if length is None else f"[{kind}; {length}]"

        labels = [
            self.label(k) if i == 0 or rng.random() < 0.7 else "public" for i, k in enumerate(kinds)
        ]
        params = ", ".join(f"p{i}: {labels[i]} {shape(kind)}" for i, kind in enumerate(kinds))
        revealed = length is None and rng.random() < 0.15
        returns = ", ".join(
            f"{'public' if revealed else self.label(k)} {shape(k)}" for k in results
        )
        claim = rng.choice(["", "", " is ni", " is sni", " is pini"])
        self.scope = [(f"p{i}" if length is None else f"p{i}[i]", k) for i, k in enumerate(kinds)]
        lines = [self.statement(f"{name}_{n}") for n in range(rng.randint(0, 3))]
        values = [self.expression(kind, self.depth) for kind in results]
        if length is None:
            values = [f"reveal({value})" if revealed else value for value in values]
        else:
            lines = [
                *(f"var r{n}: {shape(kind)} = [0; {length}];" for n, kind in enumerate(results)),
                f"for i in 0..{length} {{",
                *lines,
                *(f"r{n}[i] = {value};" for n, value in enumerate(values)),
                "}",
            ]
            values = [f"r{n}" for n in range(len(results))]
        returns, result = (
            f"({x})" if len(results) > 1 else x for x in (returns, ", ".join(values))
        )
        body = "\n    ".join([*lines, f"return {result};"])
        self.functions.append(
            f"export fn {name}({params}) -> {returns}{claim} {{\n    {body}\n}}\n"
        )
        return [(kind, length) for kind in kinds]

    def statement(self, name):
        rng = self.rng
        kind = rng.choice(self.scope)[1] if rng.random() < 0.7 else self.type()
        text = f"var {name}: {kind} = {self.expression(kind, self.depth)};"
        self.scope.append((name, kind))
        update = f"{name} = {self.expression(kind, 1)};"
        match rng.randrange(6):
            case 0:
                return f"{text} if {self.expression(BIT, 1)} {{ {update} }}"
            case 1:
                return f"{text} for {name}_step in 0..{rng.choice([2, 11])} {{ {update} }}"
            case 2:
                outer, self.scope = self.scope, [("a", kind), ("b", kind)]
                body = self.expression(kind, self.depth)
                self.functions.append(
                    f"fn {name}_g(a: {kind}, b: {kind}) -> {kind} {{ return {body}; }}"
                )
                self.scope = outer
                return f"{text} {name} = {name}_g({name}_g({name}, {self.atom(kind)}), {name});"
        return text

    def atom(self, kind):
        if self.rng.random() < 0.12:
            return f"(({kind.sample(self.rng)}) as {kind})"
        alike = [entry for entry in self.scope if entry[1] == kind]
        return self.cast(
            *self.rng.choice(alike if alike and self.rng.random() < 0.8 else self.scope), kind
        )

    def cast(self, text, source, kind):
        if source.letter == kind.letter == "m" and source != kind:
            text = f"({text} as u64)"
        return text if source == kind else f"({text} as {kind})"

    def expression(self, kind, depth):
        rng = self.rng
        if depth == 0 or rng.random() < 0.1:
            return self.atom(kind)

        def operand(of=kind):
            return self.expression(of, depth - 1)

        other = rng.choice(self.scope)[1] if rng.random() < 0.7 else self.type()
        forms = [
            lambda: f"({operand()} {rng.choice('++--*')} {operand()})",
            lambda: f"({operand()} {rng.choice('+-')} {operand()})",
            lambda: f"(if {operand(BIT)} {{ {operand()} }} else {{ {operand()} }})",
            lambda: self.cast(operand(other), other, kind),
            lambda: rng.choice(["refresh({})", "(-{})"]).format(operand()),
        ]
        if kind == BIT:
            tests = ["==", "!="] + ([] if other.letter == "m" else ["<", "<=", ">", ">="])
            forms += [lambda: f"({operand(other)} {rng.choice(tests)} {operand(other)})"] * 6
        if kind.letter != "m":
            forms += self.word_forms(kind, operand)
        return rng.choice(forms)()

    def word_forms(self, kind, operand):
        rng, width = self.rng, kind.size

        def amount():
            if rng.random() < 0.5:
                return str(rng.randrange(width + 2))
            return operand(Type("u", rng.choice([3, 8, rng.choice(self.widths)])))

        def joined():
            low = rng.randrange(1, width)
            parts = operand(Type("u", width - low)), operand(Type("u", low))
            return f"(concat({', '.join(parts)}) as {kind})"

        def sliced():
            start = rng.randrange(width)
            return f"({operand()}[{start}..{rng.randint(start + 1, width)}] as {kind})"

        return [
            *[lambda: f"({operand()} {rng.choice('&|^')} {operand()})"] * 3,
            lambda: f"(~{operand()})",
            lambda: f"({operand()} {rng.choice(['<<', '>>'])} {amount()})",
            lambda: f"{rng.choice(['rotl', 'rotr'])}({operand()}, {amount()})",
            lambda: f"{rng.choice(['popcount', 'clz'])}({operand()})",
            lambda: f"({operand()} {rng.choice('/%')} (({kind.sample(rng) or -1}) as {kind}))",
            sliced,
            *([joined] if width > 1 else []),
        ]
