"""What to do about a calculator that does not repeat its results."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from bsmscout.engine.evaluator import Evaluator
from bsmscout.engine.pipeline import Pipeline
from bsmscout.engine.verification import Irreproducible
from bsmscout.errors import ScanError
from bsmscout.workers.pools import Isolation

log = logging.getLogger("bsmscout")

CHANGED = "A data file, a program or a package has changed, or is out of reach. Restore it."
T = TypeVar("T")


def with_remedies(make: Callable[[], Evaluator], work: Callable[[Evaluator], T]) -> T:
    """For work that stores nothing: after a failed check, do it again in a safer way, or raise `ScanError`."""
    while True:
        evaluator = make()
        try:
            return work(evaluator)
        except Irreproducible as fault:
            isolation, cause = remedy(fault, evaluator.pipeline)
            if isolation is None:
                raise ScanError(f"{fault}\n{cause}") from None
            log.warning("A check failed: %s\n%s %s", fault, cause, " ".join(isolation.describe()))
            evaluator.pools.restart(isolation)


def remedy(fault: Irreproducible, pipeline: Pipeline) -> tuple[Isolation | None, str]:
    """A safer way to run the calculators, if one is left, and the likely cause in words."""
    pools, stages = pipeline.pools, pipeline.steps.model.stages
    isolation, name = pools.isolation, fault.stage
    if fault.changed or fault.cause:
        return None, fault.cause or CHANGED
    if name not in isolation.singly and any(
        stage.name == name and (stage.interface.block or 1) > 1 for stage in stages
    ):
        cause = "Its result seems to depend on the other points of a call, as when a max, sum or any lacks its axis."
        return replace(isolation, singly=(*isolation.singly, name)), cause
    if not isolation.serial and (pools.width > 1 or pools.cluster or len(pipeline.segments) > 1):
        cause = "Workers or calculators seem to share a file or a global variable."
        if pools.cluster:
            return None, f"{cause} Give each point its own files, and all machines the same programs and data."
        return replace(isolation, serial=True), cause
    return None, (
        "It seems to keep something from earlier points: a global variable, a cache, a changed default argument or a "
        f"file. Correct that. If the difference is harmless, set calculators.{name}.verify to a relative tolerance, "
        "or to false."
    )
