"""Errors as the user reads them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from maskc.compiler.frontend.sources import source_text
from maskc.compiler.ir.source import NOWHERE, AssertionFailed, InputError, Location

_EXCERPT_WIDTH = 160
_MAX_NOTES = 8
_MAX_ERRORS = 50


class Errors(InputError):
    """Several independent errors. To code that expects one, it is the first."""

    def __init__(self, errors: Sequence[InputError]) -> None:
        super().__init__(errors[0].message, errors[0].at, errors[0].hint, errors[0].notes)
        self.errors, self.args = tuple(errors), (tuple(errors),)


class Exhausted(InputError):
    """A limit on the whole spec is reached, so nothing after it can be checked."""


def each(error: InputError) -> tuple[InputError, ...]:
    return error.errors if isinstance(error, Errors) else (error,)


class Collector:
    """Gathers errors, with one for each place, and one for each message on a line."""

    def __init__(self) -> None:
        self.errors: list[InputError] = []
        self._seen: set[object] = set()

    def add(self, error: InputError) -> None:
        for one in each(error):
            keys = {one.at, (one.at and (one.at.path, one.at.line), one.message)}
            if self._seen.isdisjoint(keys):
                self.errors.append(one)
            self._seen |= keys

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Notes an error and goes on, unless there is no use in that."""
        try:
            yield
        except InputError as error:
            self.add(error)
            if len(self.errors) >= _MAX_ERRORS or any(
                isinstance(e, Exhausted) for e in self.errors
            ):
                self.finish()

    def finish(self) -> None:
        """Raises all that has been gathered: file by file, and in the order of the text."""
        if len(self.errors) > 1:
            places = {error: error.at or NOWHERE for error in self.errors}
            paths = [at.path for at in places.values()]
            order = {e: (paths.index(at.path), at.line, at.column) for e, at in places.items()}
            raise Errors(sorted(self.errors, key=order.__getitem__)) from None
        for error in self.errors:
            raise error from None


def render(error: InputError) -> str:
    if isinstance(error, Errors):
        return "\n\n".join([*map(render, error.errors), counted(len(error.errors), "error")])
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
    return with_notes(error, lambda _: [(at, note)])


def with_notes(
    error: InputError, notes: Callable[[InputError], Iterable[tuple[Location, str]]]
) -> InputError:
    if isinstance(error, Errors):
        return Errors([with_notes(one, notes) for one in error.errors])
    kind = type(error) if isinstance(error, Exhausted | AssertionFailed) else InputError
    return kind(error.message, error.at, error.hint, (*error.notes, *notes(error)))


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
