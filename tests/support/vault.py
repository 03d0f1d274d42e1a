"""A small scheme that has every kind of argument and every kind of failure."""

SPEC = """
struct Key { mask: secret [u32; 3], scale: secret mod<3329>, id: public u8 }

export fn keygen(seed: secret [u32; 3], id: public u8) -> Key {
    if id == 255 { fail; }
    return Key { mask: seed, scale: seed[0] as mod<3329>, id: id };
}

export fn apply(key: inout Key, x: secret [u32; 40], i: public u8)
    -> (secret [u32; 40], secret mod<3329>) {
    key.mask = refresh(key.mask);
    key.scale = refresh(key.scale);
    var y = x;
    var power = key.scale;
    for k in 0..40 {
        y[k] = x[39 - k] + key.mask[i];
        power *= key.scale;
    }
    return (y, power);
}

export fn checksum(message: public [u8], start: public i64) -> public i64 {
    var sum = start;
    for i in 0..len(message) {
        sum += message[i] as i64;
    }
    return sum;
}

export fn flip(x: secret u64) -> secret u64 {
    return x ^ (1 << 63);
}

export fn swap(x: secret [u8; 2]) -> secret [u8; 2] {
    return [x[1], x[0] & x[1]];
}
"""


def write(folder):
    path = folder / "vault.mask"
    path.write_text(SPEC)
    return str(path)
