"""The output folder, which holds whole builds or fails to compile.

Files cannot be renamed all at once, and SIGKILL runs no clean-up. So the order of the renames keeps
the promise. While a spec's files are mixed, its header is absent, which stops every caller and has
Make run `compile` again, and a file with an `#error` stops a build of all the sources.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from maskc.cli import files
from maskc.cli.files import Change

_LOCK = ".maskc.lock"
_SCRATCH = ".maskc.staging-"
_UNFINISHED = '#error "maskc was stopped while it wrote these files: run `maskc compile` again"\n'


def install(folder: Path, stem: str, output: Mapping[str, str]) -> None:
    """Replaces the files of one spec. Other specs may use the folder, also at the same time."""
    header, report, marker = f"{stem}.h", f"{stem}.json", _marker(stem)
    # The report goes first, so that it names every source that a later run may have to remove.
    names = [report, *(name for name in output if name not in (report, header)), header]
    steps: list[tuple[str, str | None]] = [(name, output[name]) for name in names]
    with files.writing_to(folder), _locked(folder):
        for abandoned in folder.glob(f"{_SCRATCH}*"):
            shutil.rmtree(abandoned)
        # Equal files cannot mix, and a compiler may be reading them for a run that just ended.
        if differences(folder, stem, output):
            removals = [(name, None) for name in (header, *_obsolete(folder, stem, output))]
            steps = [(marker, _UNFINISHED), *removals, *steps, (marker, None)]
        files.apply([Change(folder / name, content) for name, content in steps], _SCRATCH)


def differences(folder: Path, stem: str, output: Mapping[str, str]) -> list[str]:
    """What `install` would change. Line endings do not count, as a checkout may convert them."""
    unwanted = (*_obsolete(folder, stem, output), _marker(stem))
    found = [f"{folder / name} is left over" for name in unwanted if (folder / name).exists()]
    for name, text in output.items():
        if not (folder / name).is_file():
            found.append(f"{folder / name} is missing")
        elif (folder / name).read_text("utf-8", "replace") != text:
            found.append(f"{folder / name} is stale or was edited")
    return found


def _marker(stem: str) -> str:
    return f"{stem}.unfinished.c"


def _obsolete(folder: Path, stem: str, output: Mapping[str, str]) -> list[str]:
    """Files of an earlier build that must go, such as the .c for another target, which would define
    the symbols again. Only the earlier report can say that one is not the user's own."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        earlier = json.loads((folder / f"{stem}.json").read_bytes())["files"]
        return [n for n in (f"{stem}.c", f"{stem}.S") if n in earlier and n not in output]
    return []


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system frees the lock of a process that dies."""
    with FileLock(folder / _LOCK):
        try:
            yield
        finally:
            # A waiter that then locks the removed file notices, and makes a new one.
            with suppress(PermissionError):
                (folder / _LOCK).unlink()
