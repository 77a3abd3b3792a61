"""Allowed regions of known shape in the unit cube, for judging how much of a plane a sampler fills.

Each is a function of the parameters x0, x1, ... It gives `y`, which is bounded, and the plane (a, b).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bsmscout.plugin import Calculator, Options, Outcome, Status, hookimpl

RADII = np.array([0.16, 0.12, 0.08, 0.05])


def shell(x):
    return np.linalg.norm(x - 0.5, axis=0), x[0], x[1]


def _curve(t, dimension):
    j = np.arange(1, dimension)[:, None]
    return 0.5 + 0.35 * np.sin((3 + 4 * (0.618 * j % 1)) * t + j)


def filament(x):
    return np.linalg.norm(x[1:] - _curve(x[0], len(x)), axis=0), x[0], x[1]


def sheet(x):
    """Twisted over the whole plane, and bounded by the largest of its distances."""
    j = np.arange(2, len(x))[:, None]
    return np.abs(x[2:] - 0.5 - 0.3 * np.sin((2 + j % 3) * x[0] + (1 + j % 4) * x[1] + j)).max(axis=0), x[0], x[1]


def _centres(dimension):
    centres = np.random.default_rng(dimension).uniform(0.2, 0.8, (4, dimension))
    centres[:, :2] = [(0.25, 0.3), (0.75, 0.75), (0.8, 0.2), (0.2, 0.85)]
    return centres


def islands(x):
    distances = np.linalg.norm(x - _centres(len(x))[:, :, None], axis=1)
    return (distances - RADII[:, None]).min(axis=0), x[0], x[1]


def face(x):
    return x[-1] + 0.01 * ((x[:-1] - 0.5) ** 2).sum(axis=0) / 0.16, x[0], x[1]


def unphysical(x):
    """Defined in about 3% of the cube. Its plane is one of observables."""
    physical = (np.abs(x[2] - x[0]) < 0.1) & (np.abs(x[3] - x[1] ** 2) < 0.1) & (x[0] + x[1] < 1.5)
    y = x[4:].mean(axis=0) - 0.3 - 0.4 * np.sin(3 * x[0]) * x[1]
    return np.where(physical, y, np.nan), x[0] ** 2, (x[0] + 3 * x[1]) / 4


def _unphysical_shadow(a, b, dimension):
    x1 = (4 * b - np.sqrt(a)) / 3
    return (x1 >= 0) & (x1 <= 1) & (np.sqrt(a) + x1 < 1.5)


def _shell_shadow(a, b, dimension):
    radius = np.hypot(a - 0.5, b - 0.5)
    return (radius <= 0.402) & ((radius >= 0.398) | (dimension > 2))


@dataclass(frozen=True)
class Shape:
    function: Callable
    bound: dict
    shadow: Callable
    """Whether (a, b) lies in the projection of the region."""
    plane: tuple = ("x0", "x1")

    def area(self, dimension):
        """The share of the projection in each of 100 x 100 cells."""
        a, b = (np.mgrid[:1000, :1000].reshape(2, -1) + 0.5) / 1000
        area = self.shadow(a, b, dimension).reshape(100, 10, 100, 10).sum(axis=(1, 3))
        return area / area.sum()


SHAPES = {
    "shell": Shape(shell, {"min": 0.398, "max": 0.402}, _shell_shadow),
    "filament": Shape(filament, {"max": 0.04}, lambda a, b, d: np.abs(b - _curve(a, 2)[0]) <= 0.04),
    "sheet": Shape(sheet, {"max": 0.01}, lambda a, b, d: a >= 0),
    "islands": Shape(islands, {"max": 0.0}, lambda a, b, d: _islands_shadow(a, b)),
    "face": Shape(face, {"max": 0.01}, lambda a, b, d: np.hypot(a - 0.5, b - 0.5) <= 0.4),
    "unphysical": Shape(unphysical, {"min": -0.005, "max": 0.005}, _unphysical_shadow, ("a", "b")),
}


def _islands_shadow(a, b):
    return islands(np.array([a, b]))[0] <= 0


_DISTANCES = ["sqrt(" + " + ".join(f"(x{i} - {at})^2" for i in range(8)) + ")" for at in (0.3, 0.7)]
TWO_ISLANDS = {
    "parameters": {f"x{i}": {"range": [0, 1]} for i in range(8)},
    "constraints": {"v": {"on": "min({} - 0.0243, 4 * ({} - 0.0243))".format(*_DISTANCES), "max": 0}},
}
"""Two equal balls. The slopes lead to the second from under a thousandth of the box."""

BLIND_SPOT = {
    "parameters": {"m": {"range": [100, 1000]}, "g": {"range": [0, 1]}}
    | {m: {"range": [10, 1000]} for m in ("mV", "mS")},
    "derived": {"blind": "1 - 0.95 * exp(-((mV - 91) / 5)^2 - ((mS - 125) / 5)^2)"},
    "constraints": {"search": {"on": "4000 * g^2 / m * (1 + 300 / mV) * blind", "max": 1}},
    "report": {"planes": [["m", "g"]]},
}
"""A search that is blind where two hidden masses lie within 5 GeV of 91 and 125. There g^2 reaches m / 859."""


class ShapeOptions(Options):
    shape: str
    dimension: int


class ShapeCalculator(Calculator):
    options_model = ShapeOptions
    runs_in = "thread"
    provides = ("y", "a", "b")

    def __init__(self, options, context):
        super().__init__(options, context)
        self.needs = [f"x{i}" for i in range(options.dimension)]

    def evaluate(self, columns, n):
        values = np.array(SHAPES[self.options.shape].function(np.array([columns[name] for name in self.needs])))
        rejected = dict.fromkeys(np.flatnonzero(np.isnan(values[0])).tolist(), (Status.UNPHYSICAL, "undefined"))
        return Outcome(values, rejected)


class Plugins:
    @staticmethod
    @hookimpl
    def bsmscout_calculators():
        return {"shape": ShapeCalculator}


def manifest(name, dimension):
    return {
        "parameters": {f"x{i}": {"range": [0, 1]} for i in range(dimension)},
        "calculators": {"shape": {"use": "shape", "shape": name, "dimension": dimension}},
        "constraints": {"y": SHAPES[name].bound},
        "axes": {"a": {"range": [0, 1]}, "b": {"range": [0, 1]}},
        "report": {"planes": [list(SHAPES[name].plane)]},
        "run": {"keep": "valid"},
    }
