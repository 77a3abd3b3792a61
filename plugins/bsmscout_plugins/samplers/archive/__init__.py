"""The archive of cells: what is known about each cell of each plane.

`Binning` places values among the cells of each axis. `Archive` keeps the points. `cell_table` writes `cells.parquet`.
"""

from bsmscout_plugins.samplers.archive.archive import Archive, Layer
from bsmscout_plugins.samplers.archive.binning import CELLS, Binning
from bsmscout_plugins.samplers.archive.table import STATES, PlaneCells, cell_table

__all__ = ["CELLS", "STATES", "Archive", "Binning", "Layer", "PlaneCells", "cell_table"]
