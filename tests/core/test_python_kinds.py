"""Arrays, whole numbers, text and complex numbers, into a Python function and out of it."""

import json
import tomllib
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bsmscout
from bsmscout_plugins.calculators.python.real_outputs import surely_real
from harness import command, table

PARAMETERS = """
[parameters]
n = { range = [1, 4], integer = true }
ordering = { choices = ["NO", "IO"] }
Y = { range = [0.1, 1], shape = [2, 3], complex = true }
M = { range = [1, 2], shape = [3] }
scheme = { value = "MSbar" }
flavours = 3

[derived]
by_lep = 'analysis == "LEP"'

[constraints]
m_1_2_abs = { max = 2 }

[sampler]
use = "random"

[run]
evaluations = 300
seed = 1
"""
MODEL = """
import numpy as np

def one(n, ordering, Y, M, scheme, flavours):
    assert type(n) is type(flavours) is int and scheme == "MSbar"
    m = Y @ np.diag(M) @ Y.T
    return {
        "m": m,
        "squares": np.diag(Y @ Y.conj().T),
        "trace": np.trace(m) if n > 1 else 0.0,
        "analysis": None if n < 4 else "LEP" if ordering == "IO" else "LHC, run 2",
        "BR(h->aa)": n / flavours,
    }

def many(n, ordering, Y, M, scheme, flavours):
    assert n.dtype == np.int64 and flavours.dtype == float
    m = np.einsum("nak,nk,nbk->nab", Y, M, Y)
    return {
        "m": m,
        "squares": np.einsum("nak,nak->na", Y, Y.conj()),
        "trace": np.where(n > 1, np.trace(m, axis1=1, axis2=2), 0),
        "analysis": np.where(n < 4, None, np.where(ordering == "IO", "LEP", "LHC, run 2")),
        "BR(h->aa)": n / flavours,
    }

def later(m, ordering, n):
    return {"det": abs(np.linalg.det(m)), "label": f"{ordering}{n}"}

def last(label):
    return {"length": len(label)}
"""


def calculator(function, **options):
    return {"use": "python", "function": f"model.py:{function}", **options}


def kinds(vectorized=False):
    first = calculator("many" if vectorized else "one", vectorized=vectorized, outputs={"BR_aa": "BR(h->aa)"})
    return tomllib.loads(PARAMETERS) | {"calculators": {"a": first, "b": calculator("later"), "c": calculator("last")}}


def simple(body, arguments="x", **options):
    Path("model.py").write_text(f"import numpy as np\ndef f({arguments}):\n    return {body}\n")
    return {
        "parameters": {"x": {"range": [-1, 1]}},
        "calculators": {"model": calculator("f", **options)},
        "sampler": {"use": "random"},
        "run": {"evaluations": 300, "seed": 1},
    }


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text(MODEL)


def matrix(points, name, rows, columns):
    entries = [f"{name}_{i + 1}_{j + 1}" for i in range(rows) for j in range(columns)]
    values = [points[f"{entry}_abs"] * np.exp(1j * points[f"{entry}_arg"]) for entry in entries]
    return np.transpose(values).reshape(-1, rows, columns)


@pytest.mark.parametrize("vectorized", [False, True])
def test_every_kind_goes_in_and_out_and_survives_a_resume_and_a_csv_file(tmp_path, vectorized):
    bsmscout.run(kinds(vectorized), "out", workers=2, quiet=True)
    command("resume", "out", "--set", "run.evaluations=600")
    points = table(tmp_path / "out")
    assert len(points) == 600 and set(points.status) == {"valid", "excluded"}
    assert points.n.dtype == np.int64 and set(points.ordering) == {"NO", "IO"} and set(points.scheme) == {"MSbar"}

    yukawa = matrix(points, "Y", 2, 3)
    m = np.einsum("nak,nk,nbk->nab", yukawa, points[["M_1", "M_2", "M_3"]], yukawa)
    assert np.allclose(matrix(points, "m", 2, 2), m) and np.allclose(points.det, abs(np.linalg.det(m)))
    assert np.array_equal(points.status == "valid", abs(m[:, 0, 1]) <= 2)
    assert np.allclose(points.squares_2, (abs(yukawa[:, 1]) ** 2).sum(axis=1))
    assert np.allclose(points.trace_abs, abs(m[:, 0, 0] + m[:, 1, 1]) * (points.n > 1))
    assert np.array_equal(points.analysis.isna(), points.n < 4) and np.allclose(points.BR_aa, points.n / 3)
    assert np.array_equal(points.by_lep, np.where(points.n < 4, np.nan, points.ordering == "IO"), equal_nan=True)
    assert (points.label == points.ordering + points.n.astype(str)).all() and (points.length == 3).all()

    if vectorized:
        return
    points.to_csv("points.csv", index=False)
    command("eval", "out/manifest.toml", "points.csv", "--out", "again.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("again.parquet"), points)


def test_evaluate_takes_a_dict_with_whole_arrays():
    point = {"n": 4, "ordering": ["NO", "io"], "Y": [[1, 0, 1j], [0, 1, 0]], "M": [1, 2, 3]}
    rows = bsmscout.evaluate(kinds(), point, quiet=True)
    assert list(rows.analysis) == ["LHC, run 2", "LEP"] and np.allclose(rows.det, 4)
    for wrong, message in [
        ({"n": 1.5}, "n must be a whole number, not 1.5"),
        ({"ordering": "I0"}, "'I0' is not a choice of ordering"),
        ({"M": [1, 2]}, r"M has shape \(2,\). Give an array of shape \(3,\)"),
        ({"n": [1, 2, 3]}, "different lengths, 2 and 3"),
    ]:
        with pytest.raises(bsmscout.InputError, match=message):
            bsmscout.evaluate({"parameters": kinds()["parameters"]}, point | wrong, quiet=True)


def test_eval_of_a_wide_table_gives_no_warning():
    manifest = simple("{'y': x}") | {
        "constraints": {f"c{i}": {"on": "y", "max": 0, "enforce": False} for i in range(150)}
    }
    wide = pd.concat([pd.Series([0.5], name=name) for name in ("x", *(f"other{i}" for i in range(150)))], axis=1)
    with warnings.catch_warnings(action="error"):
        rows = bsmscout.evaluate(manifest, wide, quiet=True)
        rows["mine"] = 1
    assert not rows.pass_c149.item()


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_real_output_fails_only_the_points_where_it_is_complex(tmp_path, vectorized):
    bsmscout.run(simple("{'y': x + 1e-17j + 1j * (x > 0.97)}", vectorized=vectorized), "out", quiet=True)
    points = table(tmp_path / "out")
    assert np.array_equal(points.status == "failed", points.x > 0.97) and np.allclose(
        points.y.dropna(), points.x[points.x <= 0.97]
    )
    assert "its output y is complex. It is stored as one real number" in points.reason[points.x > 0.97].iloc[0]


def test_an_output_can_be_described_in_place_of_a_trial(tmp_path):
    outputs = {"z": {"key": "Z'", "complex": True}, "who": {"text": True}}
    manifest = simple("""{"Z'": x + 1j * (x > 0.97), "who": "LEP" if x > 0.97 else None, "a(b)": 1}""", outputs=outputs)
    bsmscout.run(manifest, "out", quiet=True)
    points = table(tmp_path / "out")
    assert list(points.columns[6:]) == ["x", "z_abs", "z_arg", "who"] and set(points.status) == {"valid"}
    assert np.array_equal(points.who == "LEP", points.z_abs > 1)


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ("{'y': {'a': x}}", {}, "its output y is a dict"),
        ("x", {}, "its output is of type float. Return a dict"),
        ("{'y': np.array([x, x, x])}", {"vectorized": True}, "which must be its first index"),
        (
            "{'y': [x, x]}",
            {"outputs": {"y": {"shape": [3]}}},
            r"wrong shape \(2,\). It is stored as real, with shape \(3,\)",
        ),
    ],
)
def test_an_output_of_the_wrong_type_stops_the_scan_without_advice_to_go_on(body, options, message):
    with pytest.raises(bsmscout.ScanError, match=message) as caught:
        bsmscout.run(simple(body, **options), "out", quiet=True)
    assert "fail_fast" not in str(caught.value)


@pytest.mark.parametrize(
    ("body", "options", "tables", "message"),
    [
        ("{'BR(Bs->mumu)': x}", {}, {}, 'outputs = { BR_Bs_mumu = "BR(Bs->mumu)" }'),
        ("{'y': x}", {}, {"constraints": {"BR(Bs->mumu)": {"max": 1}}}, 'outputs = { BR_Bs_mumu = "BR(Bs->mumu)" }'),
        ("{'y': x}", {"block": 0}, {}, "calculators.model.block: expected greater than or equal to 1, found 0"),
        ("{'y': [x, x]}", {}, {"constraints": {"y": {"max": 1}}}, "It has several columns. Name one, such as y_1"),
        ("{'y': [x, x]}", {}, {"derived": {"y_2": "x"}}, "the column 'y_2' also comes from derived.y_2"),
        ("{'y': [x, 1 / 0]}", {}, {"derived": {"d": "y_2"}}, "no trial point gave a value of y (ZeroDivisionError"),
        ("{'y': [x, x]}", {}, {"derived": {"d": "y_2", "e": "2 +"}}, "derived.e: something is missing"),
        ("{'y': 'a'}", {}, {"report": {"planes": [["x", "y"]]}}, "y is text"),
        ("{'y': x}", {"takes": {"card": "other/card"}}, {}, "the function has no argument 'card'"),
    ],
)
def test_a_misused_output_is_one_mistake(body, options, tables, message):
    with pytest.raises(bsmscout.ManifestError) as caught:
        bsmscout.check(simple(body, **options) | tables, quiet=True)
    assert len(caught.value.mistakes) == 1 and message in str(caught.value)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_function_takes_the_file_of_another_calculator(tmp_path, vectorized):
    body = "{'y': [float(each.read_text()) for each in card]}" if vectorized else "{'y': float(card.read_text())}"
    manifest = simple(body, "card", takes={"card": "writer/card.txt"}, vectorized=vectorized)
    (tmp_path / "card.in").write_text("{x}")
    manifest["calculators"]["writer"] = {
        "use": "command", "run": ["cp", "in.txt", "card.txt"], "inputs": {"in.txt": "card.in"}, "files": ["card.txt"],
    }  # fmt: skip
    bsmscout.run(manifest, "out", set={"run.evaluations": 20}, quiet=True)
    points = table(tmp_path / "out")
    assert np.allclose(points.y, points.x) and len(points) == 20


@pytest.mark.parametrize(
    ("body", "real"),
    [
        ("y = V * x\n    y += math.sin(x) / np.pi\n    return {'a': np.sqrt(y) if y > 0 else float(g(x))}", True),
        ("return {'a': g(x)}", False),
        ("x = [x]\n    return {'a': 2 * x}", False),
        ("return {'a': np.exp(1j * x)}", False),
        ("return {'a': M * x}", False),
        ("for V in M: pass\n    return dict(a=V)", False),
        ("return {'a': 'LEP' if x else None}", False),
    ],
)
def test_a_trial_is_saved_only_where_the_source_shows_real_numbers(tmp_path, body, real):
    source = f"import math, numpy as np\nV, M, g = 246.22, np.eye(2), np.diag\ndef f(x):\n    {body}\n"
    exec(source, namespace := {"__loader__": SimpleNamespace(source=source)})
    assert surely_real(namespace["f"], ["a"], []) == real


def test_a_failure_and_the_nearest_miss_name_choices_as_the_manifest_does(tmp_path):
    manifest = simple("{'y': 1 / (n - 1)}", "n, ordering") | {"constraints": {"y": {"max": 0}}}
    manifest["parameters"] = {name: tomllib.loads(PARAMETERS)["parameters"][name] for name in ("n", "ordering")}
    summary = bsmscout.run(manifest, "out", quiet=True).summary
    failure = json.loads(next(tmp_path.glob("out/failures/*/*/point.json")).read_text())
    assert repr(failure["n"]) == "1" and failure["ordering"] in ("NO", "IO")
    assert summary["closest"]["parameters"] in ({"n": 4, "ordering": "NO"}, {"n": 4, "ordering": "IO"})
