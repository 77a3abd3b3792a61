"""One figure of one scan."""

import logging
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like

from bsmscout.errors import InputError, suggest
from bsmscout.figures.areas import draw_contours, draw_exclusion, draw_outline
from bsmscout.figures.colouring import Colouring, colouring
from bsmscout.figures.curves import draw_histogram, draw_profile
from bsmscout.figures.limits import draw_limits
from bsmscout.figures.pixels import Pixels, cells_of
from bsmscout.figures.points import draw_coloured, draw_points
from bsmscout.figures.regions import allowed_region, confidence_regions, credible_regions
from bsmscout.figures.study import Study
from bsmscout.figures.style import COLOURS, legend_above
from bsmscout.figures.survey import Survey
from bsmscout.figures.ticks import apply
from bsmscout.manifest.planes import Plane
from bsmscout.reader import Scan
from bsmscout.wording import counted

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("bsmscout")

_AREAS = {"outline": draw_outline, "exclusion": draw_exclusion, "contours": draw_contours}
PLANE_KINDS = ("points", *_AREAS)
COLUMN_KINDS = ("histogram", "profile")


def check_kind(kind: str | None, kinds: tuple[str, ...], coloured: bool = False) -> None:
    if kind is not None and kind not in kinds:
        what = "a plane" if kinds is PLANE_KINDS else "one column"
        raise InputError(f"'{kind}' is no kind of figure for {what}. {suggest(str(kind), kinds)}")
    if coloured and (kind not in (None, "points") or kinds is COLUMN_KINDS):
        raise InputError("only the 'points' of a plane can be coloured by a column")


def usual_kind(survey: Survey, plane: Plane) -> str:
    """The kind of figure that says most about this scan in this plane."""
    if survey.is_posterior or (survey.summary.get("fit") and survey.best):
        return "contours"
    return "points" if cells_of(survey, *plane) is None else "exclusion"


def pixels_for(study: Study, place: int, plane: Plane, kind: str) -> Pixels:
    return Pixels(study.surveys[place], plane, [study.scale(name, kind) for name in plane])


def draw_plane(
    axes: Axes,
    pixels: Pixels,
    kind: str,
    style: dict[str, Any],
    colours: Colouring | None = None,
    place: int = 0,
    alone: bool = True,
) -> str:
    """Gives the caption. A panel that is not `alone` has no colour bar of its own."""
    apply(pixels.scales[0], axes, "x")
    apply(pixels.scales[1], axes, "y")
    if colours:
        caption = draw_coloured(axes, pixels, colours, place, style, bar=alone)
    elif kind == "points":
        caption = draw_points(axes, pixels, style, density=alone and style == {"color": COLOURS[0]})
    else:
        caption = _AREAS[kind](axes, pixels, style)
    draw_limits(axes, pixels.survey.scan, pixels.plane)
    if kind != "contours" and pixels.hidden:
        caption += f" Beyond the axes or without a value: {counted(pixels.hidden, 'valid point')}."
    return caption.strip()


def draw_column(
    axes: Axes, study: Study, place: int, name: str, kind: str, style: dict[str, Any], bins: int = 0
) -> str:
    """Gives the caption."""
    survey = study.surveys[place]
    apply(scale := study.scale(name, "contours" if survey.is_posterior else kind), axes, "x")
    if kind == "profile":
        return draw_profile(axes, survey, name, scale, style)
    return draw_histogram(axes, survey, name, scale, style, bins)


def plot(
    scan: Scan,
    x: str,
    y: str | None = None,
    *,
    ax: Axes | None = None,
    kind: str | None = None,
    where: str | None = None,
    colour: Any = None,
    legend: bool = True,
    **style: Any,
) -> Axes:
    """As `Result.plot`."""
    # Under either spelling, a name of both a column and a colour, such as "r", means what that spelling's users expect.
    if "color" in style and not is_color_like(style["color"]):
        colour = style.pop("color")
    elif colour is not None and colour not in scan.columns and is_color_like(colour):
        style["color"], colour = colour, None
    check_kind(kind, COLUMN_KINDS if y is None else PLANE_KINDS, colour is not None)
    survey = Survey(scan.select(where), [x] if y is None else [x, y])
    if not survey.valid:
        log.warning("%s has no valid point%s to draw.", scan.name, f" with {where}" if where else "")
    study = Study([survey])
    colours = None if colour is None else colouring(study, str(colour))
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(4.4, 3.7), layout="constrained")[1]
    drawn = getattr(ax, "bsmscout_plots", 0)
    style.setdefault("color", COLOURS[drawn % len(COLOURS)])
    if y is None:
        kind = kind or ("profile" if survey.summary.get("fit") and survey.best else "histogram")
        draw_column(ax, study, 0, x, kind, style, style.pop("bins", 0))
    else:
        kind = kind or ("points" if colours else usual_kind(survey, (x, y)))
        draw_plane(ax, pixels_for(study, 0, (x, y), kind), kind, style, colours)
    ax.bsmscout_plots = drawn + 1  # type: ignore[attr-defined]
    if legend:
        legend_above(ax)
    return ax


def outline(scan: Scan, x: str, y: str, *, kind: str | None = None, where: str | None = None) -> "pd.DataFrame":
    """As `Result.outline`."""
    import pandas as pd

    if kind not in (None, "outline", "contours"):
        raise InputError(f"the lines of a table are of the kind 'outline' or 'contours', not {kind!r}")
    survey = Survey(scan.select(where), [x, y])
    kind = kind or ("contours" if usual_kind(survey, (x, y)) == "contours" else "outline")
    pixels = pixels_for(Study([survey]), 0, (x, y), kind)
    if kind == "outline":
        regions = {"allowed": allowed_region(pixels)[0]}
    else:
        regions = credible_regions(pixels) if survey.is_posterior else confidence_regions(pixels)[0]
    if x == y or {x, y} & {"level", "loop", "hole"}:
        raise InputError("the table has the columns level, loop and hole, and two others. Write a name as (level)")
    loops = [(level, loop) for level, region in regions.items() for loop in region.loops]
    sizes, corners = [len(loop) for _, loop in loops], np.concatenate([np.empty((0, 2)), *(loop for _, loop in loops)])
    shares = ([scale.share(side) for scale, side in zip(pixels.scales, loop.T, strict=True)] for _, loop in loops)
    holes = [np.diff(across) @ (up[1:] + up[:-1]) > 0 for across, up in shares]  # the shoelace formula: clockwise
    return pd.DataFrame(
        {
            "level": np.repeat([level for level, _ in loops], sizes).astype(str),
            "loop": np.repeat(np.arange(len(loops)), sizes),
            "hole": np.repeat(holes, sizes).astype(bool),
            x: corners[:, 0],
            y: corners[:, 1],
        }
    )
