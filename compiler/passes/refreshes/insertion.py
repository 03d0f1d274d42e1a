"""Picks a leaf for each product, and inserts the refreshes that each claim needs."""

from collections.abc import Container

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Claim, Kind
from maskc.compiler.options import Strategy
from maskc.compiler.passes.analysis.wires import is_product, masked_functions
from maskc.compiler.passes.library import Library
from maskc.compiler.passes.refreshes import reasons
from maskc.compiler.passes.refreshes.boundary import Boundary
from maskc.compiler.passes.refreshes.leaves import applied, refresh_of
from maskc.compiler.passes.refreshes.regions import Node, Plan, Region, Role, Rules
from maskc.compiler.passes.refreshes.search import Greedy, smallest
from maskc.compiler.passes.refreshes.stored import refresh_stored


def insert_refreshes(program: ir.Program, library: Library) -> None:
    refresh_stored(program, library)
    exports = {export.function: export for export in program.exports}
    for function in masked_functions(program):
        for block in list(walk.blocks(function.body))[1:]:
            _protect(block, Rules(), library)
        if function.claim is None:
            _protect(function.body, Rules(), library)
        else:
            boundary = Boundary(function, exports.get(function), library)
            boundary.refresh_inputs()
            final = boundary.freshen_results()
            rules = boundary.rules()
            _protect(function.body, rules, library, final)
            if function in exports:
                boundary.freshen_results()  # For the products that became PINI leaves.
            else:
                # The refreshes are statements now, so a walk that places none tells what is left.
                region = Region(function.body, rules, library.shares)
                boundary.refresh_outputs(region, Greedy(region, lambda *_: False))


def _protect(
    block: ir.Block, rules: Rules, library: Library, final: Container[ir.Statement] = ()
) -> None:
    """Picks the leaves and refreshes of one region. A `final` product gives a result, so as a PINI
    leaf it would need a refresh after it."""
    region = Region(block, rules, library.shares)
    options = library.options

    def prefers_sni(node: Node, needs_refresh: bool) -> bool:
        if options.strategy is not Strategy.AUTO:
            return options.strategy is Strategy.SNI
        # In a ring the PINI leaf is a refresh and ISW. On bits it costs less than those two, and
        # less than ISW alone with two shares, or where ISW's private values each need a clear.
        if region.carriers[node.inputs[0]].kind is Kind.ARITH or node.statement in final:
            return not needs_refresh
        return not needs_refresh and options.shares > 2 and not options.hardened

    plan = Greedy(region, prefers_sni).plan
    if options.strategy is Strategy.SNI:
        plan = smallest(region, plan)
    block[:] = _carry_out(plan, region, block, library)


def _carry_out(plan: Plan, region: Region, block: ir.Block, library: Library) -> ir.Block:
    nodes = {node.statement: node for node in region.nodes}
    copies: dict[tuple[int, int], ir.Value] = {}
    new: ir.Block = []
    for s in block:
        node = nodes.get(s)
        operands: dict[int, ir.Value] = {}
        for position, wire in enumerate(node.inputs) if node else ():
            assert node is not None
            number, value = plan.copies.get((node, wire, position)), region.carriers[wire]
            if number is not None and isinstance(value, ir.Value):
                if (wire, number) not in copies:
                    refresh = refresh_of(value, library, s.at, _reason(node, plan, region.rules))
                    copies[wire, number] = refresh.results[0]
                    new.append(refresh)
                operands[position] = copies[wire, number]
        if operands:
            _replace_operands(s, operands)
        if isinstance(s, ir.Compute) and is_product(s):
            assert (s.op is Op.AND) == (s.result.kind is Kind.BOOLEAN)
            gadget = library.product(s.result.kind, s.result.type, pini=node not in plan.sni)
            s = applied(gadget, s.result, s.args, s.at)
        new.append(s)
    return new


def _replace_operands(s: ir.Statement, operands: dict[int, ir.Value]) -> None:
    """`operands` counts the secret values only."""
    if isinstance(s, ir.Store):
        s.value = operands[0]
        return
    assert isinstance(s, ir.Compute | ir.Apply | ir.Call)
    args: list[ir.Value | ir.Place] = list(s.args)
    secrets = [i for i, arg in enumerate(args) if isinstance(arg, ir.Value) and arg.secret]
    for position, value in operands.items():
        args[secrets[position]] = value
    s.args = tuple(args)


def _reason(node: Node, plan: Plan, rules: Rules) -> str:
    if node.role is Role.RESULT:
        return reasons.exposed_result(rules.claim)
    if node.role is Role.STOPS or node in plan.sni:
        return reasons.COMMON_OPERANDS
    return reasons.TWO_INPUTS if rules.claim is Claim.MIMO_SNI else reasons.LATER_OPERANDS
