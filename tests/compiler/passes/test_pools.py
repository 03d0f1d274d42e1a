"""One probe sees a whole word of `fill`, so each word serves one random."""

import pytest

from maskc.cli import api
from maskc.compiler.ir import nodes as ir
from maskc.compiler.options import Options, Target
from tests.support.builds import statements
from tests.support.commands import save

SPECS = [
    "export fn f() -> secret u8 { return random<u8>(); }",
    "export fn f() -> secret mod<3329> { return random<mod<3329>>(); }",
    "export fn f(x: secret u1) -> secret mod<257> { return x as mod<257>; }",
    "export fn f(x: secret arith u13, y: secret arith u13) -> secret arith u13 { return x * y; }",
]


@pytest.mark.parametrize("target", [Target.C, Target.M4])
@pytest.mark.parametrize("text", SPECS)
def test_no_word_holds_two_randoms(tmp_path, text, target):
    build = api.build(save(tmp_path / "spec.mask", text), Options(2, target))
    draws = [s for s in statements(build.machine) if isinstance(s, ir.Draw)]
    words = [(s.reserve, s.offset // 4) for s in draws]
    assert len(set(words)) == len(words) >= 3
