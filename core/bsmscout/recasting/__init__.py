"""New scan folders from the points of others: `recast` judges them again, and `merge` joins them."""

from bsmscout.recasting.merging import merge
from bsmscout.recasting.recast import finish_recast, recast

__all__ = ["finish_recast", "merge", "recast"]
