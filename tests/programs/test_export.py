"""`export`, on scans of a made-up program."""

import json
import shutil

import pandas as pd
import pytest

import bsmscout
from bsmscout import slha
from bsmscout.errors import InputError, ScanError
from bsmscout.export import export
from bsmscout.tables import read_table
from harness import command
from programs.fixtures import script

WRITES_SLHA = r"printf 'BLOCK MASS\n 25 %s\nBLOCK ONLYHERE\n 1 7\n' $1 > out.slha"


def scan(folder, body, **options):
    tool = {"use": "command", "run": [script(folder / "code", body), "{x}"], **options}
    manifest = {
        "parameters": {"x": {"range": [0, 1]}, "sign": -1},
        "calculators": {"tool": tool},
        "derived": {"root": "sqrt(x - 0.3)"},
        "constraints": {"mh": {"max": 0.6}},
        "sampler": {"use": "random"},
        "run": {"evaluations": 20, "seed": 1},
    }
    return bsmscout.run(manifest, out=folder / "scan", workers=1, quiet=True)


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    options = {"read": "out.slha", "outputs": {"mh": "MASS[25]"}, "keep_files": ["out.slha"]}
    return scan(tmp_path_factory.mktemp("kept"), WRITES_SLHA, **options)


def entries(folder, entry):
    return {int(path.stem): slha.read(path)[entry] for path in folder.iterdir()}


def column(result, name, where=None):
    return result.points(["point", name], where=where, status="valid").set_index("point")[name].to_dict()


def test_tables_hold_the_valid_points_exactly(kept, tmp_path):
    points = kept.points()
    expected = points[(points.status == "valid") & (points.x > 0.2)].reset_index(drop=True)
    assert export(kept.folder, tmp_path / "a.parquet", where="x > 0.2") == len(expected) > 0
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), expected)
    command("export", kept.folder, "--out", tmp_path / "a.csv", "--where", "x > 0.2", "--columns", "point,mh")
    table = read_table(tmp_path / "a.csv").reset_index(drop=True)
    pd.testing.assert_frame_equal(table, expected[["point", "mh"]])


def test_repeated_options_add_up_or_are_refused(kept, tmp_path):
    options = ["--where", "x > 0.3 or x < 0", "--where", "x < 0.5", "--columns", "point", "--columns", "x"]
    command("export", kept.folder, "--out", tmp_path / "a.csv", *options)
    assert read_table(tmp_path / "a.csv").set_index("point").x.to_dict() == column(kept, "x", "0.3 < x < 0.5")
    twice = ["--file", "tool/other", "--file", "tool/out.slha"]
    assert "more than once" in command("export", kept.folder, "--out", tmp_path / "a", *twice, status=2)


@pytest.mark.parametrize(("derived", "weight"), [("r", "weight"), ("weight", "sample_weight")])
def test_a_uniform_scan_is_exported_with_its_weights(tmp_path, derived, weight):
    manifest = {
        "parameters": {"x": {"range": [0, 1]}, "y": {"range": [0, 1]}},
        "derived": {derived: "hypot(x, y)"},
        "constraints": {derived: {"max": 0.03}},
        "sampler": {"use": "uniform"},
        "run": {"evaluations": 1500, "seed": 1},
    }
    result, out = bsmscout.run(manifest, out=tmp_path / "scan", quiet=True), tmp_path / "a.parquet"
    valid, sample = result.points(status="valid"), result.sample(["point", "x"])
    expected = valid.assign(**{weight: valid.point.map(sample.set_index("point").weight).fillna(0)})
    assert expected[weight].min() == 0 and expected[weight].max() > 1
    export(result, out)
    pd.testing.assert_frame_equal(read_table(out), expected)
    export(result, out, columns=["x"])
    pd.testing.assert_frame_equal(read_table(out), expected[["x", weight]])
    export(result, out, columns=[weight, "x"], where=f"{weight} > 0")
    assert read_table(out).to_numpy().tolist() == sample[["weight", "x"]].to_numpy().tolist()
    export(result, tmp_path / "cards", where="x < 0.001")
    assert entries(tmp_path / "cards", "SCANINFO[2]") == column(result, weight, "x < 0.001")
    (result.folder / "sample.parquet").unlink()
    (result.folder / "summary.json").write_text(json.dumps(result.summary | {"state": "running"}))
    export(result.folder, out)
    assert not read_table(out)[weight].any()


def test_the_original_of_an_input_is_not_replaced_even_if_edited_or_moved(tmp_path):
    (limit := tmp_path / "limit.csv").write_text("0,1\n1,1\n")
    manifest = {
        "parameters": {"x": {"range": [0, 1]}, "y": {"range": [0, 2]}},
        "constraints": {"lz": {"use": "curve", "on": ["x", "y"], "file": str(limit), "allow": "below"}},
        "sampler": {"use": "random"},
        "run": {"evaluations": 20},
    }
    result = bsmscout.run(manifest, out=tmp_path / "scan", quiet=True)
    moved = limit.rename(tmp_path / "moved.csv")
    limit.write_text("0,2\n1,2\n")
    for out in (limit, moved):
        with pytest.raises(InputError, match="is an input of the scan"):
            export(result, out)
    shutil.rmtree(result.folder / "state")
    (tmp_path / "earlier.csv").touch()
    assert export(result, tmp_path / "earlier.csv") == result.summary["counts"]["valid"]


def test_no_point_gives_a_header_or_an_empty_folder(kept, tmp_path):
    assert (
        export(kept.folder, tmp_path / "a.csv", where="x > 2")
        == export(kept.folder, tmp_path / "a", where="x > 2")
        == 0
    )
    assert list(pd.read_csv(tmp_path / "a.csv").columns) == kept.columns
    assert not list((tmp_path / "a").iterdir())


def test_spectra_are_kept_ones_or_made_again_by_the_same_program(kept, tmp_path):
    program = kept.folder.parent / "code"
    script(program, "exit 1")
    export(kept.folder, tmp_path / "kept.slha")
    assert entries(tmp_path / "kept.slha", "MASS[25]") == column(kept, "x")
    assert entries(tmp_path / "kept.slha", "SCANOBSERVABLES[1]") == column(kept, "mh")

    bare = shutil.copytree(kept.folder, tmp_path / "bare", ignore=shutil.ignore_patterns("files"))
    script(program, WRITES_SLHA.replace("$1", "0.5"))
    with pytest.raises(ScanError, match=r"now has 0\.5"):
        export(bare, tmp_path / "made", workers=1)
    with pytest.raises(ScanError, match=r"now has 0\.5"):
        export(bare, tmp_path / "made.tex", pick=2, workers=1)
    program.unlink()
    with pytest.raises(InputError, match="cannot make it again"):
        export(bare, tmp_path / "made", workers=1)
    assert not list(tmp_path.glob("*made*"))
    moved = {"calculators.tool.run": [script(tmp_path / "elsewhere", WRITES_SLHA), "{x}"]}
    export(bare, tmp_path / "moved", pick=2, set=moved, workers=1)
    assert entries(tmp_path / "moved", "MASS[25]").items() < column(kept, "x").items()
    script(program, WRITES_SLHA)
    export(bare, tmp_path / "made", where="x < 0.4", workers=1)
    assert entries(tmp_path / "made", "MASS[25]") == column(kept, "x", "x < 0.4")
    assert set(entries(tmp_path / "made", "ONLYHERE[1]").values()) == {7}


def test_without_a_spectrum_the_columns_become_blocks(tmp_path):
    result = scan(tmp_path, "echo $1", format="table", outputs={"mh": "1"})
    command("export", result.folder, "--out", tmp_path / "cards", "--workers", 1)
    assert (
        entries(tmp_path / "cards", "PARAMETERS[1]")
        == entries(tmp_path / "cards", "OBSERVABLES[1]")
        == column(result, "x")
    )
    roots = {point: None if value != value else value for point, value in column(result, "root").items()}
    assert entries(tmp_path / "cards", "OBSERVABLES[2]") == roots and None in roots.values()


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("points/a.parquet", {}, "part of the scan"),
        ("..", {}, "new or empty"),
        ("a.xlsx", {}, "must end in"),
        ("a.csv", {"where": "y > 1"}, "no column 'y'"),
        ("a.csv", {"where": "status=='excluded'"}, "'status' is text.*valid points only"),
        ("a.slha", {"file": "tool/other"}, "tool/out.slha"),
    ],
)
def test_mistakes(kept, out, options, message):
    with pytest.raises(InputError, match=message):
        export(kept.folder, kept.folder / out, **options)
