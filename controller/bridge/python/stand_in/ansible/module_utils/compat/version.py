"""The version classes that Python's distutils once had."""

from __future__ import annotations

import re
from functools import total_ordering
from typing import Any


@total_ordering
class Version:
    """Versions compare by their `key`, also with text."""

    def __init__(self, vstring: str | None = None) -> None:
        self.vstring = ""
        self.key: Any = None
        if vstring:
            self.parse(vstring)

    def parse(self, vstring: str) -> None:
        raise NotImplementedError

    def _key_of(self, other: object) -> Any:
        other = type(self)(other) if isinstance(other, str) else other
        return other.key if isinstance(other, type(self)) else None

    def __eq__(self, other: object) -> bool:
        key = self._key_of(other)
        return NotImplemented if key is None else bool(self.key == key)

    def __lt__(self, other: object) -> bool:
        key = self._key_of(other)
        return NotImplemented if key is None else bool(self.key < key)

    def __str__(self) -> str:
        return self.vstring

    def __repr__(self) -> str:
        return f"{type(self).__name__} ('{self}')"


class LooseVersion(Version):
    """Any text: its numbers compare as numbers, and the rest as text."""

    def parse(self, vstring: str) -> None:
        parts = re.findall(r"\d+|[a-z]+|[^\da-z.]+", vstring)
        self.vstring = vstring
        self.version = self.key = [int(part) if part.isdecimal() else part for part in parts]


class StrictVersion(Version):
    """Two or three numbers, and perhaps `a` or `b` with another, which comes before the release."""

    def parse(self, vstring: str) -> None:
        found = re.fullmatch(r"([0-9]+)\.([0-9]+)(?:\.([0-9]+))?(?:([ab])([0-9]+))?", vstring)
        if not found:
            raise ValueError(f"invalid version number '{vstring}'")
        self.version = tuple(int(number or 0) for number in found.group(1, 2, 3))
        self.prerelease = (found[4], int(found[5])) if found[4] else None
        self.key = (self.version, self.prerelease or ("release", 0))
        numbers = self.version if self.version[2] else self.version[:2]
        self.vstring = ".".join(map(str, numbers)) + "".join(map(str, self.prerelease or ()))
