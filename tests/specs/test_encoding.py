import random

import pytest

from tests.support.kems import pack
from tests.support.schemes import centred, flipped, interpreted

SPEC = """
use encoding.bits;
const W = 1;
export fn pack(x: secret [u<W>; 16]) -> secret [u8; 2 * W] { return bits.pack<16, W>(x); }
export fn unpack(x: secret [u8; 2 * W]) -> secret [u<W>; 16] { return bits.unpack<16, W>(x); }
export fn signed(x: secret [u8; 2 * W]) -> secret [i64; 16] {
    return bits.unpack_as<16, i<W>, i64>(x);
}
export fn equal(a: secret [u8; 12], b: public [u8; 12]) -> secret u1 { return bits.equal(a, b); }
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


def test_every_bit_takes_part_in_a_comparison(spec):
    runner, data = interpreted(spec), random.Random(0).randbytes(12)
    assert runner.call("equal", data, data).value == 1
    assert not any(runner.call("equal", data, flipped(data, bit)).value for bit in range(96))
