import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path

from bsmscout.errors import OptionError
from bsmscout_plugins.constraints.curve import Curve
from bsmscout_plugins.constraints.region import Region

LIMIT = "m,sigma\n10,1e-44\n100,1e-46\n1000,1e-45\n"
SQUARE = "0 0\n2 0\n2 10\n0 10\n"
HEPDATA = "#: name: T\n#: Limit,Observed\nm,s\n1,1\n2,-\n3,3\n\n#: Limit,Expected\nm,s\n1,5\n3,5\n"


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    path = tmp_path_factory.mktemp("tabulated") / "limit.csv"

    def build(kind, text, **options):
        path.write_text(text)
        constraint = kind(kind.options_model(file=path, **options))
        return lambda x, y: constraint.violation(np.array(x, dtype=float), np.array(y, dtype=float))

    return build


def test_named_columns_are_found_above_another_comment(make):
    violation = make(Curve, "# s m\n# from Fig3\n1 10\n3 30\n", allow="below", columns=("m", "s"))
    assert violation([20, 20], [2, 2.5]).tolist() == [0, 0.5]


def rows(x, y):
    return "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True))


@pytest.mark.parametrize("text", [LIMIT, "1000, 1e-45\n10, 1e-44\n100, 1e-46\n", "1000 1D-45\n100 1D-46\n10 1D-44\n"])
def test_a_log_curve_is_a_power_law_between_rows(make, text):
    x, y = [10, 10**1.5, 10**1.5, 1000, 100], [1e-44, 1e-43, 1e-47, 1e-45, 0]
    np.testing.assert_allclose(make(Curve, text, allow="below", log=True)(x, y), [0, 2, 0, 0, 0])
    np.testing.assert_allclose(make(Curve, text, allow="above", log=True)(x[:4], y[:4]), [0, 0, 2, 0])


@pytest.mark.parametrize(("log", "limit"), [(False, 10), ("x", 50.5), ("y", 100 ** (1 / 11)), (True, 10)])
def test_each_axis_has_its_own_scale(make, log, limit):
    below, above = make(Curve, "1,1\n100,100\n", allow="below", log=log)([10, 10], [limit * 0.999, limit * 1.001])
    assert below == 0 < above


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [np.nan, np.nan, np.nan]),
        ({"beyond": "allow"}, [0, 0, 0]),
        ({"beyond": "exclude"}, [5, 2, 5]),
        ({"beyond": "flat"}, [4, 1, 4]),
        ({"beyond": "extrapolate"}, [2, 0, 3]),
    ],
)
def test_beyond_the_ends(make, options, expected):
    curve = make(Curve, LIMIT, allow="below", log=True, **options)
    np.testing.assert_allclose(curve([1, 1e4, 1e4], [1e-40, 1e-44, 1e-41]), expected)


def test_a_step_keeps_its_order(make):
    for text in ("0,1\n1,1\n1,5\n2,5\n", "2,5\n1,5\n1,1\n0,1\n"):
        assert make(Curve, text, allow="below")([0.9, 1.1], [3, 3]).tolist() == [2, 0]


def test_choosing_a_block_and_columns(make):
    assert make(Curve, HEPDATA, allow="below", block="observed")([2], [6]) == 4
    assert make(Curve, HEPDATA, allow="below", block=2)([2], [6]) == 1
    assert make(Curve, "obs,exp,m\n1,5,1\n3,5,3\n", allow="below", columns=["M", 1])([2], [6]) == 4


ANGLES = np.linspace(0, 2 * np.pi, 30, endpoint=False) + 0.05


@pytest.mark.parametrize(
    ("kind", "text", "options", "message"),
    [
        (Curve, HEPDATA, {}, "block: the file holds 2 tables.*2 for 'Limit = Expected"),
        (Curve, HEPDATA, {"block": 3}, "0 tables match"),
        (Curve, "a,b,c\n1,2,3\n4,5,6\n", {}, "columns: expected 2 columns"),
        (Curve, LIMIT, {"columns": [0, 1]}, "not two columns"),
        (Curve, "1,1\n2,-3\n", {"log": True}, "line 2: y = -3 has no logarithm"),
        (Curve, "1,1\n,2\n3,3\n", {}, "line 2: x is missing"),
        (Curve, "1,1\n2,x\n3,3\n", {}, "file: .*line 2, column '2': 'x'"),
        (Curve, "x,y\n1,1\n", {}, "at least two rows"),
        (Curve, rows(np.cos(ANGLES), np.sin(ANGLES)), {}, "turns back"),
        (Region, "0,0\n0,1\n1,0\n1,1\n", {}, "lines 2 and 4 cross"),
        (Region, "0,0\n1,1\n2,2\n", {}, "one line"),
        (Region, rows(np.cos(ANGLES[:8]), np.sin(ANGLES[:8])), {}, "is open"),
        (Region, "0,0\n1,0\n1,1\n\n5,5\n4,6\n0,6\n", {}, "new ring at line 5"),
        (Region, rows(range(10_001), range(10_001)), {}, "10,000 vertices"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_doubtful_files_are_refused(make, kind, text, options, message):
    with pytest.raises(OptionError, match=message):
        make(kind, text, allow="below" if kind is Curve else "inside", **options)


def test_distance_to_a_rectangle(make):
    x, y = [1, 0.5, 2, 0, 3, 8], [5, 5, 5, 0, 5, 50]
    np.testing.assert_allclose(make(Region, SQUARE, allow="inside")(x, y), [0, 0, 0, 0, 0.5, 5])
    np.testing.assert_allclose(make(Region, SQUARE, allow="outside")(x, y), [0.5, 0.25, 0, 0, 0, 0])
    assert np.isfinite(make(Region, SQUARE, allow="inside")([1e308], [-1e308]))


def test_holes_and_islands(make):
    text = "0 0\n9 0\n9 9\n0 9\n0 0\n\n3 3\n6 3\n6 6\n3 6\n3 3\n20 0\n29 0\n29 9\n"
    assert (make(Region, text, allow="inside")([1, 4, 15, 28], [1, 4, 1, 1]) == 0).tolist() == [1, 0, 0, 1]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.floats(0.5, 3), min_size=30, max_size=30))
def test_inside_agrees_with_matplotlib_on_log_axes(make, radii):
    vertices = np.array([radii * np.cos(ANGLES), radii * np.sin(ANGLES)])
    ring = np.hstack([vertices, vertices[:, :1]])
    points = np.random.default_rng(0).uniform(-3, 3, (2, 500))
    passed = make(Region, rows(*10**ring), allow="inside", log=True)(*10**points) == 0
    assert (passed == Path(ring.T).contains_points(points.T)).all()


def test_a_coarse_table_that_spans_decades_must_say_how_it_is_joined(make):
    with pytest.raises(OptionError, match="log = true"):
        make(Curve, LIMIT + "10000,1e-43\n", allow="below")
    x = np.geomspace(1, 1000, 200)
    assert make(Curve, rows(x, 1 / x), allow="below")([10], [0.09]) == 0
