"""Comparing the functions of a notebook or a script with the source files that were written from them.

A file cannot hold what the notebook has set in an installed package, such as `mpmath.mp.dps`. So a fork of the
notebook's process calls the functions themselves at a few stored points. A crash or a hang there proves nothing.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np

from bsmscout.engine.comparison import Comparison, PointResult
from bsmscout.engine.segments import call_of
from bsmscout.engine.waiting import Waiting
from bsmscout.manifest.plan import Model, Stage
from bsmscout.manifest.source import live_functions
from bsmscout.plugin import CalculatorContext, FunctionCalculator
from bsmscout.workers.host import Host
from bsmscout.workers.messages import Spec, Task

LIVE_DIFFERS = (
    "The workers import packages afresh, and each function has its own global variables. Make settings such as "
    "mpmath.mp.dps inside the function, and pass values from one function to another as outputs."
)
MOST_POINTS, ENOUGH_SECONDS = 8, 0.2
"""This many points are compared, or fewer if they take this long."""
LEAST_WAIT = 3.0
"""Seconds after which the fork is given up, besides three times what a new worker took for one point."""
_MODULE = "bsmscout_live"


def _live_options(stage: Stage) -> list[str]:
    return [key for key, text in stage.table.given.items() if isinstance(text, str) and text in live_functions]


def _evaluate(
    model: Model, stages: Sequence[Stage], samples: Sequence[PointResult], scratch: Path
) -> list[PointResult]:
    """In the fork: the samples with the outputs of the live functions computed again from their stored inputs.

    Functions from files are called too, because they may leave a global variable for a live one.
    """
    host, module, found = Host(), sys.modules.setdefault(_MODULE, ModuleType(_MODULE)), []
    for stage in stages:
        options = dict(stage.table.given)
        for key in _live_options(stage):
            setattr(module, name := f"function_{len(vars(module))}", live_functions[options[key]])
            options[key] = f"{_MODULE}:{name}"
        host.load(Spec(stage.name, stage.table.plugin, options), CalculatorContext(stage.name, scratch))
    end = time.monotonic() + ENOUGH_SECONDS
    for sample in samples[:MOST_POINTS]:
        found.append(again := replace(sample, values=sample.values.copy()))
        for stage in stages:
            needs, outputs = stage.interface.needs, model.rows_of(stage.interface.provides)
            if np.isnan(sample.values[outputs]).all():  # the point did not get so far
                break
            reply = host.run(Task((call_of(stage),), needs, sample.values[model.rows_of(needs), None], {}))
            if _live_options(stage) and not (reply.lost or reply.outcomes[0].rejected):
                again.values[outputs] = reply.outcomes[0].values[:, 0]
        if time.monotonic() > end:
            break
    return found


def live_difference(
    comparison: Comparison, samples: Sequence[PointResult], seconds: float, patience: float
) -> Waiting[tuple[str, str] | None]:
    """A calculator and a sentence, if a live function does not give the results of these checked points.

    A new worker took that many `seconds` for one point. `patience` is the longest wait before it yields.
    """
    model = comparison.model
    stages = [stage for stage in model.stages if issubclass(stage.table.plugin, FunctionCalculator)]
    stages = [stage for stage in stages if not stage.interface.needs_files]
    if not any(map(_live_options, stages)) or comparison.noise[0].any():
        return None
    (reader, writer), scratch = multiprocessing.Pipe(duplex=False), tempfile.TemporaryDirectory(prefix="bsmscout-")
    with warnings.catch_warnings(action="ignore"):  # Python warns of a fork beside other threads
        child = os.fork()
    if not child:
        try:
            sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
            writer.send(_evaluate(model, stages, samples, Path(scratch.name)))
        finally:
            os._exit(0)
    writer.close()
    end, found = time.monotonic() + LEAST_WAIT + 3 * seconds, list[PointResult]()
    try:
        while not (ready := reader.poll(patience)) and time.monotonic() < end:
            yield
        with suppress(EOFError):
            found = reader.recv() if ready else []
    finally:
        reader.close()
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        scratch.cleanup()
    for stored, live in zip(samples, found, strict=False):
        for column in comparison.differing(stored, live):
            stage, what, there, here = comparison.contrast(column, stored, live, stored.parameters(model))
            return (
                stage,
                f"the function of '{stage}' depends on this session. {what} is {here} here, but {there} in a worker.",
            )
    return None
