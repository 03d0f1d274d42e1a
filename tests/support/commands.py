"""Runs the `maskc` program in this process, and small specs to run it on."""

import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from maskc.cli.main import main

PRODUCT = """\
export fn product(x: secret u8, y: secret u8) -> secret u8 is ni {
    return x & (x ^ y);
}
"""

TAG = """\
export fn matches(tag: secret [u8; 4], received: public [u8; 4]) -> public u1 {
    var difference: u8 = 0;
    for i in 0..4 {
        difference |= tag[i] ^ received[i];
    }
    return reveal(difference == 0);
}
"""

_OWN_GADGET = """\
gadget own_and(a: secret u8, b: secret u8) -> secret u8 is sni computes a & b
    cites "A Paper That Proves Nothing Here"
{
    var z: [u8; SHARES] = [0; SHARES];
    for i in 0..SHARES { z[i] = a[i] & b[i]; }
    for i in 0..SHARES {
        for j in i + 1..SHARES {
            let r = random<u8>();
            z[i] ^= r;
            z[j] ^= CROSS;
        }
    }
    return z;
}

export fn product(x: secret u8, y: secret u8) -> secret u8 is sni {
    return own_and(x, y);
}
"""
SOUND_GADGET = _OWN_GADGET.replace("CROSS", "(r ^ (a[i] & b[j])) ^ (a[j] & b[i])")
LEAKY_GADGET = _OWN_GADGET.replace("CROSS", "r ^ ((a[i] & b[j]) ^ (a[j] & b[i]))")
WRONG_GADGET = _OWN_GADGET.replace("CROSS", "r ^ (a[i] & b[j])")

PROBING_GADGET = """\
gadget twin(x: secret u8) -> secret u8 is probing computes x { return x; }

export fn once(x: secret u8) -> secret u8 is ni { return twin(x); }
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str


def maskc(*args):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main([str(arg) for arg in args])
    return Result(status, out.getvalue(), err.getvalue())


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
