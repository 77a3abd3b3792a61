"""The compiled kernel of the `3hdm` calculator."""

from typing import Any

from bsmscout.plugin import Floats, Ints, compiled

from .block import LANES
from .boundedness import boundedness_margins
from .bsgamma import radiative_b_decay
from .driver import load, store
from .oblique import oblique_parameters
from .signal_strengths import signal_strengths
from .unitarity import scattering_eigenvalues


@compiled
def observables(parameters: Floats, block: Any, lanes: Floats, rows: Ints, values: Floats, factor: float) -> None:
    b, n = block[0], parameters.shape[1]
    for start in range(0, n, LANES):
        count = load(b, lanes, parameters, start)
        boundedness_margins(b, factor)
        scattering_eigenvalues(b)
        oblique_parameters(b)
        signal_strengths(b)
        radiative_b_decay(b)
        store(lanes, rows, values, start, count)
