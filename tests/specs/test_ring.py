import random

import pytest

from tests.support.kems import ring_product
from tests.support.schemes import compiled, interpreted, negacyclic_product

PRODUCT = """
use ring.ntt;
use ring.roots;
const Q = 0; const N = 0; const LAYERS = 0;
const ROOT = roots.primitive<Q, 2 << LAYERS>();
type Poly = [mod<Q>; N];

export fn product(f: public Poly, g: secret Poly) -> secret Poly {
    var (a, b) = ([f], [g]);
    ntt.split<LAYERS, ROOT>(a[0]);
    ntt.split<LAYERS, ROOT>(b[0]);
    var h = ntt.dot(a, b, roots.leaves<Q, LAYERS, ROOT>());
    ntt.join<LAYERS, ROOT>(h);
    return h;
}
"""

LIFTED = """
const N = 0; const TRINOMIAL = 0; const BITS = 0; const TERMS = 0; const ETA = 0;
use ring.lifted with
    N = N, TRINOMIAL = TRINOMIAL, BITS = BITS, TERMS = TERMS, LARGEST = ETA << (BITS - 1);

fn transformed(v: [[i16; N]; TERMS]) -> lifted.Vector {
    var result: lifted.Vector = [[0; N]; TERMS];
    for i in 0..TERMS {
        for j in 0..N { result[i][j] = v[i][j] as lifted.Coefficient; }
        lifted.forward(result[i]);
    }
    return result;
}

export fn product(
    a: public [[i16; N]; TERMS], s: public [[i16; N]; TERMS], addend: public [u<BITS>; N]
) -> public [u<BITS>; N] {
    var f = lifted.inner_product(transformed(a), transformed(s));
    lifted.finish(f, addend);
    return lifted.low_bits(f);
}
"""

COMPOSITE = 16515073 * 33292289


def written(tmp_path, text):
    (tmp_path / "product.mask").write_text(text)
    return str(tmp_path / "product.mask")


def check_products(runner, q, n):
    generator = random.Random(q)
    uniform = [[generator.randrange(q) for _ in range(n)] for _ in range(2)]
    extreme = [[generator.choice([0, q - 1]) for _ in range(n)] for _ in range(2)]
    for f, g in (uniform, extreme, ([q - 1] * n, [q - 1] * n)):
        assert runner.call("product", f, g).value == negacyclic_product(f, g, q)


@pytest.mark.parametrize(
    ("q", "n", "layers"),
    [
        (17, 2, 1),
        (3329, 256, 7),
        (12289, 1024, 10),  # near the limit of one-word factors
        (18433, 256, 8),  # just beyond it
        (33292289, 512, 9),
        (171798401, 64, 6),  # near the limit of unreduced words
        (2013265921, 48, 4),  # plain residues
    ],
)
@pytest.mark.parametrize("target", ["c", "m4"])
def test_transforms_multiply(tmp_path, target, q, n, layers):
    runner = interpreted(written(tmp_path, PRODUCT), 0, target, Q=q, N=n, LAYERS=layers)
    check_products(runner, q, n)


@pytest.mark.parametrize(("target", "q"), [("m4", 3329), ("c", 33292289)])
def test_masked_transforms_multiply(tmp_path, target, q):
    check_products(compiled(written(tmp_path, PRODUCT), 2, target, Q=q, N=64, LAYERS=5), q, 64)


def test_a_wide_composite_modulus_works_with_a_given_root(tmp_path):
    primes = (16515073, 33292289)
    roots = [
        next(r for g in range(2, 99) if pow(r := pow(g, (p - 1) // 32, p), 16, p) == p - 1)
        for p in primes
    ]
    parts = zip(roots, primes, primes[::-1], strict=True)
    root = sum(r * other * pow(other, -1, p) for r, p, other in parts) % COMPOSITE
    runner = interpreted(written(tmp_path, PRODUCT), Q=COMPOSITE, N=16, LAYERS=4, ROOT=root)
    check_products(runner, COMPOSITE, 16)


@pytest.mark.parametrize(
    ("n", "trinomial", "bits", "terms", "eta"),
    [(256, 0, 11, 3, 1), (768, 1, 10, 1, 1), (64, 0, 15, 12, 3)],
)
def test_lifted_products_do_not_wrap_at_their_largest(tmp_path, n, trinomial, bits, terms, eta):
    defines = {"N": n, "TRINOMIAL": trinomial, "BITS": bits, "TERMS": terms, "ETA": eta}
    runner = interpreted(written(tmp_path, LIFTED), **defines)
    a = [-(1 << (bits - 1))] * n
    for secret, addend in ((eta, 0), (-eta, (1 << bits) - 1)):
        expected = (terms * ring_product(a, [secret] * n, trinomial) + addend) % (1 << bits)
        outcome = runner.call("product", [a] * terms, [[secret] * n] * terms, [addend] * n)
        assert outcome.value == expected.tolist()
