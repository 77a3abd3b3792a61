"""Proposing the instances' points: probes of the slopes, and damped Gauss-Newton steps under the bounds."""

import math

from bsmscout.plugin import Floats, Ints
from bsmscout_plugins.samplers.solver.instances import (
    DESCENT_GAIN,
    ENDED,
    FAR,
    FIRST_SLOT,
    GOALS,
    HELD,
    LEAST_ERROR,
    MARGIN,
    NOISE_PROBES,
    OVERSHOOT,
    PLACING,
    PROBING,
    REACH,
    REACHED,
    SPENT,
    STALLED,
    START,
    STEPPING,
    STIFF,
    TRIAL,
    WAITING,
    Instances,
    Problem,
    Workspace,
)
from bsmscout_plugins.samplers.solver.metric import relax, use_measured
from bsmscout_plugins.samplers.solver.projection import FORCE, ORIGIN, project


def probe_size(w: int, j: int, state: Instances, problem: Problem) -> float:
    """The finite difference along parameter j, towards the middle of the box."""
    size = max(state.info[w]["probe"], problem.least_probes[j])
    return size if state.unit[w, j] < 0.5 else -size


def weigh(w: int, state: Instances, problem: Problem) -> None:
    """Decide which rows are hard conditions and which are the objective, and score the best point by them.

    At a valid point the bounds are hard. Elsewhere they are the objective, apart from those that gate a stage.
    """
    info, first_goal = state.info[w], state.values.shape[1] - GOALS
    score = excess = 0.0
    for i in range(first_goal + GOALS):
        value, squared = state.values[w, i], state.norms[w, i] ** 2
        gap = max(state.low[w, i] - value, value - state.high[w, i], 0.0) if value == value else 0.0
        weight = -1 / squared if squared > 1e-200 else -1.0
        if i < problem.bounds:
            if not info["valid"] and problem.gates[i] <= info["skipped"]:
                weight = 1 / (squared + (gap / FAR) ** 2 + 1e-200)
        elif i < first_goal:
            weight = 1.0 if info["valid"] and i < problem.bounds + problem.residuals else 0.0
        elif not info["hard"]:
            weight = state.goal_weights[w, i - first_goal] ** 2 * info["valid"]
        state.weights[w, i] = weight if value == value else 0.0
        score += max(weight, 0.0) * gap * gap
        excess -= min(weight, 0.0) * gap * gap
        state.here[w, i] = value
    for j in range(state.unit.shape[1]):
        state.position[w, j], state.travel[w, j] = state.unit[w, j], 0.0
    info["score"], info["excess"] = score, excess


def solve(w: int, state: Instances, problem: Problem, space: Workspace, radius: float, caution: float) -> float:
    """Put the best step of at most this length into `space.step`, and return the score that the model expects of it.

    `caution` times the model's error per length is the margin from each bound.
    """
    info, step, normals, needs, pulls = state.info[w], space.step, space.normals, space.needs, space.pulls
    dimension, width, most = len(step), state.values.shape[1], len(space.active)
    restoring = info["corrections"] > 0 and info["last_excess"] > 0
    count = equalities = 0
    strongest = wanted = 0.0
    for place in range(width):
        i = (place + problem.bounds) % width  # the residuals come first
        weight, norm, value = state.weights[w, i], state.norms[w, i], state.here[w, i]
        if weight == 0 or not norm > 1e-100 or (restoring and weight > 0):
            continue
        low, high, equality = state.low[w, i], state.high[w, i], place < problem.residuals
        gap = max(low - value, value - high)
        margin = caution * max(state.errors[w, i], LEAST_ERROR * norm)
        if gap > 0:
            aim = high - low if caution > 0 and i >= width - GOALS and high - low < 1e100 else min(margin, gap)
            margin = max(aim, OVERSHOOT * gap) + 1e-13 * norm
        elif weight > 0 or restoring:
            margin = min(margin, -0.5 * gap)
        margin = min(margin, 0.5 * (high - low))
        for side in range(1 if equality else 2):
            need = (margin + (value - high if side else low - value)) / norm
            if equality or need > -radius:
                factor = (1 - 2 * side) / norm
                for j in range(dimension):
                    normals[count, j] = factor * state.slopes[w, i, j]
                needs[count], pulls[count], space.rows[count] = need, max(weight, 0.0) * norm * norm, i
                if equality or need > 0:
                    strongest, wanted = max(strongest, pulls[count]), wanted + (pulls[count] * need) ** 2
                count += 1
                equalities += equality
    drifting = caution > 0 and info["corrections"] == 0 and strongest > 0
    stride = min(radius, math.sqrt(wanted) / strongest) if drifting else 0.0
    for j in range(dimension):
        space.work[most + ORIGIN, j] = stride * state.drift[w, j] if problem.least_probes[j] < 1 else 0.0
        room, norm = min(state.position[w, j], 1 - state.position[w, j]), 0.0 if info["dilated"] else 1.0
        for k in range(dimension * info["dilated"]):
            norm += state.basis[w, j, k] ** 2
        if room * room < radius * radius * norm and not problem.periodic[j] and count < len(needs):
            factor = (1.0 if state.position[w, j] < 0.5 else -1.0) / math.sqrt(norm)
            for k in range(dimension):
                normals[count, k] = factor * (state.basis[w, j, k] if info["dilated"] else 1.0 * (j == k))
            needs[count], pulls[count], space.rows[count] = -room * abs(factor), 0.0, -1
            count += 1

    # Levenberg's damping is searched between a value that gives too long a step and one that gives too short a step.
    least = 1e-8 * strongest
    damping, too_long, too_short = max(math.sqrt(wanted) / radius - strongest, least), 0.0, math.inf
    size, length, last = 0, 0.0, 0.0
    for c in range(count):  # the first guess of what binds: what bound the last step, and what is not met
        row = space.rows[c]
        bound = 0 <= row < problem.bounds and state.forces[w, row] > 0 and needs[c] > -0.3 * radius
        if c < equalities or (size < min(most, equalities + dimension) and (bound or (needs[c] > 0 and pulls[c] > 0))):
            space.active[size] = c
            size += 1
    for _ in range(6 if caution == 0 or problem.residuals else 3):
        for c in range(count):
            space.gives[c] = max(damping / pulls[c], STIFF) if pulls[c] > 0 else STIFF
        size = project(step, normals, needs, space.gives, count, equalities, space.active, size, space.work)
        length = 1e-300
        for j in range(dimension):
            length += step[j] * step[j]
        length = math.sqrt(length) / radius
        if length > 1.5 and strongest > 0 and not 0.9 * last < length <= last:
            too_long, guess = damping, max(damping * length**1.5, 1e-3 * strongest)
        elif length < 0.7 and damping > least:
            too_short, guess = damping, max(damping * max(length, 0.03) ** 2, least)
        else:
            break
        last, damping = length, guess if too_long < guess < too_short else math.sqrt(too_long * too_short)

    for i in range(problem.bounds + 1):
        state.forces[w, i] = 0.0
    for a in range(size):
        if space.rows[space.active[a]] < problem.bounds:
            state.forces[w, space.rows[space.active[a]]] += space.work[most + FORCE, a]
    for j in range(dimension):
        step[j] /= max(length, 1.0)
    score = 0.0
    for i in range(width):
        if state.weights[w, i] > 0:
            value = state.here[w, i]
            for j in range(dimension):
                value += state.slopes[w, i, j] * step[j]
            score += state.weights[w, i] * max(state.low[w, i] - value, value - state.high[w, i], 0.0) ** 2
    return score


def plan(w: int, state: Instances, problem: Problem, space: Workspace) -> int:
    """Set the next trial point and return -1. Otherwise return the ending, which stands only with fresh slopes."""
    info, step = state.info[w], space.step
    correcting = info["corrections"] > 0
    if not correcting:
        weigh(w, state, problem)
        if info["valid"] and info["score"] == 0 and info["excess"] == 0:
            return HELD if problem.residuals else REACHED
        if info["allowance"] <= 0:
            return SPENT
    # The score that a step must get below. A distance to a goal counts as itself, and not as its square.
    score = info["score"]
    if not info["valid"]:
        worthwhile = (1 - DESCENT_GAIN) * score
    elif problem.residuals:
        worthwhile = score - info["tolerance"]
    else:
        worthwhile = max(math.sqrt(score) - info["tolerance"], 0.5 * math.sqrt(score)) ** 2
    free = correcting or info["excess"] > 0
    caution = MARGIN * min(info["radius"], 1.5 * info["length"])
    radius = info["length"] if correcting else info["radius"]

    # A step with margins; if that gains nothing, one without them; and then the test whether the point is held.
    length, attempt = 0.0, 0
    while attempt < 3:
        reach = max(REACH, radius) if attempt == 2 else radius
        promise = solve(w, state, problem, space, reach, caution if attempt == 0 else 0.0)
        if attempt == 2:
            info["tested"] = 1
            if promise >= worthwhile:
                return STALLED if info["blind"] else HELD
            break
        length = 0.0
        for j in range(len(step)):
            trial = state.position[w, j] + (0.0 if info["dilated"] else step[j])
            for k in range(len(step) * info["dilated"]):
                trial += state.basis[w, j, k] * step[k]
            state.trial[w, j] = trial if problem.periodic[j] else min(max(trial, 0.0), 1.0)
            state.last_step[w, j] = step[j] if info["dilated"] else state.trial[w, j] - state.position[w, j]
            length += state.last_step[w, j] ** 2
        length = math.sqrt(length)
        if correcting:
            return -1 if length > 1e-15 else STALLED
        info["promise"] = promise
        if free or promise < worthwhile:
            break
        if promise < score and length > 0.5 * radius:
            attempt = 3 if info["age"] > 0 or info["tested"] else 2
        elif attempt == 1 and info["age"] > 0:
            return HELD
        else:
            attempt += 1
    info["length"] = length
    return -1 if length > 1e-15 else STALLED


def propose(order: Ints, state: Instances, problem: Problem, space: Workspace, unit: Floats, tags: Ints) -> int:
    """Fill `unit` and `tags` with the points of the instances in this order. Returns how many there are."""
    count, dimension, movable = 0, unit.shape[1], len(problem.movable)
    slots = FIRST_SLOT + movable + NOISE_PROBES
    for w in order:
        info = state.info[w]
        if count == len(unit):
            break
        if info["phase"] == STEPPING:
            ending = plan(w, state, problem, space) if info["age"] >= 0 else STALLED
            doubtful = ending == STALLED or (ending == HELD and info["verify"] == 1)
            if ending >= 0 and doubtful and info["age"] != 0 and movable > 0:
                info["phase"], info["next_probe"], info["corrections"] = PROBING, 0, 0
            elif ending == HELD and info["dilated"] and info["radius"] < REACH:
                # A basis that has shrunk far can hide a way on, so the instance plans again in a wider one.
                relax(w, state, 1.0)
                use_measured(w, state)
                info["radius"], info["tested"] = REACH, 0
                continue
            elif ending >= 0:
                info["phase"], info["ending"], info["corrections"] = ENDED, ending, 0
        if info["phase"] == PLACING or info["phase"] == STEPPING:
            for j in range(dimension):
                unit[count, j] = state.trial[w, j]
            tags[count] = w * slots + (START if info["phase"] == PLACING else TRIAL)
            info["phase"] = WAITING
            count += 1
        while info["phase"] == PROBING and count < len(unit):
            probe = info["next_probe"]
            if probe == 0:
                info["open"] = info["probes"]
            for j in range(dimension):
                unit[count, j] = state.unit[w, j]
            for k in range(probe if probe < movable else 0, min(probe + 1, movable)):
                j = problem.movable[k]
                size = probe_size(w, j, state, problem)
                if probe >= movable:  # on the line that measures the noise
                    size *= (probe - movable + 1) / math.sqrt(movable) * (problem.least_probes[j] == 0)
                unit[count, j] += size
            tags[count] = w * slots + FIRST_SLOT + probe
            info["next_probe"] += 1
            count += 1
            if info["next_probe"] == info["probes"]:
                info["phase"] = WAITING
    return count
