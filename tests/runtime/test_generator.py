"""maskc_generator, in portable C and in Thumb assembly."""

import ctypes
import random
import struct
from functools import cache

import pytest
from Crypto.Cipher import ChaCha20

from maskc.cli import api, execution
from maskc.compiler.backends.render import runtime_files
from maskc.verify.execution.runner import Entry, Outcome
from maskc.verify.execution.toolchain import Library
from tests.support.commands import PRODUCT, save

# From "Test Vectors for the Stream Cipher ChaCha" (Strombergson): 8 rounds, a zero key and nonce.
ZERO_KEY_STREAM = bytes.fromhex(
    "3e00ef2f895f40d67f5bb8e81f09a5a12c840ec3ce9a7f3b181be188ef711a1e"
    "984ce172b9216f419f445367456d5619314a42a3da86b001387bfdb80e0cfe42"
)
COUNTS = [1, 7, 8, 9, 15, 16, 17, 24, 25, 32, 100]
PER_SEED = 1 << 18
FILL = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


def stream(key, size, rounds=8):
    def block(counter):
        start = [*struct.unpack("<12I", b"expand 32-byte k" + key), counter, 0, 0, 0]
        x = list(start)
        for number in range(rounds):
            for i in range(4):
                a, b, c, d = (4 * row + (i + row * (number % 2)) % 4 for row in range(4))
                for p, q, r, by in ((a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)):
                    x[p] = (x[p] + x[q]) % 2**32
                    x[r] = ((x[r] ^ x[p]) << by | (x[r] ^ x[p]) >> 32 - by) % 2**32
        return struct.pack("<16I", *((a + b) % 2**32 for a, b in zip(x, start, strict=True)))

    return b"".join(map(block, range(-(-size // 64))))[:size]


def test_the_reference_is_chacha():
    key = random.Random(0).randbytes(32)
    assert stream(key, 200, 20) == ChaCha20.new(key=key, nonce=bytes(8)).encrypt(bytes(200))
    assert stream(bytes(32), 64) == ZERO_KEY_STREAM


@cache
def library():
    build = Library(runtime_files())
    return build, ctypes.CDLL(str(build.path))


class Generator:
    """`seeds` are what the true source gives in turn; None is a failure."""

    def __init__(self, *seeds):
        self.seeds, self.state = list(seeds), ctypes.create_string_buffer(b"\xff" * 64)
        self._entropy = FILL(self._seed)
        self.status = library()[1].maskc_generator_init(self.state, self._entropy, None)

    def _seed(self, context, words, count):
        if (seed := self.seeds.pop(0)) is None:
            return 1
        ctypes.memmove(words, seed, 4 * count)
        return 0

    def fill(self, count):
        words = ctypes.create_string_buffer(4 * count + 4)
        status = library()[1].maskc_generator_fill(self.state, words, ctypes.c_size_t(count))
        assert words.raw[-4:] == bytes(4)
        return None if status else words.raw[:-4]


def test_each_fill_gives_the_key_stream_and_erases_its_key():
    assert Generator(bytes(32)).fill(16) == ZERO_KEY_STREAM
    generator = Generator(key := random.Random(1).randbytes(32))
    for count in COUNTS:
        expected = stream(key, 4 * count + 32)
        assert generator.fill(count) == expected[:-32]
        key = expected[-32:]
        assert generator.state.raw[:32] == key


def test_it_reseeds_and_gives_nothing_while_the_source_fails():
    generator = Generator(None, None, b"a" * 32, None, None, b"b" * 32)
    assert (generator.status, generator.fill(1)) == (-1, None)
    assert generator.fill(PER_SEED)[:64] == stream(b"a" * 32, 64)
    assert generator.fill(1) is generator.fill(1) is None
    key = bytes(byte ^ ord("b") for byte in generator.state.raw[:32])
    assert generator.fill(4) == stream(key, 16)


def test_one_long_request_reseeds_too():
    assert Generator(bytes(32), None).fill(PER_SEED + 1) is None


def test_a_generator_that_was_never_started_fails():
    zeroed, word = (ctypes.create_string_buffer(n) for n in (64, 4))
    assert library()[1].maskc_generator_fill(zeroed, word, ctypes.c_size_t(1)) == -1


@pytest.mark.parametrize("count", COUNTS)
def test_the_assembly_agrees_and_leaves_no_key_on_the_stack(count, emulator):
    key = random.Random(count).randbytes(32)
    state, words = bytearray(key + struct.pack("<III", 1000, 0, 0)), bytearray(4 * count)
    entry = Entry("fill", "maskc_generator_fill", ())
    emulator._outcome = Outcome(entry, 2)
    with emulator._mapped([state, words], entry) as addresses:
        emulator._run(entry, [*addresses, count])
    expected = stream(key, 4 * count + 32)
    assert words + state[:32] == expected
    secret = key + expected
    assert not any(secret[i : i + 4] in emulator.residue for i in range(0, len(secret), 4))


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    spec = save(tmp_path_factory.mktemp("generator") / "p.mask", PRODUCT)
    return execution.runner(str(spec), api.Options(target=api.Target.M4))


@pytest.mark.parametrize("target", [api.Target.C, api.Target.M4])
def test_a_short_call_fetches_little(tmp_path, target):
    text = "export fn f(a: inout secret [u32], b: secret u32) { for i in 0..len(a) { a[i] &= b; } }"
    spec = save(tmp_path / "f.mask", text)
    runner = execution.runner(str(spec), api.Options(target=target))
    assert runner.call("f", [7], 1).random_bytes <= 64
    assert runner.call("f", [7] * 2000, 1).fills < 30
