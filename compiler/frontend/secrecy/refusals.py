"""What a spec may not do with a secret, and how a value came to be one."""

from __future__ import annotations

from dataclasses import dataclass

from maskc.compiler.ir.source import InputError, Location

_SELECT = "assign to a `var` in both branches and act after the `if`, or `reveal` the condition"
_REFUSALS = {
    "index": (
        "this index is secret",
        "an address would leak it: only a `const` table, outside a gadget, takes one. Use a shift "
        "for a bit, or a loop over all positions with `if i == index`; or `reveal` it",
    ),
    "bound": (
        "this loop's bound is secret",
        "its running time would leak it: loop to a public bound, with `if i < bound` inside",
    ),
    "condition": (
        "this `while` condition is secret",
        "its running time would leak it: loop a fixed number of times, or `reveal` the condition",
    ),
    "requirement": (
        "this `require` condition is secret",
        "the status would leak it: `reveal` the condition if it may be disclosed",
    ),
    "divisor": (
        "this divisor is secret",
        "divide by a constant, or write the long division with shifts and `if`",
    ),
    "dividend": (
        "a secret can be divided only by a constant",
        "make the divisor a `const` or a generic, or unroll the loop that it depends on",
    ),
    "public port": (
        "a secret is passed for a `public` parameter of a gadget",
        "label that parameter `secret`, or `reveal` the value",
    ),
    "public result": (
        "a secret reaches a public result",
        "write `reveal(...)` if it may be disclosed, or label the result `secret`",
    ),
    "public inout": (
        "a secret reaches a public `inout` parameter",
        "write `reveal(...)` if it may be disclosed, or label the parameter `secret`",
    ),
    "any length": (
        "an array of any length cannot become secret here",
        "pass an array of a fixed length, or one that is secret already",
    ),
} | {
    keyword: (f"`{keyword}` is under a secret condition", _SELECT)
    for keyword in ("reveal", "while", "break", "continue", "return", "fail")
}


@dataclass(frozen=True, slots=True)
class Cause:
    """One step of the way by which something became secret, the latest first."""

    at: Location
    text: str
    earlier: Cause | None = None


def refusal(what: str, at: Location, cause: Cause | None) -> InputError:
    message, hint = _REFUSALS[what]
    return explained(InputError(message, at, hint), cause)


def explained(error: InputError, cause: Cause | None) -> InputError:
    """Adds the chain of causes, with one note for each line of it."""
    notes: dict[tuple[str, int], tuple[Location, str]] = {}
    while cause is not None:
        restated = cause.earlier is not None and cause.earlier.at == cause.at
        if cause.at != error.at and not restated:
            notes.setdefault((cause.at.path, cause.at.line), (cause.at, cause.text))
        cause = cause.earlier
    return InputError(error.message, error.at, error.hint, (*error.notes, *notes.values()))
