"""A whole C file: its directives, tables, samplers, functions and wrappers, and nothing else."""

import re
from collections.abc import Mapping

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.types import Residue, Status, random_bytes
from maskc.verify.c.function import FunctionCheck, Globals, refill
from maskc.verify.c.operations import element_type
from maskc.verify.c.syntax import Cursor, Mismatch, Statement, parse, without_comments
from maskc.verify.c.wrapper import WrapperCheck

_WARNINGS = r'(?:#pragma GCC diagnostic ignored "-W[a-z-]+"\n\s*)*'
_DIRECTIVES = re.compile(
    r'\s*#define MASKC_MASKED\n#include "([^"\n]+)"\n#include "maskc_internal.h"\n\s*'
    rf"{_WARNINGS}#ifndef __clang__\n{_WARNINGS}#endif\n"
)


def check_c(machine: ir.Program, files: Mapping[str, str], symbols: Mapping[str, str]) -> None:
    """Raises Mismatch unless the one source among `files` is the masked program `machine`."""
    (source,) = (name for name in files if name.endswith(".c") and name != "maskc.c")
    text, header = without_comments(files[source]), f"{source[:-2]}.h"
    head = _DIRECTIVES.match(text)
    if not head or head[1] != header:
        raise Mismatch("the file does not open with its guard, its two headers and its pragmas")
    structs = _structs(files[header])
    c = Cursor(parse("\n" * head[0].count("\n") + text[head.end() :], structs))
    functions = walk.functions(machine)
    names: dict[ir.Function | ir.Buffer, str] = {}
    fallible: set[ir.Function] = set()
    for function in functions:
        for s in walk.statements(function.body):
            if isinstance(s, ir.Check | ir.Reserve) or (
                isinstance(s, ir.Call) and s.function in fallible
            ):
                fallible.add(function)
            for buffer, _ in walk.accesses(s):
                if buffer.table is not None and buffer not in names:
                    names[buffer] = _table(c, buffer)
    pools = sorted({pool for export in machine.exports for pool in export.pools})
    for pool in filter(None, pools):
        params, body = c.expect(f"static MASKC_NOINLINE int {refill(pool)}").blocks
        Cursor(params).expect_only("maskc_state *state", "maskc_pool *pool")
        size = random_bytes(Residue(pool))
        Cursor(body).expect_only(f"return MASKC_SAMPLE(state, pool, {pool}, {size})")
    unit = Globals(names, fallible, pools, _statuses(files[header]))
    exported = {export.function for export in machine.exports}
    for function in functions:
        names[function] = name = _global(c, "_fn")
        head_text = f"static MASKC_NOINLINE {'int' if function in fallible else 'void'} {name}"
        FunctionCheck(function, unit).run(_definition(c, head_text), function in exported)
    for export in machine.exports:
        definition = _definition(c, f"int {symbols[export.name]}")
        WrapperCheck(export, machine.shares, unit, structs).run(definition)
    c.expect_only()


def _structs(header: str) -> dict[str, Statement]:
    found = re.findall(r"typedef (struct (\w+) \{[^}]*\}) \2;", without_comments(header))
    text = "".join(f"{struct};".replace("__extension__ ", "") for struct, _ in found)
    # The parser knows no attributes, so a qualifier that no member may have stands for this one.
    if re.search(r"\bvolatile\b", text):
        raise Mismatch("a struct has a volatile member")
    return {s.name: s for s in parse(re.sub(r"\bMASKC_ALIGNED\b", "volatile", text))}


def _statuses(header: str) -> dict[int, str]:
    named = re.findall(r"(?m)^#define (\w+) \((-\d+)\)$", without_comments(header))
    fixed = {int(status): f"MASKC_ERROR_{status.name}" for status in Status}
    return {int(number): macro for macro, number in named} | fixed


def _global(c: Cursor, suffix: str) -> str:
    if not c.next.name.endswith(suffix):
        raise c.error(f"expected a name that ends in `{suffix}`, found `{c.next.text[:200]}`")
    return c.next.name


def _definition(c: Cursor, head: str) -> Statement:
    if not c.next.blocks:
        raise c.error(f"expected the function `{head}`")
    return c.expect(head)


def _table(c: Cursor, buffer: ir.Buffer) -> str:
    name, numbers = _global(c, "_table"), buffer.table or (0,)
    array = f"{element_type(buffer.type)} {name}[{len(numbers)}]"
    c.expect(f"static const {array} = {{{', '.join(map(str, numbers))}}}")
    return name
