"""A fit: its pulls, its Delta chi2 curves and its intervals."""

from collections.abc import Iterator

import numpy as np

from bsmscout.figures.labels import digits_for, literal, shown, span
from bsmscout.figures.plot import draw_column
from bsmscout.figures.style import COLOURS, COLUMN_WIDTH, PAGE_WIDTH, pen
from bsmscout.figures.survey import Survey
from bsmscout.report.contents import Contents
from bsmscout.report.gallery import Gallery, Picture, canvas, grid, legend
from bsmscout.report.ranges import RangeEnd, Stretch, held

_PULLS, _PANELS = 40, 24


def draw_pulls(study: Contents, gallery: Gallery) -> Iterator[Picture]:
    fits = {place: s.summary["fit"]["pulls"] for place, s in enumerate(study.surveys) if s.summary.get("fit")}
    names = list(dict.fromkeys(name for pulls in fits.values() for name in pulls))
    sizes = {name: max(abs(pulls.get(name) or 0) for pulls in fits.values()) for name in names}
    largest = set(sorted(names, key=lambda name: -sizes[name])[:_PULLS])
    if not (drawn := [name for name in names if name in largest]):
        return
    axes = (figure := canvas(COLUMN_WIDTH, 0.7 + len(drawn) * max(0.17, 0.08 * len(fits)))).add_subplot()
    for size, colour in ((2, "#f2f4f6"), (1, "#e1e6eb")):
        axes.axvspan(-size, size, color=colour, linewidth=0)
    for rank, (place, pulls) in enumerate(fits.items()):
        rows = np.arange(len(drawn)) + 0.7 * ((rank + 0.5) / len(fits) - 0.5)
        axes.barh(rows, [pulls.get(name) or 0 for name in drawn], 0.7 / len(fits), color=COLOURS[place % len(COLOURS)])
    axes.axvline(0, color="black", linewidth=0.5)
    axes.set_yticks(range(len(drawn)), map(literal, drawn))
    reach = max(3, 1.05 * max(sizes.values()))
    axes.set(ylim=(len(drawn) - 0.4, -0.6), xlim=(-reach, reach), xlabel=r"pull at the best fit [$\sigma$]")
    axes.tick_params("y", length=0)
    legend(figure, [survey.name for survey in study.surveys])
    more = f" These are the largest {len(drawn)} of {len(names)}." if len(names) > len(drawn) else ""
    yield gallery.add(figure, "pulls", f"A positive pull is a prediction above its measurement.{more}")


def draw_profiles(study: Contents, gallery: Gallery) -> Iterator[Picture]:
    fitted = [
        (place, survey) for place, survey in enumerate(study.surveys) if survey.summary.get("fit") and survey.best
    ]
    names = list(dict.fromkeys(name for _, survey in fitted for name in survey.summary["fit"]["intervals"]))[:_PANELS]
    if not names:
        return
    rows, columns = grid(len(names))
    figure = canvas(min(PAGE_WIDTH, 1 + 2.4 * columns), 0.4 + (2.2 if columns < 3 else 1.6) * rows)
    notes = []
    for panel, name in enumerate(names):
        axes = figure.add_subplot(rows, columns, panel + 1)
        for place, survey in fitted:
            if name in survey.ends:
                notes.append(draw_column(axes, study, place, name, "profile", {"color": pen(place)["color"]}))
        if panel % columns:
            axes.set(ylabel="")
    legend(figure, [survey.name for survey in study.surveys])
    caption = "Profile likelihood. The lines at Δχ² = 1 and 4 give the 68% and 95% intervals if Wilks' theorem holds."
    yield gallery.add(figure, "profiles", " ".join([caption, *filter(None, dict.fromkeys(notes))]))


def intervals(survey: Survey, name: str, level: str) -> list[Stretch]:
    """The pieces of a confidence interval, with what holds each end at which chi2 has not risen far enough."""
    fit, axis = survey.summary["fit"], survey.axes[name]
    pieces = fit["intervals"].get(name, {}).get(level, [])
    causes = fit.get("limited_by", {}).get(name, {}).get(level) or [("", "")] * len(pieces)
    found = []
    for ends, why in zip(pieces, causes, strict=True):
        texts = [shown(axis, end) for end in ends] if axis.kind != "real" else span(*ends)
        low, high = (
            held(RangeEnd(text), "" if cause == "open" else cause, axis) if cause else RangeEnd(text)
            for text, cause in zip(texts, why, strict=True)
        )
        found.append((low, high))
    return found


def best_value(survey: Survey, name: str) -> str:
    """The value at the best fit, with as many digits as its interval needs."""
    value, axis = survey.summary["fit"]["values"][name], survey.axes[name]
    pieces = survey.summary["fit"]["intervals"].get(name, {}).get("68")
    return shown(axis, value, digits_for(pieces[0][0], pieces[-1][1]) if pieces and axis.kind == "real" else 6)
