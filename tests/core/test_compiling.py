import os
import subprocess
import sys

HEAD = "from bsmscout.plugin import compiled\n"


def start(folder, **environment):
    """A process that prints the kernel's answer, and 1 if it had to compile it."""
    code = "from outer import f; print(f(), sum(f.stats.cache_misses.values()))"
    return subprocess.Popen(
        [sys.executable, "-c", code], cwd=folder, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


def answers(*processes):
    return sorted(process.communicate()[0].split() for process in processes)


def test_workers_compile_once_among_them_and_again_after_a_change_in_a_called_file(tmp_path):
    (tmp_path / "outer.py").write_text(f"{HEAD}from inner import g\n@compiled\ndef f(): return g()")
    (tmp_path / "inner.py").write_text(f"{HEAD}@compiled\ndef g(): return 1")
    assert answers(start(tmp_path), start(tmp_path)) == [["1", "0"], ["1", "1"]]
    (tmp_path / "inner.py").write_text(f"{HEAD}@compiled\ndef g(): return 22")
    assert answers(start(tmp_path)) == [["22", "1"]]


def test_workers_compile_once_where_neither_the_install_nor_the_home_is_writable(tmp_path):
    (tmp_path / "outer.py").write_text(f"{HEAD}@compiled\ndef f(): return 1")
    (blocked := tmp_path / "__pycache__").touch()  # not even root can make a folder below a file
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked)) | {"TMPDIR": str(tmp_path)}
    assert answers(start(tmp_path, **nowhere), start(tmp_path, **nowhere)) == [["1", "0"], ["1", "1"]]
