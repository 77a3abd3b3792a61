"""The edges of constraints on two columns, such as limit curves, in the planes of those columns."""

import numpy as np
from matplotlib.axes import Axes

from bsmscout.figures.labels import literal
from bsmscout.figures.style import DASHES
from bsmscout.manifest.planes import Plane
from bsmscout.reader import Scan


def draw_limits(axes: Axes, scan: Scan, plane: Plane) -> None:
    """From the scan's own copies of the tables. A line that the axes have already is not drawn again."""
    wanted = sorted("".join(name.split()) for name in plane)
    for bound, enforced in scan.saved.bounds:
        on = ["".join(text.split()) for text in bound.on]
        if sorted(on) != wanted or (line := bound.constraint.outline()) is None:
            continue
        x, y = line if on[0] == "".join(plane[0].split()) else line[::-1]
        label = literal(bound.name if enforced else f"{bound.name} (not enforced)")
        drawn = [other for other in axes.lines if other.get_gid() == "limit"]
        if not any(np.array_equal(np.array(other.get_data()), (x, y), equal_nan=True) for other in drawn):
            dashes = DASHES[len(drawn) % len(DASHES)]
            axes.plot(x, y, color="black", linestyle=dashes, linewidth=0.9, label=label, gid="limit")
