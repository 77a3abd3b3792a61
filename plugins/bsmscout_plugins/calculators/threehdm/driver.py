"""What the two kernels share: moving points through a block."""

from typing import Any

import numpy as np

from bsmscout.plugin import Floats, Ints
from bsmscout_plugins.subroutines import subroutine

from .block import BLOCK, LANES, PARAMETERS, Block, rows_of
from .mixing import rotate
from .potential import solve_potential

_PARAMETER_ROWS = rows_of(PARAMETERS)
_CACHE_LINE = 64


def new_block() -> tuple[Any, Floats]:
    """One block on a cache line, seen as an array of one record and as rows of lanes."""
    memory = np.empty(BLOCK.itemsize + _CACHE_LINE, dtype=np.uint8)
    memory = memory[-memory.ctypes.data % _CACHE_LINE :][: BLOCK.itemsize]
    return memory.view(BLOCK), memory.view(np.float64).reshape(-1, LANES)


@subroutine
def load(b: Block, lanes: Floats, parameters: Floats, start: int) -> int:
    """Put the points from `start` on into the block, with their mixings and potential. Returns how many they are."""
    count = min(LANES, parameters.shape[1] - start)
    for k in range(len(_PARAMETER_ROWS)):
        source, target = parameters[k, start:], lanes[_PARAMETER_ROWS[k]]
        for i in range(count):
            target[i] = source[i]
        for i in range(count, LANES):
            target[i] = 100.0  # denormal leftovers would be slow
    rotate(b)
    solve_potential(b)
    return count


@subroutine
def store(lanes: Floats, rows: Ints, values: Floats, start: int, count: int) -> None:
    for k in range(len(rows)):
        source, target = lanes[rows[k]], values[k, start:]
        for i in range(count):
            target[i] = source[i]
