"""Fork servers for the scans that tests run in their own process, without a new interpreter for each.

A template process imports what a server imports, once. It then forks a server for each scan, as a command does, with
that scan's working directory, environment and module path. Scans in scripts and notebooks still start an interpreter.
"""

import contextlib
import functools
import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import threading

from bsmscout.workers import fork_server
from bsmscout.workers.cores import worker_environment
from bsmscout.workers.fork_server import _start_interpreter

_LONGEST_MESSAGE = 1 << 17


class Template:
    """The tests' end of the template process."""

    def __init__(self):
        self._environment, self._lock, self._process = worker_environment(), threading.Lock(), None

    def start_server(self):
        """In place of `fork_server._start_interpreter`, which is still used if a test sets what only a start reads."""
        changed = {name for name, _ in self._environment.items() ^ worker_environment().items()}
        if any(name.startswith(("PYTHON", "LD_", "LC_", "LANG")) or name.endswith("_THREADS") for name in changed):
            return _start_interpreter()
        ours, theirs = socket.socketpair()
        ended, alive = os.pipe()  # the server holds `alive` until it ends
        request = json.dumps([os.getcwd(), worker_environment(), list(map(str, sys.path))]).encode()  # noqa: PTH109
        with self._lock, theirs:
            if self._process is None:
                self._socket, other = socket.socketpair(type=socket.SOCK_DGRAM)
                with other:
                    line = [sys.executable, __file__, str(other.fileno())]
                    options = {"env": self._environment, "stdin": subprocess.PIPE, "process_group": 0}
                    self._process = subprocess.Popen(line, pass_fds=[other.fileno()], **options)
            socket.send_fds(self._socket, [request], [theirs.fileno(), alive, 2])
        os.close(alive)
        return ours, functools.partial(_wait_for_end, ended)

    def close(self):
        if self._process:
            self._process.communicate()
            self._socket.close()


def _wait_for_end(descriptor):
    with os.fdopen(descriptor, "rb") as pipe:
        pipe.read()


def _serve(requests):
    """Until standard input closes."""
    import bsmscout.workers.worker  # noqa: F401

    while requests in select.select([requests, sys.stdin], [], [])[0]:
        message, (line, alive, errors), *_ = socket.recv_fds(requests, _LONGEST_MESSAGE, 3)
        if not os.fork():
            folder, environment, sys.path[:] = json.loads(message)
            os.chdir(folder)
            os.environ.clear()
            os.environ.update(environment)
            tempfile.tempdir = None
            os.dup2(errors, 2)
            if server := os.fork():  # this process only tells when the server has ended
                os.close(line)
                os.waitpid(server, 0)
                os._exit(0)
            fork_server._become_server(line)
        for descriptor in (line, alive, errors):
            os.close(descriptor)
        _reap()
    _reap()


def _reap():
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
