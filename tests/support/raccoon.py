"""Raccoon's byte formats and verifier in plain Python, sharing nothing with the spec."""

import hashlib
from dataclasses import dataclass

from tests.support import kems
from tests.support.schemes import centred, negacyclic_product

N = 512
Q = 549824583172097


def unpack(data, width):
    """Polynomials of fields."""
    size = N * width // 8
    return [kems.unpack(data[i : i + size], width) for i in range(0, len(data), size)]


@dataclass(frozen=True)
class Scheme:
    level: int
    k: int
    ell: int
    weight: int
    t_shift: int
    w_shift: int
    squared_bound: int
    largest_hint: int

    def encode_key(self, seed, t):
        return seed + b"".join(kems.pack(row, 49 - self.t_shift) for row in t)

    def decode_key(self, vk):
        return vk[: self.level // 8], unpack(vk[self.level // 8 :], 49 - self.t_shift)

    def encode_signature(self, c_hash, z, h):
        return b"".join([c_hash, *(kems.pack(f, 49) for f in z), *(kems.pack(f, 5) for f in h)])

    def decode_signature(self, signature):
        start, end = self.level // 8, len(signature) - 64 * 5 * self.k
        h = [[centred(x, 32) for x in row] for row in unpack(signature[end:], 5)]
        return signature[:start], unpack(signature[start:end], 49), h

    def matrix_times(self, seed, vector):
        data = hashlib.shake_256(seed).digest(8 * N * self.k * self.ell)
        drawn = (int.from_bytes(data[i : i + 7], "little") % 2**49 for i in range(0, len(data), 7))
        stream = (x for x in drawn if x < Q)
        for _ in range(self.k):
            terms = [negacyclic_product([next(stream) for _ in f], f, Q) for f in vector]
            yield [sum(column) % Q for column in zip(*terms, strict=True)]

    def challenge(self, c_hash):
        data, c = iter(hashlib.shake_256(c_hash).digest(1000)), [0] * N
        while sum(map(abs, c)) < self.weight:
            x = next(data) + 256 * next(data)
            c[x // 2 % N] = c[x // 2 % N] or 2 * (x % 2) - 1
        return c

    def accepts(self, vk, message, signature):
        (seed, t), (c_hash, z, h) = self.decode_key(vk), self.decode_signature(signature)
        c, q_w, hashed = self.challenge(c_hash), Q >> self.w_shift, hashlib.shake_256()
        for az, t_row, h_row in zip(self.matrix_times(seed, z), t, h, strict=True):
            for a, ct, hint in zip(az, negacyclic_product(c, t_row, Q), h_row, strict=True):
                w = ((a - (ct << self.t_shift)) % Q >> self.w_shift) + hint
                hashed.update((w % q_w).to_bytes(1 + (q_w > 256), "little"))
        hashed.update(message)
        squares = [x * x for row in h for x in row]
        short = sum(squares) <= self.squared_bound and max(squares) <= self.largest_hint**2
        return short and hashed.digest(len(c_hash)) == c_hash


SCHEMES = {
    (128, 2): Scheme(128, 8, 3, 19, 12, 43, 1500, 1),
    (128, 4): Scheme(128, 8, 3, 19, 12, 43, 2500, 3),
    (128, 8): Scheme(128, 8, 3, 19, 11, 43, 4096, 4),
    (128, 16): Scheme(128, 8, 3, 19, 11, 43, 8192, 6),
    (128, 32): Scheme(128, 8, 3, 19, 10, 43, 16384, 8),
    (192, 32): Scheme(192, 11, 5, 31, 6, 40, 32768, 8),
    (256, 32): Scheme(256, 14, 6, 44, 7, 42, 21000, 8),
}
"""By level and number of shares."""
