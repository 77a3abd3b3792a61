"""The nodes of one map at one scale.

Only those in and around the region exist. So, unlike the fixed cells of `archive`, they can resolve a region that is a
millionth of the box.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bsmscout.plugin import Floats, State, StateFields
from bsmscout_plugins.samplers.profile.coordinate import Coordinate
from bsmscout_plugins.samplers.profile.pool import CHI2, best_in_cells
from bsmscout_plugins.samplers.profile.settings import NEAR_NODE, STIFFNESS, Key

BLOCKERS = 3
"""The most constraints that a node names."""
FIELDS = StateFields("scale")


@dataclass(slots=True)
class Node:
    """The best result for one node."""

    score: float = math.inf
    row: Floats | None = None
    chi2: float = math.inf
    offset: float = math.inf
    """The point's distance from the node, in cells, along the axis where that is largest."""
    done: int = 0
    """The last pass that reached this score."""
    held: bool = False
    """Whether it is known to be a minimum: by freshly measured slopes, or because challenges agree with it."""
    agreed: int = 0
    """How many challenges have ended at this score."""
    busy: bool = False
    blockers: tuple[int, ...] = ()

    def inside(self, highest: float) -> bool:
        return self.chi2 <= highest and self.offset <= NEAR_NODE


class NodeGrid:
    """The nodes of a curve or a plane. Node i of an axis lies at i times its spacing."""

    def __init__(self, axes: Sequence[Coordinate], scale: Sequence[int]) -> None:
        self.axes, self.nodes = axes, dict[Key, Node]()
        self._set_scale(scale)

    def _set_scale(self, scale: Sequence[int]) -> None:
        self.scale = list(scale)
        self.spacing = [axis.spacing(each) for axis, each in zip(self.axes, scale, strict=True)]
        self._last = [axis.last(spacing) for axis, spacing in zip(self.axes, self.spacing, strict=True)]

    def cells(self, key: Key) -> Sequence[float]:
        """The size of this node's cell along each axis."""
        return self.spacing if len(self.axes) == 2 else [self.spacing[0] / 2 ** key[1]]

    def neighbours(self, key: Key) -> Iterator[Key]:
        for side, (axis, last) in enumerate(zip(self.axes, self._last, strict=True)):
            if len(self.axes) == 1 and key[1]:
                return
            index = key[side]
            for other in range(axis.steps) if axis.unordered else (index - 1, index + 1):
                if last is not None and axis.periodic:
                    other %= last + 1
                if other != index and (last is None or 0 <= other <= last):
                    yield (key[0], other) if side else (other, key[1])

    def offsets(self, key: Key, row: Floats) -> list[float]:
        """From the node to the point, in cells."""
        offsets = []
        for axis, index, cell in zip(self.axes, key, self.cells(key), strict=False):
            distance = row.item(axis.place) - index * cell
            offsets.append((distance - round(distance) if axis.periodic else distance) / cell)
        return offsets

    def put(self, key: Key, score: float, row: Floats) -> Node:
        node = self.nodes.get(key) or self.nodes.setdefault(key, Node())
        node.score, node.row, node.chi2 = score, row, row.item(CHI2)
        node.offset = max(map(abs, self.offsets(key, row)))
        return node

    def bin(self, rows: Floats, by_chi2: bool = False) -> Iterator[tuple[Key, float, Floats]]:
        """For each node with some of these rows in its cell: the lowest score, and its row."""
        at = rows[:, [axis.place for axis in self.axes]].T / np.array(self.spacing)[:, None]
        known = (np.abs(at) < 2**52).all(axis=0)
        rows, at = rows[known], at[:, known]
        cells = np.rint(at)
        for side, (axis, last) in enumerate(zip(self.axes, self._last, strict=True)):
            if last is not None and not axis.periodic:
                cells[side] = cells[side].clip(0, last)
        scores = rows[:, CHI2] + STIFFNESS * ((at - cells) ** 2).sum(axis=0)
        for side, (axis, last) in enumerate(zip(self.axes, self._last, strict=True)):
            if last is not None and axis.periodic:
                cells[side] %= last + 1
        best = best_in_cells(cells, rows[:, CHI2] if by_chi2 else scores)
        x, y = [*cells[:, best].astype(np.int64).tolist(), [0] * len(best)][:2]
        return zip(zip(x, y, strict=True), scores[best].tolist(), rows[best], strict=True)

    def counts(self, highest: float) -> list[int]:
        """How many places along each axis have a node in the region."""
        inside = [
            key for key, node in self.nodes.items() if node.inside(highest) and (len(self.axes) == 2 or not key[1])
        ]
        return [len({key[side] for key in inside}) for side in range(len(self.axes))]

    def state(self) -> State:
        nodes = self.nodes.values()
        marks = [
            (*key, n.done, n.held, n.busy, n.agreed, *(n.blockers + (-1,) * BLOCKERS)[:BLOCKERS])
            for key, n in self.nodes.items()
        ]
        rows = np.array([node.row for node in nodes if node.row is not None])
        scores = np.array([node.score for node in nodes])
        return FIELDS.write(self, marks=np.array(marks, dtype=np.int64), scores=scores, rows=rows)

    def restore(self, state: State) -> None:
        marks, scores, rows = FIELDS.read(self, state, "marks", "scores", "rows")
        self._set_scale(self.scale)
        self.nodes, rows = {}, iter(rows)
        for (x, y, done, held, busy, agreed, *blockers), score in zip(marks.tolist(), scores.tolist(), strict=True):
            blockers = tuple(each for each in blockers if each >= 0)
            self.nodes[x, y] = Node(done=done, held=bool(held), agreed=agreed, busy=bool(busy), blockers=blockers)
            if score < math.inf:
                self.put((x, y), score, next(rows))
