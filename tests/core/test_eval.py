import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bsmscout
from bsmscout.evaluation import evaluate_to_file
from harness import DISC, command, start, wait_for, write_scan


def test_one_row_for_each_in_order_with_other_columns_carried(tmp_path):
    (tmp_path / "in.csv").write_text("R,Y,x,r\nfar,4,3,0\nnear,0.3,0.0,9\nhole,,1,9\n")
    command("eval", write_scan(tmp_path), tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    out = pd.read_csv(tmp_path / "out.csv")
    assert list(out.columns) == ["point", "status", "reason", "loss", "x", "y", "r", "R"]
    assert list(out.R) == ["far", "near", "hole"]
    assert list(out.status) == ["excluded", "valid", "failed"]
    np.testing.assert_equal(out.r.to_numpy(), [5, 0.3, np.nan])
    assert out.loss[0] == pytest.approx(np.log1p(4.5))


def test_a_scan_evaluates_to_itself_and_can_be_sampled(tmp_path):
    manifest = write_scan(tmp_path)
    points = bsmscout.run(manifest, tmp_path / "scan", quiet=True).points()
    pd.testing.assert_frame_equal(bsmscout.evaluate(manifest, tmp_path / "scan", quiet=True), points)
    some = bsmscout.evaluate(manifest, points, sample=50, quiet=True)
    assert some.point.nunique() == 50
    pd.testing.assert_frame_equal(some, points.loc[some.point].reset_index(drop=True))
    assert len(bsmscout.evaluate(manifest, points[:0], quiet=True)) == 0


@pytest.mark.parametrize(
    ("text", "out", "words"),
    [
        ("x,z\n1,2\n", "o.csv", "no column 'y'"),
        ("x,y\n1,2\n3,four\n", "o.csv", "line 3"),
        ("x,y\n1,2\n", "in.csv", "input"),
    ],
)
def test_refusals(tmp_path, text, out, words):
    (tmp_path / "in.csv").write_text(text)
    output = command("eval", write_scan(tmp_path), tmp_path / "in.csv", "--out", tmp_path / out, status=2)
    assert words in output
    assert "Traceback" not in output
    assert (tmp_path / "in.csv").read_text() == text


def test_the_header_is_the_comment_that_names_the_parameters(tmp_path):
    (tmp_path / "in.dat").write_text("# y x\n# generated today\n0.5 0.25\n")
    out = bsmscout.evaluate(write_scan(tmp_path), tmp_path / "in.dat", quiet=True)
    assert (out.x[0], out.y[0]) == (0.25, 0.5)


def test_no_input_of_the_manifest_or_of_a_scan_is_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = "x,y\n-1,0.1\n1,0.1\n"
    for name in ("limit", "seeds", "data", "in"):
        (tmp_path / f"{name}.csv").write_text(f"# {name}\n{table}")
    reads = f"def f(x, y):\n    open({str(tmp_path / 'data.csv')!r}).close()\n    return {{'r': x}}\n"
    curve = 'lz = { use = "curve", on = ["x", "y"], file = "limit.csv", allow = "below" }\n\n[sampler]'
    manifest = write_scan(tmp_path, reads, DISC.replace("[sampler]", curve))
    bsmscout.run(manifest, tmp_path / "scan", quiet=True)
    other = write_scan(tmp_path / "other")
    for source, points, out, *more in [
        (manifest, "in.csv", "limit.csv"),
        (manifest, "in.csv", "data.csv"),
        (manifest, "in.csv", "seeds.csv", "seeds.from=seeds.csv", "sampler.use=cmaes"),
        (other, "scan", "limit.csv"),
        (other, "scan", "data.csv"),
        ("scan/manifest.toml", "in.csv", "limit.csv"),
    ]:
        with pytest.raises(bsmscout.InputError, match="is an input of"):
            evaluate_to_file(source, [Path(points)], Path(out), set=more, quiet=True)
        assert (tmp_path / out).read_text().endswith(table)
    command("eval", manifest, "scan", "--out", "seeds.csv", cwd=tmp_path)  # now it is nobody's input
    assert len(pd.read_csv(tmp_path / "seeds.csv")) == 600


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_finished_work_is_kept_through_an_interruption(tmp_path, number):
    model = """
        import os, time
        def f(x, y):
            with open(os.environ["CALLS"], "a") as file:
                print(x, file=file)
            time.sleep(0.02)
            return {"r": x}
    """
    calls, out = tmp_path / "calls", tmp_path / "out.parquet"
    pd.DataFrame({"x": np.arange(600.0), "y": 0}).to_csv(tmp_path / "in.csv", index=False)
    line, env = (
        ("eval", write_scan(tmp_path, model), tmp_path / "in.csv", "--out", out),
        os.environ | {"CALLS": str(calls)},
    )
    process = start(*line, "--workers", 1, env=env)
    wait_for(lambda: list(tmp_path.glob("out.parquet.partial/[0-9a-f]*.npz")))
    process.send_signal(number)
    process.communicate(timeout=60)
    assert not out.exists()
    command(*line, "--workers", 16, env=env)
    assert list(pd.read_parquet(out).r) == list(range(600))
    made = calls.read_text().split()
    assert sum(made.count(f"{x}.0") == 1 for x in range(20)) > 10  # a few are checked
    assert not (tmp_path / "out.parquet.partial").exists()
