"""Packages of other people, found through real entry points."""

import os
import textwrap

import pytest

import bsmscout
from bsmscout import catalogue
from bsmscout.manifest.jsonschema import manifest_schema
from bsmscout.registry import Registry
from harness import command

GOOD = '''
from pathlib import Path
from bsmscout.plugin import Constraint, Options, hookimpl

class NearOptions(Options):
    within: float = 0.1
    """How near."""

class Near(Constraint):
    """Close to zero."""
    options_model = NearOptions
    def violation(self, x):
        return abs(x) - self.options.within

@hookimpl
def bsmscout_constraints():
    return {"near": Near}

@hookimpl
def bsmscout_manifests():
    return {"theirs": Path(__file__).parent / "scans"}
'''
SCAN = """#:schema ./schema.json
# Their own scan.
parameters.x.range = [-1, 1]
constraints.x.use = "near"
sampler.use = "random"
run = { evaluations = 200, seed = 1 }
"""


def offering(hook, answer):
    return f"from bsmscout.plugin import hookimpl\n@hookimpl\ndef {hook}():\n    return {answer}\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a package out as pip does. `good` is always there."""
    site = tmp_path / "site"
    (site / "scans").mkdir(parents=True)
    (site / "scans/scan.toml").write_text(SCAN)

    def install(package, source):
        module = f"{package}_{tmp_path.name}"
        (site / f"{module}.py").write_text(textwrap.dedent(source))
        (info := site / f"{package}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[bsmscout]\n{package} = {module}\n")
        monkeypatch.syspath_prepend(site)
        return site

    install("good", GOOD)
    return install


def test_their_plugin_and_manifest_scan(install, tmp_path):
    result = bsmscout.run(
        {"extends": "theirs/scan", "constraints": {"x": {"within": 0.3}}}, tmp_path / "out", quiet=True
    )
    rows = result.points()
    assert ((rows["status"] == "valid") == (rows["x"].abs() <= 0.3)).all()
    assert result.summary["versions"]["good"] == "1.0"


def test_they_are_listed(install):
    text = " ".join(catalogue.overview(Registry()).split())
    assert "near Close to zero. Options: within. From good." in text
    assert "theirs/scan Their own scan." in text
    assert "within = 0.1\n      How near." in catalogue.entry(Registry(), "near")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import not_installed", "not_installed"),
        ("raise SystemExit('no licence')", "no licence"),
        ("def (", "SyntaxError"),
        (offering("bsmscout_samplers", "1 / 0"), "ZeroDivisionError"),
        (offering("bsmscout_samplers", "['a list']"), "list"),
        (offering("bsmscout_sampler", "{}"), "bsmscout_sampler"),
    ],
)
def test_a_broken_package_is_named_and_stops_no_other(install, tmp_path, source, cause):
    install("bad", source)
    registry = Registry()
    assert cause in registry.broken["bad"]
    assert "Broken packages, left out\n  bad  " in catalogue.overview(registry)
    assert bsmscout.run("theirs/scan", tmp_path / "out", quiet=True).summary["counts"]["valid"] > 0
    with pytest.raises(bsmscout.ManifestError, match="The package 'bad' failed to load"):
        bsmscout.run("theirs/scan", tmp_path / "other", set={"sampler.use": "bad"}, quiet=True)


@pytest.mark.parametrize("target", ["no_such_module:Sampler", "pathlib:Path"])
def test_a_broken_class_is_named_and_stops_no_other(install, tmp_path, target):
    install("bad", offering("bsmscout_samplers", {"late": target}))
    assert "UNUSABLE: the sampler 'late' of the package 'bad'" in " ".join(catalogue.overview(Registry()).split())
    assert "NearOptions" in manifest_schema(Registry())["$defs"]
    with pytest.raises(bsmscout.ManifestError, match="'late' of the package 'bad'"):
        bsmscout.run("theirs/scan", tmp_path / "out", set={"sampler.use": "late"}, quiet=True)


@pytest.mark.parametrize(
    ("hook", "answer"),
    [
        ("bsmscout_samplers", {"random": "bsmscout_plugins.samplers.sobol:Sobol"}),
        ("bsmscout_constraints", {"near": "bsmscout_plugins.constraints.interval:Between"}),
        ("bsmscout_manifests", {"theirs": "nowhere"}),
    ],
)
def test_two_plugins_with_one_name_are_refused(install, tmp_path, hook, answer):
    install("rival", offering(hook, answer))
    with pytest.raises(bsmscout.InputError, match=r"is offered by (rival and by \w+|\w+ and by rival)"):
        bsmscout.run("theirs/scan", tmp_path / "out", quiet=True)
    assert not (tmp_path / "out").exists()


def test_their_text_cannot_steer_the_terminal(install):
    site = install("bad", "raise ValueError('\\x1b[2Jgone')")
    output = command("list", env=os.environ | {"PYTHONPATH": str(site)})
    assert (
        "'bad' is broken and is left out" in output and "gone" in output and "near" in output and "\x1b" not in output
    )
