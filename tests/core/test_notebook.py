"""The tutorial's notebook, in a real Jupyter kernel."""

import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from jupyter_client import AsyncKernelManager

import bsmscout

NOTEBOOK = Path(__file__).parents[2] / "docs/tutorial.ipynb"


def shown(cell, kind):
    return "".join(output["data"].get(kind, "") for output in cell.outputs if "data" in output)


def test_the_tutorials_notebook_scans_and_its_folder_resumes_without_it(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell("import secrets; secrets.randbits = lambda _: 1"))  # the seed
    manager = AsyncKernelManager(transport="ipc", ip=str(tmp_path / "k"))
    manager.kernel_spec.argv[0] = sys.executable
    client = nbclient.NotebookClient(notebook, km=manager, timeout=600, resources={"metadata": {"path": tmp_path}})
    client.execute(cleanup_kc=True)

    single, scan = (next(cell for cell in notebook.cells if call in cell.source) for call in ("evaluate(", "run("))
    assert "valid" in shown(single, "text/plain")
    assert '<progress value="10000" max="10000">' in shown(scan, "text/html")
    assert "valid points in 10,000 evaluations" in shown(scan, "text/html")

    (folder,) = (tmp_path / "scans").iterdir()
    (source,) = (folder / "inputs").iterdir()
    assert '"""Neutrino trident production' in source.read_text() and "V = 246.22" in source.read_text()
    assert {path.suffix for path in folder.rglob("*.*")} <= {".py", ".toml", ".json", ".parquet", ".npz", ".log"}
    points = bsmscout.resume(folder, set={"run.evaluations": 10_500}, quiet=True).points(status="valid")
    # The trident rate is 1.38 at g / mZp = 1 / (538.1 GeV), by solving its quadratic.
    assert (points.g / points.mZp).max() == pytest.approx(1 / 538.1, rel=0.005) and points.point.max() > 10_000
