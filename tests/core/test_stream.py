"""Many proposals under way at once, in fixed order and in order of arrival."""

import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsmscout
from bsmscout.engine.batch import Batch
from bsmscout.engine.open_points import OpenPoints
from bsmscout.manifest.box import Box
from bsmscout.manifest.plan import Model
from bsmscout.plugin import Findings, Status, StreamSampler, hookimpl
from harness import DISC, RADIUS, command, evaluations, start, table, wait_for, write_scan

UNEVEN = """
    import time
    def f(x, y):
        time.sleep(0.06 * abs(x * y) ** 2)
        return {"r": (x * x + y * y) ** 0.5, "unphysical": y > 0.9}
    def g(r):
        return {"s": r + 1e-13 * r.sum()}
    def h(s, x):
        time.sleep(0.02 * abs(x))
        return {"t": s * x}
"""
STAGES = [
    "calculators.middle={use='python', function='model.py:g', vectorized=true, block=8}",
    "calculators.last={use='python', function='model.py:h', when='others-pass'}",
    "constraints.t.max=0.1",
]


class Counting(StreamSampler):
    """Its n-th point has the tag n, and x tells n."""

    def __init__(self, options, context):
        super().__init__(options, context)
        self.asked, self.heard, self.most_open = 0, [], 0

    def ask(self, count):
        tags = np.arange(self.asked, self.asked + count)
        self.asked += count
        self.most_open = max(self.most_open, self.asked - len(self.heard))
        return np.column_stack([tags / 256, tags * 0.618 % 1]), tags

    def tell(self, feedback):
        assert np.array_equal(feedback.columns["x"], feedback.tag / 128 - 1)
        self.heard += feedback.tag.tolist()

    def state(self):
        return {"asked": self.asked, "heard": self.heard}

    def restore(self, state):
        self.asked, self.heard = state["asked"], state["heard"]

    @classmethod
    def findings(cls, runs):
        return Findings(summary={"heard": [run.heard for run in runs], "most_open": runs[0].most_open})


class Wary(Counting):
    """It is unsettled while it knows of a failed point."""

    def tell(self, feedback):
        self.heard += feedback.status.tolist()

    learn = tell

    @classmethod
    def findings(cls, runs):
        return Findings(unsettled=Status.FAILED in runs[0].heard)


class Offer:
    @hookimpl
    def bsmscout_samplers(self):
        return {"counting": Counting, "wary": Wary}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("sampler", ["random", "cmaes"])
def test_fixed_order_gives_one_table_for_any_workers(sampler):
    manifest = write_scan(Path(), UNEVEN)
    settings = [*STAGES, f"sampler.use={sampler}", "run.runs=3", "run.batch=24", "run.evaluations=100"]
    one, many = (bsmscout.run(manifest, str(n), set=settings, workers=n, quiet=True) for n in (1, 7))
    pd.testing.assert_frame_equal(one.points(), many.points(), check_exact=True)
    pd.testing.assert_frame_equal(*(each.history().drop(columns="seconds") for each in (one, many)))


def test_a_streaming_sampler_hears_each_point_once_as_it_arrives_also_across_a_resume():
    settings = [*STAGES, "sampler.use=counting", "run.order=arrival", "run.runs=2", "run.evaluations=301"]
    options = {"workers": 6, "quiet": True, "plugins": [Offer()]}
    first = bsmscout.run(write_scan(Path(), UNEVEN), "out", set=[*settings, "run.stop_after_valid=5"], **options)
    assert first.summary["state"] == "goal reached"
    result = bsmscout.resume("out", set=["run.stop_after_valid=false"], **options)
    points, heard = result.points(), result.summary["heard"]
    assert [sorted(each) for each in heard] == [list(range(151)), list(range(150))]
    assert heard[0] != sorted(heard[0])
    assert list(points.point) == list(range(301))
    assert list(points.x[points.run == 0]) == [tag / 128 - 1 for tag in heard[0]]
    assert points.t.dropna().to_numpy() == pytest.approx((np.hypot(points.x, points.y) * points.x)[points.t.notna()])


def test_an_unsettled_sampler_hears_that_its_failed_points_are_excluded():
    model = "import os\ndef f(x, y):\n    return {'r': y / (y < 0.7 or os.path.exists('mended'))}"
    settings, options = ["sampler.use=wary", "run.evaluations=50"], {"quiet": True, "plugins": [Offer()]}
    assert bsmscout.run(write_scan(Path(), model), "out", set=settings, **options).summary["unsettled"]
    Path("mended").touch()
    assert not bsmscout.resume("out", retry_failed=True, **options).summary["unsettled"]


def test_runs_do_not_wait_for_each_other_in_order_of_arrival():
    manifest, settings = write_scan(Path(), UNEVEN), ["sampler.use=pycma", "run.runs=4", "run.evaluations=150"]
    tables = [
        bsmscout.run(manifest, order, set=[*settings, f"run.order={order}"], workers=6, quiet=True).points()
        for order in ("fixed", "arrival")
    ]
    assert list(tables[0].run) != list(tables[1].run)
    by_run = [each.sort_values(["run", "point"], ignore_index=True).drop(columns="point") for each in tables]
    pd.testing.assert_frame_equal(*by_run)


@pytest.mark.parametrize(("seed", "workers", "order"), [("seed = 1", 5, "fixed"), ("", 4, "fixed"), ("", 5, "arrival")])
def test_the_default_order_is_saved(seed, workers, order):
    bsmscout.run(write_scan(Path(), RADIUS, DISC.replace("seed = 1", seed)), "out", workers=workers, quiet=True)
    assert f'order = "{order}"' in Path("out/manifest.toml").read_text()


def test_the_closing_lines_say_when_fixed_order_left_workers_idle():
    manifest = write_scan(Path(), "import time\ndef f(x, y):\n    time.sleep(0.03)\n    return {'r': x}")
    settings = ("--set", "sampler.use=cmaes", "--set", "run.evaluations=30")
    assert 'run.order = "arrival"' in command("run", manifest, "--workers", 16, *settings)


def test_a_kill_in_order_of_arrival_loses_and_repeats_no_row():
    manifest, out = write_scan(Path(), UNEVEN.replace("0.06 * abs(x * y) ** 2", "0.05 * abs(x)")), Path("out")
    settings = ("--set", "sampler.use=cover", "--set", "run.order=arrival", "--set", "run.evaluations=1200")
    process = start("run", manifest, "--out", out, "--workers", 5, *settings)
    wait_for(lambda: evaluations(out))
    process.send_signal(signal.SIGKILL)
    process.communicate()
    before, after = table(out), bsmscout.resume(out, workers=12, quiet=True).points()
    pd.testing.assert_frame_equal(after[: len(before)], before)
    assert list(after.point) == list(range(1200))


@given(st.data(), st.sampled_from(["proposal", "generation", "point"]))
def test_results_find_their_points_in_whatever_pieces_they_come(data, grouping):
    model, waiting = Model(Box([]), ["id"]), OpenPoints(grouping)
    for runs in data.draw(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=5), min_size=1, max_size=3)):
        waiting.add({"run": np.sort(runs)})
    whole = Batch(model, len(waiting), waiting.ids)
    whole["id"] = whole.ids
    for number in (2, 3):
        whole.reject(whole.ids % number == 0, Status.FAILED, str(number))
    proposals, left, stored = waiting.points["proposal"], set(range(whole.n)), []
    while left:
        some = data.draw(st.sets(st.sampled_from(sorted(left)), min_size=1))
        some = sorted(row for row in some if proposals[row] == proposals[min(some)])
        left.difference_update(some)
        waiting.finish(whole.take(np.array(some)))
        while group := waiting.pop():
            points, batch = group
            assert list(batch["id"]) == list(points["id"]) and list(points["run"]) == sorted(points["run"])
            assert list(map(batch.reason, range(batch.n))) == list(map(whole.reason, points["id"]))
            stored += list(points["id"])
    assert (stored if grouping == "proposal" else sorted(stored)) == list(range(whole.n))
