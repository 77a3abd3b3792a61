"""The volume or the evidence that a weighted sample estimates, as `summary.json` has it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

KINDS = {"log_evidence": ("ln of the evidence", 1.0), "log10_volume": ("log10 of the allowed volume", math.log(10))}
"""The keys in a summary, each with its name and the factor that makes it a natural logarithm."""
Z95 = 1.96
"""Standard deviations to each side of a 95% interval."""


@dataclass(frozen=True)
class LogIntegral:
    """A natural logarithm, its error, and how far its 95% interval reaches below and above it."""

    key: str
    value: float
    error: float
    below: float
    above: float
    evaluations: int
    effective_sample: float | None

    @classmethod
    def read(cls, summary: Mapping[str, Any], key: str) -> Self:
        """JSON has null for an error or an end that is infinite."""
        unit, value, error = KINDS[key][1], summary[key], summary[f"{key}_error"]
        error = math.inf if error is None else error
        ends = summary.get(f"{key}_interval") or (value - Z95 * error, value + Z95 * error)
        below, above = (math.inf if end is None else unit * abs(end - value) for end in ends)
        evaluations = summary.get("integral", summary)["evaluations"]
        return cls(key, unit * value, unit * error, below, above, evaluations, summary.get("effective_sample"))

    def summary(self, earlier: Mapping[str, Any]) -> dict[str, Any]:
        """Its keys. What else the `earlier` summary says under `integral` is kept."""
        key, unit, ends = self.key, KINDS[self.key][1], [self.value - self.below, self.value + self.above]
        size = {"effective_sample": self.effective_sample} if self.effective_sample else {}
        natural = {"log": self.value, "error": self.error, "interval": ends, "evaluations": self.evaluations}
        return {
            key: self.value / unit,
            f"{key}_error": self.error / unit,
            f"{key}_interval": [end / unit for end in ends],
            "integral": earlier.get("integral", {}) | natural | size,
            **size,
        }

    def __str__(self) -> str:
        name, unit = KINDS[self.key]
        digits = max(2, 1 - math.floor(math.log10(min(self.error / unit, 1) or 1e-3)))
        numbers = (self.value, self.error, self.value - self.below, self.value + self.above)
        return "{}: {} +- {} (95%: {} to {})".format(name, *(f"{each / unit:.{digits}f}" for each in numbers))
