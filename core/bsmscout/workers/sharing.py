"""Keeping two workers of one calculator from mixing their points through a file."""

import logging

from bsmscout.errors import InputError
from bsmscout.plugin import Outcome

log = logging.getLogger("bsmscout")


class SharedFile(InputError):
    """The results of the batch under way cannot be trusted."""


class Sharing:
    def __init__(self, name: str, automatic: bool) -> None:
        self.name, self.automatic = name, automatic
        self.risky = False
        """Whether a second worker might be unsafe. Only the user's word starts one then."""
        self._scratch: set[str] = set()

    def see(self, outcome: Outcome) -> None:
        """Called where there may be several workers."""
        if outcome.shares_files and not self.risky:
            self.risky = True
            if self.automatic:
                advice = "If each point has a folder of its own, --workers N is safe and faster."
                log.info("%s writes files or starts programs, so it gets one worker. %s", self.name, advice)
            else:
                log.warning("%s writes files or starts programs. Each point must have its own file names.", self.name)
        for path in (path for path, role in outcome.paths.items() if role == "scratch" and not self.automatic):
            if path in self._scratch:  # each worker reports a file once
                raise SharedFile(
                    f"two workers of '{self.name}' both write {path} and then use it, so their points would mix. "
                    "Give each point a temporary folder, or use --workers 1"
                )
            self._scratch.add(path)
