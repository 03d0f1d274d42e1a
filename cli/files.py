"""Writes output whole or not at all."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from maskc.compiler.ir.source import InputError

Contents = Mapping[str, str | bytes]


def replace(folder: Path, files: Contents, obsolete: Iterable[str] = ()) -> None:
    """Writes `files` and removes `obsolete`. After any failure, Ctrl-C too, nothing has changed."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".maskc-", dir=folder) as scratch:
            _replace(folder, Path(scratch), files, [*files, *obsolete])
    except OSError as error:
        raise InputError(
            f"cannot write to {folder}: {error.strerror}", hint="choose a folder that is writable"
        ) from error


def write(path: Path, content: str | bytes) -> None:
    if path.exists() and not path.is_file():  # Such as /dev/stdout, which no rename can replace.
        path.write_bytes(_encoded(content))
    else:
        replace(path.resolve().parent, {path.resolve().name: content})


def _encoded(content: str | bytes) -> bytes:
    return content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content


def _replace(folder: Path, scratch: Path, files: Contents, names: list[str]) -> None:
    new, old = scratch / "new", scratch / "old"
    new.mkdir()
    old.mkdir()
    for name in names:
        if name in files:
            (new / name).write_bytes(_encoded(files[name]))
        if (folder / name).exists():
            shutil.copy2(folder / name, old / name)
    touched = []
    try:
        for name in names:
            touched.append(name)
            _move(new / name, folder / name)
    except BaseException:
        for name in touched:
            _move(old / name, folder / name)
        raise


def _move(source: Path, target: Path) -> None:
    """Makes `target` what `source` is, which may be absent."""
    if source.exists():
        source.replace(target)
    else:
        target.unlink(missing_ok=True)


def differences(folder: Path, files: Mapping[str, str], obsolete: Iterable[str] = ()) -> list[str]:
    """What `replace` would change. Line endings do not count, as a checkout may convert them."""
    found = [f"{folder / name} is left over" for name in obsolete if (folder / name).exists()]
    for name, text in files.items():
        if not (folder / name).is_file():
            found.append(f"{folder / name} is missing")
        elif (folder / name).read_text("utf-8", "replace") != text:
            found.append(f"{folder / name} is stale or was edited")
    return found
