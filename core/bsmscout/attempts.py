"""Driving a scan to its end. Where a check fails, the rows in doubt are withdrawn and computed again more safely."""

import logging
import shutil
import threading
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from bsmscout.engine.driver import Driver
from bsmscout.engine.evaluator import Evaluator
from bsmscout.engine.outages import Outage
from bsmscout.engine.recorder import Recorder
from bsmscout.engine.remedies import remedy
from bsmscout.engine.retrying import retry_failures
from bsmscout.engine.search import Search
from bsmscout.engine.verification import Irreproducible
from bsmscout.errors import ScanError
from bsmscout.session import Session
from bsmscout.store.folder import MANIFEST
from bsmscout.store.record import Record
from bsmscout.store.withdrawal import withdraw
from bsmscout.wording import command

log = logging.getLogger("bsmscout")

RESTART_WITHIN = 600.0
"""After a failed check, a scan starts again by itself only if it has run for fewer seconds than this."""


@dataclass
class Attempts:
    """One `run` or `resume`, which starts a new driver after each withdrawal, and for an outdated sampler."""

    record: Record
    session: Session
    stop: threading.Event
    began: float

    def run(self, search: Search, evaluator: Evaluator, retry: bool) -> Driver:
        """The driver that has ended. With `retry`, the failed points are evaluated again first."""
        plan, folder, pools = search.plan, self.record.folder, self.session.pools
        withdrawn, refusal = None, ""
        while True:
            with closing(Recorder(folder, plan)) as recorder:
                driver = Driver(search, evaluator, recorder, self.session.versions(), self.record.derived)
                driver.restore()
                if withdrawn:
                    _settle_withdrawal(driver, withdrawn, refusal)
                if not (fault := self._drive(driver, retry)) and not search.outdated:
                    return driver
            withdrawn, refusal = self._withdraw(fault, driver) if fault else (None, "")
            retry = retry and fault is not None
            search = self.session.search(plan)
            references = evaluator.verifier.points.references
            evaluator = Evaluator(plan, pools, evaluator.watchlist, plan.run.fail_fast)
            evaluator.verifier.points.references = references  # the new attempt must have the same physics

    def _drive(self, driver: Driver, retry: bool) -> Irreproducible | None:
        def show() -> None:
            self.session.display.update(driver.progress)

        log.debug("Scanning from point %d of %d.", driver.tally.evaluations, driver.plan.run.evaluations)
        try:
            for _ in retry_failures(driver) if retry else ():
                show()
                if self.stop.is_set():
                    break
            if not driver.search.outdated:
                driver.run(self.stop, self.began, show)
        except Irreproducible as fault:
            return fault
        except Exception as error:
            log.debug("The scan failed.", exc_info=True)
            if isinstance(error, Outage):
                raise ScanError(f"{error} Once it is over: {command('resume', self.record.folder)}") from None
            raise
        return None

    def _withdraw(self, fault: Irreproducible, driver: Driver) -> tuple[Path, str]:
        """Where the rows go, and the error that ends the scan unless it starts again."""
        folder, (isolation, cause) = self.record.folder, remedy(fault, driver.pipeline)
        self.session.pools.restart(isolation)
        self.record.isolation = asdict(self.session.pools.isolation)
        self.record.refusal = f"{fault}\n{cause}" if fault.cause else ""
        self.record.write((folder / MANIFEST).read_text(encoding="utf-8"))
        place = withdraw(folder, everything=not fault.changed)
        action = isolation.describe() if isolation else []
        if isolation and driver.seconds < RESTART_WITHIN:
            log.warning("A check failed: %s\n%s The scan starts again. %s", fault, cause, " ".join(action))
            return place, ""
        again = [f"`{command('resume', folder)}` computes them again."] if isolation or fault.changed else []
        moved = " ".join([f"The rows in doubt are taken out of the scan, and lie in {place}.", *again, *action])
        return place, f"{fault}\n{cause}\n{moved}"


def _settle_withdrawal(driver: Driver, place: Path, refusal: str) -> None:
    """Bring the summary in line with the rows that are left. Withdrawn rows are kept only if the scan stops."""
    driver.state = "failed" if refusal else "running"
    driver.checkpoint(guarded=False)
    if refusal:
        raise ScanError(refusal)
    shutil.rmtree(place)
    with suppress(OSError):  # it holds earlier ones
        place.parent.rmdir()
