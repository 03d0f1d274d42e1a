"""The header, its helpers, and names that C would not take as they are."""

import ctypes
import random
import shutil
import subprocess
from dataclasses import replace

import pytest

from maskc.compiler import backends
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, Argument, Field
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Claim, Kind, Residue, Word, storage_bytes
from maskc.compiler.options import Options
from maskc.verify.execution import marshal
from maskc.verify.execution.toolchain import Library
from tests.support.c_programs import STRICT

FIELDS = {
    "u5": Field(("class",), Word(5), False, (3,), Kind.BOOLEAN),
    "u64": Field(("a", "b"), Word(64), False, (3,), Kind.BOOLEAN),
    "u100": Field(("a_b",), Word(100), False, (3,), Kind.BOOLEAN),
    "arith_u13": Field(("NULL",), Word(13), False, (3,), Kind.ARITH),
    "arith_u64": Field(("uint8_t",), Word(64), False, (3,), Kind.ARITH),
    "arith_u127": Field(("_Bool",), Word(127), False, (3,), Kind.ARITH),
    "mod3329": Field(("é",), Residue(3329), False, (3,), Kind.ARITH),
    f"mod{1 << 62}": Field(("errno",), Residue(1 << 62), False, (3,), Kind.ARITH),
}
EMPTY = Field(("empty",), Word(64), False, (0, 2), Kind.PUBLIC)
KEY = Argument("new", Access.INOUT, (*FIELDS.values(), EMPTY), "Key")
HOSTILE = "*/ #error injected /* ??/\r#error again \\"


def program(name="spec", order=2):
    """Two exports that do nothing, with the worst names there are."""
    names = ["rng", "int", "linux", "x_length", "maskc_the_state", "random_words", "size_t"]
    byte = Field((), Word(8), False, (), Kind.PUBLIC)
    arguments = [Argument(name, Access.IN, (byte,)) for name in names]
    unsized = Field((), Word(8), False, (), Kind.BOOLEAN, unsized=True)
    arguments += [KEY, Argument("x", Access.IN, (unsized,))]
    params = [ir.Value(Word(32), name=name) for name in names]
    params += [ir.Buffer("key", Word(8), storage_bytes(f.type), Kind.SECRET) for f in KEY.fields]
    params += [
        ir.Buffer("x", Word(8), None, Kind.SECRET, Access.IN),
        *(ir.Value(Word(32)) for _ in range(2)),
    ]
    exports = [
        ir.Export(name, ir.Function(name, params, []), tuple(arguments), Claim.SNI, {0: 4})
        for name in ("while", "share_u5")
    ]
    return ir.Program(name, order, exports, (HOSTILE,))


def written(folder, spec, **options):
    folder.mkdir(exist_ok=True)
    output = backends.with_banner(backends.emit(spec, Options(spec.order, **options)), [HOSTILE])
    for name, text in output.files.items():
        (folder / name).write_text(text)
    return output


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_odd_names_and_several_folders_link_with_cplusplus(tmp_path):
    written(tmp_path / "a", program())
    written(tmp_path / "a", program('2 "é" spec??-'))
    written(tmp_path / "b", program(order=1), prefix="other_")
    offsets = zip(("class_padded", "a_b", "a_b_0", "NULL_padded"), KEY.offsets(3), strict=False)
    includes = "".join(f'#include "{path}"\n' for path in sorted(tmp_path.glob("*/*spec*.h")))
    (tmp_path / "main.cpp").write_text(
        f"#include <cerrno>\n{includes}"
        + "".join(
            f'static_assert(offsetof(masked_spec_Key, {m}) == {o}, "");\n' for m, o in offsets
        )
        + f'static_assert(sizeof(masked_spec_Key) == {KEY.size(3)}, "");\n'
        + 'static_assert(MASKED_SPEC_SHARES == 3 && OTHER_SHARES == 2, "");\n'
        + "int main() { maskc_rng rng; maskc_rng_init(&rng, 0, 0); return"
        " masked_spec_while(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, &rng) != MASKC_OK ||"
        " other_while(0, 0, 0, 0, 0, 0, 0, 0, 0, SIZE_MAX, SIZE_MAX, &rng) !="
        " MASKC_ERROR_INDEX; }\n"
    )
    for source in tmp_path.glob("*/*.c"):
        subprocess.run(["gcc", *STRICT.split(), "-c", source, "-o", f"{source}.o"], check=True)
    objects, flags = sorted(tmp_path.glob("*/*.o")), STRICT.split()[1:]
    subprocess.run(["g++", *flags, "main.cpp", *objects], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)


@pytest.mark.parametrize(
    ("name", "prefix", "message"),
    [("maskc", None, "would hide maskc.h"), ("a", "1x", "prefix"), ("a", "", "`while` cannot")],
)
def test_names_that_cannot_work_are_refused(name, prefix, message):
    with pytest.raises(InputError, match=message):
        backends.emit(program(name), Options(order=2, prefix=prefix))


@pytest.fixture(scope="module")
def helpers():
    spec = program()
    del spec.exports[1:]
    table = ", ".join(
        f"(any)masked_spec_{action}_{suffix}{'_strided' * field.padded}"
        for suffix, field in FIELDS.items()
        for action in ("share", "refresh", "recombine")
    )
    source = f'#include "spec.h"\ntypedef void (*any)(void);\nany helpers[] = {{{table}}};\n'
    build = Library({**backends.emit(spec, Options(order=2)).files, "table.c": source})
    addresses = (ctypes.c_void_p * (3 * len(FIELDS))).in_dll(
        ctypes.CDLL(str(build.path)), "helpers"
    )
    functions = [ctypes.CFUNCTYPE(ctypes.c_int)(address) for address in addresses]
    return {suffix: functions[3 * i : 3 * i + 3] for i, suffix in enumerate(FIELDS)}


@pytest.mark.parametrize("suffix", FIELDS)
def test_helpers_keep_the_value(helpers, suffix):
    share, refresh, recombine = helpers[suffix]
    argument = Argument("x", Access.IN, (replace(FIELDS[suffix], path=()),))
    generator = random.Random(0)
    calls_left, sizes = [0], [*map(ctypes.c_size_t, (3, 4)[: 1 + FIELDS[suffix].padded])]

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
    def fill(context, words, size):
        ctypes.memmove(words, generator.randbytes(4 * size), 4 * size)
        calls_left[0] -= 1
        return calls_left[0] < 0

    rng = (ctypes.c_void_p * 2)(ctypes.cast(fill, ctypes.c_void_p))
    value = [0, FIELDS[suffix].type.modulus - 1, marshal.sample(argument, generator)[0]]
    plain = marshal.encode(argument, value, 1, generator)
    shares, back = (ctypes.create_string_buffer(n * len(plain)) for n in (3, 1))
    assert share(shares, plain, *sizes, rng) == -1
    assert not any(shares.raw)
    calls_left[0] = 100
    assert share(shares, plain, *sizes, rng) == 0
    assert all(
        map(
            any,
            marshal.split_shares(FIELDS[suffix], *marshal.field_bytes(argument, shares.raw, 3), 3),
        )
    )
    for calls, status in ((100, 0), (1, -1)):
        calls_left[0] = calls
        before = shares.raw
        assert refresh(shares, *sizes, rng) == status
        assert shares.raw != before
        assert marshal.decode(argument, shares.raw, 3) == value
    recombine(back, shares, *sizes)
    assert back.raw == plain
