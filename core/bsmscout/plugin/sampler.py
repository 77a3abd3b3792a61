"""The sampler contract: propose points in the unit cube, and hear how they did."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from bsmscout.errors import ScanError
from bsmscout.plugin.arrays import Floats, Ints, State
from bsmscout.plugin.feedback import Feedback
from bsmscout.plugin.options import Options
from bsmscout.plugin.sampler_context import SamplerContext


@dataclass(frozen=True)
class Proposal:
    """One generation of each of some runs."""

    unit: Floats
    """Shape (n, dimension), within [0, 1]."""
    run: Ints
    """Shape (n,), sorted."""
    step_size: Floats | None = None
    """Shape (runs,), for the history."""
    tag: Ints | None = None
    """Shape (n,). Numbers of the sampler's own choice, which come back as `Feedback.tag`."""


@dataclass
class Findings:
    """What a sampler has to say besides its points."""

    lines: list[str] = field(default_factory=list)
    """Short sentences for the live display, the closing summary and the report."""
    summary: dict[str, Any] = field(default_factory=dict)
    """JSON values for the top level of `summary.json`."""
    sample: Callable[[], tuple[Ints, Floats]] | None = None
    """Gives `point` and `weight` of the valid rows that form a uniform sample, for `sample.parquet`."""
    unsettled: bool = False
    """True if more evaluations would still change the answer."""
    tables: Mapping[str, Callable[[], Mapping[str, Any]]] = field(default_factory=dict)
    """By name, what gives the columns of `NAME.parquet`, which is written whenever the scan stops.

    A column is an array, or for text a pair of an array of codes and a list with the text of each code.
    """


class _SamplerBase(ABC):
    options_model: ClassVar[type[Options]] = Options
    citations: ClassVar[tuple[str, ...]] = ()

    scales: ClassVar[tuple[str, ...]] = ("none",)
    """The values of `loss.scale` that it can use. The first is the default, and the core refuses those not listed."""
    aggregates: ClassVar[tuple[str, ...]] = ("sum", "max")
    """The same for `loss.aggregate`."""
    transforms: ClassVar[tuple[str, ...]] = ("log1p", "none")
    """The values of `loss.transform` that it can use. They must include the default, "log1p"."""
    takes_novelty: ClassVar[bool] = False
    """Whether it accepts `[novelty]`."""
    takes_seeds: ClassVar[bool] = False
    """Whether it accepts `[seeds]`."""
    extendable: ClassVar[bool] = True
    """Whether a restored instance can go on under a larger budget."""
    unbiased: ClassVar[bool] = False
    """True if its valid points are spread as the box's own measure, so that their histograms mean something."""
    adaptive: ClassVar[bool] = True
    """False if its proposals never depend on results. The core then asks for more without waiting for them."""
    state_version: ClassVar[int] = 1
    """Of what `state` returns. Raise it when that changes, and handle the earlier versions in `upgrade`."""

    def __init__(self, options: Any, context: SamplerContext) -> None:
        """May raise `OptionError`."""
        self.options = options
        self.context = context

    @classmethod
    def default_batch(cls, evaluations: int, runs: int, dimension: int) -> int:
        """`run.batch`, the points per step of all runs together, where the manifest gives none."""
        return min(max(evaluations // 256, 256), 4096)

    def advice(self, seconds_per_point: float) -> list[str]:
        """What `check` should say, given the cost of the calculators."""
        return []

    @abstractmethod
    def tell(self, feedback: Feedback) -> None:
        """Hear of whole generations. One that the budget cut short is told only if the scan is extended."""

    @abstractmethod
    def state(self) -> State:
        """All that a new instance needs to go on exactly as this one would, also between `ask` and `tell`."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """The inverse of `state`, called on a new instance."""

    def upgrade(self, state: State, version: int) -> State | None:
        """A state of an earlier version, as `restore` takes it today. With None, `learn` hears the stored rows."""
        cause = f"its saved state has version {version}, and it reads version {self.state_version}"
        raise ScanError(f"the sampler {type(self).__name__} cannot go on: {cause}")

    def learn(self, feedback: Feedback) -> None:  # noqa: B027
        """Hear of stored points that this instance did not propose, as after a recast, a merge or an upgrade.

        It is called before the first `ask`, with one piece of the table at a time. The points count towards the
        budget. They have no tags, and they lie outside the unit cube if the box has shrunk.
        """


class Sampler(_SamplerBase):
    """Advances many runs together."""

    @abstractmethod
    def ask(self, runs: Ints) -> Proposal:
        """The next generation of each of these runs. None is asked again until it has been told.

        The core cuts a generation that exceeds the budget. A run that proposes nothing is finished.
        """

    def findings(self) -> Findings:
        """Called about once a second and at the end. It must change nothing that later proposals depend on."""
        return Findings()


class RunSampler(_SamplerBase):
    """The simple form: one run. The core makes an instance for each, with a context that has that run alone."""

    step_size: float = np.nan
    """Of the generation last asked, for the history."""

    @abstractmethod
    def ask(self) -> Floats:
        """The next generation, shape (n, dimension), within [0, 1]. No rows means that the run is finished."""

    @classmethod
    def findings(cls, runs: Sequence[Self]) -> Findings:
        """As `Sampler.findings`, for all runs together."""
        return Findings()


class StreamSampler(_SamplerBase):
    """One run that proposes whenever a worker is free. The core makes an instance for each run.

    It may be asked again before it has been told, and `tell` may bring any of its open points, in any order.
    Each point is told exactly once, also across a resume.
    """

    @abstractmethod
    def ask(self, count: int) -> tuple[Floats, Ints]:
        """At most `count` points, shape (n, dimension), and a tag for each. `count` never exceeds the budget.

        Fewer points leave workers idle. A run that proposes nothing while it has no open points is finished.
        """

    @classmethod
    def findings(cls, runs: Sequence[Self]) -> Findings:
        """As `Sampler.findings`, for all runs together."""
        return Findings()
