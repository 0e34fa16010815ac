"""Values to and from errand, whose values.rs describes them.

What JSON lacks travels as an object with the key "$". That includes a string with marks: trust, without which it is
never rendered, and the vault mark, which keeps it out of output.
"""

from __future__ import annotations

import base64
import datetime
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from errand_worker.lazy import HostVars, HostVarsVars, LazyDict, LazyList, Pending

KIND = "$"


class Marks:
    """How strings carry their marks on errand's stand-in. On ansible-core, its own tags take this place."""

    omit = object()

    def __init__(self) -> None:
        # By identity, since a subclass of str trips up plugins that dump YAML. What a plugin computes has no marks.
        self._known: dict[int, tuple[str, bool, bool]] = {}

    def add(self, text: str, trusted: bool, vaulted: bool) -> str:
        # Python shares its strings of one letter, so those get no entry.
        if len(text) > 1:
            self._known[id(text)] = (text, trusted, vaulted)
        return text

    def of(self, text: str) -> tuple[bool, bool]:
        """Whether it is trusted, and whether it is from the vault."""
        if id(text) in self._known:
            return self._known[id(text)][1:]
        return bool(getattr(text, "is_trusted", False)), False

    def forget(self) -> None:
        self._known.clear()

    def encrypted(self, ciphertext: str) -> Any:
        raise TypeError("Only ansible-core can hold an encrypted value.")

    def encode_special(self, value: Any) -> Any:
        """A value that only this kind of marks knows, or None."""
        return {KIND: "omit"} if value is self.omit else None


marks = Marks()


def plain(text: object) -> str:
    """Text without marks, which is valid UTF-8."""
    return str(text).encode("utf-8", "replace").decode("utf-8")


def is_trusted(text: str) -> bool:
    return marks.of(text)[0]


def as_secret(value: Any) -> Any:
    """A copy in which every string has the vault mark. Keys are only names."""
    if isinstance(value, str):
        return marks.add(plain(value), is_trusted(value), True)
    if isinstance(value, Mapping):
        return {key: as_secret(item) for key, item in value.items()}
    return [as_secret(item) for item in value] if isinstance(value, (list, tuple)) else value


def encode(value: Any) -> Any:
    if value is None or value is True or value is False:
        return value
    if isinstance(value, str):
        trusted, vaulted = marks.of(value)
        if trusted or vaulted:
            return {KIND: "text", "content": plain(value), "trusted": trusted, "vaulted": vaulted}
        return value if type(value) is str and value.isascii() else plain(value)
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else {KIND: "int", "content": str(int(value))}
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {KIND: "float", "content": str(value)}
    if isinstance(value, Mapping):
        if KIND not in value.keys() and all(type(key) is str and key.isascii() for key in value):
            return {key: encode(item) for key, item in value.items()}
        return {KIND: "dict", "content": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, list):
        return [encode(item) for item in value]
    return marks.encode_special(value) or _encode_rare(value)


def _encode_rare(value: Any) -> Any:
    if isinstance(value, (bytes, bytearray)):
        return {KIND: "bytes", "content": base64.b64encode(value).decode()}
    if isinstance(value, datetime.date):
        return {KIND: "datetime" if isinstance(value, datetime.datetime) else "date", "content": value.isoformat()}
    if isinstance(value, tuple):
        return {KIND: "tuple", "content": [encode(item) for item in value]}
    if isinstance(value, Iterable):
        return [encode(item) for item in value]
    return {KIND: "unknown", "content": type(value).__name__}


def _lazy_dict(fields: dict[str, Any]) -> LazyDict:
    number, keys = fields["container"], fields["keys"]
    known = dict(fields["known"])
    parts = {key: known[index] if index in known else Pending(number, key) for index, key in enumerate(keys)}
    made: LazyDict = {"HostVars": HostVars, "HostVarsVars": HostVarsVars}.get(fields["type"], LazyDict)(parts)
    made.container = number
    return made


def _lazy_list(fields: dict[str, Any]) -> LazyList:
    number, known = fields["container"], dict(fields["known"])
    return LazyList(known[index] if index in known else Pending(number, index) for index in range(fields["length"]))


_DECODERS: dict[str, Callable[[dict[str, Any]], Any]] = {
    "text": lambda fields: marks.add(fields["content"], fields["trusted"], fields["vaulted"]),
    "int": lambda fields: int(fields["content"]),
    "float": lambda fields: float(fields["content"]),
    "bytes": lambda fields: base64.b64decode(fields["content"]),
    "date": lambda fields: datetime.date.fromisoformat(fields["content"]),
    "datetime": lambda fields: datetime.datetime.fromisoformat(fields["content"]),
    "dict": lambda fields: dict(fields["content"]),
    "tuple": lambda fields: tuple(fields["content"]),
    "encrypted": lambda fields: marks.encrypted(fields["content"]),
    "omit": lambda _: marks.omit,
    "lazy_dict": _lazy_dict,
    "lazy_list": _lazy_list,
}


def decode(fields: dict[str, Any]) -> Any:
    """For each object that the JSON reader meets, from the inside out."""
    return _DECODERS[fields[KIND]](fields) if KIND in fields else fields
