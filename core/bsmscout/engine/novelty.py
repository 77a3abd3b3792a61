"""Feeding the novelty detectors, and averaging their penalties."""

from collections.abc import Sequence

import numpy as np

from bsmscout.errors import ScanError
from bsmscout.manifest.plan import Plan
from bsmscout.plugin import Axis, Bools, Columns, Detector, DetectorContext, Floats, Ints, State
from bsmscout.plugin.feedback import coordinates_on


def focus_axes(plan: Plan, names: Sequence[str]) -> list[Axis]:
    return [plan.axes.get(name) or Axis(name) for name in names]


def coordinates(axes: Sequence[Axis], columns: Columns, unit: Floats) -> Floats:
    """Shape (len(axes), n)."""
    return np.array([coordinates_on(axis, columns, unit) for axis in axes], dtype=np.float64)


class Density:
    """One novelty detector, with the columns that it looks at."""

    def __init__(self, plan: Plan, index: int) -> None:
        novelty = plan.novelty[index]
        self.name = novelty.table.key[-1]
        self.shared = novelty.table.core.shared
        self.axes = focus_axes(plan, novelty.focus)
        context = DetectorContext(1 if self.shared else plan.run.runs, len(self.axes), plan.seed(1, index))
        self.detector: Detector = novelty.table.plugin(novelty.table.options, context)


class Densities:
    """All novelty detectors of a scan."""

    def __init__(self, each: Sequence[Density]) -> None:
        self.each = each

    def preload(self, columns: Columns, unit: Floats) -> None:
        """Teach the seeds to every run."""
        for density in self.each:
            x = coordinates(density.axes, columns, unit)
            for run in range(density.detector.context.runs):
                density.detector.learn(x, np.full(len(unit), run))

    def penalise_and_learn(self, columns: Columns, unit: Floats, run: Ints, valid: Bools) -> Floats | None:
        """The mean penalty by what was known before these points (arXiv:2402.07661)."""
        if not self.each:
            return None
        total = np.zeros(len(run))
        for density in self.each:
            x, owner = coordinates(density.axes, columns, unit), np.zeros_like(run) if density.shared else run
            penalty = density.detector.penalty(x, owner)
            if not (penalty.shape == run.shape and penalty.min() >= 0 and penalty.max() <= 1):
                raise ScanError(f"the detector '{density.name}' gave a penalty outside [0, 1]")
            total += penalty
            if valid.any():
                density.detector.learn(np.compress(valid, x, axis=1), owner[valid])
        return total / len(self.each)

    def state(self) -> State:
        detectors = [density.detector for density in self.each]
        return {"each": [each.state() for each in detectors], "versions": [each.state_version for each in detectors]}

    def restore(self, state: State) -> None:
        for density, saved, version in zip(self.each, state["each"], state["versions"], strict=True):
            detector = density.detector
            if version != detector.state_version and (saved := detector.upgrade(saved, version)) is None:
                cause = f"its saved state has version {version}, and it reads version {detector.state_version}"
                raise ScanError(f"the detector '{density.name}' cannot go on: {cause}")
            detector.restore(saved)
