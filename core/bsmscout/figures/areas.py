"""Drawing regions: an outline, an exclusion plot, or the contours of a fit or a posterior. Each gives its caption."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from bsmscout.errors import InputError
from bsmscout.figures.labels import literal, percent
from bsmscout.figures.pixels import FINE, Pixels
from bsmscout.figures.points import draw_points
from bsmscout.figures.regions import Area, allowed_region, confidence_regions, credible_regions, rounded, without_gaps
from bsmscout.figures.style import OPEN
from bsmscout.plugin import Bools
from bsmscout.reader import Block

# Pale colours that differ in lightness too. Blue belongs to the allowed region.
_EXCLUDED = ("#F3E5A4", "#F2BFC9", "#A9DBC8", "#CDBFE3", "#F6C9A3", "#C5D17E", "#CDBDA6")
_OTHERS, _BOX = "#b4b4b4", "#e4e4e4"


def fill(axes: Axes, region: Area, **style: Any) -> None:
    """One path in the axes' own coordinates, so that it is sharp in a PDF file. An empty region draws nothing."""
    if loops := region.loops:
        path = Path.make_compound_path(*(Path(loop, closed=True) for loop in loops))
        axes.add_artist(PathPatch(path, joinstyle="round", **{"linewidth": 0, **style}))


def _area(axes: Axes, region: Area, strength: float, style: dict[str, Any]) -> None:
    """A face in a paler tint of the colour, and an edge that later faces do not hide. The user's options come last."""
    colour, own = style["color"], {key: value for key, value in style.items() if key != "color"}
    tint = 1 - strength * (1 - np.array(to_rgb(colour)))
    options = {"edgecolor": colour, "facecolor": (*tint, 0.9), "linewidth": 0.9, **own}
    fill(axes, region, **options)
    fill(axes, region, **options | {"facecolor": "none", "label": None, "zorder": options.get("zorder", 1) + 0.05})


def draw_outline(axes: Axes, pixels: Pixels, style: dict[str, Any]) -> str:
    region, gap = allowed_region(pixels)
    _area(axes, region, 0.35, style)
    return f"The outline holds every valid point, and may close gaps narrower than {percent(round(gap, 2))} of an axis."


def _draw_excluded(axes: Axes, pixels: Pixels, cells: Block, blocked: Bools) -> None:
    """Each `blocked` row of the cells in the colour of its first constraint."""
    first = np.array([str(names).partition(", ")[0] for names in cells["blocked_by"]])
    areas = np.bincount(pixels.rows.ravel() + 1, minlength=len(first) + 1)[1:] * blocked
    names = sorted(set(first[areas > 0].tolist()), key=lambda name: (-areas[first == name].sum(), name))
    names = names[: len(_EXCLUDED)]
    # A constraint keeps its colour from plane to plane, as far as the colours go.
    order, free = list(pixels.survey.summary["constraints"]), list(_EXCLUDED)
    for name in sorted(names, key=lambda name: order.index(name) if name in order else len(order)):
        usual = _EXCLUDED[order.index(name) % len(_EXCLUDED)] if name in order else ""
        free.remove(colour := usual if usual in free else free[0])
        region = rounded(pixels, pixels.where(blocked & (first == name)))
        fill(axes, region, color=colour, label=literal(name), linewidth=0.6)
    fill(axes, rounded(pixels, pixels.where(blocked & ~np.isin(first, names))), color=_OTHERS, label="other bounds")


def _draw_edge(axes: Axes, region: Area, doubtful: Bools, colour: Any) -> bool:
    """A solid line where the region is held, and a dashed one beside `doubtful` pixels. True if there is the latter."""
    if not region.loops:
        return False
    corners = np.concatenate([np.vstack([loop, [np.nan, np.nan]]) for loop in region.loops]).T
    shares = [np.nan_to_num(scale.share(side)) for scale, side in zip(region.pixels.scales, corners, strict=True)]
    x, y = (np.array(shares) * FINE).astype(np.int64).clip(0, FINE - 1)
    is_open = doubtful[x, y] & np.isfinite(corners[0])
    held = ~is_open | ~np.roll(is_open, 1)  # one corner further, so that the two lines meet
    axes.plot(*np.where(held, corners, np.nan), color=colour, linewidth=0.7, zorder=1.3)
    if is_open.any():
        axes.plot(*np.where(is_open, corners, np.nan), color=OPEN, linewidth=1, dashes=(2.5, 1.2), label="open edge")
    return bool(is_open.any())


def draw_exclusion(axes: Axes, pixels: Pixels, style: dict[str, Any]) -> str:
    """Only the sampler's own verdict makes a cell excluded, and never one that holds a valid point."""
    if (cells := pixels.cells) is None:
        whole = "is for the whole scan, and takes no `where`"
        cause = whole if pixels.survey.scan.condition else "needs a plane that the sampler mapped"
        raise InputError(f"an exclusion plot {cause}. Draw {', '.join(pixels.plane)} as 'points' or as an 'outline'")
    # The verdicts are from the scan's last stop, and a live scan has found more points since.
    reached = np.isin(np.arange(len(cells["state"])), pixels.rows[pixels.counts > 0])
    unmapped = (pixels.rows < 0) & (pixels.spread(pixels.counts * (pixels.rows < 0), FINE // 4) > 0)
    allowed = pixels.where(reached | (cells["state"] == "allowed")) | unmapped
    blocked, box = ((cells["state"] == state) & ~reached for state in ("blocked", "box"))
    judged = pixels.where(blocked | box)
    # Small gaps with no verdict are shown paler. An edge around each of them would hide the region's own.
    spanned = without_gaps(pixels, allowed) & ~judged

    _area(axes, rounded(pixels, allowed), 0.65, {"label": "allowed", "zorder": 1.2, "linewidth": 0, **style})
    region = rounded(pixels, spanned)
    if (spanned & ~allowed).any():
        _area(axes, region, 0.25, {"color": style["color"], "label": "no point yet", "zorder": 1.1, "linewidth": 0})
    if pixels.few:  # the cells of a small scan say more than its points show
        draw_points(axes, pixels, {"color": "#0b2a3d", "s": 1, "alpha": 0.6, "zorder": 1.3})
    _draw_excluded(axes, pixels, cells, blocked)
    fill(axes, rounded(pixels, pixels.where(box)), color=_BOX, label="beyond the box")
    doubtful = pixels.beside(pixels.beside(spanned) & ~spanned & ~judged)
    caption = "An empty cell has the colour of the constraint that stopped all attempts. White cells have no verdict."
    return caption + " The region may go on beyond an open edge." * _draw_edge(axes, region, doubtful, style["color"])


def draw_contours(axes: Axes, pixels: Pixels, style: dict[str, Any]) -> str:
    survey, label = pixels.survey, style.get("label")
    regions, unconverged = (credible_regions(pixels), None) if survey.is_posterior else confidence_regions(pixels)
    rough = unconverged is None and not survey.is_posterior
    for level, strength in (("68", 0.75), ("95", 0.3)):
        own = {"label": literal(f"{level}%") if label is None else label if level == "68" else None}
        below = {"zorder": 1 - (level == "95") / 100, "linestyle": "--" if rough else "-"}
        _area(axes, regions[level], strength, below | style | own)
    if survey.is_posterior:
        return "The regions of highest posterior density that hold 68% and 95% of the weight."
    x, y = (scale.place(np.array([survey.best[name]])) for name, scale in zip(pixels.plane, pixels.scales, strict=True))
    marker: dict[str, Any] = {"markersize": 8, "color": "white", "markeredgecolor": "black", "markeredgewidth": 0.5}
    axes.plot(x, y, "*", label="best fit", zorder=3, **marker)
    caption = "Profile likelihood at Δχ² = 2.30 and 6.18: 68% and 95% CL if Wilks' theorem holds."
    if unconverged is None:
        axes.plot([], [], "--", color="black", linewidth=0.9, label="not profiled")
        return f"{caption} This plane was not profiled: the regions come from the stored points, and may be too small."
    fill(
        axes,
        rounded(pixels, unconverged),
        fill=False,
        hatch="////",
        edgecolor=OPEN,
        label="not converged",
        zorder=1.5,
    )
    return caption + " In hatched cells the true χ² may be lower." * bool(unconverged.any())
