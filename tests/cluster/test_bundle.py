"""What a worker makes of the files and versions that it is sent."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from bsmscout.errors import InputError
from bsmscout.plugin.interface import Interface
from bsmscout.workers.cluster import bundle as bundles
from bsmscout.workers.messages import Spec
from bsmscout_plugins.calculators.python import PythonCalculator
from harness import write_scan


@pytest.fixture
def pools(tmp_path):
    write_scan(tmp_path / "user")
    spec = Spec("model", PythonCalculator, {"function": f"{tmp_path}/user/model.py:f"})
    return SimpleNamespace(specs={"model": spec}, local={"model": None})


def test_an_outdated_folder_of_the_same_name_is_not_used(pools, tmp_path):
    bundle = bundles.pack_bundle(pools, [])
    drivers_view = bundle.originals()
    shared = bundle.unpack(tmp_path / "shared", drivers_view)["model"]
    assert list(shared.origins.values()) == [tmp_path / "user" / "model.py"]
    (tmp_path / "user" / "model.py").write_text("last year's")
    assert bundle.unpack(tmp_path / "apart", drivers_view)["model"].origins == {}


def test_the_size_is_limited(pools, monkeypatch):
    monkeypatch.setattr(bundles, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="go to a cluster"):
        bundles.pack_bundle(pools, [])


def test_other_programs_columns_and_plugins_are_refused():
    ours = Interface((), (), ("mh", "mA"), (), (), False, None, {"SPheno": "4.0.5"})
    bundle = bundles.Bundle({}, {}, {"spectrum": ours}, {"bsmscout": "0.0.1"}, {})
    bundle.refuse_other_calculator("spectrum", ours)
    with pytest.raises(InputError, match=r"SPheno 4\.0\.4, and this scan uses 4\.0\.5"):
        bundle.refuse_other_calculator("spectrum", replace(ours, versions={"SPheno": "4.0.4"}))
    with pytest.raises(InputError, match="other columns"):
        bundle.refuse_other_calculator("spectrum", replace(ours, provides=("mA", "mh")))
    with pytest.raises(InputError, match=r"this scan uses 0\.0\.1"):
        bundle.refuse_other_packages()
