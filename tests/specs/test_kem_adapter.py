import ctypes
import random
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from maskc.cli import api
from maskc.compiler.ir.types import Status
from tests.support.kem_checks import named
from tests.support.kems import MLKEM, SABLE, SCABBARD
from tests.support.schemes import flipped, options

EXAMPLE = Path(__file__).parents[2] / "examples" / "pqm4"
RANDOMBYTES = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)

SOURCES = """
#include "randombytes.h"
int (*coins)(uint8_t *, size_t), (*masks)(uint8_t *, size_t);
int randombytes(uint8_t *bytes, size_t count) { return coins(bytes, count); }
int fill(void *context, uint32_t *words, size_t count) {
    (void)context;
    return masks((uint8_t *)words, 4 * count);
}
"""

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


class Adapter:
    def __init__(self, kem, folder):
        chosen = replace(options(1, **kem.defines), prefix="masked_kem_")
        files = api.build(kem.spec, chosen).output.files | {"sources.c": SOURCES}
        for name, text in files.items():
            (folder / name).write_text(text)
        flags = f"-std=c99 -Wall -Wextra -Werror -shared -fPIC -DKEM_{kem.name.upper()}".split()
        sources = [EXAMPLE / "kem.c", *folder.glob("*.c")]
        command = ["gcc", *flags, "-DKEM_FILL=fill", f"-I{EXAMPLE}", "-I.", *sources, "-okem.so"]
        subprocess.run(command, cwd=folder, check=True)
        self.library, self.callbacks = ctypes.CDLL(str(folder / "kem.so")), {}
        self.feed("masks", random.Random(0).randbytes)

    def feed(self, name, source):
        """`source` fails by giving too few bytes."""

        def callback(address, count):
            data = source(count)
            ctypes.memmove(address, data, len(data))
            return int(len(data) != count)

        self.callbacks[name] = RANDOMBYTES(callback)
        pointer = ctypes.cast(self.callbacks[name], ctypes.c_void_p)
        ctypes.c_void_p.in_dll(self.library, name).value = pointer.value

    def call(self, name, sizes, *inputs):
        outputs = [ctypes.create_string_buffer(b"\xa5" * size, size) for size in sizes]
        status = getattr(self.library, f"crypto_kem_{name}")(*outputs, *inputs)
        return status, *(output.raw for output in outputs)


@pytest.mark.slow
@pytest.mark.parametrize("kem", [MLKEM[0], SABLE], ids=named)
def test_the_adapter_agrees_with_the_model_and_zeroes_outputs_on_failure(tmp_path, kem):
    adapter, twin = Adapter(kem, tmp_path), random.Random(5)
    adapter.feed("coins", random.Random(5).randbytes)
    pk, sk = kem.keygen(twin.randbytes(kem.keygen_coins))
    ct, shared = kem.encaps(pk, twin.randbytes(32))
    calls = [
        ("keypair", (pk, sk), ()),
        ("enc", (ct, shared), (pk,)),
        ("dec", (shared,), (ct, sk)),
        ("dec", (kem.decaps(sk, flipped(ct, 9)),), (flipped(ct, 9), sk)),
    ]
    for name, outputs, inputs in calls:
        assert adapter.call(name, map(len, outputs), *inputs) == (Status.OK, *outputs)

    for source, failing in (("coins", calls[:2]), ("masks", calls)):
        adapter.feed("coins", twin.randbytes)
        adapter.feed(source, lambda count: b"")
        for name, outputs, inputs in failing:
            zeros = [bytes(len(output)) for output in outputs]
            assert adapter.call(name, map(len, outputs), *inputs) == (Status.RNG, *zeros)


@pytest.mark.parametrize("kem", [*MLKEM, *SCABBARD], ids=named)
def test_the_header_gives_each_schemes_sizes(kem):
    command = ["gcc", "-dM", "-E", f"-DKEM_{kem.name.upper()}", EXAMPLE / "api.h"]
    macros = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    pk, sk = kem.keygen(bytes(kem.keygen_coins))
    ct, _ = kem.encaps(pk, bytes(32))
    for name, data in (("PUBLICKEY", pk), ("SECRETKEY", sk), ("CIPHERTEXT", ct)):
        assert f"#define CRYPTO_{name}BYTES {len(data)}" in macros
