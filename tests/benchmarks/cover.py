"""How much of its planes `cover` fills, and when it calls them settled. The figures are those of docs/cover.md.

python tests/benchmarks/cover.py PROBLEM... [--budgets N...] [--seeds 5] [--set KEY=VALUE...]

A problem is `3hdm`, `islands`, `blind-spot`, a model of cover_models.py, a shape of cover_problems.py with its number
of parameters such as `sheet:10`, or any manifest.
With `--known FILE`, a Parquet table of valid points gives the known cells. `--without SEARCH` shows what a search adds.
"""

import argparse
import os
import tempfile
import time
import tomllib
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
from cover_models import MODELS
from cover_problems import BLIND_SPOT, SHAPES, TWO_ISLANDS, Plugins, manifest

import bsmscout
from bsmscout_plugins.samplers.cover import sampler, shares


def problem(name):
    """The manifest, and the share of the known region in each cell of its first plane, or None."""
    if name in MODELS:
        source, known = MODELS[name]
        return source, known() / known().sum()
    if name == "islands":
        x, y = (np.mgrid[:100, :100] + 0.5) / 100
        known = np.minimum(np.hypot(x - 0.3, y - 0.3), np.hypot(x - 0.7, y - 0.7)) < 0.0243
        return TWO_ISLANDS, known / known.sum()
    if name == "blind-spot":
        x, y = (np.mgrid[:100, :100] + 0.5) / 100
        known = y**2 < (100 + 900 * x) / 859
        return BLIND_SPOT, known / known.sum()
    if (shape := name.partition(":")[0]) in SHAPES:
        dimension = int(name.partition(":")[2])
        return manifest(shape, dimension), SHAPES[shape].area(dimension)
    return "3hdm/cover" if name == "3hdm" else name, None


def grid(x, y):
    return np.histogram2d(x, y, 100, [(0, 1), (0, 1)])[0] > 0


def leave_out(search):
    """From the first valid point on, the other searches get its share."""

    def others(*arguments):
        kept = shares.shares(*arguments) * (np.array(shares.CHOICES) != search)
        return kept / kept.sum()

    sampler.shares = others


def scan(source, settings, known, table):
    """One line on one scan."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        result = bsmscout.run(source, out=Path(folder, "scan"), set=settings, workers=1, quiet=True, plugins=[Plugins])
        cost, summary, planes = (
            (time.process_time() - start) / settings["run.evaluations"],
            result.summary,
            result.planes,
        )
        filled = np.zeros((len(planes), 100, 100), dtype=bool)
        for block in result.coordinates(sorted({name for plane in planes for name in plane})):
            filled |= [grid(block[x], block[y]) for x, y in planes]
        if table is not None:
            known = grid(*(result.axes[name].coordinates(table[name].to_numpy()) for name in planes[0]))
            known = known / known.sum()
        first = result.points("point", status="valid")["point"].min()
    words = [f"{filled.sum():,} cells", f"first valid at {first}", "open" if summary["unsettled"] else "settled"]
    words += [] if known is None else [f"{known[filled[0]].sum():.1%} of the known"]
    words += [f"{name} up to {ends['high']['value']:.3g}" for name, ends in summary.get("extremes", {}).items()]
    return ", ".join([*words, f"{1e6 * cost:.1f} us of the driver's CPU per point"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problems", nargs="+")
    parser.add_argument("--budgets", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--set", nargs="+", default=[])
    parser.add_argument("--known", type=pd.read_parquet)
    parser.add_argument("--without", choices=shares.CHOICES)
    arguments = parser.parse_args()
    if arguments.without:
        leave_out(arguments.without)
    changes = {
        key: tomllib.loads(f"v = {value}")["v"] for key, _, value in (each.partition("=") for each in arguments.set)
    }
    for name in arguments.problems:
        source, known = problem(name)
        for budget in arguments.budgets:
            for seed in range(1, arguments.seeds + 1):
                settings = {"run.evaluations": budget, "run.seed": seed, "run.keep": "valid"} | changes
                print(f"{name}, {budget:,}, seed {seed}: {scan(source, settings, known, arguments.known)}", flush=True)
