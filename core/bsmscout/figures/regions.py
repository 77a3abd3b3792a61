"""Smooth outlines in a plane: of the allowed region, of confidence regions and of credible regions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bsmscout.errors import InputError
from bsmscout.figures.pixels import FINE, Pixels
from bsmscout.plugin import CHI2_TOTAL, Bools, Floats

# One and two standard deviations of a Gaussian. By Wilks' theorem, a plane has Delta chi2 = -2 ln(1 - p).
LEVELS = {"68": 0.6827, "95": 0.9545}
_NEIGHBOURS = 10
"""A gap among random points is rarely wider than the distance within which 95% of them have this many others."""
_RADII = (4, 32)
"""In pixels, the least and the greatest radius of the gaps that an outline closes."""
_HOLE = 1.5
"""A hole must be this much wider than those gaps, or else it is taken for chance too."""
_SMALL_HOLE = 30
"""A hole of fewer cells than this is shown as part of the region."""
_CLEARANCE = 1.2
"""Pixels from the outermost points to their outline. It exceeds half a pixel's diagonal, so all points are inside."""
_WIDTHS = 1.5 * 1.45 ** np.arange(9)
"""In pixels, the widths of the Gaussian kernels that are tried on a posterior."""
_SMOOTHER = 1.3
"""The kernel that best predicts a density leaves noise in its contours, so a wider one is used."""
_CORRECTIONS = 12
"""Rounds that give cells back to a smoothed region. Even scattered single cells need no more."""
_PROFILE_SIDE = 50
"""Cells along each axis of a plane that was not profiled."""


@dataclass(frozen=True)
class Area:
    """The pixels at which a field is positive. Its edge is interpolated between them."""

    pixels: Pixels
    field: Floats

    @cached_property
    def loops(self) -> list[Floats]:
        """Closed lines of shape (n, 2) on the plane's scales. They run anticlockwise, and clockwise around holes."""
        from contourpy import contour_generator

        # The border is repeated at the frame, and then closed, so that a region which touches the frame follows it.
        field = np.pad(np.pad(self.field, 1, mode="edge"), 1, constant_values=-1)
        shares = np.concatenate([[-1e-9, 0], (np.arange(FINE) + 0.5) / FINE, [1, 1 + 1e-9]])
        lines: Any = contour_generator(shares, shares, field.T, line_type="Separate").lines(0)
        across, up = self.pixels.scales
        return [np.column_stack([across.places(x), up.places(y)]) for x, y in (np.clip(line, 0, 1).T for line in lines)]


def rounded(pixels: Pixels, mask: Bools) -> Area:
    """The sampler's cells without their steps. The centre of each cell stays on its own side of the edge."""
    from scipy.ndimage import gaussian_filter

    if not (mask.any() and pixels.cell_size.all()):  # along a discrete axis, the steps are real
        return Area(pixels, mask.astype(float) - 0.5)
    size, centres = np.minimum(pixels.cell_size, 6), pixels.centres
    sharp, field = (gaussian_filter(mask.astype(np.float32), share * size) - 0.5 for share in (0.36, 1))
    side = np.where(mask[centres], 1, -1)
    wanted = 0.08 + 0.6 * (-side * field[centres]).clip(0)  # the more a cell is lost, the wider it is given back
    for _ in range(_CORRECTIONS):
        if (side * field[centres] > 0.8 * wanted).all():
            break
        lack = np.zeros_like(field)
        lack[centres] = side * (wanted - side * field[centres]).clip(0)
        field += gaussian_filter(lack, size / 2) * np.maximum(np.sqrt(2 * np.pi) * size / 2, 1).prod()
    return Area(pixels, np.where(pixels.beside(pixels.rows < 0), sharp, field))


def without_gaps(pixels: Pixels, mask: Bools) -> Bools:
    """The sampler's cells with the gaps of one or two cells between them, and with all small holes."""
    from scipy.ndimage import label

    holes, _ = label(pixels.beside(~pixels.beside(mask)))
    small = np.bincount(holes.ravel()) < _SMALL_HOLE * pixels.cell_size.clip(1).prod()
    small[np.concatenate([holes[[0, -1]].ravel(), holes[:, [0, -1]].ravel()])] = False  # these are outside
    return (holes == 0) | small[holes]


def allowed_region(pixels: Pixels) -> tuple[Area, float]:
    """An outline that holds every valid point, and the width of the gaps that it closes, as a share of an axis.

    This is a morphological closing: the region is all that a disc cannot reach without covering a point.
    """
    from scipy.ndimage import distance_transform_edt, gaussian_filter, label
    from scipy.spatial import KDTree

    if not len(points := np.argwhere(pixels.counts)):
        return Area(pixels, np.full((FINE, FINE), -1.0)), 0.0
    reach = KDTree(points, balanced_tree=False).query(points[:: len(points) // 2000 + 1], [_NEIGHBOURS + 1])[0]
    radius = float(np.quantile(reach.clip(*_RADII), 0.95))
    border = int(radius) + 3
    empty = np.pad(pixels.spread(pixels.counts, FINE) == 0, border, constant_values=True)
    distance = distance_transform_edt(empty)
    gaps, _ = label(distance > radius)
    real = np.union1d(gaps[distance > _HOLE * radius], gaps[:1, 0])  # with all that lies around the region
    depth = distance_transform_edt(~np.isin(gaps, real))
    depth = np.maximum(depth, gaussian_filter(depth, radius / 3) + radius / 12)  # this fills the arcs between points
    field = gaussian_filter(depth, 0.8)[border:-border, border:-border] - radius + _CLEARANCE
    return Area(pixels, np.where(pixels.counts, field.clip(min=_CLEARANCE), field)), 2 * _HOLE * radius / FINE


def _within_points(pixels: Pixels, field: Floats) -> Area:
    """Cells and smoothing may reach beyond a hard bound. The region ends at the outermost valid points."""
    middles, inside = (np.arange(FINE) + 0.5) / FINE, []
    for name, scale in zip(pixels.plane, pixels.scales, strict=True):
        low, high = (-1, 2) if scale.steps else np.nan_to_num(scale.share(np.array(pixels.survey.ends[name])), nan=-1)
        inside.append(np.minimum(middles - low, high - middles) * FINE + 0.5)
    return Area(pixels, np.minimum(field, np.minimum.outer(*inside)))


def confidence_regions(pixels: Pixels) -> tuple[dict[str, Area], Bools | None]:
    """The profile likelihood's regions by level, and the pixels in or beside them that have not converged.

    The latter is None if no sampler profiled this plane. The least chi2 of each cell's points then stands in.
    """
    from scipy.ndimage import gaussian_filter, label

    if not (best := pixels.survey.best):
        raise InputError(f"{pixels.survey.scan.name} has no valid point with a {CHI2_TOTAL}. That needs a [likelihood]")
    if profiled := pixels.cells is not None and np.isfinite(pixels.cells["chi2"]).any():
        assert pixels.cells is not None
        chi2, size = np.append(pixels.cells["chi2"], np.nan)[pixels.rows], pixels.cell_size
    else:
        least = pixels.gather(np.fmin, [CHI2_TOTAL], lambda block: block[CHI2_TOTAL])
        chi2 = pixels.spread(least, _PROFILE_SIDE, np.fmin)
        size = np.array([0 if scale.steps else FINE / _PROFILE_SIDE for scale in pixels.scales])

    def blurred(grid: Floats) -> Floats:
        return gaussian_filter(grid, 0.5 * size, mode="nearest")

    # The root of Delta chi2 is nearly linear across a contour, so that smoothing does not move the contour.
    known = np.isfinite(chi2)
    sigmas = np.sqrt(np.where(known, chi2 - best[CHI2_TOTAL], 0).clip(0))
    support = blurred(known.astype(float))
    regions = {}
    for name, probability in LEVELS.items():
        raw = np.where(known, np.sqrt(-2 * np.log1p(-probability)) - sigmas, 0).clip(-1, 1)
        field = np.minimum(blurred(raw) / support.clip(1e-9), support - 0.5)
        parts, _ = label(raw > 0)
        lost = (parts > 0) & ~np.isin(parts, parts[field > 0])  # a mode of a cell or two is kept as it is
        regions[name] = _within_points(pixels, np.where(lost, raw, field))
    return regions, pixels.state("open") & pixels.beside(regions["95"].field > 0) if profiled else None


def credible_regions(pixels: Pixels) -> dict[str, Area]:
    """The regions of highest density that hold each level's share of the sample's weight.

    The density is smoothed by the Gaussian kernel with which each half of the sample best predicts the other.
    """
    from scipy.ndimage import gaussian_filter

    survey = pixels.survey
    x, y = (scale.bins(survey.sample[name], FINE) for name, scale in zip(pixels.plane, pixels.scales, strict=True))
    shown = (x | y) >= 0
    # Long stretches go into each half, because neighbours in the sample are often neighbours in a chain.
    half = np.arange(len(x)) * 16 // max(len(x), 1) % 2
    index = ((half * FINE + x) * FINE + y)[shown]
    halves: Any = np.bincount(index, survey.weights[shown], 2 * FINE**2).reshape(2, FINE, FINE)
    weights, modes = halves.sum(axis=0), ["wrap" if scale.periodic else "reflect" for scale in pixels.scales]
    if not weights.any():
        return dict.fromkeys(LEVELS, Area(pixels, weights - 1))
    smooth = np.array([not scale.steps for scale in pixels.scales])
    one, other = (pixels.coarse(each, FINE // 4) for each in halves)

    def score(width: float) -> float:
        guesses = (gaussian_filter(each, smooth * width / 4, mode=modes) / (each.sum() or 1) for each in (one, other))
        return sum((each * np.log(guess + 1e-6)).sum() for each, guess in zip((other, one), guesses, strict=True))

    density = gaussian_filter(pixels.spread(weights, FINE), smooth * _SMOOTHER * max(_WIDTHS, key=score), mode=modes)
    filled = np.flatnonzero(weights)
    order = filled[np.argsort(-density.flat[filled])]
    inside = (
        weights.flat[order].cumsum()
        / survey.weights[np.isfinite([survey.sample[n] for n in pixels.plane]).all(axis=0)].sum()
    )
    lowest = {name: density.flat[order[min(inside.searchsorted(p), len(order) - 1)]] for name, p in LEVELS.items()}
    return {name: _within_points(pixels, density / level - 1 + 1e-9) for name, level in lowest.items()}
