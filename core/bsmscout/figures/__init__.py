"""Drawing a scan onto matplotlib axes, for `Result.plot` and the report alike. See docs/report.md."""

from bsmscout.figures.plot import outline, plot
from bsmscout.figures.style import STYLE

__all__ = ["STYLE", "outline", "plot"]
