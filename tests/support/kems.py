"""Models of the KEMs that share nothing with the specs: Scabbard by schoolbook products, and
ML-KEM from kyber-py, behind one interface."""

from dataclasses import dataclass
from hashlib import sha3_256, sha3_512, shake_128

import numpy as np
from kyber_py.ml_kem import ML_KEM_512, ML_KEM_768, ML_KEM_1024


def pack(fields, width):
    number = sum(int(x) % (1 << width) << width * i for i, x in enumerate(fields))
    return number.to_bytes(len(fields) * width // 8, "little")


def unpack(data, width):
    number = int.from_bytes(data, "little")
    return [number >> width * i & (1 << width) - 1 for i in range(8 * len(data) // width)]


def binomial(coins, eta):
    return (coins % (1 << eta)).bit_count() - ((coins >> eta) % (1 << eta)).bit_count()


def ring_product(f, g, trinomial=False):
    """Over the integers, modulo x^n + 1 or x^n - x^(n/2) + 1."""
    n = len(f)
    full = np.convolve(np.array(f, dtype=np.int64), np.array(g, dtype=np.int64))
    for k in range(2 * n - 2, n - 1, -1):
        full[k - n] -= full[k]
        full[k - n // 2] += full[k] * trinomial
    return full[:n]


@dataclass(frozen=True)
class Scabbard:
    name: str
    n: int
    rank: int
    eq: int
    ep: int
    ev: int
    es: int
    eta: int
    b: int
    h2: int
    keygen_coins = 96

    @property
    def spec(self):
        return f"kem.{self.name}"

    @property
    def defines(self):
        return {}

    @property
    def h1(self):
        return 1 << (self.eq - self.ep - 1)

    def _vector(self, data, width):
        return np.array(unpack(data, width)).reshape(-1, self.n)

    def _matrix(self, seed):
        data = shake_128(seed).digest(self.rank**2 * self.n * self.eq // 8)
        return self._vector(data, self.eq).reshape(self.rank, self.rank, self.n)

    def _secret(self, seed):
        coins = unpack(shake_128(seed).digest(self.rank * self.n * self.eta // 4), 2 * self.eta)
        return np.array([binomial(x, self.eta) for x in coins]).reshape(-1, self.n)

    def _dot(self, a, s):
        return sum(ring_product(f, g, self.n == 768) for f, g in zip(a, s, strict=True))

    def _rounded(self, matrix, s):
        rows = [(self._dot(row, s) + self.h1) >> (self.eq - self.ep) for row in matrix]
        return pack(np.concatenate(rows), self.ep)

    def _encrypt(self, pk, m, r):
        s = self._secret(r)
        message = np.resize(unpack(m, self.b), self.n) << (self.ep - self.b)
        v = self._dot(self._vector(pk[:-32], self.ep), s) + self.h1 - message
        return self._rounded(self._matrix(pk[-32:]), s) + pack(v >> (self.ep - self.ev), self.ev)

    def decrypt(self, sk, ct):
        s = self._vector(sk[: self.rank * self.n * self.es // 8], self.es)
        s -= (s >> (self.es - 1)) << self.es
        split = self.rank * self.n * self.ep // 8
        v = np.array(unpack(ct[split:], self.ev)) << (self.ep - self.ev)
        noisy = self._dot(self._vector(ct[:split], self.ep), s) + self.h2 - v
        m = noisy % (1 << self.ep) >> (self.ep - self.b)
        return pack(m.reshape(3, 256).sum(axis=0) >> 1 if self.n == 768 else m, self.b)

    def keygen(self, coins):
        seed, s = shake_128(coins[:32]).digest(32), self._secret(coins[32:64])
        pk = self._rounded(self._matrix(seed).transpose(1, 0, 2), s) + seed
        return pk, pack(s.flatten(), self.es) + pk + sha3_256(pk).digest() + coins[64:]

    def encaps(self, pk, coins):
        m = sha3_256(coins).digest()
        both = sha3_512(m + sha3_256(pk).digest()).digest()
        ct = self._encrypt(pk, m, both[32:])
        return ct, sha3_256(both[:32] + sha3_256(ct).digest()).digest()

    def decaps(self, sk, ct):
        m, pk = self.decrypt(sk, ct), sk[self.rank * self.n * self.es // 8 : -64]
        both = sha3_512(m + sk[-64:-32]).digest()
        prekey = both[:32] if self._encrypt(pk, m, both[32:]) == ct else sk[-32:]
        return sha3_256(prekey + sha3_256(ct).digest()).digest()


@dataclass(frozen=True)
class MlKem:
    k: int
    spec = "kem.mlkem"
    keygen_coins = 64

    @property
    def name(self):
        return f"mlkem{256 * self.k}"

    @property
    def defines(self):
        return {"K": self.k}

    @property
    def _peer(self):
        return {2: ML_KEM_512, 3: ML_KEM_768, 4: ML_KEM_1024}[self.k]

    def keygen(self, coins):
        return self._peer._keygen_internal(coins[:32], coins[32:])

    def encaps(self, pk, coins):
        return self._peer._encaps_internal(pk, coins)[::-1]

    def decaps(self, sk, ct):
        return self._peer.decaps(sk, ct)


SABLE = Scabbard("sable", n=256, rank=3, eq=11, ep=9, ev=5, es=2, eta=1, b=1, h2=122)
FLORETE = Scabbard("florete", n=768, rank=1, eq=10, ep=9, ev=4, es=2, eta=1, b=1, h2=113)
ESPADA = Scabbard("espada", n=64, rank=12, eq=15, ep=13, ev=7, es=4, eta=3, b=4, h2=226)
SCABBARD = [SABLE, FLORETE, ESPADA]
MLKEM = [MlKem(2), MlKem(3), MlKem(4)]
