"""How much of a plane `cover` fills, beside CMA-ES with HBOS. The figures are those of docs/cover.md.

python tests/benchmarks/cover.py shapes [--tuned] [--budgets 2000 20000 200000] [--seeds 3]
python tests/benchmarks/cover.py 3hdm [--budgets 600000 2400000] [--seeds 5]
python tests/benchmarks/cover.py picture
python tests/benchmarks/cover.py surrogate [--budgets 10000] [--seeds 3]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from cover_problems import JUDGED_ON, SHAPES, TUNED_ON, Plugins, manifest

import bsmscout


def scan(source, settings, planes=None):
    """Valid points in each cell of each plane, and the CPU seconds of the scan."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        result = bsmscout.run(source, out=Path(folder, "scan"), set=settings, workers=1, quiet=True, plugins=[Plugins])
        seconds = time.process_time() - start
        planes = planes or result.planes
        counts = np.zeros((len(planes), 100, 100))
        for block in result.coordinates(sorted({name for plane in planes for name in plane})):
            for count, (a, b) in zip(counts, planes, strict=True):
                count += np.histogram2d(block[a], block[b], 100, [(0, 1), (0, 1)])[0]
    return counts, seconds


def shapes(arguments):
    print("| Shape | Parameters | Evaluations | CMA-ES, HBOS | `cover` | Ratio | Share of the area |")
    for name, dimension in TUNED_ON if arguments.tuned else JUDGED_ON:
        shape, source = SHAPES[name], manifest(name, dimension)
        area = shape.area(dimension)
        for budget in arguments.budgets or [2000, 20_000, 200_000]:
            seeds = [{"run.evaluations": budget, "run.seed": seed + 1} for seed in range(arguments.seeds or 3)]
            rival = {"sampler.use": "cmaes", "novelty.plane": {"use": "hbos", "focus": list(shape.plane)}}
            theirs = max(  # it gets the better of two ways to divide the budget
                np.median([np.count_nonzero(scan(source, run | rival | {"run.runs": runs})[0]) for run in seeds])
                for runs in {max(budget // 20_000, 1), max(budget // 4000, 2)}
            )
            filled = [scan(source, run)[0][0] > 0 for run in seeds]
            ours, share = np.median([cells.sum() for cells in filled]), np.median([area[c].sum() for c in filled])
            ratio = f"{ours / theirs:.1f}" if theirs else "-"
            row = f"| {name} | {dimension} | {budget:,} | {theirs:,.0f} | {ours:,.0f} | {ratio} | {share:.1%} |"
            print(row, flush=True)


def surrogate(arguments):
    sources = {"examples/singlet": "examples/singlet"} | {f"{n}, {d}": manifest(n, d) for n, d in JUDGED_ON[1::2]}
    scan("examples/singlet", {"run.evaluations": 600})  # compile and load outside the clock
    print("| Problem | Evaluations | Cells without | with | CPU seconds without | with |")
    for name, source in sources.items():
        for budget in arguments.budgets or [10_000]:
            cells, seconds = np.zeros((2, 2, arguments.seeds or 3))
            for on, seed in np.ndindex(cells.shape):
                settings = {"run.evaluations": budget, "run.seed": seed + 1, "sampler.surrogate": bool(on)}
                if isinstance(source, str):
                    settings["axes.lambda_HS.range"] = [-3, 3]
                counts, seconds[on, seed] = scan(source, settings)
                cells[on, seed] = np.count_nonzero(counts)
            row = "| {:,.0f} | {:,.0f} | {:.2f} | {:.2f} |".format(*np.median([*cells, *seconds], axis=1))
            print(f"| {name} | {budget:,} {row}", flush=True)


def threehdm(arguments):
    scan("3hdm/cover", {"run.evaluations": 30_000, "run.batch": 100})  # compile and load outside the clock
    for budget in arguments.budgets or [600_000, 2_400_000]:
        sums = []
        for seed in range(1, 1 + (arguments.seeds or 5)):
            counts, seconds = scan("3hdm/cover", {"run.evaluations": budget, "run.seed": seed})
            cells = np.count_nonzero(counts, axis=(1, 2))
            sums.append(cells.sum())
            print(f"{budget:,}, seed {seed}: {cells} = {sums[-1]:,}; {seconds / budget * 1e6:.1f} us each", flush=True)
        print(f"{budget:,}: median {np.median(sums):,.0f}")


def picture(arguments):
    from matplotlib.colors import LogNorm
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.3), layout="constrained")
    titles = {"3hdm/charged-masses": "CMA-ES with HBOS on this plane", "3hdm/cover": "cover, on this and six more"}
    panels = figure.subplots(1, 2, sharey=True)
    for panel, (source, title) in zip(panels, titles.items(), strict=True):
        counts = scan(source, {"run.evaluations": 2_400_000, "run.seed": 1})[0]
        cells = np.count_nonzero(counts, axis=(1, 2))
        print(source, cells, cells.sum())
        image = panel.imshow(counts[0].T, origin="lower", extent=(100, 1000, 100, 1000), norm=LogNorm(1, 3000))
        panel.set(title=f"{title}: {cells[0]:,} cells", xlabel=r"$m_{H_1^\pm}$ [GeV]")
        panel.title.set_fontsize(11)
    panels[0].set_ylabel(r"$m_{H_2^\pm}$ [GeV]")
    figure.colorbar(image, ax=panels, label="valid points per cell", extend="max", shrink=0.85)
    figure.suptitle("The 3HDM's charged masses after 2.4 million evaluations")
    figure.savefig(Path(__file__).parents[2] / "docs" / "charged-masses.png", dpi=110)


if __name__ == "__main__":
    benchmarks = {"shapes": shapes, "surrogate": surrogate, "3hdm": threehdm, "picture": picture}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--budgets", type=int, nargs="+")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--tuned", action="store_true", help="the shapes that cover was tuned on, not the others")
    arguments = parser.parse_args()
    benchmarks[arguments.benchmark](arguments)
