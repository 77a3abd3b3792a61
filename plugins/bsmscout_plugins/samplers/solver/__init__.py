"""The local solver that `cover`, `profile` and the search for separate regions share. See docs/cover.md.

`Solver` advances many instances as a stream. `Quantities` reads the numbers that they see from each point.
`instances` holds their arrays and all settings; `stepping`, `projection` and `learning` are the kernels.
"""

from bsmscout_plugins.samplers.solver.instances import Ending
from bsmscout_plugins.samplers.solver.quantities import Quantities, Results
from bsmscout_plugins.samplers.solver.solver import Solver

__all__ = ["Ending", "Quantities", "Results", "Solver"]
