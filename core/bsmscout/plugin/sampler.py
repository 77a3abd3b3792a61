"""The sampler contract: propose points in the unit cube, and hear how they did."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from bsmscout.errors import ScanError
from bsmscout.plugin.arrays import Bools, Columns, Floats, Ints, State
from bsmscout.plugin.axis import Axis
from bsmscout.plugin.constraint import Bound
from bsmscout.plugin.options import Options
from bsmscout.status import Status


@dataclass(frozen=True)
class Seeds:
    """Points to start from, from `[seeds]`. They were valid once, perhaps under other bounds, and are not rows."""

    unit: Floats
    """Shape (m, dimension)."""
    coordinates: Mapping[str, Floats]
    """Those columns of `SamplerContext.planes` that the seeds have, on their axes."""


@dataclass(frozen=True)
class SamplerContext:
    """What a sampler knows of the scan."""

    parameters: tuple[str, ...]
    """The free parameters, in the order of the unit cube."""
    budgets: Ints
    """Evaluations allowed to each run. They are larger after a scan is extended."""
    seed: np.random.SeedSequence
    """The source of all randomness. NumPy's global generator is never used."""
    batch: int = 256
    """Points per run and step, for a sampler with no population of its own."""
    bounds: Sequence[Bound] = ()
    """The enforced constraints, in the order of `Feedback.violations`."""
    axes: Mapping[str, Axis] = field(default_factory=dict)
    """For every column."""
    planes: Sequence[tuple[str, str]] = ()
    """The sampler's own option `planes` if it has one that is set, or else those of `[report]`."""
    seeds: Seeds | None = None
    vector: bool = False
    """True under `aggregate = "vector"`, where `Feedback.objectives` is filled."""
    novelty: bool = False
    """True if `Feedback.score` holds a novelty penalty."""
    steps: Mapping[int, int] = field(default_factory=dict)
    """For each discrete dimension of the unit cube, its number of values k. Value i takes i/k <= u < (i + 1)/k."""
    unordered: frozenset[int] = frozenset()
    """Those discrete dimensions whose values are categories, so that neighbours are no more alike than others."""
    periodic: frozenset[int] = frozenset()
    """The dimensions in which u = 1 is the same point as u = 0."""

    @property
    def dimension(self) -> int:
        return len(self.parameters)

    @property
    def runs(self) -> int:
        return len(self.budgets)

    def for_run(self, run: int) -> Self:
        """The context of a scan with that run alone, and a random stream of its own."""
        seed = np.random.SeedSequence(self.seed.entropy, spawn_key=(*self.seed.spawn_key, run))
        return replace(self, budgets=self.budgets[run : run + 1], seed=seed)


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


class _Rows(Mapping[str, NDArray[Any]]):
    """Some rows of a batch, cut on demand."""

    def __init__(self, columns: Columns, rows: Any) -> None:
        self._columns, self._rows = columns, rows

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name][self._rows]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


@dataclass(frozen=True)
class Feedback:
    """How n proposed points did, in the order of the proposal. The arrays are the sampler's to keep, not to change."""

    unit: Floats
    run: Ints
    point: Ints
    """The `point` column."""
    status: NDArray[np.int8]
    score: Floats
    """What to minimise: loss, scaling, skipped stages and novelty in one number. No invalid point scores below a valid
    one. Without novelty a valid point scores 0. Unphysical and failed points score inf. It is never NaN."""
    violations: Floats
    """Shape (len(bounds), n), before weight and transform: 0 where a bound holds, NaN where it was not evaluated."""
    skipped: Ints
    """How many `when` stages each point skipped."""
    columns: Columns
    axes: Mapping[str, Axis]
    objectives: Floats | None = None
    """Shape (n, m), under `aggregate = "vector"`. Never NaN; inf ranks last."""
    tag: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    """As proposed. Empty if the proposal had none."""

    @property
    def valid(self) -> Bools:
        return self.status == Status.VALID.value

    def coordinates(self, name: str) -> Floats:
        """A column on its axis."""
        axis = self.axes[name]
        return axis.coordinates(self.columns[name]) if axis.dimension is None else self.unit[:, axis.dimension]

    def take(self, rows: Any) -> "Feedback":
        """The feedback on some of the points."""
        each = (self.unit, self.run, self.point, self.status, self.score)
        unit, run, point, status, score = (array[rows] for array in each)
        objectives = None if self.objectives is None else self.objectives[rows]
        violations, skipped, columns = self.violations[:, rows], self.skipped[rows], _Rows(self.columns, rows)
        tag = self.tag[rows] if len(self.tag) else self.tag
        return Feedback(unit, run, point, status, score, violations, skipped, columns, self.axes, objectives, tag)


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
    """The values of `loss.scale` that it can use; the first is the default."""
    aggregates: ClassVar[tuple[str, ...]] = ("sum", "max")
    """The same for `loss.aggregate`."""
    takes_novelty: ClassVar[bool] = False
    takes_seeds: ClassVar[bool] = False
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
        raise ScanError(f"its saved state has version {version}, and it reads only version {self.state_version}")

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
