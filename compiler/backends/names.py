"""From the names and text of a spec to identifiers, file names and comments that are safe in C."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError
from maskc.compiler.options import Options

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed
    sizeof static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while
    xor xor_eq
"""
_FROM_LIBC = """
    complex errno i386 imaginary linux main memcpy memset noreturn offsetof stderr stdin stdout unix
"""
_RESERVED = frozenset((_KEYWORDS + _FROM_LIBC).split())
_MAYBE_DECLARED = re.compile(r".*_(t|fn)|(?i:maskc_).*")
_MAYBE_MACRO = re.compile(r"I|[A-Z][A-Z0-9_]+")


def identifier(name: str) -> str:
    """ASCII, with no leading or doubled underscore, which C and C++ reserve."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    word = "_".join(re.findall("[A-Za-z0-9]+", letters))
    return word if word[:1].isalpha() else f"t{word}"


def comment(text: str) -> str:
    """One line that cannot end or open a comment, form a trigraph or continue on the next line."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    spaced = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable).rstrip()
    return f"{spaced}." if spaced.endswith("\\") else spaced


class Scope:
    """Hands out distinct identifiers, each as close to the wanted name as is safe."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._counts: dict[str, int] = {}

    def exact(self, name: str) -> str:
        """For the header, where users see the name, among their own macros."""
        base = identifier(name)
        unsafe = _MAYBE_DECLARED.fullmatch(base) or _MAYBE_MACRO.fullmatch(base)
        return self.unique(f"{base}_" if unsafe or base in _RESERVED else base)

    def unique(self, name: str) -> str:
        if name in self._taken:
            return self.numbered(name)
        self._taken.add(name)
        return name

    def numbered(self, name: str) -> str:
        """No keyword, and no name in the runtime or the headers it includes, ends like these."""
        base = identifier(name)
        while True:
            self._counts[base] = count = self._counts.get(base, -1) + 1
            if (candidate := f"{base}_{count}") not in self._taken:
                self._taken.add(candidate)
                return candidate


@dataclass(frozen=True)
class Names:
    """The names that users of one compilation see."""

    stem: str
    """Of its files."""
    prefix: str
    symbols: dict[str, str]

    @staticmethod
    def of(program: ir.Program, options: Options) -> "Names":
        prefix = options.prefix
        if prefix is None:
            prefix = f"masked_{_in_symbol(program.name)}_"
        elif not re.fullmatch(r"([A-Za-z_][A-Za-z0-9_]*)?", prefix):
            raise InputError(
                f"the prefix {prefix!r} cannot start a C name",
                hint="use ASCII letters, digits and underscores, and no digit first",
            )
        scope, symbols = Scope(), {}
        for export in program.exports:
            symbol = symbols[export.name] = scope.unique(prefix + _in_symbol(export.name))
            if symbol in _RESERVED or re.fullmatch(r"(?i:maskc_).*|(u?int|size)\w*_t|rng", symbol):
                raise InputError(
                    f"`{symbol}` cannot be the name of a C function",
                    export.function.at,
                    hint="choose another --prefix, or rename the export",
                )
        return Names(file_stem(program.name), prefix, symbols)


def _in_symbol(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def file_stem(name: str) -> str:
    """The spec's own, but for characters that an #include cannot hold."""
    stem = "".join(c if c.isprintable() and c not in "\"'\\/?*" else "_" for c in name)
    if stem.lower() in ("maskc", "maskc_internal", "maskc_chacha", "stddef", "stdint"):
        raise InputError(
            f"a spec named `{stem}` would hide {stem.lower()}.h, which generated code includes",
            hint="rename the spec's file",
        )
    return stem
