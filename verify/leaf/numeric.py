"""Evaluates terms on arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskc.compiler.ir.ops import Op, evaluator
from maskc.compiler.ir.types import Scalar, Word
from maskc.verify.leaf.meter import Meter
from maskc.verify.leaf.terms import Rows, Term, subterms

Array = NDArray[Any]

_ELEMENTS_PER_STEP = 300


def evaluate(rows: Rows, values: Mapping[Term, Array], meter: Meter) -> list[Array]:
    """The arrays of `values` have at least one axis, and are broadcast against each other."""
    terms = subterms(rows)
    storage = _storage([term.type for term in terms])
    arrays: dict[Term, Array] = {}
    array: Array
    for term in terms:
        if term.op is None:
            array = (
                values[term].astype(storage) if term.variables else np.full(1, term.offset, storage)
            )
        else:
            array = _computed(term, term.op, [arrays[arg] for arg in term.args], meter)
        meter.spend(
            (1 + len(term.args))
            * (2 + array.size // (10 if storage is object else _ELEMENTS_PER_STEP))
        )
        arrays[term] = array
    return [arrays[row] for row in rows]


def _storage(scalars: Sequence[Scalar]) -> type:
    """An element type in which products either fit or wrap harmlessly."""
    for bits, storage in ((8, np.uint8), (64, np.uint64)):
        if all(s.width <= (bits if isinstance(s, Word) else bits // 2) for s in scalars):
            return storage
    return object


def _computed(term: Term, op: Op, args: list[Array], meter: Meter) -> Array:
    scalar, number = term.type, args[0].dtype.type
    result: Array = np.full(1, term.offset, args[0].dtype)
    if op is Op.XOR:
        for arg in args:
            result = result ^ arg
    elif op is Op.ADD:
        for arg, coefficient in zip(args, term.coefficients, strict=True):
            result = _wrapped(result + arg * number(coefficient), scalar)
    elif op is Op.AND:
        result = args[0] & args[1]
    elif op is Op.MUL:
        result = _wrapped(args[0] * args[1], scalar)
    elif op in (Op.RESIZE, Op.REDUCE, Op.LIFT):
        result = _wrapped(args[0], scalar)
    elif (
        op in (Op.SHL, Op.SHR) and not term.args[1].variables and term.args[1].offset < scalar.width
    ):
        result = _wrapped(args[0] << args[1] if op is Op.SHL else args[0] >> args[1], scalar)
    else:
        meter.spend(np.broadcast(*args).size // 2)
        function = np.frompyfunc(evaluator(op, scalar, term.args[0].type, len(args)), len(args), 1)
        result = np.asarray(function(*(arg.astype(object) for arg in args))).astype(result.dtype)
    return result


def _wrapped(array: Array, scalar: Scalar) -> Array:
    number = array.dtype.type
    result: Array = (
        array & number(scalar.modulus - 1)
        if isinstance(scalar, Word)
        else array % number(scalar.modulus)
    )
    return result


def joined(columns: Sequence[Array], shape: tuple[int, ...]) -> Array:
    """One number for each element, equal exactly where all the columns are."""
    code, size = np.zeros(shape, np.int64), 1
    for column in columns:
        if int(column.max()) >> 24:
            column = _ranks(column)
        radix = int(column.max()) + 1
        if size * radix >> 62:
            code, size = _ranks(code), code.size
        code, size = code * radix + column.astype(np.int64), size * radix
    return code


def _ranks(array: Array) -> Array:
    return np.unique(array, return_inverse=True)[1].reshape(array.shape)
