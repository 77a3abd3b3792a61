"""A posterior: its corner plot and its credible intervals."""

from collections.abc import Iterator

import numpy as np

from bsmscout.figures.labels import digits_for, number, percent, shown
from bsmscout.figures.plot import draw_column, draw_plane, pixels_for
from bsmscout.figures.regions import LEVELS
from bsmscout.figures.style import PAGE_WIDTH, pen
from bsmscout.figures.survey import Survey
from bsmscout.metrics.cells import names_of
from bsmscout.report.contents import Contents
from bsmscout.report.gallery import Gallery, Picture, canvas, legend

_CORNER = 7
"""More columns than this would make panels of less than an inch."""
_LISTED = 8


def draw_corner(study: Contents, gallery: Gallery) -> Iterator[Picture]:
    """The columns of the named planes, then the parameters, with the nuisance parameters last."""
    places = [place for place, survey in enumerate(study.surveys) if survey.is_posterior]
    parameters = sorted(study.parameters, key=lambda name: study.axes[name].normal is not None)
    wanted = dict.fromkeys([*(names_of(study.planes) if study.named else ()), *parameters])
    names = [name for name in wanted if all(study.surveys[place].varies(name) for place in places)]
    if not places or not (size := min(len(names), _CORNER)):
        return
    figure = canvas(inches := min(PAGE_WIDTH, 1.6 + 1.25 * size), inches)
    figure.set_layout_engine("constrained", w_pad=0.01, h_pad=0.01, wspace=0, hspace=0)
    for row, y in enumerate(names[:size]):
        for column, x in enumerate(names[: row + 1]):
            axes = figure.add_subplot(size, size, row * size + column + 1)
            for place in places:
                style = {"color": pen(place)["color"]}
                if row == column:
                    draw_column(axes, study, place, x, "histogram", style)
                else:
                    draw_plane(
                        axes, pixels_for(study, place, (x, y), "contours"), "contours", style | {"linewidth": 0.5}
                    )
            axes.tick_params(labelsize=7 if size > 4 else 9, labelbottom=row == size - 1, labelleft=column == 0)
            axes.tick_params("x", labelrotation=45 if size > 4 else 0)
            axes.set(xlabel=axes.get_xlabel() * (row == size - 1), ylabel=axes.get_ylabel() * (column == 0))
            axes.yaxis.set_visible(row != column)
            axes.xaxis.offsetText.set_visible(row == size - 1)
            axes.yaxis.offsetText.set_visible(column == 0)
    figure.align_labels()
    legend(figure, [survey.name for survey in study.surveys])
    caption = "Marginal posteriors, with the regions of highest density that hold 68% and 95% of the weight."
    yield gallery.add(
        figure,
        "corner",
        caption + f" It shows {size} of {len(names)} columns; choose others with --plane." * (len(names) > size),
    )


def marginal(survey: Survey, name: str) -> list[str]:
    """The median and the central 68% and 95% intervals; or for a discrete column, one text with its probabilities."""
    axis, values = survey.axes[name], survey.sample[name]
    known = np.isfinite(values)
    values, weights = values[known], survey.weights[known]
    if not len(values):
        return [number(None)]
    if axis.kind == "text" or axis.choices or 0 < axis.steps <= _LISTED:
        codes, places = np.unique(values, return_inverse=True)
        shares = np.bincount(places, weights) / survey.weights.sum()
        return [", ".join(f"{shown(axis, codes[k])}: {percent(shares[k])}" for k in np.argsort(-shares)[:_LISTED])]
    if axis.periodic and axis.range:  # the circle is cut opposite to the mean direction
        low, period = axis.range[0], axis.range[1] - axis.range[0]
        turns = np.angle(weights @ np.exp(2j * np.pi * (values - low) / period)) / (2 * np.pi) % 1
        start = low + (turns - 0.5) * period
        values = start + (values - start) % period
    shares = [0.5, *(0.5 + side * p / 2 for p in LEVELS.values() for side in (-1, 1))]
    median, *ends = np.quantile(values, shares, weights=weights, method="inverted_cdf").tolist()
    texts = [shown(axis, value, digits_for(*ends[:2])) for value in (median, *ends)]
    return [texts[0], " to ".join(texts[1:3]), " to ".join(texts[3:])]
