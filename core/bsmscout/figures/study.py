"""Several scans, seen on common scales."""

from collections.abc import Sequence

import numpy as np

from bsmscout.errors import InputError
from bsmscout.figures.scale import MOST_STEPS, Scale, choose, suited_to_cells
from bsmscout.figures.survey import Survey
from bsmscout.plugin import Floats
from bsmscout.text_codes import decode_text

_FILLED = 0.6
"""A fit or a posterior that fills less than this share of its box is shown close up."""


class Study:
    """The scans of one figure or report, each as a `Survey`. It gives each column one scale for all of them."""

    def __init__(self, surveys: Sequence[Survey]) -> None:
        self.surveys = surveys
        self.axes = {name: axis for survey in reversed(surveys) for name, axis in survey.axes.items()}
        self._scales: dict[tuple[str, bool, bool], Scale] = {}

    def having(self, *names: str) -> list[tuple[int, Survey]]:
        """The scans with these columns, each after its place."""
        return [(place, s) for place, s in enumerate(self.surveys) if all(name in s.ends for name in names)]

    def texts(self, name: str) -> list[float]:
        """The codes that a text column takes, in the order of their texts."""
        codes = {code for _, survey in self.having(name) for code in survey.texts.get(name, ())}
        return sorted(codes, key=lambda code: decode_text(code) or "")

    def scale(self, name: str, kind: str = "points") -> Scale:
        """For this kind of figure. "contours" and "profile" show only where a fit or a posterior is likely."""
        likely, of_cells = kind in ("contours", "profile"), kind in ("contours", "profile", "exclusion")
        if (key := (name, likely, of_cells)) not in self._scales:
            surveys = [survey for _, survey in self.having(name)]
            if len(texts := self.texts(name)) > MOST_STEPS and not self.axes[name].choices:
                raise InputError(f"{name} has more than {MOST_STEPS} different texts, which is too many for an axis")
            each = [s.likely(name) if likely else (s.ends[name], s.sample[name]) for s in surveys]
            ends = min(low for (low, _), _ in each), max(high for (_, high), _ in each)
            sample = np.concatenate([sample[:: len(sample) // 5000 + 1] for _, sample in each])
            axes = [survey.axes[name] for survey in surveys]
            scale = choose(axes, ends, sample, texts=texts, **{"zoom": _FILLED} if likely else {})
            if of_cells and axes[0].map_name is None and not scale.steps and ends[0] < ends[1]:
                scale = suited_to_cells(scale, ends, np.hstack([_cell_edges(survey, name) for survey in surveys]))
            self._scales[key] = scale
        return self._scales[key]


def _cell_edges(survey: Survey, name: str) -> Floats:
    """Shape (2, n): where the sampler's cells start and end along a column."""
    edges = [np.empty((2, 0))]
    if (cells := survey.scan.cells) is not None:
        for side in "xy":
            rows = (cells[side] == name) & (cells["y"] != "")
            edges.append(np.array([cells[f"{side}_low"][rows], cells[f"{side}_high"][rows]]))
    return np.unique(np.hstack(edges), axis=1)
