"""dynesty or nautilus, with its defaults, on the ring of `known_evidences`. It runs in the peer's own environment."""

import importlib
import math
import sys
import time

import numpy as np


def log_likelihood(unit):
    """For one point, in plain Python, which is quicker than NumPy here."""
    u = unit.tolist()
    chi2 = ((math.hypot(u[0] - 0.5, u[1] - 0.5) - 0.3) / 0.04) ** 2 + ((u[0] - 0.6) / 0.3) ** 2
    for k in range(2, len(u)):
        chi2 += ((u[k] - 0.5 - 0.3 * math.sin(3 * u[k - 1] + 2 * u[0] + k)) / 0.01) ** 2
    return -chi2 / 2


def with_dynesty(peer, dimension):
    sampler = peer.NestedSampler(log_likelihood, lambda u: u, dimension, rstate=np.random.default_rng(1))
    sampler.run_nested(print_progress=False)
    found = sampler.results
    return found.logz[-1], found.logzerr[-1], sampler.ncall, 1 / (found.importance_weights() ** 2).sum()


def with_nautilus(peer, dimension):
    sampler = peer.Sampler(lambda u: u, log_likelihood, n_dim=dimension, seed=1)
    sampler.run()
    return sampler.log_z, sampler.n_eff**-0.5, sampler.n_like, sampler.n_eff


if __name__ == "__main__":
    name, dimension = sys.argv[1], int(sys.argv[2])
    peer, began = importlib.import_module(name), time.process_time()
    log, error, evaluations, effective = {"dynesty": with_dynesty, "nautilus": with_nautilus}[name](peer, dimension)
    print(
        f"{name} {peer.__version__}: ln Z = {log:.3f} +- {error:.3f}, {evaluations:,} evaluations,",
        f"effective sample {effective:,.0f}, {time.process_time() - began:.0f} CPU-s",
    )
