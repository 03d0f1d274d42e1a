"""Between five and eight shares, some functions are written out and the others stay rolled."""

import pytest

from maskc.cli import execution
from maskc.compiler.passes.analysis import tuning
from tests.support.builds import built, statements
from tests.support.schemes import machine_code_passes

SPEC = """
    fn mix(a: inout [u8; 12]) { for i in 0..11 { a[i] ^= a[i + 1] & rotl(a[i], 1); } }
    export fn f(x: secret [u8; 12], y: secret u8) -> secret [u8; 12] {
        var a = x;
        for round in 0..40 { mix(a); }
        a[3] += y;
        mix(a);
        return a;
    }"""


def test_every_budget_gives_the_same_answer_and_passes_the_machine_check(tmp_path, monkeypatch):
    sizes = []
    for budget in (0, 500, 10**6):
        monkeypatch.setattr(tuning, "INLINED_LEAF_INSTRUCTIONS", budget)
        build = built(tmp_path, SPEC, order=4)
        arguments = list(range(7, 247, 20)), 9
        expected = execution.runner(tmp_path / "spec.mask").call("f", *arguments).value
        assert execution.runner_of(build).call("f", *arguments).value == expected
        assert machine_code_passes(build)
        sizes.append(len(statements(build.machine)))
    assert sizes == sorted(set(sizes))


@pytest.mark.parametrize("order", [24, 31])
def test_beyond_sixteen_shares_the_code_does_not_grow(order, tmp_path):
    size, first = (len(statements(built(tmp_path, SPEC, n).machine)) for n in (order, 16))
    assert size < 1.2 * first
