"""The inside or the outside of a contour."""

from itertools import pairwise
from typing import Literal

import numpy as np

from bsmscout.plugin import Floats, Ints, OptionError, compiled
from bsmscout_plugins.constraints.tabulated import Tabulated, TabulatedOptions

MAX_VERTICES = 10_000
_ON_EDGE = 1e-12


class RegionOptions(TabulatedOptions):
    allow: Literal["inside", "outside"]
    """The side of the contour that passes. The contour itself passes too."""
    crossings: bool = False
    """Accept a contour that crosses itself, which is more often a sign of sorted or shuffled rows."""


class Region(Tabulated):
    """A point inside or outside a polygon. The violation is the distance to it, in units of its width and height.

    A ring ends where it returns to its first vertex, and further rings are islands or holes.
    """

    options_model = RegionOptions

    def __init__(self, options: RegionOptions) -> None:
        super().__init__(options)
        x, y, lines = self.read()
        if not 3 <= len(x) <= MAX_VERTICES:
            raise OptionError("file", f"expected 3 to {MAX_VERTICES:,} vertices in {options.file}, found {len(x):,}")
        vertices = np.stack([x, y], axis=1)
        if np.linalg.matrix_rank((vertices - vertices[0]) / np.maximum(np.ptp(vertices, axis=0), 5e-324)) < 2:
            raise OptionError("file", f"the vertices in {options.file} lie on one line, and enclose nothing")
        self.origin, self.size = vertices.min(axis=0), np.ptp(vertices, axis=0)
        vertices = (vertices - self.origin) / self.size
        rings = self._rings(vertices, lines)
        self.rings = [(x[ring], y[ring]) for ring in rings]
        start, end = np.array([edge for ring in rings for edge in pairwise(ring)]).T
        self.edges = np.hstack([vertices[start], vertices[end] - vertices[start], vertices[end, 1:]])
        if not options.crossings and (pair := _crossing(vertices[start], vertices[end])):
            first, second = lines[start[list(pair)]]
            cause = f"in {options.file}, the edges from lines {first} and {second} cross"
            raise OptionError("file", cause, "List the vertices in order along the contour, or set crossings = true.")

    def _rings(self, vertices: Floats, lines: Ints) -> list[list[int]]:
        """The rows along each ring, and back to its first."""
        points, rings = vertices.tolist(), [[0]]
        for row in range(1, len(points)):
            if points[row] == points[row - 1]:
                continue
            if len(rings[-1]) > 3 and points[rings[-1][0]] == points[rings[-1][-1]]:
                rings.append([])
            rings[-1].append(row)
        last, file = rings[-1], self.options.file
        if points[last[0]] != points[last[-1]] or len(last) < 4:
            lengths = np.hypot(*np.diff(vertices[[*last, last[0]]], axis=0).T)
            fix = "End each ring by repeating its first row, after any corners that it needs."
            if len(last) < 3 or lengths[-1] > 3 * lengths[:-1].max():
                cause = f"the contour in {file} is open: line {lines[last[-1]]} is far from line {lines[last[0]]}"
                raise OptionError("file", cause, fix)
            gaps = np.diff(lines[last]) > np.diff(lines[last]).min()
            if (inner := np.flatnonzero(gaps[2:-2])).size:
                raise OptionError("file", f"{file} may start a new ring at line {lines[last[inner[0] + 3]]}", fix)
            last.append(last[0])
        return rings

    def outline(self) -> tuple[Floats, Floats]:
        x, y = np.hstack([part for ring in self.rings for part in (self.unscaled_line(*ring), [[np.nan], [np.nan]])])
        return x, y

    def violation(self, *columns: Floats) -> Floats:
        with np.errstate(over="ignore"):
            x, y = (
                np.clip((self.scaled(axis, columns[axis]) - self.origin[axis]) / self.size[axis], -1e100, 1e100)
                for axis in (0, 1)
            )
        distance = np.zeros(len(x))
        _distance(x, y, self.edges, self.options.allow == "inside", distance)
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
def _distance(x: Floats, y: Floats, edges: Floats, allow_inside: bool, out: Floats) -> None:
    """For each point on the wrong side by the even-odd rule, its distance to the nearest edge."""
    for i in range(len(x)):
        inside = False
        for k in range(len(edges)):
            x0, y0, dx, dy, y1 = edges[k, 0], edges[k, 1], edges[k, 2], edges[k, 3], edges[k, 4]
            if (y0 > y[i]) != (y1 > y[i]) and x[i] < x0 + (y[i] - y0) * dx / dy:
                inside = not inside
        if inside == allow_inside:
            continue
        nearest = np.inf
        for k in range(len(edges)):
            px, py, dx, dy = x[i] - edges[k, 0], y[i] - edges[k, 1], edges[k, 2], edges[k, 3]
            along = min(1.0, max(0.0, (px * dx + py * dy) / (dx * dx + dy * dy)))
            nearest = min(nearest, (px - along * dx) ** 2 + (py - along * dy) ** 2)
        if nearest > _ON_EDGE**2:
            out[i] = np.sqrt(nearest)
