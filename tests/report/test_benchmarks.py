"""Benchmark points, their LaTeX table, and chains for GetDist."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import bsmscout
from bsmscout.errors import InputError
from bsmscout.export import export
from harness import command
from report import known


def printed(path):
    """The cells of each row of a table, with numbers as floats."""
    lines = [line.removesuffix(r" \\").split(" & ") for line in path.read_text().splitlines() if line.startswith("{")]
    numbers = lambda cell: float(re.sub(r" \\times 10\^\{(.*)\}", r"e\1", cell[1:-1])) if cell[0] == "$" else cell  # noqa: E731
    return {line[0][1:-1]: list(map(numbers, line[1:])) for line in lines}


def test_picked_points_are_apart_and_away_from_the_bounds(tmp_path):
    constraints = {"islands": {"on": "min(hypot(x + 0.4, y), hypot(x - 0.8, y - 0.8) + 0.4)", "max": 0.5}}
    result = known.scan(tmp_path / "scan", 20_000, constraints=constraints)
    command("export", result.folder, "--pick", 4, "--out", tmp_path / "a.csv")
    picked = pd.read_csv(tmp_path / "a.csv")
    small = picked.x > 0.5
    assert len(picked) == 4 and small.sum() == 1 and pdist(picked[["x", "y"]]).min() > 0.4
    assert np.hypot(picked.x + 0.4, picked.y)[~small].max() < 0.45


def test_a_fits_benchmarks_hold_its_best_point_and_only_good_ones(tmp_path):
    result = known.fit(tmp_path / "scan")
    export(result, tmp_path / "a.csv", pick=3)
    picked = pd.read_csv(tmp_path / "a.csv")
    assert result.summary["fit"]["point"] in picked.point.values and 1 < picked.chi2_total.max() < 4.1


def test_the_printed_points_are_valid_and_the_table_compiles(tmp_path):
    parameters = {
        "x": {"range": [1e-9, 2e-9], "label": r"$\lambda_5$ & 50% #1", "unit": "cm^2"},
        "y": {"range": [100, 200], "label": r"$\input{secret}$ \bye~ μ"},
        "n": {"range": [100_000, 100_001], "integer": True},
        "order": {"choices": ["N_O", "I&O"]},
    }
    # Four digits would leave the thin stripes in nearly every case.
    tables = {"derived": {"stripe": "sin(1e4 * y)"}, "constraints": {"stripe": {"min": 0.99}}}
    result = known.scan(tmp_path / "scan", 600, parameters=parameters, **tables)
    export(result, tmp_path / "points.tex", pick=7, set={"axes.stripe.label": "$S$"})
    first = printed(tmp_path / "points.tex")
    assert next(iter(first)) == r"$\lambda_5$ \& 50\% \#1 [cm$^{2}$]" and r"\input" not in list(first)[1]
    x, y, n, order, stripe = first.values()
    points = pd.DataFrame({"x": x, "y": y, "n": n, "order": [text.replace("\\", "") for text in order]})
    again = bsmscout.evaluate(result.folder / "manifest.toml", points, quiet=True)
    assert (again.status == "valid").all() and again.stripe.tolist() == pytest.approx(first["$S$"], abs=1e-4)
    assert all(5 <= len(repr(value)) <= 11 for value in y) and len(stripe) == 2  # the second tabular has BP6 and BP7
    if shutil.which("pdflatex"):
        (tmp_path / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{points}\end{document}")
        subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, capture_output=True)


def test_a_posterior_is_written_as_getdist_reads_it(tmp_path):
    result = known.posterior(tmp_path / "scan", 5000)
    sample = result.sample(["chi2_total", "x", "y"])
    assert export(result, tmp_path / "chains/a.txt", columns=["x", "y", "chi2_x"]) == len(sample)
    expected = [sample.weight, sample.chi2_total / 2, sample.x, sample.y]
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "chains/a.txt").T[:4], expected)
    assert (tmp_path / "chains/a.paramnames").read_text().split()[::2] == ["x", "y", "chi2_x*"]
    chain = pytest.importorskip("getdist").loadMCSamples(str(tmp_path / "chains/a"), no_cache=True)
    assert chain.mean("x") == pytest.approx(np.average(sample.x, weights=sample.weight)) and chain.getUpper("y") == 1


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("a.tex", {}, "Choose with --pick"),
        ("a.tex", {"pick": 0}, "from 1 to 100"),
        ("a.csv", {"pick": 5, "where": "x > 0.999"}, "5 cannot be picked"),
        ("a.txt", {"pick": 5}, "no meaning for a GetDist chain"),
        ("a.csv", {"outline": ("x", "y"), "columns": ["x"]}, "no meaning for an outline"),
        ("a.csv", {"set": {"constraints.x.max": 0}}, "recast"),
        ("a.csv", {"set": {"parameters.x.range": [0, 1]}}, "recast"),
    ],
)
def test_mistakes(tmp_path, out, options, message):
    with pytest.raises(InputError, match=message):
        export(known.scan(tmp_path / "scan", 200), tmp_path / out, **options)
