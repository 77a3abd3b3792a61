"""The inner loops of the incremental histogram-based outlier score.

Bins lie on the grid of multiples of a power of two. When the points outgrow a histogram, its bins merge in pairs, so
the counts stay exact at any range. `counts` has shape (runs, features, slots + 2), and its two end bins stay empty to
stand for everything beyond. `frame` has shape (runs, features, 5) and holds the entries named below.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bsmscout.plugin import Floats, Ints, compiled

PER_WIDTH, ORIGIN, LOWEST, HIGHEST, SEEN = range(5)
"""1 over the bin width; the place on the grid of bin 0; the least and the greatest value; the number of values."""

EMPTY_FRAME = (2.0**1000, 0.0, np.inf, -np.inf, 0.0)
EXACT = 2.0**50
"""Places on the grid stay below this, so that they are whole numbers in floating point."""
FLOOR = 0.1
"""Added to each height, where the mean height over the range is 1. It is pyod's `alpha`."""
CHUNK = 64
"""Heights are multiplied, with one logarithm for this many columns."""
KEPT, RAREST = 6, 4
"""Learnt points kept for each run to set the scale of its scores, and how many of them are rare rather than dense."""


@compiled
def score(
    x: Floats, start: int, stop: int, r: int, counts: NDArray[np.uint32], frame: Floats, work: Floats, out: Floats
) -> None:
    """Set `out[start:stop]` to those points' mean log height in run r's histograms, or NaN where all are missing."""
    features, last = x.shape[0], counts.shape[2] - 1.0
    points = range(np.uint64(start), np.uint64(stop))  # unsigned, so that no index is tested for wrapping round
    for i in points:
        out[i], work[0, i], work[1, i] = 0.0, 1.0, features
    for f in range(features):
        per_width, origin, seen = frame[r, f, PER_WIDTH], frame[r, f, ORIGIN], frame[r, f, SEEN]
        if seen:
            spanned = np.floor(frame[r, f, HIGHEST] * per_width) - np.floor(frame[r, f, LOWEST] * per_width) + 1
            height = spanned / seen
            for i in points:
                if abs(x[f, i]) < np.inf:
                    slot = min(max(np.floor(x[f, i] * per_width) - origin, 0.0), last)
                    work[0, i] *= counts[r, f, np.uint32(slot)] * height + FLOOR
                else:
                    work[1, i] -= 1
        else:
            for i in points:
                work[1, i] -= 1
        if f % CHUNK == CHUNK - 1 or f == features - 1:
            for i in points:
                out[i] += math.log(work[0, i])
                work[0, i] = 1.0
    for i in points:
        out[i] /= work[1, i]


@compiled
def enclose(r: int, f: int, counts: NDArray[np.uint32], frame: Floats, spare: NDArray[np.uint32]) -> None:
    """Centre a histogram on its range, with the finest bins that hold it."""
    slots = counts.shape[2] - 2
    before, old_origin = frame[r, f, PER_WIDTH], frame[r, f, ORIGIN]
    low, high, per_width = frame[r, f, LOWEST], frame[r, f, HIGHEST], before
    while max(-low, high) * per_width > EXACT or np.floor(high * per_width) - np.floor(low * per_width) >= slots:
        per_width *= 0.5
    first, last = np.floor(low * per_width), np.floor(high * per_width)
    origin = np.floor(0.5 * (first + last - slots))
    for slot in range(slots + 2):
        spare[slot], counts[r, f, slot] = counts[r, f, slot], 0
    for slot in range(slots + 2):
        place = np.floor((old_origin + slot) * (per_width / before))
        counts[r, f, int(min(max(place, first), last) - origin)] += spare[slot]
    frame[r, f, PER_WIDTH], frame[r, f, ORIGIN] = per_width, origin


@compiled
def learn(
    x: Floats,
    run: Ints,
    counts: NDArray[np.uint32],
    frame: Floats,
    extremes: Floats,
    extreme_scores: Floats,
    spare: NDArray[np.uint32],
    work: Floats,
    scores: Floats,
) -> None:
    """Count the points, and update each run's rarest and densest ones.

    These are the columns of `extremes`, KEPT for each run: first RAREST rare ones, then the dense ones.
    """
    features, slots = x.shape[0], counts.shape[2] - 2
    stop = int(np.int64(0))  # a literal 0 would compile `score` twice
    while stop < len(run):
        start, r = stop, run[stop]
        while stop < len(run) and run[stop] == r:
            stop += 1
        for f in range(features):
            for i in range(np.uint64(start), np.uint64(stop)):
                value = x[f, i]
                if not frame[r, f, LOWEST] <= value <= frame[r, f, HIGHEST]:
                    if not abs(value) < np.inf:
                        continue
                    frame[r, f, LOWEST] = min(frame[r, f, LOWEST], value)
                    frame[r, f, HIGHEST] = max(frame[r, f, HIGHEST], value)
                    slot = np.floor(value * frame[r, f, PER_WIDTH]) - frame[r, f, ORIGIN]
                    if not 1 <= slot <= slots:
                        enclose(r, f, counts, frame, spare)
                counts[r, f, np.uint32(np.floor(value * frame[r, f, PER_WIDTH]) - frame[r, f, ORIGIN])] += 1
                frame[r, f, SEEN] += 1

        score(x, start, stop, r, counts, frame, work, scores)
        score(extremes, r * KEPT, (r + 1) * KEPT, r, counts, frame, work, extreme_scores)
        for side in range(2):
            sign = 1.0 - 2.0 * side
            first, end = r * KEPT + side * RAREST, r * KEPT + (KEPT if side else RAREST)
            weakest = -1
            for i in range(start, stop):
                if weakest < 0:  # an empty place, or else the least extreme one
                    weakest = first
                    for k in range(first, end):
                        if math.isnan(extreme_scores[k]) or sign * extreme_scores[k] > sign * extreme_scores[weakest]:
                            weakest = k
                if not (math.isnan(scores[i]) or sign * scores[i] >= sign * extreme_scores[weakest]):
                    for f in range(features):
                        extremes[f, weakest] = x[f, i]
                    extreme_scores[weakest], weakest = scores[i], -1


@compiled
def penalise(
    x: Floats, run: Ints, counts: NDArray[np.uint32], frame: Floats, extreme_scores: Floats, work: Floats, out: Floats
) -> None:
    """Scale each point's score to [0, 1] between its run's rarest and densest points. `out` starts as zeros."""
    stop = int(np.int64(0))  # a literal 0 would compile `score` twice
    while stop < len(run):
        start, r = stop, run[stop]
        while stop < len(run) and run[stop] == r:
            stop += 1
        low, high = np.inf, -np.inf
        for k in range(r * KEPT, (r + 1) * KEPT):
            if not math.isnan(extreme_scores[k]):
                low, high = min(low, extreme_scores[k]), max(high, extreme_scores[k])
        if low <= high:
            score(x, start, stop, r, counts, frame, work, out)
            for i in range(start, stop):
                out[i] = 1.0 if out[i] >= high else (out[i] - low) / (high - low) if out[i] > low else 0.0
