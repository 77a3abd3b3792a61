"""Drawing the valid points of a plane: few as dots and many as cells, plain or coloured."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from bsmscout.figures.colouring import STATISTICS, ColourColumn, Colouring
from bsmscout.figures.labels import literal
from bsmscout.figures.pixels import FINE, Pixels
from bsmscout.figures.scale import Scale
from bsmscout.figures.style import COLOURS, NO_VERDICT
from bsmscout.figures.ticks import round_values, tick_label
from bsmscout.plugin import Bools, Columns, Floats

_MANY = 300_000
"""More points than this are shown on a grid of 200 by 200 cells, and fewer on one of 100 by 100."""
_COLOURS = "viridis"


class _Marks:
    """The points as dots or as cells. `chosen` and `values` have an entry for each of them."""

    def __init__(
        self, axes: Axes, pixels: Pixels, style: dict[str, Any], paint: ColourColumn | None = None, cells: bool = False
    ) -> None:
        self.axes, self.pixels, self.paint = axes, pixels, paint
        self.dots = (pixels.few or bool(style.keys() & {"marker", "s"})) and not cells
        self.side = 200 if pixels.survey.valid > _MANY else 100
        if cells:  # a statistic needs several points in each cell
            self.side = int(np.clip(pixels.survey.valid**0.5 / 2, 16, self.side))
        self.edges = [
            scale.places(cuts / FINE) for scale, cuts in zip(pixels.scales, pixels.cuts(self.side), strict=True)
        ]
        if self.dots:
            needs = [*pixels.plane, *(paint.needs if paint else ())]
            blocks = [block for _, block in pixels.blocks(needs)]
            self.columns = {name: np.concatenate([np.empty(0), *(block[name] for block in blocks)]) for name in needs}

    def gather(self, combine: np.ufunc, function: Any = lambda values: values) -> Floats:
        """For each dot a function of its paint, and for each cell the sum, `fmin` or `fmax` of that."""
        paint = self.paint
        assert paint is not None

        def values(block: Columns) -> Floats:
            return np.asarray(function(paint.of(block)), dtype=float)

        if self.dots:
            return values(self.columns)
        return self.pixels.coarse(self.pixels.gather(combine, paint.needs, values), self.side, combine)

    @property
    def counts(self) -> Floats:
        return (
            np.ones(len(self.columns[self.pixels.plane[0]]))
            if self.dots
            else self.pixels.coarse(self.pixels.counts, self.side)
        )

    def _scatter(self, chosen: Bools, **style: Any) -> Any:
        each = zip(self.pixels.plane, self.pixels.scales, strict=True)
        x, y = (scale.place(self.columns[name][chosen]) for name, scale in each)
        size = float(np.clip(4000 / max(len(chosen), 1), 2.5, 14))
        edge = {"linewidths": 0.6 if "marker" in style else 0} if "linewidth" not in style else {}
        return self.axes.scatter(x, y, **{"s": size, "rasterized": not self.pixels.few, **edge, **style})

    def plain(self, chosen: Bools, **style: Any) -> None:
        """Cells become one path, with a rectangle for each unbroken column of them, which is sharp in a PDF file."""
        if not chosen.any():
            return
        if self.dots:
            self._scatter(chosen, **style)
            return
        column, row = np.nonzero(np.diff(chosen, axis=1, prepend=False, append=False))
        (left, right), (bottom, top) = (
            self.edges[0][[column[::2], column[::2] + 1]],
            self.edges[1][[row[::2], row[1::2]]],
        )
        corners = np.array([[left, bottom], [right, bottom], [right, top], [left, top]]).transpose(2, 0, 1)
        self.axes.add_artist(PathPatch(Path.make_compound_path_from_polys(corners), **{"linewidth": 0, **style}))

    def shaded(self, values: Floats, **style: Any) -> Any:
        """NaN is left blank."""
        if self.dots:
            return self._scatter(known := np.isfinite(values), c=values[known], **style)
        return self.axes.pcolormesh(*self.edges, np.ma.masked_invalid(values.T), rasterized=True, **style)


def draw_points(axes: Axes, pixels: Pixels, style: dict[str, Any], density: bool = False) -> str:
    """`density` shades by count, if that is physics. For most samplers it would only show where they stayed."""
    marks = _Marks(axes, pixels, style)
    if not (density and pixels.survey.summary["unbiased"] and not marks.dots and marks.counts.any()):
        marks.plain(marks.counts > 0, **style)
        return (
            "" if pixels.survey.summary["unbiased"] or not marks.dots else "The density of dots reflects the sampler."
        )
    counts = np.where(marks.counts, marks.counts, np.nan)
    mesh = marks.shaded(counts, cmap=_COLOURS, norm=LogNorm(1, max(np.nanmax(counts), 10)))
    axes.figure.colorbar(mesh, ax=axes, label="valid points per cell", pad=0.02, aspect=28).minorticks_off()
    return ""


def colour_bar(panels: list[Axes], colouring: Colouring, of_cells: bool, cmap: Any = _COLOURS) -> None:
    scale = colouring.scale
    assert scale is not None
    label = f"{STATISTICS[colouring.per_cell]} {scale.label}" if of_cells else scale.label
    norm = Normalize(scale.low, scale.high) if scale.kind == "linear" else Normalize(0, 1)
    bar = panels[0].figure.colorbar(ScalarMappable(norm, cmap), ax=panels, label=label, pad=0.02, aspect=28)
    if scale.kind != "linear":
        ticks = [tick for tick in round_values(scale, 7) if scale.low <= tick <= scale.high]
        bar.set_ticks(scale.share(np.array(ticks)).tolist(), labels=[tick_label(tick, ticks) for tick in ticks])


def _shares(marks: _Marks, scale: Scale, statistic: str, counts: Floats) -> Floats:
    """Where the statistic of each mark lies on the colour scale. The mean of a phase is its mean direction."""
    if scale.periodic and statistic == "mean":
        sums = (marks.gather(np.add, lambda v, f=f: f(2 * np.pi * scale.share(v))) for f in (np.sin, np.cos))
        return np.arctan2(*sums) / (2 * np.pi) % 1
    combine = {"min": np.fmin, "max": np.fmax, "mean": np.add}[statistic]
    values = marks.gather(combine, lambda values: np.where(np.isfinite(values), values, np.nan))
    return scale.share(values / counts.clip(1) if combine is np.add else values)


def draw_coloured(
    axes: Axes, pixels: Pixels, colouring: Colouring, place: int, style: dict[str, Any], bar: bool
) -> str:
    """The scan at this place of the colouring. Without `bar`, the caller adds one for several panels."""
    marks = _Marks(axes, pixels, style, colouring.paints[place], cells=bool(colouring.statistic) or not bar)
    style = {key: value for key, value in style.items() if key not in ("color", "label")}
    known = marks.gather(np.add, np.isfinite)
    unknown = (marks.counts > 0) & (known == 0)
    if scale := colouring.scale:
        marks.plain(unknown, color=NO_VERDICT, label="no value")
        shares = np.where(known, np.nan_to_num(_shares(marks, scale, colouring.per_cell, known)).clip(0, 1), np.nan)
        marks.shaded(shares, **{"cmap": _COLOURS, "norm": Normalize(0, 1), **style})
        if bar:
            colour_bar([axes], colouring, not marks.dots, style.get("cmap", _COLOURS))
        return (
            "" if marks.dots else f"A cell shows the {STATISTICS[colouring.per_cell]} {colouring.column} of its points."
        )
    if colouring.categories:
        codes = np.array([code for code, _ in colouring.categories])

        def category(values: Floats) -> Floats:
            return np.select([*(values == code for code in codes), np.isfinite(values)], range(len(codes) + 1), np.nan)

        first, last = marks.gather(np.fmin, category), marks.gather(np.fmax, category)
        marks.plain(unknown, color=NO_VERDICT, label="no value", **style)
        for index, (_, name) in enumerate(colouring.categories):
            marks.plain((first == index) & (last == index), color=COLOURS[index], label=literal(name), **style)
        marks.plain(first == len(codes), color=COLOURS[-1], label="others", **style)
        marks.plain(
            first < last,
            color="#444444",
            label="both" if np.nanmax(last, initial=0) == 1 == len(codes) - 1 else "several",
            **style,
        )
        return f"The colour is that of {colouring.column}."
    # The scan did not search for points that pass this test, so those that fail say nothing about their cell.
    passed = marks.gather(np.fmax) > 0
    name = "still valid" if colouring.column == "status" else literal(colouring.column)
    marks.plain(passed, color=COLOURS[0], label=name, zorder=1.2, **style)
    marks.plain(
        ~passed & (known > 0), color="#b9d3e3", label="point fails" if marks.dots else "open: none found", **style
    )
    marks.plain(unknown, color=NO_VERDICT, label="not known", **style)
    return (
        "Where all stored points fail, others may pass, so nothing is excluded there. "
        "To find out, `bsmscout recast` the scan with that bound, and resume it."
    )
