"""Bringing the core's part of an older scan folder up to date. Samplers and detectors upgrade their own states.

| Format | Written by |
|---|---|
| 1 | Commit d58b5d5 |
| 2 | Every later release so far |
"""

from typing import Any

import numpy as np

from bsmscout.plugin import State
from bsmscout.store.folder import FORMAT


def upgrade_parameters(parameters: dict[str, Any], written_format: int) -> None:
    """Under format 1, a constant such as `v = 246` reached the calculators as a float. It goes on doing so."""
    if written_format == 1:
        parameters.update((name, float(value)) for name, value in list(parameters.items()) if type(value) is int)


def upgrade_checkpoint(checkpoint: State) -> State:
    """Format 1 kept finished work by its place in one batch. That work is done again, and no row is lost."""
    if "format" in checkpoint:
        return checkpoint
    old = checkpoint["scan"]
    scan = {
        **{name: old[name] for name in ("tally", "stage_seconds", "seconds", "versions")},
        "watchlist": {"reads": old["reads"], "listings": {}, "packages": {}},
        "search": _upgrade_search(old["search"]),
        "evaluator": None,
    }
    return {**checkpoint, "format": FORMAT, "scan": scan, "unfinished": [], "withdrawn": None}


def _upgrade_search(old: State) -> State:
    """Format 1 had one open proposal, which did not count as used."""
    flight, waiting, held = old["points"]
    n, used = len(flight["run"]) if flight else 0, old["used"]
    if flight:
        cut = np.isin(flight["run"], waiting["run"] if waiting else [])
        flight = {**flight, "cut": cut, "id": np.arange(n), "proposal": np.zeros(n, dtype=np.int64)}
        used = used + np.bincount(flight["run"], minlength=len(used))
    return {
        **{name: old[name] for name in ("sampler", "generation", "step_size")},
        "densities": {**old["densities"], "versions": [1] * len(old["densities"]["each"])},
        "sampler_version": 1,
        "used": used,
        "open": {"points": flight, "next_id": n},
        "waiting": waiting,
        "held": held,
    }
