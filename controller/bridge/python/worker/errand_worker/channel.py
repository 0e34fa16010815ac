"""The lines of JSON between a worker and errand, whose message.rs describes them."""

from __future__ import annotations

import functools
import importlib
import json
import os
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any, BinaryIO


class Refused(Exception):
    """errand could not answer a question. `refusal` makes one."""

    is_undefined = False


def refusal(message: str, is_undefined: bool = False) -> Refused:
    """A plugin catches it as it would Ansible's own error."""
    jinja = sys.modules.get("jinja2")
    return _kind_of_refusal(is_undefined, (jinja.UndefinedError,) if jinja and is_undefined else ())(message)


@functools.lru_cache(maxsize=None)
def _kind_of_refusal(is_undefined: bool, more_bases: tuple[type, ...]) -> type[Refused]:
    name = "AnsibleUndefinedVariable" if is_undefined else "AnsibleError"
    base = getattr(importlib.import_module("ansible.errors"), name)
    return type(name, (Refused, base, *more_bases), {"is_undefined": is_undefined})


class Closed(BaseException):
    """errand has closed the channel. It is no Exception, so that a plugin does not catch it."""


class Channel:
    def __init__(
        self,
        end: socket.socket,
        encode: Callable[[Any], Any],
        decode: Callable[[dict[str, Any]], Any],
        serve: Callable[[dict[str, Any]], None],
    ) -> None:
        self.end, self.encode, self.decode, self.serve = end, encode, decode, serve
        self.incoming: BinaryIO = end.makefile("rb")
        # A plugin's threads take turns: one line at a time, and one question with its answer at a time.
        self.writing, self.asking = threading.Lock(), threading.RLock()


_channel: Channel
_worker: int | None = None


def use(channel: Channel) -> None:
    global _channel, _worker
    _channel, _worker = channel, os.getpid()


def is_worker() -> bool:
    """Not the fork server, and no child."""
    return os.getpid() == _worker


def is_child() -> bool:
    """Whether a plugin has forked this process. Its words would be taken for the worker's, so it has no say."""
    return _worker not in (None, os.getpid())


def _refuse_child() -> None:
    if is_child():
        raise refusal("A process that a plugin has forked cannot reach errand. Read what it needs before the fork.")


def send(kind: str, **fields: Any) -> None:
    _refuse_child()
    line = json.dumps({"kind": kind, **_channel.encode(fields)}) + "\n"
    with _channel.writing:
        try:
            _channel.end.sendall(line.encode())
        except OSError:
            raise Closed from None


def await_answer() -> Any:
    """Serves requests until an answer comes: to give one, errand may need another plugin."""
    while True:
        try:
            line = _channel.incoming.readline()
        except OSError:
            raise Closed from None
        if not line.endswith(b"\n"):
            raise Closed
        message = json.loads(line, object_hook=_channel.decode)
        if message["kind"] == "answer":
            return message["value"]
        if message["kind"] == "refusal":
            raise refusal(message["message"], message["is_undefined"])
        _channel.serve(message)


def ask(about: str, **fields: Any) -> Any:
    _refuse_child()
    with _channel.asking:
        send("question", question={"about": about, **fields})
        return await_answer()
