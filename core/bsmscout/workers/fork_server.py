"""The process that starts workers and outlives the driver just long enough to end them.

Forking from here takes milliseconds where a new interpreter takes a third of a second, and never imports the user's
main script. It runs no calculator itself, so it always notices the driver's socket closing, even by SIGKILL.
A Python session may hold threads and anything else, so there the server is a new interpreter. A command forks it.
"""

import gc
import importlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from bsmscout.errors import ScanError
from bsmscout.workers.cores import worker_environment

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_START = """
import gc, sys
gc.disable()
sys.path[:] = sys.argv[2:]
from bsmscout.workers.fork_server import main
main(int(sys.argv[1]))
"""
_COLLECT_AFTER = 700
"""Python's own threshold for the garbage collector. The command line raises it, which would suit no calculator."""
_DESCRIPTORS = 1024
"""A shell passes on no higher file descriptors."""

Server = tuple[socket.socket, Callable[[], object]]
"""The socket to a server, and a function that waits for its end."""


class ForkServer:
    """The driver's connection to the fork server, which starts when it is first needed."""

    _forked: ClassVar[list[Server]] = []

    def __init__(self) -> None:
        self._wait: Callable[[], object] | None = None
        self._lock = threading.Lock()

    @classmethod
    def fork_ahead(cls) -> None:
        """Fork the next server from this process, which saves importing NumPy and pydantic twice.

        The process must not yet have loaded NumPy, started a thread or opened a file.
        """
        own = dict(os.environ)
        os.environ.update(worker_environment())  # NumPy's libraries read it as they load
        importlib.import_module("bsmscout.workers.worker")
        ours, theirs = socket.socketpair()
        with theirs:
            if not (pid := os.fork()):
                ours.close()
                _become_server(theirs.fileno())
        os.environ.clear()
        os.environ.update(own)
        cls._forked.append((ours, lambda: os.waitpid(pid, 0)))

    def _ask(self, request: int, descriptors: list[int]) -> Any:
        with self._lock:
            if self._wait is None:
                self._socket, self._wait = self._forked.pop() if self._forked else _start_interpreter()
                self._answers = self._socket.makefile("rb")
            try:
                socket.send_fds(self._socket, [request.to_bytes(8, signed=True)], descriptors)
                return json.loads(self._answers.readline())
            except (OSError, ValueError) as error:
                raise ScanError("the process that starts the workers has ended") from error

    def spawn(self) -> tuple[int, Connection, Path]:
        """A new worker: its process id, the line to it, and its own folder."""
        ours, theirs = socket.socketpair()
        with theirs:
            pid, home = self._ask(0, [theirs.fileno()])
        return pid, Connection(ours.detach()), Path(home)

    def end(self, pid: int, last: bool = True) -> tuple[int, str]:
        """Kill a worker and all that it started. Returns its exit code and its last output.

        Programs that have left its process group take long to find, so that waits for the `last` of several workers.
        """
        code, output = self._ask(pid if last else -pid, [])
        return code, output

    def close(self) -> None:
        if self._wait is not None:
            self._socket.shutdown(socket.SHUT_RDWR)
            self._answers.close()
            self._socket.close()
            self._wait()
            self._wait = None


def _start_interpreter() -> Server:
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            process_group=0,  # Ctrl-C is for the driver alone. A new session would also escape `nice`.
            env=worker_environment(),
        )
    return ours, process.wait


def _become_server(descriptor: int) -> NoReturn:
    """Make a fork of the driver what `_start_interpreter` gives."""
    try:
        os.setpgid(0, 0)
        gc.disable()
        gc.set_threshold(_COLLECT_AFTER)
        for stream in (0, 1):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        os.closerange(3, descriptor)
        os.closerange(descriptor + 1, _DESCRIPTORS)
        main(descriptor)
    finally:
        os._exit(1)


def _kill(pids: list[int]) -> list[int]:
    """Kill these workers with their process groups. Returns their exit codes."""
    for pid in pids:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        os.kill(pid, signal.SIGKILL)
    return [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids]


def _kill_orphans(spared: set[int]) -> None:
    """As the subreaper, the server inherits whatever a worker's programs left behind, even in other sessions."""
    if not spared:
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:  # there are none, so the list of all processes need not be read
            return
    import psutil

    family = []
    for orphan in psutil.Process().children():
        with suppress(psutil.Error, OSError):
            if orphan.pid not in spared and os.getpgid(orphan.pid) not in spared:
                family += [orphan, *orphan.children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    for process in family:
        with suppress(ChildProcessError):
            os.waitpid(process.pid, 0)


def _fork(control: socket.socket, descriptor: int, home: Path) -> int:
    from bsmscout.workers.worker import SIGNALS, serve

    gc.freeze()  # a worker's collector need not walk, and so copy, what it inherits
    (home / "signals").write_bytes(bytes(8 * SIGNALS))
    if pid := os.fork():
        os.close(descriptor)
        return pid
    try:
        control.close()
        gc.enable()
        os.setpgid(0, 0)
        os.set_inheritable(descriptor, False)
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        serve(Connection(descriptor), home)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def main(descriptor: int) -> None:
    for number in _STOP_SIGNALS:  # a queue signals every process of a job; the driver decides what follows
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # a write to the terminal must not suspend it
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER
    del sys.argv[1:]  # a user's module may parse them
    control = socket.socket(fileno=descriptor)
    homes: dict[int, Path] = {}

    def clear(pid: int, home: Path) -> str:
        """Remove a dead worker's folder. Returns its last output."""
        from bsmscout.workers.private_folder import hand_back

        output = b""
        with suppress(OSError), (home / "output.txt").open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 20_000))
            output = file.read()
        hand_back(home, pid)
        shutil.rmtree(home, ignore_errors=True)
        return output.decode(errors="replace")

    try:
        while (message := socket.recv_fds(control, 8, 1))[0]:
            answer: Any
            if pid := int.from_bytes(message[0], signed=True):
                home, (code,) = homes.pop(abs(pid)), _kill([abs(pid)])
                if pid > 0:
                    _kill_orphans(set(homes))
                answer = (code, clear(abs(pid), home))
            else:
                home = Path(tempfile.mkdtemp(prefix="bsmscout-"))
                pid = _fork(control, message[1][0], home)
                homes[pid], answer = home, (pid, str(home))
            control.sendall(json.dumps(answer).encode() + b"\n")
    except ConnectionError:
        pass
    finally:
        _kill(list(homes))
        _kill_orphans(set())
        for pid, home in homes.items():
            clear(pid, home)
        os._exit(0)  # nothing is left to tidy, and the driver is waiting
