"""What the two 3HDM calculators share: their parameters, and the points that they refuse."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np

from bsmscout.plugin import Calculator, Columns, Floats, Outcome, Status

from .block import NEW_MASSES, PARAMETERS
from .constants import HEAVIEST, MH

_TAN_BETAS = slice(PARAMETERS.index("tan_beta1"), PARAMETERS.index("tan_beta2") + 1)
_MASSES = slice(PARAMETERS.index(NEW_MASSES[0]), PARAMETERS.index(NEW_MASSES[-1]) + 1)


class ThreeHDMCalculator(Calculator):
    runs_in = "thread"
    needs = PARAMETERS

    @abstractmethod
    def fill(self, parameters: Floats, values: Floats) -> None:
        """From shape (16, n) into shape (len(provides), n)."""

    def setup(self) -> Mapping[str, str]:
        self.evaluate(dict.fromkeys(PARAMETERS, np.empty(0)), 0)  # compiles the kernel, or loads it
        return {}

    def evaluate(self, columns: Columns, n: int) -> Outcome:
        parameters = np.array([columns[name] for name in PARAMETERS], dtype=np.float64)
        outcome = Outcome(np.empty((len(self.provides), parameters.shape[1])))
        self.fill(parameters, outcome.values)
        masses = parameters[_MASSES]
        for wrong, status, reason in (
            (masses > HEAVIEST, Status.FAILED, f"a mass is above {HEAVIEST:.0f} GeV, beyond this calculator's range"),
            (masses < MH / 2, Status.UNPHYSICAL, "a new scalar is lighter than half the Higgs mass"),
            (parameters[_TAN_BETAS] <= 0, Status.UNPHYSICAL, "tan_beta1 and tan_beta2 must be positive"),
        ):
            if wrong.any():
                rows = np.flatnonzero(wrong.any(axis=0))
                outcome.values[:, rows] = np.nan
                outcome.rejected.update(dict.fromkeys(rows.tolist(), (status, reason)))
        return outcome
