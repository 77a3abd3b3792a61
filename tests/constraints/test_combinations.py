import numpy as np
import pandas as pd
import pytest

import bsmscout
from bsmscout.plugin import Bound
from bsmscout_plugins.constraints.combinations import AnyOf
from bsmscout_plugins.constraints.interval import Between

BOX = {"x": {"range": [0, 10]}, "y": {"range": [0, 10]}}
MEMBERS = {
    "low": {"on": "x", "max": 1, "enforce": False},
    "high": {"on": "x + y", "min": 15, "enforce": False},
    "flat": {"on": "y", "max": 5, "enforce": False},
}


def statuses(constraints, x, y):
    manifest = {"parameters": BOX, "constraints": constraints}
    return bsmscout.evaluate(manifest, pd.DataFrame({"x": x, "y": y}), quiet=True).status.tolist()


def test_one_alternative_is_enough():
    both = {"use": "all", "of": ["low", "flat"], "enforce": False}
    constraints = {"both": both, "either": {"use": "any", "of": ["both", "high"]}, **MEMBERS}
    assert statuses(constraints, [0.5, 0.5, 9, 5], [1, 9, 9, 1]) == ["valid", "excluded", "valid", "excluded"]


def test_the_margin_is_that_of_the_nearest_alternative():
    either = AnyOf(AnyOf.options_model(of=["a", "b"]))
    low, high = Between(Between.options_model(max=1)), Between(Between.options_model(min=8))
    assert either.join([Bound("a", ("x",), low), Bound("b", ("x",), high, weight=2)]) == ("x",)
    assert either.violation(np.array([0.0, 2, 7, 9])).tolist() == [-1, 1, 2, -2]


def test_an_untested_alternative_leaves_the_point_open(tmp_path):
    (tmp_path / "limit.csv").write_text("4,5\n6,5\n")
    curve = {"use": "curve", "on": ["x", "y"], "file": str(tmp_path / "limit.csv"), "allow": "below", "enforce": False}
    constraints = {**MEMBERS, "curve": curve, "either": {"use": "any", "of": ["low", "curve"]}}
    assert statuses(constraints, [0.5, 2, 5, 5], [9, 9, 9, 1]) == ["valid", "failed", "excluded", "valid"]


def test_the_saved_manifest_repeats_it(tmp_path):
    constraints = {**MEMBERS, "either": {"use": "any", "of": ["low", "high"]}}
    manifest = {"parameters": BOX, "constraints": constraints, "sampler": {"use": "random"}, "run": {"evaluations": 99}}
    points = bsmscout.run(manifest, tmp_path / "scan", quiet=True).points()
    again = bsmscout.evaluate(tmp_path / "scan/manifest.toml", points[["x", "y"]], quiet=True)
    assert (again.status == "valid").tolist() == ((points.x <= 1) | (points.x + points.y >= 15)).tolist()


@pytest.mark.parametrize(
    ("either", "message"),
    [
        ({"use": "any", "of": ["low", "hihg"]}, "Did you mean 'high'"),
        ({"use": "any", "of": ["low", "x"]}, "Give 'x' enforce = false"),
        ({"use": "any", "of": ["low", "either"]}, "must stand above"),
        ({"use": "any", "of": ["low"]}, "1 mistake.*\n.*at least 2"),
        ({"use": "any", "of": ["low", "high"], "on": "x"}, "takes its columns"),
        ({"on": "pass_low or pass_high", "min": 1}, 'use = "any"'),
    ],
)
def test_mistakes_are_named(either, message):
    with pytest.raises(bsmscout.InputError, match=message):
        statuses({**MEMBERS, "x": {"max": 9}, "either": either}, [1], [1])
