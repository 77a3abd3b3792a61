"""How well a scan did: the measures of arXiv:2206.09223 and arXiv:2402.07661. See docs/metrics.md."""

from bsmscout.metrics.cells import coverage
from bsmscout.metrics.curves import Band, rolling
from bsmscout.metrics.summary import per_run, summarize

__all__ = ["Band", "coverage", "per_run", "rolling", "summarize"]
