"""The sampler `profile`: the best fit and the profile likelihood. See docs/profile.md.

`Minimum` keeps the best fit, and `GlobalSearch` looks for a better one. Each `ProfileMap` fills a `NodeGrid` over one
or two `Coordinate`s, and `intervals` reads the ends from it. They give orders, which `Scheduler` runs on the solver,
and they share their results in the `Pool`.
"""

from bsmscout_plugins.samplers.profile.sampler import Profile

__all__ = ["Profile"]
