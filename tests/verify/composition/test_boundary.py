"""Stored keys and fresh results: the checker, and the instructions as an attacker sees them."""

import random
from dataclasses import replace

import numpy as np
import pytest

from maskc.cli import api
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError
from maskc.verify.composition import boundary
from maskc.verify.composition.checker import Checker
from maskc.verify.composition.demand import Rejection
from maskc.verify.execution.machine_ir import MachineRunner
from maskc.verify.isa.model import LR, SP
from maskc.verify.leakage.memory import Memory
from maskc.verify.leakage.simulator import Simulator
from tests.support.builds import assert_agrees, built, statements
from tests.support.commands import save
from tests.support.planting import Code, m4

ROUND = "let x = key[0] ^ block; return reveal((x & rotl(x, 8)) ^ key[1]);"
FIXED = f"export fn f(key: secret [u32; 2], block: public u32) -> public u32 {{ {ROUND} }}"
IN_PLACE = FIXED.replace("key: secret", "key: inout secret")
ANY_LENGTH = """
fn absorb(key: [u32], block: u32) -> u32 {
    var x = block;
    for i in 0..len(key) { if i == 9 { return x; } x = (x ^ key[i]) & rotl(x, 8); }
    return x;
}
export fn f(key: secret [u32], block: public u32) -> public u32 {
    return reveal(absorb(key, block) ^ key[0]);
}"""
SPECS = {"fixed": FIXED, "in place": IN_PLACE, "any length": ANY_LENGTH}
SHARING, BLOCK, MASKS = 1, 2, 3
"""The lanes that differ from lane 0: in the key's shares, the block and the random words."""


class Meetings:
    """Each transition that joins the block with a share that no random word has masked."""

    def __init__(self):
        self.found = []

    def changed(self, resource, old, new):
        def varies(value, lane):
            return not isinstance(value, int) and value[lane] != value[0]

        stored = any(varies(v, SHARING) and not varies(v, MASKS) for v in (old, new))
        if stored and any(varies(v, BLOCK) for v in (old, new)):
            self.found.append(resource)

    def computed(self, result, operands):
        pass


def meetings(code, any_length=False):
    """One call, whose caller has left the block in every register and all over the stack."""
    draw, shares = random.Random(1).getrandbits, code.options.shares
    fill, end, stack, rng, result, key = 0x100, 0x200, 0x3000_0000, *range(0x4000, 0x4300, 0x100)

    def lanes(which):
        return np.where(np.arange(4) == which, draw(32), draw(32)).astype(np.uint32)

    memory = Memory(code.image.sections.items())
    core, block = Simulator(memory), lanes(BLOCK)
    for element in range(2):
        parts = [lanes(SHARING) for _ in range(shares - 1)]
        for i, share in enumerate([*parts, np.bitwise_xor.reduce(parts)]):
            memory.write(key + 8 * i + 4 * element, share)
    for address in range(stack - 8192, stack, 4):
        memory.write(address, block)
    memory.write(rng, fill | 1)
    memory.write(stack, rng)
    core.registers[:13] = [result, key, *((2, block) if any_length else (block, rng)), *[block] * 9]
    core.registers[SP], core.registers[LR] = stack, end | 1

    def source():
        for word in range(core.registers[2]):
            memory.write(core.registers[1] + 4 * word, lanes(MASKS))
        core.registers[0], core.pc = 0, core.registers[LR] & ~1

    core.routines[fill], core.observer = source, Meetings()
    core.pc = code.image.symbols["test_f"] & ~1
    assert core.run(end, 100_000) and core.registers[0] == 0
    return core.observer.found


def machine_code(tmp_path, text, order=1, change=lambda function: None):
    options = m4(order, api.Leakage.LATCH)
    build = api.build(save(tmp_path / "spec.mask", text), options)
    for function in walk.functions(build.machine):
        change(function)
    return Code.of(build.machine, options)


@pytest.mark.parametrize("order", [1, 2, pytest.param(8, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SPECS)
def test_no_stored_share_meets_the_block(name, order, tmp_path):
    code = machine_code(tmp_path, SPECS[name], order)
    assert meetings(code, name == "any length") == []
    assert code.violations() == []


def test_a_weaker_claim_lets_them_meet(tmp_path):
    assert meetings(machine_code(tmp_path, FIXED.replace("u32 {", "u32 is pini {")))


def test_a_refresh_that_is_not_sealed_leaks_and_is_rejected(tmp_path):
    unsealed = []

    def unseal(function):
        unsealed.extend([function] * function.sealed)
        function.sealed = False

    code = machine_code(tmp_path, FIXED, change=unseal)
    assert meetings(code)
    (function,) = unsealed
    function.sealed = True
    assert code.violations()


def check(graph, hardened=True):
    (export,) = graph.exports
    Checker(graph.shares, hardened).export(export, export.claim)
    boundary.require_masked_stored_shares(export, graph.shares, hardened)
    boundary.require_fresh_results(export, graph.shares)


@pytest.mark.parametrize("name", SPECS)
def test_each_spec_is_proved_and_computes_the_same(name, tmp_path):
    assert_agrees(built(tmp_path, SPECS[name]), [([0x1234_5678, 0x9ABC_DEF0], 0xFFFF_00FF)])


@pytest.mark.parametrize("name", SPECS)
def test_each_refresh_of_a_stored_key_must_be_sealed(name, tmp_path):
    graph = built(tmp_path, SPECS[name]).graph
    (sealed,) = (function for function in walk.functions(graph) if function.sealed)
    sealed.sealed = False
    with pytest.raises(Rejection, match=r"another argument's data|not refreshed in place"):
        boundary.require_masked_stored_shares(graph.exports[0], 2, hardened=True)


@pytest.mark.parametrize("name", SPECS)
@pytest.mark.parametrize("target", [api.Target.C, api.Target.M4])
def test_a_use_before_the_refresh_is_rejected(name, target, tmp_path):
    graph = api.build(save(tmp_path / "spec.mask", SPECS[name]), api.Options(1, target)).graph
    function, hardened = graph.exports[0].function, target is api.Target.M4
    check(graph, hardened)
    key, block = function.params[1], function.params[-1]
    share = ir.Value(key.type, key.kind, shares=range(2))
    mixed = ir.Compute(Op.XOR, (replace(share),), (share, block))
    function.body[:0] = [ir.Load(share, ir.Place(key)), mixed]
    with pytest.raises(Rejection, match=r"before a fresh mask|before its first use"):
        boundary.require_masked_stored_shares(graph.exports[0], 2, hardened)


def test_a_sealed_function_does_nothing_else(tmp_path):
    graph = built(tmp_path, FIXED).graph
    (sealed,) = (function for function in walk.functions(graph) if function.sealed)
    sealed.body.append(ir.Declare(replace(sealed.params[0])))
    with pytest.raises(Rejection, match="one isolated refresh"):
        check(graph)


def test_two_secrets_are_kept_apart_by_labels_alone(tmp_path):
    text = "export fn f(x: secret u32, y: secret u32) -> secret u32 { return x ^ y; }"
    graph = built(tmp_path, text).graph
    check(graph)
    assert not any(function.sealed for function in walk.functions(graph))
    next(s for s in statements(graph) if isinstance(s, ir.RefreshArray)).isolated = False
    with pytest.raises(Rejection, match="another argument's data"):
        check(graph)


def test_a_lone_parameter_meets_nothing_and_is_not_refreshed(tmp_path):
    text = "export fn f(x: secret [u32; 8]) -> secret u32 { return x[0] ^ x[7]; }"
    (refresh,) = built(tmp_path, text).proof.exports[0].refreshes
    assert "result" in refresh.reason


def test_a_sharewise_gadget_may_not_read_a_stored_key_of_any_length(tmp_path):
    text = """fn first(a: [u32]) -> u32 { return a[0]; }
    gadget g(a: secret [u32]) -> secret u32 is sharewise computes first(a) { return a[0]; }
    export fn f(key: secret [u32], block: public u32) -> secret u32 { return g(key) ^ block; }"""
    with pytest.raises(InputError, match="stored shares"):
        _ = built(tmp_path, text).graph


@pytest.mark.parametrize("claim", ["pini", "mimo_sni"])
def test_a_call_that_fails_has_changed_the_stored_shares(claim, tmp_path):
    text = f"""export fn f(key: inout secret u32, p: public u32) -> secret u32 is {claim} {{
        let y = key + p;
        if reveal(y == 5) {{ fail; }}
        return y;
    }}"""
    runner = MachineRunner(built(tmp_path, text).machine)
    first = runner.call("f", 5, 0)
    second = runner.call("f", first.raw["key"], 0)
    assert first.status and second.status and second["key"] == 5
    assert first.raw["key"] != second.raw["key"]


@pytest.mark.parametrize("claim", ["ni", "pini", "sni", "mimo_sni"])
@pytest.mark.parametrize(
    "rest",
    [
        "-> secret u32 CLAIM { return p + 1; }",
        "-> secret u32 CLAIM { if p == 7 { return 0; } return random<u32>(); }",
        "-> secret [u32; 2] CLAIM { return [p, 3]; }",
        "-> secret u64 CLAIM { return concat(p, random<u32>()); }",
    ],
)
def test_a_result_from_public_data_is_a_fresh_sharing(rest, claim, tmp_path):
    build = built(tmp_path, f"export fn f(p: public u32) {rest}".replace("CLAIM", f"is {claim}"))
    check(build.graph)
    runner = MachineRunner(build.machine)
    first, second = (np.frombuffer(runner.call("f", 7).raw["result"].data, "u4") for _ in range(2))
    assert (first != second).all()
    body = build.graph.exports[0].function.body
    body.pop(-2 if isinstance(body[-1], ir.Store) else -1)
    with pytest.raises(Rejection, match="fresh sharing"):
        boundary.require_fresh_results(build.graph.exports[0], 2)
