import numpy as np
import pytest
from hypothesis import given, settings

from bsmscout.plugin import Status
from bsmscout_plugins.calculators.threehdm import BOUNDED, ThreeHDM
from bsmscout_plugins.calculators.threehdm.block import PARAMETERS
from bsmscout_plugins.calculators.threehdm.bsgamma import wilson_shifts
from bsmscout_plugins.calculators.threehdm.collider import ColliderInputs
from threehdm.points import (
    REFERENCE,
    V,
    at,
    box_points,
    computed,
    outcome,
    reference_point,
    rotations,
    with_soft_masses,
)

both = pytest.mark.parametrize("kind", [ThreeHDM, ColliderInputs])
quick = settings(derandomize=True, deadline=None, max_examples=40)


def floor(name):
    """Many outputs are differences of large terms, so their error scales with the largest quartic coupling."""
    largest = np.maximum(10, np.max([np.abs(REFERENCE[f"lambda{k}"]) for k in range(1, 13)], axis=0))
    if name.startswith(("lambda", "uni", "bfb")):
        return largest**1.5 if name == "bfb_123" else largest
    if name.startswith("g_") or name.endswith("sq"):
        return largest * V ** (1 if name.startswith("g_") else 2)
    return 1e-4 if name in ("BR_bsgamma", "width_h") else 1


def test_every_reference_column_is_matched():
    assert not set(ThreeHDM.provides) & set(ColliderInputs.provides)
    assert REFERENCE.dtype.names[16:77] == BOUNDED
    columns = computed(ThreeHDM, REFERENCE) | computed(ColliderInputs, REFERENCE)
    for name in REFERENCE.dtype.names[16:-1]:
        error = np.abs(columns[name] - REFERENCE[name]) / np.maximum(np.abs(REFERENCE[name]), floor(name))
        assert error.max() < 1e-8, name


@both
def test_a_result_does_not_depend_on_the_batch(kind):
    whole = outcome(kind, REFERENCE).values
    for size in (1, 7, 32, 33, 100):
        rows = np.random.default_rng(size).integers(len(REFERENCE), size=size)
        assert outcome(kind, REFERENCE[rows]).values.tobytes() == whole[:, rows].tobytes()


@pytest.mark.parametrize("name", PARAMETERS)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_parameter_that_is_not_finite_spoils_its_own_point_only(name, value):
    points = REFERENCE[:3].copy()
    points[name][1] = value
    bounded = outcome(ThreeHDM, points).values[: len(BOUNDED)]
    assert np.isfinite(bounded).all(axis=0).tolist() == [True, False, True]


@both
@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"mA1": 62.4}, Status.UNPHYSICAL),
        ({"mC2": -300.0}, Status.UNPHYSICAL),
        ({"tan_beta1": 0.0}, Status.UNPHYSICAL),
        ({"mC1": 3401.0}, Status.FAILED),
        ({"mH2": 1e5}, Status.FAILED),
    ],
)
def test_points_beyond_the_model_get_no_values(kind, changes, status):
    result = outcome(kind, reference_point(0, **changes))
    assert result.rejected[0][0] == status
    assert np.isnan(result.values).all()


@both
@pytest.mark.parametrize("mass", [62.5, 80.379, 91.1876, 125.0, 172.5, 182.3752, 345.0, 3400.0])
def test_thresholds_and_the_ends_of_the_range_are_finite(kind, mass):
    result = outcome(kind, reference_point(0, **dict.fromkeys(PARAMETERS[7:13], mass)))
    assert not result.rejected
    assert np.isfinite(result.values).all()


@quick
@given(box_points)
def test_the_symmetric_limit_is_the_standard_model(point):
    point |= {"alpha1": np.arctan(point["tan_beta1"]), "alpha2": np.arctan(point["tan_beta2"])}
    point |= {"gamma2": point["gamma1"], "alpha3": -point["gamma1"]}
    point |= {f"m{kind}{k}": point[f"mH{k}"] for kind in "AC" for k in "12"}
    found = at(with_soft_masses(point, rotations(point)[2], "mC1", "mC2"))
    quartic = 125**2 / (2 * V**2)
    expected = [quartic] * 3 + [2 * quartic] * 3 + [0] * 6
    assert [found[f"lambda{k}"] for k in range(1, 13)] == pytest.approx(expected, abs=1e-9)
    assert [found[name] for name in ("kappa_W", "kappa_U", "kappa_lambda")] == pytest.approx([1, 1, 1])
    assert found["T"] == pytest.approx(0, abs=1e-10)


@quick
@given(box_points)
def test_relabelling_the_charged_states_changes_nothing(point):
    swapped = point | {"mC1": point["mC2"], "mC2": point["mC1"], "gamma2": point["gamma2"] + np.pi / 2}
    first, second = at(point), at(swapped)
    for name in ("S", "T", "U", "BR_bsgamma", "mu_ggF_gamgam", "mu_VBF_Zgam", "uni_21"):
        assert first[name] == pytest.approx(second[name], rel=1e-7, abs=1e-8), name


def test_the_series_for_b_decay_holds_to_the_ends_of_its_range():
    """A weakly coupled charged scalar shifts the rate by a fixed linear form in its Wilson coefficients."""
    masses = np.array([62.5, 100, 300, 600, 1000, 2000, 3400])
    point = reference_point(0, gamma2=0.0, tan_beta2=1e4)  # xi_C1 = 0 and xi_C2 = 1e-4
    shifts = np.array([at(point | {"mC2": mass})["BR_bsgamma"] for mass in masses])
    standard = at(point | {"tan_beta2": 1e12})["BR_bsgamma"]
    assert standard == pytest.approx(3.380189776e-4, rel=1e-9)
    closed = wilson_shifts(2 * np.log(172.5 / masses))
    fitted = closed @ np.linalg.lstsq(closed, shifts - standard)[0]
    assert fitted == pytest.approx(shifts - standard, rel=1e-4, abs=0)


def test_a_smaller_factor_widens_only_the_boundedness_margins():
    strict, loose = computed(ThreeHDM, REFERENCE), computed(ThreeHDM, REFERENCE, bfb_factor=1)
    gained = np.abs(strict["lambda10"]) + np.abs(strict["lambda11"])
    assert loose["bfb_12"] == pytest.approx(strict["bfb_12"] + gained)
    changed = {name for name in strict if not np.array_equal(strict[name], loose[name])}
    assert changed == {"bfb_12", "bfb_13", "bfb_23", "bfb_123"}
    with pytest.raises(ValueError, match="greater than or equal to 1"):
        ThreeHDM.options_model(bfb_factor=0.5)
