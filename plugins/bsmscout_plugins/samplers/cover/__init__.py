"""`cover`: find the allowed region and fill the planes that it is plotted on. See docs/cover.md."""

from bsmscout_plugins.samplers.cover.sampler import Cover

__all__ = ["Cover"]
