"""Joins the compiler to the leakage simulator."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import Any

from maskc.cli import api, values
from maskc.cli.saved import Structs
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Argument
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.options import DEFAULT_CORE
from maskc.verify.execution import marshal
from maskc.verify.execution.examples import Examples
from maskc.verify.execution.plain import PlainRunner
from maskc.verify.execution.runner import Entry
from maskc.verify.execution.toolchain import Firmware, Toolchain
from maskc.verify.leakage.inputs import SMALL, named_fields
from maskc.verify.leakage.subject import SourceMap, Subject


def subject_of(
    build: api.Build, function: str, toolchain: Toolchain, caller: Mapping[str, str] | None = None
) -> tuple[Subject, SourceMap]:
    """Links one export for its core, and `caller`'s sources by their symbols. Debug information
    leads from C back to the spec."""
    export, output = api.export(build.machine, function), build.output
    entry = Entry(export.name, output.symbols[export.name], export.arguments)
    if output.locations:
        toolchain = replace(toolchain, flags=(*toolchain.flags, "-g2"))
    core = build.options.target.core or toolchain.core or DEFAULT_CORE.core
    assert core
    files = output.files | {f"support/{symbol}.S": text for symbol, text in (caller or {}).items()}
    image = Firmware(files, toolchain, core).link([entry.symbol, *(caller or ())])
    source_map = SourceMap(image, output.codemap, output.locations, _secret_places(export))
    return source_map.subject(entry, build.options.shares), source_map


def known_values(
    build: api.Build, function: str, assignments: Sequence[str], seed: int
) -> tuple[dict[str, list[int]], set[str]]:
    """The plain elements of each field that is given, stored beside the spec, or made by another
    export, as a key is; and the names of the parameters that `--arg` gives."""
    runner = PlainRunner(build.spec.program, seed)
    structs = Structs(build.spec, build.options, runner.shares)
    by_name = values.named(assignments, runner.entries.values(), structs)
    stored, entry = values.with_stored(by_name, structs), runner.entry(function)

    def for_makers(parameter: Argument) -> Any:
        value = stored(parameter)
        small = SMALL % parameter.fields[0].type.modulus
        return small if value is None and parameter.by_value else value

    examples, known = Examples(runner, for_makers), {}
    for parameter in entry.parameters:
        value = stored(parameter)
        with suppress(InputError):  # A maker that refuses random input leaves the value random.
            value = examples.derived(entry, parameter) if value is None else value
        if value is not None:
            parts = marshal.field_bytes(parameter, marshal.encode(parameter, value, 1, Random()), 1)
            for (name, field), part in zip(named_fields(parameter), parts, strict=True):
                (known[name],) = marshal.split_shares(field, part, 1)
    return known, {p.name for p in entry.parameters if by_name(p) is not None}


def steering_constants(export: ir.Export) -> list[int]:
    """What public values are compared with or divided by: inputs near these change the path."""
    found: dict[int, None] = {}
    for s in _statements(export):
        if isinstance(s, ir.Compute) and not any(value.secret for value in s.args):
            constants = [value.bits for value in s.args if isinstance(value, ir.Const)]
            if s.op in (Op.EQ, Op.LTU, Op.LTS, Op.DIVU, Op.DIVS, Op.REMU, Op.REMS):
                found |= dict.fromkeys(constants)
    return list(found)


def _secret_places(export: ir.Export) -> set[Location]:
    return {
        s.at
        for s in _statements(export)
        if any(value.secret for value in (*walk.defined(s), *walk.used(s)))
    }


def _statements(export: ir.Export) -> list[ir.Statement]:
    functions = reversed(walk.reachable([export.function]))
    return [s for function in functions for s in walk.statements(function.body)]
