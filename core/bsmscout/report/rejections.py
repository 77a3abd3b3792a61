"""Which constraints reject most, and which reject alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bsmscout.figures.labels import literal, percent
from bsmscout.figures.style import PAGE_WIDTH, pen
from bsmscout.figures.survey import Survey
from bsmscout.report.contents import Contents
from bsmscout.report.gallery import Gallery, Picture, canvas, legend


def ranked(survey: Survey, by: str = "rejections") -> list[tuple[str, dict[str, Any]]]:
    return sorted(survey.summary["constraints"].items(), key=lambda item: -item[1][by])


def draw_rejections(study: Contents, gallery: Gallery) -> Iterator[Picture]:
    scans = len(study.surveys)
    rankings = {}
    for by in ("rejections", "sole_rejections"):
        shares: dict[str, Any] = {}
        for place, survey in enumerate(study.surveys):
            for name, counts in survey.summary["constraints"].items():
                if counts[by]:
                    shares.setdefault(name, np.zeros(scans))[place] = counts[by] / counts["evaluated"]
        rankings[by] = sorted(shares.items(), key=lambda item: -item[1].sum())[: 12 if scans <= 4 else 6]
    if not (rows := len(rankings["rejections"])):
        return
    figure = canvas(PAGE_WIDTH, 0.8 + rows * max(0.19, 0.07 * scans))
    for axes, ranking, title in zip(
        figure.subplots(1, 2), rankings.values(), ("rejects", "rejects alone"), strict=True
    ):
        for place in range(scans):
            places = np.arange(len(ranking)) + 0.75 * ((place + 0.5) / scans - 0.5)
            axes.barh(places, [shares[place] for _, shares in ranking], 0.75 / scans, color=pen(place)["color"])
        axes.set_yticks(range(len(ranking)), [literal(name) for name, _ in ranking])
        axes.set(ylim=(rows - 0.4, -0.6), xlim=(0, None if ranking else 1), xlabel=f"share of points that it {title}")
        axes.xaxis.set_major_formatter(lambda share, _: percent(share))
        axes.locator_params("x", nbins=5)
        axes.tick_params("y", length=0)
        axes.spines[["top", "right"]].set_visible(False)
    legend(figure, [survey.name for survey in study.surveys])
    caption = "Of the points that each constraint tested. A point rejected alone passed all its other tests."
    yield gallery.add(figure, "constraints", caption)
