"""Histograms of the valid points."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from bsmscout.metrics.cells import names_of
from bsmscout.report.gallery import PAGE_WIDTH, Gallery, Picture, canvas, grid, legend, pen
from bsmscout.report.study import Study
from bsmscout.report.survey import Survey

_PANELS = 32


def outline(study: Study, survey: Survey, name: str) -> str:
    """A small histogram, as an SVG path in a box of 96 by 20. A bin that is not empty stays visible."""
    if not survey.varies(name):
        return ""
    shares = study.histogram(survey, name, 24)
    heights = np.where(shares, 1 + np.round(19 * shares / (shares.max() or 1)), 0)
    return "M0 20" + "".join(f"V{20 - height:.0f}h4" for height in heights) + "V20z"


def draw_distributions(study: Study, gallery: Gallery) -> Iterator[Picture]:
    """The parameters, the planes' columns and, where there is room, the constrained ones."""
    wanted = [*study.parameters, *names_of(study.planes), *(study.bounds if len(study.bounds) <= 8 else ())]
    names = [name for name in dict.fromkeys(wanted) if any(survey.varies(name) for survey in study.surveys)]
    if not (shown := names[:_PANELS]):
        return
    rows, columns = grid(len(shown))
    figure = canvas(min(PAGE_WIDTH, 1 + 2.4 * columns), 0.4 + 1.45 * rows)
    for place, name in enumerate(shown):
        axes, scale = figure.add_subplot(rows, columns, place + 1), study.scale(name)
        scale.apply(axes, "x")
        edges = scale.values(np.linspace(0, 1, study.bins + 1))
        for scan, survey in study.having(name):
            if survey.valid:
                shares = study.histogram(survey, name, study.bins)
                axes.stairs(shares, edges, fill=True, color=pen(scan)["color"], alpha=0.25 / len(study.surveys), lw=0)
                axes.stairs(shares, edges, linewidth=1, **pen(scan))
        axes.set_ylim(bottom=0)
        axes.yaxis.set_visible(False)
        if scale.kind == "linear":
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], min_n_ticks=2))
        axes.spines[["left", "top", "right"]].set_visible(False)
    legend(figure, [survey.name for survey in study.surveys])
    sizes = " / ".join(f"{len(survey.weights):,}" for survey in study.surveys)
    caption = f"The share of valid points in each bin, from {sizes} of them."
    if len(names) > len(shown):
        caption += f" The table of ranges shows the other {len(names) - len(shown)} columns."
    yield gallery.add(figure, "distributions", caption)
