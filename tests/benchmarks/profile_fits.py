"""The figures of docs/profile.md.

python tests/benchmarks/profile_fits.py maps [SEEDS] [PROBLEM]...   evaluations to resolve 95% of the 95% region
python tests/benchmarks/profile_fits.py minos [SEEDS]               minima and intervals beside iminuit's MINOS
python tests/benchmarks/profile_fits.py paraprof BIN [PROBLEM]...   ParaProf, from the bin folder of its environment

`seesaw_profile.csv` is the best of three Levenberg-Marquardt starts at each node, swept with the neighbours' solutions.
"""

import inspect
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from bsmscout_plugins.samplers.profile import Profile
from likelihood import known_fits as known
from likelihood.known_fits import Fit

NODES, LEVEL, SLACK = 51, 6.18, 0.5
RING = known.ring_profile(*np.meshgrid(*[np.linspace(0, 1, NODES)] * 2, indexing="ij"))
SEESAW = np.loadtxt(Path(__file__).with_name("seesaw_profile.csv"), delimiter=",")
MAPS = {
    "ring6": (Fit(known.ring, 6), RING, 30_000),
    "ring12": (Fit(known.ring, 12), RING, 30_000),
    "ring24": (Fit(known.ring, 24), RING, 30_000),
    "seesaw": (Fit(known.seesaw, 9), SEESAW, 50_000),
    "ring12-chi2": (Fit(known.ring, 12, summed=True), RING, 120_000),
}


def resolved_after(x, y, chi2, truth):
    """A node of the true 95% region is resolved by a point in its cell whose chi2 is within SLACK of the profile."""
    cell = np.rint(x * (NODES - 1)).astype(int) * NODES + np.rint(y * (NODES - 1)).astype(int)
    good, first = np.flatnonzero(chi2 <= truth.ravel()[cell] + SLACK), np.full(NODES**2, np.inf)
    np.minimum.at(first, cell[good], good + 1)
    first = np.sort(first[truth.ravel() <= truth.min() + LEVEL])
    return first[int(0.95 * len(first))]


def maps(seeds="5", *names):
    own = [0.0]

    def timed(method):
        def call(*arguments):
            own[0] -= time.thread_time()
            result = method(*arguments)
            own[0] += time.thread_time()
            return result

        return call

    Profile.ask, Profile.tell = timed(Profile.ask), timed(Profile.tell)
    with tempfile.TemporaryDirectory() as folder:
        MAPS["ring24"][0].run(f"{folder}/compile", 1000)
        for name in names or MAPS:
            (fit, truth, budget), found, own[0] = MAPS[name], [], 0.0
            for seed in range(int(seeds)):
                points = fit.run(f"{folder}/{name}{seed}", budget, seed, planes=[["u0", "u1"]]).points()
                found.append(resolved_after(*points[["u0", "u1", "chi2_total"]].to_numpy().T, truth))
            cost = own[0] / budget / len(found) * 1e6
            print(f"{name}: median {np.median(found):,.0f} of {np.array(found)}; {cost:.0f} us a point")


def unitarity_triangle(u):
    """Wolfenstein parameters and two lattice inputs against nine measurements, in tension."""
    lam, a, rho, eta = 0.2 + 0.05 * u[0], 0.6 + 0.4 * u[1], u[2] - 0.4, 0.7 * u[3]
    bag, xi = 0.5 + 0.5 * u[4], 1 + 0.4 * u[5]
    side = (1 - rho) ** 2 + eta**2
    pairs = [
        (lam, 0.2243, 0.0008),
        (a * lam**2, 0.0395, 0.0005),
        (a * lam**3 * np.hypot(rho, eta), 0.0044, 0.0002),
        (2 * eta * (1 - rho) / side, 0.70, 0.011),
        (np.arctan2(eta, rho), 1.15, 0.06),
        (lam**2 * side / xi**2, 0.0285, 0.0003),
        (bag * eta * a**2 * lam**6 * (0.3 + 520 * a**2 * lam**4 * (1 - rho)), 2.6e-5, 0.12e-5),
        (bag, 0.76, 0.01),
        (xi, 1.21, 0.017),
    ]
    return np.array([(predicted - value) / error for predicted, value, error in pairs])


def resonance(u):
    """A Breit-Wigner peak on a falling background, fitted to data that have a Gaussian peak."""
    x = np.linspace(0, 1, 30)[:, None]
    data = 200 * np.exp(-2 * x) + 90 * np.exp(-0.5 * ((x - 0.43) / 0.07) ** 2)
    model = 400 * u[0] * np.exp(-5 * u[1] * x) + 300 * u[2] / (1 + ((x - u[3]) / (0.01 + 0.3 * u[4])) ** 2)
    return (model - data) / np.sqrt(data) * 2


def brown_dennis(u):
    """The classic case of large residuals (More, Garbow and Hillstrom 1981, problem 16), with chi2 = 858 at best."""
    t, x = np.arange(1, 21)[:, None] / 5, 60 * u - 30
    return ((x[0] + t * x[1] - np.exp(t)) ** 2 + (x[2] + x[3] * np.sin(t) - np.cos(t)) ** 2) / 10


def oscillation(u):
    """Muon neutrino disappearance, with many local minima in the mass splitting, and data that scatter too much."""
    energy = np.linspace(0.3, 3, 25)[:, None]
    data = 80 * (1 - 0.8 * np.sin(2.3 / energy) ** 2) + 9 * np.cos(40 * energy)
    model = 160 * u[2] * energy ** (u[3] - 0.5) * (1 - u[0] * np.sin(10 * u[1] / energy) ** 2)
    return np.concatenate([(model - data) / 5, [(u[3] - 0.5) / 0.05]])


def minos(seeds="3"):
    """These problems were written after the sampler, which is not tuned to them."""
    from iminuit import Minuit

    fits = [Fit(unitarity_triangle, 6), Fit(resonance, 5), Fit(brown_dennis, 4), Fit(oscillation, 4)]
    for fit in fits:
        tries = []
        for start in np.random.default_rng(0).random((30, fit.dimension)):
            minuit = Minuit(fit.chi2, start)
            minuit.limits, minuit.tol = (0, 1), 1e-3
            tries.append(minuit.migrad())
        best, ends = min(tries, key=lambda minuit: minuit.fval), {}
        for level, cl in (("68", 1), ("95", 2)):
            errors = best.minos(cl=cl).merrors.values()
            ends[level] = np.array([[e.min + e.lower, e.min + e.upper] for e in errors])
        for each in (fit, replace(fit, summed=True)):
            lowest, off, spent, converged = [], [], [], []
            for seed in range(int(seeds)):
                with tempfile.TemporaryDirectory() as folder:
                    columns = [f"u{k}" for k in range(fit.dimension)]
                    summary = each.run(
                        f"{folder}/scan",
                        100_000,
                        seed,
                        planes=[],
                        columns=columns,
                        stop_when_converged=True,
                        smallest_basin=0.02,
                    ).summary
                found = summary["fit"]
                lowest.append(abs(found["chi2_min"] - best.fval))
                spent.append(summary["evaluations"])
                converged.append(found["converged"])
                for level, theirs in ends.items():
                    ours = np.array([np.ravel(found["intervals"][name][level])[[0, -1]] for name in columns])
                    off.append((abs(ours - theirs) / np.diff(theirs)).max())
            print(
                f"{fit.residuals.__name__}{' as one chi2' * each.summed}: chi2 {best.fval:.3f}, ours within "
                f"{max(lowest):.1g}; ends within {max(off):.2%} of the width; {np.median(spent):,.0f} evaluations; "
                f"{sum(converged)} of {seeds} converged"
            )


PARAPROF = """
import sys, time
from mpi4py import MPI
from paraprof import ProfileProjector, run_all_projections, terminate_workers, worker_main

def log_likelihood(u):
    return -0.5 * float((residuals(np.array(u)[:, None]) ** 2).sum())

comm, planes = MPI.COMM_WORLD, [{"dims": [0, 1], "grid_points": [50, 50]}]
if comm.Get_rank():
    worker_main(comm, comm.Get_rank())
else:
    bounds = [[0, 1]] * int(sys.argv[1])
    with ProfileProjector(log_likelihood, bounds, planes, samples_output_file="points.csv") as sampler:
        comm.bcast(log_likelihood, root=0)
        run_all_projections(comm=comm, sampler=sampler, projections=planes, save_plots=False)
    terminate_workers(comm, 0)
"""


def paraprof(folder, *names):
    """With its defaults and one worker, on the nodes of the score. It sees only chi2."""
    for name in names or ["ring6"]:
        fit, truth, _ = MAPS[name]
        with tempfile.TemporaryDirectory() as work:
            model = f"import numpy as np\n{inspect.getsource(fit.residuals)}\nresiduals = {fit.residuals.__name__}\n"
            Path(work, "scan.py").write_text(model + PARAPROF)
            line = [f"{folder}/mpiexec", "-n", "2", f"{folder}/python", "scan.py", str(fit.dimension)]
            subprocess.run(line, cwd=work, check=True, stdout=subprocess.DEVNULL)
            rows = np.loadtxt(f"{work}/points.csv", delimiter=",")
        after = resolved_after(rows[:, 0], rows[:, 1], -2 * rows[:, fit.dimension], truth)
        seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        print(f"{name}: {after:,.0f} of {len(rows):,} evaluations; {seconds:.0f} s of CPU so far")


if __name__ == "__main__":
    {"maps": maps, "minos": minos, "paraprof": paraprof}[sys.argv[1]](*sys.argv[2:])
