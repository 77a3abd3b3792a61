"""`micromegas` with a made-up installation, whose driver prints made-up lines."""

from contextlib import contextmanager

import numpy as np
import pytest

import bsmscout
from bsmscout.plugin import InputError, Status
from bsmscout_plugins.calculators.micromegas import MicrOMEGAs, build
from programs.fixtures import script, started

SPECTRUM = b"BLOCK MASS\n 1000022 -200.0\n 1000015 300.0\n"
GOOD = ["dm_pdg 1000022", "dm_mass 200", "Omega 0.12", "si_proton_pb 1e-9", "done"]
TITLES = "Model\n Table\n Name | Value\n"
MODELS = {
    "MSSM/lib/pmodel.h": "extern int lesHinput(char *fname);",
    "MSSM/work/models/prtcls1.mdl": TITLES + "neutralino |~o1|~o1|1000022|1\nstau |~l1|~L1|1000015|0\n",
    "Inert/work/models/vars1.mdl": TITLES + "MHX |111 |\n%old |1 |\nlaL |0.01 |coupling\n=====\n",
    "Inert/work/models/func1.mdl": TITLES + "*la3 |2*laL\n",
    "Inert/work/models/prtcls1.mdl": TITLES + "Higgs |h|h|25|0\nscalar |~X|~X|35|0\nb |b|B|5|1\nW |W+|W-|24|2\n",
    "Pair/work/models/vars1.mdl": TITLES + "MHX |111 |\n",
    "Pair/work/models/prtcls1.mdl": TITLES + "one |~x|~X|35|0\ntwo |~~y|~~Y|45|0\n",
    "Sarah/work/models/func1.mdl": TITLES + 'rd |slhaRead("SPheno.spc.Sarah",0)\nZ11 |slhaVal("ZMIX",Q,2,1,1)\n',
    "Sarah/work/models/prtcls1.mdl": TITLES + "N |~N|~N|1000022|1\n",
    "Raw/work/models/vars1.mdl": "",
}
INERT = {"model": "Inert", "variables": {"MHX": "m"}}


def evaluate(calculator, *spectra):
    return calculator.evaluate({"spheno/SPheno.spc": np.array(spectra, dtype=object)}, len(spectra))


@pytest.fixture
def installation(tmp_path):
    root = tmp_path / "micromegas_5.9.1"
    compiled = {f"{model}/work/work_aux.a": "" for model in ("MSSM", "Inert", "Pair", "Sarah")}
    for name, text in {"include/micromegas.h": "", **compiled, **MODELS}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.fixture
def replay(installation, tmp_path):
    """An installation whose Makefile makes a driver that prints these lines."""

    def calculator(lines, ending="", model="MSSM", **options):
        script(installation / model / "replay", "".join(f"echo '@bsmscout {line}'\n" for line in lines) + ending)
        (installation / model / "Makefile").write_text("all:\n\tcp replay $(main:.c=) && echo made >> log\n")
        return started(MicrOMEGAs, tmp_path, path=installation, model=model, **options)

    return calculator


def test_values_and_units(replay):
    calculator = replay(GOOD, "echo error in simpson", outputs={"O": "Omega", "s": "si_proton_cm2"})
    assert evaluate(calculator, SPECTRUM).values[:, 0].tolist() == [0.12, 1e-9 * 1e-36]
    assert calculator.versions == {"micrOMEGAs": "5.9.1"}


@pytest.mark.parametrize(("output", "last"), [("Omega", "1801.03509"), ("dd_pvalue_pico", "2003.08621")])
def test_only_the_papers_in_use_are_cited(replay, output, last):
    assert last in replay(GOOD, outputs=[output]).citations[-1]


def test_variables_reach_the_driver_with_every_digit_and_only_named_tasks_run(replay, tmp_path):
    options = {"variables": {"MHX": "m", "laL": "m / 3"}, "outputs": ["sigma_v"]}
    calculator = replay(["sigma_v 3e-26", "done"], f"echo $@ > {tmp_path}/arguments", "Inert", **options)
    assert calculator.evaluate_point({"m": 0.1}) == {"sigma_v": 3e-26}
    settings, variables = (tmp_path / "arguments").read_text().split("--")
    assert [word for word in settings.split() if "=" not in word] == ["relic", "sigma_v"]
    assert variables.split() == ["MHX=0.1", f"laL={0.1 / 3}"]
    assert not calculator.needs_files


def test_masses_widths_and_branching_ratios(replay):
    tables = ["BLOCK MASS", "25 125", "35 70", "DECAY 25 0.004", "0.75 2 5 -5", "0.25 2 24 -24"]
    outputs = {"m": "MASS[35]", "w": "DECAY[25]", "ww": "BR[25, 24, *]", "inv": "BR[25, 35, 35]"}
    calculator = replay([*(f"slha {line}" for line in tables), "done"], **INERT, outputs=outputs)
    outcome = calculator.evaluate({"m": np.array([70.0])}, 1)
    assert outcome.values[:, 0].tolist() == [70, 0.004, 0.25, 0]
    assert (outcome.presence["inv"].closed, outcome.presence["inv"].lacking) == (1, 0)


def test_the_leading_channel_is_text(replay, installation):
    replay(["Omega 0.1", "channel ~X ~X -> b B", "done"], **INERT)
    relic = {"use": "micromegas", "path": str(installation), **INERT, "outputs": ["Omega", "channel"]}
    manifest = {"parameters": {"m": {"range": [1, 2]}}, "calculators": {"relic": relic}}
    manifest["constraints"] = {"bottom": {"on": "channel == '~X ~X -> b B'", "min": 1}}
    point = bsmscout.evaluate(manifest, {"m": [1.5]}, workers=1, quiet=True).iloc[0]
    assert (point.status, point.channel) == ("valid", "~X ~X -> b B")


def test_a_sarah_model_gets_the_spectrum_under_its_own_name_and_with_decays(replay):
    calculator = replay(GOOD, "grep -q 1000022 SPheno.spc.Sarah", "Sarah")
    assert not evaluate(calculator, SPECTRUM).rejected
    assert calculator.needs_whole_files and not replay(GOOD).needs_whole_files


@pytest.mark.parametrize(
    ("lines", "ending", "status", "reason"),
    [
        ([*GOOD, "Omega -1"], "", Status.FAILED, "negative"),
        ([*GOOD, "Omega 0"], "", Status.FAILED, "zero"),
        ([*GOOD, "Omega -nan"], "", Status.FAILED, "not a number"),
        (GOOD, "echo ' Can not compile ~o1,~o1->AllEven'", Status.FAILED, "C compiler"),
        (GOOD, "echo ' Can not load the compiled library x.so'", Status.FAILED, "C compiler"),
        (GOOD, "exit 10", Status.FAILED, "status 10"),
        (GOOD[:-1], "", Status.FAILED, "without a result"),
        ([*GOOD, "dm_mass 100"], "", Status.FAILED, "not that of the spectrum"),
        (["failed darkOmega gave error code 64"], "", Status.FAILED, "error code 64"),
        (["unphysical the LSP is 1000012"], "", Status.UNPHYSICAL, "1000012"),
    ],
)
def test_no_doubtful_result_passes(replay, lines, ending, status, reason):
    found = evaluate(replay(lines, ending), SPECTRUM).rejected[0]
    assert found[0] == status and reason in found[1]


@pytest.mark.parametrize(
    ("more", "options", "status", "reason"),
    [
        (" 1000039 1e-8", {}, Status.FAILED, "the LSP of the spectrum is 1000039"),
        (" 1000045 -150", {}, Status.FAILED, "the LSP of the spectrum is 1000045"),
        (" 1000039 1e-8", {"lsp": [1000022]}, Status.UNPHYSICAL, "the LSP is 1000039"),
        (" 1000039 1e5", {}, Status.VALID, ""),
        ("BLOCK ZMIX\n 1 1 0\nBLOCK IMZMIX\n 1 1 1", {"model": "Sarah"}, Status.FAILED, "imaginary part IMZMIX"),
        ("BLOCK ZMIX\n 1 1 1\nBLOCK IMZMIX\n 1 1 1e-17", {"model": "Sarah"}, Status.VALID, ""),
        ("BLOCK SPINFO\n 4 tachyon\n 4 pole", {}, Status.UNPHYSICAL, "tachyon; pole"),
    ],
)
def test_a_spectrum_that_the_model_cannot_describe(replay, more, options, status, reason):
    found = evaluate(replay(GOOD, **options), SPECTRUM + more.encode()).rejected.get(0, (Status.VALID, ""))
    assert found[0] == status and reason in found[1]


def test_the_clock_stops_only_while_compiling(replay, monkeypatch):
    calculator, events = replay(["compiling", "compiled", "compiling", "compiled", *GOOD]), []

    @contextmanager
    def preparing(message):
        events.append("stop")
        yield
        events.append("go")

    monkeypatch.setattr(calculator.context, "preparing", preparing)
    assert not evaluate(calculator, SPECTRUM).rejected
    assert events == ["stop", "go"] * 2


def test_the_driver_is_compiled_once_for_each_state_of_the_libraries(replay, installation):
    assert replay(GOOD).command == replay(GOOD).command
    assert (installation / "MSSM/log").read_text() == "made\n"
    (installation / "MSSM/work/more.a").touch()
    replay(GOOD)
    assert (installation / "MSSM/log").read_text() == "made\n" * 2
    assert not list(installation.glob("MSSM/*draft*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "MSM"}, "Did you mean 'MSSM'"),
        ({"model": "Raw"}, "not compiled"),
        ({"path": "/"}, "is not micrOMEGAs"),
        ({"outputs": ["omega"]}, "Did you mean 'Omega'"),
        ({}, "does not compile"),
        ({**INERT, "variables": {"MHx": "m"}}, "has no variable 'MHx'. Did you mean 'MHX'"),
        ({**INERT, "variables": {"la3": "m"}}, "calculates 'la3'"),
        ({**INERT, "variables": {"MHX": 5}}, "every point would be the same"),
        ({**INERT, "outputs": {"m": "MASS[36]"}}, r"no particle 36.*35 \(~X\)"),
        ({**INERT, "outputs": ["Omega_2"]}, "needs a model with two dark sectors"),
        ({**INERT, "outputs": ["dd_pvalue_lz"]}, "needs micrOMEGAs 6"),
        ({**INERT, "model": "Pair", "outputs": ["Xf"]}, "needs a model with one dark sector"),
    ],
)
def test_mistakes(installation, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        started(MicrOMEGAs, tmp_path, **{"path": installation, **options})


def test_the_models_own_folder_will_do(installation):
    assert build.model_folder(installation / "MSSM", "other") == installation / "MSSM"
