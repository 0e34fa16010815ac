"""The lines of JSON between this process and the controller."""

from __future__ import annotations

import atexit
import base64
import datetime
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

OMIT = object()

# What a plugin prints or reads must not reach the channel.
_incoming = os.fdopen(os.dup(0), "rb")
_outgoing = os.fdopen(os.dup(1), "w", encoding="ascii")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)

request_handlers: list[Callable[[dict[str, Any]], None]] = []


class Refused(Exception):
    """The controller could not answer a question."""

    def __init__(self, message: str, is_undefined: bool) -> None:
        super().__init__(message)
        self.is_undefined = is_undefined


def encode(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str(value).encode("utf-8", "replace").decode("utf-8")
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else {"int": str(int(value))}
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"float": str(value)}
    if isinstance(value, (bytes, bytearray)):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, datetime.date):
        return {"datetime" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
    if isinstance(value, Mapping):
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [encode(item) for item in value]}
    if isinstance(value, Iterable):
        return [encode(item) for item in value]
    return {"omit" if value is OMIT else type(value).__name__: None}


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    decoders: dict[str, Callable[[Any], Any]] = {
        "int": int,
        "float": float,
        "bytes": base64.b64decode,
        "date": datetime.date.fromisoformat,
        "datetime": datetime.datetime.fromisoformat,
        "dict": lambda pairs: dict(decode(pairs)),
        "tuple": lambda items: tuple(decode(items)),
        "omit": lambda _: OMIT,
    }
    return decoders[kind](content)


def tell(kind: str, text: str = "", value: Any = None, hint: str = "") -> None:
    _outgoing.write(json.dumps({"kind": kind, "text": encode(text), "value": encode(value), "hint": hint}) + "\n")
    _outgoing.flush()


def await_answer() -> Any:
    """Serves requests until an answer comes. It ends the process when the controller has gone."""
    for line in _incoming:
        message = json.loads(line)
        if "answer" in message:
            return decode(message["answer"])
        if "refusal" in message:
            raise Refused(message["refusal"], message["is_undefined"])
        request_handlers[0](message)
    # A plugin could catch SystemExit, or have threads that never end.
    atexit._run_exitfuncs()
    os._exit(0)


def ask(question: str, text: str = "", value: Any = None) -> Any:
    tell(question, text, value)
    return await_answer()
