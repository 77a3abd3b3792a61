"""Putting the page together."""

from typing import Any

import jinja2

from bsmscout.report import labels, ranges
from bsmscout.report.colouring import Colouring
from bsmscout.report.distributions import draw_distributions, outline
from bsmscout.report.gallery import Gallery, pen, styled
from bsmscout.report.path import draw_paths
from bsmscout.report.planes import draw_planes
from bsmscout.report.progress import arrivals, draw_coverage, draw_search
from bsmscout.report.rejections import draw_rejections, ranked
from bsmscout.report.study import Study
from bsmscout.report.survey import Survey
from bsmscout.store.folder import MANIFEST
from bsmscout.wording import duration


def _stages(survey: Survey) -> list[tuple[str, float]]:
    stages = sorted(survey.summary["stage_seconds"].items(), key=lambda stage: -stage[1])
    return [
        *stages,
        ("start-up, constraints and the rest", max(0, survey.summary["seconds"] - sum(s for _, s in stages))),
    ]


def _groups(study: Study) -> dict[str, list[str]]:
    """The columns that have a value at some valid point, the most telling first."""
    found = [name for name in study.axes if any(ranges.stretches(survey, name) for survey in study.surveys)]
    rest = [name for name in found if name not in study.parameters]
    return {
        "Parameters": [name for name in study.parameters if name in found],
        "Constrained quantities": [name for name in rest if name in study.bounds],
        "Other quantities": [name for name in rest if name not in study.bounds],
    }


def render(study: Study, gallery: Gallery, colouring: Colouring | None) -> str:
    surveys = study.surveys
    covered = [arrivals(study, survey) for survey in surveys]
    with styled():
        figures = {
            "planes": list(draw_planes(study, gallery, colouring)),
            "distributions": list(draw_distributions(study, gallery)),
            "rejections": list(draw_rejections(study, gallery)),
            "search": [*draw_search(study, gallery), *draw_coverage(study, gallery, covered)],
            "paths": list(draw_paths(study, gallery)),
        }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bsmscout.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: list[Any] = [labels.number, labels.percent, labels.counted, labels.raised, duration]
    environment.filters.update({function.__name__: function for function in filters}, whole="{:,}".format)
    helpers: list[Any] = [ranges.stretches, ranges.ending_at_box, ranges.box_text, outline, pen, ranked]
    environment.globals.update({function.__name__: function for function in helpers})
    return environment.get_template("page.html").render(
        study=study,
        scans=surveys,
        several=len(surveys) > 1,
        figures=figures,
        colouring=colouring,
        groups=_groups(study),
        covered=covered,
        metrics=[survey.summary.get("metrics") or survey.result.metrics() for survey in surveys],
        stages=list(map(_stages, surveys)),
        manifests=[(survey.result.folder / MANIFEST).read_text(encoding="utf-8") for survey in surveys],
        citations=list(dict.fromkeys(entry.strip() for survey in surveys for entry in survey.summary["citations"])),
    )
