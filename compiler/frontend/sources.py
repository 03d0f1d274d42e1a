"""Where specs lie, and how they are read."""

from functools import cache
from hashlib import sha256
from importlib import resources
from pathlib import Path

from maskc.compiler.frontend import limits
from maskc.compiler.ir.source import InputError, Location

SUFFIX = ".mask"
SHIPPED = Path(str(resources.files("maskc.specs"))).resolve()
_SHIPPED_PREFIX = "maskc/specs/"


def is_shipped(file: Path) -> bool:
    return file.resolve().is_relative_to(SHIPPED)


def original(text: str) -> str | None:
    """The shipped file that was released with this text."""
    return _digests().get(sha256(text.encode()).hexdigest())


@cache
def _digests() -> dict[str, str]:
    rows = map(str.split, (SHIPPED / "SHA256SUMS").read_text("utf-8").splitlines())
    return {row[0]: row[1] for row in rows}


def shipped_names() -> list[str]:
    files = (file.relative_to(SHIPPED) for file in SHIPPED.rglob(f"*{SUFFIX}"))
    return sorted(".".join(file.with_suffix("").parts) for file in files)


def display_path(file: Path) -> str:
    """What a Location calls the file. For a shipped one, that is the same on every machine."""
    if is_shipped(file):
        return _SHIPPED_PREFIX + file.resolve().relative_to(SHIPPED).as_posix()
    return f"./{file}" if str(file).startswith(_SHIPPED_PREFIX) else str(file)


def file_at(path: str) -> Path:
    """The file that a Location names."""
    shipped = path.startswith(_SHIPPED_PREFIX)
    return SHIPPED / path.removeprefix(_SHIPPED_PREFIX) if shipped else Path(path)


def source_text(path: str) -> str:
    file = file_at(path)
    try:
        if file.stat().st_size > limits.FILE_BYTES:
            raise InputError(
                f"{path} is larger than {limits.FILE_BYTES >> 20} MiB",
                hint="split it into modules, and compute tables instead of pasting them",
            )
        return file.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        lines = error.object[: error.start].split(b"\n")
        at = Location(path, len(lines), len(lines[-1]) + 1)
        raise InputError("this file is not UTF-8 text", at, "save it as UTF-8") from None
