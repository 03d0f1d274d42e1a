"""Runners for the large specs, each built once, and polynomial arithmetic to check them with."""

from dataclasses import replace
from functools import cache

from maskc.cli import api, execution
from maskc.compiler.options import Options, Target
from maskc.verify.proof.assembly import prove_assembly


def options(order, target="c", **defines):
    leakage = Options(target=Target(target)).leakage
    defines = {name: str(value) for name, value in defines.items()}
    return Options(order=order, target=Target(target), leakage=leakage, defines=defines)


@cache
def build(spec, order, target="c", **defines):
    return api.build(spec, options(order, target, **defines))


@cache
def compiled(spec, order, target="c", **defines):
    return execution.runner_of(build(spec, order, target, **defines))


@cache
def interpreted(spec, order=0, target="c", **defines):
    return execution.plain_runner(spec, options(order, target, **defines))


def flash_under_transition(spec, order, **defines):
    """Bytes for all exports. The clears of `pipeline` take a third to a half as much again."""
    chosen = replace(options(order, "m4", **defines), leakage=api.Leakage.TRANSITION)
    return execution.runner_of(api.build(spec, chosen)).image.size


def revealed_types(built, name):
    (export,) = (export for export in built.proof.exports if export.name == name)
    return sorted(reveal.type for reveal in export.reveals)


def machine_code_passes(built):
    code = built.output
    findings = prove_assembly(built.machine, code.files, code.codemap, built.options, None)
    return [finding.status.passes for finding in findings] == [True] * len(code.symbols)


def ram(built, name):
    """The stack bound and all arguments, in bytes."""
    arguments = api.export(built.machine, name).arguments
    return built.output.stack[name] + sum(a.size(built.options.shares) for a in arguments)


def negacyclic_product(f, g, q):
    """Modulo q and x^n + 1, by one product of long integers."""
    size = (2 * q.bit_length() + len(f).bit_length()) // 8 + 1

    def as_integer(poly):
        return int.from_bytes(b"".join((x % q).to_bytes(size, "little") for x in poly), "little")

    data = (as_integer(f) * as_integer(g)).to_bytes(2 * len(f) * size, "little")
    full = [int.from_bytes(data[i : i + size], "little") for i in range(0, len(data), size)]
    return [(low - high) % q for low, high in zip(full[: len(f)], full[len(f) :], strict=True)]


def centred(x, q):
    return (x + q // 2) % q - q // 2


def flipped(data, bit):
    changed = bytearray(data)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)
