"""The firmware and the plan for measuring one export on a board."""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from importlib import resources

from maskc.cli import api
from maskc.cli.lab.record import code_digest
from maskc.cli.pages import environment
from maskc.compiler.ir.abi import Access, Argument
from maskc.compiler.ir.types import Kind, storage_bytes
from maskc.verify.execution.runner import Entry
from maskc.verify.leakage.inputs import Inputs, Randomness, Scenario, named_fields

_MILLISECONDS = 120_000
"""The time allowed for one call. A slow core takes about that for the longest shipped export."""

Known = Mapping[str, Sequence[int]]


def buffers(entry: Entry, shares: int, known: Known, seed: int) -> list[bytes]:
    """The bytes of each argument, with the public values that the simulated test has."""
    inputs = Inputs(shares, Randomness(seed, 0, 2), Scenario(known), None, True)
    return [inputs.buffer(argument) for argument in entry.arguments]


def files(build: api.Build, function: str, known: Known, seed: int) -> dict[str, str]:
    """What goes beside the generated code. All arguments lie in one array of the target."""
    export, shares = api.export(build.machine, function), build.options.shares
    entry = Entry(function, build.output.symbols[function], export.arguments)
    contents, memory, offsets = buffers(entry, shares, known, seed), b"", []
    for data in contents:
        offsets.append(len(memory))
        memory += data + bytes(-len(data) % 8)
    numbers = entry.c_arguments(contents, offsets, shares)
    arguments = [
        f"(void *)(memory + {number})" if c_type == "void *" else f"{number}u"
        for c_type, number in zip(entry.c_types, numbers, strict=True)
    ]
    code = code_digest(build)
    name = sha256(f"{code} {entry.symbol} {arguments}".encode()).digest()[:8]
    plan = {
        "export": entry.symbol,
        "code": code,
        "firmware": name.hex(),
        "shares": shares,
        "milliseconds": _MILLISECONDS,
        "memory": memory.hex(),
        "secrets": [
            secret
            for argument, offset in zip(entry.arguments, offsets, strict=True)
            for secret in _secrets(argument, offset, shares, Scenario(known))
        ],
    }
    target = environment("maskc.cli.lab").get_template("target.c.j2")
    return {
        "target.c": target.render(
            symbol=entry.symbol,
            stem=build.stem,
            size=len(memory) or 1,
            arguments=arguments,
            name=name,
        ),
        "campaign.json": json.dumps(plan) + "\n",
        "capture.py": resources.files("maskc.cli.lab").joinpath("capture.py").read_text("utf-8"),
    }


def _secrets(argument: Argument, start: int, shares: int, scenario: Scenario) -> list[object]:
    return [
        {
            "name": name,
            "offset": start + offset,
            "step": field.step(length := scenario.length(name, field)),
            "size": storage_bytes(field.type),
            "modulus": field.type.modulus,
            "additive": field.additive,
            "fixed": list(scenario.values(name, field) or [0] * field.elements(length)),
        }
        for offset, (name, field) in zip(
            argument.offsets(shares), named_fields(argument), strict=True
        )
        if argument.access is not Access.OUT and field.kind is not Kind.PUBLIC
    ]
