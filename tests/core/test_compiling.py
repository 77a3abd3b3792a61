import subprocess
import sys


def test_a_cached_kernel_follows_a_change_in_a_file_that_it_calls(tmp_path):
    head = "from bsmscout.plugin import compiled\n"
    (tmp_path / "outer.py").write_text(f"{head}from inner import g\n@compiled\ndef f(): return g()")

    def answer(value):
        (tmp_path / "inner.py").write_text(f"{head}@compiled\ndef g(): return {value}")
        code = "from outer import f; print(f(), sum(f.stats.cache_hits.values()))"
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()

    assert [answer(value) for value in (1, 1, 22)] == [["1", "0"], ["1", "1"], ["22", "0"]]
