"""Places in a spec, and the error that points at one."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Location:
    """Lines and columns count from 1. `gadget` names the library code that stands in for it."""

    path: str
    line: int
    column: int
    length: int = 1
    gadget: str = ""
    hint: tuple[int, ...] = field(default=(), compare=False, repr=False)
    """For verify/lowering: which leaf a call is, or which random a draw is. Passes keep it with
    the rest of the location."""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}"


NOWHERE = Location("<generated>", 0, 0)


class InputError(Exception):
    """Bad input or usage. `hint` says what to do; `notes` point at related places."""

    def __init__(
        self,
        message: str,
        at: Location | None = None,
        hint: str = "",
        notes: tuple[tuple[Location, str], ...] = (),
    ) -> None:
        super().__init__(message, at, hint, notes)
        self.message, self.at, self.hint, self.notes = message, at, hint, notes

    def __str__(self) -> str:
        return f"{self.at}: error: {self.message}" if self.at else f"error: {self.message}"


class AssertionFailed(InputError):
    """An `assert` of the spec does not hold for these constants and options."""
