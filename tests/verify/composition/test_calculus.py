import pytest

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, Argument
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import INDEX, Claim, Kind
from maskc.verify.composition.checker import Checker, NotComposable
from maskc.verify.composition.demand import Rejection
from tests.support.graphs import ISW, LINEAR, PINI, REFRESH, REVEAL, Graph, gadget, index

ALL = {"ni", "sni", "pini", "mimo_sni"}


def claims(graph, hardened=False, export=None):
    accepted = set()
    for name in ALL:
        try:
            Checker(graph.shares, hardened).export(export or graph.export(), Claim(name))
            accepted.add(name)
        except Rejection:
            pass
    return accepted


@pytest.mark.parametrize(
    ("leaf", "expected"),
    [(ISW, {"ni", "sni"}), (PINI, {"ni", "pini"}), (REFRESH, ALL), (LINEAR, {"ni"})],
)
def test_a_leaf_alone(leaf, expected):
    g = Graph(3)
    assert claims(g.output(g.apply(leaf, *(g.input() for _ in leaf.inputs)))) == expected


def test_squaring_a_refreshed_value_names_the_line():
    g = Graph(3)
    r = g.apply(REFRESH, g.input())
    g.output(g.apply(ISW, r, r))
    assert claims(g) == set()
    with pytest.raises(Rejection, match="one probe may need two shares") as caught:
        Checker(3).export(g.export(), Claim.NI)
    assert [(at.line, text[-9:]) for at, text in caught.value.notes] == [
        (4, "operand 1"),
        (4, "operand 2"),
    ]


def test_a_collision_names_both_lines():
    g = Graph(3)
    x = g.input()
    y = g.apply(LINEAR, x)
    g.output(g.xor(x, y))
    with pytest.raises(Rejection) as caught:
        Checker(3).export(g.export(), Claim.NI)
    assert [(at.line, text) for at, text in caught.value.notes] == [
        (1, "a probe on output `p1` needs a share"),
        (3, "a probe in or after `linear_refresh` needs any share of its operand 1"),
    ]


@pytest.mark.parametrize("refreshes", [1, 2])
def test_a_callee_that_returns_one_sharing_twice_is_not_two_values(refreshes):
    callee = Graph(3, "copy")
    x = callee.input()
    r = callee.apply(REFRESH, x)
    callee.output(r, r if refreshes == 1 else callee.apply(REFRESH, x))
    assert "sni" in claims(callee)
    g = Graph(3)
    g.output(g.apply(ISW, *g.call(callee.function, g.input())))
    assert claims(g) == (set() if refreshes == 1 else ALL)


def test_refreshing_a_sum_is_not_mimo_sni():
    g = Graph(3)
    assert claims(g.output(g.apply(REFRESH, g.xor(g.input(), g.input())))) == ALL - {"mimo_sni"}


def test_a_random_is_a_secret_like_any_other():
    g = Graph(3)
    r = g.compute(Op.RANDOM)
    assert claims(g.output(g.apply(ISW, r, r))) == set()


def test_reveal_needs_one_set():
    g = Graph(3)
    g.apply(REVEAL, g.input())
    assert claims(g) == ALL


def test_a_refresh_on_some_indices_stops_no_demand():
    g = Graph(3)
    x = g.input()
    low = g.compute(Op.XOR, g.share(x, 0), g.share(x, 1), shares=range(2))
    assert claims(g.output(g.apply(REFRESH, low))) == {"ni", "pini"}


def test_the_fields_of_a_struct_are_one_sharing():
    g = Graph(3)
    apart = g.output(g.apply(ISW, g.input(), g.input())).export()
    a, b, result = apart.arguments
    key = Argument("key", Access.IN, a.fields + b.fields, "Key")
    assert claims(g, export=ir.Export("f", g.function, (key, result), Claim.NI)) == set()


def test_a_store_keeps_the_demand_on_the_rest_of_an_array():
    g = Graph(3)
    key = g.param(Access.INOUT, 2)
    g.store(key, g.apply(REFRESH, g.load(key)))
    assert claims(g) == {"ni", "pini"}
    g.refresh_array(key, key)
    assert claims(g) == ALL


@pytest.mark.parametrize("length", [1, 2])
def test_a_mimo_sni_callee_stops_demands_on_whole_buffers_only(length):
    callee = Graph(3, "fresh")
    callee.output(callee.apply(REFRESH, callee.input()))
    g = Graph(3)
    key = g.param(Access.INOUT, length)
    g.add(ir.Call(callee.function, (ir.Place(g.param(Access.IN)), ir.Place(key))))
    assert ("sni" in claims(g)) == (length == 1)


@pytest.mark.parametrize("leaf", [ISW, LINEAR])
def test_a_loop_body_must_be_pini(leaf):
    g = Graph(3)
    arrays, result = [g.param(Access.IN, 2) for _ in leaf.inputs], g.param(Access.OUT, 2)
    with g.loop(index(2)):
        g.store(result, g.apply(leaf, *map(g.load, arrays)))
    with pytest.raises(Rejection) as caught:
        Checker(3).export(g.export(), Claim.NI)
    assert caught.value.notes[-1][1] == "the body of this loop must be PINI"


@pytest.mark.parametrize(
    ("stop", "leaves_early", "strong"),
    [
        (index(3), False, True),
        (index(0), False, False),
        (ir.Value(INDEX), False, False),
        (index(3), True, False),
    ],
)
def test_a_loop_is_mimo_sni_only_if_it_surely_runs(stop, leaves_early, strong):
    g = Graph(3)
    x = g.param(Access.INOUT)
    with g.loop(stop):
        if leaves_early:
            with g.when():
                g.add(ir.Jump(ir.Exit.BREAK))
        g.store(x, g.apply(REFRESH, g.load(x)))
    assert claims(g) == (ALL if strong else {"ni", "pini"})


@pytest.mark.parametrize("in_loop", [False, True])
@pytest.mark.parametrize("refreshed", [False, True])
def test_an_early_return_is_an_exit(in_loop, refreshed):
    g = Graph(3)
    x, result = g.input(), g.param(Access.OUT)
    early = g.apply(REFRESH, x) if refreshed else x
    with g.loop(index(2)) if in_loop else g.inside(g.block), g.when():
        g.store(result, early)
        g.add(ir.Jump(ir.Exit.RETURN))
    g.store(result, g.apply(REFRESH, x))
    assert ("sni" in claims(g)) == refreshed


def test_a_stated_claim_of_a_callee_is_checked():
    callee = Graph(3, "product")
    callee.output(callee.apply(PINI, callee.input(), callee.input()))
    callee.function.claim = Claim.PINI
    Checker(3).stated(callee.function)
    callee.function.claim = Claim.SNI
    with pytest.raises(Rejection, match="no SNI gadget separates the outputs from input `p0`"):
        Checker(3).stated(callee.function)


@pytest.mark.parametrize("isolated", [False, True])
def test_a_transition_joins_the_two_sides_of_an_ni_gadget(isolated):
    g = Graph(3)
    g.output(g.apply(REFRESH, g.apply(LINEAR, g.input(), isolated=isolated)))
    assert claims(g) == ALL
    assert claims(g, hardened=True) == (ALL if isolated else set())


@pytest.mark.parametrize("isolated", [False, True])
def test_a_transition_joins_the_inputs_of_a_mimo_sni_export(isolated):
    g = Graph(3)
    copy = g.var()
    g.refresh_array(copy, g.param(Access.IN), isolated)
    y = g.apply(REFRESH, g.input(isolated))
    g.output(g.apply(ISW, g.load(copy), y))
    assert claims(g) == ALL
    assert ("mimo_sni" in claims(g, hardened=True)) == isolated


def test_a_probing_leaf_composes_with_nothing():
    adder = gadget("adder", Claim.PROBING, 2)
    alone, squared, chained = Graph(2), Graph(2), Graph(2)
    alone.output(alone.apply(adder, alone.input(), alone.input()))
    Checker(2).export(alone.export(), Claim.PROBING)
    x = squared.input()
    squared.output(squared.apply(adder, x, x))
    y = chained.input()
    chained.output(chained.xor(chained.apply(adder, chained.input(), y), y))
    for graph, claim in ((alone, Claim.NI), (squared, Claim.PROBING), (chained, Claim.PROBING)):
        with pytest.raises(NotComposable):
            Checker(2).export(graph.export(), claim)
    with pytest.raises(NotComposable):
        Checker(2, hardened=True).export(alone.export(), Claim.PROBING)


def test_a_long_function():
    g = Graph(3)
    pool = [g.compute(Op.RANDOM)]
    for _ in range(10_000):
        pool.append(g.xor(g.apply(ISW, pool[-1], g.apply(REFRESH, pool[0])), pool[0]))
    g.output(pool[-1])
    Checker(3, hardened=True).export(g.export(), Claim.MIMO_SNI)
    g.output(g.apply(ISW, pool[-1], pool[5_000]))
    with pytest.raises(Rejection, match="two shares"):
        Checker(3).export(g.export(), Claim.NI)


def test_kinds_do_not_change_a_row():
    g = Graph(3)
    x = g.input()
    relabelled = g.add(ir.Compute(Op.RELABEL, (g.wire(kind=Kind.ARITH),), (x,))).result
    g.output(g.apply(ISW, x, g.compute(Op.RELABEL, relabelled)))
    assert claims(g) == set()
