"""Histograms of the valid points."""

from collections.abc import Iterator

import numpy as np

from bsmscout.figures.curves import bin_count, histogram
from bsmscout.figures.plot import draw_column
from bsmscout.figures.style import PAGE_WIDTH, pen
from bsmscout.figures.survey import Survey
from bsmscout.metrics.cells import names_of
from bsmscout.report.contents import Contents
from bsmscout.report.gallery import Gallery, Picture, canvas, grid, legend

_PANELS = 32


def sketch(study: Contents, survey: Survey, name: str) -> str:
    """A small histogram, as an SVG path in a box of 96 by 20. A bin that is not empty stays visible."""
    if not survey.varies(name) or name in survey.texts:
        return ""
    shares = histogram(survey, name, study.scale(name), 24)
    heights = np.where(shares, 1 + np.round(19 * shares / (shares.max() or 1)), 0)
    return "M0 20" + "".join(f"V{20 - height:.0f}h{96 / len(shares):.3g}" for height in heights) + "V20z"


def draw_distributions(study: Contents, gallery: Gallery) -> Iterator[Picture]:
    """The parameters, the planes' columns and, where there is room, the constrained ones. A fit has none."""
    wanted = [*study.parameters, *names_of(study.planes), *(study.bounds if len(study.bounds) <= 8 else ())]
    names = [name for name in dict.fromkeys(wanted) if any(survey.varies(name) for survey in study.surveys)]
    names = [name for name in names if len(study.texts(name)) <= _PANELS]
    if not (shown := names[:_PANELS]) or all(survey.summary.get("fit") for survey in study.surveys):
        return
    rows, columns = grid(len(shown))
    figure = canvas(min(PAGE_WIDTH, 1 + 2.4 * columns), 0.4 + 1.45 * rows)
    bins = min(bin_count(survey) for survey in study.surveys if survey.valid)
    for panel, name in enumerate(shown):
        axes = figure.add_subplot(rows, columns, panel + 1)
        for place, _ in study.having(name):
            draw_column(axes, study, place, name, "histogram", pen(place), bins)
        axes.yaxis.set_visible(False)
        axes.spines[["left", "top", "right"]].set_visible(False)
    legend(figure, [survey.name for survey in study.surveys])
    sizes = " / ".join(f"{len(survey.weights):,}" for survey in study.surveys)
    caption = f"The share of valid points in each bin, from {sizes} of them."
    if len(names) > len(shown):
        caption += f" The table of ranges shows the other {len(names) - len(shown)} columns."
    yield gallery.add(figure, "distributions", caption)
