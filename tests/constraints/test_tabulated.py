import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path

from bsmscout.errors import OptionError
from bsmscout_plugins.constraints.curve import Curve, CurveBand
from bsmscout_plugins.constraints.region import Region

LIMIT = "m,sigma\n10,1e-44\n100,1e-46\n1000,1e-45\n"
SQUARE = "0 0\n2 0\n2 10\n0 10\n"
HEPDATA = "#: name: T\n#: Limit,Observed\nm,s\n1,1\n2,-\n3,3\n\n#: Limit,Expected\nm,s\n1,5\n3,5\n"


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    path = tmp_path_factory.mktemp("tabulated") / "limit.csv"

    def build(kind, text, signed=False, **options):
        path.write_text(text)
        constraint = kind(kind.options_model(file=path, **options))
        floor = -np.inf if signed else 0
        return lambda x, y: constraint.violation(np.array(x, dtype=float), np.array(y, dtype=float)).clip(floor)

    return build


def test_named_columns_are_found_above_another_comment(make):
    violation = make(Curve, "# s m\n# from Fig3\n1 10\n3 30\n", allow="below", columns=("m", "s"))
    assert violation([20, 20], [2, 2.5]).tolist() == [0, 0.5]


def rows(x, y):
    return "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True))


@pytest.mark.parametrize("text", [LIMIT, "1000 1D-45\n100 1D-46\n10 1D-44\n"])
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
QUARTER = np.linspace(0, np.pi / 2, 40)
ARC = rows(600 + 1400 * np.sin(QUARTER), 10 + 990 * np.cos(QUARTER))


@pytest.mark.parametrize(
    ("kind", "text", "options", "message"),
    [
        (Curve, "bin,m,s\na,1,1\nb,2,3\nTotal,3,4\n", {"columns": ["m", "s"]}, "'Total', seems to sum up"),
        (Curve, HEPDATA, {}, "block: the file holds 2 tables.*2 for 'Limit = Expected"),
        (Curve, HEPDATA, {"block": 3}, "0 tables match"),
        (Curve, "a,b,c\n1,2,3\n4,5,6\n", {}, "columns: expected 2 columns"),
        (Curve, LIMIT, {"columns": [0, 1]}, "not 2 different columns"),
        (Curve, "1,1\n2,-3\n", {"log": True}, "line 2: y = -3 has no logarithm"),
        (Curve, "1,1\n,2\n3,3\n", {}, "line 2: x is missing"),
        (Curve, "1,1\n2,x\n3,3\n", {}, "file: .*line 2, column '2': 'x'"),
        (Curve, "x,y\n1,1\n", {}, "at least two rows"),
        (Curve, rows(np.cos(ANGLES), np.sin(ANGLES)), {}, "turns back"),
        (Curve, "1,inf\n2,inf\n", {}, "no row .* sets a limit"),
        (CurveBand, "1,5,2\n2,6,3\n", {}, "lower edge lies above"),
        (CurveBand, "1,1,2\n2,1,\n", {}, "line 2: the upper edge is missing"),
        (Region, "0,0\n1,0\n1,inf\n", {}, "line 3: .* infinite vertex"),
        (Region, ARC, {"close": {"left": 0, "right": 9}}, "sides that meet"),
        (Region, ARC, {"close": {"left": 2000, "bottom": 0}}, "close.left: .* opposite end"),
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


CONTOURS = {
    "closed island": "1 1\n10 0.1\n1000 1\n900 100\n30 1000\n1 1\n",
    "wedge": "10 1\n1000 5\n20 100\n",
    "thin band": rows([*range(1, 40), *np.arange(39.5, 1, -1)], [*range(1, 40), *np.arange(39.6, 1.1, -1)]),
    "ceiling of two rows": rows([*range(20, 60), 58.5, 1.5, *range(1, 20)], [*[1] * 40, 9, 9, *[1] * 19]),
    "turn at small x": "3 9\n1 5\n2.5 2\n100 1\n10000 5\n",
}


@pytest.mark.parametrize("text", CONTOURS.values(), ids=CONTOURS)
@pytest.mark.parametrize("log", [True, False])
def test_a_contour_is_never_sorted_into_a_curve(make, text, log):
    with pytest.raises(OptionError, match=r'turns back at line \d+.*use = "region"'):
        make(Curve, text, allow="below", log=log)


def test_a_curve_out_of_order_is_sorted_if_that_is_safe_or_asked_for(make):
    x = np.random.default_rng(0).permutation(20)
    np.testing.assert_allclose(make(Curve, rows(x, (x - 8) ** 2), allow="below")([3, 17], [26, 83]), [1, 2])
    assert make(Curve, "3,3\n1,1\n2,5\n", allow="below", sort=True)([1.5], [4]) == 1
    leaning = make(Curve, "1.01,90\n1,2\n5,2\n9,2\n", allow="below", log=False)
    assert leaning([1.1, 4], [3, 3]).tolist() == [1, 1]


@pytest.mark.parametrize(("word", "options"), [("inf", {}), ("1e5", {"no_limit": 1e5})])
@pytest.mark.parametrize(("allow", "y"), [("below", 1e9), ("above", 1e-9)])
def test_there_is_no_limit_next_to_an_infinite_row(make, word, options, allow, y):
    text = f"1 {word}\n3 {word}\n10 1e-3\n20 1e-4\n30 {word}\n40 1e-4\n40 {word}\n"
    margin = make(Curve, text, signed=True, allow=allow, log=True, **options)([2, 9, 10, 15, 20, 25, 40], [y] * 7)
    assert np.sign(margin).tolist() == [-1, -1, 1, 1, 1, -1, 1]


def test_the_margin_of_a_band_is_the_distance_to_its_nearer_edge(make):
    text = "# m lower upper\n1 1e-7 1e-3\n10 1e-7 1e-4\n100 1e-6 inf\n"
    x, y, depth = [10, 10, 10, 100], [1e-8, 1e-5, 1e-2, 1], np.array([-1, 1, -2, 6])
    np.testing.assert_allclose(make(CurveBand, text, signed=True, allow="outside", log=True)(x, y), depth)
    np.testing.assert_allclose(make(CurveBand, text, signed=True, allow="inside", log=True)(x, y), -depth)


@pytest.mark.parametrize(
    ("kind", "text", "options", "y"),
    [
        (Curve, "1 2\n2 3\n3 inf\n4 1\n5 2\n", {"allow": "below", "beyond": "allow"}, 0.5),
        (Curve, "1 2\n2 3\n5 2\n", {"allow": "below", "beyond": "exclude"}, 2.5),
        (CurveBand, "1 2 3\n3 1 4\n5 3 4\n", {"allow": "outside", "beyond": "flat"}, 1.5),
        (Region, "1 1\n4 0\n5 4\n1 1\n", {"allow": "outside"}, 1.5),
    ],
)
def test_margins_have_no_jump(make, kind, text, options, y):
    x = np.linspace(0, 6, 6001)
    margin = make(kind, text, signed=True, **options)(x, np.full_like(x, y))
    assert margin.min() < -0.1 and np.abs(np.diff(margin)).max() < 0.002


@pytest.mark.parametrize("text", [ARC, "".join(ARC.splitlines(keepends=True)[::-1])], ids=["down", "up"])
@pytest.mark.parametrize(
    ("close", "inside"),
    [
        ({"left": 600, "bottom": 0}, [1, 1, 0, 0, 0, 0]),
        ({"left": -np.inf, "bottom": -np.inf}, [1, 1, 1, 0, 0, 0]),
        ({"bottom": 0}, [1, 1, 0, 0, 0, 0]),
        ({"right": 3000, "top": np.inf}, [0, 0, 0, 1, 0, 1]),
        ({"left": 0, "top": 2000, "right": 3000}, [0, 0, 0, 1, 0, 1]),
        ("straight", [0, 0, 0, 0, 0, 0]),
    ],
)
def test_an_open_contour_is_closed_along_its_frame(make, text, close, inside):
    x, y = [700, 1500, 100, 1900, 2100, 800], [100, 0, 500, 900, 0, 1500]
    assert (make(Region, text, allow="outside", close=close)(x, y) > 0).tolist() == inside


def test_an_excluded_point_is_led_to_the_contour_and_not_to_the_frame(make):
    region = make(Region, ARC, allow="outside", close={"left": 600, "bottom": 0})
    assert (np.diff(region([650, 650, 650], [0, 300, 600])) < 0).all()
