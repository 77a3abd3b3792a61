"""The grids that `cover` fills: the planes, their copies for each value of a choice, and a line for each extreme."""

from collections.abc import Sequence

from bsmscout.plugin import Axis, OptionError, SamplerContext
from bsmscout_plugins.samplers.archive import Archive, Binning, Layer
from bsmscout_plugins.samplers.cover import settings

ONE_CELL = Axis("", (0, 0), dimension=0, steps=1)
"""The second axis of a line."""


def make_archive(context: SamplerContext, extremes: Sequence[str]) -> tuple[Archive, int]:
    """The archive, and how many of its layers must have closed edges. The first layers are `context.planes`."""
    for name in extremes:
        if context.axes[name].kind == "text" or context.axes[name].choices:
            cause = f"{name} is text or a choice, which has no lowest or highest value"
            raise OptionError("extremes", cause, "To see which values are allowed, put it in a plane.")
    planes = list(context.planes) or [(context.parameters[0], "")]
    # The axis of a plane may be too coarse for an extreme, so an observable gets one of its own.
    own = [name for name in dict.fromkeys(extremes) if context.axes[name].dimension is None]
    lines = [(name, "") for name in extremes if name not in own and not any(name in plane for plane in planes)]
    names = list(dict.fromkeys([*(name for plane in planes + lines for name in plane), *[""] * bool(own)]))
    binning = Binning([context.axes[name] if name else ONE_CELL for name in names], [Axis(name) for name in own])
    layers = [Layer(names.index(x), names.index(y)) for x, y in planes]
    for dimension in sorted(context.unordered):
        values = context.steps[dimension]
        hidden = [each for each in layers[: len(planes)] if dimension not in binning.dimensions[[each.x, each.y]]]
        if len(layers) + values * len(hidden) <= settings.LAYERS:
            weight = settings.CATEGORY_WEIGHT
            layers += [Layer(*each[:2], weight, dimension, value, values) for each in hidden for value in range(values)]
    judged = len(layers)
    layers += [Layer(names.index(x), names.index(y)) for x, y in lines]
    layers += [Layer(len(names) + place, names.index("")) for place in range(len(own))]
    return Archive(binning, layers, context.dimension), judged
