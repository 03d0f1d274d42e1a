"""Code with a flaw planted in it, for the machine-code check and the leakage test."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from maskc.cli import api
from maskc.compiler.backends import assembly_of
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.codemap import AsmLine, CodeMap
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Kind, Share, Word
from maskc.compiler.options import Leakage, Options, Target
from maskc.verify.execution.runner import Entry
from maskc.verify.leakage.assessment import assess
from maskc.verify.leakage.batch import Plan
from maskc.verify.leakage.subject import SourceMap
from maskc.verify.machine.check import assemble, check
from tests.support import machine_programs as programs

PLANTED = Location("planted.mask", 7, 1)
"""Where each instruction that a test writes claims to come from."""


def m4(order=1, leakage=Leakage.TRANSITION, **rest):
    return Options(order=order, target=Target.M4, leakage=leakage, **rest)


@dataclass
class Code:
    program: ir.Program
    options: Options
    text: str
    codemap: CodeMap
    inner: ir.Function | None = None
    """The function under test, if that is not the first export's."""

    @staticmethod
    def of(program, options):
        symbols = {export.name: f"test_{export.name}" for export in program.exports}
        assembly = assembly_of(program, options, symbols)
        return Code(program, options, assembly.text, assembly.codemap)

    @staticmethod
    def of_spec(spec, options):
        return Code.of(api.build(spec, options).machine, options)

    @cached_property
    def image(self):
        return assemble({"code.S": self.text}, self.codemap)

    @property
    def function(self):
        return self.inner or self.program.exports[0].function

    @property
    def lines(self):
        return self.codemap.functions[self.function].lines

    def find(self, start):
        return [index for index, line in enumerate(self.lines) if line.text.startswith(start)]

    def spliced(self, start, stop, texts, **changes):
        """Replaces those instructions of the function, and moves the hints."""
        hints, rows = self.codemap.functions[self.function], self.text.split("\n")
        first = rows.index(f"\tfunction {hints.symbol}") + 1
        places = [n for n in range(first, len(rows)) if re.match(r"\t[a-z]", rows[n])]
        rows[places[start]] = "\n".join([*(f"\t{text}" for text in texts), rows[places[start]]])
        for place in places[start:stop]:
            rows[place] = rows[place].rpartition("\n")[0]
        growth = len(texts) - (stop - start)
        joins = {
            point: replace(join, index=join.index + growth * (join.index > start))
            for point, join in hints.joins.items()
        }
        lines = [*hints.lines[:start], *(AsmLine(t, PLANTED) for t in texts), *hints.lines[stop:]]
        functions = {self.function: replace(hints, lines=lines, joins=joins, **changes)}
        codemap = replace(self.codemap, functions=self.codemap.functions | functions)
        return replace(self, text="\n".join(rows), codemap=codemap)

    def edited(self, old, new):
        """Changes the runtime or a wrapper."""
        assert old in self.text
        return replace(self, text=self.text.replace(old, new))

    def violations(self):
        verdicts = check(self.program, self.codemap, self.options, self.image)
        return [violation for verdict in verdicts for violation in verdict.violations]

    def assess(self, export=0, traces=600, **plan):
        export, source_map = self.program.exports[export], SourceMap(self.image, self.codemap)
        entry = Entry(export.name, self.codemap.entries[export.name].symbol, export.arguments)
        subject = source_map.subject(entry, self.options.shares)
        return assess(subject, source_map, Plan(self.options.leakage, traces, **plan))


CLEAN = [
    "sub sp, sp, #8",
    "ldr r1, [r0]",
    "ldr r3, [sp]",
    "ldr r2, [r0, #4]",
    "lsl r1, r1, #1",
    "orr r3, r0, r0",
    "lsl r2, r2, #1",
    "str r2, [r0, #4]",
    "ldr r3, [sp]",
    "str r1, [r0]",
    "ldr r1, [sp]",
    "orr r2, r0, r0",
    "add sp, sp, #8",
    "bx lr",
]


def doubling(body=CLEAN, leakage=Leakage.LATCH, target=Target.M4):
    """The IR shifts both shares of a word in place. The code is `body`, with a frame of 8 bytes,
    or on RV32 of 16."""
    x, text = ir.Buffer("x", programs.U32, 2, Kind.SECRET), programs.Text()
    for share in range(2):
        place, label = ir.Place(x, share), Share(share)
        text.store(place, text.compute(Op.SHL, text.load(place, label), 1, label=label))
    # The wrapper is made for a function with such a frame, which then gets its real body.
    frame = ir.Buffer("frame", Word(16), 4, Kind.SECRET)
    function = ir.Function(
        "double", [x], [ir.Declare(frame), ir.Store(ir.Place(frame), programs.number(0), 2)]
    )
    code = Code.of(
        ir.Program("test", 1, [programs.export_of(function)]), Options(1, target, leakage=leakage)
    )
    function.body = text.block
    return code.spliced(0, len(code.lines), body, frame=8 if target.core.thumb else 16, buffers={})


def planted(index, *texts, replacing=0, leakage=Leakage.LATCH):
    return doubling([*CLEAN[:index], *texts, *CLEAN[index + replacing :]], leakage)


QUARTER_ROUND = """\
use arx.chacha20;

export fn quarter(s: secret [u32; 4]) -> secret [u32; 4] {
    let (a, b, c, d) = chacha20.quarter_round(s[0], s[1], s[2], s[3]);
    return [a, b, c, d];
}
"""
