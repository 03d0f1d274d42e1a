import hashlib
import random

import pytest

from maskc.compiler.ir.types import Status
from tests.support.schemes import compiled, interpreted

LENGTHS = [0, 1, 7, 8, 71, 72, 73, 135, 136, 137, 167, 168, 169, 345]


def check_hashes(runner, lengths):
    generator = random.Random(1)
    for length in lengths:
        message = generator.randbytes(length)
        for name in ("sha3_256", "sha3_512"):
            assert bytes(runner.call(name, message).value) == hashlib.new(name, message).digest()
        for name, model in (("shake128", hashlib.shake_128), ("shake256", hashlib.shake_256)):
            size = generator.choice(LENGTHS[1:])
            outcome = runner.call(name, bytes(size), message)
            assert bytes(outcome["output"]) == model(message).digest(size)


def test_the_permutation_of_the_zero_state_is_the_published_one():
    lanes = interpreted("hash.keccak").call("permute", [0] * 25).value
    assert (lanes[0], lanes[24]) == (0xF1258F7940E1DDE7, 0xEAF1FF7B5CECA249)


def test_hashes_agree_with_hashlib_around_every_block_boundary():
    check_hashes(interpreted("hash.keccak"), LENGTHS)


@pytest.mark.parametrize("target", ["c", "m4"])
@pytest.mark.parametrize(
    "order", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (0, 2, 3))]
)
def test_masked_hashes_agree_with_hashlib(order, target):
    check_hashes(compiled("hash.keccak", order, target), [0, 137])


def test_a_sponge_gives_the_same_stream_however_it_is_cut(tmp_path):
    spec = tmp_path / "pieces.mask"
    spec.write_text("""
        use hash.keccak;
        export fn pieces(
            one: inout public [u8], two: inout public [u8], first: public [u8], second: public [u8]
        ) {
            var sponge = keccak.shake128_start();
            keccak.absorb(sponge, first);
            keccak.absorb(sponge, second);
            keccak.finish(sponge);
            keccak.squeeze(sponge, one);
            keccak.squeeze(sponge, two);
        }""")
    runner, generator = interpreted(str(spec)), random.Random(2)
    for _ in range(40):
        pieces = [generator.randbytes(generator.choice(LENGTHS)) for _ in range(4)]
        outcome = runner.call("pieces", *pieces)
        expected = hashlib.shake_128(pieces[2] + pieces[3]).digest(len(pieces[0] + pieces[1]))
        assert bytes(outcome["one"] + outcome["two"]) == expected


@pytest.mark.parametrize(
    ("steps", "works"),
    [
        ("absorb finish squeeze squeeze", True),
        ("absorb squeeze", False),
        ("squeeze", False),
        ("absorb finish absorb", False),
        ("absorb finish finish squeeze", False),
        ("absorb finish squeeze absorb", False),
        ("absorb finish squeeze finish", False),
    ],
)
def test_a_sponge_fails_when_it_is_used_out_of_order(tmp_path, steps, works):
    arguments = {"absorb": "s, key", "finish": "s", "squeeze": "s, out"}
    calls = "".join(f"keccak.{step}({arguments[step]});" for step in steps.split())
    spec = tmp_path / "order.mask"
    spec.write_text(f"""
        use hash.keccak;
        export fn f(key: secret [u8; 3]) -> secret [u8; 8] {{
            var (s, out) = (keccak.shake256_start(), [0u8; 8]);
            {calls}
            return out;
        }}""")
    outcome = interpreted(str(spec)).call("f", b"abc")
    assert outcome.status == (Status.OK if works else Status.FAIL)
    assert bytes(outcome.results[0]) == (
        hashlib.shake_256(b"abc").digest(16)[8:] * works or bytes(8)
    )


def test_a_hash_may_stand_under_a_secret_condition(tmp_path):
    spec = tmp_path / "either.mask"
    spec.write_text("""
        use hash.keccak;
        export fn f(c: secret u1, x: secret [u8; 32]) -> secret [u8; 32] {
            return if c { keccak.sha3_256(x) } else { x };
        }""")
    runner, x = interpreted(str(spec)), bytes(range(32))
    assert [bytes(runner.call("f", c, x).value) for c in (0, 1)] == [
        x,
        hashlib.sha3_256(x).digest(),
    ]
