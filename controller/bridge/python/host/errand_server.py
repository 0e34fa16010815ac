"""A warm Python. It imports what it can ahead of any task, and answers with the paths that it has read and the code
that it has compiled. From then on it only forks: into a module's server, which has more files, or into a task, which
reads its message from a pipe of its own.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import importlib.util
import os
import signal
import sys
import time
from typing import Any, NoReturn

from errand_imports import files_behind_imports, import_ahead
from errand_launcher import Part, files, read_message
from errand_task import run_in_fork, write_number


def serve_as_base(parts: list[Part]) -> NoReturn:
    try:
        importlib.import_module("ansible.module_utils.basic")
        # ansible-core imports these when a module starts.
        for path in files.parts:
            if "/_profiles/_module_legacy" in path:
                importlib.import_module(path[:-3].replace("/", "."))
        serve("", parts, set())
    finally:
        os._exit(1)


def serve_for_module() -> NoReturn:
    settings, blobs = read_message()
    parts, name, own_files = files.add(blobs), settings["name"], settings["own_files"]
    os.environ.update(settings["environment"])
    for path in (files.path_of(name), *own_files):
        # The task reports it.
        with contextlib.suppress(SyntaxError, ValueError):
            files.code_of(path)
    read = import_ahead(name, own_files) if settings["imports_ahead"] else set()
    importlib.util.find_spec(name)
    serve(name, parts, read)


def serve(name: str, parts: list[Part], read: set[str]) -> NoReturn:
    socket: Any = importlib.import_module("_socket")
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    reply = [b"\0".join(map(os.fsencode, read | files_behind_imports())), *(part.news() for part in parts)]
    joined = b"".join(len(blob).to_bytes(4, "big") + blob for blob in reply)
    control = socket.socket(fileno=0)
    control.sendall(len(joined).to_bytes(4, "big") + joined)
    del reply, joined
    # The collector's marks would make each fork copy the pages of all that exists now.
    gc.freeze()
    # For each fork that is a task, where its exit code goes.
    forks: dict[int, int | None] = {}
    own_handler = signal.signal(signal.SIGCHLD, lambda *_: reap(forks, os.WNOHANG))
    while True:
        order, extras, _, _ = control.recvmsg(1, socket.CMSG_SPACE(16), socket.MSG_CMSG_CLOEXEC)
        descriptors = [number for _, _, data in extras for number in memoryview(data).cast("i")]
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if not order:
            reap(forks, 0)
            os._exit(0)
        fork = os.fork()
        if fork == 0:
            control.detach()
            leave_server(forks, own_handler, descriptors[0])
            if order == b"T":
                run_in_fork(name, *descriptors)
            os.dup2(descriptors[0], 0)
            os.close(descriptors[0])
            serve_for_module()
        forks[fork] = descriptors.pop(0) if order == b"T" else None
        for descriptor in descriptors:
            os.close(descriptor)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])


def leave_server(forks: dict[int, int | None], handler: Any, to_runner: int) -> None:
    os.setpgid(0, 0)
    write_number(to_runner, os.getpid())
    signal.signal(signal.SIGCHLD, handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    for status in filter(None, forks.values()):
        os.close(status)
    time.tzset()
    # This cache holds the host's name.
    if "platform" in sys.modules:
        vars(sys.modules["platform"])["_uname_cache"] = None


def reap(forks: dict[int, int | None], options: int) -> None:
    for fork in list(forks):
        with contextlib.suppress(ChildProcessError):
            ended, outcome = os.waitpid(fork, options)
            status = forks.pop(fork) if ended else None
            if status:
                write_number(status, -os.WTERMSIG(outcome) if os.WIFSIGNALED(outcome) else os.WEXITSTATUS(outcome))
                os.close(status)
