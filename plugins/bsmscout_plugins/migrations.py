"""Bringing the saved states of the built-in samplers and detectors up to date.

Release 0.1 wrote version 1. Each function here takes a state one version further. It leaves the fields that it does not
know in place, so that the strict `restore` refuses them.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bsmscout.plugin import InputError, Loss, State


def _cmaes_1(sampler: Any, state: State) -> State:
    """Version 1 nested its arrays, and kept a run's least loss as ln(loss) + 2000 * (stages skipped)."""
    state |= state.pop("arrays")
    least = state.pop("least")
    known = np.isfinite(least)
    skipped = np.round(least[known] / 2000)
    distance = np.full(len(least), np.inf)
    distance[known] = Loss.encode(np.exp(least[known] - 2000 * skipped), skipped.astype(np.int64))
    state["idle_generations"] = state.pop("barren")
    return state | {"least_distance": distance, "jumps": np.zeros_like(state["mean"])}


def _pycma_1(sampler: Any, state: State) -> State:
    """Version 1 kept the attributes of three objects of `cma` in a list."""
    for part in state.pop("parts"):
        state |= part["arrays"] | part["scalars"]
    return state | {"jump": np.zeros(sampler.context.dimension)}


def _grid_1(sampler: Any, state: State) -> State:
    """Version 1 could not hear of stored points."""
    return state | {"stored": np.zeros(0, dtype=np.int64), "spent_elsewhere": np.zeros_like(state["drawn"])}


def _profile_1(sampler: Any, state: State) -> State:
    """Version 1 chose no log scales, and kept the counts of its search in other places."""
    new, minimum = sampler.state(), dict(state["minimum"])
    counts = {"cost": state.pop("searched"), "running": state.pop("searching"), "turn": minimum.pop("turn")}
    maps = [fresh | old for fresh, old in zip(new["maps"], state["maps"], strict=True)]
    for each in maps:  # a node's sixth mark is new
        each["grid"] = each["grid"] | {"marks": np.insert(each["grid"]["marks"].reshape(-1, 8), 5, 0, axis=1)}
    return state | {"minimum": minimum, "search": new["search"] | counts, "log_scales": new["log_scales"], "maps": maps}


def _pyod_1(detector: Any, state: State) -> State:
    """Version 1 nested the points and their division into runs."""
    for name in ("samples", "fresh"):
        state |= {name: state[name]["points"], f"{name}_ends": state[name]["ends"]}
    return state


def _uniform_1(sampler: Any, state: State) -> State:
    """Version 1 had another method. Its plain draws stay, and so does the result of each descent that had arrived."""
    record, new = state.pop("record")["Record"], sampler.state()
    spent, failed, tally = record["spent"], record["failed"], record["draws"]["Tally"]
    told, valid, points = tally["states"], tally["valid"], tally["points"][: tally["listed"]]
    draws = {
        "size": told,
        "asked": told,
        "told": told,
        "valid": valid,
        "failed": math.ceil(failed * told / max(spent, 1)),
    }
    draws["log_sums"] = [math.log(valid) if valid else -math.inf] * 2
    draws |= {"points": {"rows": points}, "chi2": {"rows": np.zeros(len(points))}}
    descents = [each["Descent"] for each in (*record["finished"], record["current"]) if each]
    arrived = [each for each in descents if len(each["levels"]) > 1 and np.count_nonzero(each["valid"]) >= 4]
    earlier = [_uniform_descent_1(each, record["lost"], failed / max(spent - failed, 1)) for each in arrived]
    new["schedule"] |= {"draws": draws, "earlier": earlier, "learnt": spent}
    return new | state | {"units": record["scales"], "asked": spent, "told": spent, "failed": failed}


def _uniform_descent_1(descent: State, lost: int, failure: float) -> State:
    """The volume from the valid states of its lowest level, with the error that its families of chains give."""
    tally, families, valid = descent["tally"]["Tally"], descent["families"]["Families"], descent["valid"]
    before, after = (np.bincount(families["family"], each, len(families["gain"])) for each in (valid >= 0, valid))
    before, after = before / before.sum(), after / after.sum()
    squares = (families["gain"] + (after - before) / np.sqrt(1 - before @ before)) ** 2
    least = descent["least_variance"] + 1 / tally["valid"] - 1 / tally["states"]
    points = tally["points"][: tally["listed"]]
    return {
        "log": descent["log_volumes"][-1] + math.log(tally["valid"] / tally["states"]),
        "variance": max(families["squares"] + float(squares.sum()), least),
        "fourths": families["fourths"] + float(squares @ squares),
        "cost": descent["cost"],
        "effective": float(valid.sum() ** 2 / (valid @ valid)),
        "failure": failure,
        "parts": [[points, np.ones(len(points)), 1.0]],
        "doubt": math.log1p(lost / descent["cost"]) / 1.96,
    }


def _integrator(sampler: Any, state: State) -> State:
    """Version 2 of `uniform`, and version 1 of `posterior`, did not count the descents that were given up."""
    return state | {"schedule": state["schedule"] | {"search": {"given_up": 0} | state["schedule"]["search"]}}


def _integrator_search(sampler: Any, state: State) -> State:
    """Version 3 of `uniform`, and version 2 of `posterior`, had the plain solver and only a count of the islands."""
    schedule, new = dict(state["schedule"]), sampler.state()["schedule"]
    if "unseen" in schedule:  # the step from version 1 of `uniform` gives today's state
        return state
    sampling, search = dict(schedule["sampling"]), schedule["search"]
    sampling |= {"clusters": sampling["fitted"], "drawn": None}
    unseen = 2 * max(sampling.pop("islands") - 1, 0) / (len(search["end_chi2"]["rows"]) + 1)
    search = search | {"solver": new["search"]["solver"] | {"solver": search["solver"]}}
    return state | {"schedule": schedule | {"sampling": sampling, "search": search, "unseen": unseen}}


STEPS: dict[tuple[str, int], Callable[[Any, State], State | None]] = {
    ("cmaes", 1): _cmaes_1,
    ("grid", 1): _grid_1,
    ("posterior", 1): _integrator,
    ("posterior", 2): _integrator_search,
    ("profile", 1): _profile_1,
    ("pycma", 1): _pycma_1,
    ("pyod", 1): _pyod_1,
    ("uniform", 1): _uniform_1,
    ("uniform", 2): _integrator,
    ("uniform", 3): _integrator_search,
}
"""By plugin and by the version that it reads. A step returns None if the sampler must `learn` the stored rows."""


def upgrade(name: str, plugin: Any, state: State, version: int) -> State | None:
    """The state of that version as the plugin's `restore` takes it today, or None if it cannot be converted."""
    if version > plugin.state_version:
        raise InputError(f"a later release saved the state of '{name}' (version {version}). Upgrade bsmscout")
    for step in (STEPS[name, each] for each in range(version, plugin.state_version)):
        try:
            newer = step(plugin, dict(state))
        except KeyError as error:
            raise InputError(f"the saved state of '{name}' lacks {error}") from error
        if newer is None:
            return None
        state = newer
    return state
