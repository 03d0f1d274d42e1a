"""Writes output whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from maskc.compiler.ir.source import InputError

SCRATCH = ".maskc-"
"""Starts the name of each folder in which files wait for their rename."""


@dataclass(frozen=True)
class Change:
    path: Path
    content: str | bytes | None
    """None removes the file."""
    secret: bool = False
    """Only its owner may read it, from the moment that it exists."""


def write(path: Path, content: str | bytes) -> None:
    write_all([Change(path, content)])


def write_all(changes: Iterable[Change]) -> None:
    """For paths that the user named: links are followed, and folders are made."""
    regular = []
    for change in changes:
        if change.path.exists() and not change.path.is_file():
            # Such as /dev/stdout, which no rename can replace.
            change.path.write_bytes(_encoded(change.content or b""))
        else:
            regular.append(Change(change.path.resolve(), change.content, change.secret))
    apply(regular)


def apply(changes: Sequence[Change], scratch_prefix: str = SCRATCH) -> None:
    """Makes the changes in order, one rename each. A failure, or Ctrl-C, undoes them in reverse."""
    with ExitStack() as scratches, ExitStack() as undo:
        places: dict[Path, Path] = {}
        for folder in dict.fromkeys(change.path.parent for change in changes):
            with writing_to(folder):
                scratch = TemporaryDirectory(prefix=scratch_prefix, dir=folder)
                places[folder] = Path(scratches.enter_context(scratch))
        staged = [places[c.path.parent] / str(number) for number, c in enumerate(changes)]
        for change, new in zip(changes, staged, strict=True):
            with writing_to(change.path.parent):
                _stage(change, new)
        for change, new in zip(changes, staged, strict=True):
            with writing_to(change.path.parent):
                old = new.with_suffix(".old")
                if change.path.exists():
                    shutil.copy2(change.path, old)
                undo.callback(_move, old, change.path)
                _move(new, change.path)
        undo.pop_all()


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Makes the folder, and names it in any error."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(
            f"cannot write to {folder}: {error.strerror}", hint="choose a folder that is writable"
        ) from error


def _encoded(content: str | bytes) -> bytes:
    return content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content


def _stage(change: Change, path: Path) -> None:
    if change.content is not None:
        mode = 0o600 if change.secret else 0o666
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(_encoded(change.content))


def _move(source: Path, target: Path) -> None:
    """Makes `target` what `source` is, which may be absent."""
    if source.exists():
        source.replace(target)
    else:
        target.unlink(missing_ok=True)
