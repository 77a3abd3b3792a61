"""Uniform points of the allowed region, and its share of the box. See docs/uniform.md.

To read, from the top:

sampler     asks and tells; `plan` sizes its descents, and `record` is its checkpoint
descent     chains that go down through levels of `height`, by `moves`
islands     a level for each group of chains that `gaps` finds
estimate    the volume from a `tally` of valid states, with its error from the chains' `families`
findings    what the user is told
"""

from bsmscout_plugins.samplers.uniform.sampler import Uniform

__all__ = ["Uniform"]
