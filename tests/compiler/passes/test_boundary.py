"""The refreshes of an export's arguments."""

import pytest

from maskc.cli import api
from maskc.compiler.options import Leakage, Options, Target
from maskc.verify.execution.machine_ir import MachineRunner


def built(tmp_path, text, order=1):
    path = tmp_path / "boundary.mask"
    path.write_text(text)
    build = api.build(path, Options(order, Target.M4, leakage=Leakage.TRANSITION))
    assert not build.proof.failures
    return build


@pytest.mark.parametrize(
    ("claim", "refreshes"), [("ni", 1), ("pini", 1), ("sni", 1), ("mimo_sni", 4)]
)
def test_each_claim_pays_only_for_itself(claim, refreshes, tmp_path):
    text = f"""export fn f(a: secret [u8; 40], b: secret u8, c: secret u8)
        -> secret [u8; 40] is {claim} {{
        var z = a;
        for i in 0..40 {{ z[i] ^= b ^ c; }}
        return z;
    }}"""
    assert len(built(tmp_path, text).proof.exports[0].refreshes) == refreshes


@pytest.mark.parametrize("order", [1, 8])
def test_secrets_of_any_length_count_as_one_input(order, tmp_path):
    text = """export fn f(a: secret [u8], b: secret [u8], key: secret u8) -> secret u8 {
        var sum = key;
        for i in 0..len(a) { sum ^= a[i] & b[i]; }
        return sum;
    }"""
    build = built(tmp_path, text, order)
    assert "with a and b as one sharing" in build.proof.exports[0].findings[0].claim
    assert MachineRunner(build.machine).call("f", [3, 12], [6, 8], 1).value == 1 ^ 2 ^ 8


def test_a_stored_secret_gets_new_shares_under_any_claim(tmp_path):
    text = "export fn f(key: inout secret [u32; 4]) -> secret u32 is ni { return key[0]; }"
    runner = MachineRunner(built(tmp_path, text).machine)
    first = runner.call("f", [1, 2, 3, 4])
    second = runner.call("f", first.raw["key"])
    assert first["key"] == second["key"] == [1, 2, 3, 4]
    assert first.raw["key"] != second.raw["key"]
