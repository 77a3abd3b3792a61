"""The report's figure of each plane."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from bsmscout.figures.colouring import Colouring
from bsmscout.figures.labels import literal
from bsmscout.figures.pixels import cells_of
from bsmscout.figures.plot import draw_plane, pixels_for, usual_kind
from bsmscout.figures.points import colour_bar
from bsmscout.figures.style import COLOURS, COLUMN_WIDTH, PAGE_WIDTH, legend_above, pen
from bsmscout.manifest.planes import Plane
from bsmscout.report.contents import Contents
from bsmscout.report.gallery import Gallery, Picture, canvas, grid

_LEGEND_ROW = 0.17
"""The height of one row of a legend, in inches."""


def _alone(study: Contents, plane: Plane, kind: str, colouring: Colouring | None) -> tuple[Figure, list[str]]:
    axes = (figure := canvas(COLUMN_WIDTH, 2.8)).add_subplot()
    caption = draw_plane(axes, pixels_for(study, 0, plane, kind), kind, {"color": COLOURS[0]}, colouring)
    figure.set_figheight(2.8 + _LEGEND_ROW * legend_above(axes))
    return figure, [caption]


def _compared(study: Contents, plane: Plane, kind: str, colouring: Colouring | None) -> tuple[Figure, list[str]]:
    """A panel for each scan, after one with the outlines of all of them."""
    places = [place for place, _ in study.having(*plane)]
    count = len(places) + (colouring is None)
    rows, columns = grid(count)
    figure = canvas(PAGE_WIDTH, 0.55 + rows * min(6.3 / columns + 0.2, 2.7))
    panels, captions = [figure.add_subplot(rows, columns, place + 1) for place in range(count)], []
    for axes, place in zip(panels[-len(places) :], places, strict=True):
        pixels, style = pixels_for(study, place, plane, kind), {"color": pen(place)["color"]}
        captions.append(draw_plane(axes, pixels, kind, style, colouring, place, alone=False))
        legend_above(axes, literal(pixels.survey.name))
        if colouring is None:
            draw_plane(
                panels[0],
                pixels,
                kind if kind == "contours" else "outline",
                {**pen(place), "facecolor": "none"},
                alone=False,
            )
            panels[0].set_title("overlaid")
    for place, axes in enumerate(panels):
        if place % columns:
            axes.set(ylabel="")
            axes.tick_params("y", which="both", labelleft=False)
    if colouring and colouring.scale:
        colour_bar(panels, colouring, of_cells=True)
    return figure, captions


def draw_planes(
    study: Contents, gallery: Gallery, colouring: Colouring | None = None, kind: str | None = None
) -> Iterator[Picture]:
    for plane in study.planes:
        surveys = [survey for _, survey in study.having(*plane)]
        if not any(survey.valid or cells_of(survey, *plane) for survey in surveys):
            continue
        usual = {usual_kind(survey, plane) for survey in surveys}
        alone = len(study.surveys) == 1
        own = kind or (usual.pop() if not colouring and (alone or usual == {"contours"}) else "points")
        figure, captions = (_alone if alone else _compared)(study, plane, own, colouring)
        name = "-".join(["plane", *plane, *([colouring.column] if colouring else [])])
        yield gallery.add(
            figure, name, " ".join([f"{plane[1]} against {plane[0]}.", *filter(None, dict.fromkeys(captions))])
        )
