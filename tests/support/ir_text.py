"""Reads what `explain --ir` prints, up to the `leaves` pass, so that a test of a pass can be a text
before and a text after. A constant takes the type that its place asks for."""

import re

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import SHIFTS, Op
from maskc.compiler.ir.printer import show_program
from maskc.compiler.ir.types import BIT, INDEX, Claim, Kind, Residue, Status, Word

COMPARISONS = (Op.EQ, Op.LTU, Op.LTS)


def parse(text, tables=None):
    """The last function is the export. The text names tables, but does not hold them."""
    lines, functions = iter(filter(None, map(str.strip, text.splitlines()))), {}
    for head in lines:
        function = _Reader(lines, functions, tables or {}).function(head)
        functions[function.name] = function
    return ir.Program("text", 1, [ir.Export(function.name, function, (), Claim.NI)])


def assert_rewrites(run, before, after):
    program = parse(before)
    run(program)
    assert _nameless(program) == _nameless(parse(after))


def _nameless(program):
    return re.sub(r"[\w.]*%", "%", show_program(program))


def _scalar(text):
    return Residue(int(text[4:-1])) if text[0] == "m" else Word(int(text[1:]), text[0] == "v")


def _items(text):
    return text.split(", ") if text else []


class _Reader:
    def __init__(self, lines, functions, tables):
        self.lines, self.functions, self.tables, self.names = lines, functions, tables, {}

    def function(self, head):
        pattern = r"(sealed )?(sharewise )?fn (.+?)\((.*)\)(?: is (\w+))? {"
        sealed, sharewise, name, params, claim = re.fullmatch(pattern, head).groups()
        params = [self.declare(param) for param in _items(params)]
        marks = {"sealed": bool(sealed), "sharewise": bool(sharewise)}
        return ir.Function(name, params, self.block(), claim=claim and Claim(claim), **marks)

    def declare(self, text):
        key, rest = text.split(": ")
        name = key.partition("%")[0]
        if array := re.fullmatch(r"(\w+) (?:(\w+) )?\[(.+?)(?:; (\d+))?\]", rest):
            access, kind, scalar, length = array.groups()
            kind, length = Kind(kind or "public"), length and int(length)
            item = ir.Buffer(name, _scalar(scalar), length, kind, Access(access))
        else:
            pattern = r"(\w+) ([^@ ]+)(?:@(\d+)\.\.(\d+))?( isolated)?"
            kind, scalar, start, stop, isolated = re.fullmatch(pattern, rest).groups()
            shares = range(int(start or 0), int(stop or 0))
            item = ir.Value(_scalar(scalar), Kind(kind), name, shares, bool(isolated))
        self.names[key] = item
        return item

    def value(self, text, scalar):
        return self.names[text] if "%" in text else ir.const(scalar, int(text, 0))

    def place(self, text):
        key, index, offset = re.fullmatch(r"(.+?)\[(\S+?)(?: \+ (-?\d+))?\]", text).groups()
        buffer = self.names.get(key) or self.tables[key.partition("%")[0]]
        if offset is None and "%" not in index:
            return ir.Place(buffer, int(index, 0))
        return ir.Place(buffer, int(offset or 0), self.value(index, INDEX))

    def spanning(self, text):
        place, _, span = text.partition(" x")
        return self.place(place), int(span or 1)

    def block(self):
        block = []
        while (line := next(self.lines)) != "}":
            if line == "else {":
                block[-1].otherwise = self.block()
            else:
                block.append(self.statement(line))
        return block

    def statement(self, line):
        match line.split(" "):
            case ["for", key, "in", span, "{"]:
                start, stop = (self.value(end, INDEX) for end in span.split(".."))
                return ir.For(self.declare(f"{key}: public u32"), start, stop, self.block())
            case ["loop", "{"]:
                return ir.Loop(self.block())
            case ["if", condition, "{"]:
                return ir.If(self.value(condition, BIT), self.block(), [])
            case ["break" | "continue" | "return"]:
                return ir.Jump(ir.Exit(line))
            case ["check", condition, "else", name]:
                named = re.fullmatch(r"NAMED\((\d+)\)", name)
                status = Status.named(int(named[1])) if named else Status[name]
                return ir.Check(self.value(condition, BIT), status)
            case ["var", *_]:
                return ir.Declare(self.declare(line[4:]))
        left, assigns, right = line.partition(" = ")
        if not assigns:
            return self.call(*re.fullmatch(r"(.+)\((.*)\)", line).groups())
        if ": " not in left:
            place, span = self.spanning(left)
            scalar = Word(place.buffer.type.width * span) if span > 1 else place.buffer.type
            return ir.Store(place, self.value(right, scalar), span)
        result = self.declare(left)
        if "]" in right:
            return ir.Load(result, *self.spanning(right))
        name, _, args = right.partition(" ")
        return self.compute(Op(name), result, _items(args))

    def call(self, name, args):
        function = self.functions[name]
        pairs = zip(function.params, _items(args), strict=True)
        found = (self.place(a) if a.endswith("]") else self.value(a, p.type) for p, a in pairs)
        return ir.Call(function, tuple(found))

    def compute(self, op, result, args):
        types = [result.type] * len(args)
        if op in COMPARISONS:
            types = [next((self.names[a].type for a in args if "%" in a), INDEX)] * 2
        elif op is Op.SELECT:
            types[0] = BIT
        elif op in SHIFTS or op is Op.SHARE:
            types[1] = INDEX
        elif op in (Op.LOOKUP, Op.GFMUL):
            types[-1] = Word(int(args[-1], 0).bit_length() or 1)
        return ir.Compute(op, (result,), tuple(map(self.value, args, types)))
