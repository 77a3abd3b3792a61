"""The models of a manifest's own tables. A plugin's options stand beside the keys of its `PLUGIN_TABLES` entry."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, WithJsonSchema

from bsmscout.plugin.options import Column, Duration, MachinePath, Number, Options, locate
from bsmscout.plugin.variables import MAX_ENTRIES, Shape

BOOKKEEPING = ("point", "run", "generation", "status", "reason", "loss")
MAX_RUNS = 100_000
MAX_BATCH = 1_000_000


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _pair(value: Any) -> Any:
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError(f"expected two entries in brackets, found {value!r}")
    return value


def _number_or_expression(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError(f"expected a number or an expression in quotes, found {value!r}")
    return value


def _count(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a whole number, found {str(value).lower()}")
    return value


def _paths(value: Any) -> Any:
    value = _listed(value)
    return [locate(item) if isinstance(item, str) else item for item in value] if isinstance(value, list) else value


def _plain_text(text: str) -> str:
    if any(character in text for character in "\b\t\n\f\r"):
        raise ValueError("in double quotes, TOML reads \\t, \\b, \\n, \\f and \\r as control codes. Use single quotes")
    return text


Label = Annotated[str, AfterValidator(_plain_text)]
_ONE_OR_MORE = WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}})
_FALSE_REMOVES = BeforeValidator(lambda value: None if value is False else value)
Names = Annotated[list[str], BeforeValidator(_listed), _ONE_OR_MORE]
Count = Annotated[int, BeforeValidator(_count)]
End = Annotated[float | str, BeforeValidator(_number_or_expression)]


class ParameterTable(Options):
    """A parameter. A number in its place fixes it, and an expression in quotes ties it to others."""

    range: Annotated[tuple[End, End], BeforeValidator(_pair)] | None = None
    """The lowest and highest value: numbers, or expressions that may use other parameters."""
    map: str = "linear"
    """How the range is sampled: linear, log, signed, signed-log, or a plugin's map."""
    integer: bool = False
    """Only the whole numbers of the range, both ends included."""
    periodic: bool = False
    """The two ends of the range are one point, as for a phase."""
    complex: bool = False
    """The range gives the size, and the phase is free."""
    shape: Shape = ()
    """For an array, such as [3, 3]. Each entry is a column, such as Y_1_2."""
    choices: Annotated[list[Any], Field(max_length=MAX_ENTRIES)] | None = None
    """In place of a range: the texts or the numbers that it can be."""
    normal: Annotated[tuple[Number, Number], BeforeValidator(_pair)] | None = None
    """In place of a range: the mean and the standard deviation of a nuisance parameter."""
    value: Any = None
    """In place of a range: a constant number, text or array."""
    label: Label = ""
    """Its name in plots and tables. LaTeX goes between dollar signs."""
    unit: Label = ""
    """Its unit in plots and tables, such as "GeV"."""


class AxisTable(Options):
    """How novelty, samplers, metrics and plots see a column."""

    range: Annotated[tuple[Number, Number], BeforeValidator(_pair)] | None = None
    """The range to show, to cover and to measure."""
    map: str | None = None
    """The scale, such as linear or log."""
    label: Label = ""
    """Its name in plots and tables. LaTeX goes between dollar signs."""
    unit: Label = ""
    """Its unit in plots and tables, such as "GeV"."""


class CalculatorTable(Options):
    """A stage that turns columns into more columns."""

    use: str
    """The calculator plugin."""
    when: Literal["always", "others-pass"] = "always"
    """With "others-pass", it runs only for points that pass all constraints known before it."""
    timeout: Duration | None = None
    """The longest time for one point, which then fails."""
    keep_files: Names = Field(default=[])
    """Files of this calculator to keep for each valid point."""
    verify: bool | Annotated[float, Field(gt=0)] = True
    """Whether a few points are evaluated again and compared. A number is the relative tolerance, in place of 1e-5."""


RUNNING_KEYS = ("when", "timeout", "keep_files", "verify")
"""These keys say how a calculator is run. They change none of its results."""


class ConstraintTable(Options):
    """A bound that a valid point satisfies."""

    use: str = "interval"
    """The constraint plugin."""
    on: Names | None = None
    """The column or expression that it bounds, or a list of them. By default, the constraint's own name."""
    weight: Annotated[Number, Field(gt=0, allow_inf_nan=False)] = 1.0
    """The factor on its share of the loss."""
    enforce: bool = True
    """If false, it excludes nothing, and is stored as the column pass_NAME."""


class LikelihoodTable(Options):
    """A term of chi2 = -2 ln L. It is stored as the column chi2_NAME, and the sum of all terms as chi2_total."""

    use: str = "gaussian"
    """The likelihood plugin."""
    on: Annotated[Names, Field(min_length=1)] | None = None
    """The prediction: a column or an expression, or a list of them. By default, the term's own name."""


class LossTable(Options):
    """How violations become one number."""

    transform: Literal["log1p", "none"] = "log1p"
    """Applied to each violation C: ln(1 + C), or C itself."""
    scale: Literal["minmax", "none"] | None = None
    """With "minmax", each constraint spans 0 to 1 within a generation. The sampler chooses the default."""
    aggregate: Literal["sum", "max", "vector"] | None = None
    """How constraints combine. "vector" keeps them apart, for multi-objective samplers."""


class SamplerTable(Options):
    """The search method."""

    use: str = "cover"
    """The sampler plugin."""


class NoveltyTable(Options):
    """A reward for points unlike the valid points found so far."""

    use: str = "hbos"
    """The detector plugin."""
    focus: Names = Field(default=["parameters"], min_length=1)
    """The columns that it looks at. "parameters" and "constrained" each stand for all of that kind."""
    shared: bool = False
    """One density for all runs, in place of one for each."""


class SeedsTable(Options):
    """Points to start from."""

    sources: Annotated[list[Path], BeforeValidator(_paths), _ONE_OR_MORE] = Field(default=[], alias="from")
    """Scan folders, or CSV or Parquet files. Their valid points are used."""
    outlying: Annotated[Number, Field(gt=0, le=1)] = 1.0
    """The fraction of them to use, the most outlying first."""
    focus: Names | None = None
    """The columns in which to be outlying. By default those of the detectors, or else the parameters."""


class RunTable(Options):
    """The size of the scan."""

    runs: Count = Field(default=1, ge=1, le=MAX_RUNS)
    """How many independent searches there are. They advance together."""
    evaluations: Count = Field(default=10_000, ge=1, lt=2**62)
    """How many points the whole scan may evaluate. The runs share them equally."""
    seed: Count | None = Field(default=None, ge=0, lt=2**63)
    """The seed of all random numbers. If there is none, one is drawn and saved with the scan."""
    keep: Literal["all", "valid"] = "all"
    """Which points are stored."""
    batch: Count | None = Field(default=None, ge=1, le=MAX_BATCH)
    """Points per step, for samplers with no population of their own. The sampler chooses the default."""
    order: Literal["fixed", "arrival"] | None = None
    """With "fixed", a seed gives one table with any workers. With "arrival", no point waits for a slower one."""
    time_limit: Annotated[Duration | None, _FALSE_REMOVES] = None
    """Each run or resume stops after this long, such as "11h30m", and can be resumed."""
    stop_after_valid: Annotated[Annotated[Count, Field(ge=1)] | None, _FALSE_REMOVES] = None
    """Stop at the end of the step that reaches this many valid points."""
    fail_fast: bool = True
    """Stop if the first points all fail in the same way."""
    rare_outputs: list[Column] = Field(default=[])
    """Outputs whose entry is spelt right but may never occur. `absent` may then give their value at every point."""


class ReportTable(Options):
    """What the report and the metrics show."""

    planes: list[Annotated[tuple[Column, Column], BeforeValidator(_pair)]] = Field(default=[])
    """The pairs of columns to draw and to measure coverage on."""


class ClusterTable(Options):
    """Dask workers on other machines. With `kind`, any other key, such as `cores`, goes to dask-jobqueue as it is."""

    model_config = ConfigDict(extra="allow")

    address: str | None = None
    """A running Dask scheduler, such as "tls://head:8786"."""
    kind: Literal["slurm", "htcondor", "pbs", "sge", "lsf", "oar", "moab", "srun"] | None = None
    """The queue to submit workers to, or "srun" for the nodes of the Slurm job that runs the scan."""
    jobs: Count = Field(default=1, ge=1, le=10_000)
    """How many queue jobs to keep submitted."""
    tls: bool = True
    """If false, anyone who can reach the scheduler can run code as you."""
    tls_ca: MachinePath | None = None
    """With `address`: the certificate authority's file. By default, that of Dask's own configuration."""
    tls_cert: MachinePath | None = None
    """With `address`: your certificate."""
    tls_key: MachinePath | None = None
    """With `address`: your key."""

    @property
    def workers(self) -> int:
        """How many points it can evaluate at once, or 0 if the manifest does not say."""
        return self.jobs * int((self.model_extra or {}).get("cores", 0))


PLUGIN_TABLES: dict[str, type[Options]] = {
    "calculators": CalculatorTable,
    "constraints": ConstraintTable,
    "likelihood": LikelihoodTable,
    "sampler": SamplerTable,
    "novelty": NoveltyTable,
}
PLUGIN_KINDS = {
    "calculators": "calculator",
    "constraints": "constraint",
    "likelihood": "likelihood",
    "sampler": "sampler",
    "novelty": "detector",
}
TABLES: dict[str, type[Options] | None] = {
    "parameters": ParameterTable,
    "derived": None,
    **PLUGIN_TABLES,
    "loss": LossTable,
    "seeds": SeedsTable,
    "run": RunTable,
    "axes": AxisTable,
    "report": ReportTable,
    "cluster": ClusterTable,
}
"""The model of each table, or of each entry of those in `NAMED_TABLES`. A derived column is just an expression."""
NAMED_TABLES = {
    "parameters": 5000,
    "calculators": 100,
    "derived": 5000,
    "constraints": 5000,
    "likelihood": 5000,
    "novelty": 1000,
    "axes": 5000,
}
"""The tables of named entries, and how many each may have."""
