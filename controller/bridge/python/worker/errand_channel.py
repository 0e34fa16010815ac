"""The lines of JSON between this process and the controller, whose message.rs and values.rs describe them."""

from __future__ import annotations

import atexit
import base64
import datetime
import importlib
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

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


class Marked(NamedTuple):
    text: str
    trusted: bool
    vaulted: bool


# The marks of the strings that the controller sent, by identity, until the outermost request ends. A subclass of str
# would trip up plugins that dump YAML or compare types. What a plugin computes is a new string, and has no marks.
_marks: dict[int, Marked] = {}


def mark(content: str, trusted: bool, vaulted: bool) -> str:
    _marks[id(content)] = Marked(content, trusted, vaulted)
    return content


def is_trusted(text: str) -> bool:
    """Whether the author wrote it or a plugin vouches for it. Anything else may have come from a host."""
    if id(text) in _marks:
        return _marks[id(text)].trusted
    if type(text) is str:
        return False
    check = getattr(importlib.import_module("ansible.template"), "is_trusted_as_template", None)
    return bool(check and check(text))


def encode_text(text: str) -> Any:
    content = plain(text)
    trusted, vaulted = is_trusted(text), id(text) in _marks and _marks[id(text)].vaulted
    return {"text": {"content": content, "trusted": trusted, "vaulted": vaulted}} if trusted or vaulted else content


def plain(text: object) -> str:
    return str(text).encode("utf-8", "replace").decode("utf-8")


def encode(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return encode_text(value)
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
        "text": lambda text: mark(**text),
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


def send(kind: str, **fields: Any) -> None:
    _outgoing.write(json.dumps({"kind": kind, **fields}) + "\n")
    _outgoing.flush()


def tell(kind: str, message: object, hint: str | None = None) -> None:
    send(kind, message=plain(message), hint=hint and plain(hint))


def await_answer(is_outermost: bool = False) -> Any:
    """Serves requests until an answer comes. It ends the process when the controller has gone."""
    for line in _incoming:
        message = json.loads(line)
        if message["kind"] == "answer":
            return decode(message["value"])
        if message["kind"] == "refusal":
            raise Refused(message["message"], message["is_undefined"])
        request_handlers[0](message)
        if is_outermost:
            _marks.clear()
    # A plugin could catch SystemExit, or have threads that never end.
    atexit._run_exitfuncs()
    os._exit(0)


def ask(about: str, **names: str) -> Any:
    send("question", question={"about": about, **{key: plain(name) for key, name in names.items()}})
    return await_answer()


def ask_to_render(about: str, text: str, scope: Mapping[str, Any]) -> Any:
    send("question", question={"about": about, "text": encode(text), "scope": encode(scope)})
    return await_answer()


def evaluate(expression: str, scope: Mapping[str, Any]) -> Any:
    """For an expression that errand's own code wrote. Data belongs in the scope."""
    return ask_to_render("expression", mark(expression, trusted=True, vaulted=False), scope)
