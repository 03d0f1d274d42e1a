"""Flaws planted in a leaf circuit."""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op


def _edited(circuit, changes):
    body = [replace(s, **changes[s]) if s in changes else s for s in circuit.body]
    # Randoms first, so that any statement may use any of them.
    return replace(circuit, body=tuple(sorted(body, key=lambda s: s.op is not Op.RANDOM)))


def _randoms(circuit):
    return [s for s in circuit.body if s.op is Op.RANDOM]


def dropped(circuit):
    for s in _randoms(circuit):
        yield _edited(circuit, {s: {"op": Op.COPY, "args": (ir.const(s.result.type, 0),)}})


def reused(circuit):
    randoms = _randoms(circuit)
    for i, s in enumerate(randoms):
        for earlier in randoms[:i]:
            if earlier.result.type == s.result.type:
                yield _edited(circuit, {s: {"op": Op.COPY, "args": (earlier.result,)}})


def misplaced(circuit):
    randoms = [s.result for s in _randoms(circuit)]
    for s in circuit.body:
        for old in (arg for arg in s.args if arg in randoms):
            for new in (r for r in randoms if r is not old and r.type == old.type):
                yield _edited(circuit, {s: {"args": tuple(new if a is old else a for a in s.args)}})


def reassociated(circuit):
    """(a + b) + c becomes (c + b) + a."""
    made_by = {s.result: s for s in circuit.body}
    for s in circuit.body:
        inner = made_by.get(s.args[0]) if s.op in (Op.XOR, Op.ADD) else None
        if inner and inner.op is s.op:
            total = replace(inner.result)
            first = replace(inner, results=(total,), args=(s.args[1], inner.args[1]))
            second = replace(s, args=(total, inner.args[0]))
            at = circuit.body.index(s)
            yield replace(
                circuit, body=(*circuit.body[:at], first, second, *circuit.body[at + 1 :])
            )


MUTATIONS = (dropped, reused, misplaced, reassociated)
