"""The examples of docs/plugins.md pass the contract suites, as the page says."""

import re
import subprocess
import sys
from pathlib import Path


def test_examples_pass_their_suites(tmp_path):
    page = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
    (tmp_path / "test_examples.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    done = subprocess.run([sys.executable, "-m", "pytest", "-v"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert len(set(re.findall(r"::(Test\w+)::\S+ PASSED", done.stdout))) == 6
