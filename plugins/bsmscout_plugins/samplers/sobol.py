"""Scrambled Sobol' points: exactly those of `scipy.stats.qmc.Sobol`, whose import takes longer than most scans."""

import functools
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from bsmscout.plugin import Feedback, Floats, InputError, Options, RunSampler, SamplerContext, State

BITS = 32
MOST_POINTS = 4_000_000_000
"""Of one run. A sequence of 32 bits ends a little later."""
PLACES = 2 ** np.arange(BITS, dtype=np.uint32)


@functools.cache
def direction_numbers(dimension: int) -> NDArray[np.uint32]:
    """Shape (BITS, dimension), from SciPy's table of Joe and Kuo's polynomials and first numbers."""
    with (files("scipy") / "stats" / "_sobol_direction_numbers.npz").open("rb") as file, np.load(file) as table:
        polynomials, firsts = table["poly"][1:dimension].tolist(), table["vinit"][1:dimension].tolist()
    numbers = [[1] * BITS]
    for polynomial, first in zip(polynomials, firsts, strict=True):
        degree = polynomial.bit_length() - 1
        m = first[:degree]
        for k in range(degree, BITS):  # m_k = m_(k-s) xor 2 a_1 m_(k-1) xor ... xor 2^s a_s m_(k-s), for degree s
            m.append(m[k - degree])
            for j in range(1, degree + 1):
                m[k] ^= (polynomial >> (degree - j) & 1) * m[k - j] << j
        numbers.append(m)
    return (np.array(numbers, dtype=np.uint32) * PLACES[::-1]).T


class Sobol(RunSampler):
    """Quasi-random points, which fill the box more evenly than random ones. Each run has a scrambling of its own."""

    unbiased = True

    def __init__(self, options: Options, context: SamplerContext) -> None:
        super().__init__(options, context)
        if context.budgets[0] > MOST_POINTS:
            raise InputError(f"run.evaluations: sobol gives at most {MOST_POINTS:,} points to a run. Use more runs.")
        d, rng = context.dimension, np.random.default_rng(context.seed.generate_state(4)).spawn(1)[0]
        # Matousek's scrambling: a random shift, and each parameter's digits times a random unit triangular matrix.
        self.shift = rng.integers(2, size=(d, BITS), dtype=np.uint32) @ PLACES
        lower = np.tril(rng.integers(2, size=(d, BITS, BITS), dtype=np.uint32), -1) + np.eye(BITS, dtype=np.uint32)
        digits = np.bitwise_count(direction_numbers(d)[:, :, None] & (lower @ PLACES[::-1])) & 1
        self.directions = digits @ PLACES[::-1]
        self.drawn = 0

    def ask(self) -> Floats:
        # Point i adds the directions of the bits in its Gray code, which differs from the last at i's lowest set bit.
        first, self.drawn = self.drawn, self.drawn + self.context.batch
        index = np.arange(first, self.drawn)
        steps = self.directions.take(np.bitwise_count(index ^ (index - 1)) - 1, axis=0, mode="clip")
        steps[0] = self.shift ^ np.bitwise_xor.reduce(self.directions[PLACES & (first ^ first >> 1) > 0])
        return np.bitwise_xor.accumulate(steps) * 2.0**-BITS

    def tell(self, feedback: Feedback) -> None:
        pass

    def state(self) -> State:
        return {"drawn": self.drawn}

    def restore(self, state: State) -> None:
        self.drawn = state["drawn"]
