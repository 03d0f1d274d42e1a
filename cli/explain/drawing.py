"""Diagrams in the DOT language, and laid out for SVG so that the page needs no Graphviz."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from maskc.cli.explain.diagram import Box, Diagram, Role

BOX_WIDTH, BOX_HEIGHT = 168, 38
_COLUMN, _ROW, _MARGIN = 184, 66, 40
_LANE = 14
"""The width that an edge takes in a row that it only passes."""

_DOT_STYLES = {
    Role.PORT: "shape=ellipse",
    Role.LEAF: "shape=box",
    Role.REFRESH: 'shape=box, style=filled, fillcolor="#ffe2a8"',
    Role.REVEAL: 'shape=box, style=filled, fillcolor="#ffc9c9"',
    Role.CALL: "shape=box, peripheries=2",
    Role.LOOP: "shape=diamond",
}


def dot(name: str, diagrams: Sequence[Diagram]) -> str:
    lines = [f"digraph {_quoted(name)} {{"]
    for k, diagram in enumerate(diagrams):
        lines += [f"  subgraph cluster_{k} {{", f"    label={_quoted(diagram.name)};"]
        for i, box in enumerate(diagram.boxes):
            label = _quoted("\n".join(filter(None, (box.title, caption(box), box.reason))))
            lines.append(f"    n{k}_{i} [label={label}, {_DOT_STYLES[box.role]}];")
        for source, target in sorted(diagram.edges):
            style = " [style=dashed]" if target < source else ""
            lines.append(f"    n{k}_{source} -> n{k}_{target}{style};")
        lines.append("  }")
    return "\n".join([*lines, "}", ""])


def caption(box: Box) -> str:
    return ", ".join(filter(None, (box.detail, f"line {box.at.line}" if box.at.line else "")))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    boxes: list[tuple[Box, int, int]]
    """With the middle of its top edge."""
    paths: list[tuple[str, bool]]
    """SVG path data, and whether the edge closes a loop."""


_Item = tuple[int, int]
"""A row, and a box in it or the box whose edges pass through it."""


def layout(diagram: Diagram) -> Layout:
    """Rows by longest path; within a row, each item as near as it fits to what feeds it."""
    forward = sorted((edge for edge in diagram.edges if edge[0] < edge[1]), key=lambda e: e[::-1])
    rows = [0] * len(diagram.boxes)
    for source, target in forward:
        rows[target] = max(rows[target], rows[source] + 1)
    feeds: dict[_Item, dict[_Item, None]] = {(row, box): {} for box, row in enumerate(rows)}
    for source, target in forward:
        for row in range(rows[source] + 1, rows[target]):
            feeds[row, source] = {(row - 1, source): None}
        feeds[rows[target], target][rows[target] - 1, source] = None
    xs = _place(feeds, rows)
    paths = [
        (_link(xs[above], xs[item], item[0], passes=rows[item[1]] != item[0]), False)
        for item, sources in feeds.items()
        for above in sources
    ]
    width = max(xs.values(), default=0) + _COLUMN // 2 + _MARGIN
    for source, target in sorted(diagram.edges.difference(forward)):
        start, end = ((xs[rows[i], i] - BOX_WIDTH // 2, _top(rows[i])) for i in (source, target))
        paths.append((_return(start, end), True))
    boxes = [(box, xs[rows[i], i], _top(rows[i])) for i, box in enumerate(diagram.boxes)]
    return Layout(width, _top(max(rows, default=0) + 1), boxes, paths)


def _place(feeds: dict[_Item, dict[_Item, None]], rows: list[int]) -> dict[_Item, int]:
    by_row: defaultdict[int, list[_Item]] = defaultdict(list)
    for item in feeds:
        by_row[item[0]].append(item)
    xs: dict[_Item, int] = {}
    for row in sorted(by_row):
        wanted = {item: fmean([xs[above] for above in feeds[item]] or [0]) for item in by_row[row]}
        edge = _MARGIN
        for item in sorted(by_row[row], key=wanted.__getitem__):
            size = _COLUMN if rows[item[1]] == row else _LANE
            xs[item] = edge + size // 2
            edge += size
    return xs


def _top(row: int) -> int:
    return 8 + row * _ROW


def _link(start: int, end: int, row: int, passes: bool) -> str:
    top, bottom = _top(row - 1) + BOX_HEIGHT, _top(row)
    middle = (top + bottom) // 2
    curve = f"M{start} {top}C{start} {middle} {end} {middle} {end} {bottom}"
    return f"{curve}v{BOX_HEIGHT}" if passes else curve


def _return(start: tuple[int, int], end: tuple[int, int]) -> str:
    low, high = start[1] + BOX_HEIGHT // 2, end[1] + BOX_HEIGHT // 2
    return f"M{start[0]} {low}C0 {low} 0 {high} {end[0]} {high}"
