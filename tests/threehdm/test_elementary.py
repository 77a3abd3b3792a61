import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bsmscout_plugins.calculators.threehdm.elementary import atan2, log, sincos
from bsmscout_plugins.calculators.threehdm.unitarity import eig3

quick = settings(derandomize=True, deadline=None, max_examples=300)


@quick
@given(st.floats(1e-300, 1e300) | st.floats(0.5, 2))
def test_log(x):
    assert log(x) == pytest.approx(math.log(x), rel=6e-16, abs=0)


@pytest.mark.parametrize("x", [0.0, -1.0, math.inf, math.nan])
def test_log_outside_its_domain(x):
    with np.errstate(all="ignore"):
        assert math.isnan(log(x))


@quick
@given(st.floats(0, math.pi), st.floats(1e-100, 1e100))
def test_atan2(angle, size):
    y, x = size * math.sin(angle), size * math.cos(angle)
    assert atan2(y, x) == pytest.approx(math.atan2(y, x), rel=1e-15, abs=1e-300)


@quick
@given(st.floats(-10, 10) | st.floats(-9e5, 9e5))
def test_sincos(x):
    assert sincos(x) == pytest.approx((math.sin(x), math.cos(x)), rel=0, abs=3e-16)


@pytest.mark.parametrize("x", [1e7, -math.inf, math.nan])
def test_sincos_beyond_its_range(x):
    assert np.isnan(sincos(x)).all()


@quick
@given(st.lists(st.integers(-3, 3).map(float) | st.floats(1e-3, 50), min_size=6, max_size=6))
@example([2.0, 2.0, 2.0, 0.0, 0.0, 0.0])
@example([1.0, 1.0, 1.0 + 1e-9, 1.0, 1.0, 1.0])
def test_eigenvalues_keep_their_digits_when_they_coincide(entries):
    matrix = np.array(entries)[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]]
    assert eig3(*entries) == pytest.approx(np.linalg.eigvalsh(matrix), abs=1e-12)
