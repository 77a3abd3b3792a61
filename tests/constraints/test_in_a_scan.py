import numpy as np
import pandas as pd
import pytest

import bsmscout


def test_a_point_beyond_a_curve_is_neither_valid_nor_excluded_by_it(tmp_path):
    (tmp_path / "limit.csv").write_text("x;y\n0,2;0,2\n0,8;0,8\n")
    limit = {"use": "curve", "on": ["x", "y"], "file": str(tmp_path / "limit.csv"), "allow": "below"}
    manifest = {
        "parameters": {"x": {"range": [0, 1]}, "y": {"range": [0, 1]}},
        "constraints": {"limit": limit, "y": {"max": 0.7}},
        "sampler": {"use": "random"},
        "run": {"evaluations": 500, "seed": 1},
    }
    points = bsmscout.run(manifest, out=tmp_path / "scan", quiet=True).points()
    beyond = ~points.x.between(0.2, 0.8)
    expected = np.select([points.y > 0.7, beyond, points.y > points.x], ["excluded", "failed", "excluded"], "valid")
    assert points.status.tolist() == expected.tolist()
    assert points.reason[points.status == "failed"].str.startswith("limit: beyond the ends").all()


@pytest.mark.parametrize("text", ["mH [GeV],mh [GeV]\n0,1\n4,2\n", "# mH mh\n# from Fig3\n0 1\n4 2\n"])
def test_a_header_that_has_the_columns_the_other_way_round_is_refused(tmp_path, text):
    (tmp_path / "limit.csv").write_text(text)
    limit = {"use": "curve", "on": ["mh", "mH"], "file": str(tmp_path / "limit.csv"), "allow": "below"}
    manifest = {"parameters": {"mh": {"range": [1, 2]}, "mH": {"range": [0, 4]}}, "constraints": {"limit": limit}}
    points = pd.DataFrame({"mh": [1.5, 1.5], "mH": [1.9, 2.1]})
    with pytest.raises(bsmscout.InputError, match=r"columns = \[2, 1\]"):
        bsmscout.evaluate(manifest, points, quiet=True)
    swapped = bsmscout.evaluate(manifest, points, set={"constraints.limit.columns": [2, 1]}, quiet=True)
    assert swapped.status.tolist() == ["valid", "excluded"]
