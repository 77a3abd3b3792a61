"""Finding outputs whose entry no program has ever written. Such an entry is probably misspelt."""

import json
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from bsmscout.errors import ScanError
from bsmscout.manifest.box import Formula
from bsmscout.manifest.plan import Model
from bsmscout.plugin import Bound
from bsmscout.plugin.likelihood import CHI2_TOTAL
from bsmscout.plugin.presence import Presence
from bsmscout.wording import counted

log = logging.getLogger("bsmscout")

ENOUGH = 100
"""Points without an entry that stop a scan. An entry that 10% of points have shows in all but 1 scan of 37,000."""


def judging_columns(model: Model, bounds: Sequence[Bound] | None = None) -> set[str]:
    """The columns on which these bounds depend, directly or through later steps. By default, all bounds and chi2."""
    names = {name for bound in ((*model.bounds, *model.noted) if bounds is None else bounds) for name in bound.on}
    names.update([CHI2_TOTAL] if bounds is None else ())
    for step in reversed(model.steps):
        if not names.isdisjoint([step.name] if isinstance(step, Formula) else step.gives):
            names.update(step.needs)
    return names


class AbsentOutputs:
    """The counts of `Outcome.presence`, added up over all workers and resumes."""

    def __init__(self, model: Model, rare: Collection[str] = ()) -> None:
        self.counts: dict[str, Presence] = {}
        self._guarded = judging_columns(model).difference(rare)
        self._rare = rare

    def state(self) -> dict[str, Any]:
        return {name: asdict(counts) for name, counts in self.counts.items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.counts = {name: Presence(**saved) for name, saved in state.items()}

    def see(self, presence: Mapping[str, Presence]) -> None:
        """Raises `ScanError` once a default has decided the status of many points, and its entry has never occurred."""
        for name, counts in presence.items():
            self.counts[name] = self.counts[name] + counts if name in self.counts else counts
        if presence:
            self._refuse(ENOUGH)

    def conclude(self) -> None:
        """At the end of the work, any number of such points is too many. Other absent outputs get a warning."""
        self._refuse(1)
        for line in self.summary().values():
            log.warning("%s", line)

    def summary(self) -> dict[str, str]:
        """A sentence for each column whose entry has never occurred."""
        return {
            name: _sentence(name, counts)
            for name, counts in self.counts.items()
            if not counts.found and counts.closed + counts.lacking and name not in self._rare
        }

    def _refuse(self, enough: int) -> None:
        doubtful = [
            name
            for name, counts in self.counts.items()
            if not counts.found and counts.replaced and counts.lacking >= enough and name in self._guarded
        ]
        if doubtful:
            lines = [
                f"points were judged on the value that `absent` gives to {', '.join(doubtful)}, never on a real one",
                *self.summary().values(),
                "Correct the entry and start again. If it is right, and only rare, "
                f"add --set 'run.rare_outputs={json.dumps([*self._rare, *doubtful])}'.",
            ]
            raise ScanError("\n  ".join(lines))


def _sentence(name: str, counts: Presence) -> str:
    points = counted(counts.closed + counts.lacking, "point")
    start = f"The output '{name}' has never occurred: {counts.entry} was absent at {points}."
    if not counts.lacking:
        return f"{start} The decay was closed at each of them."
    return f"{start} The nearest entry that does occur is {counts.nearest}." if counts.nearest else start
