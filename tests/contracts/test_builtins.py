"""Every built-in plugin goes through the suite of its kind. A new one is found here without being named."""

import sys
from pathlib import Path

from bsmscout import testing
from bsmscout.registry import KINDS, Registry
from higgstools.scalars import real as needs_higgstools
from programs.fixtures import needs_micromegas, needs_spheno

CORNER = Path(__file__).with_name("corner.csv")
SUITES = {
    "calculator": testing.CalculatorSuite,
    "constraint": testing.ConstraintSuite,
    "likelihood": testing.LikelihoodSuite,
    "map": testing.BoxMapSuite,
    "sampler": testing.SamplerSuite,
    "detector": testing.DetectorSuite,
}


SQUARING = {
    "parameters": {"x": {"range": [-1, 1]}},
    "calculators": {
        "tool": {
            "use": "command",
            "run": [sys.executable, "-S", "-c", "import sys; print('y'); print(float(sys.argv[1]) ** 2)", "{x}"],
            "read": "stdout",
            "format": "table",
            "outputs": {"y": "y"},
        }
    },
}
PARTICULARS = {
    "python": {"manifest": "examples/singlet"},
    "command": {"manifest": SQUARING, "evaluations": 4},
    "3hdm": {"manifest": "3hdm/model"},
    "3hdm-collider": {"manifest": "3hdm/hb-model", "settings": {"calculators.higgstools": False}},
    "spheno": {"manifest": "cmssm/higgs", "evaluations": 8, "pytestmark": [needs_spheno]},
    "micromegas": {"manifest": "cmssm/higgs-dm", "evaluations": 8, "pytestmark": [needs_spheno, needs_micromegas]},
    "higgstools": {"manifest": "3hdm/hb-model", "evaluations": 8, "pytestmark": [needs_higgstools]},
    "interval": {"options": {"min": -1, "max": "pi"}, "passing": [-1, 0, 3.14], "failing": [-1.01, 3.15]},
    "measurement": {"options": {"value": 3, "error": 1, "n_sigma": 2}, "passing": [1, 5], "failing": [0.9, 5.1]},
    "curve": {
        "options": {"file": CORNER.with_name("line.csv"), "allow": "below"},
        "passing": [(2, 1), (3, 2.9)],
        "failing": [(2, 2.1)],
    },
    "band": {
        "options": {"file": CORNER.with_name("band.csv"), "allow": "outside"},
        "passing": [(2, 1), (2, 5)],
        "failing": [(2, 3)],
    },
    "region": {"options": {"file": CORNER, "allow": "inside"}, "passing": [(3, 2)], "failing": [(2, 3), (5, 2)]},
    "gaussian": {
        "options": {"value": [1, 2], "error": [1, 2], "correlation": [[1, 0.5], [0.5, 1]]},
        "points": [(1, 2), (2, 4), (2, 0)],
        "chi2": [0, 4 / 3, 4],
    },
    "limit": {"options": {"max": 2, "cl": 0.9}, "points": [0, 2, -2], "chi2": [0, 2.7055, 2.7055]},
    "table": {"options": {"file": CORNER.with_name("profile.csv")}, "points": [4, 2.5], "chi2": [0, 2.25]},
    "chi2": {"points": [3, -1], "chi2": [3, -1]},
    "loglike": {"points": [-3, 1], "chi2": [6, -2]},
    "signed": {"signed": True},
    "signed-log": {"signed": True},
    "profile": {"likelihood": {"x0": {"value": 0.8, "error": 0.1}}, "most_parameters": 18, "evaluations": 200},
    "posterior": {"likelihood": {"x0": {"value": 0.8, "error": 0.1}}, "most_parameters": 18},
    "grid": {"spends_budget": False, "uses_seed": False},
    "tpe": {"evaluations": 60},
    "nsga2": {"evaluations": 200, "options": {"population": 12}},
    "pycma": {"evaluations": 200},
    "pyod": {"options": {"model": "KNN"}},
}

TESTED_ELSEWHERE = ("any", "all", "flavio", "smodels")  # These need members, or a program and a small manifest.

registry = Registry()
for kind in KINDS:
    for name in registry.names(kind):
        if registry.packages(kind, name) == ["bsmscout"] and name not in TESTED_ELSEWHERE:
            title = f"Test_{kind}_{name.replace('-', '_')}"
            members = {"plugin": registry.load(kind, name), **PARTICULARS.get(name, {})}
            globals()[title] = type(title, (SUITES[kind],), members)
