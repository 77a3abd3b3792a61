"""The kernels against the potential itself, written out in complex fields and differentiated numerically."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings

from bsmscout_plugins.calculators.threehdm.block import STATES
from bsmscout_plugins.calculators.threehdm.channels import SCALAR_DECAYS
from threehdm.points import V, at, box_points, reference_point, rotations

STEP = 100.0


def potential(p, fields):
    """`fields` has shape (..., 2, 3): the upper and lower components of the doublets, less their vacuum values."""
    phi = fields + np.array([np.zeros(3), V * rotations(p)[1][0] / np.sqrt(2)])
    products = np.einsum("...ai,...aj->ij...", phi.conj(), phi)
    (k11, k12, k13), (_, k22, k23), (_, k32, k33) = products
    plain = [k11**2, k22**2, k33**2, k11 * k22, k11 * k33, k22 * k33, abs(k12) ** 2, abs(k13) ** 2, abs(k23) ** 2]
    terms = [*plain, 2 * k12 * k13, 2 * k12 * k32, 2 * k13 * k23]  # twice the real part adds the conjugate
    quartic = sum(p[f"lambda{k + 1}"] * term for k, term in enumerate(terms))
    soft = 2 * (p["m12sq"] * k12 + p["m13sq"] * k13 + p["m23sq"] * k23)
    return (p["m11sq"] * k11 + p["m22sq"] * k22 + p["m33sq"] * k33 + soft + quartic).real


def real_fields(p):
    """The canonical real fields of each state: one if it is neutral, two if it is charged."""
    even, odd, charged = (rows / np.sqrt(2) for rows in rotations(p))
    neutral = [[np.array([np.zeros(3), row])] for row in (*even, *(1j * odd[1:]))]
    return neutral + [[np.array([phase * row, np.zeros(3)]) for phase in (1, 1j)] for row in charged[1:]]


def derivative(p, *directions):
    """Central differences, with one step of extrapolation, are exact for a quartic."""
    signs = np.array(list(product((1, -1), repeat=len(directions))))

    def difference(step):
        return (
            signs.prod(axis=1) @ potential(p, step * np.tensordot(signs, directions, 1)) / (2 * step) ** len(signs[0])
        )

    return (4 * difference(STEP) - difference(2 * STEP)) / 3


@settings(derandomize=True, deadline=None, max_examples=10)
@given(box_points)
def test_the_vacuum_is_stationary_with_the_given_masses(point):
    p = at(point)
    scale = V**2 * max(10, *(abs(p[f"lambda{k}"]) for k in range(1, 13)))
    fields = [each[0] for each in real_fields(p)]
    assert [derivative(p, field) for field in fields] == pytest.approx([0] * 7, abs=1e-11 * V * scale)
    masses = np.array([[derivative(p, first, second) for first in fields] for second in fields])
    assert masses == pytest.approx(np.diag([p[f"m{state}"] ** 2 for state in STATES]), abs=1e-11 * scale)


@pytest.mark.parametrize("parent", range(1, 7), ids=STATES[1:])
def test_decays_to_two_scalars_count_their_states_rightly(parent):
    """Among real fields there is one rule: half the sum, over ordered pairs, of the squared third derivative."""
    masses = {f"m{state}": 100.0 + 20 * k for k, state in enumerate(STATES) if k} | {f"m{STATES[parent]}": 800.0}
    p = at(reference_point(3, **masses))
    fields, opened = real_fields(p), set()
    for first, second in product(range(7), repeat=2):
        if first > second or parent in (first, second):
            continue
        squared = sum(derivative(p, fields[parent][0], a, b) ** 2 for a in fields[first] for b in fields[second])
        m1, m2 = p[f"m{STATES[first]}"], p[f"m{STATES[second]}"]
        momentum = np.sqrt((800**2 - (m1 + m2) ** 2) * (800**2 - (m1 - m2) ** 2)) / 1600
        expected = squared * (0.5 if first == second else 1) * momentum / (8 * np.pi * 800**2)
        name = f"width_{STATES[parent]}_{STATES[first]}_{STATES[second]}"
        assert p.get(name, 0) == pytest.approx(expected, rel=1e-7, abs=1e-15), name
        opened |= {(parent, first, second)} if expected > 1e-15 else set()
    assert opened == {decay for decay in SCALAR_DECAYS if decay[0] == parent}
