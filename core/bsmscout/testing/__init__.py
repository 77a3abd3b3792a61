"""The contract suites: pytest classes that a plugin's tests inherit. See docs/plugins.md.

class TestAnnealing(SamplerSuite):
    plugin = Annealing
"""

from bsmscout.errors import require

_MODULES = ("boxmap", "calculator", "common", "constraint", "detector", "landscapes", "likelihood", "sampler")
require("pytest", "test").register_assert_rewrite(*(f"{__name__}.{module}" for module in _MODULES))

from bsmscout.testing.boxmap import BoxMapSuite  # noqa: E402
from bsmscout.testing.calculator import CalculatorSuite  # noqa: E402
from bsmscout.testing.common import offering  # noqa: E402
from bsmscout.testing.constraint import ConstraintSuite  # noqa: E402
from bsmscout.testing.detector import DetectorSuite  # noqa: E402
from bsmscout.testing.likelihood import LikelihoodSuite  # noqa: E402
from bsmscout.testing.sampler import SamplerSuite  # noqa: E402

__all__ = [
    "BoxMapSuite",
    "CalculatorSuite",
    "ConstraintSuite",
    "DetectorSuite",
    "LikelihoodSuite",
    "SamplerSuite",
    "offering",
]
