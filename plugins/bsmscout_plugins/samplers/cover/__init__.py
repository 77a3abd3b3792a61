"""`cover`: find the allowed region and fill the planes that it is plotted on. See docs/cover.md.

`sampler` shares each batch among four searches:

- `population`, which finds the region;
- `walkers`, with what they know (`crew`) and how they step (`steering`, `projection`);
- `moves`, which are blind;
- `guide`, with its `surrogate`, made of a `process` and `warps`.

They see each point through `readout`, and the map through `atlas` and its `rulers`. `growth` words the result.
"""

from bsmscout_plugins.samplers.cover.sampler import Cover

__all__ = ["Cover"]
