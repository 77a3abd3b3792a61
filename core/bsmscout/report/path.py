"""The way that one run took through the box."""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import LogNorm, Normalize

from bsmscout.report.gallery import COLUMN_WIDTH, PAGE_WIDTH, Gallery, Picture, canvas
from bsmscout.report.planes import frame
from bsmscout.report.study import Study

_MARKS = 2000


def draw_paths(study: Study, gallery: Gallery) -> Iterator[Picture]:
    """For each scan whose sampler learns: the first run that found a valid point, or else the first of all."""
    for place, survey in enumerate(study.surveys):
        result = survey.result
        pairs = [plane for plane in (*study.planes, result.parameters[:2]) if len(plane) == 2]
        plane = next(((x, y) for x, y in pairs if {x, y} <= set(result.parameters)), None)
        if plane is None or survey.summary["unbiased"]:
            continue
        history = result.history_columns()
        converged = history["run"][history["valid"] > 0]
        run = int(converged.min()) if len(converged) else 0
        own = history["run"] == run
        steps = np.full(history["generation"][own].max(initial=0) + 1, np.nan)
        steps[history["generation"][own]] = history["step_size"][own]

        scales = [study.scale(name, zoom=False) for name in plane]
        sums = np.zeros((3, len(steps)))
        for block in result.blocks(["generation", *plane], where=f"run == {run}"):
            shares = np.array([scale.share(block[name]) for scale, name in zip(scales, plane, strict=True)])
            known = np.isfinite(shares).all(axis=0) & (block["generation"] < len(steps))
            for total, weights in zip(sums, (None, *shares[:, known]), strict=True):
                total += np.bincount(block["generation"][known], weights, len(steps))
        generations = np.flatnonzero(sums[0])
        if len(generations) < 3:
            continue
        generations = generations[:: -(-len(generations) // _MARKS)]
        x, y = (
            scale.values(total[generations] / sums[0, generations])
            for scale, total in zip(scales, sums[1:], strict=True)
        )

        panels = [("generation", generations, "viridis", Normalize())]
        if (steps[generations] > 0).any():
            panels.append(("step size", steps[generations], "cividis", LogNorm()))
        figure = canvas(PAGE_WIDTH if len(panels) > 1 else COLUMN_WIDTH, 2.8)
        for index, (label, values, colours, norm) in enumerate(panels):
            frame(axes := figure.add_subplot(1, len(panels), index + 1), study, plane, zoom=False)
            axes.plot(x, y, color="#b0b0b0", linewidth=0.4, zorder=1)
            marks = axes.scatter(x, y, c=values, s=7, linewidths=0, cmap=colours, norm=norm, rasterized=len(x) > 500)
            figure.colorbar(marks, label=label, pad=0.02, aspect=28)
        which = "valid points" if survey.summary["keep"] == "valid" else "points"
        caption = f"Run {run} of {survey.name}: the centre of each generation's {which}."
        yield gallery.add(figure, "path" if len(study.surveys) == 1 else f"path-{place + 1}", caption)
