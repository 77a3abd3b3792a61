"""Scan folders that released versions wrote, with `formats/write.py`. Every later version must open and resume them."""

import json
import math
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bsmscout
from bsmscout.errors import InputError, ScanError
from bsmscout.registry import Registry
from bsmscout.store.packing import pack, read_state, unpack

FORMATS = Path(__file__).with_name("formats")
UNCHANGED = sorted(path.parent.name for path in FORMATS.glob("*/unbroken.parquet") if "killed" not in path.parent.name)
"""The methods that give the same points as when they were released."""
LIBRARIES = {"1-tpe": "optuna", "1-nsga2": "optuna", "1-pycma": "cma"}
"""Under another version of its library, a sampler gives other points."""
BALL = 4 / 3 * math.pi * 0.1**3 / 8
"""The valid share of the box in the scans by `cover` and `uniform`."""


def copy(name, tmp_path):
    return shutil.copytree(FORMATS / name / "scan", tmp_path / "scan")


def resume(folder, evaluations):
    """Checks that the stored rows stay as they are, and that the new ones follow them."""
    before = bsmscout.load(folder).points()
    settings = {"run.evaluations": evaluations, "run.stop_after_valid": False}
    result = bsmscout.resume(folder, set=settings, workers=1, quiet=True)
    points = result.points()
    pd.testing.assert_frame_equal(points[: len(before)], before)
    assert list(points.point) == list(range(result.history().evaluations.sum()))
    assert len(points) == result.summary["evaluations"] > len(before)
    return result


def assert_unbroken(name, result):
    expected = pd.read_parquet(FORMATS / name / "unbroken.parquet")
    # Compiled kernels round differently on other processors.
    pd.testing.assert_frame_equal(result.points()[expected.columns], expected, rtol=1e-6, check_categorical=False)


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    else:
        yield path, value


def saved_states(name):
    """The class and the state of the sampler's first instance, and of the detector if there is one."""
    search = read_state(FORMATS / name / "scan/state/checkpoint.npz")["state"]["scan"]["search"]
    _, sampler, *detector = name.split("-")
    yield Registry().load("sampler", sampler), search["sampler"].get("runs", [search["sampler"]])[0]
    for kind, state in zip(detector, search["densities"]["each"], strict=True):
        yield Registry().load("detector", kind), state


def test_every_released_sampler_and_detector_has_a_folder():
    released = {"random", "sobol", "grid", "cmaes", "pycma", "tpe", "nsga2", "cover", "uniform", "hbos", "pyod"}
    assert released <= {word for path in FORMATS.glob("1-*") for word in path.name.split("-")}


@pytest.mark.parametrize("name", sorted(path.parent.name for path in FORMATS.glob("*/scan")))
def test_an_earlier_folder_opens_whole(tmp_path, name):
    result = bsmscout.load(copy(name, tmp_path))
    points = result.points()
    assert len(points) == result.history().evaluations.sum() == result.summary["evaluations"] > 0
    assert (points.status == "valid").sum() == result.summary["counts"]["valid"] > 0


@pytest.mark.parametrize("name", UNCHANGED)
def test_a_resumed_scan_keeps_all_state_and_equals_the_unbroken_one(tmp_path, monkeypatch, name):
    restored = {}
    for kind, _ in saved_states(name):

        def restore(self, state, original=kind.restore):
            original(self, state)
            restored.setdefault(type(self), (self, unpack(pack(self.state()))))

        monkeypatch.setattr(kind, "restore", restore)
    rows = len(pd.read_parquet(FORMATS / name / "unbroken.parquet"))
    summary = json.loads((FORMATS / name / "scan/summary.json").read_text())
    result = resume(copy(name, tmp_path), max(rows, summary["budget"]))
    library = LIBRARIES.get(name)
    if library is None or version(library) == summary["versions"][library]:
        assert_unbroken(name, result)

    # Some fields change the points only after hundreds of generations, so each is also looked for in the new state.
    for kind, old in saved_states(name):
        plugin, new = restored[kind]
        for path, value in leaves(old):
            if path == ("arrays", "least"):  # ln(loss), which is now 1.5 + ln(loss) / 1500
                assert new["least_distance"] == pytest.approx(1.5 + value / 1500, rel=1e-12)
            else:
                assert any(np.array_equal(value, kept, np.ndim(value) > 0) for _, kept in leaves(new)), path
        for field in new:
            with pytest.raises(ScanError, match=f"lacks '{field}'"):
                plugin.restore({key: value for key, value in new.items() if key != field})
        with pytest.raises(ScanError, match="unknown field 'other'"):
            plugin.restore(new | {"other": 0})
        if kind.state_version > 1:
            with pytest.raises(InputError, match="later release"):
                plugin.upgrade(new, kind.state_version + 1)


def test_a_scan_killed_in_a_slow_batch_goes_on(tmp_path, monkeypatch):
    folder = copy("1-killed", tmp_path)
    assert list(folder.glob("state/unfinished/*"))
    monkeypatch.setenv("SLOW_MODEL_LOG", str(tmp_path / "calls"))
    assert_unbroken("1-killed", resume(folder, 96))


def test_cover_keeps_its_filled_cells(tmp_path):
    result = resume(copy("1-cover", tmp_path), 410)
    valid = result.points(status="valid")
    filled = len(np.unique(np.floor(50 * (valid[["x", "y"]] + 1)), axis=0))
    assert result.summary["cover"][0]["cells"] == filled >= 88


def test_uniform_keeps_its_volume_and_its_sample(tmp_path):
    """Another 30 evaluations could not measure the volume anew."""
    folder = copy("1-uniform", tmp_path)
    result = resume(folder, 3030)
    assert result.summary["log10_volume_error"] < 0.3
    assert result.summary["log10_volume"] == pytest.approx(math.log10(BALL), abs=0.3)
    assert (result.sample().point < 3000).sum() > 50
