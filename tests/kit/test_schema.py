"""`bsmscout schema`, judged by the `jsonschema` package."""

import json
import tomllib

import pytest

import bsmscout
from bsmscout import kit
from bsmscout.registry import Registry
from harness import command

jsonschema = pytest.importorskip("jsonschema")


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(command("schema"))
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_real_manifests_fit(validator, tmp_path):
    written = kit.new_manifest(tmp_path / "scan.toml")[0]
    # A scan with a sampler's options and a detector, but with nothing to compile.
    scan = {"parameters": {"x": {"range": [0, "pi"]}}, "constraints": {"x": {"max": 1}}, "run": {"evaluations": 8}}
    scan |= {"sampler": {"use": "pycma"}, "loss": {"scale": "none"}, "novelty": {"spread": {"use": "pyod"}}}
    resolved = bsmscout.run(scan, tmp_path / "out", quiet=True).folder
    for path in [*Registry().manifests().values(), written, resolved / "manifest.toml"]:
        assert [error.json_path for error in validator.iter_errors(tomllib.loads(path.read_text()))] == [], path


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("run.evaluations = 1e6", "run.evalutions = 1e6"),
        ("run.runs = 1", "run.runs = 0"),
        ("run.time_limit = false", "run.seed = false"),
        ("novelty = false", "novelty = true"),
        ("constraints.x = false", "constraint.x = false"),
        ('parameters.x.map = "log"', 'parameters.x.map = "logg"'),
        ('parameters.x.range = [0, "pi"]', "parameters.x.range = [0, 1, 2]"),
        ('parameters.x = "2*y"', "parameters.x = [0, 1]"),
        ('sampler.use = "cmaes"', 'sampler.use = "cmeas"'),
        ('sampler = { use = "cmaes", step = 0.1 }', 'sampler = { use = "random", step = 0.1 }'),
        ("sampler.step = 0.1", "sampler.stpe = 0.1"),
        ('constraints.x.max = "8*pi"', 'constraints.x.maximum = "8*pi"'),
        ('calculators.x.when = "others-pass"', 'calculators.x.when = "others_pass"'),
        ("calculators.x.scalars.h.mass = 125", "calculators.x.scalars.h.mas = 125"),
        ('seeds.from = "earlier"', 'seeds.sources = "earlier"'),
        ('cluster = { kind = "slurm", queue = "short" }', 'cluster.kind = "slrum"'),
    ],
)
def test_typos_do_not_fit(validator, right, wrong):
    assert validator.is_valid(tomllib.loads(right))
    assert not validator.is_valid(tomllib.loads(wrong))
