"""Linear algebra over GF(2). A vector is an integer; so is a Boolean function's truth table."""

from collections.abc import Iterable, Iterator


def ones(vector: int) -> Iterator[int]:
    """The positions of its set bits, lowest first."""
    while vector:
        yield (vector & -vector).bit_length() - 1
        vector &= vector - 1


def truth_table(values: Iterable[int], bit: int = 0) -> int:
    """Bit x of the result is that bit of value number x."""
    return sum((value >> bit & 1) << x for x, value in enumerate(values))


class Span:
    """Each vector carries a tag, and tags add up as vectors do: so this is a linear map too."""

    def __init__(self, vectors: Iterable[int] = ()) -> None:
        self._rows: dict[int, tuple[int, int]] = {}
        for vector in vectors:
            self.add(vector)

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, vector: int) -> bool:
        return not self.reduce(vector)[0]

    def reduce(self, vector: int, tag: int = 0) -> tuple[int, int]:
        """What is left of the vector modulo the span, and the tag of what was taken from it."""
        for pivot, (row, row_tag) in self._rows.items():
            if vector & pivot:
                vector, tag = vector ^ row, tag ^ row_tag
        return vector, tag

    def add(self, vector: int, tag: int = 0) -> bool:
        """Whether the span has grown."""
        vector, tag = self.reduce(vector, tag)
        if vector:
            self._rows[vector & -vector] = vector, tag
        return bool(vector)
