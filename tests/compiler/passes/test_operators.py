"""Each operator on secrets against Python's integers, on words and on planes."""

import random

import pytest

from maskc.cli import api
from maskc.compiler.ir.ops import signed
from maskc.compiler.options import Options, Target
from maskc.verify.execution.machine_ir import MachineRunner


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATORS = {
    "x + y": lambda x, y, n: x + y,
    "x - y - x[0] as T": lambda x, y, n: x - y - x % 2,
    "x + y[0] as T": lambda x, y, n: x + y % 2,
    "x * y": lambda x, y, n: x * y,
    "x | y": lambda x, y, n: x | y,
    "(x < y) as T": lambda x, y, n: x < y,
    "((x as S) < (y as S)) as T": lambda x, y, n: signed(x, n) < signed(y, n),
    "(x == y) as T": lambda x, y, n: x == y,
    "x << y as u7": lambda x, y, n: x << y % 128,
    "(x as S >> y as u7) as T": lambda x, y, n: signed(x, n) >> y % 128,
    "rotr(x, y)": lambda x, y, n: x >> y % n | x << n - y % n,
    "popcount(x)": lambda x, y, n: x.bit_count(),
    "clz(x >> y as u4)": lambda x, y, n: n - (x >> y % 16).bit_length(),
    "x / 3 + y % 3": lambda x, y, n: x // 3 + y % 3,
    "(x as S / -3) as T": lambda x, y, n: truncated(signed(x, n), -3),
    "(x as S as mod<3329> * y as mod<3329>) as T": lambda x, y, n: signed(x, n) * y % 3329,
}


def samples(rng, width, count):
    edges = [0, 1, (1 << width) - 1, 1 << width - 1, (1 << width - 1) - 1]
    return [
        rng.choice(edges) if rng.random() < 0.4 else rng.getrandbits(width) for _ in range(count)
    ]


@pytest.mark.parametrize("text", OPERATORS)
@pytest.mark.parametrize(
    ("width", "order", "count"),
    [
        (3, 2, 7),
        (11, 1, 40),
        (57, 1, 7),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [(13, 4, 7), (33, 2, 64), (128, 1, 7)]
        ),
    ],
)
def test_operator(text, width, order, count, tmp_path):
    path = tmp_path / "operator.mask"
    path.write_text(f"""
        type T = u{width};
        type S = i{width};
        export fn f(xs: secret [T; {count}], ys: secret [T; {count}]) -> secret [T; {count}] {{
            var z: [T; {count}] = [0; {count}];
            for i in 0..{count} {{
                let (x, y) = (xs[i], ys[i]);
                z[i] = {text};
            }}
            return z;
        }}""")
    rng = random.Random(text)
    runner = MachineRunner(api.build(path, Options(order, Target.M4)).machine)
    for _ in range(3):
        xs, ys = samples(rng, width, count), samples(rng, width, count)
        expected = [
            OPERATORS[text](x, y, width) % (1 << width) for x, y in zip(xs, ys, strict=True)
        ]
        assert runner.call("f", xs, ys).value == expected
