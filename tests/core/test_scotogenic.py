"""The shipped scotogenic model."""

import numpy as np
import pytest

import bsmscout

POINT = {"mR": 70, "dC": 60, "lamL": 0.01, "lam2": 1, "lam5": -1e-7, "M1": 500, "M2": 900, "M3": 2000}
YUKAWA = np.array([[1, 2j, 3], [4, 5, -6], [7j, 8, 9]]) / 100
# For the normal and the inverted ordering, from an earlier form of the model with one real argument for each coupling.
REFERENCE = {
    "unitarity": [3.0752336] * 2,
    "S": [-0.032841034] * 2,
    "T": [0.063007238] * 2,
    "R_gamgam": [0.91623183] * 2,
    "dm21": [0.35725956, 0.18351753],
    "dm3l": [0.54077709] * 2,
    "s12sq": [0.10555154, 0.36049356],
    "s13sq": [0.056158588, 0.8442175],
    "s23sq": [0.69786595, 0.050211027],
    "m_ee": [0.025674326] * 2,
    "BR_meg": [1.4534076e-13] * 2,
}


def test_both_orderings_give_the_reference_values():
    rows = bsmscout.evaluate("examples/scotogenic", POINT | {"Y": YUKAWA, "ordering": ["NO", "IO"]}, quiet=True)
    for name, values in REFERENCE.items():
        assert list(rows[name]) == pytest.approx(values, rel=1e-6, abs=0), name
