"""The rule that tells Make, Ninja and CMake which sources a header comes from.

Make and Ninja have no escape in common for some characters. A source whose path has one is named
through a symbolic link beside the depfile, which both follow.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from maskc.cli import files
from maskc.compiler.ir.source import InputError

_BREAKS_MAKE = re.compile(r"[=;|\t\r\n]")
_BREAKS_EITHER = re.compile(r"""[=;|\t\r\n'"&*?\[\\<>^`%(]""")


def write_depfile(path: Path, header: Path, sources: Sequence[Path]) -> None:
    absolute = [Path(os.path.abspath(source)) for source in sources]
    folder = path.with_name(f"{path.name}.sources")
    links = {
        source: folder / sha256(os.fsencode(source)).hexdigest()[:16]
        for source in absolute
        if _BREAKS_EITHER.search(source.as_posix())
    }
    names = [_escaped(links.get(source, source)) for source in absolute]
    # As `cc -MP` writes them: the empty rules keep Make going when a source is removed.
    rules = [f"{_escaped(header)}: {' '.join(names)}", *(f"{name}:" for name in names)]
    for source, link in links.items():
        with files.writing_to(folder), suppress(FileExistsError):
            link.symlink_to(source)
    files.write(path, "\n".join(rules) + "\n")


def _escaped(path: Path) -> str:
    if found := _BREAKS_MAKE.search(path.as_posix()):
        raise InputError(
            f"a depfile cannot name {path}, because Make misreads {found[0]!r}",
            hint="give --out and --depfile as paths without it, such as relative ones",
        )
    return re.sub(r"[ #:]", r"\\\g<0>", path.as_posix()).replace("$", "$$")
