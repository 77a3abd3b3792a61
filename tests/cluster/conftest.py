import pytest

import bsmscout
from cluster.daemons import Site, write_model


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture(scope="session")
def on_one_worker(tmp_path_factory):
    """The table that every cluster must repeat."""
    folder = tmp_path_factory.mktemp("alone")
    points = bsmscout.run(write_model(folder / "model"), folder / "scan", workers=1, quiet=True).points()
    assert set(points.status) == {"valid", "excluded", "unphysical", "failed"}
    assert points.reason.str.contains("Segmentation fault").any()
    return points
