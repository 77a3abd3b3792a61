"""What the report keeps of one scan's valid points: their extremes, and a sample of bounded size."""

from collections import defaultdict
from typing import Any

import numpy as np

from bsmscout.metrics.cells import extent
from bsmscout.metrics.spread import scrambled
from bsmscout.plugin import Columns, Floats, Ints
from bsmscout.report.limits import limits_of
from bsmscout.result import Result

Ends = tuple[float, float]
NOTHING: Ends = (np.inf, -np.inf)
_SAMPLE_ROWS, _SAMPLE_CELLS = 200_000, 8_000_000


def look_up(point: Ints, points: Ints, values: Floats) -> Floats:
    """The value of each point in a sorted list of them; NaN for one that is not there."""
    if not len(points):
        return np.full(len(point), np.nan)
    place = np.minimum(np.searchsorted(points, point), len(points) - 1)
    return np.where(points[place] == point, values[place], np.nan)


def _stretch(ends: dict[str, Ends], gaps: dict[str, Ends], block: Columns, centre: float) -> None:
    """Move the outer ends, and those on either side of the centre, to take in a block."""
    for name in ends.keys() & block.keys():
        ends[name] = extent(block[name].astype(float, copy=False), ends[name])
    for name in gaps.keys() & block.keys():
        values, (below, above) = block[name], gaps[name]
        gaps[name] = values[values < centre].max(initial=below), values[values >= centre].min(initial=above)


class Survey:
    """Every column of a scan's valid points, in brief."""

    def __init__(self, result: Result, name: str) -> None:
        self.result, self.name = result, name
        self.summary: dict[str, Any] = result.summary
        self.sampler = str(result.manifest["sampler"]["use"])
        self.limits = limits_of(result)
        self.valid = 0
        self.ends: dict[str, Ends] = dict.fromkeys(result.axes, NOTHING)
        """The least and the greatest value of each column."""
        self.cube: dict[str, Ends] = dict.fromkeys(result.parameters, NOTHING)
        """The same for the parameters, in the unit cube."""
        self.gaps: dict[str, Ends] = {
            name: (-np.inf, np.inf)
            for name in result.parameters
            if result.manifest["parameters"][name].get("map") in ("signed", "signed-log")
        }
        """For a parameter of either sign: the value nearest to zero on each side."""
        self.cube_gaps = dict(self.gaps)
        self.fair = bool(self.summary["unbiased"])
        """Whether `sample` and `weights` follow the box's own measure, and not the sampler's habits."""

        uniform, expected = None, self.summary["counts"]["valid"]
        if result.has_sample and len(chosen := result.sample(["point"])):
            uniform = chosen["point"].to_numpy(), chosen["weight"].to_numpy()
            self.fair, expected = True, len(chosen)
        share = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(self.ends)) / max(expected, 1)
        parts = defaultdict(list)
        weights = [np.empty(0)]
        for block in result.blocks(["point", *self.ends], status="valid"):
            self.valid += len(block["point"])
            _stretch(self.ends, self.gaps, block, 0.0)
            weight = np.ones(len(block["point"])) if uniform is None else look_up(block["point"], *uniform)
            rows = np.flatnonzero((scrambled(block["point"]) < share) & (weight > 0))
            weights.append(weight[rows])
            for column in self.ends:
                parts[column].append(block[column][rows])
        self.sample: dict[str, Floats] = {
            name: np.concatenate([np.empty(0), *parts.pop(name, ())]) for name in self.ends
        }
        self.weights = np.concatenate(weights)
        self._place_in_cube()

    def _place_in_cube(self) -> None:
        """A map keeps the ends as ends. A box that moves, or that [axes] hides, needs every point."""
        axes = self.result.axes
        fixed = [name for name in self.cube if axes[name].dimension is not None and axes[name].range is not None]
        for name in fixed if self.valid else ():
            ends = np.array([*self.ends[name], *self.gaps.get(name, ())])
            _stretch(self.cube, self.cube_gaps, {name: axes[name].coordinates(ends[np.isfinite(ends)])}, 0.5)
        if others := [name for name in self.cube if name not in fixed]:
            for block in self.result.coordinates(others, in_box=True):
                _stretch(self.cube, self.cube_gaps, block, 0.5)

    def varies(self, name: str) -> bool:
        return name in self.ends and self.ends[name][0] < self.ends[name][1]
