"""The scans of one report, seen on common scales."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bsmscout.errors import InputError, suggest
from bsmscout.metrics.cells import MAX_PLANES, Plane
from bsmscout.plugin import Floats
from bsmscout.report.ranges import bounds_by_column
from bsmscout.report.scale import Scale, choose
from bsmscout.report.survey import Survey
from bsmscout.result import Result

MAX_SCANS = 16


def _names(folders: Sequence[Path]) -> list[str]:
    """The shortest ends of the paths that tell them apart."""
    paths = [folder.resolve() for folder in folders]
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        if len(set(names := ["/".join(path.parts[-depth:]) for path in paths])) == len(paths):
            return names
    raise InputError("a scan folder is given twice")


class Study:
    def __init__(self, results: Sequence[Result], planes: Sequence[Plane]) -> None:
        if not 1 <= len(results) <= MAX_SCANS or len(planes) > MAX_PLANES:
            raise InputError(f"a report takes 1 to {MAX_SCANS} scans and up to {MAX_PLANES} planes")
        self.axes = {name: axis for result in reversed(results) for name, axis in result.axes.items()}
        for plane in planes:
            for name in plane:
                if name not in self.axes:
                    raise InputError(f"there is no column '{name}' for a plane. {suggest(name, self.axes)}")
            if not any(set(plane) <= set(result.axes) for result in results):
                raise InputError(f"no scan has both {plane[0]} and {plane[1]}")
        self.surveys = list(map(Survey, results, _names([result.folder for result in results])))
        self.parameters = list(dict.fromkeys(name for result in results for name in result.parameters))
        self.bounds = {name: text for s in reversed(self.surveys) for name, text in bounds_by_column(s).items()}
        named = planes or [plane for result in results for plane in result.planes]
        self.planes = list(dict.fromkeys(named or self._own_planes()))[:MAX_PLANES]
        self._scales: dict[str, Scale] = {}

    def _own_planes(self) -> list[Plane]:
        """Where none is named: each scan's defaults, and a lone parameter against a few other columns."""
        planes: dict[frozenset[str], Plane] = {}
        for plane in [*(plane for survey in self.surveys for plane in survey.result.default_planes), *self._lone()]:
            planes.setdefault(frozenset(plane), plane)
        return list(planes.values())

    def _lone(self) -> list[Plane]:
        first, *more = self.surveys[0].result.parameters
        others = [name for name in [*self.bounds, *self.axes] if name != first and self.surveys[0].varies(name)]
        return [] if more else [(first, other) for other in dict.fromkeys(others)][:3]

    def having(self, *names: str) -> list[tuple[int, Survey]]:
        """The scans with these columns, each after its place in the report."""
        return [(place, s) for place, s in enumerate(self.surveys) if all(name in s.ends for name in names)]

    def scale(self, name: str) -> Scale:
        if name not in self._scales:
            surveys = [survey for _, survey in self.having(name)]
            ends = min(s.ends[name][0] for s in surveys), max(s.ends[name][1] for s in surveys)
            sample = np.concatenate([s.sample[name][:: len(s.weights) // 5000 + 1] for s in surveys])
            axes = [s.result.axes[name] for s in surveys]
            self._scales[name] = choose(axes, ends, sample)
        return self._scales[name]

    def histogram(self, survey: Survey, name: str, count: int) -> Floats:
        """The share of a scan's valid points in each bin of the column's scale."""
        shares = np.bincount(self.scale(name).bins(survey.sample[name], count) + 1, survey.weights, count + 1)
        return shares[1:] / (shares.sum() or 1.0)

    @property
    def bins(self) -> int:
        """As many as the sparsest sample can fill."""
        least = min((len(survey.weights) for survey in self.surveys if survey.valid), default=0)
        return int(np.clip(2 * least ** (1 / 3), 10, 48))
