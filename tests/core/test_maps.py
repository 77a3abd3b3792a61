import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bsmscout_plugins.maps import Linear, Log, Signed, SignedLog


@pytest.mark.parametrize(
    ("box_map", "low", "high", "expected"),
    [
        (Linear(), -1, 3, [-1, 0, 1, 2, 3]),
        (Log(), 1, 1e4, [1, 10, 100, 1e3, 1e4]),
        (Log(), -1e4, -1, [-1e4, -1e3, -100, -10, -1]),
        (Signed(), 50, 4050, [-4050, -2050, 50, 2050, 4050]),
        (SignedLog(), 0.1, 1e7, [-1e7, -1e3, 0.1, 1e3, 1e7]),
    ],
)
def test_known_values(box_map, low, high, expected):
    assert box_map.from_unit(np.linspace(0, 1, 5), np.array(low), np.array(high)) == pytest.approx(expected)


@given(
    st.sampled_from([Linear(), Log(), Signed(), SignedLog()]),
    st.floats(1e-50, 1e20),
    st.floats(1.01, 1e20),
    st.lists(st.floats(0, 1), max_size=8),
)
def test_values_stay_inside_and_come_back(box_map, low, factor, inner):
    unit, low, high = np.array([0, 0.5, 1, *inner]), np.array(low), np.array(low * factor)
    values = box_map.from_unit(unit, low, high)
    assert ((low <= abs(values)) & (abs(values) <= high)).all()
    back = box_map.to_unit(values, low, high)
    assert back == pytest.approx(unit, abs=1e-9)
    assert (np.sign(box_map.from_unit(np.clip(back, 0, 1), low, high)) == np.sign(values)).all()


def test_the_gap_of_a_signed_range_has_no_coordinate():
    assert np.isnan(Signed().to_unit(np.array([10.0, -10.0]), np.array(50.0), np.array(100.0))).all()
