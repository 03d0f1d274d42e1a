"""Folds a large diagram into parts that a reader opens one at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from maskc.cli.explain.diagram import Box, Diagram, Role

MOST_BOXES = 60
_MOST_PARTS = 24


def folded(diagram: Diagram) -> Iterator[Diagram]:
    """The diagram, and then each part that one of its boxes opens."""
    if len(diagram.boxes) <= MOST_BOXES:
        yield diagram
        return
    top, parts, owners = Diagram(diagram.name), list[Diagram](), dict[int, int]()
    for number, span in enumerate(_spans(diagram.boxes)):
        owners |= dict.fromkeys(span, number)
        inside = diagram.boxes[span.start : span.stop]
        if len(inside) > 1:
            name = f"{diagram.name}.{len(parts) + 1}"
            edges = {
                (a - span.start, b - span.start)
                for a, b in diagram.edges
                if a in span and b in span
            }
            parts.append(Diagram(name, inside, edges))
        top.boxes.append(_cover(inside, parts[-1].name) if len(inside) > 1 else inside[0])
    top.edges = {(owners[a], owners[b]) for a, b in diagram.edges if owners[a] != owners[b]}
    yield top
    for part in parts:
        yield from folded(part)


def _spans(boxes: list[Box]) -> list[range]:
    """The boxes of one line stay together, unless they are all of one line."""
    runs = groupby(range(len(boxes)), lambda n: (boxes[n].at.path, boxes[n].at.line))
    starts = [next(run) for _, run in runs]
    starts = starts if len(starts) > 1 else list(range(len(boxes)))
    starts = starts if len(starts) <= MOST_BOXES // 2 else starts[:: -(-len(starts) // _MOST_PARTS)]
    return [range(*pair) for pair in zip(starts, [*starts[1:], len(boxes)], strict=True)]


def _cover(inside: list[Box], name: str) -> Box:
    role = Role.REVEAL if any(box.role is Role.REVEAL for box in inside) else Role.CALL
    title = f"{len(inside)} nodes"
    return replace(inside[0], role=role, title=title, detail="folded", reason="", opens=name)
