import random
from dataclasses import replace

import pytest

from maskc.cli import api
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.tables import TableFunction
from maskc.compiler.options import Options, Target
from maskc.compiler.passes.lookups.synthesis import circuit_for
from maskc.verify.execution.machine_ir import MachineRunner
from maskc.verify.masking.tables import check_tables
from maskc.verify.proof.findings import Status, Topic
from tests.support import tables
from tests.support.builds import assert_agrees, built, statements
from tests.support.commands import save


def evaluated(circuit, bits, x):
    signals = [1, *(x >> j & 1 for j in range(bits))]
    for op, a, b in circuit.gates:
        signals.append(signals[a] & signals[b] if op is Op.AND else signals[a] ^ signals[b])
    return sum([*signals, 0][output] << j for j, output in enumerate(circuit.outputs))


def ands(entries, width):
    circuit, bits = circuit_for(tuple(entries), width), len(entries).bit_length() - 1
    assert [evaluated(circuit, bits, x) for x in range(len(entries))] == entries
    return circuit.ands


def test_known_boxes_get_their_known_counts():
    assert (ands(tables.PRESENT, 4), ands(tables.ASCON, 5), ands(tables.AES, 8)) == (4, 5, 32)


@pytest.mark.parametrize(
    ("polynomial", "width", "most"),
    [(0x1F5, 8, 32), (0x11D, 32, 32), (0x43, 6, 21), (0x409, 10, 64)],
)
def test_an_inversion_is_found_between_any_affine_maps(polynomial, width, most):
    entries = tables.disguised_inversion(random.Random(polynomial), polynomial, width)
    assert ands(entries, width) <= most


def test_a_table_that_is_nearly_an_inversion_is_not_taken_for_one():
    entries = list(tables.AES)
    entries[200], entries[201] = entries[201], entries[200]
    assert 32 < ands(entries, 8) <= 82


@pytest.mark.parametrize(
    ("bits", "width", "count", "most"),
    [(1, 3, 4, 0), (2, 2, 8, 1), (3, 3, 20, 4), (4, 4, 30, 7), (6, 4, 3, 24), (8, 8, 1, 82)],
)
def test_any_table_gets_a_circuit(bits, width, count, most):
    generator = random.Random(bits)
    for _ in range(count):
        assert ands(generator.choices(range(1 << width), k=1 << bits), width) <= most


def test_the_circuit_is_the_same_each_time():
    first = circuit_for(tuple(tables.AES), 8)
    assert circuit_for.__wrapped__(tuple(tables.AES), 8) == first


def table_functions(build):
    return [f for f in walk.functions(build.graph) if isinstance(f, TableFunction)]


def one(entries, width, index="x"):
    bits = (len(entries) - 1).bit_length()
    return f"""const T: [u{width}; {len(entries)}] = {entries};
        export fn f(x: secret u{bits}) -> secret u{width} {{ T[{index}] }}"""


def many(entries, width, count):
    bits = (len(entries) - 1).bit_length()
    return f"""const T: [u{width}; {len(entries)}] = {entries};
        export fn f(x: secret [u{bits}; {count}]) -> secret [u{width}; {count}] {{
            [T[x[i]] for i in 0..{count}] }}"""


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize(("size", "width"), [(2, 9), (16, 4), (64, 40), (256, 8)])
def test_one_lookup_reads_no_table(size, width, order, tmp_path):
    entries = [random.Random(size + x).getrandbits(width) for x in range(size)]
    build = built(tmp_path, one(entries, width), order)
    runner = MachineRunner(build.machine)
    assert not build.proof.failures
    assert [runner.call("f", x).value for x in range(size)] == entries
    assert not any(s.place.index for s in statements(build.graph) if isinstance(s, ir.Load))


def test_a_table_need_only_cover_its_index(tmp_path):
    build = built(tmp_path, one([9, 4, 7, 1, 3], 4, "x % 5"))
    assert_agrees(build, [(x,) for x in range(8)])


@pytest.mark.parametrize(("target", "count"), [("m4", 16), ("m4", 70), ("c", 256)])
def test_independent_lookups_share_one_circuit(target, count, tmp_path):
    spec = save(tmp_path / "spec.mask", many(tables.PRESENT, 4, count))
    build = api.build(spec, Options(2, Target(target)))
    x = random.Random(count).choices(range(16), k=count)
    assert MachineRunner(build.machine).call("f", x).value == [tables.PRESENT[i] for i in x]
    assert sum(isinstance(s, ir.Apply) for f in table_functions(build) for s in f.body) == 4
    assert [f.status for f in build.proof.findings if f.topic is Topic.TABLE] == [Status.CHECKED]


def test_rows_and_columns_may_both_be_secret(tmp_path):
    rows = [random.Random(row).choices(range(16), k=6) for row in range(4)]
    text = f"""const T: [[u4; 6]; 4] = {rows};
        export fn f(x: secret u8, row: public u8) -> secret [u4; 3] {{
            [T[x[0..2]][x[2..8] % 6], T[row][x >> 6], T[3][1 + (x & 3)]] }}"""
    assert_agrees(built(tmp_path, text), [(x, x % 5) for x in range(0, 256, 7)])


def faults(function):
    """Each statement with its operands confused, or left out."""
    for position, s in enumerate(function.body):
        if isinstance(s, ir.Store):
            yield position, []
        elif isinstance(s, ir.Apply) or (isinstance(s, ir.Compute) and s.op is Op.XOR):
            yield position, [replace(s, args=(s.args[0], s.args[0]))]


@pytest.mark.parametrize(
    "text", [one(tables.PRESENT, 4), many(tables.PRESENT, 4, 16)], ids=["one", "many"]
)
def test_a_wrong_circuit_is_refuted(text, tmp_path):
    build = built(tmp_path, text)
    (function,) = table_functions(build)
    body, verdicts = function.body, []
    for position, planted in list(faults(function)):
        function.body = [*body[:position], *planted, *body[position + 1 :]]
        verdicts += [f.status for f in check_tables(build.spec.program, build.graph)]
    assert len(verdicts) > 10 and set(verdicts) == {Status.REFUTED}


def test_a_circuit_for_another_table_or_other_lanes_is_refuted(tmp_path):
    build = built(tmp_path, many(tables.PRESENT, 4, 16))
    other = built(tmp_path, many(tables.PRESENT[::-1], 4, 16))
    (finding,) = check_tables(other.spec.program, build.graph)
    assert (finding.status, finding.basis) == (Status.REFUTED, "the spec has no such table")

    (function,) = table_functions(build)
    store = next(s for s in function.body if isinstance(s, ir.Store))
    turned = replace(store.value)
    rotation = ir.Compute(Op.ROTR, (turned,), (store.value, ir.const(turned.type, 1)))
    function.body.insert(function.body.index(store), rotation)
    store.value = turned
    (finding,) = check_tables(build.spec.program, build.graph)
    assert finding.status is Status.REFUTED


FIELD = """type F = gf<{polynomial}>;
    export fn f(a: secret F, b: secret F, p: public F) -> secret [F; 6] {{
        [a * b, p * a, a * a, 3 * b - a, p * p + -b, {last}] }}"""


@pytest.mark.parametrize(
    "polynomial", [0x7, 0x11D, 0x201B, (1 << 33) + 0x401, (1 << 128) + 0x87], ids=int.bit_length
)
def test_field_arithmetic_on_shares(polynomial, tmp_path):
    degree, generator = polynomial.bit_length() - 1, random.Random(polynomial)
    last = "inverse(a)" if degree < 16 else "a"
    build = built(tmp_path, FIELD.format(polynomial=polynomial, last=last))
    runner = MachineRunner(build.machine)
    assert not build.proof.failures
    for a in (0, (1 << degree) - 1, *(generator.getrandbits(degree) for _ in range(6))):
        b, p = generator.getrandbits(degree), generator.getrandbits(degree)
        ab, pa, aa, b3, pp = (
            tables.times(*pair, polynomial) for pair in ((a, b), (p, a), (a, a), (3, b), (p, p))
        )
        inverse = tables.inverse(a, polynomial) if degree < 16 else a
        assert runner.call("f", a, b, p).value == [ab, pa, aa, b3 ^ a, pp ^ b, inverse]
