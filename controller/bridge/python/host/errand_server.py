"""A warm Python. It imports what it can ahead of any task, and answers with the paths that it has read and the code
that it has compiled. From then on it only forks: into a module's server, which has more files, or into a task, which
reads its message from a pipe of its own.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import signal
import sys
import time
from typing import Any, NoReturn

from errand_imports import files_behind_imports, import_ahead
from errand_launcher import Part, files, read_message
from errand_practice import is_unpatched, warm_up_fork, warm_up_server
from errand_programs import start_programs_without_a_fork
from errand_task import run_in_fork, write_number

# The bare one, which is quicker to import.
socket: Any = importlib.import_module("_socket")


def serve_as_base(parts: list[Part]) -> NoReturn:
    try:
        importlib.import_module("ansible.module_utils.basic")
        # ansible-core imports these when a module starts.
        for path in files.parts:
            if "/_profiles/_module_legacy" in path:
                importlib.import_module(path[:-3].replace("/", "."))
        start_programs_without_a_fork()
        warm_up_server()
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
            files.loaded[path] = files.code_of(path)
    read = import_ahead(name, own_files) if settings["imports_ahead"] else set()
    serve(name, parts, read)


def serve(name: str, parts: list[Part], read: set[str]) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    reply = [b"\0".join(map(os.fsencode, read | files_behind_imports())), *(part.news() for part in parts)]
    joined = b"".join(len(blob).to_bytes(4, "big") + blob for blob in reply)
    control = socket.socket(fileno=0)
    control.sendall(len(joined).to_bytes(4, "big") + joined)
    del reply, joined
    warms_up = bool(name) and is_unpatched()
    # The collector's marks would make each fork copy the pages of all that exists now.
    gc.freeze()
    # For each fork that is a task, where its exit code goes.
    forks: dict[int, int | None] = {}
    own_handler = signal.signal(signal.SIGCHLD, lambda *_: reap(forks, os.WNOHANG))

    def fork() -> tuple[int, Any]:
        near, far = socket.socketpair()
        process = os.fork()
        if process == 0:
            control.detach()
            near.close()
            for descriptor in (*filter(None, forks.values()), *passed_on):
                os.close(descriptor)
            signal.signal(signal.SIGCHLD, own_handler)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            await_order(name, far, warms_up)
        far.close()
        forks[process] = None
        return process, near

    # The next task's fork is made while this one runs.
    spare: tuple[int, Any] | None = None
    while True:
        order, extras, passed_on = receive(control)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if not order:
            if spare:
                spare[1].close()
            reap(forks, 0)
            os._exit(0)
        process, link = spare if spare and spare[0] in forks else fork()
        # If the fork has died, the runner sees its descriptors close.
        with contextlib.suppress(OSError):
            link.sendmsg([order], extras)
        link.close()
        if order == b"T":
            forks[process] = passed_on.pop(0)
        while passed_on:
            os.close(passed_on.pop())
        spare = fork() if order == b"T" else None
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])


def receive(link: Any) -> tuple[bytes, Any, list[int]]:
    """An order, its descriptors as they can be sent on, and their numbers."""
    order, extras, _, _ = link.recvmsg(1, socket.CMSG_SPACE(16), socket.MSG_CMSG_CLOEXEC)
    return order, extras, [number for _, _, data in extras for number in memoryview(data).cast("i")]


def await_order(name: str, link: Any, warms_up: bool) -> NoReturn:
    os.setpgid(0, 0)
    if warms_up:
        warm_up_fork(name)
    order, _, descriptors = receive(link)
    link.close()
    if not order:
        os._exit(0)
    write_number(descriptors[0], os.getpid())
    time.tzset()
    # This cache holds the host's name.
    if "platform" in sys.modules:
        vars(sys.modules["platform"])["_uname_cache"] = None
    if order == b"T":
        run_in_fork(name, *descriptors)
    os.dup2(descriptors[0], 0)
    os.close(descriptors[0])
    serve_for_module()


def reap(forks: dict[int, int | None], options: int) -> None:
    for fork in list(forks):
        with contextlib.suppress(ChildProcessError):
            ended, outcome = os.waitpid(fork, options)
            status = forks.pop(fork) if ended else None
            if status:
                write_number(status, -os.WTERMSIG(outcome) if os.WIFSIGNALED(outcome) else os.WEXITSTATUS(outcome))
                os.close(status)
