"""The flags that several commands share, and their translation into Options and an Executor."""

import argparse
from collections.abc import Callable
from pathlib import Path

from maskc.compiler.options import MAX_ORDER, Goal, Leakage, Options, Strategy, Target
from maskc.verify.executor import Executor

PLAIN = "plain"
"""The interpreter. It reads a spec as the C target does."""


def add_spec(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "spec", metavar="SPEC", help="a .mask file, or a shipped module such as falcon.fpr"
    )


def add_options(
    parser: argparse.ArgumentParser, default: Target = Target.C, plain: bool = False
) -> None:
    """The flags that `options` reads. With `plain`, the interpreter is a target too."""
    targets = [*([PLAIN] if plain else []), *(target.value for target in Target)]
    group = parser.add_argument_group("masking")
    group.add_argument(
        "--order",
        type=integer(0, MAX_ORDER),
        default=1,
        metavar="N",
        help="resist N probes, with N + 1 shares; 0 is unmasked (default: 1)",
    )
    group.add_argument(
        "--target", choices=targets, default=default.value, help=f"(default: {default.value})"
    )
    group.add_argument(
        "--strategy",
        choices=[strategy.value for strategy in Strategy],
        default=Strategy.AUTO.value,
        help="ISW gadgets and refreshes, PINI gadgets, or the cheaper of the two (default: auto)",
    )
    group.add_argument(
        "--leakage",
        choices=[leakage.value for leakage in Leakage],
        help="what a probe sees (default: pipeline for assembly, value for C)",
    )
    group.add_argument(
        "--optimise",
        choices=[goal.value for goal in Goal],
        default=Goal.SPEED.value,
        help="`size` trades cycles for flash and stack (default: speed)",
    )
    group.add_argument(
        "--random-cost",
        type=integer(0, 1_000_000),
        metavar="CYCLES",
        help="the price of a random byte (default: that of the built-in generator)",
    )
    group.add_argument(
        "--no-bitslice", dest="bitslice", action="store_false", help="leave loops word by word"
    )
    group.add_argument(
        "--mask-interrupts",
        action="store_true",
        help="assembly: keep interrupts off while shares are in registers",
    )
    group.add_argument(
        "-D",
        dest="defines",
        type=_definition,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="override a const of the spec",
    )
    group.add_argument(
        "-I",
        dest="include",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="also look for modules here",
    )


def options(args: argparse.Namespace) -> Options:
    target = Target.C if args.target == PLAIN else Target(args.target)
    leakage = Leakage(args.leakage) if args.leakage else Options(target=target).leakage
    return Options(
        order=args.order,
        target=target,
        strategy=Strategy(args.strategy),
        leakage=leakage,
        prefix=getattr(args, "prefix", None),
        defines=dict(args.defines),
        include=tuple(args.include),
        bitslice=args.bitslice,
        mask_interrupts=args.mask_interrupts,
        optimise=Goal(args.optimise),
        random_cost=args.random_cost,
    )


def add_executor(parser: argparse.ArgumentParser) -> None:
    """The flags that `executor` reads."""
    group = parser.add_argument_group("parallel work")
    group.add_argument(
        "--jobs", "-j", type=integer(1), metavar="N", help="local processes (default: one a core)"
    )
    group.add_argument(
        "--scheduler", metavar="ADDRESS", help="use this Dask cluster instead of local processes"
    )


def executor(args: argparse.Namespace) -> Executor:
    return Executor(args.jobs, args.scheduler, progress=True)


def integer(least: int, most: int | None = None) -> Callable[[str], int]:
    """An argparse type for whole numbers in a range."""
    expected = f"of at least {least}" if most is None else f"from {least} to {most}"

    def whole_number(text: str) -> int:
        number = int(text) if text.isdecimal() else least - 1
        if number < least or (most is not None and number > most):
            raise argparse.ArgumentTypeError(f"expected a whole number {expected}, not {text!r}")
        return number

    return whole_number


def _definition(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value
