"""The rates of the 125 GeV state over the SM's, by rescaling each production and decay at leading order."""

from bsmscout_plugins.subroutines import subroutine

from .block import FIRST_CHARGED, LANES, Block
from .constants import BR_FERMIONIC, BR_GAMGAM, BR_VECTORS, BR_ZGAM, MH, WIDTH_H
from .elementary import inlined
from .loops import fermion_loop, heavy_charged_loop, w_loop
from .mixing import state
from .potential import charged_trilinear

_W_LOOP = w_loop(MH)
_FERMION_LOOP = fermion_loop(MH, False)
_SM_LOOP = tuple(abs(w + fermions) ** 2 for w, fermions in zip(_W_LOOP, _FERMION_LOOP, strict=True))
_BR_SUM = BR_FERMIONIC + BR_VECTORS + BR_GAMGAM + BR_ZGAM


@inlined
def _loop_ratio(b: Block, k: int, i: int) -> float:
    charged = b.charged_loop[0, k, i] + b.charged_loop[1, k, i]
    real = b.kV[0, i] * _W_LOOP[k].real + b.kf[0, i] * _FERMION_LOOP[k].real + charged
    imaginary = b.kf[0, i] * _FERMION_LOOP[k].imag
    return (real * real + imaginary * imaginary) / _SM_LOOP[k]


@subroutine
def signal_strengths(b: Block) -> None:
    for c in range(2):
        for i in range(LANES):
            charged = state(b, FIRST_CHARGED + c, i)
            coupling = charged_trilinear(b, i, state(b, 0, i), charged, charged)
            amplitudes = heavy_charged_loop(coupling, b.mass[FIRST_CHARGED + c, i], MH)
            b.g_hCC[c, i] = coupling
            b.charged_loop[c, 0, i], b.charged_loop[c, 1, i] = amplitudes
    for i in range(LANES):
        b.loop_ratio[0, i], b.loop_ratio[1, i] = _loop_ratio(b, 0, i), _loop_ratio(b, 1, i)
    for production in range(4):
        through_fermions = production == 0 or production == 3  # ggF and ttH
        for i in range(LANES):
            vectors, fermions = b.kV[0, i] * b.kV[0, i], b.kf[0, i] * b.kf[0, i]
            photons, z_photon = b.loop_ratio[0, i], b.loop_ratio[1, i]
            total = (
                BR_FERMIONIC * fermions + BR_VECTORS * vectors + BR_GAMGAM * photons + BR_ZGAM * z_photon
            ) / _BR_SUM
            rate = (fermions if through_fermions else vectors) / total
            b.width_h[i] = WIDTH_H * total
            b.mu[production, 0, i] = rate * photons
            b.mu[production, 1, i] = b.mu[production, 2, i] = rate * vectors
            b.mu[production, 3, i] = b.mu[production, 4, i] = rate * fermions
            b.mu[production, 5, i] = rate * z_photon
