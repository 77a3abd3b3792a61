"""`bsmscout new`. The script .ci/plugin-check goes on to install the package and run its tests."""

import ast
import tomllib

import pytest

import bsmscout
from bsmscout import kit
from harness import command, contents


def test_new_manifest_runs_as_it_is(tmp_path):
    assert "bsmscout run 'in here/random.toml'" in command("new", "manifest", "in here/random", cwd=tmp_path)
    settings = {"run.evaluations": 300, "run.seed": 1}
    counts = bsmscout.run(tmp_path / "in here/random.toml", tmp_path / "out", set=settings, quiet=True).summary[
        "counts"
    ]
    assert counts["valid"] and counts["excluded"] and not counts["failed"]


@pytest.mark.parametrize("name", ["2HDM", "my-model", "bsmscout_class", "numpy"])
def test_new_plugin_is_well_formed(tmp_path, name):
    short = kit.new_plugin(tmp_path / name)
    project = tomllib.loads((tmp_path / name / "pyproject.toml").read_text())["project"]
    module = project["entry-points"]["bsmscout"][short]
    assert module.isidentifier()
    assert (tmp_path / name / "src" / module / "manifests/scan.toml").is_file()
    sources = list(tmp_path.rglob("*.py"))
    assert len(sources) == 3 and all(ast.parse(file.read_text()).body for file in sources)


@pytest.mark.parametrize("name", ["a b", 'x"\nimport os', "-x", "modèle", "a" * 65, "3hdm", "python", "plugins", ".."])
def test_unfit_names_are_refused(tmp_path, name):
    with pytest.raises(bsmscout.InputError, match=r"cannot name a package|already uses"):
        kit.new_plugin(tmp_path / name)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("write", "name", "taken"),
    [
        (kit.new_manifest, "scan.toml", "scan.toml"),
        (kit.new_manifest, "scan.toml", "scan_model.py"),
        (kit.new_manifest, "scan.py", "scan.py"),
        (kit.new_manifest, "file/scan.toml", "file"),
        (kit.new_plugin, "mine", "mine"),
        (kit.new_plugin, "mine", "mine/notes.txt"),
    ],
)
def test_nothing_is_overwritten(tmp_path, write, name, taken):
    (tmp_path / taken).parent.mkdir(exist_ok=True)
    (tmp_path / taken).write_text("precious")
    before = contents(tmp_path)
    with pytest.raises(bsmscout.InputError):
        write(tmp_path / name)
    assert contents(tmp_path) == before
