"""`Result.plot` and `Result.outline`, against regions whose shape is known."""

import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bsmscout.cli.selecting import split_columns
from bsmscout.errors import InputError
from bsmscout.figures.scale import Scale, choose, suited_to_cells
from bsmscout.figures.ticks import apply
from bsmscout.plugin import Axis
from bsmscout.report import write
from bsmscout.report.contents import Contents
from bsmscout_plugins.maps import Linear, Log, SignedLog
from harness import command
from report import known
from report.known import words


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    constraints = {"r": {"min": 0.3, "max": 0.8}, "left": {"on": "x", "max": 0, "enforce": False}}
    return known.scan(tmp_path_factory.mktemp("ring"), 40_000, derived={"r": "hypot(x, y)"}, constraints=constraints)


def areas(table):
    """Of each loop, by the shoelace formula."""
    return [abs(np.diff(loop.x) @ (loop.y[1:].values + loop.y[:-1].values)) / 2 for _, loop in table.groupby("loop")]


def labels(axes):
    return [text.get_text() for text in axes.get_legend().texts]


def test_an_outline_holds_every_point_and_keeps_its_hole(ring, tmp_path):
    command("export", ring.folder, "--outline", "x,y", "--out", tmp_path / "ring.csv")
    table = pd.read_csv(tmp_path / "ring.csv")
    assert table.groupby("loop").hole.first().tolist() == [False, True]
    assert areas(table) == pytest.approx([np.pi * 0.8**2, np.pi * 0.3**2], rel=0.05)
    axes = ring.plot("x", "y", ax=known.axes(), kind="outline", label="all")
    assert known.covers(axes, "all", ring.points(["x", "y"], status="valid")).all()


def test_a_second_figure_overlays_the_first_in_another_colour(ring):
    axes = ring.plot("x + y", "r", ax=known.axes(), kind="outline", label="before")
    limits = axes.get_xlim()
    ring.plot("x + y", "r", ax=axes, kind="outline", where="r < 0.5", label="after")
    assert labels(axes) == ["before", "after"] and axes.get_xlim() == limits and axes.get_xlabel() == "x + y"
    assert known.covers(axes, "after", [(0, 0.4), (0, 0.6)]).tolist() == [True, False]
    assert axes.patches[0].get_edgecolor() != axes.patches[-1].get_edgecolor()


@pytest.mark.parametrize(
    ("colour", "word", "function"), [("min(r)", "least", "min"), ("max(r)", "greatest", "max"), ("r", "mean", "mean")]
)
def test_a_cell_shows_the_statistic_that_its_colour_bar_names(ring, colour, word, function):
    axes = ring.plot("x", "y", ax=known.axes(), colour=colour)
    bar, valid = axes.figure.axes[1], ring.points(status="valid")
    assert bar.get_ylabel() == f"{word} r"
    corners = axes.collections[0].get_coordinates()
    expected = valid.groupby([np.digitize(valid.y, corners[:, 0, 1]), np.digitize(valid.x, corners[0, :, 0])]).r.agg(
        function
    )
    low, high = bar.get_ylim()
    np.testing.assert_allclose(low + (high - low) * axes.collections[0].get_array().compressed(), expected)


def test_a_marker_makes_dots_of_any_number_of_points(ring):
    (dots,) = ring.plot("x", "y", ax=known.axes(), marker="x").collections
    assert len(dots.get_offsets()) == ring.summary["counts"]["valid"] and dots.get_linewidth()[0] > 0


def test_points_that_fail_a_later_bound_leave_their_cells_open(ring):
    axes = ring.plot("x", "y", ax=known.axes(), colour="pass_left")
    assert labels(axes) == ["pass_left", "open: none found"]


def test_only_the_samplers_verdicts_are_painted_as_excluded(tmp_path):
    result = known.exclusion(tmp_path)
    axes = result.plot("y", "x", ax=known.axes())
    places = [(-0.5, 0), (0, 0), (0.9, 0.9), (0.52, 0), (0.65, 0)]
    painted = {label: known.covers(axes, label, places).nonzero()[0].tolist() for label in labels(axes)[:-1]}
    assert painted == {"allowed": [0], "inner": [1], "outer": [2]} and labels(axes)[-1] == "open edge"
    y, x = axes.lines[-1].get_data()
    assert np.nanmin(y) > 0.45 and np.nanmin(x) < -0.6 < 0.6 < np.nanmax(x)
    low, high = (
        f"{value:.4g}".replace("-", "\N{MINUS SIGN}") for value in result.points(status="valid").y.agg(["min", "max"])
    )
    text = words(write(result))
    assert f"{low} outer to {high} open" in text and "Not settled" in text
    assert text.index("Planes y against x") < text.index("Allowed ranges")

    cells = pd.read_parquet(tmp_path / "cells.parquet").assign(state="blocked", blocked_by="stale")
    axes = known.amended(result, cells).plot("x", "y", ax=known.axes())
    assert known.covers(axes, "allowed", (result.points(["x", "y"], status="valid") // 0.02 + 0.5) * 0.02).all()


def test_an_edge_towards_the_next_whole_number_can_be_open(tmp_path):
    parameters = known.SQUARE | {"x": {"range": [1, 2], "integer": True}}
    result = known.scan(tmp_path, 200, parameters=parameters, constraints={"x": {"max": 1}})
    cells, x, _ = known.grid(2, 1)
    cells = cells.assign(x_low=1.0 + (x > 0), x_high=1.0 + (x > 0), state=np.where(x > 0, "open", "allowed"))
    edge = known.amended(result, cells).plot("x", "y", ax=known.axes()).lines[-1]
    assert edge.get_label() == "open edge" and np.nanmean(edge.get_xdata()) == pytest.approx(1.5, abs=0.01)


def test_a_fit_has_the_contours_of_wilks_theorem(tmp_path):
    result = known.fit(tmp_path)
    table = result.outline("x", "y")
    chi2 = ((table[["x", "y"]] / known.WIDTHS) ** 2).sum(axis=1)
    np.testing.assert_allclose(chi2, table.level.map({"68": 2.30, "95": 6.18}), rtol=0.05)
    axes = result.plot("x", "y", ax=known.axes())
    assert known.covers(axes, "not converged", [(0.2, 0), (0.1, 0), (0.35, 0)]).tolist() == [True, False, False]
    curve, unconverged = result.plot("x", ax=known.axes()).lines[:2]
    assert (
        curve.get_ydata() == pytest.approx((curve.get_xdata() / 0.1) ** 2, abs=0.01)
        and unconverged.get_xdata().min() > 0.15
    )
    assert "not profiled" in labels(result.plot("x + y", "y", ax=known.axes()))
    text = words(write(result))
    assert "Wilks" in text and "has not converged" in text and "0.2 to 0.2 open" in text
    assert text.index("A positive pull") < text.index("The lines at") < text.index("Profile likelihood at")


def test_a_posterior_has_regions_that_hold_their_probability(tmp_path):
    result = known.posterior(tmp_path)
    assert areas(result.outline("x", "y")) == pytest.approx(
        np.pi * known.WIDTHS.prod() * np.array([2.30, 6.18]), rel=0.1
    )
    assert "Central 68%" in words(write(result)) and (tmp_path / "report-figures/corner.pdf").exists()


def test_whole_numbers_choices_and_phases(tmp_path):
    parameters = {
        "n": {"range": [100_001, 100_004], "integer": True},
        "order": {"choices": ["NO", "IO", "x<y"]},
        "delta": {"range": [0, "2*pi"], "periodic": True},
    }
    constraints = {
        "n": {"max": 100_003},
        "phase": {"on": "cos(delta)", "min": 0.5},
        "io": {"on": 'order == "IO"', "max": 0},
    }
    result = known.scan(tmp_path, 3000, parameters=parameters, constraints=constraints)
    text = words(write(result, planes=[("n", "order")]))
    assert "The range of n ends at the box" in text and "n 100001 100003" in text and "order NO, x<y" in text
    ends = [float(end.text) for part in Contents([result]).ranges[0].stretches("delta") for end in part]
    assert ends == pytest.approx(np.pi * np.array([0, 1 / 3, 5 / 3, 2]), abs=0.03)
    axes = result.plot("delta", "order", ax=known.axes(), colour="n")
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["NO", "IO", "x<y"]
    assert labels(axes) == ["100001", "100002", "100003"] and axes.get_xticklabels()[-1].get_text() == r"$2\pi$"
    shares = result.plot("n", "order", ax=known.axes(), colour="mean(delta)").collections[0].get_array().compressed()
    assert np.minimum(shares, 1 - shares).max() < 0.05  # the mean direction is 0, and not pi
    bars = result.plot("order", ax=known.axes()).patches[0].get_data().values
    assert bars == pytest.approx([0.5, 0, 0.5], abs=0.06)


@pytest.mark.parametrize(
    ("edges", "kind"),
    [
        (np.linspace(1e-9, 1, 50), "linear"),
        (np.geomspace(1e-9, 1, 50), "log"),
        (np.sinh(np.arange(-9, 9, 0.2)), "symlog"),
    ],
)
def test_a_samplers_cells_are_drawn_on_the_scale_that_suits_them(edges, kind):
    scale = suited_to_cells(Scale("x", 0, 1), (edges[0], edges[-1]), np.array([edges[:-1], edges[1:]]))
    assert scale.kind == kind and np.diff(scale.share(edges)).max() < 2.5 / len(edges)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=5), st.sampled_from([None, "linear"]))
def test_a_scale_without_a_range_shows_every_value(values, map_name):
    scale = choose([Axis("x", map_name=map_name)], (min(values), max(values)), np.array(values))
    assert (scale.bins(np.array(values), 10) >= 0).all()


@pytest.mark.parametrize(
    ("box_map", "ends"),
    [
        (Log(), (1, 1e300)),
        (Log(), (5e-324, 1.7e308)),
        (Log(), (-1e4, -1e-3)),
        (Log(), (-900, -20)),
        (Log(), (2e-9, 3e-9)),
        (SignedLog(), (1e-200, 1e200)),
        (SignedLog(), (100, 4000)),
        (Linear(), (0, 1.7e308)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_ticks_never_overflow_or_overlap(box_map, ends):
    axes = known.axes()
    apply(choose([Axis("x", ends, "any", box_map)], ends, np.array(ends)), axes, "x")
    axes.figure.savefig(io.BytesIO(), format="png", dpi=axes.figure.dpi)
    low, high = axes.get_xlim()
    boxes = [label.get_window_extent() for label in axes.get_xticklabels() if low <= label.get_position()[0] <= high]
    assert len(boxes) >= 2 and all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_a_report_of_huge_and_tiny_numbers(tmp_path):
    parameters = {"x": {"range": [0, 1]}, "y": {"range": [1, 1e300], "map": "log"}}
    derived = {"huge": "(2*x - 1) * 1.7e308", "tiny": "1e-20 / y", "endless": "y^2"}
    result = known.scan(tmp_path, 300, parameters=parameters, derived=derived, constraints={"x": {"max": 0.9}})
    page = write(result, planes=[("x", "y"), ("huge", "tiny")], colour="endless")
    assert "y against x" in words(page)


def test_columns_are_split_at_commas_outside_brackets():
    assert split_columns("max(a, b) , c - d") == ["max(a, b)", "c - d"]
    assert split_columns("a b,c,") == ["a", "b", "c"] and split_columns("a or b") == ["a or b"]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("x", "rr"), {}, "Did you mean 'r'"),
        (("x", "y"), {"kind": "outlines"}, "Did you mean 'outline'"),
        (("x", "y"), {"kind": "exclusion"}, "needs a plane that the sampler mapped"),
        (("x", "y"), {"kind": "contours"}, r"needs a \[likelihood\]"),
        (("x",), {"colour": "r"}, "only the 'points'"),
        (("x", "y"), {"where": "z > 0"}, "no column 'z'"),
        ((["x", "y"],), {}, "expected the name of a column"),
    ],
)
def test_bad_requests_are_refused(ring, arguments, options, message):
    with pytest.raises(InputError, match=message):
        ring.plot(*arguments, ax=known.axes(), **options)
