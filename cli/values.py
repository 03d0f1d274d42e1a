"""Arguments and results as they are written on the command line."""

import argparse
import ast
import random
import re
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from maskc.cli.saved import Structs
from maskc.compiler.ir.abi import Argument, Field
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Word
from maskc.verify.execution.examples import Given
from maskc.verify.execution.marshal import encode, flatten
from maskc.verify.execution.runner import Entry, Outcome

AUTOMATIC = "_"
SYNTAX = (
    "a number (12, 0xff, -3; 1.5 for a u64 that holds a double), an array ([1, 2], [0; 32]), "
    "bytes (00ff10, text:hello), a struct ({s: [1, 2], n: 3}), or @FILE"
)
_FLOATS = {32: "<f", 64: "<d"}
_MAX_REPEAT = 1 << 24


def add_argument_flags(parser: argparse.ArgumentParser, seed: int | None = 0) -> None:
    """The flags that `named` reads, and those that choose a compiler and a seed."""
    parser.add_argument(
        "--arg",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter by name, also of the export that makes a key for this one",
    )
    parser.add_argument(
        "--cc",
        metavar="COMMAND",
        help='a C compiler and its flags, as "gcc -O3" (default: ziglang)',
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=seed,
        metavar="N",
        help="repeat the same masks and random values "
        f"(default: {'draw them from the system' if seed is None else seed})",
    )


def named(assignments: Sequence[str], entries: Iterable[Entry], structs: Structs) -> Given:
    """The value that `--arg` gives a parameter, or None."""
    known = sorted({parameter.name for entry in entries for parameter in entry.parameters})
    texts = {}
    for assignment in assignments:
        name, equals, texts[name] = assignment.partition("=")
        if not equals or name not in known:
            raise InputError(
                f"--arg {assignment[:40]} names no parameter",
                hint=f"write NAME=VALUE, with one of: {', '.join(known)}",
            )
    return lambda p: parse(p, texts[p.name], structs) if p.name in texts else None


def with_stored(given: Given, structs: Structs) -> Given:
    """Falls back on the NAME=VALUE lines of a `.args` file beside the spec. The first value that
    fits counts, so one file can serve several parameter sets."""
    file = structs.spec.sources[0].with_suffix(".args")
    lines = file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else []

    def lookup(parameter: Argument) -> Any:
        if (value := given(parameter)) is not None:
            return value
        for name, _, text in (line.partition("=") for line in lines):
            if name.strip() == parameter.name:
                value = parse(parameter, text.strip(), structs)
                with suppress(InputError):
                    encode(parameter, value, 1, random.Random(0))
                    return value
        return None

    return lookup


def _is_bytes(field: Field) -> bool:
    return field.type == Word(8) and not field.signed and bool(field.shape or field.unsized)


def parse(argument: Argument, text: str, structs: Structs) -> Any:
    """A file holds the bytes of a byte array, a struct as `run --save` wrote it, or else text."""
    field = argument.fields[0]
    is_bytes = argument.struct is None and _is_bytes(field)
    try:
        if text.startswith("@"):
            data = Path(text[1:]).read_bytes()
            if argument.struct or is_bytes:
                return data if is_bytes else structs.load(argument, Path(text[1:]), data)
            text = data.decode("utf-8-sig")
        if is_bytes and text.startswith("text:"):
            return text.removeprefix("text:").encode()
        if is_bytes and "[" not in text:
            return bytes.fromhex(text.removeprefix("0x"))
        # To make it Python, member names are quoted and `[x; n]` becomes `[x @ n]`.
        python = re.sub(r"(?<![\w.])([\w.]+)\s*:", r"'\1':", text).replace(";", " @ ")
        tree = ast.parse(" ".join(python.split()), mode="eval").body
        if argument.struct is None:
            return _evaluate(tree, field)
        if not isinstance(tree, ast.Dict):
            raise ValueError(text)
        fields = {".".join(member.path): member for member in argument.fields}
        names = [ast.unparse(key).strip("'") if key else "" for key in tree.keys]
        pairs = zip(names, tree.values, strict=True)
        return {name: _evaluate(node, fields.get(name, field)) for name, node in pairs}
    except (ValueError, SyntaxError, OverflowError, MemoryError, RecursionError):
        message = f"cannot read `{text[:40]}` as `{argument.name}`"
        raise InputError(message, hint=f"write {SYNTAX}") from None


def _evaluate(node: ast.expr, field: Field, room: int = _MAX_REPEAT) -> Any:
    match node:
        case ast.List(elts=[ast.BinOp(item, ast.MatMult(), ast.Constant(int(count)))]):
            if count > room:
                raise ValueError(count)
            return [_evaluate(item, field, room // max(count, 1))] * count
        case ast.List(elts=items):
            return [_evaluate(item, field, room) for item in items]
    text = ast.unparse(node)
    if not _is_float(text):
        return int(text, 0)
    if not isinstance(field.type, Word) or field.type.width not in _FLOATS:
        raise ValueError(text)
    return int.from_bytes(struct.pack(_FLOATS[field.type.width], float(text)), "little")


def _is_float(text: str) -> bool:
    return bool(re.fullmatch(r"-?(\d*\.\d*(e[-+]?\d+)?|\d+e[-+]?\d+|inf|nan)", text))


def has_float(text: str) -> bool:
    """Whether an argument that is not a string of bytes writes a float."""
    return any(map(_is_float, re.split(r"[][{},;:\s]+", text)))


def saved(argument: Argument, outcome: Outcome, structs: Structs) -> bytes:
    """What @FILE reads back."""
    if argument.struct:
        return structs.dump(argument, outcome.raw[argument.name].data)
    value = outcome[argument.name]
    if _is_bytes(argument.fields[0]):
        return bytes(flatten(argument.name, value))
    return f"{show(argument, value)}\n".encode()


def show(argument: Argument, value: Any, floats: bool = False) -> str:
    """In the syntax that `parse` reads. With `floats`, a word is followed by its float."""
    if argument.struct is None:
        return _show(argument.fields[0], value, floats)
    members = zip(argument.fields, value.items(), strict=True)
    return (
        "{" + ", ".join(f"{name}: {_show(f, v, floats, False)}" for f, (name, v) in members) + "}"
    )


def _show(field: Field, value: Any, floats: bool, as_bytes: bool = True) -> str:
    width = field.type.width
    if isinstance(value, list):
        if as_bytes and _is_bytes(field) and len(field.shape) + field.unsized == 1:
            return bytes(value).hex()
        return f"[{', '.join(_show(field, item, floats, False) for item in value)}]"
    if field.signed or not isinstance(field.type, Word) or width < 8:
        return str(value)
    text = f"0x{value:0{-(-width // 4)}x}"
    if floats and width in _FLOATS:
        text += f" ({struct.unpack(_FLOATS[width], value.to_bytes(width // 8, 'little'))[0]!r})"
    return text
