"""Memory in which each word holds one value for each trace."""

from collections.abc import Iterable

from maskc.verify.isa.arithmetic import Lanes


class Memory:
    """Little-endian. A word that was written in parts is kept as four bytes, so that a public
    byte beside a share stays an int. What was never written reads as zero."""

    def __init__(self, segments: Iterable[tuple[int, bytes]]) -> None:
        self._segments = list(segments)
        self._words: dict[int, Lanes | list[Lanes]] = {}
        self.journal: list[range] | None = None
        """While it is a list, it notes the bytes of each write."""

    @property
    def written(self) -> list[int]:
        """The addresses of those words."""
        return list(self._words)

    def initial(self, address: int, size: int) -> bytes:
        for start, data in self._segments:
            if start <= address < start + len(data):
                return data[address - start : address - start + size]
        return b""

    def read(self, address: int, size: int = 4) -> Lanes:
        offset = address & 3
        if offset + size > 4:
            low = 4 - offset
            return self.read(address, low) | self.read(address + low, size - low) << 8 * low
        word = self._word(address - offset)
        if not isinstance(word, list):
            return word if size == 4 else word >> 8 * offset & (1 << 8 * size) - 1
        value = word[offset]
        for i in range(1, size):
            value = value | word[offset + i] << 8 * i
        return value

    def write(self, address: int, value: Lanes, size: int = 4) -> None:
        """`value` fits in `size` bytes."""
        if self.journal is not None:
            self.journal.append(range(address, address + size))
        if size == 4 and not address & 3:
            self._words[address] = value
            return
        for i in range(size):
            start = address + i & ~3
            word = self._word(start)
            if not isinstance(word, list):
                word = self._words[start] = [word >> 8 * k & 0xFF for k in range(4)]
            word[address + i & 3] = value if size == 1 else value >> 8 * i & 0xFF

    def _word(self, address: int) -> Lanes | list[Lanes]:
        word = self._words.get(address)
        if word is None:
            word = self._words[address] = int.from_bytes(self.initial(address, 4), "little")
        return word
