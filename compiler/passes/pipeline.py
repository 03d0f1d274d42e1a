"""The passes, in order."""

from collections.abc import Callable

from maskc.compiler import frontend
from maskc.compiler.ir import nodes as ir
from maskc.compiler.options import Options
from maskc.compiler.passes.bitslice import bitslice
from maskc.compiler.passes.expand import Grouped, expand
from maskc.compiler.passes.gates.cutting import cut_gates
from maskc.compiler.passes.gates.idioms import fuse_idioms
from maskc.compiler.passes.gates.operators import lower_operators
from maskc.compiler.passes.gates.packing import pack_gates
from maskc.compiler.passes.gates.parts import cut_long_lines
from maskc.compiler.passes.gates.reductions import pack_reductions
from maskc.compiler.passes.gates.widen import widen
from maskc.compiler.passes.legalise.arguments import reduce_arguments
from maskc.compiler.passes.legalise.limbs import split_limbs
from maskc.compiler.passes.legalise.loops import unroll_short_loops
from maskc.compiler.passes.legalise.pools import reserve_randoms
from maskc.compiler.passes.legalise.residues import lower_residues
from maskc.compiler.passes.legalise.spans import merge_spans
from maskc.compiler.passes.legalise.words import lower_words
from maskc.compiler.passes.library import Library
from maskc.compiler.passes.lookups.lowering import lower_fields, lower_lookups
from maskc.compiler.passes.lookups.routines import Routines
from maskc.compiler.passes.optimise.bounds import hoist_checks
from maskc.compiler.passes.optimise.choices import fold_choices
from maskc.compiler.passes.optimise.entries import prepare
from maskc.compiler.passes.optimise.quotients import simplify_quotients
from maskc.compiler.passes.optimise.redundancy import refuse_merged_checks
from maskc.compiler.passes.optimise.simplify import simplify
from maskc.compiler.passes.refreshes.insertion import insert_refreshes
from maskc.compiler.passes.refreshes.leaves import place_leaves
from maskc.compiler.passes.refreshes.permutations import keep_uniform
from maskc.compiler.passes.sharings.choice import choose_sharings
from maskc.compiler.passes.sharings.conversions import expand_conversions
from maskc.compiler.passes.slices import slice_states

Observer = Callable[[str, ir.Program], None]
"""Sees the program after each pass."""


def _ignore(name: str, program: ir.Program) -> None:
    pass


def mask(spec: frontend.Spec, options: Options, observe: Observer = _ignore) -> ir.Program:
    """From the plain IR to the gadget graph, which the composition checker then judges."""
    program, library = prepare(spec.program), Library(spec, options)
    observe("entries", program)
    routines = Routines(options.order)
    passes: dict[str, Callable[[], None]] = {
        "slices": lambda: slice_states(program, routines, options),
        "fields": lambda: lower_fields(program, library),
        "simplify": lambda: simplify(program, options.small),
        "redundancy": lambda: refuse_merged_checks(spec.program, program),
        "choices": lambda: fold_choices(program),
        "quotients": lambda: simplify_quotients(program),
        "bounds": lambda: hoist_checks(program),
        "sharings": lambda: choose_sharings(program, options),
        "idioms": lambda: fuse_idioms(program, library),
        "conversions": lambda: expand_conversions(program, library),
        "bitslice": lambda: bitslice(program, options, routines),
        "lookups": lambda: lower_lookups(program, routines),
        "reductions": lambda: pack_reductions(program, options),
        "operators": lambda: lower_operators(program, library),
        "widen": lambda: widen(program, options),
        "gates": lambda: cut_gates(program, options),
        "packing": lambda: pack_gates(program, options),
        "parts": lambda: cut_long_lines(program, options),
        "leaves": lambda: place_leaves(program, library),
        "refreshes": lambda: insert_refreshes(program, library),
        "permutations": lambda: keep_uniform(program, library),
    }
    for name, run in passes.items():
        run()
        observe(name, program)
    return program


def lower(
    graph: ir.Program, options: Options, grouped: Grouped, observe: Observer = _ignore
) -> ir.Program:
    """From the gadget graph to the machine IR. The graph stays as it is."""
    program = expand(graph, options, grouped)
    observe("expand", program)
    passes = {
        "arguments": reduce_arguments,
        "residues": lower_residues,
        "words": lower_words,
        "limbs": split_limbs,
        "loops": unroll_short_loops,
        "spans": merge_spans,
        "pools": reserve_randoms,
    }
    for name, run in passes.items():
        run(program, options)
        observe(name, program)
    return program
