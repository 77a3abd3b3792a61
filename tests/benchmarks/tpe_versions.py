"""Sets `tpe` beside Optuna 2.8, which arXiv:2206.09223 used, on a curved band in four parameters.

python tests/benchmarks/tpe_versions.py            bsmscout, without and with `paper = true`
python tests/benchmarks/tpe_versions.py library    the installed Optuna alone: run it where that is 2.8
"""

import sys
import tempfile

import numpy as np
from scipy.spatial.distance import pdist

POINTS, SEEDS = 500, range(4)
NAMES = ("a", "b", "c", "d")


def miss(unit):
    a, b, c, d = np.transpose(unit)
    return np.maximum(0, abs(np.log(0.05 + a + 0.6 * b) + 0.8 * (c - 0.5) ** 2 + 0.1 * d - 0.25) - 0.12)


def by_library(seed):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, multivariate=True))
    study.optimize(lambda trial: float(miss([trial.suggest_float(name, 0, 1) for name in NAMES])), POINTS)
    return np.array([list(trial.params.values()) for trial in study.trials])


def by_bsmscout(seed, **sampler):
    import bsmscout

    manifest = {
        "parameters": {name: {"range": [0, 1]} for name in NAMES},
        "constraints": {"band": {"on": "log(0.05 + a + 0.6*b) + 0.8*(c - 0.5)^2 + 0.1*d", "min": 0.13, "max": 0.37}},
        "sampler": sampler,
        "run": {"evaluations": POINTS, "seed": seed},
    }
    with tempfile.TemporaryDirectory() as folder:
        return bsmscout.run(manifest, folder, quiet=True).points(list(NAMES)).to_numpy()


def report(title, scan, **options):
    valid = [unit[miss(unit) == 0] for unit in (scan(seed, **options) for seed in SEEDS)]
    found = np.array([(len(points) / POINTS, pdist(points).mean()) for points in valid])
    mean, error = found.mean(axis=0), found.std(axis=0, ddof=1) / np.sqrt(len(found))
    print(f"{title}: efficiency {mean[0]:.3f} +- {error[0]:.3f}, mean distance {mean[1]:.3f} +- {error[1]:.3f}")


if sys.argv[1:] == ["library"]:
    report("Optuna", by_library)
else:
    report("random", by_bsmscout, use="random")
    for paper in (False, True):
        report(f"tpe, paper = {paper}", by_bsmscout, use="tpe", paper=paper)
