"""The figures of docs/higgstools.md. Needs HiggsTools, BSMSCOUT_HBDATASET and BSMSCOUT_HSDATASET.

python tests/benchmarks/higgstools.py glue            our share of the time per point
python tests/benchmarks/higgstools.py gating          CPU time to the first point that passes all 67 constraints
python tests/benchmarks/higgstools.py survival        the paper's scans, tested against HiggsBounds afterwards
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

import bsmscout
from bsmscout.plugin import CalculatorContext
from bsmscout_plugins.calculators.higgstools import HiggsTools
from bsmscout_plugins.calculators.higgstools.tables import Tables
from bsmscout_plugins.calculators.threehdm.collider import ColliderInputs

SCANS = ("no-novelty", "parameters", "observables", "angles", "signal-strengths", "charged-masses")
MANIFEST = Path(__file__).parents[2] / "manifests/3hdm/hb-model.toml"


def paper_scan(name, folder, **settings):
    return bsmscout.run(f"3hdm/{name}", out=folder / name, set={"run.seed": 1} | settings, workers=1, quiet=True)


def bare_calls(limits, point):
    """A function that makes HiggsTools do its part of one point, with every argument worked out beforehand."""
    hp, values = limits.model.hp, limits.inputs.at(point)
    scalars = []
    for particle in limits.model.particles:
        couplings = None
        if particle.scalar.couplings:
            given = {key: complex(values[even], values[odd]) for key, even, odd in particle.yukawas}
            given |= {key: values[value] for key, value in particle.bosonic.items()}
            couplings = hp.NeutralEffectiveCouplings(**given), particle.reference, *particle.derived
        widths = [(*channel, values[value]) for channel, value in particle.widths if values[value]]
        scalars.append((particle.blank, values[particle.scalar.mass], couplings, widths))
    filled = limits.model.predictions(values, Tables())
    modes = [(hp.Collider.LHC13, hp.Production(mode)) for mode in ("Hpmtb", "brtHpb")]
    rates = [(name, (*mode, filled.particle(name).cxn(*mode))) for name in ("C1", "C2") for mode in modes]
    pairs = [pair[:3] for pair in limits.model.pairs] + [(hp.Collider.LHC13, *pair[:2]) for pair in limits.model.with_w]
    pairs = [(*pair, filled.bsmPairCxn(*pair)) for pair in pairs]

    def call():
        predictions = hp.Predictions()
        for blank, mass, couplings, widths in scalars:
            particle = predictions.addParticle(blank)
            particle.setMass(mass)
            if couplings:
                hp.effectiveCouplingInput(particle, *couplings)
            for width in widths:
                particle.setDecayWidth(*width)
        for name, rate in rates:
            predictions.particle(name).setCxn(*rate)
        for pair in pairs:
            predictions.setBsmPairCxn(*pair)
        limits.signals(predictions)
        return max(limit.obsRatio() for limit in limits.bounds(predictions).selectedLimits.values())

    return call


def glue(arguments, folder):
    """Both calculators against the bare calls, in turn on batches of ten points."""
    points = paper_scan("parameters", folder, **{"run.runs": 20, "run.evaluations": 300_000}).points()
    points = points.sample(arguments.points, random_state=1)
    table = tomllib.loads(MANIFEST.read_text())["calculators"]["higgstools"]
    options = HiggsTools.options_model(**{key: table[key] for key in table if key not in ("use", "when")})
    collider, limits = ColliderInputs(None, CalculatorContext()), HiggsTools(options, CalculatorContext())
    collider.setup()
    limits.setup()
    seconds = dict.fromkeys(("3hdm-collider", "higgstools", "HiggsTools alone"), 0.0)

    def timed(name, function, *given):
        start = time.thread_time()
        result = function(*given)
        seconds[name] += time.thread_time() - start
        return result

    differences = []
    for start in range(0, len(points), 10):
        batch = points.iloc[start : start + 10]
        columns = {name: batch[name].to_numpy() for name in batch}
        inputs = timed("3hdm-collider", collider.evaluate, columns, len(batch))
        columns |= dict(zip(collider.provides, inputs.values, strict=True))
        ours = timed("higgstools", limits.evaluate, columns, len(batch)).values[0]
        calls = [bare_calls(limits, point) for point in pd.DataFrame(columns)[list(limits.needs)].to_dict("records")]
        differences += [
            abs(timed("HiggsTools alone", call) / ratio - 1) for call, ratio in zip(calls, ours, strict=True)
        ]
    for name, total in seconds.items():
        print(f"{name:17}{total / len(points) * 1e3:7.3f} ms per point")
    added = (seconds["3hdm-collider"] + seconds["higgstools"]) / seconds["HiggsTools alone"] - 1
    print(f"bsmscout adds {added:.1%} (target: at most 15%); the ratios differ by {np.nanmax(differences):.0e} at most")


def first_point(out, settings):
    """The CPU seconds of a whole process and its workers, and whether it found a point."""
    settings = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    command = [Path(sys.executable).with_name("bsmscout"), "run", "3hdm/hb-charged-masses", "--out", out, *settings]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*command, "--set", "run.stop_after_valid=1", "--workers", "1", "--quiet"], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    summary = bsmscout.load(out).summary
    print(
        f"  {out.name}: {seconds:.1f} s, {summary['evaluations']:,} points, {summary['counts']['valid']} valid",
        flush=True,
    )
    return seconds, summary["counts"]["valid"] > 0


def gating(arguments, folder):
    """Gated, the manifest is as shipped. Ungated, each of its 200 runs would pay for HiggsTools, so one run is fairer.

    A search that finds nothing is charged to those that do. If none does, their mean time is a lower bound.
    """
    ungated = {f"calculators.{name}.when": "always" for name in ("collider", "higgstools")}
    ungated |= {"run.runs": 1, "run.evaluations": arguments.evaluations}
    for name, settings, seeds in (("ungated", ungated, arguments.ungated_seeds), ("gated", {}, arguments.seeds)):
        tries = [first_point(folder / f"{name} {seed}", settings | {"run.seed": seed}) for seed in range(seeds)]
        seconds, found = np.array(tries).T
        cost = f"{seconds.sum() / found.sum():.1f}" if found.any() else f"over {seconds.mean():.1f}"
        print(f"{name}: {found.sum():.0f} of {seeds} seeds found a point, at {cost} s each", flush=True)


def survival(arguments, folder):
    manifest = {"extends": ["3hdm/hb-model", "3hdm/alignment"], "calculators": {"higgstools": {"signals": False}}}
    rows = {}
    for name in SCANS:
        scan = paper_scan(name, folder)
        tested = bsmscout.evaluate(manifest, scan.folder, sample=arguments.points, workers=1, quiet=True)
        alive = tested[tested["status"] == "valid"]
        rows[name] = {
            "valid points": scan.summary["counts"]["valid"],
            "failed": (tested["status"] == "failed").sum(),
            "survivors": len(alive),
            "share": len(alive) / len(tested),
            "from runs": alive["run"].nunique(),
            "in AL-1": alive["within_al1"].mean(),
            "in AL-2": alive["within_al2"].mean(),
            "h excluded": (alive["hb_ratio_h"] >= 1).mean(),
        }
    print(pd.DataFrame(rows).T.to_string(float_format="{:.4g}".format))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for function, options in (
        (glue, {"--points": 500}),
        (gating, {"--seeds": 12, "--ungated-seeds": 6, "--evaluations": 3000}),
        (survival, {"--points": 4000}),
    ):
        command = commands.add_parser(function.__name__)
        command.set_defaults(function=function)
        for option, default in options.items():
            command.add_argument(option, default=default, type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        arguments.function(arguments, Path(folder))


if __name__ == "__main__":
    main()
