"""A constant table at a secret index: the index must be in range with no check at run time."""

from maskc.compiler.frontend import limits
from maskc.compiler.frontend.secrecy.flow import Flow
from maskc.compiler.frontend.secrecy.refusals import explained
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op, pack_table
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import INDEX, Residue, Word


class Lookups:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._definitions: dict[ir.Value, ir.Statement] = {}
        self._largest: dict[ir.Value, int] = {}

    def note(self, s: ir.Statement) -> None:
        """Sees each statement of the draft before it is rewritten."""
        for value in walk.defined(s):
            self._definitions[value] = s

    def require_covered(self, s: ir.Check) -> None:
        """`s` checks that a secret index is below a table's length."""
        comparison = self._definitions[s.condition]
        assert isinstance(comparison, ir.Compute) and comparison.op is Op.LTU
        index, length = comparison.args
        if not isinstance(length, ir.Const):
            message = "a table at a secret index needs a constant length"
            raise self._error(message, "index the whole table, or a fixed slice", index, s.at)
        if self.largest(index) >= length.bits:
            message = f"this secret index may be as large as {self.largest(index)}"
            hint = (
                "a range check would leak it, so the table must cover every value: "
                "narrow the index with `&`, `%` or a bit range, or make the table longer"
            )
            raise self._error(f"{message}, which is out of range", hint, index, s.at)

    def entry(self, s: ir.Load) -> ir.Value:
        flow, place, at = self._flow, s.place, s.at
        assert place.index is not None and place.buffer.table is not None
        index, entries = flow.get(place.index), place.buffer.table
        if place.offset >= 0 and (last := place.offset + self.largest(place.index)) < len(entries):
            entries = entries[place.offset : last + 1]
        elif place.offset:
            index = flow.compute(Op.ADD, index, (index, ir.const(INDEX, place.offset)), at)
        if len(entries) > limits.TABLE_ENTRIES:
            message = f"a secret index reaches at most {limits.TABLE_ENTRIES:,} entries"
            hint = "split the table, or pick its row with a constant: write `unroll for`"
            raise self._error(f"{message}, not {len(entries):,}", hint, place.index, at)
        bits = ir.Value(Word(max(len(entries) - 1, 1).bit_length()))
        word = Word(s.result.type.width)
        table = ir.const(Word(word.width << bits.type.width), pack_table(entries, word.width))
        index = flow.compute(Op.RESIZE, bits, (index,), at)
        entry = flow.compute(Op.LOOKUP, ir.Value(word, name=place.buffer.name), (index, table), at)
        if isinstance(s.result.type, Residue):
            return flow.compute(Op.REDUCE, s.result, (entry,), at)
        return entry

    def _error(self, message: str, hint: str, index: ir.Value, at: Location) -> InputError:
        cause = self._flow.causes.get(self._flow.get(index))
        return explained(InputError(message, at, hint), cause)

    def largest(self, value: ir.Value) -> int:
        """An upper bound on a value of the draft, read as unsigned."""
        if isinstance(value, ir.Const):
            return value.bits
        if value not in self._largest:
            bound = self._bound(self._definitions.get(value))
            top = value.type.modulus - 1
            self._largest[value] = top if bound is None else min(bound, top)
        return self._largest[value]

    def _bound(self, s: ir.Statement | None) -> int | None:
        """It may exceed the type, where the operation can wrap."""
        match s:
            case ir.For(steps=range(start=start, stop=stop)) if 0 <= start < stop:
                return stop - 1
            case ir.Load(place=ir.Place(buffer=ir.Buffer(table=tuple() as table))):
                return int(max(table))
            case ir.Compute(args=(_, *_)):
                return self._of_operation(s, [self.largest(arg) for arg in s.args])
        return None

    def _of_operation(self, s: ir.Compute, bounds: list[int]) -> int | None:
        a, b, first = bounds[0], bounds[-1], s.args[0].type
        nonnegative, constant = a < first.modulus // 2, isinstance(s.args[-1], ir.Const)
        unsigned = s.op in (Op.DIVU, Op.REMU) or (nonnegative and b < first.modulus // 2)
        match s.op:
            case Op.COPY | Op.RESIZE | Op.LIFT | Op.REDUCE | Op.REFRESH | Op.REVEAL:
                return a
            case Op.EXTEND if nonnegative:
                return a
            case Op.AND:
                return min(a, b)
            case Op.OR | Op.XOR:
                return min(a + b, (1 << max(a, b).bit_length()) - 1)
            case Op.ADD:
                return a + b
            case Op.SUB if isinstance(s.args[0], ir.Const) and a >= b:
                return a
            case Op.MUL:
                return a * b
            case Op.SELECT:
                return max(bounds[1:])
            case Op.SHL:
                return a << min(b, first.width)
            case Op.SHR | Op.SAR if s.op is Op.SHR or nonnegative:
                return a >> min(b, first.width) if constant else a
            case Op.DIVU | Op.DIVS if constant and unsigned:
                return a // b
            case Op.REMU | Op.REMS if unsigned:
                return min(a, max(b - 1, 0))
            case Op.POPCOUNT | Op.CLZ:
                return first.width
        return None
