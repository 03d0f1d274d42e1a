import hashlib
import json
import math
import random
import statistics

import pytest

from maskc.cli import api
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Status
from maskc.verify.execution import marshal
from maskc.verify.execution.runner import Fill
from maskc.verify.proof.prover import Prover
from tests.support.raccoon import SCHEMES, Q
from tests.support.schemes import (
    build,
    centred,
    compiled,
    flipped,
    interpreted,
    machine_code_passes,
    options,
    ram,
    revealed_types,
)

slow = pytest.mark.slow
SPEC = "raccoon.raccoon"
SMALLEST = SCHEMES[128, 2]
MESSAGE = b"masked in quasilinear time"


def runner_for(level, d, target="c"):
    return compiled(SPEC, d - 1, target, LEVEL=level)


def keygen(runner):
    outcome = runner.call("keygen")
    return bytes(outcome.value[0]), outcome.raw_results[1]


@pytest.fixture(scope="module")
def signed():
    runner = runner_for(128, 2)
    vk, key = keygen(runner)
    return runner, vk, key, bytes(runner.call("sign", key, MESSAGE).value)


@pytest.mark.parametrize("index", [0, *(pytest.param(i, marks=slow) for i in (1, 2, 3))])
def test_outside_signatures(vectors, index):
    case = json.loads((vectors / "raccoon.json").read_text())["cases"][index]
    level, d = case["level"], case["d"]
    scheme = SCHEMES[level, d]
    runner = runner_for(level, d) if d == 2 else interpreted(SPEC, d - 1, LEVEL=level)
    vk = scheme.encode_key(bytes.fromhex(case["vk"]["a_seed"]), case["vk"]["t"])
    c_hash, z, h = (case["sig"][name] for name in ("c_hash", "z", "h"))
    signature = scheme.encode_signature(bytes.fromhex(c_hash), z, h)
    message = bytes.fromhex(case["msg"])
    assert scheme.accepts(vk, message, signature)
    assert runner.call("verify", vk, message, signature).value == 1
    assert runner.call("verify", vk, message + b"!", signature).value == 0
    if "s" in case:
        key = runner.call("import_key", vk, case["s"]).raw_results[0]
        assert scheme.accepts(vk, message, bytes(runner.call("sign", key, message).value))


@pytest.mark.parametrize(
    ("level", "d", "target"),
    [
        (128, 2, "c"),
        pytest.param(128, 8, "c", marks=slow),
        pytest.param(192, 32, "c", marks=slow),
        pytest.param(128, 2, "m4", marks=slow),
    ],
)
def test_signatures_verify(level, d, target):
    runner = runner_for(level, d, target)
    vk, key = keygen(runner)
    signature = bytes(runner.call("sign", key, MESSAGE).value)
    assert SCHEMES[level, d].accepts(vk, MESSAGE, signature)
    assert runner.call("verify", vk, MESSAGE, signature).value == 1
    built = build(SPEC, d - 1, target, LEVEL=level)
    # The whole chain takes minutes on 32 shares; test_chain.py has a small spec for that.
    assert not (built.proof if d < 32 else built.prove(Prover(built.options))).failures


@slow
def test_the_interpreter_signs_without_a_stored_matrix():
    runner = interpreted(SPEC, 1, "m4")
    vk, key = keygen(runner)
    assert SMALLEST.accepts(vk, b"", bytes(runner.call("sign", key, b"").value))


@slow
def test_the_hardened_signer_is_proved_and_fits():
    built = build(SPEC, 1, "m4", LEVEL=128)
    assert machine_code_passes(built)
    assert max(ram(built, name) for name in ("keygen", "sign", "verify")) < 128_000


def test_signing_reveals_w_and_z_alone():
    w_and_z = ["mod<16515073>", "mod<33292289>", "mod<62>"]
    assert revealed_types(build(SPEC, 1, "c", LEVEL=128), "sign") == w_and_z


@pytest.mark.parametrize("d", [pytest.param(d, marks=slow) for d in (2, 32)])
def test_signing_is_rejected_without_the_refresh_of_u(d):
    built = api.build(SPEC, options(d - 1))
    sign = api.export(built.graph, "sign")
    assert not built.prove(Prover(built.options)).failures
    blocks = (b for f in walk.reachable([sign.function]) for b in walk.blocks(f.body))
    ((block, position),) = (
        (b, i) for b in blocks for i, s in enumerate(b) if isinstance(s, ir.Apply) and s.reason
    )
    s = block[position]
    block[position] = ir.Compute(Op.COPY, s.results, s.args, at=s.at)
    (failure,) = built.prove(Prover(built.options)).failures
    assert "refresh" in failure.basis


def test_altered_bits_are_rejected(signed):
    runner, vk, _, signature = signed
    for bit in [0, 127, 128, *random.Random(1).sample(range(8 * len(signature)), 20)]:
        assert runner.call("verify", vk, MESSAGE, flipped(signature, bit)).value == 0
    for bit in 0, 128 + 36:
        assert runner.call("verify", flipped(vk, bit), MESSAGE, signature).value == 0


def raised(rows, modulus):
    """The same residues, with one that is not reduced."""
    limit = 1 << modulus.bit_length()
    i, n = next((i, n) for i, f in enumerate(rows) for n, x in enumerate(f) if x + modulus < limit)
    rows[i][n] += modulus
    return rows


def test_unreduced_coefficients_are_rejected(signed):
    runner, vk, _, signature = signed
    c_hash, z, h = SMALLEST.decode_signature(signature)
    other = SMALLEST.encode_signature(c_hash, raised(z, Q), h)
    assert SMALLEST.accepts(vk, MESSAGE, other)
    assert runner.call("verify", vk, MESSAGE, other).value == 0

    seed, t = SMALLEST.decode_key(vk)
    other = SMALLEST.encode_key(seed, raised(t, Q >> 12))
    assert runner.call("verify", other, MESSAGE, signature).value == 0
    assert runner.call("import_key", other, [0] * 1536).status is Status.FAIL


@pytest.mark.parametrize(
    ("hints", "verdict"), [([1] * 1500, 1), ([-1] * 1500, 1), ([1] * 1501, 0), ([2], 0), ([-2], 0)]
)
def test_the_norm_bounds_are_exact(signed, hints, verdict):
    """Under t = 0, z = 0 makes the hint equal to w, so anyone can sign with any hint."""
    h = hints + [0] * (4096 - len(hints))
    c_hash = hashlib.shake_256(bytes(x % 62 for x in h) + MESSAGE).digest(16)
    vk = SMALLEST.encode_key(bytes(16), [[0] * 4096])
    signature = SMALLEST.encode_signature(c_hash, [[0] * 1536], [h])
    assert signed[0].call("verify", vk, MESSAGE, signature).value == verdict


def secret_shares(runner, key):
    (argument,) = (a for a in runner.entry("sign").arguments if a.name == "key")
    parts = zip(argument.fields, marshal.field_bytes(argument, key.data, 2), strict=True)
    return [x for field, data in parts if field.path[0] == "s" for x in marshal.unpack(field, data)]


def test_every_signature_renews_the_shares(signed):
    runner, vk, key, _ = signed
    for _ in range(3):
        outcome = runner.call("sign", key, MESSAGE)
        before, after = secret_shares(runner, key), secret_shares(runner, outcome.raw["key"])
        assert sum(x == y for x, y in zip(before, after, strict=True)) < 3
        assert runner.call("verify", vk, MESSAGE, outcome.value).value == 1
        key = outcome.raw["key"]


def test_a_failing_generator_never_loses_the_key(signed):
    runner, _, key, _ = signed
    good = runner.call("sign", key, MESSAGE)
    for call in range(0, good.fills - 2, max(1, good.fills // 12)):
        failed = runner.call("sign", key, MESSAGE, fill=Fill(fail_at=call))
        assert failed.status is Status.RNG
        assert not any(failed.results[0])
        assert failed["key"] == good["key"]


def test_a_saved_key_signs_again(signed):
    runner, vk, key, _ = signed
    saved = runner.call("export_key", key)
    assert bytes(saved.value[0]) == vk
    seed, t = SMALLEST.decode_key(vk)
    rows = zip(SMALLEST.matrix_times(seed, saved.value[1]), t, strict=True)
    errors = [centred((y << 12) - x, Q) for row in rows for x, y in zip(*row, strict=True)]
    assert max(map(abs, errors)) < 5 << 12
    # Four roundings, so OrderSwitch has doubled the shares.
    assert statistics.stdev(errors) / 2**12 == pytest.approx(math.sqrt(4 / 12), rel=0.1)

    loaded = runner.call("import_key", *saved.raw_results).raw_results[0]
    assert SMALLEST.accepts(vk, b"", bytes(runner.call("sign", loaded, b"").value))
    stranger = runner.call("import_key", keygen(runner)[0], saved.raw_results[1]).raw_results[0]
    assert runner.call("sign", stranger, b"").status is Status.FAIL


@pytest.mark.parametrize(("order", "level"), [(0, 128), (2, 128), (1, 192), (31, 100)])
def test_other_parameters_are_refused(order, level):
    with pytest.raises(InputError, match="2, 4, 8, 16 and 32 shares"):
        interpreted(SPEC, order, LEVEL=level)


@pytest.mark.parametrize("d", [2, 8, pytest.param(32, marks=slow)])
def test_approx_shift_keeps_its_error_bound(tmp_path, d):
    spec = tmp_path / "shift.mask"
    spec.write_text(f"""
        use raccoon.rounding;
        export fn shift(x: secret [mod<{Q}>; 4000]) -> public [mod<62>; 4000] {{
            var y: [mod<62>; 4000] = [0; 4000];
            for i in 0..4000 {{ y[i] = reveal(rounding.approx_shift<{Q}, 43, 1>(x[i])); }}
            return y;
        }}""")
    generator = random.Random(d)
    inputs = [0, Q - 1, *(generator.randrange(Q) for _ in range(3998))]
    outputs = compiled(str(spec), d - 1).call("shift", inputs).value
    errors = [centred(y - (x >> 43), 62) for x, y in zip(inputs, outputs, strict=True)]
    assert max(map(abs, errors)) <= math.ceil((d + 1) / 2)
    assert abs(statistics.mean(errors)) < 0.15
    assert any(errors)


def test_a_saved_key_has_the_documented_form_and_opens_in_another_build(signed):
    runner, vk, key, _ = signed
    saved = runner.call("export_key", key)
    data = saved.raw_results[1].data
    words = [int.from_bytes(data[i : i + 8], "little") for i in range(0, len(data), 8)]
    assert max(words) < Q == 549824583172097 and len(words) == 2 * 3 * 512
    s = [
        [(words[512 * j + n] + words[512 * (3 + j) + n]) % Q for n in range(512)] for j in range(3)
    ]
    other = interpreted(SPEC, 1, "m4")
    loaded = other.call("import_key", vk, s).raw_results[0]
    assert other.call("export_key", loaded).value == saved.value
