"""A linked executable."""

from io import BytesIO

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from maskc.compiler.ir.targets import Core


class Image:
    """`sections` maps an address to the bytes there; `symbols` have no Thumb bit."""

    def __init__(self, elf: bytes, core: Core) -> None:
        self.elf, self.core = elf, core
        self.sections: dict[int, bytes] = {}
        self.symbols: dict[str, int] = {}
        self.sizes: dict[str, int] = {}
        for section in ELFFile(BytesIO(elf)).iter_sections():
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_size"]:
                self.sections[section["sh_addr"]] = section.data()
            if isinstance(section, SymbolTableSection):
                for symbol in section.iter_symbols():
                    thumb = symbol["st_info"]["type"] == "STT_FUNC"
                    self.symbols[symbol.name] = symbol["st_value"] & ~thumb
                    self.sizes[symbol.name] = symbol["st_size"]

    @property
    def size(self) -> int:
        """Bytes of flash: code and tables."""
        return sum(map(len, self.sections.values()))

    def read(self, address: int, size: int) -> bytes:
        """Fewer bytes, if their section ends first."""
        for start, data in self.sections.items():
            if start <= address < start + len(data):
                return data[address - start : address - start + size]
        return b""
