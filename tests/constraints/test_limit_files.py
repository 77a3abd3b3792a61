"""Limits and points as people keep them, through the commands."""

import numpy as np
import pandas as pd
import pytest

import bsmscout
from harness import command

BOX = {"m": {"range": [1, 1e4], "map": "log"}, "g": {"range": [1e-9, 1e4], "map": "log"}}
ISLAND = "1 1\n10 0.1\n1000 1\n900 100\n30 1000\n1 1\n"
SWAPPED = "limit,mass\n1e-46,50\n3e-46,200\n2e-45,1500\n"
YAML = """
independent_variables: [{header: {name: m}, values: [{value: 1}, {value: 10}, {value: 100}]}]
dependent_variables:
- {header: {name: lower}, values: [{value: 10}, {value: 20}, {value: 30}]}
- {header: {name: upper}, values: [{value: 50}, {value: 60}, {value: 70}]}
"""
BAND = {"use": "band", "allow": "outside"}


def manifest(folder, text, **options):
    (file := folder / ("limit.yaml" if text == YAML else "limit.txt")).write_text(text)
    limit = {"use": "curve", "on": ["m", "g"], "file": str(file), "allow": "below", "log": True} | options
    return {"parameters": BOX, "constraints": {"limit": limit}, "sampler": {"use": "grid"}, "run": {"evaluations": 49}}


@pytest.mark.parametrize(
    ("text", "options", "points", "valid"),
    [
        (ISLAND, {"use": "region", "allow": "outside"}, [(30, 10), (200, 10)], [0, 0]),
        ("".join(f"{m}\t1e-3\n" for m in range(1, 200)) + "1e4 4e-1\n", {}, [(1e4, 0.39), (1e4, 0.41)], [1, 0]),
        ("1 inf\n3 inf\n10 1e-3\n100 1e-4\n", {"beyond": "allow"}, [(2, 0.5), (100, 0.5)], [1, 0]),
        ("m,limit\n1,10\n10,20\n100,--\n", {}, [(1, 5), (1, 15)], [1, 0]),
        (YAML, {"block": "lower"}, [(10, 19), (10, 21)], [1, 0]),
        (YAML, {"block": ["lower", "upper"], **BAND}, [(10, 19), (10, 21), (10, 61)], [1, 0, 1]),
        ("1 1e-7 1e-3\n10 1e-7 1e-4\n100 1e-6 1e-5\n", BAND, [(10, 1e-8), (10, 1e-5), (10, 1e-2)], [1, 0, 1]),
        (SWAPPED, {"beyond": "allow", "may_miss": True}, [(10, 1)], [1]),
        ("5 1\n5.001 1\n", {"beyond": "allow"}, [(1, 9), (10, 9)], [1, 1]),
    ],
    ids=["island", "tabs", "inf", "dashes", "yaml", "yaml band", "band", "may miss", "narrow"],
)
def test_a_limit_file_excludes_the_right_points(tmp_path, text, options, points, valid):
    rows = bsmscout.evaluate(manifest(tmp_path, text, **options), pd.DataFrame(points, columns=["m", "g"]), quiet=True)
    assert rows.status.tolist() == np.where(valid, "valid", "excluded").tolist()


@pytest.mark.parametrize("x", ["m", "2 * m", "mchi"])
@pytest.mark.parametrize("action", ["run", "check", "evaluate"])
def test_a_curve_that_misses_all_points_is_refused(tmp_path, x, action):
    given = manifest(tmp_path, SWAPPED, beyond="allow", on=[x, "g"])
    if x == "mchi":
        (tmp_path / "model.py").write_text("def f(m):\n    return {'mchi': m}\n")
        given["calculators"] = {"c": {"use": "python", "function": f"{tmp_path}/model.py:f", "verify": False}}
    arguments = {"run": [tmp_path / "scan"], "check": [], "evaluate": [pd.DataFrame({"m": [9], "g": [1]})]}[action]
    with pytest.raises(bsmscout.InputError, match=r"'limit' tests no point.* from 1e-46 to 2e-45"):
        getattr(bsmscout, action)(given, *arguments, quiet=True, workers=1)
    assert (tmp_path / "scan").exists() == (x == "mchi" and action == "run")


def test_a_word_for_a_missing_value_fails_only_its_point(tmp_path):
    (tmp_path / "points.txt").write_text("# m g\n1 5\n1 none\n")
    rows = bsmscout.evaluate(manifest(tmp_path, "1,10\n10,20\n"), tmp_path / "points.txt", quiet=True)
    assert rows.status.tolist() == ["valid", "failed"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"m": 5}, "no column 5"), ({"m": 1, "g": "1"}, "given for both m and g"), ({"m": "mass"}, "no column 'mass'")],
)
def test_wrong_places_of_columns_are_refused(tmp_path, columns, message):
    (tmp_path / "points.txt").write_text("1 5\n")
    with pytest.raises(bsmscout.InputError, match=message):
        bsmscout.evaluate({"parameters": BOX}, tmp_path / "points.txt", columns=columns, quiet=True)


def test_points_without_a_header_are_named_by_place(tmp_path):
    box = "[parameters]\na = { range = [0, 1] }\nb = { range = [0, 10] }\n"
    (tmp_path / "m.toml").write_text(box + '[constraints]\nc = { on = "a*b", max = 2 }\n')
    (tmp_path / "chain.txt").write_text(
        "  0.5E+00  0.3E+01  0.25E+00  0.7E+01\n  0.5E+00  0.2E+01  0.75E+00  0.8E+01\n"
    )
    command("eval", "m.toml", "chain.txt", "--out", "o.csv", "--column", "a=3", "--column", "b=4", cwd=tmp_path)
    assert pd.read_csv(tmp_path / "o.csv")[["status", "b"]].to_numpy().tolist() == [["valid", 7], ["excluded", 8]]
