"""Falcon in plain Python: doubles, and a verifier that shares nothing with the spec."""

import hashlib
import json
import math
import operator
import struct
from fractions import Fraction
from pathlib import Path

from tests.support.schemes import centred, negacyclic_product

Q = 12289
SIGN = 1 << 63
SIGMA = {9: 165.736617183, 10: 168.388571447}
SIGMA_MIN = {9: 1.277833697, 10: 1.298280334}
SIGMA_MAX = 1.8205
NORM_BOUND = {9: 34034726, 10: 70265242}
SIGNATURE_BYTES = {9: 666, 10: 1280}
OPERATIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
}


def word(x):
    return struct.unpack("<Q", struct.pack("<d", x))[0]


def double(bits):
    return struct.unpack("<d", struct.pack("<Q", bits))[0]


def expected(name, x, y):
    """The hardware's result with Falcon's underflow, or None outside the domain."""
    operation, a, b = OPERATIONS[name], double(x), double(y)
    if name == "div" and b == 0:
        return None
    rounded = operation(a, b)
    if math.isinf(rounded):
        return None
    underflows = abs(operation(Fraction(a), Fraction(b))) < Fraction(2) ** -1022
    return word(rounded) & SIGN if underflows else word(rounded)


def awkward_double(generator, exponent):
    """Runs of ones and zeros provoke ties, long carries and cancellation."""
    if generator.random() < 0.04:
        return generator.getrandbits(1) << 63
    edges = (1 << generator.randrange(53)) - 1 ^ (1 << generator.randrange(53)) - 1
    noise = generator.getrandbits(generator.choice([0, 0, 2, 52]))
    return generator.getrandbits(1) << 63 | min(max(exponent, 1), 2046) << 52 | edges ^ noise


def awkward_pairs(generator, count):
    for _ in range(count):
        exponent = generator.choice([1, 30, 512, 1023, 1023, 2046, generator.randrange(2047)])
        distance = generator.choice([1, 3, 70, 2000])
        x = awkward_double(generator, exponent)
        y = awkward_double(generator, exponent + generator.randint(-distance, distance))
        yield x, generator.choice([y, y, y, y, y, x, x ^ SIGN])


def own_key(logn):
    """pk, sk, a message and its signature, all made by PQClean's Falcon."""
    path = Path(__file__).parents[1] / "specs" / "data" / "falcon_keys.json"
    fields = json.loads(path.read_text())[str(logn)]
    return {name: bytes.fromhex(text) for name, text in fields.items()}


def bits_of(data):
    return "".join(f"{byte:08b}" for byte in data)


def bytes_of(bits, size):
    return int(bits.ljust(8 * size, "0"), 2).to_bytes(size, "big")


def compressed(s2):
    return "".join(f"{int(s < 0)}{abs(s) % 128:07b}{'0' * (abs(s) >> 7)}1" for s in s2)


def decompressed(signature, n):
    bits, s2, start = bits_of(signature[41:]), [], 0
    for _ in range(n):
        end = bits.index("1", start + 8)
        magnitude = int(bits[start + 1 : start + 8], 2) + 128 * (end - start - 8)
        s2.append(-magnitude if bits[start] == "1" else magnitude)
        start = end + 1
    assert bytes_of(compressed(s2), len(signature) - 41) == signature[41:]
    return s2


def short_vector(pk, message, signature):
    """The (s1, s2) that a well-formed signature stands for."""
    n, bits = 1 << pk[0], bits_of(pk[1:])
    assert signature[0] == 0x30 + pk[0]
    h = [int(bits[i : i + 14], 2) for i in range(0, 14 * n, 14)]
    words = struct.unpack(f">{2 * n}H", hashlib.shake_256(signature[1:41] + message).digest(4 * n))
    c = [x % Q for x in words if x < 5 * Q][:n]
    s2 = decompressed(signature, n)
    return [centred(x - y, Q) for x, y in zip(c, negacyclic_product(s2, h, Q), strict=True)] + s2


def squared_norm(pk, message, signature):
    return sum(x * x for x in short_vector(pk, message, signature))
