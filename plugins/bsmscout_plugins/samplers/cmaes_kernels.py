"""The inner loops of CMA-ES, over many runs. Symbols and formulas are those of arXiv:1604.00772, appendix A.

A triangular Cholesky factor stands in for the symmetric root of the covariance, which is far cheaper and converges
alike (Krause, Arbones and Igel, NIPS 2016). The covariance is kept at a largest variance of 1, so that sigma is the
widest standard deviation along any parameter, and nothing drifts towards overflow.
"""

import math

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, compiled

FAST = {"contract", "reassoc"}  # lets sums use vector instructions; inf and NaN keep their meaning

RIDGE = 1e-12
"""Each variance grows by this share per generation, which keeps the covariance positive definite in floating point."""
LEAST_VARIANCE = 1e-24
WIDEST_STEP = 1.0
"""Reflected into the box, a wider Gaussian is no more uniform."""
WIDE = 0.3
"""The Gaussian lives on a tiling of mirrored boxes. Along a parameter where it is narrower than this, it learns from
its steps as drawn, which has no bias and converges on a face of the box. Where it is wider, a step across a face says
little about direction, so it learns from the step to the same point within the box of its mean."""
LEAST_STEP = 1e-12
LEAST_FLAT_STEP = 1e-7
"""Below this step, equal losses mean the bottom of a local minimum, and not a plateau."""
RETREAT = 0.7
"""The step's factor after a generation without a physical point."""


def constants(dimension: int, population: int) -> tuple[Floats, Floats]:
    """The sums of the first k weights, which are negative for the worse half, and the rates that `update` reads."""
    d, mu = dimension, population // 2
    raw = math.log((population + 1) / 2) - np.log(np.arange(1, population + 1))
    good, bad = raw[:mu], np.minimum(raw[mu:], 0)
    mu_eff, mu_eff_bad = good.sum() ** 2 / (good**2).sum(), bad.sum() ** 2 / (bad**2).sum()
    c_sigma = (mu_eff + 2) / (d + mu_eff + 5)
    d_sigma = 1 + 2 * max(0, math.sqrt((mu_eff - 1) / (d + 1)) - 1) + c_sigma
    c_c = (4 + mu_eff / d) / (d + 4 + 2 * mu_eff / d)
    c_1 = 2 / ((d + 1.3) ** 2 + mu_eff)
    c_mu = min(1 - c_1, 2 * (0.25 + mu_eff - 2 + 1 / mu_eff) / ((d + 2) ** 2 + mu_eff))
    negative = min(1 + c_1 / c_mu, 1 + 2 * mu_eff_bad / (mu_eff + 2), (1 - c_1 - c_mu) / (d * c_mu))
    weights = np.concatenate([[0], good / good.sum(), negative * bad / -bad.sum()])
    chi = math.sqrt(d) * (1 - 1 / (4 * d) + 1 / (21 * d**2))
    return weights.cumsum(), np.array([mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu, chi])


@compiled(fastmath=FAST)
def sample(
    runs: Ints,
    rng: np.random.Generator,
    mean: Floats,
    sigma: Floats,
    covariance: Floats,
    periodic: Bools,
    z: Floats,
    y: Floats,
    factor: Floats,
    unit: Floats,
) -> None:
    """Fill in, for these runs, the normal draws z, the steps y = L z, and the points reflected into the unit cube.

    z and y have shape (all runs, population, d), and `unit` (len(runs), population, d). `factor` is room for L, with
    zeros above the diagonal. Periodic coordinates wrap around.
    """
    population, d = z.shape[1], z.shape[2]
    for place in range(len(runs)):
        r = runs[place]
        for j in range(d):
            pivot = covariance[r, j, j]
            for k in range(j):
                pivot -= factor[j, k] * factor[j, k]
            root = math.sqrt(max(pivot, RIDGE * covariance[r, j, j]))
            factor[j, j] = root
            for i in range(j + 1, d):
                rest = covariance[r, i, j]
                for k in range(j):
                    rest -= factor[i, k] * factor[j, k]
                factor[i, j] = rest / root
        for k in range(population):
            for i in range(d):
                z[r, k, i] = rng.standard_normal()
        for k in range(population):
            for i in range(d):
                step = 0.0
                for j in range(d):
                    step += factor[i, j] * z[r, k, j]
                y[r, k, i] = step
            first = d  # the first coordinate whose step was changed
            for i in range(d):
                x = mean[r, i] + sigma[r] * y[r, k, i]
                if periodic[i]:
                    unit[place, k, i] = x - np.floor(x)
                    turns = np.floor(sigma[r] * y[r, k, i] + 0.5)
                    if turns != 0:  # learn from the shortest way there
                        y[r, k, i] -= turns / sigma[r]
                        first = min(first, i)
                    continue
                unit[place, k, i] = inside = abs(x - 2.0 * np.floor(0.5 * x + 0.5))
                cell = np.floor(mean[r, i])
                if np.floor(x) != cell and sigma[r] ** 2 * covariance[r, i, i] > WIDE**2:
                    mirrored = cell != 2.0 * np.floor(0.5 * cell)
                    y[r, k, i] = (cell + (1 - inside if mirrored else inside) - mean[r, i]) / sigma[r]
                    first = min(first, i)
            if first == d:
                continue
            for i in range(first, d):  # z follows, and an unlikely step is shortened (arXiv:1110.4181)
                rest = y[r, k, i]
                for j in range(i):
                    rest -= factor[i, j] * z[r, k, j]
                z[r, k, i] = rest / factor[i, i]
            length = 0.0
            for i in range(d):
                length += z[r, k, i] * z[r, k, i]
            shorter = min(1.0, (math.sqrt(d) + 2 * d / (d + 2)) / math.sqrt(length))
            for i in range(d):
                z[r, k, i] *= shorter
                y[r, k, i] *= shorter


@compiled(fastmath=FAST)
def update(
    runs: Ints,
    score: Floats,
    spent: Bools,
    sums: Floats,
    rates: Floats,
    widen: bool,
    z: Floats,
    y: Floats,
    work: Floats,
    mean: Floats,
    sigma: Floats,
    covariance: Floats,
    p_sigma: Floats,
    p_c: Floats,
    anchor: Floats,
    age: Ints,
) -> None:
    """Learn from one generation of each of these runs; `score` has shape (len(runs), population).

    `anchor` is a run's latest best physical point, or NaN. `work` is room, shape (3, max(population, d)). `spent` is
    set for the runs that can get no further from where they are.
    """
    population, d = z.shape[1], z.shape[2]
    mu_eff, c_sigma, d_sigma, c_c = rates[0], rates[1], rates[2], rates[3]
    total, chi = sums[population], rates[6]
    share, z_w, y_w = work[0], work[1], work[2]
    for place in range(len(runs)):
        r = runs[place]
        best, worst, winner = np.inf, -np.inf, 0
        for k in range(population):
            worst = max(worst, score[place, k])
            if score[place, k] < best:
                best, winner = score[place, k], k
        if best == np.inf:  # nothing to rank: look more closely where there was something
            for i in range(d):
                mean[r, i] = anchor[r, i]
            sigma[r] *= RETREAT
            spent[place] = math.isnan(anchor[r, 0]) or sigma[r] < LEAST_STEP
            continue

        c_1, c_mu = (rates[4], rates[5]) if best < worst else (0.0, 0.0)
        for i in range(d):
            z_w[i] = y_w[i] = 0.0
        for k in range(population):
            own, better, tied, rank = score[place, k], 0, 0, 0
            for other in range(population):
                better += score[place, other] < own
                tied += score[place, other] == own
                rank += (score[place, other] == own) & (other < k)
            # The points are independent, so their order breaks ties at random, which keeps the mean moving. For the
            # covariance, tied points share their weights: chance selection would collapse it, direction by direction.
            positive = max(sums[better + rank + 1] - sums[better + rank], 0.0)
            weight, length = (sums[better + tied] - sums[better]) / tied, 1e-300
            for i in range(d):
                z_w[i] += positive * z[r, k, i]
                y_w[i] += positive * y[r, k, i]
                length += z[r, k, i] * z[r, k, i]
            share[k] = c_mu * (weight if weight > 0 else weight * d / length)

        age[r] += 1
        length, gain = 0.0, math.sqrt(c_sigma * (2 - c_sigma) * mu_eff)
        for i in range(d):
            anchor[r, i] = mean[r, i] + sigma[r] * y[r, winner, i]
            mean[r, i] += sigma[r] * y_w[i]
            p_sigma[r, i] = (1 - c_sigma) * p_sigma[r, i] + gain * z_w[i]
            length += p_sigma[r, i] * p_sigma[r, i]
        length = math.sqrt(length)
        steady = length < (1.4 + 2 / (d + 1)) * chi * math.sqrt(1 - (1 - c_sigma) ** (2.0 * age[r]))  # h_sigma
        gain = math.sqrt(c_c * (2 - c_c) * mu_eff) if steady else 0.0
        decay = 1 - c_1 - c_mu * total + (0.0 if steady else c_1 * c_c * (2 - c_c))

        largest = LEAST_VARIANCE
        for i in range(d):
            p_c[r, i] = (1 - c_c) * p_c[r, i] + gain * y_w[i]
        for i in range(d):
            along = c_1 * p_c[r, i]
            for j in range(d):
                covariance[r, i, j] = decay * covariance[r, i, j] + along * p_c[r, j]
            for k in range(0, population - 1, 2):  # in pairs, to halve the stores
                first, second = share[k] * y[r, k, i], share[k + 1] * y[r, k + 1, i]
                for j in range(d):
                    covariance[r, i, j] += first * y[r, k, j] + second * y[r, k + 1, j]
            if population % 2:
                first = share[population - 1] * y[r, population - 1, i]
                for j in range(d):
                    covariance[r, i, j] += first * y[r, population - 1, j]
            covariance[r, i, i] = max(covariance[r, i, i] * (1 + RIDGE), LEAST_VARIANCE)
            largest = max(largest, covariance[r, i, i])
        shrink = 1 / math.sqrt(largest)
        for i in range(d):
            p_c[r, i] *= shrink
            for j in range(d):
                covariance[r, i, j] *= shrink * shrink

        growth = min(1.0, c_sigma / d_sigma * (length / chi - 1))
        if widen and best == worst:
            growth += 0.2 + c_sigma / d_sigma  # the tutorial's escape from flat fitness
        sigma[r] = min(sigma[r] * math.exp(growth) / shrink, WIDEST_STEP)
        spent[place] = not sigma[r] >= (LEAST_FLAT_STEP if best == worst and best > 0 else LEAST_STEP)
