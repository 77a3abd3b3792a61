from math import inf, pi

import numpy as np
import pytest

from bsmscout_plugins.constraints.interval import Between
from bsmscout_plugins.constraints.measurement import Measurement


@pytest.mark.parametrize(
    ("kind", "options", "ends"),
    [
        (Between, {"min": 122, "max": 128}, (122, 128)),
        (Between, {"max": "8*pi"}, (-inf, 8 * pi)),
        (Between, {"min": 0, "max": inf}, (0, inf)),
        (Between, {"min": 1, "max": 1}, (1, 1)),
        (Measurement, {"value": 0.12, "error": 0.01}, (0.10, 0.14)),
        (Measurement, {"value": 0.1, "error": {"plus": 0.2, "minus": -0.3}, "n_sigma": 1}, (-0.2, 0.3)),
    ],
)
def test_both_ends_pass_and_their_neighbours_do_not(kind, options, ends):
    constraint = kind(kind.options_model(**options))
    assert (constraint.low, constraint.high) == ends
    for end, outwards in zip(ends, (-inf, inf), strict=True):
        if np.isfinite(end):
            at, past = constraint.violation(np.array([end, np.nextafter(end, outwards)]))
            assert at == 0 < past


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (Between, {}, "no bound"),
        (Between, {"min": 2, "max": 1}, "above max"),
        (Between, {"min": inf}, "no number passes"),
        (Between, {"max": -inf}, "no number passes"),
        (Between, {"max": np.nan}, "expected a number"),
        (Measurement, {"value": 1, "error": 0}, "zero"),
        (Measurement, {"value": 1, "error": -1}, "negative"),
        (Measurement, {"value": inf, "error": 1}, "finite"),
        (Measurement, {"value": 1, "error": {"plus": 1}}, "minus"),
        (Measurement, {"value": 1, "error": 1, "n_sigma": 0}, "greater than 0"),
    ],
)
def test_bounds_that_make_no_sense_are_refused(kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(kind.options_model(**options))
