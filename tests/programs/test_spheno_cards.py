"""`spheno` with expressions, arrays, a model's own card, and the executables that SARAH makes."""

import os

import numpy as np
import pytest

from bsmscout.plugin import InputError, Status
from bsmscout.slha import Document
from bsmscout_plugins.calculators.spheno import SPheno
from programs.fixtures import needs_sarah, needs_spheno, script, started

OWN_CARD = """\
Block MODSEL      #
 1 0               #  1/0: High/low scale input
 2 1              # Boundary Condition
 12 1000.          # Renormalization scale
Block SMINPUTS
 3 1.187000E-01    # alpha_s(MZ)
 6 1.735000E+02    # m_top(pole)
Block MINPAR
 1   2.6E-01    # lambda1Input
 5   -1.0E-05    # lambda5Input
 6   3.0E+05    # mEt2Input
Block SPhenoInput
 11 0
 55 0
 57 0
Block MNIN
 1 1 1000 # Mn(1,1)
 2 2 2000 # Mn(2,2)
 3 3 3000 # Mn(3,3)
Block YNIN
 1 1 0.001 # Yn(1,1)
"""
SM = {"3": 0.1184, "4": 91.1876, "5": 4.18, "6": 173.1}
WRITES_MASS = r"printf 'Block MASS\n 25 125\n' > $2"


@pytest.fixture
def own(tmp_path):
    """A calculator that starts from the card above."""
    (tmp_path / "LesHouches.in").write_text(OWN_CARD)

    def calculator(path=None, **options):
        path = path or script(tmp_path / "SPheno", WRITES_MASS)
        return started(SPheno, tmp_path, path=path, card=tmp_path / "LesHouches.in", **options)

    return calculator


def card(calculator, **point):
    return Document(calculator.evaluate_point(point)["LesHouches.in"])


def verdict(calculator, **point):
    outcome = calculator.evaluate({name: np.array([value]) for name, value in point.items()}, 1)
    return *outcome.rejected.get(0, (Status.VALID, "")), outcome.values[:, 0].tolist()


def test_blocks_change_the_models_own_card(own):
    blocks = {"minpar": {"6": "m^2 - 1", "5": False, "2": "2*pi"}, "YNIN": False, "SPhenoInput": {"57": 0, "50": 0}}
    calculator = own(blocks=blocks)
    written = card(calculator, m=10.0)
    assert calculator.needs == ["m"] and "YNIN" not in written
    assert written.block("MINPAR") == {(1,): 0.26, (6,): 99, (2,): 2 * np.pi}
    assert written.block("SPHENOINPUT") == {(11,): 0, (55,): 0, (57,): 0, (50,): 0, (80,): 1}
    assert written["MNIN[3, 3]"] == 3000


def test_arrays_fill_blocks_and_imaginary_parts_have_their_own(own):
    calculator = own(blocks={"YNIN": "Y", "VIN": "v", "MINPAR": {"5": "z"}, "MODSEL": {"2": "n"}})
    written = card(calculator, Y=np.array([[1, 2j], [3, 4 - 1j]]), v=np.array([0.5, 7]), z=1 + 2j, n=2)
    assert written.block("YNIN") == {(1, 1): 1, (1, 2): 0, (2, 1): 3, (2, 2): 4}
    assert written.block("IMYNIN") == {(1, 2): 2, (2, 2): -1}
    assert written.block("VIN") == {(1,): 0.5, (2,): 7}
    assert [written[entry] for entry in ("MINPAR[5]", "IMMINPAR[5]", "MODSEL[2]")] == [1, 2, 2]


def test_a_spectrum_that_is_needed_whole_gets_decays_whatever_the_card_says(own):
    calculator = own(blocks={"MINPAR": {"6": "m"}})
    calculator.whole_files = ["SPheno.spc"]
    assert card(calculator, m=1.0)["SPhenoInput[11]"] == 1


@pytest.mark.parametrize(
    ("present", "path", "options", "chosen"),
    [
        (["", "Inert"], "", {}, "Inert"),
        (["", "Inert"], "", {"blocks": {"MODSEL": {"2": False}}}, ""),
        (["Inert"], "", {"blocks": {"MODSEL": {"2": False}}}, "Inert"),
        (["", "Inert", "BL"], "", {"model": "BL"}, "BL"),
        (["", "Inert", "BL"], "BL", {}, "BL"),
        (["", "Inert", "BL"], "", {}, InputError("Choose one of BL, Inert")),
        (["", "Inert"], "", {"model": "inert"}, InputError("Did you mean 'Inert'")),
    ],
)
def test_the_executable_is_that_of_the_model(own, tmp_path, present, path, options, chosen):
    (tmp_path / "home/BL").mkdir(parents=True)
    for name in present:
        script(tmp_path / f"home/bin/SPheno{name}", WRITES_MASS)
    if isinstance(chosen, InputError):
        with pytest.raises(InputError, match=str(chosen)):
            own(tmp_path / "home" / path, **options)
    else:
        assert own(tmp_path / "home" / path, **options).program == str(tmp_path / f"home/bin/SPheno{chosen}")


def test_a_block_that_a_sarah_model_passes_over_is_refused(own, tmp_path):
    body = "# SPhenoSARAH 4.15.3  \ngrep -qE 'BLOCK (MN|YN)IN' $1 && echo Bad integer >&2 || echo End of file >&2"
    program = script(tmp_path / "SPhenoInert", body)
    assert (calculator := own(program)).versions["SARAH"] == "4.15.3" and "1309.7223" in calculator.citations[-1]
    with pytest.raises(InputError, match=r"does not read the block YN\."):
        own(program, blocks={"YN": {"1,1": 1}})


@needs_spheno
def test_every_entry_reaches_the_real_program(tmp_path):
    blocks = {
        "MODSEL": {"1": 1, "5": 1, "6": 1},
        "SMINPUTS": SM,
        "MINPAR": {"1": 500, "2": 800, "3": 10, "4": 1, "5": 0},
        "VCKMIN": {"1": 0.22, "2": "A", "3": 0.15, "4": 0.2},
    }
    calculator = started(SPheno, tmp_path, blocks=blocks, outputs={"A": "VCKMIN[2]", "eta": "VCKMIN[4]"})
    assert verdict(calculator, A=0.5) == (Status.VALID, "", [0.5, 0.2])


@needs_spheno
@pytest.mark.parametrize(
    ("model", "minpar", "extpar", "status", "reason"),
    [
        (1, ["-x/200", 800, 10, -1, 0], {}, Status.VALID, ""),
        (
            1,
            ["x/200", 800, 10, 1, 0],
            {"1": 700, "13": 50, "21": 1e5, "22": 2e5, "25": 12, "34": 600},
            Status.VALID,
            "",
        ),
        (2, ["x", 1e6, 10, 1, 1, 1], {}, Status.VALID, ""),
        (2, ["x", 5e4, 10, 1, 1, 1], {}, Status.UNPHYSICAL, "GMSB"),
        (3, [1000, "x", 10, 1], {}, Status.VALID, ""),
        (3, [1000, 1e5, 10, 1, "x"], {}, Status.FAILED, "does not use MINPAR[5]"),
    ],
)
def test_the_real_programs_echo_in_each_of_its_models(tmp_path, model, minpar, extpar, status, reason):
    blocks = {"MODSEL": {"1": model}, "SMINPUTS": SM, "MINPAR": dict(enumerate(minpar, 1)), "EXTPAR": extpar}
    found = verdict(started(SPheno, tmp_path, blocks=blocks, lsp="any"), x=1e5)
    assert found[0] == status and reason in found[1]


@needs_sarah
@pytest.mark.parametrize(
    ("blocks", "m2", "status", "reason"),
    [
        ({}, 9e4, Status.VALID, ""),
        ({}, -9e4, Status.UNPHYSICAL, "negative mass squared"),
        ({"SPhenoInput": {"52": 1}}, -9e4, Status.UNPHYSICAL, "negative mass squared"),
        ({"EXTPAR": {"1": "m2"}}, 9e4, Status.FAILED, "does not use EXTPAR[1]"),
        ({"IMYNIN": {"1,1": 1}}, 9e4, Status.FAILED, "Ignoring block IMYn"),
    ],
)
def test_a_real_sarah_model(own, blocks, m2, status, reason):
    """With lambda3 = 0, the mass of the charged scalar is the root of mEt2 at tree level."""
    outputs = {"m": "MASS[1003]", "M3": "MASS[1016]", "mt": "MASS[6]"}
    calculator = own(
        os.environ["BSMSCOUT_SPHENO"], model="Scotogenic", blocks={"MINPAR": {"6": "m2"}, **blocks}, outputs=outputs
    )
    found = verdict(calculator, m2=m2)
    assert found[0] == status and reason in found[1]
    assert status != Status.VALID or found[2] == [300, 3000, 173.5]
    assert "unknown" not in (calculator.versions["SARAH"], calculator.versions["SPheno"])


@needs_sarah
def test_a_real_sarah_model_shows_which_blocks_it_reads(own):
    with pytest.raises(InputError, match=r"does not read the block YN, LAMBDAIN\."):
        own(
            os.environ["BSMSCOUT_SPHENO"],
            model="Scotogenic",
            blocks={"YN": {"1,1": 1}, "HDMIN": {"1": 1}, "LAMBDAIN": {"1": 1}},
        )
