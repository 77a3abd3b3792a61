"""Uniform points of the allowed region, and its share of the box. See docs/uniform.md."""

from bsmscout_plugins.samplers.uniform.sampler import Uniform

__all__ = ["Uniform"]
