import numpy as np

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
