import itertools

import pytest

from maskc.cli import api
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.options import Options
from maskc.verify.execution.plain import PlainRunner

BODIES = {
    "sum ^= a[i + k];": True,
    "sum ^= a[i - k + 1] ^ a[k];": True,
    "sum ^= a[k - i];": False,
    "if i == 2 { break; } sum ^= a[i + k];": False,
    "if i == 1 { fail; } sum ^= a[i + k];": False,
}


@pytest.mark.parametrize(("body", "hoisted"), BODIES.items())
def test_a_hoisted_check_gives_the_same_status(body, hoisted, tmp_path):
    path = tmp_path / "bounds.mask"
    path.write_text(f"""
        export fn f(a: public [u8], from: public i32, to: public i32, by: public i32)
            -> public u8 {{
            var sum: u8 = 0;
            let k = by as int;
            for i in from as int..to as int {{ {body} }}
            return sum;
        }}""")
    build = api.build(path, Options(0))
    loops = [s for s in build.graph.exports[0].function.body if isinstance(s, ir.For)]
    assert any(isinstance(s, ir.Check) for s in walk.statements(loops)) != hoisted
    plain, optimised = PlainRunner(build.spec.program), PlainRunner(build.graph)
    for bounds in itertools.product([-(2**31), -2, 0, 1, 4, 5, 2**31 - 1], repeat=3):
        expected, got = (runner.call("f", [1, 2, 4, 8], *bounds) for runner in (plain, optimised))
        assert (got.status, got["result"]) == (expected.status, expected["result"])
