"""`cover`: find the allowed region, push its edges on each plane, and say what holds them. See docs/cover.md.

`sampler` runs the searches, `shares` divides the evaluations among them, and `settings` holds their numbers.

- `climbs` use the solver. `tasks` says where each starts, `goals` where it heads, and `climbers` what it knows.
  `physical` turns them away from unphysical points, and `evidence` reads why they ended.
- `moves` and `population` need no slopes, `sweeps` look for narrow dips, and `screening` for small basins.
- `guide` screens candidates with a `surrogate`, made of a `gaussian_process` and `transforms`.

The map is an archive with the layers of `planes`. `edges`, `ends`, `holders`, `growth` and `challenge` gather the
evidence about it, and `verdict` and `findings` judge and word that.
"""

from bsmscout_plugins.samplers.cover.sampler import Cover

__all__ = ["Cover"]
