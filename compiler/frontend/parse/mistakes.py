"""What to say about a token that the grammar cannot take."""

from lark import Token

from maskc.compiler.frontend.parse.tokens import locate
from maskc.compiler.ir.source import InputError, Location

_PUNCTUATION = {
    "SEMICOLON": ";", "RPAR": ")", "RSQB": "]", "RBRACE": "}", "LBRACE": "{", "COLON": ":",
    "EQUAL": "=", "COMMA": ",", "IN": "in", "LPAR": "(", "_IS": "is", "_COMPUTES": "computes",
    "_CLOSE": ">",
}  # fmt: skip
_HABITS = {
    "mut": "write `var` for a variable that changes",
    "pub": "every item is visible to other modules; `export fn` makes a function callable from C",
    "loop": "write `while true { ... }`",
    "inout": "`inout` is written on the parameter only, after its `:`",
    "..": "a range is `low..high`, and excludes its end",
    "match": "write a chain of `if` and `else if`",
}


def unexpected(path: str, tokens: list[Token], position: int, accepted: set[str]) -> InputError:
    if not tokens:
        return InputError("expected an expression", Location(path, 1, 1), "write a value")
    ended = position == len(tokens)
    token, before = tokens[min(position, len(tokens) - 1)], tokens[max(position - 1, 0)]
    found = "the end of the file" if ended else f"`{token}`"
    at, wanted = locate(path, token), _wanted(accepted)
    hint = _HABITS.get(token) or _HABITS.get(before)
    if "SEMICOLON" in accepted and "NAME" not in accepted and token.line != before.line:
        at = Location(path, before.line or 1, before.end_column or 1)
        wanted, hint = "`;`", "end the statement with `;`"
    elif token.type in ("COMPARE", "LESS", "GREATER") and "AND_ALSO" in accepted:
        return InputError("comparisons cannot be chained", at, "join them with `&&`")
    elif token == ";" and "EQUAL" in accepted and "PLUS" not in accepted:
        hint = "give it a value from the start, like `var x: u32 = 0;`"
    elif ended:
        hint = "close every bracket, and finish the last item"
    hint = hint or f"write {wanted} here, or correct what comes before it"
    return InputError(f"expected {wanted}, found {found}", at, hint)


def _wanted(accepted: set[str]) -> str:
    if "FN" in accepted:
        return "`fn`, `export fn`, `const`, `struct`, `type`, `use` or `gadget`"
    if "LET" in accepted:
        return "a statement or `}`"
    if {"NUMBER", "MINUS"} <= accepted:
        return "an expression"
    if "NAME" in accepted:
        return "a type" if "LSQB" in accepted else "a name"
    if "STRING" in accepted:
        return "a string"
    marks = [f"`{text}`" for name, text in _PUNCTUATION.items() if name in accepted]
    if "PLUS" in accepted:
        marks = [*(mark for mark in marks if mark != "`(`"), "an operator"]
    return " or ".join(marks) or "something else"
