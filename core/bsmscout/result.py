"""A scan as users hold it in Python: its points, its metrics and its figures."""

import html
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from bsmscout.closing import closing_summary
from bsmscout.metrics import summarize
from bsmscout.reader import Folders, Scan
from bsmscout.store.commits import replace_file
from bsmscout.store.folder import SUMMARY, json_bytes
from bsmscout.wording import printable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Result(Scan):
    """A scan, or several of the same physics as one. Reading it runs no calculator and disturbs no live scan."""

    def _repr_html_(self) -> str:
        """In a notebook, the lines with which a scan closes."""
        text = printable(closing_summary(self.folder if len(self.folders) == 1 else None, self.summary))
        first, _, rest = html.escape(text).partition("\n")
        return f'<strong>{first}</strong><pre style="white-space: pre-wrap">{rest}</pre>'

    def metrics(self) -> dict[str, Any]:
        """The measures of how well the scan did. They are computed now, so a live or killed scan has them too."""
        return summarize(self)

    def plot(self, x: str, y: str | None = None, **options: Any) -> "Axes":
        """Draw a plane or one column as the report does, and give the axes. `x` and `y` may be expressions.

        - `ax`: the axes to draw on, by default those of a new figure. A second call overlays the first.
        - `kind`: "points", "outline", "exclusion" or "contours" for a plane; "histogram" or "profile" for one column.
          By default, what the report would show.
        - `where`: only the valid points at which this expression holds.
        - `colour`: a column or an expression to colour the points by, perhaps inside min(), max() or mean().
        - `legend`: False leaves it out.

        Other options, such as `color`, `label` and `linestyle`, go to matplotlib.
        """
        from bsmscout.figures import plot

        return plot(self, x, y, **options)

    def outline(self, x: str, y: str, *, kind: str | None = None, where: str | None = None) -> "pd.DataFrame":
        """The closed lines that `plot` draws for the kind "outline" or "contours".

        Each row is a corner, with its `level` ("allowed", "68" or "95"), its `loop`, and whether that is a `hole`.
        """
        from bsmscout.figures import outline

        return outline(self, x, y, kind=kind, where=where)


def add_metrics(result: Result) -> Result:
    """Put the metrics into the summary of a scan that has just ended."""
    replace_file(result.folder / SUMMARY, json_bytes({**result.summary, "metrics": result.metrics()}))
    return Result(result.folder, result.saved.registry)


def load(folder: Folders, *, plugins: Iterable[object] = ()) -> Result:
    """Open a scan folder, or a list of them as one scan."""
    return Result(folder, plugins)
