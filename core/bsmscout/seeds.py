"""Choosing the points that a seeded scan starts from."""

import logging
import math
from pathlib import Path

import numpy as np

from bsmscout.engine.novelty import coordinates, focus_axes
from bsmscout.engine.sampler_setup import seed_unit
from bsmscout.errors import InputError, OptionError, suggest
from bsmscout.manifest.box import Formula
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.tables import NoveltyTable, SeedsTable
from bsmscout.plugin import Axis, DetectorContext, Floats
from bsmscout.point_source import PointSource
from bsmscout.registry import Registry
from bsmscout.status import STATUS_NAMES

log = logging.getLogger("bsmscout")

MAX_SEEDS = 200_000
"""More seeds than this are thinned evenly."""
_ROUNDING = 1e-9


def _read(plan: Plan, path: Path, required: list[str], optional: list[str]) -> dict[str, Floats]:
    """The valid points of a scan or a table. A table without a `status` column is taken as all valid."""
    source = PointSource(path, required)
    found = source.find(required, [*optional, "status"])
    status, blocks, before = found.pop("status", None), [], 0
    for frame in source.frames([*found.values(), *filter(None, [status])]):
        valid = frame
        if status:
            words = frame[status].astype(str).str.strip().str.lower()
            if not (known := words.isin(STATUS_NAMES).to_numpy()).all():
                word, row = str(words.iloc[known.argmin()]), before + known.argmin() + 1
                raise InputError(f"{path}, data row {row}: {word!r} is no status. {suggest(word, STATUS_NAMES)}")
            before += len(frame)
            valid = frame[words == "valid"]
        blocks.append([source.floats(valid, own, plan.axes.get(name, Axis(name))) for name, own in found.items()])
    return dict(zip(found, np.concatenate(blocks, axis=1), strict=True))


def _gather(plan: Plan, path: Path, required: list[str]) -> dict[str, Floats]:
    """Formulas are computed afresh, as this manifest defines them, wherever their inputs are there."""
    model = plan.model
    formulas = [step for step in (*model.box.steps, *model.steps) if isinstance(step, Formula)]
    wanted = dict.fromkeys([*required, *sum(plan.planes, ())])
    for formula in reversed(formulas):
        wanted.update(dict.fromkeys(formula.needs if formula.name in wanted else ()))
    columns = _read(plan, path, list(model.box.names), [name for name in wanted if name not in model.box.names])
    n = len(columns[model.box.names[0]])
    for name in model.box.names:
        if empty := np.count_nonzero(np.isnan(columns[name])):
            raise InputError(f"{path}: {name} is empty in {empty:,} of its {n:,} valid rows. Fill or remove them")
    for formula in formulas:
        if formula.name in wanted and all(need in columns for need in formula.needs):
            columns[formula.name] = np.broadcast_to(formula.values(columns), n).astype(float)
    if missing := [name for name in required if name not in columns]:
        raise InputError(f"{path} lacks the focus columns {', '.join(missing)}. `bsmscout eval` can add them")
    return columns


def choose_seeds(plan: Plan, table: SeedsTable, registry: Registry) -> dict[str, Floats]:
    if not table.sources:
        raise OptionError("from", "no scan or table is named", "Give one, as in --set seeds.from=scans/earlier")
    learnt = [name for novelty in plan.novelty for name in novelty.focus]
    focus = list(dict.fromkeys(table.focus or learnt or plan.model.box.names))
    each = [_gather(plan, path, [*learnt, *(focus if table.outlying < 1 else ())]) for path in table.sources]
    shared = [name for name in each[0] if all(name in columns for columns in each)]
    seeds = {name: np.concatenate([columns[name] for columns in each]) for name in shared}

    outside = ~(np.abs(plan.model.box.to_unit(seeds) - 0.5) <= 0.5 + _ROUNDING)
    if not outside.shape[1]:
        raise OptionError("from", "there is no valid point to start from", "Name a scan that found some.")
    rows = np.flatnonzero(~outside.any(axis=0))
    if len(rows) < outside.shape[1]:
        worst = plan.model.box.names[outside.sum(axis=1).argmax()]
        cause = (
            f"{outside.shape[1] - len(rows):,} of {outside.shape[1]:,} seeds are outside the box, most often in {worst}"
        )
        if not len(rows):
            raise OptionError("from", cause, "Widen its range, or use other seeds.")
        log.warning("%s. They are left out.", cause)
    if table.outlying < 1:  # arXiv:2402.07661: the points that HBOS finds rarest
        inside = {name: values[rows] for name, values in seeds.items()}
        x, run = coordinates(focus_axes(plan, focus), inside, seed_unit(plan, inside)), np.zeros_like(rows)
        kind = registry.load("detector", NoveltyTable().use)
        detector = kind(kind.options_model(), DetectorContext(1, len(focus), plan.seed(2)))
        detector.learn(x, run)
        rarest = np.argsort(detector.penalty(x, run), kind="stable")[: math.ceil(table.outlying * len(rows))]
        rows = rows[np.sort(rarest)]
    rows = rows[:: math.ceil(len(rows) / MAX_SEEDS)]
    return {name: values[rows] for name, values in seeds.items()}
