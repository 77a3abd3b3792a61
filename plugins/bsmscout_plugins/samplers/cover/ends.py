"""The ends of each column's range: the lowest and the highest valid point, and the evidence that each is a limit."""

from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import Bools, Feedback, Floats, Interval, Ints, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.archive import CELLS, Binning
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.causes import BOX, FIRST_BOUND
from bsmscout_plugins.samplers.cover.holders import Holders
from bsmscout_plugins.samplers.solver import Quantities, Results

ASKED, CLOSED, UNTRIED = 10.0, 0.1, 0.02
"""An end of `extremes`, and a closed one, have these odds of a climb. They fall as 1 / sqrt(UNTRIED + its tries)."""
FIELDS = StateFields(
    "value", "plain", "tested", "stopped", "point", "unit", "holds", "stalls", "tries", "holders", "began", "latest"
)


class Ends:
    """End 2 a is the low end of axis a of the binning, and end 2 a + 1 its high end."""

    def __init__(
        self, binning: Binning, extremes: Sequence[str], context: SamplerContext, quantities: Quantities
    ) -> None:
        self.binning, count = binning, 2 * len(binning.axes)
        self.axis, self.sign = np.arange(count) // 2, np.resize([-1.0, 1.0], count)
        place = {axis.name: place for place, axis in enumerate(binning.axes)}  # of two axes, the later one is finer
        self.asked = np.isin(self.axis, [place[name] for name in extremes])
        self.shown = self.asked | (~binning.discrete[self.axis] & np.isin(self.axis, list(place.values())))
        self.value = np.full(count, -np.inf)
        """The best value times `sign`."""
        self.plain, self.tested, self.stopped = np.full((3, count), np.nan)
        """Its plain coordinate: now, when the evidence began, and when a climb towards it last ended."""
        self.point, self.unit = np.full(count, -1), np.zeros((count, context.dimension))
        self.holds, self.stalls, self.tries = np.zeros((3, count), dtype=np.int64)
        """Since then: the climbs that were held there, that stalled there, and that ended anywhere."""
        self.began, self.latest = np.zeros(count, dtype=np.int64), 0
        """The point with which the evidence began, and the latest of all."""
        self.holders = Holders(count, context, quantities)
        self.near_bound, self.bound = np.full(count, np.inf), np.zeros(count, dtype=np.int64)
        """For an interval on the column itself: the value times `sign` that counts as its limit, and its cause."""
        for row, bound in enumerate(context.bounds[k] for k in quantities.places):
            if isinstance(bound.constraint, Interval) and bound.on[0] in place:
                low, high = bound.constraint.low, bound.constraint.high
                for end, limit in enumerate((-low, high), 2 * place[bound.on[0]]):
                    if (near := limit - settings.AT_BOUND * min(abs(limit), high - low)) < self.near_bound[end]:
                        self.near_bound[end], self.bound[end] = near, FIRST_BOUND + row

    def positions(self, plain: Floats) -> Floats:
        return self.binning.positions(plain[:, None], self.axis)[:, 0]

    def record(self, feedback: Feedback, results: Results, plain: Floats) -> Floats:
        """Hear of points. Returns the cells by which each has moved the ends."""
        self.latest = int(feedback.point.max(initial=self.latest))
        if not len(valid := np.flatnonzero(results.valid)):
            return np.zeros(plain.shape[1])
        columns = [feedback.columns[axis.name or self.binning.axes[0].name] for axis in self.binning.axes]
        values = np.array(columns, dtype=float)[:, valid][self.axis] * self.sign[:, None]
        values[~np.isfinite(values)] = -np.inf
        best = values.argmax(axis=1)
        values, rows = values[np.arange(len(best)), best], valid[best]
        if not (better := values > self.value).any():
            return np.zeros(plain.shape[1])
        self.value[better], self.point[better] = values[better], feedback.point[rows[better]]
        self.plain[better], self.unit[better] = plain[self.axis[better], rows[better]], feedback.unit[rows[better]]
        self.holders.values[better] = results.values[rows[better], : self.holders.bounds]
        cells = np.abs(self.positions(self.plain) - self.positions(self.tested))
        moved = better & ~(cells <= 2 * settings.TOLERANCE)
        self.tested[moved], self.began[moved] = self.plain[moved], self.point[moved]
        self.holds[moved] = self.stalls[moved] = self.tries[moved] = 0
        return np.bincount(rows[moved], np.nan_to_num(cells[moved]).clip(max=CELLS), plain.shape[1]).astype(float)

    def beyond(self, positions: Floats) -> Floats:
        """The cells by which valid points at these positions, of shape (axes, n), would move the ends."""
        cells = (positions[self.axis] - self.positions(self.plain)[:, None]) * self.sign[:, None]
        return np.nan_to_num(cells[self._followed()]).clip(0, CELLS).sum(axis=0)

    def note_failures(self, ends: Ints, positions: Floats, held: Bools, stalled: Bools) -> Bools:
        """Hear of climbs that ended at these positions. Returns which of them are at the best point known."""
        there = np.abs(positions - self.positions(self.plain)[ends]) <= settings.TOLERANCE
        np.add.at(self.tries, ends, 1)
        self.stopped[ends] = self.plain[ends]
        np.add.at(self.holds, ends, held & there)
        np.add.at(self.stalls, ends, stalled & there)
        return there

    def at_box(self) -> Bools:
        """Which ends are those of a parameter that reaches the end of its range."""
        room = np.where(self.sign > 0, 1 - self.plain, self.plain)
        steps = np.array([axis.steps for axis in self.binning.axes])[self.axis]
        return (self.binning.dimensions[self.axis] >= 0) & (room <= np.where(steps, 1 / np.maximum(steps, 1), 1e-9))

    def certain(self) -> Bools:
        """Which ends cannot move, whatever the model does: they lie at the box, or at a bound on the column itself."""
        return self.at_box() | (self.value >= self.near_bound)

    def closed(self) -> Bools:
        """Climbs also stall on a narrow ridge that still rises. So stalls close only an end that has long stood."""
        stood = self.began <= (1 - 2 * settings.RECENT) * self.latest
        evidence = (self.holds > 0) | ((self.stalls >= settings.STALLS) & stood)
        return self.certain() | (evidence & (self.tries >= settings.END_TRIES))

    def causes(self, end: int) -> list[int]:
        """What holds an end; nothing while it is open."""
        if self.certain()[end]:
            return [BOX if self.at_box()[end] else int(self.bound[end])]
        return self.holders.causes(end, self.unit[end]) if self.closed()[end] else []

    def tolerance(self, end: int) -> float:
        """In the column's own values: a gain beyond this end for which a climb would not have gone on."""
        if self.certain()[end]:
            return 0.0
        at = self.positions(self.plain)[end] + np.array([0, self.sign[end] * settings.TOLERANCE])
        return float(np.nan_to_num(np.ptp(self.binning.values(self.axis[end], at))))

    def _followed(self) -> Bools:
        """An end beyond the range of its axis is followed only if it was asked for. No climb moves a discrete one."""
        within = np.abs(self.positions(self.plain) - 0.5 * self.binning.sizes[self.axis]) < CELLS / 2
        return (
            (self.shown & ~self.binning.discrete[self.axis])
            & (self.point >= 0)
            & ~self.certain()
            & (self.asked | within)
            & np.isfinite(self.plain)
        )

    def untried(self) -> Bools:
        """Which ends have stopped no climb since they last moved far."""
        return self._followed() & ~(np.abs(self.positions(self.plain) - self.positions(self.stopped)) < settings.RETRY)

    def pending(self) -> Bools:
        """Which ends are open, and have not yet had far more climbs than closing takes."""
        return self._followed() & ~self.closed() & (self.tries < 4 * settings.END_TRIES)

    def odds(self) -> Floats:
        """How much each end deserves a climb."""
        return (
            self._followed()
            * np.where(self.asked, ASKED, 1.0)
            * np.where(self.closed(), CLOSED, 1.0)
            / np.sqrt(UNTRIED + self.tries)
        )

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
