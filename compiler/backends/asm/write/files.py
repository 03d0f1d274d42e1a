"""The names of the spec's files in line information. None tells where the spec was compiled."""

from importlib import resources
from pathlib import Path

from maskc.compiler.ir import nodes as ir

_SHIPPED = Path(str(resources.files("maskc.specs"))).resolve()


class Files:
    def __init__(self, program: ir.Program) -> None:
        self._home = Path(program.exports[0].function.at.path).resolve().parent
        self._numbers: dict[str, int] = {}

    def number(self, path: str) -> int:
        return self._numbers.setdefault(path, len(self._numbers) + 1)

    @property
    def names(self) -> list[str]:
        """As the assembler's strings, with every unusual byte in octal."""
        names = (self._name(Path(path).resolve()).encode() for path in self._numbers)
        return ["".join(map(_escaped, name)) for name in names]

    def _name(self, path: Path) -> str:
        """Below the shipped specs, or else below the spec's folder."""
        root = next((r for r in (_SHIPPED, self._home) if path.is_relative_to(r)), path.parent)
        return path.relative_to(root).as_posix()


def _escaped(byte: int) -> str:
    plain = byte < 128 and (chr(byte).isalnum() or chr(byte) in "./_-")
    return chr(byte) if plain else f"\\{byte:03o}"
