"""The way that one run took through the box."""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import LogNorm, Normalize

from bsmscout.figures.scale import NOTHING, choose
from bsmscout.figures.style import COLUMN_WIDTH, PAGE_WIDTH
from bsmscout.figures.ticks import apply
from bsmscout.metrics.cells import extent
from bsmscout.report.contents import Contents
from bsmscout.report.gallery import Gallery, Picture, canvas

_MARKS = 700


def draw_paths(study: Contents, gallery: Gallery) -> Iterator[Picture]:
    """For each scan whose sampler learns: the first run that found a valid point, or else the first of all."""
    for place, survey in enumerate(study.surveys):
        scan = survey.scan
        smooth = [name for name in scan.parameters if not (scan.axes[name].steps or scan.axes[name].periodic)]
        pairs = [plane for plane in (*study.planes, smooth[:2]) if len(plane) == 2]
        plane = next(((x, y) for x, y in pairs if {x, y} <= set(smooth)), None)
        if plane is None or survey.fair or scan.condition:
            continue
        history = scan.history_columns()
        converged = history["run"][history["valid"] > 0]
        run = int(converged.min()) if len(converged) else 0
        own = history["run"] == run
        steps = np.full(history["generation"][own].max(initial=0) + 1, np.nan)
        steps[history["generation"][own]] = history["step_size"][own]

        sums = np.zeros((3, len(steps)))
        axes = [scan.axes[name] for name in plane]
        boxes = [choose([axis], NOTHING, np.empty(0)) for axis in axes]
        for block in scan.blocks(["generation", *plane], where=f"run == {run}"):
            shares = np.array([box.share(block[name]) for box, name in zip(boxes, plane, strict=True)])
            known = np.isfinite(shares).all(axis=0) & (block["generation"] < len(steps))
            for total, weights in zip(sums, (None, *shares[:, known]), strict=True):
                total += np.bincount(block["generation"][known], weights, len(steps))
        generations = np.flatnonzero(sums[0])
        if len(generations) < 3:
            continue
        generations = generations[:: -(-len(generations) // _MARKS)]
        x, y = (
            box.places(total[generations] / sums[0, generations]) for box, total in zip(boxes, sums[1:], strict=True)
        )
        across, up = (choose([axis], extent(values), values) for axis, values in zip(axes, (x, y), strict=True))

        panels = [("generation", generations, "viridis", Normalize())]
        if (steps[generations] > 0).any():
            panels.append(("step size", steps[generations], "cividis", LogNorm()))
        figure = canvas(PAGE_WIDTH if len(panels) > 1 else COLUMN_WIDTH, 2.8)
        figure.set_layout_engine("constrained", wspace=0.06)
        for index, (label, values, colours, norm) in enumerate(panels):
            panel = figure.add_subplot(1, len(panels), index + 1)
            apply(across, panel, "x")
            apply(up, panel, "y")
            panel.plot(x, y, color="#b0b0b0", linewidth=0.4, zorder=1)
            marks = panel.scatter(x, y, c=values, s=7, linewidths=0, cmap=colours, norm=norm)
            figure.colorbar(marks, label=label, pad=0.02, aspect=28)
        which = "valid points" if survey.summary["keep"] == "valid" else "points"
        caption = f"Run {run} of {survey.name}: the centre of each generation's {which}."
        yield gallery.add(figure, "path" if len(study.surveys) == 1 else f"path-{place + 1}", caption)
