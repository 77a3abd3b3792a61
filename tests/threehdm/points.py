"""Points of the 3HDM for the tests, and the two calculators as plain functions."""

from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from bsmscout.plugin import CalculatorContext
from bsmscout_plugins.calculators.threehdm import ThreeHDM
from bsmscout_plugins.calculators.threehdm.block import PARAMETERS
from bsmscout_plugins.calculators.threehdm.collider import ColliderInputs

V = 246.21965079413738

# From an independent implementation. Rows 1-20 are valid, 21-26 at or near the symmetric limit, 27-32 have (nearly)
# equal masses, 33-38 have a charged mass at or near the top's, and 39-44 are corners of the box.
REFERENCE = np.genfromtxt(Path(__file__).with_name("reference.csv"), delimiter=",", names=True)

box_points = st.fixed_dictionaries(
    {name: st.floats(-np.pi / 2, np.pi / 2) for name in PARAMETERS[:5]}
    | {name: st.floats(0.3, 10) for name in PARAMETERS[5:7]}
    | {name: st.floats(100, 1000) for name in PARAMETERS[7:13]}
    | {name: st.floats(-1e7, 1e7) for name in PARAMETERS[13:]}
)


def reference_point(row, **changes):
    return {name: float(REFERENCE[name][row]) for name in PARAMETERS} | changes


def outcome(kind, columns, **options):
    calculator = kind(kind.options_model(**options), CalculatorContext())
    columns = {name: np.atleast_1d(columns[name]) for name in PARAMETERS}
    return calculator.evaluate(columns, len(columns["mH1"]))


def computed(kind, columns, **options):
    return dict(zip(kind.provides, outcome(kind, columns, **options).values, strict=True))


def at(point, **options):
    """The parameters and all outputs of both calculators at one point."""
    columns = computed(ThreeHDM, point, **options) | computed(ColliderInputs, point)
    return point | {"mh": 125.0} | {name: float(values[0]) for name, values in columns.items()}


def rotation(i, j, angle):
    matrix = np.eye(3)
    matrix[[i, j, i, j], [i, j, j, i]] = np.cos(angle), np.cos(angle), np.sin(angle), -np.sin(angle)
    return matrix


def rotations(point):
    """The CP-even, CP-odd and charged states as rows, the Goldstone bosons first."""
    higgs_basis = rotation(0, 2, np.arctan(point["tan_beta2"])) @ rotation(0, 1, np.arctan(point["tan_beta1"]))
    even = rotation(1, 2, point["alpha3"]) @ rotation(0, 2, point["alpha2"]) @ rotation(0, 1, point["alpha1"])
    return even, rotation(1, 2, -point["gamma1"]) @ higgs_basis, rotation(1, 2, -point["gamma2"]) @ higgs_basis


def with_soft_masses(point, states, first, second):
    """The point, with its soft masses equal to the entries of the squared-mass matrix of these states."""
    matrix = states.T @ np.diag([0, point[first] ** 2, point[second] ** 2]) @ states
    return point | {"m12sq": matrix[0, 1], "m13sq": matrix[0, 2], "m23sq": matrix[1, 2]}
