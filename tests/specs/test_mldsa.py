"""ML-DSA against dilithium-py, NIST's vectors and Wycheproof's."""

import ctypes
import json
import random
import shutil
import subprocess
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import pytest
from dilithium_py import ml_dsa

from maskc.cli import api
from maskc.cli.leakage import subject_of
from maskc.cli.sources import line_at
from maskc.compiler.ir.types import Status
from maskc.verify.execution.toolchain import Toolchain
from maskc.verify.leakage.assessment import assess
from maskc.verify.leakage.batch import Plan
from tests.support.commands import save
from tests.support.schemes import build, compiled, flipped, options

SPEC, Q, SLOW = "mldsa.mldsa", 8380417, pytest.mark.slow
VECTORS = json.loads((Path(__file__).parent / "data" / "mldsa.json").read_text())
ADAPTER = Path(__file__).parents[2] / "examples" / "pqm4" / "sign"
ZEROS = bytes(32)


def model(level):
    return getattr(ml_dsa, f"ML_DSA_{level}")


def digest(data):
    return sha256(bytes(data)).hexdigest()


@pytest.mark.parametrize(
    ("level", "order", "target"),
    [
        (44, 0, "c"),
        *(pytest.param(*row, marks=SLOW) for row in [(65, 1, "m4"), (87, 2, "c"), (44, 3, "m4")]),
    ],
)
def test_keys_and_signatures_are_the_models(level, order, target):
    runner, rng, theirs = compiled(SPEC, order, target, LEVEL=level), random.Random(2), model(level)
    seed, rnd, message, context = (rng.randbytes(n) for n in (32, 32, 200, 255))
    pk, sk = theirs.key_derive(seed)
    made = runner.call("keygen", seed)
    assert bytes(made.results[0]) == pk
    assert bytes(runner.call("export_key", made.raw_results[1]).value) == sk
    (key,) = runner.call("import_key", sk).raw_results
    signature = bytes(runner.call("sign", key, message, context, rnd).value)
    assert signature == theirs._sign_internal(sk, b"\0\xff" + context + message, rnd)
    assert runner.call("verify", pk, message, context, signature).value == 1
    assert runner.call("verify", pk, message, context[1:], signature).value == 0
    assert runner.call("sign", key, message, context + b"x", rnd).status is Status.FAIL


@pytest.mark.parametrize(
    ("level", "order"), [(44, 0), pytest.param(65, 0, marks=SLOW), pytest.param(87, 2, marks=SLOW)]
)
def test_outside_vectors(level, order):
    runner, vectors, data = (
        compiled(SPEC, order, "c", LEVEL=level),
        VECTORS[str(level)],
        bytes.fromhex,
    )
    for case in vectors["acvp_keygen"]:
        made = runner.call("keygen", data(case["seed"]))
        assert digest(made.results[0]) == case["pk"]
        assert digest(runner.call("export_key", made.raw_results[1]).value) == case["sk"]
    for case in vectors["acvp_sign"]:
        (key,) = runner.call("import_key", data(case["sk"])).raw_results
        signed = runner.call("sign_mu", key, data(case["mu"]), data(case["rnd"]))
        assert digest(signed.value) == case["signature"]
    for case in vectors["wycheproof_sign"]:
        key = runner.call("keygen", data(case["seed"])).raw_results[1]
        signed = runner.call("sign", key, data(case["message"]), data(case["context"]), ZEROS)
        assert digest(signed.value) == case["signature"], case["id"]
    for group in vectors["wycheproof_verify"]:
        for case in group["cases"]:
            given = (data(case[name]) for name in ("message", "context", "signature"))
            assert runner.call("verify", data(group["pk"]), *given).value == case["valid"]


def test_bad_keys_and_signatures_are_refused():
    runner, (pk, sk) = compiled(SPEC, 0, "c", LEVEL=44), model(44).key_derive(ZEROS)
    assert runner.call("import_key", sk[:128] + b"\x05" + sk[129:]).status is Status.FAIL
    signature = model(44).sign(sk, b"", b"", deterministic=True)
    assert runner.call("verify", pk, b"", b"", signature).value == 1
    assert runner.call("verify", pk, b"", bytes(256), signature).value == 0
    hints = range(8 * (len(signature) - 84), 8 * len(signature), 3)
    for bit in (0, 300, 9000, *hints):
        assert runner.call("verify", pk, b"", b"", flipped(signature, bit)).value == 0


@SLOW
def test_the_chain_passes_and_signing_reveals_in_the_cautious_order():
    built = build(SPEC, 1, "m4", LEVEL=65)
    assert built.proof.status.passes and "rejected attempt" in " ".join(built.machine.notes)
    (sign,) = (export for export in built.proof.exports if export.name == "sign")
    lines = [line_at(at) for at in sorted({r.at for r in sign.reveals}, key=lambda at: at.line)]
    revealed = [
        "w1 = [reveal(high_bits(",
        "~reveal(short) { return 0; }",
        "reveal(r0[r])",
        "reveal(z[s])",
    ]
    assert all(text in line for text, line in zip(revealed, lines, strict=True))


@SLOW
@pytest.mark.parametrize("level", [44, 65])
def test_rounding_and_norms_at_their_edges(level):
    runner, gamma2 = compiled("mldsa.stages", 1, "m4", LEVEL=level), model(level).gamma_2
    edges = [(k * gamma2 + d) % Q for k in range((Q - 1) // gamma2 + 1) for d in (-1, 0, 1)] * 3
    for w in (edges[:256], edges[-256:]):
        high = [(x - ((x + gamma2 - 1) % (2 * gamma2) - gamma2 + 1)) % (Q - 1) for x in w]
        assert runner.call("high_bits", w).value == [x // (2 * gamma2) for x in high]
    bound = gamma2 - model(level).beta
    for x in (bound - 1, bound, 1 - bound, -bound, Q // 2):
        assert runner.call("check_r0", [0] * 200 + [x] + [0] * 55).value == (abs(x) < bound)


@SLOW
@pytest.mark.parametrize("stage", ["high_bits", "respond", "check_z"])
def test_a_stage_leaks_only_without_its_masks(stage):
    built = build("mldsa.stages", 1, "m4", LEVEL=65)
    subject, source_map = subject_of(built, stage, Toolchain.find())
    for masked in (True, False):
        plan = Plan(built.options.leakage, traces=400, instructions=20_000, masked=masked)
        assert assess(subject, source_map, plan, api.Executor()).leaky != masked


@SLOW
@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_the_adapter(tmp_path):
    chosen = replace(options(1, LEVEL=44), prefix="masked_sign_")
    for name, text in api.build(SPEC, chosen).output.files.items():
        save(tmp_path / name, text)
    source = (
        "#include <string.h>\nint randombytes(void *at, size_t n) { return !memset(at, 0, n); }"
    )
    save(tmp_path / "zeros.c", source)
    flags = "-std=c99 -O1 -Wall -Wextra -Werror -shared -fPIC -DMLDSA_LEVEL=44 -I. -osign.so"
    sources = [ADAPTER / "sign.c", *tmp_path.glob("*.c")]
    subprocess.run(["gcc", *flags.split(), *sources], cwd=tmp_path, check=True)
    library, size = ctypes.CDLL(str(tmp_path / "sign.so")), ctypes.c_size_t
    pk, sk, signed, opened = (ctypes.create_string_buffer(n) for n in (1312, 2560, 2422, 2))
    length = size()
    assert library.crypto_sign_keypair(pk, sk) == 0
    assert (pk.raw, sk.raw) == model(44).key_derive(ZEROS)
    assert library.crypto_sign(signed, ctypes.byref(length), b"hi", size(2), sk) == 0
    assert signed.raw == model(44).sign(sk.raw, b"hi", deterministic=True) + b"hi"
    for given, status in [(signed.raw, 0), (flipped(signed.raw, 9), -3), (b"short", -3)]:
        done = library.crypto_sign_open(opened, ctypes.byref(length), given, size(len(given)), pk)
        assert (done, opened.raw[: length.value]) == (status, b"" if status else b"hi")
