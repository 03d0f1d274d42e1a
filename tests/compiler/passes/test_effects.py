"""A call that stops has shown only what its spec had shown by then."""

import pytest

from maskc.cli import api
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.effects import Effect, effects
from maskc.compiler.ir.interpreter import Failure, Interpreter
from maskc.compiler.ir.types import Status
from maskc.compiler.options import Options
from tests.support.builds import built
from tests.support.commands import save

STEP = """
fn step(x: u16, tag: u8) -> u16 {
    if tag == 0 { fail; }
    var y = x;
    for j in 0..tag { y = rotl(y, 1) ^ (y >> 3); }
    return y;
}
"""
LOGGED = """
export fn f(s: secret [u32; 16], a: secret [u16; 16], tags: public [u8; 16],
            log: inout public [u32; 16]) -> secret [u16; 16] {
    var out: [u16; 16] = [0; 16];
    for i in 0..16 {
        log[i] = reveal(s[i]);
        out[i] = step(a[i], tags[i]) ^ step(a[i] >> 1, tags[i] ^ 0x80);
    }
    return out;
}
"""
CHECKED = """
export fn f(s: secret [u32; 32], a: secret [u32; 32], b: secret [u32; 32], table: public [u32; 4],
            k: public u32) -> secret [u32; 32] {
    var out: [u32; 32] = [0; 32];
    for i in 0..32 {
        let t = table[k + (reveal(a[i] < b[i]) as u32)];
        out[i] = ((a[i] + reveal(s[i])) + b[i]) ^ t;
    }
    return out;
}
"""


def stopped(function, arguments):
    with pytest.raises(Failure) as caught:
        Interpreter().run(function, arguments)
    return caught.value.status


def test_effects_look_into_callees(tmp_path):
    (export,) = built(tmp_path, STEP + LOGGED).spec.program.exports
    calls = [s for s in walk.statements(export.function.body) if isinstance(s, ir.Call)]
    assert effects(*calls) & (Effect.STOPS | Effect.REVEALS) == Effect.FAILS
    assert effects(*export.function.body) & Effect.REVEALS


@pytest.mark.parametrize("stop", [0, 5])
def test_batches_reveal_nothing_ahead_of_a_fail(stop, tmp_path):
    build = api.build(save(tmp_path / "spec.mask", STEP + LOGGED), Options(order=4))
    secrets, log = list(range(101, 117)), [0] * 16
    tags = [int(i != stop) for i in range(16)]
    arguments = [[0] * 80, secrets + [0] * 64, [0] * 80, tags, log]
    assert stopped(build.machine.exports[0].function, arguments) is Status.FAIL
    assert log == secrets[: stop + 1] + [0] * (15 - stop)


def test_bitslicing_reveals_nothing_ahead_of_a_check(tmp_path):
    class Watching(Interpreter):
        def compiled(self, function):
            name = super().compiled(function)
            if function in opening and name not in watched:
                watched.add(name)
                run = self.scope[name]
                self.scope[name] = lambda *args: (seen.append(args[2]), run(*args))
            return name

    function = built(tmp_path, CHECKED).graph.exports[0].function
    leaves = (s for s in walk.statements(function.body) if isinstance(s, ir.Apply))
    opening = {s.gadget.origin.plain for s in leaves if effects(s) & Effect.REVEALS}
    watched, seen = set(), []
    with pytest.raises(Failure):
        Watching().run(function, [[0] * 32, [77] * 32, [1] * 32, [2] * 32, [0] * 4, 4])
    assert seen == [1]


@pytest.mark.parametrize("length", [2, 64])
def test_a_wipe_before_a_fail_is_no_dead_store(length, tmp_path):
    text = f"""
    export fn f(data: inout public [u8; {length}], ok: public u1) {{
        for i in 0..{length} {{ data[i] = 0; }}
        if ok == 0 {{ fail; }}
        for i in 0..{length} {{ data[i] = 9; }}
    }}"""
    data = [5] * length
    assert stopped(built(tmp_path, text).graph.exports[0].function, [data, 0]) is Status.FAIL
    assert data == [0] * length
