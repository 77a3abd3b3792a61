"""What the calculators that run a program share: finding it, a clean folder per point, and launching it."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bsmscout.plugin import OptionError, PointFailed

MAX_BYTES = 64 * 2**20
_EVIDENCE_BYTES = 2**18


def installation(path: Path | None, variable: str, advice: str) -> Path:
    """Where a program is: the option `path`, or else the environment. `advice` says what to install and point at."""
    if path is None and not os.environ.get(variable):
        raise OptionError("path", f"neither this option nor the environment variable {variable} is set", advice)
    place = path or Path(os.environ[variable]).expanduser().absolute()
    if not place.exists():
        raise OptionError("path", f"there is no {place}{'' if path else f', which {variable} names'}", advice)
    return place


def is_program(path: Path) -> bool:
    return path.is_file() and os.access(path, os.X_OK)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    return f"was ended by signal {-code} ({signal.strsignal(-code)})"


def _bounded(descriptor: int, name: str) -> bytes:
    size = os.fstat(descriptor).st_size
    if size > MAX_BYTES:
        raise PointFailed(f"{name} is larger than {MAX_BYTES >> 20} MiB")
    return os.pread(descriptor, size, 0)


@dataclass
class Workplace:
    """The folder of one point. It never held another's files, so no stale output can be read."""

    folder: str
    code: int = 0
    stdout: bytes = b""
    stderr: bytes = b""

    def read(self, name: str) -> bytes | None:
        """The contents of a file in the folder, or None."""
        try:
            descriptor = os.open(f"{self.folder}/{name}", os.O_RDONLY | os.O_NONBLOCK)
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            return _bounded(descriptor, name)
        finally:
            os.close(descriptor)

    def write(self, name: str, data: bytes) -> None:
        path = Path(self.folder, name)
        if "/" in name:
            path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)

    def run(
        self,
        arguments: Sequence[str],
        stdin: str | None = None,
        whole_stdout: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """Run a program to its end. Its streams go to files: a child that it leaves behind would hold a pipe open."""
        watch, held = os.pipe()  # every descendant inherits `held`, so `watch` ends only when the last one has
        with (
            os.fdopen(watch, "rb", buffering=0) as watcher,
            os.fdopen(held, "wb", buffering=0) as holder,
            open(f"{self.folder}/{stdin}" if stdin else os.devnull, "rb", buffering=0) as given,  # noqa: PTH123
            tempfile.TemporaryFile(buffering=0, dir=self.folder) as out,
            tempfile.TemporaryFile(buffering=0, dir=self.folder) as err,
        ):
            self.code = subprocess.call(
                arguments, cwd=self.folder, stdin=given, stdout=out, stderr=err, env=env, pass_fds=[held]
            )
            holder.close()
            os.set_blocking(watch, False)
            if watcher.read(1) != b"":
                self._end_strays()
            self.stdout = _bounded(out.fileno(), "stdout") if whole_stdout else _tail(out.fileno())
            self.stderr = _tail(err.fileno())

    def _end_strays(self) -> None:
        """End what the program left running in this folder."""
        import psutil

        folder = Path(self.folder).resolve()
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getpgid(process.pid) == os.getpgrp() and Path(process.cwd()).is_relative_to(folder):
                    process.kill()

    def evidence(self) -> dict[str, bytes]:
        """What the program printed, and the end of each of the first files in the folder."""
        files = {"stdout.txt": self.stdout[-_EVIDENCE_BYTES:], "stderr.txt": self.stderr}
        for path in sorted(path for path in Path(self.folder).iterdir() if path.is_file())[:20]:
            with suppress(OSError), path.open("rb") as file:
                files[path.name] = _tail(file.fileno())
        return {name: data for name, data in files.items() if data}


def _tail(descriptor: int) -> bytes:
    size = os.fstat(descriptor).st_size
    return os.pread(descriptor, min(size, _EVIDENCE_BYTES), max(0, size - _EVIDENCE_BYTES))


@contextmanager
def workplace(scratch: Path, files: Mapping[str, bytes]) -> Iterator[Workplace]:
    """A new folder that holds `files`. A `PointFailed` raised inside takes the folder's contents as its evidence."""
    place = Workplace(tempfile.mkdtemp(dir=scratch))
    try:
        for name, data in files.items():
            place.write(name, data)
        yield place
    except PointFailed as failure:
        failure.evidence = place.evidence()
        raise
    finally:
        shutil.rmtree(place.folder, ignore_errors=True)
