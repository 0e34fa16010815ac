"""Persistent connections, as to network devices: ansible-core keeps each in a daemon, which listens on a socket.

The socket's name includes the fork server's process id, so a connection serves task after task. Each daemon holds a
lock on a record in the server's temporary folder, by which the server finds and ends it, however errand has ended.
"""

from __future__ import annotations

import atexit
import contextlib
import fcntl
import hashlib
import importlib
import io
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ansible import constants

SECONDS_TO_END = 1.0

_FOLDER = Path(constants.DEFAULT_LOCAL_TMP, "persistent")
# ansible-core's program that starts a daemon, and what runs in its place.
_STARTER = "ansible.cli.scripts.ansible_connection_cli_stub"
_RECORDING_STARTER = """
import fcntl, os
from ansible.cli.scripts import ansible_connection_cli_stub as starter

def start(self, options, start=starter.ConnectionProcess.start):
    # A bare descriptor stays open until the process has ended. Python would close a file object before that.
    path = os.path.join(os.path.dirname(__file__), os.path.basename(self.socket_path) + ".daemon")
    record = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    fcntl.flock(record, fcntl.LOCK_EX)
    os.write(record, os.fsencode(f"{os.getpid()} {self.socket_path}"))
    start(self, options)

starter.ConnectionProcess.start = start
starter.main()
"""


def own_daemons() -> None:
    """Runs once, in the fork server."""
    _FOLDER.mkdir(exist_ok=True)
    (_FOLDER / "start.py").write_text(_RECORDING_STARTER)
    os.environ["_ANSIBLE_CONNECTION_PATH"] = str(_FOLDER / "start.py")
    executor: Any = importlib.import_module("ansible.executor.task_executor")
    executor.subprocess = SimpleNamespace(Popen=_Start, PIPE=subprocess.PIPE)
    atexit.register(end_all)
    importlib.import_module(_STARTER)


def end_all() -> None:
    _end(list(_FOLDER.glob("*.daemon")))


def note_use(host: str, socket: str) -> None:
    """Hosts with one address share a daemon, and a host may have several."""
    (_FOLDER / f"{os.path.basename(socket)}.{_mark(host)}").touch()


def end_of_host(host: str) -> None:
    _end([use.with_suffix(".daemon") for use in _FOLDER.glob(f"*.{_mark(host)}")])


def _mark(host: str) -> str:
    return hashlib.sha256(host.encode()).hexdigest()


def _is_running(record: Path) -> bool:
    try:
        with record.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _end(records: list[Path]) -> None:
    """On SIGTERM a daemon logs out of its device, and removes its socket."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        records = list(filter(_is_running, records))
        for record in records:
            with contextlib.suppress(OSError, ValueError):
                process, socket = record.read_text().split(" ", 1)
                os.kill(int(process), number)
                if number == signal.SIGKILL:
                    os.remove(socket)
        deadline = time.monotonic() + SECONDS_TO_END
        while any(map(_is_running, records)) and time.monotonic() < deadline:
            time.sleep(0.005)


class _NoDaemon(Exception):
    pass


class _Start:
    """Stands for the starter's process, which each task runs to hand its options to the daemon.

    A new Python for that takes a second, so the starter runs in this worker unless it has to start the daemon.
    """

    def __init__(self, arguments: list[str], env: dict[str, str], **_: Any) -> None:
        self.arguments, self.environment, self.stdin, self.returncode = arguments, env, io.BytesIO(), 0

    def communicate(self) -> tuple[bytes, bytes]:
        with contextlib.suppress(_NoDaemon):
            return self._run_here()
        done = subprocess.run(self.arguments, input=self.stdin.getvalue(), capture_output=True, env=self.environment)
        self.returncode = done.returncode
        return done.stdout, done.stderr

    def _run_here(self) -> tuple[bytes, bytes]:
        starter: Any = importlib.import_module(_STARTER)
        starter.init_plugin_loader, starter.file_lock, starter.fork_process = lambda: None, _lock, _refuse_to_fork
        stdin, stdout, stderr = sys.stdin, io.StringIO(), io.StringIO()
        sys.stdin = io.TextIOWrapper(io.BytesIO(self.stdin.getvalue()))
        try:
            with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
                starter.main(self.arguments[1:])
        except SystemExit as end:
            self.returncode = 1 if end.code else 0
        finally:
            sys.stdin = stdin
        return stdout.getvalue().encode(), stderr.getvalue().encode()


def _refuse_to_fork() -> None:
    raise _NoDaemon


@contextlib.contextmanager
def _lock(path: str) -> Iterator[None]:
    """Unlike the starter's own, it is released when an exception passes."""
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600)) as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        yield
