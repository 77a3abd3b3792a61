"""Showing a scan's progress and messages: live on a terminal or in a notebook, as plain lines elsewhere."""

import html
import logging
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from bsmscout.plugin.compiling import after_compiling
from bsmscout.wording import duration, printable, state_lines

log = logging.getLogger("bsmscout")

Progress = dict[str, Any]
"""At least `evaluations`, `under_way`, `budget` and `counts`; the rest as in summary.json."""


class Display:
    """The base of the displays of progress. It works out the rate and the time left, and itself shows nothing."""

    every = float("inf")

    def __init__(self) -> None:
        self._latest: Callable[[], Progress] | None = None
        self.restart_clock()

    def restart_clock(self) -> None:
        """Measure the rate from now on, as after a pause for compiling."""
        self._due = time.monotonic() + min(self.every, 2.0)
        self._marks: deque[tuple[float, int]] = deque()
        self._moving = False

    def update(self, progress: Callable[[], Progress]) -> None:
        now = time.monotonic()
        self._latest = progress
        if self.every == float("inf") or (self._marks and now < self._due):
            return
        current = progress()
        done = max(current["evaluations"] + current["under_way"], self._marks[-1][1] if self._marks else 0)
        while len(self._marks) > 2 and now - self._marks[1][0] > 30 and self._marks[1][1] < done:
            self._marks.popleft()
        if self._marks and not self._moving and done > self._marks[0][1]:
            self._marks, self._moving = deque(), True  # the first points may have waited for a compiler
        self._marks.append((now, done))
        if now >= self._due:
            self._due = now + self.every
            then, before = self._marks[0]
            rate = (done - before) / (now - then) if done > before else 0.0
            pace = f"{done:,} of {current['budget']:,} points"
            if rate:
                pace += f", {rate:,.{0 if rate > 10 else 2}f}/s, {duration((current['budget'] - done) / rate)} left"
            self.show(current, done, pace)

    def show(self, progress: Progress, done: int, pace: str) -> None:
        pass

    def say(self, text: str) -> None:
        with suppress(OSError):  # a closed pipe must not end a scan
            print(printable(text), file=sys.stderr, flush=True)


class _Lines(Display):
    every = 5.0

    def show(self, progress: Progress, done: int, pace: str) -> None:
        self.say(" | ".join([pace, *state_lines(progress)]))
        self.every = min(1.25 * self.every, 300.0)  # a scan of days should not fill its log


class _Live(Display):
    every = 0.25

    def __init__(self, stack: ExitStack) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__()
        self._live = stack.enter_context(
            Live("Starting", console=Console(stderr=True), transient=True, auto_refresh=False)
        )
        self._live.refresh()

    def show(self, progress: Progress, done: int, pace: str) -> None:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        lines = (Text(printable(line)) for line in (*state_lines(progress), *progress.get("findings", ())))
        bar = ProgressBar(progress["budget"], done, width=60)
        self._live.update(Group(bar, Text(), Text(pace, style="bold"), *lines), refresh=True)

    def say(self, text: str) -> None:
        self._live.console.print(printable(text), markup=False, highlight=False, emoji=False)


class _Cell(Display):
    """One output of a notebook's cell, which is replaced as the scan goes on."""

    every = 0.5

    def __init__(self, stack: ExitStack) -> None:
        super().__init__()
        self._output = sys.modules["IPython.display"].display({"text/plain": "Starting"}, raw=True, display_id=True)
        stack.push(self._close)

    def show(self, progress: Progress, done: int, pace: str) -> None:
        text = printable("\n".join([pace, *state_lines(progress), *progress.get("findings", ())]))
        page = f'<progress value="{done}" max="{progress["budget"]}"></progress><pre>{html.escape(text)}</pre>'
        self._output.update({"text/plain": text, "text/html": page}, raw=True)

    def _close(self, error: object, *_: object) -> None:
        if self._latest is None or error:
            self._output.update({"text/plain": ""}, raw=True)
        else:
            done = (progress := self._latest())["evaluations"]
            self.show({**progress, "findings": ()}, done, f"{done:,} of {progress['budget']:,} points")


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None
    return hasattr(shell, "kernel")


class _Messages(logging.Handler):
    def __init__(self, display: Display, level: int) -> None:
        super().__init__(level)
        self.display = display

    def emit(self, record: logging.LogRecord) -> None:
        self.display.say(record.getMessage())


@contextmanager
def displaying(quiet: bool) -> Iterator[Display]:
    """A display on standard error, which also shows the log's messages. If quiet, only its warnings."""
    with ExitStack() as stack:
        if quiet:
            display = Display()
        else:
            display = _Cell(stack) if _in_notebook() else _Live(stack) if sys.stderr.isatty() else _Lines()
        handler = _Messages(display, logging.WARNING if quiet else logging.INFO)
        stack.callback(log.setLevel, log.level)
        stack.callback(setattr, log, "propagate", log.propagate)
        log.setLevel(logging.DEBUG)
        log.propagate = False  # a program's own handlers would show each message again
        log.addHandler(handler)
        stack.callback(log.removeHandler, handler)
        after_compiling.append(display.restart_clock)
        stack.callback(after_compiling.remove, display.restart_clock)
        yield display
