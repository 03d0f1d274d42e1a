"""Runs drafts at compile time: the IR's interpreter, with exact `int`s and a step limit."""

from collections.abc import Iterator, Sequence

from maskc.compiler.frontend import limits
from maskc.compiler.frontend.draft.emitter import EXACT, FALSE, MISFIT
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.interpreter import Argument, Interpreter, Translator
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import Status

# Where the result or the first operand is an exact int. m is the result's modulus.
_MEANING = {
    Op.ADD: "{a} + {b}",
    Op.SUB: "{a} - {b}",
    Op.MUL: "{a} * {b}",
    Op.AND: "{a} & {b}",
    Op.OR: "{a} | {b}",
    Op.XOR: "{a} ^ {b}",
    Op.SHL: f"{{a}} << min({{b}}, {limits.INT_BITS + 1})",
    Op.SAR: "{a} >> {b}",
    Op.DIVS: "divide({a}, {b})",
    Op.REMS: "{a} - {b} * divide({a}, {b})",
    Op.EQ: "1 if {a} == {b} else 0",
    Op.LTS: "1 if {a} < {b} else 0",
    Op.LTU: "1 if 0 <= {a} < {b} else 0",
    Op.SELECT: "{b} if {a} else {c}",
    Op.POPCOUNT: "({a}).bit_count() if {a} >= 0 else ({a} % 2**32).bit_count()",
    Op.REDUCE_SIGNED: "{a} % {m}",
    Op.RESIZE: "{a} % {m}",
    Op.EXTEND: "{a} % {m}",
}
_TO_EXACT = {Op.RESIZE: "{a}", Op.EXTEND: "signed({a}, {w})"}
_FAILURES = {
    Status.INDEX: ("an index, a slice or a length is out of range", "check its bounds"),
    Status.FAIL: ("this divides by zero, or is a `require` that fails", "check its operands"),
    MISFIT: ("this `int` does not fit the type that it takes", "write `as` to truncate it"),
}


class OutOfSteps(Exception):
    pass


class Evaluator(Interpreter):
    def __init__(self) -> None:
        super().__init__()
        self.scope["OutOfSteps"] = OutOfSteps
        self.unfinished: set[ir.Function] = set()

    def compiled(self, function: ir.Function) -> str:
        if function in self.unfinished:
            hint = "a function cannot use its own result as a constant"
            raise InputError("this function is needed to compile itself", function.at, hint)
        if function not in self._compiled:
            self._compiled[function] = name = self.held(None)
            exec("\n".join(_ExactTranslator(self, function).lines(name)), self.scope)
        return self._compiled[function]

    def evaluate(
        self, function: ir.Function, args: Sequence[Argument], steps: int, at: Location
    ) -> None:
        self.scope["steps"] = steps
        known = dict(self._compiled) if self.unfinished else None
        try:
            self.compiled(function)
        except InputError:
            self._compiled = known or {}  # A caller may have been translated without its callee.
            raise
        try:
            self.run(function, args)
        except OutOfSteps:
            message = f"this takes more than {steps:,} steps at compile time"
            raise InputError(message, at, "check that its loops end, or split it") from None
        except RecursionError:
            message = "this recursion does not end, or goes too deep"
            raise InputError(message, at, "check its base case, or write a loop") from None


class _ExactTranslator(Translator):
    def lines(self, name: str) -> Iterator[str]:
        head, *body = super().lines(name)
        yield from (head, " global steps", f" {_spend(self._function.body)}", *body)

    def _refuse(self, s: ir.Statement, message: str, hint: str) -> str:
        held = self._interpreter.held
        return f"raise {held(InputError)}(*{held((message, s.at, hint))})"

    def _position(self, place: ir.Place) -> str:
        terms = [str(place.offset)] if place.offset or not place.index else []
        terms += [self._name(place.index)] if place.index else []
        if place.buffer in self._function.params:
            terms.append(f"{self._name(place.buffer)}_at")
        return " + ".join(terms)

    def _statement(self, s: ir.Statement) -> Iterator[str]:
        name = self._name
        match s:
            case ir.Compute() if EXACT in (s.result.type, s.args[0].type):
                yield from self._exact(s)
            case ir.Store():
                yield f"{self._element(s.place, 1)} = {name(s.value)}"
            case ir.For():
                head = f"for {name(s.counter)} in range({name(s.start)}, {name(s.stop)})"
                yield from self._nested(head, s.body, _spend(s.body))
            case ir.Loop():
                yield from self._nested("while True", s.body, _spend(s.body))
            case ir.Check():
                message, hint = _FAILURES.get(s.status, _FAILURES[Status.FAIL])
                if s.condition is FALSE and s.status.is_fail:
                    message, hint = "this `fail` is reached", "check the constants that lead here"
                refusal = self._refuse(s, f"at compile time, {message}", hint)
                yield f"if not {name(s.condition)}: {refusal}"
            case ir.Compute() | ir.Load() | ir.Declare() | ir.Call() | ir.If() | ir.Jump():
                yield from super()._statement(s)

    def _exact(self, s: ir.Compute) -> Iterator[str]:
        result = self._name(s.result)
        a, b, c = [*map(self._name, s.args), "", ""][:3]
        meaning = _TO_EXACT.get(s.op) if s.result.type == EXACT else None
        width, modulus = s.args[0].type.width, hex(s.result.type.modulus)
        yield f"{result} = " + (meaning or _MEANING[s.op]).format(a=a, b=b, c=c, w=width, m=modulus)
        if s.op in (Op.MUL, Op.SHL, Op.DIVS, Op.REMS):
            largest = result if s.op in (Op.MUL, Op.SHL) else a
            message = f"this `int` has more than {limits.INT_BITS:,} bits"
            yield f"if (bits := ({largest}).bit_length()) > 256:"
            yield " steps -= bits * bits >> 14"  # Long multiplication takes quadratic time.
            yield f" if bits > {limits.INT_BITS}: {self._refuse(s, message, 'reduce it sooner')}"


def _spend(block: ir.Block) -> str:
    return f"if (steps := steps - {_cost(block)}) < 0: raise OutOfSteps"


def _cost(block: ir.Block) -> int:
    """Loops and calls pay for themselves."""
    cost = 4
    for s in block:
        cost += 1
        if isinstance(s, ir.If):
            cost += max(_cost(s.then), _cost(s.otherwise)) - 4
        elif isinstance(s, ir.Declare):
            cost += (s.buffer.length or 0) // 16
    return cost
