"""`bsmscout new manifest --from`."""

import tomllib

import pytest

import bsmscout
from bsmscout import kit, slha
from bsmscout.errors import InputError
from programs.fixtures import script
from programs.test_spheno_cards import OWN_CARD


def written(tmp_path, text, name="LesHouches.in"):
    (tmp_path / name).write_text(text)
    return tomllib.loads(kit.new_manifest(tmp_path / "scans/new", tmp_path / name)[0].read_text())


def test_the_scan_runs_as_it_is_written(tmp_path, monkeypatch):
    manifest = written(tmp_path, OWN_CARD, "LesHouches.in.Inert_low")
    assert list(manifest["parameters"]) == ["lambda1", "lambda5", "mEt2", "Mn_1_1", "Mn_2_2", "Mn_3_3", "Yn_1_1"]
    assert manifest["parameters"]["lambda5"] == {"range": [-1.5e-5, -5e-6]}
    script(tmp_path / "bin/SPhenoInert", r"printf 'Block MASS\n 25 125\n' > $2")
    monkeypatch.setenv("BSMSCOUT_SPHENO", str(tmp_path))
    changes = {"run.evaluations": 2, "sampler.use": "random", "calculators.spheno.keep_files": ["LesHouches.in"]}
    result = bsmscout.run(tmp_path / "scans/new.toml", set=changes, out=tmp_path / "out", workers=1, quiet=True)
    card, point = slha.read(tmp_path / "out/files/spheno/0/LesHouches.in"), result.points().iloc[0]
    assert [card["MINPAR[6]"], card["MNIN[2, 2]"], card["MODSEL[12]"]] == [point.mEt2, point.Mn_2_2, 1000]


def test_names_are_usable_and_differ_and_the_sign_of_mu_stays(tmp_path):
    card = "Block MODSEL\n 1 1\nBlock MINPAR\n 1 0 # pi\n 2 5 # m\n 3 5 # tan(beta)\n 4 1 # sign\n 5 5 # m\n"
    parameters = written(tmp_path, card + "Block EXTPAR\n 1 5")["parameters"]
    assert list(parameters) == ["MINPAR_1", "m", "tan_beta", "MINPAR_5", "EXTPAR_1"] and parameters["MINPAR_1"] == 0


def test_a_card_without_parameters_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no parameters"):
        written(tmp_path, "Block MODSEL\n 1 1\n")
    assert not (tmp_path / "scans").exists()
