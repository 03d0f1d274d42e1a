import random

import pytest

from maskc.cli import api
from maskc.verify.execution.machine_ir import MachineRunner
from tests.support.builds import built
from tests.support.kems import pack
from tests.support.schemes import centred, interpreted

SPEC = """
use encoding.bits;
const W = 1;
export fn pack(x: secret [u<W>; 16]) -> secret [u8; 2 * W] { return bits.pack<16, W>(x); }
export fn unpack(x: secret [u8; 2 * W]) -> secret [u<W>; 16] { return bits.unpack<16, W>(x); }
export fn signed(x: secret [u8; 2 * W]) -> secret [i64; 16] {
    return bits.unpack_as<16, i<W>, i64>(x);
}
"""


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    path = tmp_path_factory.mktemp("encoding") / "fields.mask"
    path.write_text(SPEC)
    return str(path)


@pytest.mark.parametrize("width", [1, 3, 4, 8, 11, 12, 15, 32, 49])
def test_fields_are_packed_least_significant_bit_first(spec, width):
    runner, generator = interpreted(spec, W=width), random.Random(width)
    fields = [generator.getrandbits(width) for _ in range(16)]
    data = pack(fields, width)
    assert bytes(runner.call("pack", fields).value) == data
    assert runner.call("unpack", data).value == fields
    assert runner.call("signed", data).value == [centred(x, 1 << width) for x in fields]


def table(entries, width):
    return f"""
        const S: [u{width}; {len(entries)}] = {entries};
        use encoding.table with ENTRIES = S;
        export fn f(x: secret u<table.IN>) -> secret u{width} {{ return table.lookup(x); }}"""


@pytest.mark.parametrize(("size", "width"), [(2, 9), (16, 4), (256, 8)])
def test_a_secret_is_looked_up_in_a_table(size, width, tmp_path):
    entries = random.Random(size).choices(range(1 << width), k=size)
    build = built(tmp_path, table(entries, width))
    runner = MachineRunner(build.machine)
    assert not build.proof.failures
    assert [runner.call("f", x).value for x in range(size)] == entries


def test_a_table_needs_a_power_of_two_of_entries(tmp_path):
    with pytest.raises(api.InputError, match="a power of two"):
        built(tmp_path, table([1, 2, 3], 4))
