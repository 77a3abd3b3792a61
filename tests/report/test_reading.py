"""Reading scan folders: damaged ones, and several as one."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from matplotlib.figure import Figure

import bsmscout
from bsmscout.errors import InputError
from bsmscout.export import export
from bsmscout.report import write
from bsmscout.report.contents import Contents
from harness import command
from report import known

DISC = {"constraints": {"disc": {"on": "hypot(x, y)", "max": 0.8}}}


@pytest.fixture(scope="module")
def parted(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bsmscout.store.parts.PART_BYTES", 1)
        return known.scan(tmp_path_factory.mktemp("parted"), 1000, **DISC)


@pytest.mark.parametrize(("part", "size"), [(0, None), (1, None), (3, None), (1, 100), (3, 0)])
def test_every_reader_names_a_lost_or_cut_part(parted, tmp_path, part, size):
    folder = shutil.copytree(parted.folder, tmp_path / "scan")
    opened = bsmscout.load(folder)
    assert len(opened.points()) == 1000
    path = folder / f"points/part-{part:06d}.parquet"
    path.unlink() if size is None else path.write_bytes(path.read_bytes()[:size])
    readers = [opened.points, opened.metrics, lambda: write(folder), lambda: export(folder, tmp_path / "a.csv")]
    readers += [lambda: bsmscout.evaluate(folder / "manifest.toml", folder), lambda: bsmscout.load([parted, folder])]
    for read in readers:
        with pytest.raises(InputError, match=f"{path.name} is {'missing' if size is None else 'cut short'}"):
            read()
    assert not (tmp_path / "a.csv").exists()


def test_a_live_scan_may_have_more_rows_than_its_summary(parted, tmp_path):
    folder = shutil.copytree(parted.folder, tmp_path / "scan")
    earlier = {"state": "running", "evaluations": 300, "counts": dict.fromkeys(parted.summary["counts"], 75)}
    (folder / "summary.json").write_text(json.dumps(parted.summary | earlier))
    assert len(bsmscout.load(folder).points()) == 1000


def test_a_relative_name_with_a_colon_works_and_survives_chdir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = known.scan("run-12:30:00", 200, **DISC)
    assert export("run-12:30:00", "at-12:31.parquet") == result.summary["counts"]["valid"]
    assert len(bsmscout.evaluate("run-12:30:00/manifest.toml", "at-12:31.parquet", quiet=True)) > 0
    monkeypatch.chdir("/")
    assert len(result.points()) == result.history().evaluations.sum() == 200 and result.parameters == ("x", "y")


def test_several_scans_are_one_table_with_points_that_can_be_traced(parted, tmp_path):
    other = known.scan(tmp_path / "other", 500, seed=2, **DISC)
    both = bsmscout.load([parted, other.folder])
    table = both.points()
    assert table.point.tolist() == list(range(1500)) and table.run.tolist() == [0] * 1000 + [1] * 500
    theirs = table[table.source_scan == str(other.folder)]
    assert (theirs.source_point.tolist(), theirs.x.tolist()) == (list(range(500)), other.points().x.tolist())
    assert both.summary["counts"]["valid"] == len(both.sample()) == (table.status == "valid").sum()
    assert both.metrics()["efficiency"]["per_run"][1] == other.summary["counts"]["valid"] / 500
    command("export", parted.folder, other.folder, "--out", tmp_path / "both.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "both.parquet"), both.points(status="valid"))
    command("eval", parted.folder / "manifest.toml", parted.folder, other.folder, "--out", tmp_path / "again.parquet")
    again = pd.read_parquet(tmp_path / "again.parquet")
    assert again[["point", "status", "source_point"]].equals(table[["point", "status", "source_point"]])
    assert "1,500 evaluations" in both._repr_html_()
    with pytest.raises(InputError, match="2 scans, not one folder"):
        bsmscout.resume(both)


def test_a_repeated_seed_counts_once(parted, tmp_path):
    shorter = known.scan(tmp_path / "shorter", 600, **DISC)
    assert bsmscout.load([shorter, parted, parted]).points().x.tolist() == parted.points().x.tolist()
    # A search that has parted from its twin shares only some points with it.
    split = known.scan(tmp_path / "split", 600, **DISC)
    path = split.folder / "points/part-000000.parquet"
    stored = pq.read_table(path)
    moved = stored["x"].to_numpy() * np.where(np.arange(600) % 3, 1, 0.999)
    pq.write_table(stored.set_column(stored.column_names.index("x"), stored.schema.field("x"), [moved]), path)
    both = bsmscout.load([split, parted])
    table, distinct = both.points(), len({*split.points().x, *parted.points().x})
    assert table.point.tolist() == list(range(distinct)) and table.x.is_unique and distinct == 1200
    assert both.summary["counts"]["valid"] == (table.status == "valid").sum()


def test_other_physics_is_refused_by_name(parted, tmp_path):
    tighter = known.scan(tmp_path / "tighter", 50, constraints={"disc": {"on": "hypot(x, y)", "max": 0.7}})
    with pytest.raises(InputError, match=r"constraints\.disc\.max is 0\.8 in the first, and 0\.7 in the second"):
        bsmscout.load([parted, tighter])
    limit, scans = tmp_path / "limit.csv", []
    for height in (0, 0.5):
        limit.write_text(f"-1,{height}\n1,{height}\n")
        curve = {"use": "curve", "on": ["x", "y"], "file": str(limit), "allow": "below"}
        scans.append(known.scan(tmp_path / str(height), 50, constraints={"lz": curve}))
    with pytest.raises(InputError, match=r"the file inputs/limit\.csv differs"):
        bsmscout.load(scans)


def test_another_box_widens_the_axes_and_is_no_fair_sample(parted, tmp_path):
    wider = known.scan(tmp_path, 100, seed=2, parameters=known.SQUARE | {"x": {"range": [0, "pi"]}}, **DISC)
    both = bsmscout.load([parted, wider])
    assert both.axes["x"].range == (-1, np.pi) and not both.summary["unbiased"]


def test_evidences_and_weights_are_pooled_as_one_larger_sample_would_give_them(tmp_path):
    small, large = (known.posterior(tmp_path / str(seed), size, seed) for seed, size in ((1, 3000), (2, 9000)))
    both = bsmscout.load([small, large, small])
    likelihood = np.exp(-both.points().chi2_total / 2)
    assert both.summary["log_evidence"] == pytest.approx(np.log(likelihood.mean()))
    assert both.summary["log_evidence_error"] == pytest.approx(
        likelihood.std() / likelihood.mean() / 12_000**0.5, rel=0.3
    )
    sample = both.sample(["chi2_total"])
    ratio = sample.weight / np.exp(-sample.chi2_total / 2)
    assert ratio.min() == pytest.approx(ratio.max(), rel=1e-6)

    mixed = bsmscout.load([small, known.gaussian(tmp_path / "plain", 100, 3)])
    assert mixed.weight_column is None and "log_evidence" not in mixed.summary
    with pytest.raises(InputError, match="plain has no weighted sample of the posterior"):
        mixed.sample()
    (small.folder / "sample.parquet").unlink()
    with pytest.raises(InputError, match=r"sample\.parquet is missing"):
        export(small.folder, tmp_path / "a.csv")


def test_the_verdicts_and_ends_of_a_scan_hold_in_a_pool_only_as_far_as_it_has_looked(tmp_path):
    ring = known.exclusion(tmp_path / "ring")
    lowest = ring.summary["extremes"]["y"]["low"]

    def pooled(name, evaluations, **ranges):
        settings = {f"parameters.{key}.range": ends for key, ends in ranges.items()}
        settings |= {"run.seed": 2, "run.evaluations": evaluations}
        other = bsmscout.run(ring.folder / "manifest.toml", tmp_path / name, set=settings, quiet=True)
        both = bsmscout.merge([other, ring], tmp_path / f"{name}-merged", quiet=True)
        low, points = both.summary["extremes"]["y"]["low"], both.points(status="valid").set_index("point")
        assert low["value"] == points.y.min() == points.y[low["point"]]
        return both, low

    few, low = pooled("few", 10)
    assert low == lowest | {"point": lowest["point"] + 10}
    assert few.cells["state"].tolist() == ring.cells["state"].tolist()
    _, low = pooled("many", 100_000)
    assert low["value"] < lowest["value"] and not low["limited_by"]
    wider, low = pooled("wider", 10, x=[-2, 1])
    assert not low["limited_by"] and set(wider.cells["state"]) == {"allowed", "open"}


def test_a_pooled_fit_is_converged_only_if_no_scan_contradicts_it(tmp_path):
    def fitted(name, seed, reach=0.2, shift=0.0, box=(-1, 1)):
        tables = {"likelihood": {"x": {"value": 0, "error": 0.1}}, "parameters": {"x": {"range": box}}}
        result = known.scan(tmp_path / name, 500, seed, **tables)
        best = result.points().sort_values("chi2_total").iloc[0]
        fit = {"chi2_min": best.chi2_total + shift, "point": int(best.point), "converged": True}
        return known.amended(result, fit=fit | {"intervals": {"x": {"95": [[-reach, reach]]}}})

    def converged(*scans):
        summary = bsmscout.load(scans).summary
        assert summary["unsettled"] != summary["fit"]["converged"]
        return summary["fit"]["converged"]

    first, same, high = fitted("first", 1, shift=-0.01), fitted("same", 2), fitted("high", 3, shift=1)
    assert converged(same, first) and not converged(first, high) and not converged(first, fitted("wide", 4, 0.3))
    assert bsmscout.load([same, first]).summary["fit"]["point"] == first.summary["fit"]["point"] + 500
    plain = known.amended(fitted("plain", 5), fit=None)
    assert converged(first, plain) and not converged(high, plain)
    assert not converged(first, known.amended(fitted("larger", 6, box=(-2, 2)), fit=None))
    assert converged(first, fitted("aside", 7, box=(0.5, 1)))


def test_too_many_scans_are_refused_before_any_is_read():
    with pytest.raises(InputError, match="at most 2,000 scans"):
        bsmscout.load(["absent"] * 2001)


def test_a_parameter_with_very_many_choices_can_be_drawn(tmp_path):
    names = [f"m{index}" for index in range(600)]
    result = known.scan(tmp_path, 300, parameters={"c": {"choices": names}, "x": {"range": [0, 1]}})
    axes = result.plot("c", "x", ax=Figure().add_subplot())
    assert axes.collections[0].get_offsets()[:, 0].tolist() == list(map(names.index, result.points().c))
    assert [label.get_text() for label in axes.get_xticklabels()] == ["m0", "m150", "m300", "m450"]


def test_a_nuisance_parameter_does_not_end_at_the_box(tmp_path):
    result = known.scan(tmp_path, 50, parameters={"m": {"normal": [1, 0.1]}})
    result = known.amended(result, ranges={"m": {"high": {"value": 1.5, "point": 0, "limited_by": ["box"]}}})
    ranges = Contents([result]).ranges[0]
    assert not ranges.ending_at_box() and ranges.stretches("m")[0][1].held_by == "5\N{GREEK SMALL LETTER SIGMA}"
