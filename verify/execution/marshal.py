"""Between Python values and the bytes of the C interface.

A scalar is an int, an array a nested or flat sequence (bytes too), and a struct a dict from
dotted member names to values.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import xor
from typing import Any

from maskc.compiler.ir.abi import Argument, Field
from maskc.compiler.ir.ops import signed
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Kind, Residue, storage_bytes


@dataclass(frozen=True)
class Raw:
    """An argument exactly as it lies in memory, such as the Key that an earlier call returned."""

    data: bytes


@dataclass(frozen=True)
class Shares:
    """A secret given as one value for each share."""

    values: Sequence[Any]


def pack(field: Field, numbers: Sequence[int]) -> bytes:
    size = storage_bytes(field.type)
    return b"".join(number.to_bytes(size, "little") for number in numbers)


def unpack(field: Field, data: bytes) -> list[int]:
    size = storage_bytes(field.type)
    return [int.from_bytes(data[i : i + size], "little") for i in range(0, len(data), size)]


def field_bytes(argument: Argument, data: bytes, shares: int) -> list[bytes]:
    """The shares of each field, one after another and without their padding."""
    length = length_of(argument, data, shares)
    return [
        b"".join(
            data[start + copy * field.step(length) :][: field.share_bytes(length)]
            for copy in range(field.copies(shares))
        )
        for start, field in zip(argument.offsets(shares), argument.fields, strict=True)
    ]


def join_fields(argument: Argument, parts: Sequence[bytes], shares: int) -> bytes:
    first = argument.fields[0]
    length = len(parts[0]) // (first.copies(shares) * first.share_bytes() or 1)
    data = bytearray(argument.size(shares, length))
    for start, field, part in zip(argument.offsets(shares), argument.fields, parts, strict=True):
        size = field.share_bytes(length)
        for copy in range(field.copies(shares)):
            at = start + copy * field.step(length)
            data[at : at + size] = part[copy * size : (copy + 1) * size]
    return bytes(data)


def length_of(argument: Argument, data: bytes, shares: int) -> int:
    """The run-time length that these bytes imply, or 1."""
    if not argument.unsized:
        return 1
    field = argument.fields[0]
    length = len(data) // (field.copies(shares) * field.share_bytes() or 1)
    while length and argument.size(shares, length) > len(data):
        length -= 1
    return length


def encode(argument: Argument, value: Any, shares: int, generator: random.Random) -> bytes:
    """Lays out a value, and shares its secrets afresh."""
    if isinstance(value, Raw):
        size = argument.size(shares, length_of(argument, value.data, shares))
        if len(value.data) != size:
            raise InputError(f"`{argument.name}` takes {size} bytes, not {len(value.data)}")
        return value.data
    members = _members(argument, value) if argument.struct else [value]
    parts = [
        _encode_field(".".join((argument.name, *field.path)), field, member, shares, generator)
        for field, member in zip(argument.fields, members, strict=True)
    ]
    return join_fields(argument, parts, shares)


def decode(argument: Argument, data: bytes, shares: int) -> Any:
    """The plain value. Signed words come back signed."""
    parts = zip(argument.fields, field_bytes(argument, data, shares), strict=True)
    values = {".".join(field.path): _decode_field(field, part, shares) for field, part in parts}
    return values if argument.struct else values[""]


def split_shares(field: Field, data: bytes, shares: int) -> list[list[int]]:
    """The flat elements of each share; a public field has one."""
    numbers = unpack(field, data)
    copies = field.copies(shares)
    count = len(numbers) // copies
    return [numbers[i * count : (i + 1) * count] for i in range(copies)]


def sample(argument: Argument, generator: random.Random, length: int = 32) -> Any:
    """A uniform plain value; `length` is for an array of run-time length."""
    values = {
        ".".join(field.path): [
            generator.randrange(field.type.modulus) for _ in range(field.elements(length))
        ]
        for field in argument.fields
    }
    return values if argument.struct else values[""]


def _members(argument: Argument, value: Any) -> list[Any]:
    names = [".".join(field.path) for field in argument.fields]
    if not isinstance(value, Mapping) or set(value) != set(names):
        raise InputError(
            f"`{argument.name}` is a {argument.struct}, with the members {', '.join(names)}"
        )
    return [value[name] for name in names]


def _encode_field(name: str, field: Field, value: Any, shares: int, gen: random.Random) -> bytes:
    if isinstance(value, Shares):
        if field.kind is Kind.PUBLIC or len(value.values) != shares:
            raise InputError(f"`{name}` does not take {len(value.values)} shares")
        return b"".join(pack(field, _elements(name, field, share)) for share in value.values)
    first, modulus, masks = _elements(name, field, value), field.type.modulus, []
    for _ in range(field.copies(shares) - 1):
        mask = [gen.randrange(modulus) for _ in first]
        pairs = zip(first, mask, strict=True)
        first = [(a - b) % modulus if field.additive else a ^ b for a, b in pairs]
        masks.append(pack(field, mask))
    return pack(field, first) + b"".join(masks)


def flatten(name: str, value: Any) -> Iterator[int]:
    if isinstance(value, int):
        yield value
    elif isinstance(value, Sequence) and not isinstance(value, str):
        for item in value:
            yield from flatten(name, item)
    else:
        raise InputError(f"`{name}` takes integers, not {value!r}")


def _elements(name: str, field: Field, value: Any) -> list[int]:
    numbers, count, modulus = list(flatten(name, value)), field.elements(), field.type.modulus
    if len(numbers) % max(1, count) if field.unsized else len(numbers) != count:
        expected = f"a multiple of {count}" if field.unsized else str(count)
        plural = "" if expected == "1" else "s"
        raise InputError(f"`{name}` takes {expected} element{plural}, not {len(numbers)}")
    lowest = -(modulus // 2) if field.signed or isinstance(field.type, Residue) else 0
    for number in numbers:
        if not lowest <= number < modulus:
            kind = f"i{field.type.width}" if field.signed else field.type
            raise InputError(f"{number} does not fit the {kind} of `{name}`")
    return [number % modulus for number in numbers]


def _decode_field(field: Field, data: bytes, shares: int) -> Any:
    columns = list(zip(*split_shares(field, data, shares), strict=True))
    if any(share >= field.type.modulus for column in columns for share in column):
        raise ValueError(f"a stored {field.type} is out of range")
    values = [
        sum(column) % field.type.modulus if field.additive else reduce(xor, column)
        for column in columns
    ]
    if field.signed:
        values = [signed(value, field.type.width) for value in values]
    outer = (len(values) // max(1, field.elements()),) if field.unsized else ()
    return _nest(iter(values), (*outer, *field.shape))


def _nest(values: Iterator[int], shape: Sequence[int]) -> Any:
    return [_nest(values, shape[1:]) for _ in range(shape[0])] if shape else next(values)
