"""Putting the page together."""

from typing import Any

import jinja2

from bsmscout.figures import labels
from bsmscout.figures.colouring import Colouring
from bsmscout.figures.style import pen
from bsmscout.figures.survey import Survey
from bsmscout.metrics import summarize
from bsmscout.report.contents import Contents
from bsmscout.report.distributions import draw_distributions, sketch
from bsmscout.report.fit import best_value, draw_profiles, draw_pulls, intervals
from bsmscout.report.gallery import Gallery, styled
from bsmscout.report.path import draw_paths
from bsmscout.report.planes import draw_planes
from bsmscout.report.posterior import draw_corner, marginal
from bsmscout.report.progress import arrivals, draw_coverage, draw_search
from bsmscout.report.ranges import pushed_ends
from bsmscout.report.rejections import draw_rejections, ranked
from bsmscout.store.folder import MANIFEST
from bsmscout.wording import counted, duration


def _stages(survey: Survey) -> list[tuple[str, float]]:
    stages = sorted(survey.summary["stage_seconds"].items(), key=lambda stage: -stage[1])
    return [
        *stages,
        ("start-up, constraints and the rest", max(0, survey.summary["seconds"] - sum(s for _, s in stages))),
    ]


def _groups(study: Contents) -> dict[str, list[str]]:
    """The columns that have a value at some valid point, the most telling first."""
    found = [name for name in study.axes if any(s.ends[name][0] <= s.ends[name][1] for _, s in study.having(name))]
    pushed = {name for survey in study.surveys for name in pushed_ends(survey.summary)}
    rest = [name for name in found if name not in study.parameters and name not in pushed]
    return {
        "Extremes": [name for name in found if name in pushed and name not in study.parameters],
        "Parameters": [name for name in study.parameters if name in found],
        "Constrained quantities": [name for name in rest if name in study.bounds],
        "Other quantities": [name for name in rest if name not in study.bounds],
    }


def render(study: Contents, gallery: Gallery, colouring: Colouring | None, kind: str | None) -> str:
    surveys = study.surveys
    covered = [arrivals(study, survey) for survey in surveys]
    # A corner plot has the default planes and the histograms already.
    in_corner = all(survey.is_posterior for survey in surveys)
    with styled():
        figures = {
            "pulls": list(draw_pulls(study, gallery)),
            "profiles": list(draw_profiles(study, gallery)),
            "corner": list(draw_corner(study, gallery)),
            "planes": []
            if in_corner and not (study.named or colouring or kind)
            else list(draw_planes(study, gallery, colouring, kind)),
            "distributions": [] if in_corner else list(draw_distributions(study, gallery)),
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
    filters: list[Any] = [labels.number, labels.percent, counted, labels.raised, duration]
    environment.filters.update({function.__name__: function for function in filters}, whole="{:,}".format)
    helpers: list[Any] = [sketch, pen, ranked, intervals, best_value, marginal, labels.shown, labels.with_error]
    environment.globals.update({function.__name__: function for function in helpers})
    return environment.get_template("page.html").render(
        study=study,
        scans=surveys,
        several=len(surveys) > 1,
        where=surveys[0].scan.condition,
        noted=[survey for survey in surveys if survey.summary["findings"] or survey.summary.get("remarks")],
        fitted=[survey for survey in surveys if survey.summary.get("fit")],
        inferred=all(survey.summary.get("fit") or survey.is_posterior for survey in surveys),
        figures=figures,
        groups=_groups(study),
        covered=covered,
        metrics=[survey.summary.get("metrics") or summarize(survey.scan.whole) for survey in surveys],
        stages=list(map(_stages, surveys)),
        manifests=[(survey.scan.folders[0] / MANIFEST).read_text(encoding="utf-8") for survey in surveys],
        citations=list(dict.fromkeys(entry.strip() for survey in surveys for entry in survey.summary["citations"])),
    )
