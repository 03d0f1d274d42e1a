"""From the paths in Locations to files and their lines."""

from functools import cache
from pathlib import Path

from maskc.compiler.frontend.sources import SHIPPED, SUFFIX, display_path, source_text
from maskc.compiler.ir.source import InputError, Location


@cache
def _shipped() -> dict[str, Path]:
    return {display_path(file): file for file in SHIPPED.rglob(f"*{SUFFIX}")}


def module_name(path: str) -> str | None:
    """Such as `falcon.fpr`, if the file is shipped."""
    file = _shipped().get(path)
    return ".".join(file.relative_to(SHIPPED).with_suffix("").parts) if file else None


def source_file(path: str) -> Path:
    return _shipped().get(path, Path(path))


def files_in(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    """At any depth, but not hidden ones."""
    inside = sorted(
        str(file)
        for file in Path(folder).rglob("*")
        if file.suffix.lower() in suffixes
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )
    if not inside:
        raise InputError(f"there is no {' or '.join(suffixes)} file in {folder}")
    return inside


def line_at(at: Location) -> str:
    return source_text(at.path).split("\n")[at.line - 1].strip() if at.line else ""
