"""No row is stored from a worker that computes something else."""

import re

import pytest

import bsmscout
from cluster.daemons import Site, says
from harness import write_scan

pytest.importorskip("distributed")

MODEL = """
import os, random, time
ODD = "ODD" in os.environ
def f(x, y):
    if ODD:
        os.close(os.open({mark!r}, os.O_CREAT | os.O_WRONLY))
    time.sleep(0.001 if os.path.exists({mark!r}) else 0.1)  # so that the odd worker takes part
    return {{"r": {r}}}
def g(r):
    return {{"s": {s}}}
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The settings for two workers, and the address of the odd one. Each has a data file of the same name."""
    with Site(tmp_path_factory.mktemp("cluster")) as site:
        address = site.scheduler().address
        workers = [site.worker(address), site.worker(address, env={"ODD": "1"})]
        for worker, text in zip(workers, ("1", "1.0"), strict=True):
            (worker.log.parent / "data.txt").write_text(text)
            says(worker, "Registered to")
        yield {"cluster.address": address}, re.search(r"Start worker at: +(\S+)", workers[1].log.read_text())[1]


def scan(cluster, tmp_path, r="x", s="r", start=""):
    settings = {
        **cluster[0],
        "calculators.later": {"use": "python", "function": f"{tmp_path}/model.py:g"},
        "run.evaluations": 300,
    }
    manifest = write_scan(tmp_path, start + MODEL.format(r=r, s=s, mark=str(tmp_path / "mark")))
    result = bsmscout.run(manifest, tmp_path / "scan", set=settings, quiet=True)
    return result.points(), (result.folder / "scan.log").read_text()


@pytest.mark.parametrize(
    ("r", "s", "message"),
    [
        ("x * (1.001 if ODD else 1)", "r", "'model' gives another result there.* its output r is"),
        ("x", "r + ODD", "'later' gives another result there.* its output s is"),
        ("x / (not ODD)", "r", "a point that works elsewhere fails there: model: ZeroDivisionError"),
    ],
)
def test_a_worker_that_differs_is_left_out(cluster, tmp_path, r, s, message):
    points, log = scan(cluster, tmp_path, r, s)
    assert len(points) == 300
    assert points.r.tolist() == points.x.tolist()
    assert points.s.dropna().tolist() == points.x[points.s.notna()].tolist() != []
    assert re.search(f"The worker {cluster[1]} is left out.*{message}", log)


def test_a_worker_that_breaks_later_stores_no_failure(cluster, tmp_path):
    start = f"import pathlib\ncalls, broken = [], pathlib.Path({str(tmp_path / 'broken')!r})\n"
    r = "calls.append(1) or (len(calls) > 15 and ODD and broken.touch()) or x / (not (ODD and broken.exists()))"
    points, log = scan(cluster, tmp_path, r, start=start)
    assert points.r.tolist() == points.x.tolist()
    assert (f"The worker {cluster[1]} is left out" in log) == (tmp_path / "broken").exists()


def test_noise_and_failing_points_leave_no_worker_out(cluster, tmp_path):
    points, log = scan(cluster, tmp_path, "(x + random.gauss(0, 0.01)) / (y < 0.4)")
    assert ((points.status == "failed") == (points.y >= 0.4)).all()
    assert "left out" not in log


def test_other_data_is_caught_by_its_checksum_even_if_the_results_agree(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.txt").write_text("1")
    with pytest.raises(bsmscout.InputError, match=f"data.txt .* on the worker {cluster[1]}"):
        scan(cluster, tmp_path, "x * ONE", start="ONE = float(open('data.txt').read())\n")
