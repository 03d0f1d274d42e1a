"""Tables and field arithmetic, written apart from the compiler's."""

PRESENT = [12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2]
ASCON = [
    4, 11, 31, 20, 26, 21, 9, 2, 27, 5, 8, 18, 29, 3, 6, 28,
    30, 19, 7, 14, 0, 13, 17, 24, 16, 12, 1, 25, 22, 10, 15, 23,
]  # fmt: skip


def times(a, b, polynomial):
    product = 0
    for i in range(b.bit_length()):
        product ^= (a << i) * (b >> i & 1)
    while (excess := product.bit_length() - polynomial.bit_length()) >= 0:
        product ^= polynomial << excess
    return product


def inverse(a, polynomial):
    power = 1
    for _ in range(polynomial.bit_length() - 2):
        a = times(a, a, polynomial)
        power = times(power, a, polynomial)
    return power


def affine_map(generator, bits, width):
    """A random one that loses nothing, as a table."""
    entries = [generator.getrandbits(width)]
    while len(entries) < 1 << bits:
        column = generator.getrandbits(width)
        if entries[0] ^ column not in entries:
            entries += [entry ^ column for entry in entries]
    return entries


def disguised_inversion(generator, polynomial, width=None):
    bits = polynomial.bit_length() - 1
    before, after = affine_map(generator, bits, bits), affine_map(generator, bits, width or bits)
    return [after[inverse(x, polynomial)] for x in before]


def _aes_affine(b):
    return (times(b, 0x1F, 0x101)) ^ 0x63


AES = [_aes_affine(inverse(x, 0x11B)) for x in range(256)]
