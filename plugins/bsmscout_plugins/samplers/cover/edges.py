"""The edge of the map: the empty cells that touch filled ones, and the evidence that each cannot be filled."""

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, State, StateFields
from bsmscout_plugins.samplers.archive import CELLS, Archive
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.causes import NAMED
from bsmscout_plugins.samplers.searches import draw

SQUARES = 10
"""Failures are also counted in so many squares along each axis, since neighbouring cells share their fate."""
CLOSED = 5.0
"""A closed cell is still tried, but so many times more rarely."""
FORGIVEN = 0.7
"""Each cell that is filled lowers the failures of its square by this factor."""
RECORD = 64
"""Holds and stalls are counted up to this."""
AROUND = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]).T
FIELDS = StateFields("square_failures", "overturned", "refits", "rim", "odds", "closed_share", "enough")
BY_CELL = ("failures", "holds", "stalls", "holder", "causes")


def touching(filled: Bools) -> Bools:
    """The empty cells beside a filled one, also by a corner. The last two axes are the plane."""
    wide = filled.copy()
    wide[..., 1:, :] |= filled[..., :-1, :]
    wide[..., :-1, :] |= filled[..., 1:, :]
    near = wide.copy()
    near[..., 1:] |= wide[..., :-1]
    near[..., :-1] |= wide[..., 1:]
    return near & ~filled


class Edges:
    """A climb that ends beside its goal is evidence: a hold if its slopes show what stops it, or else a stall."""

    def __init__(self, archive: Archive, judged: int) -> None:
        self.archive, self.judged, layers = archive, judged, len(archive.layers)
        self.failures, self.holds, self.stalls, self.holder = np.zeros((4, layers * CELLS**2), dtype=np.int32)
        """For each cell: the climbs that failed to fill it, their holds and stalls, and the last of those."""
        self.causes = np.zeros((layers * CELLS**2, NAMED), dtype=np.int16)
        """What blocks each cell, strongest first, as in `causes.py`."""
        self.square_failures = np.zeros(layers * SQUARES**2)
        self.overturned = np.zeros((2, layers, RECORD + 1), dtype=np.int64)
        """How many cells were filled after so many holds, and after so many stalls."""
        self.refits = archive.refits.copy()
        x, y = np.indices((CELLS, CELLS))[:, None] < archive.sizes.T[:, :, None, None]
        self.exists = x & y
        self.rim, self.odds = np.zeros(0, dtype=np.int64), np.zeros(0)
        """The cells of the edge at the last survey, and how much each deserves an attempt."""
        self.closed_share, self.enough = 0.0, self.needed()[0]
        """The share of those cells that were closed, and the holds that closed one."""

    def note_filled(self, cells: Ints) -> None:
        for layer in np.flatnonzero(self.refits != self.archive.refits).tolist():
            for array in (self.square_failures, *(getattr(self, name) for name in BY_CELL)):
                array.reshape(len(self.refits), -1)[layer] = 0
            self.refits[layer] = self.archive.refits[layer]
        for record, counts in zip(self.overturned, (self.holds, self.stalls), strict=True):
            np.add.at(record, (cells // CELLS**2, np.minimum(counts[cells], RECORD)), 1)
        np.multiply.at(self.square_failures, self.archive.square(cells, SQUARES), FORGIVEN)

    def note_failures(self, cells: Ints, held: Bools, stalled: Bools, climbs: Ints, causes: Ints) -> Bools:
        """Hear of climbs that missed their goals. Returns which of them are new evidence against an open cell."""
        np.add.at(self.failures, cells, 1)
        np.add.at(self.square_failures, self.archive.square(cells, SQUARES), 1)
        fresh = self.holder[cells] != climbs
        counted = (held | stalled) & fresh & ~self.closed(cells)[0]
        named = held | (stalled & (self.holds[cells] == 0))
        self.holds[cells[held & fresh]] += 1
        self.stalls[cells[stalled & fresh]] += 1
        self.holder[cells[named]], self.causes[cells[named]] = climbs[named], causes[named]
        return counted

    def needed(self) -> Ints:
        """Shape (2, layers): the holds, and the stalls, that close a cell.

        Climbs can end at a local limit. So a layer asks for twice as many as have often been overturned on it.
        """
        survived = np.cumsum(self.overturned[:, :, :0:-1], axis=2) > settings.OVERTURNED * self.archive.filled[:, None]
        return np.array([[settings.HOLDS], [settings.STALLS]]) + 2 * survived.sum(axis=2)

    def closed(self, cells: Ints) -> tuple[Bools, Bools]:
        """Which of these cells are closed, and which by holds alone."""
        holds, stalls = self.needed()[:, cells // CELLS**2]
        by_slopes = self.holds[cells] >= holds
        return by_slopes | (self.holds[cells] + self.stalls[cells] >= np.maximum(stalls, holds)), by_slopes

    def current_rim(self) -> Ints:
        return np.flatnonzero(touching(self.archive.grid()) & self.exists)

    def appeal(self, cells: Ints) -> Floats:
        """What filling each cell would be worth, lowered by the failures at it and around it."""
        around, needed = self.square_failures[self.archive.square(cells, SQUARES)], self.enough[cells // CELLS**2]
        failures = (1.0 + self.failures[cells]) * np.where(self.holds[cells] >= needed, CLOSED, 1)
        worth = self.archive.promise(cells)
        own = np.minimum(worth, self.archive.weights[cells // CELLS**2])
        return (own + (worth - own) / (1 + around)) / (failures * (1 + around) ** 0.25)

    def undecided(self, cells: Ints) -> Bools:
        """Which of these cells lay on the edge at the last survey, and still lack holds."""
        place = np.minimum(np.searchsorted(self.rim, cells), len(self.rim))
        return (np.append(self.rim, -1)[place] == cells) & (self.holds[cells] < self.enough[cells // CELLS**2])

    def survey(self) -> None:
        self.rim = self.current_rim()
        closed = self.closed(self.rim)[0]
        self.enough = self.needed()[0]
        self.odds = self.appeal(self.rim) / np.where(closed, CLOSED, 1)
        judged = closed[self.rim < self.judged * CELLS**2]
        self.closed_share = float(judged.mean()) if len(judged) else float(self.archive.filled.any())

    def neighbours(self, rng: np.random.Generator, cells: Ints, reach: Floats, count: int) -> Ints:
        """Shape (count, len(cells)): random blocks within so many blocks of each cell."""
        side, blocks = self.archive.side, self.archive.block(cells)
        offsets = np.rint((2 * rng.random((2, count, len(cells))) - 1) * (reach + 0.5)).astype(np.int64)
        x, y = np.minimum(np.maximum(np.array([blocks // side % side, blocks % side])[:, None] + offsets, 0), side - 1)
        return (blocks // side**2 * side + x) * side + y

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Ints, Ints]:
        """Cells of the edge to aim at, and for each a block nearby with a valid point. Where all is full, any block."""
        archive = self.archive
        if not len(self.rim):
            blocks = rng.choice(np.flatnonzero(archive.distance == 0), count)
            return blocks // archive.side**2 * CELLS**2, blocks
        cells = self.rim[draw(rng, self.odds, count)]
        # A cell that has resisted its neighbours is approached from further away, by another branch of the region.
        reach = 1 + rng.random(count) * np.minimum(self.failures[cells], 10)
        x, y = (np.array([cells // CELLS % CELLS, cells % CELLS])[:, None] + AROUND[:, :, None]).clip(0, CELLS - 1)
        beside = archive.block((cells // CELLS**2 * CELLS + x) * CELLS + y)
        blocks = np.concatenate([self.neighbours(rng, cells, reach, 3), beside])
        blocks = blocks[(archive.distance[blocks] == 0).argmax(axis=0), np.arange(count)]
        if (lost := archive.distance[blocks] > 0).any():  # a change of an axis can leave a block without its point
            blocks[lost] = rng.choice(np.flatnonzero(archive.distance == 0), int(lost.sum()))
        return cells, blocks

    def state(self) -> State:
        cells = np.flatnonzero(self.failures)
        return FIELDS.write(self, cells=cells, **{name: getattr(self, name)[cells] for name in BY_CELL})

    def restore(self, state: State) -> None:
        cells, *arrays = FIELDS.read(self, state, "cells", *BY_CELL)
        for name, array in zip(BY_CELL, arrays, strict=True):
            getattr(self, name)[cells] = array
