import numpy as np
import pandas as pd
import pytest

import bsmscout

BALL = {
    "parameters": {name: {"range": [0, 10]} for name in "abcd"},
    "derived": {"r": "sqrt((a-7)^2 + (b-7)^2 + (c-2)^2 + (d-2)^2)"},
    "constraints": {"r": {"max": 1}},
    "sampler": {"use": "cmaes"},
    "novelty": {"n": {"focus": ["r"]}},
    "run": {"runs": 5, "evaluations": 200, "seed": 1},
}


def seeded(tmp_path, seeds, **settings):
    if isinstance(seeds, pd.DataFrame):
        seeds.to_csv(tmp_path / "seeds.csv", index=False)
        seeds = tmp_path / "seeds.csv"
    return bsmscout.run(BALL, tmp_path / "out", set={"seeds.from": seeds, **settings}, quiet=True)


def test_runs_start_at_the_valid_points_of_an_earlier_scan_and_resume_without_it(tmp_path):
    earlier = bsmscout.run(BALL, tmp_path / "earlier", set={"run.evaluations": 3000}, quiet=True)
    result = seeded(tmp_path, earlier.folder)
    assert (earlier.points(where="generation == 0").r > 1.5).mean() > 0.9
    assert (result.points(where="generation == 0").r < 1.5).all()
    assert len(pd.read_parquet(result.folder / "inputs" / "seeds.parquet")) == earlier.summary["counts"]["valid"]

    earlier.folder.rename(tmp_path / "gone")
    longer = {"run.evaluations": 400}
    whole = bsmscout.run(result.folder / "manifest.toml", tmp_path / "whole", set=longer, quiet=True)
    pd.testing.assert_frame_equal(bsmscout.resume(result.folder, set=longer, quiet=True).points(), whole.points())


def test_the_most_outlying_fraction_is_chosen(tmp_path):
    a = np.concatenate([np.random.default_rng(0).uniform(6.9, 7.1, 997), [6.1, 7.5, 7.9]])
    result = seeded(
        tmp_path, pd.DataFrame({"a": a, "b": 7, "c": 2, "d": 2}), **{"seeds.outlying": 0.003, "seeds.focus": "a"}
    )
    assert list(pd.read_parquet(result.folder / "inputs" / "seeds.parquet").a) == [6.1, 7.5, 7.9]


def test_a_seed_has_its_own_chi2_and_not_the_prediction(tmp_path):
    settings = {"likelihood.a": {"value": 7, "error": 0.5}, "novelty.n.focus": "chi2_total", "run.evaluations": 5}
    result = seeded(tmp_path, pd.DataFrame({"a": [7.5, 6], "b": 7, "c": 2, "d": 2}), **settings)
    assert list(pd.read_parquet(result.folder / "inputs" / "seeds.parquet").chi2_total) == [1, 4]


def test_seeds_outside_the_box_are_left_out_with_a_word(tmp_path, capsys):
    seeded(tmp_path, pd.DataFrame({"a": [7, 7, 7], "b": [7, 11, 12], "c": 2, "d": 2}))
    assert "2 of 3 seeds are outside the box, most often in b" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"a": [7], "b": 7, "c": 2}, "no column 'd'"),
        ({"a": [70], "b": 7, "c": 2, "d": 2}, "outside the box, most often in a"),
        ({"a": [7], "b": 7, "c": 2, "d": 2, "status": "excluded"}, "no valid point"),
    ],
)
def test_refusals(tmp_path, columns, words):
    with pytest.raises(bsmscout.ManifestError, match=words):
        seeded(tmp_path, pd.DataFrame(columns))
