"""Errors as the user reads them."""

from collections.abc import Iterable
from difflib import get_close_matches

from maskc.compiler.frontend.sources import source_text
from maskc.compiler.ir.source import InputError, Location

_EXCERPT_WIDTH = 160
_MAX_NOTES = 8


def render(error: InputError) -> str:
    lines = [str(error), *_excerpt(error.at)]
    if error.hint:
        lines.append(f"  help: {error.hint}")
    notes = error.notes
    if len(notes) > _MAX_NOTES:
        notes = notes[: _MAX_NOTES // 2] + notes[-_MAX_NOTES // 2 :]
    for at, note in notes:
        lines += [f"{at}: note: {note}", *_excerpt(at)]
    return "\n".join(lines)


def noted(error: InputError, at: Location, note: str) -> InputError:
    return type(error)(error.message, error.at, error.hint, (*error.notes, (at, note)))


def suggestion(name: str, candidates: Iterable[str], otherwise: str) -> str:
    by_case = {candidate.lower(): candidate for candidate in sorted(candidates)}
    close = get_close_matches(name.lower(), by_case, 1)
    return f"did you mean `{by_case[close[0]]}`?" if close else otherwise


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _excerpt(at: Location | None) -> list[str]:
    if at is None or not at.line:
        return []
    try:
        line = source_text(at.path).split("\n")[at.line - 1]
    except (InputError, IndexError):  # The text of a -D option, or a file that has changed.
        return []
    start = max(0, at.column - _EXCERPT_WIDTH * 3 // 4) if len(line) > _EXCERPT_WIDTH else 0
    before = _printable(line[start : at.column - 1])
    rest = _printable(line[at.column - 1 : start + _EXCERPT_WIDTH])
    carets = "^" * max(1, min(at.length, len(rest)))
    return [f"{at.line:>5} | {before}{rest}", f"      | {' ' * len(before)}{carets}"]


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text.replace("\t", "    "))
