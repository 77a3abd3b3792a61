"""What a whole scan costs per point with tpe, nsga2 and pycma, against a plain loop on the library itself.

python tests/benchmarks/library_overhead.py [tpe] [nsga2] [pycma] [growth]

Both sides search 16 parameters with a calculator that costs next to nothing. Each is timed at two budgets and the
difference is taken, which leaves out the fixed cost of starting a scan. The target is at most 1.2.
`growth` times each sampler alone, in successive stretches of one long run towards a ball.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import tempfile
import time
from pathlib import Path

import cma
import numpy as np
import optuna

import bsmscout
from bsmscout.plugin import Calculator, Outcome, hookimpl
from bsmscout.registry import Registry

sys.path[0] = str(Path(__file__).parents[1])  # for the tests' own way of stepping a sampler

NAMES = [f"x{i}" for i in range(16)]
BUDGETS = {"tpe": (20, 2000), "nsga2": (100, 2000), "pycma": (120, 3600)}
REPEATS = {"tpe": 1, "nsga2": 5, "pycma": 9}
STRETCHES = {
    "tpe": (2, [1000, 2000, 3000, 6000]),
    "nsga2": (2, [10**3, 10**4, 10**5]),
    "pycma": (16, [10**4, 10**5, 10**6]),
}


def height(points):
    """Never below 1, so that no point is valid and no generation is flat."""
    return 1 + (np.abs(points - 0.3) * np.arange(1, 17)).sum(axis=-1)


class Cone(Calculator):
    runs_in = "thread"
    needs, provides = NAMES, ("height",)

    def evaluate(self, columns, n):
        return Outcome(height(np.array([columns[name] for name in NAMES]).T)[None])

    @staticmethod
    @hookimpl
    def bsmscout_calculators():
        return {"cone": Cone}


def ours(sampler, budget):
    manifest = {
        "parameters": {name: {"range": [0, 1]} for name in NAMES},
        "calculators": {"model": {"use": "cone"}},
        "constraints": {"height": {"max": 0}},
        "sampler": {"use": sampler},
        "run": {"evaluations": budget, "seed": 1},
    }
    with tempfile.TemporaryDirectory() as folder:
        bsmscout.run(manifest, out=f"{folder}/scan", workers=1, quiet=True, plugins=[Cone])


def library(sampler, budget):
    if sampler == "pycma":
        strategy = cma.CMAEvolutionStrategy([0.5] * 16, 1 / 6, {"bounds": [0, 1], "seed": 1, "verbose": -9})
        while strategy.countevals < budget and not strategy.stop():
            points = strategy.ask()
            strategy.tell(points, list(height(np.array(points))))
        assert strategy.countevals == budget
        return
    samplers = optuna.samplers
    chosen = samplers.TPESampler(seed=1, multivariate=True) if sampler == "tpe" else samplers.NSGAIISampler(seed=1)
    study = optuna.create_study(sampler=chosen)
    study.optimize(lambda trial: height(np.array([trial.suggest_float(name, 0, 1) for name in NAMES])), budget)


def per_point(side, sampler):
    def cpu(budget):
        began = time.process_time()
        side(sampler, budget)
        return time.process_time() - began

    few, many = BUDGETS[sampler]
    cpu(few)  # imports and compiles
    return (cpu(many) - cpu(few)) / (many - few)


def growth(sampler):
    from samplers.stepping import Stepper, ball

    dimension, ends = STRETCHES[sampler]
    stepper, done, costs = Stepper(Registry().load("sampler", sampler), dimension), 0, []
    for end in ends:
        began, before = time.process_time(), done
        while done < end:
            done += len(stepper.step(ball)[1])
        costs.append(f"{(time.process_time() - began) / (done - before) * 1e6:,.0f} us up to {end:,}")
    print(f"{sampler}, {dimension} parameters: {'; '.join(costs)}")


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for name in [name for name in BUDGETS if name in sys.argv] or BUDGETS:
        if "growth" in sys.argv:
            growth(name)
            continue
        alone, whole = np.median([[per_point(side, name) for side in (library, ours)] for _ in range(REPEATS[name])], 0)
        print(f"{name}, {BUDGETS[name][1]:,} points: library {alone * 1e6:,.0f} us, whole scan {whole * 1e6:,.0f} us")
