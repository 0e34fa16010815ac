"""Notices when a filter or test has changed its process, which then serves no other task.

Under Ansible each task runs in a fork of its own, so a counter or a cache in a plugin starts afresh. A fork costs many
times more than a call of a filter, and nearly all filters keep nothing.
"""

from __future__ import annotations

import os
from types import FunctionType, MethodType, ModuleType
from typing import Any

_DEPTH = 6


def snapshot(module: ModuleType, function: Any) -> list[Any]:
    """Equal to an earlier one as long as nothing has changed that the plugin's own file can reach."""
    found: list[Any] = [os.getcwd(), dict(os.environ._data)]  # type: ignore[attr-defined]
    seen: set[int] = set()

    def add(value: Any, depth: int) -> None:
        if value is None or isinstance(value, (str, bytes, int, float)):
            found.append(value)
            return
        found.append(id(value))
        if depth < _DEPTH and id(value) not in seen and not isinstance(value, ModuleType):
            seen.add(id(value))
            for part in _parts(value, module.__name__):
                add(part, depth + 1)

    for name, value in vars(module).items():
        if not name.startswith("__"):
            add(value, 0)
    add(function, 0)
    return found


def _parts(value: Any, module: str) -> list[Any]:
    if isinstance(value, dict):
        return [*dict.keys(value), *dict.values(value)]
    if isinstance(value, (list, tuple, set, frozenset)):
        return list(value)
    if isinstance(value, MethodType):
        return [value.__self__, value.__func__]
    if callable(getattr(type(value), "cache_info", None)):
        return [value.cache_info().currsize]
    if type(value).__module__ in ("itertools", "collections"):
        return [repr(value)]
    if getattr(value, "__module__", None) != module:
        return []
    own = [part for name, part in getattr(value, "__dict__", {}).items() if not name.startswith("__")]
    if isinstance(value, FunctionType):
        return [
            *own,
            value.__defaults__,
            value.__kwdefaults__,
            *(cell.cell_contents for cell in value.__closure__ or ()),
        ]
    return own
