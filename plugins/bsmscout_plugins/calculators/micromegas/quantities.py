"""The quantities that micrOMEGAs can give, the driver's tasks that each needs, and their values at one point."""

import math

from bsmscout.plugin import InputError, PointFailed, suggest
from bsmscout.slha import Document, Entry

_CM2_PER_PB = 1e-36
_MAX_INVISIBLE_WIDTH = 0.5e-3
"""GeV, for Z to dark matter. It is the bound of micrOMEGAs' Zinvisible, from arXiv:1401.2447."""

_NUCLEON = [f"{kind}_{nucleon}" for kind in ("si", "sd") for nucleon in ("proton", "neutron")]
_OF_A_CANDIDATE = {
    "Omega": ["relic"],
    "dm_pdg": [],
    "dm_mass": [],
    **{f"{name}_{unit}": ["nucleon"] for name in _NUCLEON for unit in ("pb", "cm2")},
}
_EXPERIMENTS = ("", "_rescaled", "_xenon1t", "_darkside", "_pico", "_cresst", "_lz")
OF_ONE_SECTOR = {"Xf": ["relic"], "channel": ["relic", "channel"], "channel_share": ["relic", "channel"]}
OF_TWO_SECTORS = {f"{name}_{sector}": tasks for name, tasks in _OF_A_CANDIDATE.items() for sector in (1, 2)}
TASKS: dict[str, list[str]] = {
    **_OF_A_CANDIDATE,
    **OF_ONE_SECTOR,
    "Omega_warning": ["relic"],
    # The relic density sets the share of each sector in these.
    **{name: ["relic", "sigma_v"] for name in ("sigma_v", "channel_today", "channel_today_share")},
    **{f"dd_pvalue{name}": ["relic", "nucleon", f"dd_pvalue{name}"] for name in _EXPERIMENTS},
    "dd_experiment": ["relic", "nucleon", "dd_pvalue"],
    **{name: ["z_invisible"] for name in ("z_invisible_width", "z_invisible_excluded")},
    **{name: ["lep"] for name in ("lep_pb", "lep_excluded")},
    **OF_TWO_SECTORS,
}
TEXTS = ("channel", "channel_today", "dd_experiment")


def parse_entry(text: str) -> Entry:
    """A mass, a width or a branching ratio."""
    entry = Entry.parse(text) if "[" in text else None
    if entry is None or entry.block not in ("MASS", "DECAY", "BR") or not entry.indices:
        raise InputError(f"there is no '{text}'. {suggest(text, [*TASKS, 'MASS[35]', 'DECAY[25]', 'BR[25, 5, -5]'])}")
    return entry


def values_of(said: dict[str, str]) -> dict[str, float | str]:
    """The quantities among the driver's lines, and those that follow from them."""
    numbers = {name: float(text) for name, text in said.items() if name in TASKS and name not in TEXTS}
    if not 0 < numbers.get("Omega", 1) < math.inf:  # some failures of darkOmega leave its error code at 0
        raise PointFailed("micrOMEGAs: the relic density is zero, negative or not a number")
    in_pb = [name for name in numbers if name.startswith(("si_", "sd_"))]
    numbers |= {name.replace("_pb", "_cm2"): numbers[name] * _CM2_PER_PB for name in in_pb}
    if math.isfinite(width := numbers.get("z_invisible_width", math.nan)):
        numbers["z_invisible_excluded"] = width > _MAX_INVISIBLE_WIDTH
    return {**numbers, **{name: said[name] for name in TEXTS if said.get(name)}}


def particle_tables(said: dict[str, str]) -> Document:
    return Document(said.get("slha", "").encode(), "the output of micrOMEGAs")
