"""Work that runs beside the driver's loop, as a generator which yields whenever it has to wait."""

from collections.abc import Callable, Generator
from typing import TypeVar

T = TypeVar("T")
Waiting = Generator[None, None, T]


def completed(work: Waiting[T], meanwhile: Callable[[], None] = lambda: None) -> T:
    """Run the work to its end, and give its result. `meanwhile` is called whenever it has waited."""
    try:
        while True:
            next(work)
            meanwhile()
    except StopIteration as end:
        return end.value
