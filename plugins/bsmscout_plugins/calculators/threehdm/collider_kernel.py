"""The compiled kernel of the `3hdm-collider` calculator."""

from typing import Any

import numpy as np

from bsmscout.plugin import Floats, Ints, compiled
from bsmscout_plugins.subroutines import subroutine

from . import channels, widths
from .block import FIRST_CHARGED, FIRST_ODD, LANES, Block
from .constants import MH, MW, MZ, WIDTH_W, WIDTH_Z, V
from .driver import load, store
from .loops import charged_loop, fermion_loop, w_loop
from .mixing import dot, state
from .trilinears import trilinear

_GAUGE_PAIRS = np.array(channels.GAUGE_PAIRS)
_TRILINEARS = np.array(channels.TRILINEARS)
_NEW_TRILINEARS = np.array(channels.NEW_TRILINEARS)
_VECTOR_DECAYS = np.array(channels.VECTOR_DECAYS)
_SCALAR_DECAYS = np.array(channels.SCALAR_DECAYS)
_LIGHT_FERMIONS = np.array(list(channels.LIGHT_FERMIONS.values()))

# Each of these writes the columns of lane i into `out` from `row` on, and returns the next row.


@subroutine
def _couplings(b: Block, i: int, g: Floats, out: Floats, row: int) -> int:
    """Also fills g[s, p, q], for any s and p <= q."""
    for k in range(len(_GAUGE_PAIRS)):
        out[row] = dot(state(b, _GAUGE_PAIRS[k, 0], i), state(b, _GAUGE_PAIRS[k, 1], i))
        row += 1
    for k in range(len(_TRILINEARS)):
        s, p, q = _TRILINEARS[k, 0], _TRILINEARS[k, 1], _TRILINEARS[k, 2]
        g[s, p, q] = g[p, s, q] = g[q, s, p] = trilinear(b, i, s, p, q)
    for k in range(len(_NEW_TRILINEARS)):
        out[row] = g[_NEW_TRILINEARS[k, 0], _NEW_TRILINEARS[k, 1], _NEW_TRILINEARS[k, 2]]
        row += 1
    out[row] = g[0, 0, 0] * V / (3 * MH**2)
    return row + 1


@subroutine
def _loop_decays(b: Block, i: int, g: Floats, out: Floats, row: int) -> int:
    for s in range(1, FIRST_CHARGED):
        mass = b.mass[s, i]
        photons, z_photon = fermion_loop(mass, s >= FIRST_ODD)
        photons, z_photon = b.kf[s, i] * photons, b.kf[s, i] * z_photon
        if s < FIRST_ODD:
            more = w_loop(mass)
            photons, z_photon = photons + b.kV[s, i] * more[0], z_photon + b.kV[s, i] * more[1]
            for c in range(FIRST_CHARGED, FIRST_CHARGED + 2):
                more = charged_loop(g[s, c, c], b.mass[c, i], mass)
                photons, z_photon = photons + more[0], z_photon + more[1]
        out[row], out[row + 1] = widths.to_photons(photons, z_photon, mass)
        row += 2
    return row


@subroutine
def _cascades(b: Block, i: int, g: Floats, out: Floats, row: int) -> int:
    for k in range(len(_VECTOR_DECAYS)):
        p, q = _VECTOR_DECAYS[k, 0], _VECTOR_DECAYS[k, 1]
        mass, width = (MW, WIDTH_W) if p >= FIRST_CHARGED or q >= FIRST_CHARGED else (MZ, WIDTH_Z)
        charges = 2.0 if q >= FIRST_CHARGED else 1.0
        coupling = dot(state(b, p, i), state(b, q, i))
        out[row] = charges * widths.to_scalar_and_vector(coupling, b.mass[p, i], b.mass[q, i], mass, width)
        row += 1
    for k in range(len(_SCALAR_DECAYS)):
        s, p, q = _SCALAR_DECAYS[k, 0], _SCALAR_DECAYS[k, 1], _SCALAR_DECAYS[k, 2]
        states = (0.5 if p == q else 1.0) * (2.0 if p >= FIRST_CHARGED else 1.0)  # C1 C1 counts 1, C1 C2 counts 2
        out[row] = states * widths.to_two_scalars(g[s, p, q], b.mass[s, i], b.mass[p, i], b.mass[q, i])
        row += 1
    return row


@subroutine
def _fermionic_decays(b: Block, i: int, out: Floats, row: int) -> int:
    for c in range(FIRST_CHARGED, FIRST_CHARGED + 2):
        for k in range(len(_LIGHT_FERMIONS)):
            multiplicity, up, down = _LIGHT_FERMIONS[k, 0], _LIGHT_FERMIONS[k, 1], _LIGHT_FERMIONS[k, 2]
            out[row] = widths.charged_to_fermions(b.kf[c, i], b.mass[c, i], multiplicity, up, down)
            row += 1
        out[row] = widths.charged_to_top(b.kf[c, i], b.mass[c, i])
        row += 1
    first = widths.top_to_charged(b.kf[FIRST_CHARGED, i], b.mass[FIRST_CHARGED, i])
    second = widths.top_to_charged(b.kf[FIRST_CHARGED + 1, i], b.mass[FIRST_CHARGED + 1, i])
    total = widths.WIDTH_TOP + first + second
    out[row], out[row + 1] = first / total, second / total
    return row + 2


@compiled
def collider_inputs(parameters: Floats, block: Any, lanes: Floats, rows: Ints, values: Floats, g: Floats) -> None:
    b, n = block[0], parameters.shape[1]
    for start in range(0, n, LANES):
        count = load(b, lanes, parameters, start)
        store(lanes, rows, values, start, count)
        for i in range(count):
            out = values[:, start + i]
            row = _couplings(b, i, g, out, len(rows))
            row = _loop_decays(b, i, g, out, row)
            row = _cascades(b, i, g, out, row)
            _fermionic_decays(b, i, out, row)
