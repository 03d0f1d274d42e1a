"""The files of `run --save` that hold a struct.

A file is JSON. It says which build wrote it, and has each member by name, with its type and the
bytes of each share. So it does not depend on the layout in C. maskc 0.1.0 wrote the bare bytes.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import xor
from pathlib import Path
from typing import Any

from maskc.compiler import frontend
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import printer, walk
from maskc.compiler.ir.abi import Access, Argument, Field
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Kind, storage_bytes
from maskc.compiler.options import MAX_ORDER, Options
from maskc.verify.execution import marshal

FORMAT = 1
_MAGIC = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"maskc struct"')
_AGAIN = "use the spec and the flags that saved it"


@dataclass(frozen=True)
class Structs:
    """Saves and loads for one build."""

    spec: frontend.Spec
    options: Options
    shares: int
    """The shares of a secret in this build. The interpreter has one, at any order."""

    def dump(self, argument: Argument, data: bytes) -> bytes:
        parts = marshal.field_bytes(argument, data, self.shares)
        members = {
            _name(field): {
                "type": _type(field),
                "sharing": _sharing(field),
                "shares": [
                    _pack(field, share).hex()
                    for share in marshal.split_shares(field, part, self.shares)
                ],
            }
            for field, part in zip(argument.fields, parts, strict=True)
        }
        record = {
            "maskc struct": FORMAT,
            "spec": self.spec.program.name,
            "type": argument.struct,
            "order": self.options.order,
            "defines": self.options.defines,
            "members": members,
        }
        return f"{json.dumps(record, indent=1)}\n".encode()

    def load(self, argument: Argument, path: Path, data: bytes) -> dict[str, Any]:
        """A value for `marshal.encode`. Members keep their shares where this build has the same."""
        if _MAGIC.match(data):
            try:
                members = self._members(argument, path, json.loads(data))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                raise InputError(f"{path} is cut short or damaged") from None
        else:
            members = self._bare(argument, path, data)
        pairs = zip(argument.fields, members, strict=True)
        return {_name(field): self._value(field, path, *member) for field, member in pairs}

    def _members(
        self, argument: Argument, path: Path, record: dict[str, Any]
    ) -> list[tuple[str, list[bytes]]]:
        if record["maskc struct"] != FORMAT:
            raise InputError(f"{path} was saved by a later maskc", hint="upgrade maskc")
        flags = "".join(f" -D {name}={value}" for name, value in record["defines"].items())
        holds = (
            f"{path} holds a {record['type']} of `{record['spec']} "
            f"--order {record['order']}{flags}`"
        )
        modules = {self.spec.program.name, *(source.stem for source in self.spec.sources)}
        if record["spec"] not in modules or record["type"] != argument.struct:
            wanted = f"`{argument.name}` is a {argument.struct} of `{self.spec.program.name}`"
            raise InputError(f"{holds}, but {wanted}", hint=_AGAIN)
        members = record["members"]
        saved = {name: _label(m["sharing"], m["type"]) for name, m in members.items()}
        ours = {_name(f): _label(_sharing(f), _type(f)) for f in argument.fields}
        for name in saved | ours:
            if saved.get(name) != ours.get(name):
                there, here = saved.get(name, "absent"), ours.get(name, "absent")
                raise InputError(
                    f"{holds}, whose `{name}` is {there}; here it is {here}", hint=_AGAIN
                )
        theirs = replace(self.options, order=int(record["order"]), defines=record["defines"])
        if theirs != self.options and not self._means_the_same(argument, theirs):
            raise InputError(f"{holds}, and the spec makes another with these flags", hint=_AGAIN)
        return [
            (members[name]["sharing"], [bytes.fromhex(share) for share in members[name]["shares"]])
            for name in ours
        ]

    def _means_the_same(self, argument: Argument, theirs: Options) -> bool:
        """Equal members are not enough: a scheme's parameters may depend on SHARES."""
        if not 0 <= theirs.order <= MAX_ORDER:
            return False
        try:
            other = frontend.load(str(self.spec.sources[0]), theirs).program
        except InputError:
            return False
        return _makers(other, argument) == _makers(self.spec.program, argument)

    def _bare(self, argument: Argument, path: Path, data: bytes) -> list[tuple[str, list[bytes]]]:
        """Only the size can tell whether such a file fits, so nothing is converted."""
        starts, size = _bare_layout(argument.fields, self.shares)
        if len(data) != size:
            counts = range(1, MAX_ORDER + 2)
            fit = [n for n in counts if _bare_layout(argument.fields, n)[1] == len(data)]
            raise InputError(
                f"{path} is no {argument.struct} of this build: `{argument.name}` takes "
                f"{size} bytes, not {len(data)}",
                hint=f"its size is right for --order {fit[0] - 1}" if fit else _AGAIN,
            )
        members = []
        for field, start in zip(argument.fields, starts, strict=True):
            step = field.share_bytes()
            shares = [data[start + i * step :][:step] for i in range(field.copies(self.shares))]
            members.append((_sharing(field), shares))
        return members

    def _value(self, field: Field, path: Path, sharing: str, parts: list[bytes]) -> Any:
        shares, modulus = [_unpack(field, part) for part in parts], field.type.modulus
        sizes = {len(part) for part in parts}
        if sizes != {field.share_bytes()} or any(n >= modulus for s in shares for n in s):
            raise InputError(
                f"the `{_name(field)}` in {path} is no {_type(field)}",
                hint="the file is damaged, or is not from this spec",
            )
        if sharing == _sharing(field) != "public" and len(shares) == self.shares:
            return marshal.Shares(shares)
        columns = zip(*shares, strict=True)
        return [sum(c) % modulus if sharing == "additive" else reduce(xor, c) for c in columns]


def _makers(program: ir.Program, struct: Argument) -> list[object]:
    """The code of the exports that return such a struct, or else of those that take one."""
    users = [
        (a.access is Access.OUT, export.function)
        for export in program.exports
        for a in export.arguments
        if a.struct == struct.struct
    ]
    functions = walk.reachable([f for makes, f in users if makes] or [f for _, f in users])
    statements = (s for function in functions for s in walk.statements(function.body))
    tables = [buffer.table for s in statements for buffer, _ in walk.accesses(s)]
    return [*map(printer.show_function, functions), *tables]


def _bare_layout(fields: Sequence[Field], shares: int) -> tuple[list[int], int]:
    """Where each member started in version 0.1.0, which did not pad shares, and the size."""
    alignments = [field.limb_bytes for field in fields]
    starts, end = [], 0
    for field, alignment in zip(fields, alignments, strict=True):
        starts.append(end + -end % alignment)
        end = starts[-1] + field.copies(shares) * field.share_bytes()
    return starts, end + -end % max(alignments)


def _pack(field: Field, numbers: Sequence[int]) -> bytes:
    return b"".join(number.to_bytes(storage_bytes(field.type), "little") for number in numbers)


def _unpack(field: Field, data: bytes) -> list[int]:
    size = storage_bytes(field.type)
    return [int.from_bytes(data[i : i + size], "little") for i in range(0, len(data), size)]


def _name(field: Field) -> str:
    return ".".join(field.path)


def _type(field: Field) -> str:
    text = f"i{field.type.width}" if field.signed else str(field.type)
    for size in reversed(field.shape):
        text = f"[{text}; {size}]"
    return text


def _sharing(field: Field) -> str:
    if field.kind is Kind.PUBLIC:
        return "public"
    return "additive" if field.additive else "boolean"


def _label(sharing: str, type_name: str) -> str:
    """The part of a member's label that a file must match. Boolean and additive shares convert to
    each other."""
    label = {"public": "public", "boolean": "secret", "additive": "secret"}[sharing]
    return f"{label} {type_name}"
