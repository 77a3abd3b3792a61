"""Find and map the allowed regions of models beyond the Standard Model.

result = bsmscout.run("3hdm/quickstart")
result.points(["mC1", "mC2"], status="valid")
"""

import importlib
from typing import TYPE_CHECKING, Any

from bsmscout.errors import BsmscoutError, InputError, ManifestError, ScanError, Unphysical

if TYPE_CHECKING:
    from bsmscout.evaluation import evaluate
    from bsmscout.recasting import merge, recast
    from bsmscout.result import Result, load
    from bsmscout.scanning import resume, run
    from bsmscout.trial import check

__all__ = [
    "BsmscoutError",
    "InputError",
    "ManifestError",
    "Result",
    "ScanError",
    "Unphysical",
    "check",
    "evaluate",
    "load",
    "merge",
    "recast",
    "resume",
    "run",
]

_HOMES = {"run": "scanning", "resume": "scanning", "load": "result", "Result": "result"}
_HOMES |= {"evaluate": "evaluation", "check": "trial", "recast": "recasting", "merge": "recasting"}


def __getattr__(name: str) -> Any:
    """The numerical libraries load on first use, which keeps `bsmscout --help` and the workers quick to start."""
    if name not in _HOMES:
        raise AttributeError(f"module 'bsmscout' has no attribute '{name}'")
    return getattr(importlib.import_module(f"bsmscout.{_HOMES[name]}"), name)
