"""`maskc bench`: cycles, randomness, stack and code size, and where the cycles go."""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from maskc.cli import api, execution, flags, values
from maskc.cli.sources import line_at
from maskc.cli.status import ExitStatus
from maskc.compiler.ir.source import NOWHERE, InputError, Location
from maskc.compiler.options import DEFAULT_CORE, Leakage, Options
from maskc.verify.execution.toolchain import Toolchain

if TYPE_CHECKING:
    from maskc.cli.measure import Cost

EXAMPLES = """
    maskc bench --target m4
    maskc bench falcon.fpr mul --target m4 --order 2 --profile
    maskc bench hash.keccak --cc "gcc -O3"
    maskc bench arx.ksa --cc "arm-none-eabi-gcc -O3" --format json
"""

HEADLINE = ("falcon.fpr", "arx.ksa", "arx.chacha20", "hash.keccak", "kem.cbd")
_PROFILE_ROWS = 20
_RUNTIME = "(entry, random pools, wiping)"


@dataclass(frozen=True)
class _Row:
    spec: str
    cost: Cost
    by_leakage: dict[Leakage, int]
    """Cycles under each leakage model that is compared."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("spec", nargs="?", metavar="SPEC", help=f"(default: {', '.join(HEADLINE)})")
    parser.add_argument("function", nargs="?", metavar="FUNCTION", help="(default: every export)")
    flags.add_options(parser)
    values.add_argument_flags(parser)
    parser.add_argument(
        "--runs", type=flags.integer(1), default=1, metavar="N", help="average over N calls"
    )
    parser.add_argument(
        "--profile", action="store_true", help="cycles by spec line and by gadget (assembly)"
    )
    parser.add_argument(
        "--hardening",
        choices=("none", "chosen", "all"),
        default="chosen",
        help="which leakage models to price against `value` (assembly; default: the chosen one)",
    )
    parser.add_argument("--format", choices=("text", "json"), default="text")


def execute(args: argparse.Namespace) -> ExitStatus:
    options = flags.options(args)
    if args.profile and not options.target.core:
        raise InputError("only assembly has a profile", hint=f"add --target {DEFAULT_CORE.value}")
    rows = [row for spec in ([args.spec] if args.spec else HEADLINE) for row in _rows(spec, args)]
    if args.format == "json":
        print(json.dumps([_record(row, options, args.profile) for row in rows], indent=2))
    else:
        print("\n".join(_report(rows, options, args.profile)))
    failed = [row.cost for row in rows if row.cost.status]
    for cost in failed:
        print(f"error: {execution.failure(cost.name, cost.status)}", file=sys.stderr)
        print("  help: give it valid arguments with --arg NAME=VALUE", file=sys.stderr)
    return ExitStatus.FAILED if failed else ExitStatus.OK


def _rows(spec: str, args: argparse.Namespace) -> list[_Row]:
    from maskc.cli.measure import Bench

    options, toolchain = flags.options(args), Toolchain.find(args.cc)

    def costs(leakage: Leakage) -> list[Cost]:
        bench = Bench(api.build(spec, replace(options, leakage=leakage)), toolchain, args.seed)
        exports = bench.runner.entries
        given = values.named(args.arg, exports.values(), bench.structs)
        names = [args.function] if args.function else exports
        return [bench.measure(name, given, args.runs) for name in names]

    chosen = costs(options.leakage)
    compared = {
        leakage: chosen if leakage is options.leakage else costs(leakage)
        for leakage in _compared(options, args.hardening)
    }
    return [
        _Row(spec, cost, {leakage: other[i].cycles or 0 for leakage, other in compared.items()})
        for i, cost in enumerate(chosen)
    ]


def _compared(options: Options, hardening: str) -> list[Leakage]:
    if hardening == "all" and options.target.core and options.order:
        return list(Leakage)
    return [Leakage.VALUE, options.leakage] if hardening == "chosen" and options.hardened else []


def _prices(row: _Row) -> dict[str, float]:
    """What each model adds to the cycles of `value`, as a fraction."""
    return {
        leakage.value: round(cycles / row.by_leakage[Leakage.VALUE] - 1, 4)
        for leakage, cycles in row.by_leakage.items()
        if leakage is not Leakage.VALUE
    }


def _by_line(cost: Cost) -> Counter[Location]:
    cycles: Counter[Location] = Counter()
    for at, count in cost.profile.items():
        cycles[Location(at.path, at.line, 1) if at.line else NOWHERE] += count
    return cycles


def _by_gadget(cost: Cost) -> Counter[str]:
    cycles: Counter[str] = Counter()
    for at, count in cost.profile.items():
        cycles[at.gadget or ("(linear and public code)" if at.line else _RUNTIME)] += count
    return cycles


def _record(row: _Row, options: Options, profile: bool) -> dict[str, Any]:
    cost = row.cost
    record: dict[str, Any] = {
        "spec": row.spec,
        "function": cost.name,
        "target": options.target.value,
        "order": options.order,
        "leakage": options.leakage.value,
        "status": cost.status.value,
        "cycles": cost.cycles,
        "cycles_with_generator": cost.with_generator,
        "clears": cost.clears,
        "interrupts_off": cost.interrupts_off,
        "nanoseconds": cost.nanoseconds,
        "random_bytes": cost.random_bytes,
        "stack": cost.stack,
        "code_size": cost.code_size,
        "cycles_by_leakage": {leakage.value: n for leakage, n in row.by_leakage.items()},
        "hardening": _prices(row),
    }
    if profile:
        lines = _by_line(cost).most_common()
        record["lines"] = [{"path": at.path, "line": at.line, "cycles": n} for at, n in lines]
        record["gadgets"] = dict(_by_gadget(cost).most_common())
    return record


def _cells(row: _Row) -> dict[str, str]:
    cost = row.cost
    figures = {
        "cycles": cost.cycles,
        "with generator": cost.with_generator,
        "interrupts off": cost.interrupts_off,
        "ns": None if cost.nanoseconds is None else round(cost.nanoseconds),
        "random bytes": cost.random_bytes,
        "stack": cost.stack,
        "code": cost.code_size,
    }
    return {
        "function": f"{row.spec} {cost.name}{' (failed)' if cost.status else ''}",
        **{name: "" if figure is None else f"{figure:,}" for name, figure in figures.items()},
        "clears": "" if cost.clears is None else f"{cost.clears:.0%}",
        **{f"{name} over value": f"{price:+.1%}" for name, price in _prices(row).items()},
    }


def _report(rows: Sequence[_Row], options: Options, profile: bool) -> Iterator[str]:
    cells = [_cells(row) for row in rows]
    heads = list(dict.fromkeys(name for row in cells for name, text in row.items() if text))
    table = [heads, *([row[name] for name in heads] for row in cells)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        aligned = zip(line, widths, strict=True)
        yield "  ".join(f"{t:{'>' if i else '<'}{w}}" for i, (t, w) in enumerate(aligned))
    yield f"\nOrder {options.order}, --leakage {options.leakage.value}. Sizes are in bytes."
    if "cycles" in heads:
        core = options.target.core or DEFAULT_CORE.core
        assert core
        yield f"Cycles are a model of an emulated {core.name}, not a board, and leave out `fill`."
        yield "`with generator` counts maskc_generator_fill, but not the true source that seeds it."
    else:
        yield "Times are this host's, with a fast test generator; the stack is an estimate."
        yield f"--target {DEFAULT_CORE.value} gives model cycles and code size."
    for row in rows if profile else ():
        yield from _profile(row.cost)


def _profile(cost: Cost) -> Iterator[str]:
    lines = [(_source_line(at), n) for at, n in _by_line(cost).most_common(_PROFILE_ROWS)]
    for title, counts in (("line", lines), ("gadget", _by_gadget(cost).most_common(_PROFILE_ROWS))):
        yield f"\n{cost.name}, by {title}:"
        for name, count in counts:
            yield f"{count:13,} {count / (cost.cycles or 1):6.1%}  {name}"


def _source_line(at: Location) -> str:
    if at is NOWHERE:
        return _RUNTIME
    return f"{at.path}:{at.line}  {line_at(at)[:60]}"
