"""The built-in terms against SciPy, and what a manifest with a likelihood stores and refuses."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bsmscout
from bsmscout.errors import InputError
from bsmscout_plugins.likelihoods import gaussian

POINTS = pd.DataFrame(np.random.default_rng(1).uniform(0.1, 3, (40, 3)), columns=list("xyz"))
X, Y, Z = POINTS.to_numpy().T
PAIR = {"on": ["x", "y"], "value": [1, 2]}


def manifest(likelihood, **tables):
    return {"parameters": {name: {"range": [0, 3]} for name in "xyz"}, "likelihood": likelihood, **tables}


def rows(likelihood, points=POINTS, **tables):
    return bsmscout.evaluate(manifest(likelihood, sampler={"use": "random"}, **tables), points, quiet=True)


def chi2(term, points=POINTS):
    return rows({"t": term}, points)["chi2_t"].to_numpy()


def normal_chi2(offsets, covariance):
    normal = stats.multivariate_normal(cov=covariance)
    return 2 * (normal.logpdf(np.zeros(len(covariance))) - normal.logpdf(offsets))


def test_asymmetric_error_with_a_theory_error_that_is_an_expression():
    term = {"on": "x", "value": 1, "error": {"plus": 0.3, "minus": -0.1}, "theory_error": "-0.1 * y"}
    np.testing.assert_allclose(chi2(term), (X - 1) ** 2 / (np.where(X > 1, 0.09, 0.01) + 0.01 * Y**2))


def test_theory_errors_add_to_the_diagonal_of_the_covariance(monkeypatch):
    monkeypatch.setattr(gaussian, "MOST_NUMBERS", 60)  # the points then take several passes
    term = {**PAIR, "error": [0.5, "z"], "theory_error": [0.2, 0], "correlation": [[1, -0.6], [-0.6, 1]]}
    expected = [normal_chi2([x - 1, y - 2], [[0.29, -0.3 * z], [-0.3 * z, z * z]]) for x, y, z in POINTS.to_numpy()]
    np.testing.assert_allclose(chi2(term), expected)


@pytest.mark.parametrize(
    "text", ["4 1\n1 9\n", "x,y\n4,1\n1,9\n", "y;x\n9,0;1\n1;4\n", ",y,x\ny,9,1\nx,1,4\n", "n,a,b\na,4,1\nb,1,9\n"]
)
def test_covariance_file_is_ordered_by_its_labels(tmp_path, text):
    (file := tmp_path / "matrix.csv").write_text(text)
    expected = normal_chi2(np.c_[X - 1, Y - 2], [[4, 1], [1, 9]])
    np.testing.assert_allclose(chi2({**PAIR, "covariance": str(file)}), expected)


def test_table_in_two_variables_follows_a_correlated_gaussian(tmp_path):
    grid = np.array(np.meshgrid(np.linspace(0, 3, 31), np.linspace(0, 3, 25))).reshape(2, -1).T
    covariance = [[0.09, 0.08], [0.08, 0.16]]
    table = np.c_[grid, normal_chi2(grid - [1.23, 1.71], covariance)]
    np.savetxt(file := tmp_path / "map.dat", np.random.default_rng(0).permutation(table))
    found = chi2({"use": "table", "on": ["x", "y"], "file": str(file)})
    np.testing.assert_allclose(found, normal_chi2(np.c_[X - 1.23, Y - 1.71], covariance), atol=0.03)


def test_table_keeps_its_offset_and_fails_points_beyond_an_end_that_excludes_nothing(tmp_path):
    (file := tmp_path / "profile.csv").write_text("1,27\n1.5,8.25\n2,2\n2.25,3\n2.5,4\n")
    points = pd.DataFrame({"x": [0.5, 2, 2.6], "y": 0, "z": 0})
    found = rows({"x": {"use": "table", "file": str(file)}}, points)
    assert found["status"].tolist() == ["valid", "valid", "failed"]
    assert found["chi2_total"][0] > 27 and found["chi2_total"][1] == 2
    assert "beyond" in found["reason"][2]


def test_a_term_without_a_finite_value_rejects_its_point():
    points = pd.DataFrame({"x": [2, 0.5, 2, 2], "y": [1, 1, 0, 1], "z": [1, 1, 1, 0]})
    terms = {"a": {"on": "sqrt(x - 1)", "value": 0, "error": "z"}, "b": {"use": "loglike", "on": "log(y / 2)"}}
    found = rows(terms, points)
    assert found["status"].tolist() == ["valid", "failed", "unphysical", "failed"]
    assert found["reason"][1] == "chi2_a: sqrt(x - 1) is NaN"
    assert found["chi2_total"][0] == pytest.approx(1 + 2 * np.log(2))


def test_a_skipped_stage_leaves_no_partial_total(tmp_path):
    (tmp_path / "model.py").write_text("def f(y):\n    return {'late': 2 * y}\n")
    late = {"use": "python", "function": f"{tmp_path}/model.py:f", "when": "others-pass"}
    terms = {"x": {"value": 1, "error": 1}, "late": {"value": 0, "error": 2}}
    tables = {"calculators": {"late": late}, "constraints": {"chi2_x": {"max": 1}}, "derived": {"half": "chi2_total/2"}}
    scan = manifest(terms, **tables, sampler={"use": "random"}, run={"evaluations": 60, "seed": 1})
    found = bsmscout.run(scan, tmp_path / "scan", quiet=True).points()
    passed = found["x"] <= 2
    assert (found["status"] == np.where(passed, "valid", "excluded")).all() and not passed.all()
    np.testing.assert_allclose(2 * found["half"], np.where(passed, (found["x"] - 1) ** 2 + found["y"] ** 2, np.nan))


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ({"on": "x", "value": 1, "error": 0}, r"likelihood\.t\.error.*above 0"),
        ({"on": "x", "value": 1, "error": "w"}, r"likelihood\.t.*no column 'w'"),
        ({"on": "x", "value": 1}, r"likelihood\.t.*required"),
        ({"value": 1, "error": 1}, r"likelihood\.t.*no column 't'"),
        ({"on": "chi2_total", "use": "chi2"}, "cycle"),
        ({"on": "x", "use": "limit", "max": 1, "cl": 90}, r"likelihood\.t\.cl.*0\.9"),
        ({**PAIR, "error": [1, 1, 1]}, r"likelihood\.t\.error.*3 value"),
        ({**PAIR, "covariance": [[1, 0], [0]]}, r"likelihood\.t\.covariance.*2 rows of 2"),
        ({**PAIR, "covariance": [[1e-20, 0], [5e-21, 1e-20]]}, r"likelihood\.t\.covariance.*not symmetric"),
        ({**PAIR, "covariance": [[1, 2], [2, 1]]}, r"likelihood\.t\.covariance.*not positive"),
        ({**PAIR, "error": [1, 1], "correlation": [[100, 3], [3, 100]]}, r"likelihood\.t\.correlation.*percent"),
        (3, r"likelihood\.t.*expected a table"),
    ],
)
def test_mistakes_are_refused_by_name(term, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        chi2(term)
