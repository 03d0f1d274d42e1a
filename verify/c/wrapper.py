"""An export's wrapper: it checks lengths, makes the pools, calls once, and wipes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from math import prod

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, Argument
from maskc.compiler.ir.types import Residue, Word, random_bytes, storage_bytes
from maskc.verify.c.function import Globals
from maskc.verify.c.operations import element_type
from maskc.verify.c.syntax import Cursor, Mismatch, Statement

_STATE, _STATUS, _POOLS = "maskc_the_state", "maskc_the_status", "maskc_the_pools"


class WrapperCheck:
    def __init__(
        self, export: ir.Export, shares: int, unit: Globals, structs: Mapping[str, Statement]
    ) -> None:
        self._export, self._shares, self._unit, self._structs = export, shares, unit, structs
        self._passed = [f"(&{_STATE})"]
        self._strides: list[str] = []
        self._refusals: list[str] = []
        self._zeroing: list[str] = []

    def run(self, definition: Statement) -> None:
        function, unit = self._export.function, self._unit
        c = Cursor(definition.blocks[0], definition.line)
        for argument, params in self._export.parameters():
            self._argument(c, argument, params)
        c.expect_only("maskc_rng *rng")
        c = Cursor(definition.blocks[1], definition.line)
        arrays = dict(self._pools(c))
        table = [
            f"MASKC_POOL({arrays[p]}, {self._export.first_fetch(p)})" if p in arrays else "{0}"
            for p in unit.pools
        ]
        if table:
            c.expect(f"maskc_pool {_POOLS}[] = {{{', '.join(table)}}}")
        c.expect(f"maskc_state {_STATE} = MASKC_STATE(rng, {_POOLS if table else 'NULL'})")
        c.expect(f"int {_STATUS} = MASKC_OK")
        call = f"{unit.names[function]}({', '.join(self._passed + self._strides)})"
        call = f"({_STATUS} = {call})" if function in unit.fallible else call
        run = f"MASKC_RUN((&{_STATE}), {call})"
        _expect_guarded(c, self._refusals, run)
        for name in arrays.values():
            c.expect(f"maskc_wipe({name}, (sizeof {name}))")
        if self._zeroing:
            failed, otherwise = c.expect(f"if {_STATUS}").blocks
            Cursor(failed).expect_only(*self._zeroing)
            Cursor(otherwise).expect_only()
        c.expect_only(f"return {_STATUS}")

    def _pools(self, c: Cursor) -> Iterator[tuple[int, str]]:
        for pool, capacity in sorted(self._export.pools.items()):
            name, size = _name(c), random_bytes(Residue(pool)) if pool else 4
            c.expect(f"uint{8 * size}_t {name}[{max(1, -(-capacity // size))}]")
            yield pool, name

    def _argument(self, c: Cursor, argument: Argument, params: Sequence[ir.Parameter]) -> None:
        name, shares, size = _name(c), self._shares, argument.size(self._shares)
        if argument.by_value:
            scalar = argument.fields[0].type
            c.expect(f"{element_type(scalar)} {name}")
            narrow = isinstance(scalar, Word) and scalar.width < 8 * storage_bytes(scalar)
            self._passed.append(f"({name} & {scalar.modulus - 1})" if narrow else name)
            return
        self._check_layout(argument, c.expect(c.next.text))
        for offset, param in zip(argument.offsets(shares), params, strict=False):
            address = f"(((uintptr_t){name}) + {offset})" if offset else name
            address = f"MASKC_OR_EMPTY({name})" if argument.unsized or not size else address
            const = "const " * (isinstance(param, ir.Buffer) and param.access is Access.IN)
            self._passed.append(f"(({const}{element_type(param.type)} *){address})")
        if argument.access is Access.OUT:
            self._zeroing.append(f"maskc_wipe({name}, {size})")
        if argument.unsized:
            length = c.expect(f"size_t {_name(c)}").name
            self._passed.append(f"((uint32_t){length})")
            stride = c.expect(f"size_t {_name(c)}").name if argument.strided else length
            self._refusals.append(f"({stride} > {argument.longest(shares)})")
            if argument.strided:
                field = argument.fields[0]
                self._refusals += [f"({length} > {stride})", f"({stride} & {field.granule - 1})"]
            if params[0] in self._export.strided():
                self._strides.append(f"(((uint32_t){stride}) * {field.elements()})")

    def _check_layout(self, argument: Argument, declared: Statement) -> None:
        """Callers allocate what the prototype and the header's structs say."""
        c_type, _, rest = declared.text.removeprefix("const ").partition(" ")
        pointer = rest == f"*{declared.name}"
        if argument.struct is not None:
            members = self._structs[c_type].blocks[0] if pointer and c_type in self._structs else ()
            found = [_layout(member.text) for member in members]
            right = found == [(f.alignment, f.size(self._shares)) for f in argument.fields]
        elif pointer and (argument.unsized or not argument.size(self._shares)):
            right = _layout(f"{c_type} x")[0] == argument.fields[0].limb_bytes
        else:
            field, layout = argument.fields[0], _layout(f"{c_type} {rest.lstrip('*')}")
            element = 4 if field.widened else field.limb_bytes
            right = layout == (element, field.size(self._shares)) and (pointer or "[" in rest)
        if not right:
            raise Mismatch(f"`{declared.text}` does not have its layout", declared.line)


def _name(c: Cursor) -> str:
    """Of a declaration that hides nothing of the runtime, and that no macro hides."""
    if re.fullmatch(r"(?i)maskc_\w*[a-z]", c.next.name):
        raise c.error(f"the name `{c.next.name}` is the runtime's")
    return c.next.name


def _layout(declaration: str) -> tuple[int, int]:
    """The alignment and the size. `volatile` stands for MASKC_ALIGNED."""
    found = re.fullmatch(r"(volatile )?uint(\d+)_t \w+((?:\[\d+\])*)", declaration)
    if not found:
        return 0, 0
    size = int(found[2]) // 8
    return max(size, 4 * bool(found[1])), size * prod(map(int, re.findall(r"\d+", found[3])))


def _expect_guarded(c: Cursor, refusals: Sequence[str], run: str) -> None:
    """One `if` for each refusal, with the rest in its `else`."""
    if not refusals:
        c.expect(run)
        return
    refused, accepted = c.expect(f"if {refusals[0]}").blocks
    Cursor(refused).expect_only(f"({_STATUS} = MASKC_ERROR_INDEX)")
    _expect_guarded(rest := Cursor(accepted), refusals[1:], run)
    rest.expect_only()
