"""Joins the compiler to the leakage simulator."""

from dataclasses import replace

from maskc.cli import api
from maskc.verify.execution.image import Image
from maskc.verify.execution.runner import Entry
from maskc.verify.execution.toolchain import Firmware, Toolchain
from maskc.verify.leakage.subject import Atlas, Subject


def subject_of(build: api.Build, function: str, toolchain: Toolchain) -> tuple[Subject, Atlas]:
    """Links one export for its core. Debug information leads from C back to the spec."""
    export, output = api.export(build.machine, function), build.output
    entry = Entry(export.name, output.symbols[export.name], export.arguments)
    if output.locations:
        toolchain = replace(toolchain, flags=(*toolchain.flags, "-g2"))
    image = Image(Firmware(output.files, toolchain).link([entry.symbol]))
    atlas = Atlas(image, output.codemap, output.locations)
    return atlas.subject(entry, build.options.shares), atlas
