"""The CPU time per point of the two 3HDM calculators, at batches of 1,200 points from the box."""

import time

import numpy as np

from bsmscout.plugin import CalculatorContext
from bsmscout_plugins.calculators.threehdm import ThreeHDM
from bsmscout_plugins.calculators.threehdm.block import PARAMETERS
from bsmscout_plugins.calculators.threehdm.collider import ColliderInputs

POINTS = 1200
LOW, HIGH = [-1.5] * 5 + [0.3] * 2 + [125] * 6 + [-1e5] * 3, [1.5] * 5 + [10] * 2 + [1000] * 6 + [1e5] * 3

if __name__ == "__main__":
    points = np.random.default_rng(1).uniform(LOW, HIGH, (POINTS, len(PARAMETERS)))
    columns = dict(zip(PARAMETERS, points.T.copy(), strict=True))
    for kind, repeats in ((ThreeHDM, 1000), (ColliderInputs, 10)):
        calculator = kind(kind.options_model(), CalculatorContext())
        calculator.setup()
        start = time.thread_time()
        for _ in range(repeats):
            calculator.evaluate(columns, POINTS)
        print(f"{kind.__name__:15}{(time.thread_time() - start) / repeats / POINTS * 1e6:7.2f} us per point")
