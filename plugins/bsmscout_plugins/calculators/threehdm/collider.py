"""What collider limits need to know of the 3HDM. See docs/3hdm.md."""

import numpy as np

from bsmscout.plugin import Floats

from .base import ThreeHDMCalculator
from .block import FIRST_CHARGED, STATES, columns_of, rows_of
from .channels import COLUMNS

_SM_COUPLINGS = (*columns_of("kV"), *columns_of("kf")[:FIRST_CHARGED])
_ROWS = rows_of(_SM_COUPLINGS)


class ColliderInputs(ThreeHDMCalculator):
    """The couplings and partial widths of the 3HDM's scalars, as the `higgstools` calculator takes them."""

    provides = _SM_COUPLINGS + COLUMNS

    def fill(self, parameters: Floats, values: Floats) -> None:
        from .collider_kernel import collider_inputs
        from .driver import new_block

        collider_inputs(parameters, *new_block(), _ROWS, values, np.zeros((len(STATES),) * 3))
