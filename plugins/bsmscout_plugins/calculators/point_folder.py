"""A clean folder for each point, and launching a program in it."""

# ruff: noqa: PTH102, PTH103, PTH106, PTH108, PTH119, PTH120, PTH123, PTH208

import errno
import os
import shutil
import signal
import stat
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from bsmscout.plugin import PointFailed

MAX_BYTES = 64 * 2**20
_EVIDENCE_BYTES = 2**18


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    return f"was ended by signal {-code} ({signal.strsignal(-code)})"


def _whole(descriptor: int, name: str) -> bytes | None:
    status = os.fstat(descriptor)
    if status.st_size > MAX_BYTES:
        raise PointFailed(f"{name} is larger than {MAX_BYTES >> 20} MiB")
    return os.pread(descriptor, status.st_size, 0) if stat.S_ISREG(status.st_mode) else None


def _tail(descriptor: int) -> bytes:
    size = os.fstat(descriptor).st_size
    return os.pread(descriptor, min(size, _EVIDENCE_BYTES), max(0, size - _EVIDENCE_BYTES)) if size else b""


class PointFolder:
    """The folder of one point, for a `with` block. It is new, so the output of another point cannot be read.

    A `PointFailed` raised in the block takes the folder's contents as its evidence. Paths are plain text here, as
    pathlib and `shutil.rmtree` would double our share of a point's time.
    """

    def __init__(self, scratch: Path, files: Mapping[str, bytes]) -> None:
        self.folder = f"{scratch}/{os.urandom(6).hex()}"
        self.code, self.stdout, self.stderr = 0, b"", b""
        os.mkdir(self.folder)
        for name, data in files.items():
            if "/" in name:
                os.makedirs(os.path.dirname(f"{self.folder}/{name}"), exist_ok=True)
            with open(f"{self.folder}/{name}", "wb") as file:
                file.write(data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if isinstance(error, PointFailed):
                error.evidence = self._evidence()
            for name in os.listdir(self.folder):
                os.unlink(f"{self.folder}/{name}")
            os.rmdir(self.folder)
        except OSError:
            shutil.rmtree(self.folder, ignore_errors=True)

    def read(self, name: str) -> bytes | None:
        """The contents of a file in the folder, or None."""
        try:
            descriptor = os.open(f"{self.folder}/{name}", os.O_RDONLY | os.O_NONBLOCK)
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            return _whole(descriptor, name)
        finally:
            os.close(descriptor)

    def run(
        self,
        arguments: Sequence[str],
        stdin: str | None = None,
        whole_stdout: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """Run a program to its end. Its streams go to files: a child that it leaves behind would hold a pipe open."""
        opened: list[int] = []
        try:
            opened.append(os.open(f"{self.folder}/{stdin}" if stdin else os.devnull, os.O_RDONLY))
            opened += (self._unnamed_file(), self._unnamed_file())
            opened += os.pipe()  # what the program starts inherits `held`, so `watch` ends only with the last of them
            given, out, err, watch, held = opened
            try:
                self.code = subprocess.call(
                    arguments, cwd=self.folder, stdin=given, stdout=out, stderr=err, env=env, pass_fds=[held]
                )
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ENOEXEC):
                    raise
                advice = "A script needs a #! line that names an installed program, and Unix line ends"
                raise PointFailed(f"{os.path.basename(arguments[0])} cannot start. {advice}") from error
            os.close(opened.pop())
            os.set_blocking(watch, False)
            try:
                os.read(watch, 1)
            except BlockingIOError:
                self._end_leftovers()
            self.stdout = (_whole(out, "stdout") or b"") if whole_stdout else _tail(out)
            self.stderr = _tail(err)
        finally:
            for descriptor in opened:
                os.close(descriptor)

    def _unnamed_file(self) -> int:
        descriptor = os.open(path := f"{self.folder}/.stream", os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND)
        os.unlink(path)
        return descriptor

    def _end_leftovers(self) -> None:
        """End what the program left running in this folder."""
        import psutil

        folder = Path(self.folder).resolve()
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getpgid(process.pid) == os.getpgrp() and Path(process.cwd()).is_relative_to(folder):
                    process.kill()

    def _evidence(self) -> dict[str, bytes]:
        """What the program printed, and the end of each of the first files in the folder."""
        files = {"stdout.txt": self.stdout[-_EVIDENCE_BYTES:], "stderr.txt": self.stderr}
        for path in sorted(path for path in Path(self.folder).iterdir() if path.is_file())[:20]:
            with suppress(OSError), path.open("rb") as file:
                files[path.name] = _tail(file.fileno())
        return {name: data for name, data in files.items() if data}
