"""Comparing two evaluations of one point, and telling noise from a fault."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bsmscout.engine.absent_outputs import judging_columns
from bsmscout.engine.batch import Batch
from bsmscout.manifest.plan import Model
from bsmscout.plugin import Bools, Floats, Ints, State, Status, decode_text
from bsmscout.status import STATUS_NAMES
from bsmscout.wording import assignments

TOLERANCE = 1e-5
"""It is relative. Another processor, or a solver that starts from its last solution, may change later digits."""
FLOOR = 1e-9
"""The difference that cancellation may leave in a small value, as a share of its column's typical size."""
ENTRY = 1e-4
"""The least typical size of an entry, as a share of its array's largest. With `FLOOR`, that is 500 roundings."""
NOISE_REACH = 8.0
"""A noisy value may be this many of its standard deviations off, or this many times the range of its repeats."""
REPEATS = 5
"""Evaluations that measure a point's noise."""
_NUDGES = 1 + 1e-13 * np.array([2, -1, 3, -3, 1])
"""Factors for the parameters of the repeats. An output that is nothing but rounding then shows as noise."""
STATUS = "status"


@dataclass
class PointResult:
    """One evaluation of one point."""

    values: Floats
    """Its stored columns."""
    status: int
    skipped: int
    reason: str

    @classmethod
    def of(cls, batch: Batch, row: int, model: Model) -> "PointResult":
        values = batch.matrix[: len(model.columns), row].copy()
        return cls(values, int(batch.status[row]), int(batch.skipped[row]), batch.reason(row))

    def parameters(self, model: Model) -> dict[str, float]:
        return {name: self.values[model.rows[name]] for name in model.box.names}

    @property
    def failed(self) -> bool:
        return self.status == Status.FAILED

    @property
    def ending(self) -> int:
        """Whether the point was judged, was unphysical or failed. Valid and excluded count as the same."""
        return max(self.status, Status.EXCLUDED)


class Comparison:
    """Compares the calculators' outputs within their tolerances, and learns how noisy each is."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.stages = {stage.name: stage for stage in model.stages if stage.table.core.verify is not False}
        self.stage_of = {name: stage.name for stage in self.stages.values() for name in stage.interface.provides}
        self.names = list(self.stage_of)
        self._rows = np.array([model.rows[name] for name in self.names], dtype=np.int64)
        given = [self.stages[stage].table.core.verify for stage in self.stage_of.values()]
        self._tolerance = np.array([TOLERANCE if each is True else each for each in given], dtype=float)
        self._tolerance[[model.stored[name] is str for name in self.names]] = 0.0
        phases = {name for output in model.outputs if output.kind == "complex" for name in output.columns[1::2]}
        self._phases = np.flatnonzero(self._among(phases))
        """The places of the phases. The size of each complex number is in the place before."""
        self._judging = self._among(judging_columns(model))
        self._floor = np.zeros(len(self.names))
        self.noise = np.zeros((3, len(self.names)))
        """For each noisy column: the number of estimates, and their sums of absolute and of relative variance."""

    def _among(self, columns: Collection[str]) -> Bools:
        return np.array([name in columns for name in self.names], dtype=bool)

    def set_scale(self, samples: Sequence[PointResult]) -> None:
        sizes = np.abs([sample.values[self._rows] for sample in samples])
        known = np.isfinite(sizes).sum(axis=0)
        middle = np.take_along_axis(np.sort(sizes, axis=0), np.maximum(known - 1, 0)[None] // 2, axis=0)[0]
        typical = np.where(known, middle, 0.0)
        for output in self.model.outputs:  # an entry that should vanish has the rounding of the array's largest
            entries = self._among(set(output.columns[:: 2 if output.kind == "complex" else 1]))
            typical[entries] = (
                0.0
                if output.kind == "text"
                else np.maximum(typical[entries], ENTRY * typical[entries].max(initial=0.0))
            )
        self._floor = FLOOR * typical

    def _apart(self, first: Floats, second: Floats) -> Bools:
        with np.errstate(all="ignore"):
            close = abs(first - second) <= self._tolerance * abs(second) + self._floor
            if len(phases := self._phases):  # -pi is next to pi, and the phase of a vanishing number is arbitrary
                size, chord = second[..., phases - 1], 2 * abs(np.sin((first - second)[..., phases] / 2))
                close[..., phases] = size * chord <= self._tolerance[phases] * size + self._floor[phases - 1]
        return ~((close & np.isfinite(second)) | (first == second) | (np.isnan(first) & np.isnan(second)))

    def differing(self, first: PointResult, second: PointResult) -> list[str]:
        """The outputs that differ by more than their tolerance and their known noise, in the order of the stages."""
        if first.ending != second.ending:
            return [STATUS]
        a, b = first.values[self._rows], second.values[self._rows]
        apart = self._apart(a, b)
        if first.skipped or second.skipped:  # noise may tip a gate, and a recast keeps values behind a new gate
            apart &= ~(np.isnan(a) | np.isnan(b))
        if (noisy := self.noise[0] > 0).any():
            with np.errstate(all="ignore"):
                absolute, relative = NOISE_REACH * np.sqrt(self.noise[1:] / self.noise[0])
                usual = noisy & (~self._judging | (abs(a - b) <= np.maximum(absolute, relative * abs(b))))
            self._add_noise(usual, np.array([a, b]))
            apart &= ~usual
        return [self.names[place] for place in np.flatnonzero(apart)]

    def differing_rows(self, first: Batch, second: Batch) -> Ints:
        """Of the same points in two batches. Failures and noisy outputs are left out."""
        a, b = first.matrix[self._rows].T, second.matrix[self._rows].T
        gated = ((first.skipped > 0) | (second.skipped > 0))[:, None] & (np.isnan(a) | np.isnan(b))
        apart = (self._apart(a, b) & ~gated & (self.noise[0] == 0)).any(axis=1)
        endings = np.maximum([first.status, second.status], Status.EXCLUDED.value)
        apart = np.where(endings[0] == endings[1], apart, not self.noise[0].any())
        return np.flatnonzero(apart & (endings != Status.FAILED.value).all(axis=0))

    def _add_noise(self, columns: Bools, values: Floats) -> None:
        with np.errstate(all="ignore"):
            variance = values.var(axis=0, ddof=1)
            estimate = np.array([np.ones_like(variance), variance, variance / (values**2).mean(axis=0)])
        self.noise += np.where(columns & np.isfinite(estimate).all(axis=0), estimate, 0.0)

    def is_noisy(self, first: PointResult, second: PointResult) -> bool:
        """Whether two evaluations in fresh processes differ."""
        return first.ending != second.ending or bool(
            self._apart(first.values[self._rows], second.values[self._rows]).any()
        )

    def unexplained(
        self, suspect: PointResult, fresh: Sequence[PointResult], repeats: Sequence[PointResult]
    ) -> list[str]:
        """Where the suspect differs from the first of `fresh` by more than noise, which is recorded.

        Each of `fresh` was alone in a new process. The `repeats` followed each other in one process, at parameters
        that differ by rounding. They show noise from a seeded generator, and outputs that are nothing but rounding.
        """
        reference = fresh[0]
        if not (names := self.differing(suspect, reference)):
            return []
        if names == [STATUS]:
            varies = self.noise[0].any() or any(self.is_noisy(each, reference) for each in fresh)
            return [] if varies or any(each.ending == suspect.ending for each in repeats) else names
        alone, series = (
            np.array([each.values[self._rows] for each in group if each.ending == reference.ending]).reshape(
                -1, len(self.names)
            )
            for group in (fresh, repeats)
        )
        value, both = suspect.values[self._rows], np.concatenate([alone, series])
        whole = (np.round(both) == both).all(axis=0) & (np.round(value) == value)
        random = np.any([self._apart(each, alone[0]) for each in alone], axis=0)
        with np.errstate(all="ignore"):
            steps = np.diff(series, axis=0)
            levels = 1 + sum(
                self._apart(*pair) for pair in zip(np.sort(series, 0)[1:], np.sort(series, 0), strict=False)
            )
            # State that earlier points leave behind grows steadily, settles, or flips between two values.
            irregular = (steps > 0).any(axis=0) & (steps < 0).any(axis=0) & (levels >= 3 - whole)
            spread = np.where(random, np.ptp(both, axis=0), np.ptp(series, axis=0) if len(series) else 0.0)
            within = abs(value - alone[0]) <= NOISE_REACH * spread
        noise = (random & (within | ~self._judging | np.isnan(spread))) | (irregular & within)
        self._add_noise(noise, both)
        noise |= (whole | np.isnan(value - alone[0])) & (
            noise | (self.noise[0] > 0)
        ).any()  # a flag or a count follows it
        return [name for name in names if not noise[self.names.index(name)]]

    def nudged(self, names: Sequence[str], values: Floats, repeat: int) -> Floats:
        """The inputs of one of the `REPEATS`, with shape (len(names), 1). Choices, constants and whole numbers stay."""
        exact = np.array([[name in self.model.box.discrete] for name in names]) | (values == np.round(values))
        return np.where(exact, values, values * _NUDGES[repeat])

    def contrast(
        self, column: str, first: PointResult, second: PointResult, point: Mapping[str, float]
    ) -> tuple[str, ...]:
        """For a message: the calculator at fault, the words "At POINT, its output NAME", and the two values."""
        what = "the point" if column == STATUS else f"its output {column}"
        where = assignments({name: self._show(name, value) for name, value in point.items()})
        shown = (
            STATUS_NAMES[each.status] + f" ({each.reason})" * bool(each.reason)
            if column == STATUS
            else self._show(column, each.values[self.model.rows[column]])
            for each in (first, second)
        )
        return self._stage_behind(column, first, second), f"At {where}, {what}", *shown

    def _stage_behind(self, column: str, first: PointResult, second: PointResult) -> str:
        if column != STATUS:
            return self.stage_of[column]
        named = (sample.reason.partition(":")[0] for sample in (first, second))
        apart = np.flatnonzero(self._apart(first.values[self._rows], second.values[self._rows]))
        first_apart = self.stage_of[self.names[apart[0]]] if len(apart) else next(iter(self.stages))
        return next((name for name in named if name in self.stages), first_apart)

    def _show(self, column: str, value: float) -> str:
        with suppress(KeyError):  # a text from before a resume may be known by its code alone
            return repr(decode_text(value)) if self.model.stored.get(column) is str else f"{value:.9g}"
        return "another text"

    def summary(self) -> State:
        """The standard deviation of each noisy output, as it is and relative to the value."""
        return {
            name: {"absolute": float(np.sqrt(absolute / count)), "relative": float(np.sqrt(relative / count))}
            for name, (count, absolute, relative) in zip(self.names, self.noise.T, strict=True)
            if count
        }
