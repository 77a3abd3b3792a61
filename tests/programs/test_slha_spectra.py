"""Whole spectra of known numbers, printed in the manner of each family of programs, and read back."""

import itertools
import random
from dataclasses import dataclass

import pyslha
import pytest

from bsmscout.slha import Document

SPARTICLES = [family + code for family in (1000000, 2000000) for code in (1, 2, 3, 4, 5, 6, 11, 13, 15)]
CODES = [24, 25, 35, 36, 37, *SPARTICLES, 1000021, 1000022, 1000023, 1000025, 1000035, 1000024, 1000037]
MATRICES = {"NMIX": 4, "UMIX": 2, "VMIX": 2, "STOPMIX": 2, "USQMIX": 6}
RUNNING = {"GAUGE": [(1,), (2,), (3,)], "YU": [(3, 3)], "MSOFT": [(1,), (21,), (22,), (43,)], "RVLAMLLE": [(1, 2, 3)]}


def fortran(value):
    """As 1P,E16.8, which drops the E before an exponent of three digits."""
    digits, _, exponent = f"{value:16.8E}".partition("E")
    return digits + exponent if len(exponent) > 3 else f"{digits}E{exponent}"


@dataclass(frozen=True)
class Manner:
    """How a family of programs prints."""

    number: object = fortran
    block: str = "BLOCK {name}   # {comment}"
    scale: str = "BLOCK {name} Q={scale}  # {comment}"
    comment: str = "   # chi_1^0 -> 2 x, block 5"
    gap: str = "     "
    end: str = "\n"
    scales: tuple = (1412.64785,)
    counts_daughters: bool = True
    extra: str = ""
    """Lines that stand at the end of each block."""


MANNERS = {
    "accord": Manner(number="{:16.8E}".format),
    "fortran": Manner(block="Block {name}  # {comment}", extra="#  BR   NDA   ID1   ID2\n#\n"),
    "fortran with two scales": Manner(scale="Block {name} Q=  {scale}  # (GUT scale)", scales=(3.36153727e16, 1412.6)),
    "old fortran on Windows": Manner(scale="Block {lower} Q={scale}", end="\r\n", counts_daughters=False),
    "c++ with tabs": Manner(number="{:.8e}".format, block="Block\t{name}\t# {comment}", gap="\t", end="\r\n"),
    "event generator": Manner(number="{:.8e}".format, block="Block {lower} ", comment="", extra="\n" + "#" * 35 + "\n"),
    "typed by hand": Manner(number=lambda value: f"{value:.8E}".replace("E", "d"), comment="#no gap", gap=" "),
    "with named lines": Manner(extra="  K1   1.00000000E+00\n  Some free text\n"),
}


def spectrum(seed, scales):
    """Blocks by name and scale, and decays by parent. Each number has the nine digits that are printed."""
    rng = random.Random(seed)

    def number(signs=(1, -1)):
        power = rng.choice([rng.uniform(-3, 4), rng.uniform(-130, 0)])
        return float(f"{rng.choice(signs) * 10**power:.8e}") if rng.random() < 0.9 else 0.0

    blocks = {("MASS", None): {(code,): number() for code in CODES}, ("ALPHA", None): {(): number()}}
    for name, size in MATRICES.items():
        blocks[name, None] = {key: number() for key in itertools.product(range(1, size + 1), repeat=2)}
    for scale, (name, keys) in itertools.product(scales, RUNNING.items()):
        blocks[name, scale] = {key: number() for key in keys}
    signed = [sign * code for code in (*CODES, 5, 13, 22) for sign in (1, -1)]
    decays = {}
    for parent in CODES:
        channels = {tuple(sorted(rng.choices(signed, k=rng.randint(2, 4)))) for _ in range(rng.choice([0, 1, 12]))}
        decays[parent] = number((1,)), {channel: number((1,)) for channel in sorted(channels)}
    return blocks, decays


def printed(blocks, decays, manner):
    def line(*words):
        return manner.gap + manner.gap.join(map(str, words)) + manner.comment + "\n"

    text = "# A made-up spectrum\nBLOCK SPINFO\n" + line(1, "Maker") + line(2, "v3.3.8")
    for (name, scale), entries in blocks.items():
        heading = manner.scale if scale else manner.block
        text += (
            heading.format(name=name, lower=name.lower(), scale=manner.number(scale or 0), comment="at Q = 1") + "\n"
        )
        text += "".join(line(*key, manner.number(value)) for key, value in entries.items()) + manner.extra
    for parent, (width, channels) in decays.items():
        text += "DECAY" + line(parent, manner.number(width))
        for daughters, ratio in channels.items():
            text += line(manner.number(ratio), len(daughters) if manner.counts_daughters else 2, *daughters[::-1])
        text += manner.extra
    return text.replace("\n", manner.end)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(MANNERS)))
def test_every_number_of_a_whole_spectrum_reads_back(seed, name):
    manner = MANNERS[name]
    blocks, decays = spectrum(seed, manner.scales)
    document = Document(printed(blocks, decays, manner).encode())
    assert document.texts("SPINFO", 2) == ["v3.3.8"] and document.problems() is None
    for (block, scale), entries in blocks.items():
        at = f"@{scale!r}" if scale else ""
        assert {key: document[f"{block}{list(key)}{at}"] for key in entries} == entries
        if scale:
            assert document[f"{block}[Q]{at}"] == scale
        else:
            assert document.block(block) == entries
    for parent, (width, channels) in decays.items():
        assert document[f"DECAY[{parent}]"] == width and document.decays(parent) == channels
        assert {key: document[f"BR{[parent, *key]}"] for key in channels} == channels
        with_photon = [ratio for key, ratio in channels.items() if 22 in key]
        assert document[f"BR[{parent}, 22, *]"] == (pytest.approx(sum(with_photon), abs=0) if with_photon else None)


def test_pyslha_reads_the_same_numbers_from_a_file_that_keeps_to_the_accord():
    text = printed(*spectrum(10, Manner.scales), MANNERS["accord"]).replace("at Q = 1", "")
    ours, theirs = Document(text.encode()), pyslha.readSLHA(text, ignorenobr=False)
    for block in set(theirs.blocks.keys()) - {"SPINFO"}:
        keyed = {(key,) if isinstance(key, int) else key or (): value for key, value in theirs.blocks[block].items()}
        assert ours.block(block) == keyed, block
    assert sum(len(particle.decays) for particle in theirs.decays.values()) > 50
    for code, particle in theirs.decays.items():
        assert ours[f"DECAY[{code}]"] == particle.totalwidth
        assert ours.decays(code) == {tuple(sorted(decay.ids)): decay.br for decay in particle.decays}
