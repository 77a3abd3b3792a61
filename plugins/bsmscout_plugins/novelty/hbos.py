"""The histogram-based outlier score, updated point by point: the novelty reward of arXiv:2402.07661."""

import math

import numpy as np
from pydantic import Field

from bsmscout.plugin import Detector, DetectorContext, Floats, Ints, OptionError, Options, State, StateFields

MOST_BINS = 50_000_000
"""In all histograms together."""
SAVED = StateFields("frame", "extremes", "extreme_scores")


class HBOSOptions(Options):
    """The options of the detector `hbos`."""

    bins: int = Field(100, ge=2, le=10_000)
    """Bins across the range of each column, to within a factor of 1.42: they merge in pairs as the range grows."""


class HBOS(Detector):
    """One histogram per column. Its cost and memory do not grow with the number of points."""

    options_model = HBOSOptions
    citations = (
        """@inproceedings{Goldstein:2012hbos,
  author = {Goldstein, Markus and Dengel, Andreas},
  title = {Histogram-based Outlier Score ({HBOS}): A fast Unsupervised Anomaly Detection Algorithm},
  booktitle = {KI-2012: Poster and Demo Track},
  pages = {59--63},
  year = {2012}
}""",
    )

    def __init__(self, options: HBOSOptions, context: DetectorContext) -> None:
        from bsmscout_plugins.novelty import hbos_kernels as kernels

        super().__init__(options, context)
        self.kernels = kernels
        runs, features, slots = context.runs, context.features, math.ceil(options.bins * math.sqrt(2))
        if runs * features * slots > MOST_BINS:
            cause = f"{runs:,} runs with {features} columns need {runs * features * slots:,} bins"
            advice = "Use fewer runs, columns or bins, or shared = true."
            raise OptionError("bins", f"{cause}, and the limit is {MOST_BINS:,}", advice)
        self.counts = np.zeros((runs, features, slots + 2), dtype=np.uint32)
        self.spare = np.zeros(slots + 2, dtype=np.uint32)
        self.frame = np.tile(kernels.EMPTY_FRAME, (runs, features, 1))
        self.extremes = np.full((features, runs * kernels.KEPT), np.nan)
        self.extreme_scores = np.full(runs * kernels.KEPT, np.nan)

    def learn(self, x: Floats, run: Ints) -> None:
        work = np.empty((2, max(len(run), len(self.extreme_scores))))
        tables = (self.counts, self.frame, self.extremes, self.extreme_scores)
        self.kernels.learn(x, run, *tables, self.spare, work, np.empty(len(run)))

    def penalty(self, x: Floats, run: Ints) -> Floats:
        out = np.zeros(len(run))
        self.kernels.penalise(x, run, self.counts, self.frame, self.extreme_scores, np.empty((2, len(run))), out)
        return out

    def state(self) -> State:
        return SAVED.write(self, counts=self.counts.astype(np.min_scalar_type(self.counts.max())))

    def restore(self, state: State) -> None:
        (self.counts[:],) = SAVED.read(self, state, "counts")
