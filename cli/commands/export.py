"""`maskc export`."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from maskc.cli import api, files, flags
from maskc.cli.status import ExitStatus
from maskc.compiler.frontend.diagnostics import suggestion
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit, trace
from maskc.compiler.passes.expand import expand
from maskc.verify.composition import disclosure
from maskc.verify.maskverif import writer
from maskc.verify.straighten import NotStraight, straighten

EXAMPLES = """
    maskc export gadgets.multiply --format maskverif --order 2
    maskc export gadgets.multiply isw_and --format maskverif | maskverif
    maskc export arx.ksa add --format maskverif --strategy sni --out add.mv
"""

_Item = tuple[Callable[[], Circuit], api.Claim]


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_spec(parser)
    parser.add_argument(
        "function",
        nargs="?",
        metavar="FUNCTION",
        help="an export or a gadget (default: the gadgets that the spec defines or uses)",
    )
    parser.add_argument("--format", choices=["maskverif"], default="maskverif")
    parser.add_argument("--out", "-o", type=Path, metavar="FILE", help="(default: print it)")
    flags.add_options(parser)


def execute(args: argparse.Namespace) -> ExitStatus:
    if args.order == 0:
        raise api.InputError(
            "order 0 is unmasked, and claims nothing", hint="give --order 1 or more"
        )
    # maskVerif reads one word at a time, and has no vectors.
    build = api.build(args.spec, replace(flags.options(args), bitslice=False))
    scripts: list[writer.Script] = []
    problems = []
    for name, (circuit, claim) in _chosen(build, args.function).items():
        try:
            scripts.append(writer.script(replace(circuit(), name=name), claim, len(scripts)))
        except (writer.Inexpressible, NotStraight) as reason:
            problems.append(f"cannot export `{name}`: {reason}")
    if not scripts:
        message = "; ".join(problems) or f"{args.spec} has no gadget"
        raise api.InputError(message, hint="name another FUNCTION, or leave it out for the gadgets")
    print(*(f"warning: {problem}\n" for problem in problems), sep="", end="", file=sys.stderr)
    if args.out:
        files.write(args.out, writer.document(scripts))
    else:
        print(writer.document(scripts), end="")
    return ExitStatus.OK


def _chosen(build: api.Build, name: str | None) -> dict[str, _Item]:
    exports = {export.name: export for export in build.graph.exports}
    if name in exports:
        return {name: (partial(_whole, build, exports[name]), exports[name].claim)}
    statements = (s for e in exports.values() for s in disclosure.statements(e.function))
    used = (s.gadget for s in statements if isinstance(s, ir.Apply | ir.RefreshArray))
    gadgets = [*build.spec.checks, *used]
    chosen = [g for g in gadgets if name in (None, g.name, g.name.partition("<")[0])]
    if name and not chosen:
        names = dict.fromkeys([*exports, *(g.name.partition("<")[0] for g in gadgets)])
        hint = suggestion(name, names, f"the spec has {', '.join(names) or 'none'}")
        raise api.InputError(f"there is no export or gadget `{name}`", hint=hint)
    return {g.name: (partial(trace, g, build.options.shares), g.claim) for g in chosen}


def _whole(build: api.Build, export: ir.Export) -> Circuit:
    if any(map(disclosure.revealed, disclosure.statements(export.function))):
        raise writer.Inexpressible("it reveals values, and maskVerif has no public outputs")
    on_shares = expand(replace(build.graph, exports=[export]), build.options, lambda *_: False)
    return straighten(on_shares.exports[0].function, export.function.params, build.options.shares)
