"""The fork server. It imports ansible-core once, forks a worker whenever errand asks, and outlives them all.

A plugin may change its process as it likes, as it may under Ansible: the next task gets a new fork. The server runs no
plugin. It only imports those that Ansible's first process would, once a worker has done so without harm.
"""

from __future__ import annotations

import array
import atexit
import contextlib
import gc
import importlib
import json
import os
import signal
import socket
import time
from collections.abc import Iterator
from typing import Any

from errand_worker import requests, setup

# What errand sends for each worker: its channel, its standard output and error, and the file for its last stack trace.
DESCRIPTORS = 4
SECONDS_TO_END = 1.0

_workers: set[int] = set()


def serve(control: socket.socket, settings: dict[str, Any]) -> None:
    setup.start(settings)
    signal.signal(signal.SIGCHLD, lambda *_: _reap())
    _settle()
    try:
        for message, descriptors in _messages(control):
            if message["kind"] == "fork":
                _fork(control, descriptors, message["relays_output"])
            elif message["kind"] == "places":
                setup.add_places(message["places"])
            else:
                _preload(message["function"], message["arguments"])
    finally:
        _end_workers()
        # This removes ansible-core's temporary folder. A plugin's threads might never end, so they are not awaited.
        atexit._run_exitfuncs()
        os._exit(0)


def _messages(control: socket.socket) -> Iterator[tuple[dict[str, Any], list[int]]]:
    """Until errand has gone, however it ended."""
    text, descriptors = b"", array.array("i")
    while True:
        data, extras, _, _ = control.recvmsg(1 << 16, socket.CMSG_SPACE(DESCRIPTORS * descriptors.itemsize))
        if not data:
            return
        for _, _, numbers in extras:
            descriptors.frombytes(numbers)
        *lines, text = (text + data).split(b"\n")
        for message in map(json.loads, lines):
            count = DESCRIPTORS if message["kind"] == "fork" else 0
            own, descriptors = list(descriptors[:count]), descriptors[count:]
            yield message, own


def _preload(function: str, arguments: dict[str, Any]) -> None:
    module, _, name = function.rpartition(".")
    # A failure is reported by the worker that meets it again.
    with contextlib.suppress(Exception, SystemExit):
        getattr(importlib.import_module(f"errand_worker.{module}"), name)(**arguments)
    _settle()


def _settle() -> None:
    """Keeps the collector off all that exists now. Its marks would make each fork copy those pages."""
    gc.freeze()


def _fork(control: socket.socket, descriptors: list[int], relays_output: bool) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    worker = os.fork()
    if worker == 0:
        try:
            os.setpgid(0, 0)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            control.close()
            atexit._clear()
            requests.serve(descriptors, relays_output)
        finally:
            os._exit(0)
    _workers.add(worker)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    for descriptor in descriptors:
        os.close(descriptor)


def _reap() -> None:
    for worker in list(_workers):
        with contextlib.suppress(ChildProcessError):
            if os.waitpid(worker, os.WNOHANG)[0] == 0:
                continue
        _workers.discard(worker)


def _end_workers() -> None:
    """An idle worker ends by itself when its channel closes. A busy one is killed, with the programs it started."""
    deadline = time.monotonic() + SECONDS_TO_END
    while _workers and time.monotonic() < deadline:
        time.sleep(0.001)
        _reap()
    for worker in list(_workers):
        with contextlib.suppress(OSError):
            os.killpg(worker, signal.SIGKILL)
