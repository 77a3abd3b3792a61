"""The inside or the outside of a contour."""

from itertools import pairwise
from typing import Literal

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, OptionError, compiled
from bsmscout_plugins.constraints.frame import FAR, Frame, along_frame
from bsmscout_plugins.constraints.tabulated import SMALLEST, Tabulated, TabulatedOptions

MAX_VERTICES = 10_000
"""Each point is compared with every edge."""
LONGEST_JOIN = 3
"""Without `close`, the ends are joined if that edge is at most so many times as long as the longest other."""
_ON_EDGE = 1e-12
"""A point this near to the contour is on it, so that rounding does not decide."""


class RegionOptions(TabulatedOptions):
    """A table of the vertices along a contour, and the side of it that passes."""

    allow: Literal["inside", "outside"]
    """The side of the contour that passes. The contour itself passes too."""
    close: Frame | Literal["straight"] | None = None
    """How to close an open contour: along sides of its plot, as in `{ left = 600, bottom = 0 }`, or "straight"."""
    crossings: bool = False
    """Accept a contour that crosses itself, which is more often a sign of sorted or shuffled rows."""


class Region(Tabulated):
    """A point inside or outside a polygon. The violation is the signed distance to it, in units of its size.

    A ring ends where it returns to its first vertex, and further rings are islands or holes.
    """

    options_model = RegionOptions

    def __init__(self, options: RegionOptions) -> None:
        super().__init__(options)
        values, lines = self.read()
        x, y = self.scaled_rows(values, lines)
        if (endless := np.isinf(y)).any():
            cause = f"{options.file}, line {lines[endless][0]}: a contour cannot have an infinite vertex"
            raise OptionError("file", cause, "Delete the row, and give the open side, as in close = { top = inf }.")
        framed = isinstance(options.close, Frame)
        if not 3 - framed <= len(x) <= MAX_VERTICES:
            raise OptionError("file", f"expected 3 to {MAX_VERTICES:,} vertices in {options.file}, found {len(x):,}")
        vertices = np.stack([x, y], axis=1)
        if (
            np.linalg.matrix_rank((vertices - vertices[0]) / np.maximum(np.ptp(vertices, axis=0), SMALLEST))
            < 2 - framed
        ):
            raise OptionError("file", f"the vertices in {options.file} lie on one line, and enclose nothing")
        self.origin, self.size = vertices.min(axis=0), np.ptp(vertices, axis=0)
        self.size[self.size == 0] = self.size.max()
        vertices = (vertices - self.origin) / self.size
        rings = self._rings(vertices, lines)
        self.rings = [(x[ring], y[ring]) for ring in rings]
        pairs = np.array([edge for ring in rings for edge in pairwise(ring)])
        ends, on_frame, lines = vertices[pairs], np.zeros(len(pairs), dtype=bool), lines[pairs[:, 0]]
        first, last = vertices[rings[-1][0]], vertices[rings[-1][-1]]
        if isinstance(options.close, Frame) and (first != last).any():
            sides = {side: self._frame_place(side, place) for side, place in options.close if place is not None}
            legs, borders = along_frame(first, last, sides)
            ends = np.concatenate([ends, legs, borders])
            on_frame = np.arange(len(ends)) >= len(ends) - len(borders)
            lines = np.append(lines, [lines[0], lines[-1]])
        start, end = ends[:, 0], ends[:, 1]
        self.edges, self.on_frame = np.hstack([start, end - start, end[:, 1:]]), on_frame
        if not options.crossings and (pair := _crossing(start[~on_frame], end[~on_frame])):
            cause = f"in {options.file}, the edges from lines {lines[pair[0]]} and {lines[pair[1]]} cross"
            fix = "Check the sides under `close`" if max(pair) >= len(pairs) else "List the vertices along the contour"
            raise OptionError("file", cause, f"{fix}, or set crossings = true.")

    def _frame_place(self, side: str, place: float) -> float:
        axis = int(side in ("bottom", "top"))
        if self.logarithmic[axis]:
            place = np.log10(place) if place > 0 else -np.inf
        return (place - self.origin[axis]) / self.size[axis]

    def _rings(self, vertices: Floats, lines: Ints) -> list[list[int]]:
        """The rows along each ring, and back to its first unless the frame is to close it."""
        points, rings = vertices.tolist(), [[0]]
        for row in range(1, len(points)):
            if points[row] == points[row - 1]:
                continue
            if len(rings[-1]) > 3 and points[rings[-1][0]] == points[rings[-1][-1]]:
                rings.append([])
            rings[-1].append(row)
        last, file = rings[-1], self.options.file
        if points[last[0]] == points[last[-1]] and len(last) > 3:
            return rings
        close, lengths = self.options.close, np.hypot(*np.diff(vertices[[*last, last[0]]], axis=0).T)
        if len(last) < 3 - isinstance(close, Frame) or (
            close is None and lengths[-1] > LONGEST_JOIN * lengths[:-1].max()
        ):
            cause = f"the contour in {file} is open: line {lines[last[-1]]} is far from line {lines[last[0]]}"
            fix = "If it ends at the frame of its plot, give those sides, as in close = { left = 600, bottom = 0 }."
            raise OptionError("close", cause, f'{fix} To join its ends, write close = "straight".')
        gaps = np.diff(lines[last]) > np.diff(lines[last]).min()
        if (inner := np.flatnonzero(gaps[2:-2])).size:
            cause = f"{file} may start a new ring at line {lines[last[inner[0] + 3]]}"
            raise OptionError("file", cause, "End each ring by repeating its first row, or delete the gap.")
        if not isinstance(close, Frame):
            last.append(last[0])
        return rings

    def outline(self) -> tuple[Floats, Floats]:
        return self.unscaled_lines(self.rings)

    def violation(self, *columns: Floats) -> Floats:
        with np.errstate(over="ignore"):
            x, y = (
                np.clip((self.scaled(axis, columns[axis]) - self.origin[axis]) / self.size[axis], -FAR / 2, FAR / 2)
                for axis in (0, 1)
            )
        distance = np.zeros(len(x))
        _distance(x, y, self.edges, self.on_frame, self.options.allow == "inside", distance)
        return distance


def _crossing(start: Floats, end: Floats) -> tuple[int, int] | None:
    """Two edges that cross, if any do."""

    def side(a: Floats, b: Floats, point: Floats) -> Floats:
        area = (b - a)[..., 0] * (point - a)[..., 1] - (b - a)[..., 1] * (point - a)[..., 0]
        return np.sign(area) * (np.abs(area) > 1e-15)

    (left, bottom), (right, top) = np.minimum(start, end).T.copy(), np.maximum(start, end).T.copy()
    for edge, (a, b) in enumerate(zip(start, end, strict=True)):
        near = np.flatnonzero((left < right[edge]) & (right > left[edge]) & (bottom < top[edge]) & (top > bottom[edge]))
        c, d = start[near], end[near]
        if (crossed := near[(side(a, b, c) * side(a, b, d) < 0) & (side(c, d, a) * side(c, d, b) < 0)]).size:
            return edge, int(crossed[0])
    return None


@compiled
def _distance(x: Floats, y: Floats, edges: Floats, on_frame: Bools, allow_inside: bool, out: Floats) -> None:
    """The distance to the nearest edge, which is positive on the wrong side by the even-odd rule.

    An excluded point is not led to the frame, since that is often the end of the box too.
    """
    for i in range(len(x)):
        inside, contour, frame = False, np.inf, np.inf
        for k in range(len(edges)):
            px, py, dx, dy = x[i] - edges[k, 0], y[i] - edges[k, 1], edges[k, 2], edges[k, 3]
            if (py < 0) != (edges[k, 4] > y[i]) and px < py * dx / dy:
                inside = not inside
            along = min(1.0, max(0.0, (px * dx + py * dy) / (dx * dx + dy * dy)))
            square = (px - along * dx) ** 2 + (py - along * dy) ** 2
            if on_frame[k]:
                frame = min(frame, square)
            else:
                contour = min(contour, square)
        nearest = contour if inside and not allow_inside else min(contour, frame)
        if nearest > _ON_EDGE**2:
            out[i] = -np.sqrt(nearest) if inside == allow_inside else np.sqrt(nearest)
