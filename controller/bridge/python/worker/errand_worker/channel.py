"""The lines of JSON between a worker and errand, whose message.rs describes them."""

from __future__ import annotations

import json
import socket
import threading
from collections.abc import Callable
from typing import Any, BinaryIO


class Refused(Exception):
    """errand could not answer a question."""

    def __init__(self, message: str, is_undefined: bool) -> None:
        super().__init__(message)
        self.is_undefined = is_undefined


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


def use(channel: Channel) -> None:
    global _channel
    _channel = channel


def send(kind: str, **fields: Any) -> None:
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
            raise Refused(message["message"], message["is_undefined"])
        _channel.serve(message)


def ask(about: str, **fields: Any) -> Any:
    with _channel.asking:
        send("question", question={"about": about, **fields})
        return await_answer()
