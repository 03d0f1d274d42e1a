"""What to say about a token that the grammar cannot take."""

import re

from lark import Token

from maskc.compiler.frontend import habits
from maskc.compiler.frontend.parse.tokens import locate
from maskc.compiler.ir.source import InputError, Location

_PUNCTUATION = {
    "SEMICOLON": ";", "RPAR": ")", "RSQB": "]", "RBRACE": "}", "LBRACE": "{", "COLON": ":",
    "EQUAL": "=", "COMMA": ",", "IN": "in", "LPAR": "(", "_IS": "is", "_COMPUTES": "computes",
    "_CLOSE": ">",
}  # fmt: skip
_CONTEXT = 24
"""How many tokens on either side of a refused one may be part of a habit."""


def unexpected(path: str, tokens: list[Token], position: int, accepted: set[str]) -> InputError:
    if not tokens:
        return InputError("expected an expression", Location(path, 1, 1), "write a value")
    if habit := _habit(path, tokens, position):
        return habit
    ended = position == len(tokens)
    token, before = tokens[min(position, len(tokens) - 1)], tokens[max(position - 1, 0)]
    found = "the end of the file" if ended else f"`{token}`"
    at, wanted = locate(path, token), _wanted(accepted)
    hint = f"write {wanted} here, or correct what comes before it"
    if "SEMICOLON" in accepted and "NAME" not in accepted and token.line != before.line:
        at = Location(path, before.line or 1, before.end_column or 1)
        wanted, hint = "`;`", "end the statement with `;`"
    elif token.type in ("COMPARE", "LESS", "GREATER") and "AND_ALSO" in accepted:
        return InputError("comparisons cannot be chained", at, "join them with `&&`")
    elif token == ";" and "EQUAL" in accepted and "PLUS" not in accepted:
        hint = "give it a value from the start, like `var x: u32 = 0;`"
    elif "FN" in accepted and not ended:
        hint = "only items stand outside a function; a global value is a `const`"
    elif token == "..":
        hint = "a range stands only in a `for` and in a slice, `a[low..high]`"
    elif before == "}" and "LET" in accepted and not ended:
        hint = "an `if` that starts a statement ends at its `}`: put it in brackets to go on"
    elif ended:
        hint = "close every bracket, and finish the last item"
    return InputError(f"expected {wanted}, found {found}", at, hint)


def _habit(path: str, tokens: list[Token], position: int) -> InputError | None:
    start = max(0, position - _CONTEXT)
    near = tokens[start : position + _CONTEXT]
    words = ['""' if token.type in ("STRING", "CHARACTER", "HEX") else str(token) for token in near]
    text = "".join(f"{'§' * (i == position)}{word} " for i, word in enumerate(words, start))
    for form in habits.FORMS:
        for match in re.finditer(rf"(?<!\S)(?:{form.pattern})", text):
            if "§" in match[0]:
                first = near[text.count(" ", 0, match.start())]
                return InputError(form.message, locate(path, first), form.hint)
    return None


def _wanted(accepted: set[str]) -> str:
    if "FN" in accepted:
        return "`fn`, `export fn`, `const`, `struct`, `type`, `use`, `gadget` or `test`"
    if "LET" in accepted:
        return "a statement or `}`"
    if {"NUMBER", "MINUS"} <= accepted:
        return "an expression"
    if "NAME" in accepted:
        return "a type" if "LSQB" in accepted else "a name"
    if "STRING" in accepted:
        return "a string"
    if {"SEMICOLON", "RBRACE", "PLUS"} <= accepted:
        return "`;` or an operator"
    marks = [f"`{text}`" for name, text in _PUNCTUATION.items() if name in accepted]
    if "PLUS" in accepted:
        marks = [*(mark for mark in marks if mark != "`(`"), "an operator"]
    return " or ".join(marks) or "something else"
