"""Link 5: a change to the emitted C that matters is refused."""

import re

import pytest

from maskc.cli import api
from maskc.verify.proof.c import prove_c
from tests.support.commands import save

SPEC = """
export fn f(a: secret [u8], b: secret mod<13>, n: public [u32]) -> public u8 {
    var total: u8 = 0;
    for i in 0..4 {
        if n[0] == i as u32 { fail; }
        total += reveal(a[i] & a[0] >> 1);
    }
    return total + reveal(b * b) as u8;
}
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return api.build(save(tmp_path_factory.mktemp("c") / "spec.mask", SPEC))


def passes(build, source):
    files = build.output.files | {"spec.c": source}
    return all(f.status.passes for f in prove_c(build.machine, files, build.output.symbols))


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"MASKC_PIN\(\w+\);", ""),
        (r"MASKC_REVEAL32\(\w+\);", ""),
        (r" \^ ", " | "),
        (r"_length > ", "_length < "),
        (r"maskc_wipe\(.*\);", ""),
        (r"if \(!\w+\) return \w+;", ""),
    ],
)
def test_each_edit_is_refused(build, pattern, replacement):
    source = build.output.files["spec.c"]
    places = list(re.finditer(pattern, source))
    assert places and passes(build, source)
    for match in places[:: 1 + len(places) // 6]:
        assert not passes(build, source[: match.start()] + replacement + source[match.end() :])
