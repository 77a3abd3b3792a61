"""Efficiency, loss and coverage against evaluations."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from bsmscout.figures.style import COLUMN_WIDTH, PAGE_WIDTH, pen
from bsmscout.figures.survey import Survey
from bsmscout.manifest.planes import Plane
from bsmscout.metrics import Band, rolling
from bsmscout.metrics.cells import Cells, names_of
from bsmscout.plugin import Ints, as_floats
from bsmscout.report.contents import Contents
from bsmscout.report.gallery import Gallery, Picture, canvas, grid, legend

_STEPS = 200


def _along_evaluations(axes: Axes, label: str) -> None:
    axes.set(xlabel=label, xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.locator_params("x", nbins=5, integer=True)


def _band(axes: Axes, band: Band, place: int) -> None:
    axes.plot(band.evaluations, band.mean, marker="o" if len(band.mean) < 3 else "", **pen(place))
    axes.fill_between(band.evaluations, band.low, band.high, color=pen(place)["color"], alpha=0.25, linewidth=0)


def draw_search(study: Contents, gallery: Gallery) -> Iterator[Picture]:
    longest = max(survey.summary["evaluations"] // survey.summary["runs"] for survey in study.surveys)
    if not longest:
        return
    # Wide enough that no evaluation falls between two windows, and wider where few runs leave the mean noisy.
    windows = min(_STEPS, 40 + 2 * min(survey.summary["runs"] for survey in study.surveys))
    window = max(50, -(-longest // windows))
    curves = [rolling(survey.scan, window, _STEPS) for survey in study.surveys]
    figure = canvas(PAGE_WIDTH, 2.5)
    for axes, name in zip(figure.subplots(1, 2), ("efficiency", "loss"), strict=True):
        for place, curve in enumerate(curves):
            _band(axes, curve[name], place)
        _along_evaluations(axes, "evaluations of each run")
        means = np.concatenate([curve[name].mean for curve in curves])
        positive = means[means > 0]
        if name == "loss" and len(positive) and positive.max() > 30 * positive.min():
            axes.set(yscale="log", ylim=(positive.min() / 2, positive.max() * 2))
        else:
            axes.set(ylim=(0, None if len(positive) else 1))
        axes.set(ylabel="mean loss" if name == "loss" else name)
    legend(figure, [survey.name for survey in study.surveys])
    caption = f"The share of valid points and the mean loss over the last {window:,} evaluations."
    if any(survey.summary["runs"] > 1 for survey in study.surveys):
        caption += " Lines are means over runs, and bands their 95% bootstrap intervals."
    else:
        caption += " One run gives no interval: set run.runs for 95% bands."
    yield gallery.add(figure, "search", caption)


def arrivals(study: Contents, survey: Survey) -> Mapping[Plane, Ints]:
    """As `metrics.coverage`, but on the axes of the figures, which all scans share."""
    planes = [plane for plane in study.planes if set(plane) <= set(survey.ends)]
    cells = Cells(planes, dict.fromkeys(names_of(planes), (0.0, 1.0)))
    for block in survey.scan.blocks(["point", "run", *cells.ends], status="valid") if planes else ():
        scales = {name: study.scale(name) for name in cells.ends}
        cells.add(block | {name: scale.share(scale.place(as_floats(block[name]))) for name, scale in scales.items()})
    return {plane: cells.arrivals(plane) for plane in planes}


def draw_coverage(study: Contents, gallery: Gallery, covered: list[Mapping[Plane, Ints]]) -> Iterator[Picture]:
    planes = [plane for plane in study.planes if any(len(each.get(plane, ())) for each in covered)]
    if not planes:
        return
    titles = [", ".join(study.scale(name).label.split(" [")[0] for name in plane) for plane in planes]
    alone = len(study.surveys) == 1  # then one panel holds all planes
    rows, columns = grid(1 if alone else len(planes))
    figure = canvas(COLUMN_WIDTH if len(planes) == 1 else PAGE_WIDTH, 2.6 if alone else 0.6 + 1.6 * rows)
    for index in range(1 if alone else len(planes)):
        axes = figure.add_subplot(rows, columns, index + 1)
        curves = (
            [(0, plane) for plane in planes] if alone else [(s, planes[index]) for s, _ in study.having(*planes[index])]
        )
        for line, (scan, plane) in enumerate(curves):
            evaluations = np.unique(np.linspace(0, study.surveys[scan].summary["evaluations"], _STEPS).round())
            cells = np.searchsorted(covered[scan][plane], evaluations, side="right")
            axes.plot(evaluations, cells, **pen(line if alone else scan))
        _along_evaluations(axes, "evaluations")
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        axes.locator_params("y", nbins=4, integer=True)
        axes.set(ylabel="" if index % columns else "occupied cells", ylim=(0, None))
        if alone and len(planes) > 1:
            figure.legend(axes.lines, titles, loc="outside right upper", ncols=-(-len(planes) // 12))
        else:
            axes.set_title(titles[index])
    legend(figure, [survey.name for survey in study.surveys])
    caption = (
        "Cells of a 100 by 100 grid that hold a valid point of any run. A curve that still rises means more to find."
        " The grid is that of each plane as drawn above, so the sampler and summary.json may have other counts."
    )
    yield gallery.add(figure, "coverage", caption)
