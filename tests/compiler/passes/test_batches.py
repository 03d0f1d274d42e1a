import itertools
import random

import pytest

from maskc.cli import api, execution
from maskc.compiler import frontend
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.interpreter import Interpreter
from maskc.compiler.ir.types import Private, Status
from maskc.compiler.passes.expand.lanes import Kernels, Widened
from maskc.compiler.passes.expand.leaves import RolledLeaf
from maskc.verify.execution import marshal
from maskc.verify.execution.runner import Fill

Q = 3329
SPEC = """
type Row = [mod<3329>; 80];

export fn products(x: secret Row, y: secret Row, k: public Row) -> secret Row is pini {
    var z = x;
    for i in 8..80 { z[i] = (z[i] + k[i]) * y[i - 8] - x[i]; }
    return z;
}

export fn opened(x: secret Row, y: secret Row) -> (public Row, secret Row) is ni {
    var open: Row = [0; 80];
    var scaled: Row = [0; 80];
    for i in 0..80 {
        let doubled = reveal(x[i]) * 2;
        scaled[i] = refresh(y[i] * doubled);
        open[i] = doubled + i as mod<3329>;
    }
    return (open, scaled);
}

export fn running(x: secret Row) -> secret Row is pini {
    var z = x;
    for i in 1..65 { z[i] *= z[i - 1]; }
    return z;
}

export fn gates(x: secret [u64; 24], y: secret [u64; 24]) -> secret [u64; 24] {
    var z = x;
    for i in 0..24 { z[i] = ~(x[i] & y[i]) ^ (rotl(x[i], 9) | y[i]) ^ 5; }
    return z;
}

export fn renewed(x: secret Row) -> secret Row {
    return x;
}
"""


@pytest.fixture(scope="module", params=[4, 7])
def build(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("batches") / "loops.mask"
    path.write_text(SPEC)
    return api.build(path, api.Options(order=request.param))


@pytest.fixture(scope="module")
def runner(build):
    return execution.runner_of(build)


def rows(count):
    generator = random.Random(1)
    return [[generator.randrange(1, Q) for _ in range(80)] for _ in range(count)]


def is_batched(build, name, boundary=False):
    """The refreshes at the `boundary` stand at the export's name."""
    export = api.export(build.machine, name).function
    calls = (s for f in walk.reachable([export]) for s in walk.statements(f.body))
    return any(
        s.function.name.endswith("_shares_lanes") and (boundary or str(s.at) != str(export.at))
        for s in calls
        if isinstance(s, ir.Call)
    )


def test_independent_iterations_run_in_batches(build, runner):
    x, y, k = rows(3)
    assert is_batched(build, "products")
    expected = x[:8] + [((x[i] + k[i]) * y[i - 8] - x[i]) % Q for i in range(8, 80)]
    assert runner.call("products", x, y, k).value == expected
    assert runner.call("products", x, y, k, alias={"result": "y"}).value == expected


def test_revealed_values_pass_between_stages(build, runner):
    x, y = rows(2)
    assert is_batched(build, "opened")
    opened, scaled = runner.call("opened", x, y).value
    assert opened == [(2 * x[i] + i) % Q for i in range(80)]
    assert scaled == [2 * a * b % Q for a, b in zip(x, y, strict=True)]


def test_boolean_gates(build, runner):
    x, y = rows(2)[0][:24], [(1 << 64) - 1 - 77 * i for i in range(24)]
    assert is_batched(build, "gates")
    expected = [(~(a & b) ^ (a << 9 | b) ^ 5) % (1 << 64) for a, b in zip(x, y, strict=True)]
    assert runner.call("gates", x, y).value == expected


def test_dependent_iterations_keep_their_order(build, runner):
    (x,) = rows(1)
    assert not is_batched(build, "running")
    expected = list(x)
    for i in range(1, 65):
        expected[i] = expected[i] * expected[i - 1] % Q
    assert runner.call("running", x).value == expected


def test_each_lane_has_randoms_of_its_own(build, runner):
    shares = build.options.shares
    zeros = marshal.Shares([[0] * 80] * shares)
    outcome = runner.call("renewed", zeros)
    assert is_batched(build, "renewed", boundary=True)
    assert outcome.value == [0] * 80
    (field,) = outcome.entry.arguments[0].fields
    for share in marshal.split_shares(field, outcome.raw_results[0].data, shares):
        assert len(set(share)) > 70
    assert runner.call("renewed", zeros, fill=Fill(fail_at=0)).status is Status.RNG


@pytest.mark.parametrize("module", ["convert", "multiply", "refresh", "reveal"])
@pytest.mark.parametrize("shares", [5, 8])
def test_each_lane_computes_the_shares_of_the_leaf(module, shares):
    lanes, generator = 3, random.Random(2)
    for gadget in frontend.load(f"gadgets.{module}", api.Options(order=shares - 1)).checks:
        if gadget.name.startswith("word_to_arith"):
            continue  # The compiler never uses it beyond four shares.
        leaf = RolledLeaf(gadget, map(Private, itertools.count()), lambda _, n: n).function(
            shares, "leaf"
        )
        wide = [
            [generator.randrange(port.type.modulus) for _ in range(port.length * lanes)]
            for port in leaf.params
        ]
        narrow = [[port[lane::lanes] for port in wide] for lane in range(lanes)]
        drawn = []

        def draw(modulus, drawn=drawn):
            drawn.append(generator.randrange(modulus))
            return drawn[-1]

        Interpreter(draw).run(Widened(Kernels(), lanes).function(leaf), wide)
        for lane, ports in enumerate(narrow):
            own = iter(drawn[lane::lanes])
            Interpreter(lambda _, own=own: next(own)).run(leaf, ports)
            assert ports == [port[lane::lanes] for port in wide], gadget.name
            assert next(own, None) is None
