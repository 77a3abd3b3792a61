"""The valid points in each plane. Every one of them is counted, so an outlier is never thinned away."""

from collections.abc import Iterator, Sequence
from math import isqrt
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bsmscout.metrics.cells import Plane, names_of
from bsmscout.plugin import Floats, Ints
from bsmscout.report.colouring import Colouring, Paint
from bsmscout.report.gallery import COLOURS, COLUMN_WIDTH, PAGE_WIDTH, Gallery, Picture, canvas, grid, pen
from bsmscout.report.labels import counted, literal
from bsmscout.report.limits import Lines
from bsmscout.report.study import Study
from bsmscout.report.survey import Survey

_DOTS = 3000
"""Up to this many points are drawn one by one."""
_UNKNOWN = "#c8c8c8"
_FLAGS = ListedColormap([COLOURS[1], COLOURS[0]])


class Layer:
    """One scan's points in one plane."""

    def __init__(self, side: int) -> None:
        self.side = side
        self.counts, self.painted, self.total = np.zeros((3, self.side**2))
        self.dots: list[Floats] = []
        self.hidden = 0

    def add(self, x: Ints, y: Ints, paint: Floats | None) -> None:
        shown = (x | y) >= 0
        self.hidden += int((~shown).sum())
        cell = np.where(shown, y * self.side + x, self.side**2)
        self.counts += np.bincount(cell, minlength=self.side**2 + 1)[:-1]
        if paint is not None:
            known = np.isfinite(paint)
            self.painted += np.bincount(cell[known], minlength=self.side**2 + 1)[:-1]
            self.total += np.bincount(cell[known], paint[known], self.side**2 + 1)[:-1]


def _layers(study: Study, survey: Survey, colouring: Colouring | None, paint: Paint | None) -> dict[Plane, Layer]:
    side = 200 if max(each.valid for each in study.surveys) > 300_000 else 100
    layers = {plane: Layer(side) for plane in study.planes if set(plane) <= set(survey.ends)}
    names = names_of(list(layers))
    for block in survey.result.blocks([*names, *(paint.needs if paint else ())], status="valid"):
        bins = {name: study.scale(name).bins(block[name].astype(float, copy=False), side) for name in names}
        values = paint.of(block) if paint else None
        shares = colouring.scale.share(values) if colouring and colouring.scale and values is not None else values
        for (x, y), layer in layers.items():
            layer.add(bins[x], bins[y], shares)
            if survey.valid <= _DOTS:
                layer.dots.append(np.array([block[x], block[y], block[x] * np.nan if values is None else values]))
    return layers


def _frame(axes: Axes, study: Study, plane: Plane) -> None:
    study.scale(plane[0]).apply(axes, "x")
    study.scale(plane[1]).apply(axes, "y")
    axes.set_autoscale_on(False)


def _cells(axes: Axes, values: Floats, cmap: Any, **style: Any) -> Any:
    """NaN is left blank: in clear white, since PDF viewers blend it into its neighbours."""
    style["cmap"] = colormaps.get_cmap(cmap).with_extremes(bad=(1, 1, 1, 0))
    options: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "none", "extent": (0, 1, 0, 1)}
    return axes.imshow(values.reshape(isqrt(len(values)), -1), transform=axes.transAxes, **options, **style)


def _dot_style(layer: Layer) -> dict[str, Any]:
    return {"s": float(np.clip(4000 / max(layer.counts.sum(), 1), 2.5, 14)), "linewidths": 0}


def _plain(axes: Axes, layer: Layer, colour: str, alpha: float = 1.0) -> None:
    if layer.dots:
        x, y, _ = np.hstack(layer.dots)
        axes.scatter(x, y, color=colour, alpha=alpha, **_dot_style(layer))
    else:
        _cells(axes, np.where(layer.counts, 1.0, np.nan), cmap=ListedColormap([colour]), alpha=alpha)


def _shades(colouring: Colouring) -> dict[str, Any]:
    if (scale := colouring.scale) is None:
        return {"cmap": _FLAGS, "norm": Normalize(0, 1)}
    if scale.kind == "symlog":
        return {"cmap": "viridis", "norm": SymLogNorm(scale.least, 0.5, scale.low, scale.high)}
    return {"cmap": "viridis", "norm": (LogNorm if scale.kind == "log" else Normalize)(scale.low, scale.high)}


def _painted(axes: Axes, layer: Layer, colouring: Colouring) -> None:
    if layer.dots:
        x, y, values = np.hstack(layer.dots)
        unknown = ~np.isfinite(values)
        axes.scatter(x[unknown], y[unknown], color=_UNKNOWN, **_dot_style(layer))
        order = np.arange(len(x)) if colouring.scale else np.argsort(values)  # true on top
        axes.scatter(x[order], y[order], c=values[order], **_shades(colouring), **_dot_style(layer))
    else:
        _cells(axes, np.where((layer.counts > 0) & (layer.painted == 0), 1.0, np.nan), cmap=ListedColormap([_UNKNOWN]))
        mean = layer.total / np.where(layer.painted, layer.painted, np.nan)
        _cells(axes, colouring.scale.values(mean) if colouring.scale else np.ceil(mean), **_shades(colouring))


def _key(figure: Figure, colouring: Colouring, layers: Sequence[Layer]) -> None:
    if colouring.scale:
        figure.colorbar(ScalarMappable(**_shades(colouring)), ax=figure.axes, label=colouring.scale.label, pad=0.02)
        return
    names = ("survives", "rejected") if colouring.column == "status" else (literal(colouring.column), "false")
    entries = [(names[0], COLOURS[0]), (names[1], COLOURS[1])]
    if any((layer.painted < layer.counts).any() for layer in layers):
        entries.append(("not known", _UNKNOWN))
    patches = [Patch(color=colour) for _, colour in entries]
    figure.legend(patches, [name for name, _ in entries], loc="outside upper center", ncols=3, handlelength=1)


def _alone(study: Study, plane: Plane, layer: Layer, colouring: Colouring | None) -> Figure:
    figure = canvas(COLUMN_WIDTH, 2.8)
    _frame(axes := figure.add_subplot(), study, plane)
    if colouring:
        _painted(axes, layer, colouring)
        _key(figure, colouring, [layer])
    elif layer.dots or not layer.counts.any() or not study.surveys[0].result.summary["unbiased"]:
        # Shading by count would show where the sampler stayed, which is easily taken for physics.
        _plain(axes, layer, COLOURS[0])
    else:
        norm = LogNorm(1, max(layer.counts.max(), 10))
        image = _cells(axes, np.where(layer.counts, layer.counts, np.nan), cmap="viridis", norm=norm)
        figure.colorbar(image, label="valid points per cell", pad=0.02, aspect=28).minorticks_off()
    return figure


def _compared(study: Study, plane: Plane, layers: dict[int, Layer], colouring: Colouring | None) -> Figure:
    """A panel for each scan, after one with all of them: the narrower a scan's reach, the nearer the top."""
    count = len(layers) + (colouring is None)
    rows, columns = grid(count)
    figure = canvas(PAGE_WIDTH, 0.55 + rows * min(6.3 / columns + 0.1, 2.6))
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for place, axes in enumerate(panels):
        _frame(axes, study, plane)
        if place % columns:
            axes.set(ylabel="")
            axes.tick_params("y", which="both", labelleft=False)
    for axes, (place, layer) in zip(panels[-len(layers) :], layers.items(), strict=True):
        axes.set_title(literal(study.surveys[place].name))
        if colouring:
            _painted(axes, layer, colouring)
        else:
            _plain(axes, layer, pen(place)["color"])
    if colouring:
        _key(figure, colouring, list(layers.values()))
    else:
        panels[0].set_title("overlaid")
        for place in sorted(layers, key=lambda place: -np.count_nonzero(layers[place].counts)):
            _plain(panels[0], layers[place], pen(place)["color"], 0.85)
    return figure


def draw_planes(study: Study, gallery: Gallery, colouring: Colouring | None) -> Iterator[Picture]:
    gathered = [
        _layers(study, survey, colouring, colouring.paints[place] if colouring else None)
        for place, survey in enumerate(study.surveys)
    ]
    for plane in study.planes:
        layers = {place: each[plane] for place, each in enumerate(gathered) if plane in each}
        if not any(study.surveys[place].valid for place in layers):
            continue
        alone = len(study.surveys) == 1
        figure = _alone(study, plane, layers[0], colouring) if alone else _compared(study, plane, layers, colouring)
        lines = Lines(plane)
        panels = figure.axes[0 if alone or colouring else 1 :]  # each scan's own
        for axes, place in zip(panels, layers, strict=False):
            lines.draw(axes, study.surveys[place].limits)
        caption = f"{plane[1]} against {plane[0]}.{lines.caption}"
        if hidden := sum(layer.hidden for layer in layers.values()):
            caption += f" Beyond the axes or without a value: {counted(hidden, 'valid point')}."
        yield gallery.add(figure, "-".join(["plane", *plane, *([colouring.column] if colouring else [])]), caption)
