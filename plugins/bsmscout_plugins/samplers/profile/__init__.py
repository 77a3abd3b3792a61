"""The sampler `profile`: the best fit and the profile likelihood. See docs/profile.md.

`minimum` searches for the best fit. Each `ProfileMap` fills a `Grid` over one or two `Coordinate`s, and `intervals`
reads the ends from it. They give orders, which `Scheduler` runs on the solver, and share their results in the `Pool`.
"""

from bsmscout_plugins.samplers.profile.sampler import Profile

__all__ = ["Profile"]
