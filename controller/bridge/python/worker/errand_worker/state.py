"""Tells whether a worker may serve another task.

Under Ansible each task runs in a fork of its own, so a counter, a cache or a library's session starts afresh. A fork
costs many times more than a simple plugin does. So a worker is kept if its plugins can store nothing but their own data
(`purity.py`), and that data is the same after a call as before. In any doubt the worker counts as changed.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

from errand_worker import channel, purity

_DEPTH = 12
# Comparing more would take as long as a fork.
_MOST_PARTS = 20_000

is_clean = True
# For each plugin's module, all the modules that it consists of, or None if it is not harmless.
_verdicts: dict[str, list[str] | None] = {}
# The files that errand itself has asked for, and is loading.
_asked_for: list[str] = []


def soil() -> None:
    global is_clean
    is_clean = False


def vet(module: str) -> list[str] | None:
    if module not in _verdicts:
        found = _verdicts[module] = purity.modules_of(module)
        if found and channel.is_worker():
            channel.send("holds", files=[purity.file_of(name) for name in found])
    return _verdicts[module]


@contextlib.contextmanager
def loading(file: str) -> Iterator[None]:
    """One that cannot be loaded may have changed anything."""
    _asked_for.append(file)
    try:
        yield
    except BaseException:
        soil()
        raise
    finally:
        _asked_for.pop()


def note_loaded(file: str) -> None:
    """For each plugin that ansible-core loads. One that another plugin calls by itself is not watched."""
    if channel.is_worker() and file not in _asked_for and not purity.is_given(file):
        soil()


def module_of(plugin: Any) -> str:
    """That of its file, which may have taken the class from a library."""
    kind = plugin if isinstance(plugin, type) else type(plugin)
    file = getattr(plugin, "_original_path", None)
    if file and not (kind.__module__ in sys.modules and purity.file_of(kind.__module__) == file):
        return next((name for name in list(sys.modules) if purity.file_of(name) == file), "")
    return kind.__module__


@contextlib.contextmanager
def watching(module: str, function: Any = None) -> Iterator[None]:
    file = purity.file_of(module) if module in sys.modules else ""
    names = ([] if purity.is_given(file) else vet(module)) if is_clean else None
    modules = [sys.modules[name] for name in names or []]
    before = None if names is None else _snapshot(modules, function)
    try:
        yield
    finally:
        if before is None or _snapshot(modules, function) != before:
            soil()


def _snapshot(modules: list[ModuleType], function: Any) -> list[Any] | None:
    """Equal to an earlier one as long as nothing in these modules or in the process has changed. None if too large."""
    umask = os.umask(0o077)
    os.umask(umask)
    found: list[Any] = [os.getcwd(), dict(os.environ._data), umask, threading.active_count(), len(sys.path)]  # type: ignore[attr-defined]
    names, seen = {module.__name__ for module in modules}, set()

    def add(value: Any, depth: int) -> None:
        if value is None or isinstance(value, (str, bytes, int, float)):
            found.append(value)
            return
        found.append(id(value))
        if depth == _DEPTH:
            soil()
        elif id(value) not in seen and len(found) < _MOST_PARTS:
            seen.add(id(value))
            for part in _parts(value, names):
                add(part, depth + 1)

    for module in modules:
        for name, value in vars(module).items():
            if not name.endswith("__") and not isinstance(value, ModuleType):
                add(value, 0)
    add(function, 0)
    return found if len(found) < _MOST_PARTS else None


def _parts(value: Any, modules: set[str]) -> list[Any]:
    if isinstance(value, dict):
        return [*dict.keys(value), *dict.values(value)]
    if isinstance(value, list):
        return list(list.__iter__(value))
    if isinstance(value, (tuple, set, frozenset)):
        return list(value)
    if isinstance(value, MethodType):
        return [value.__self__, value.__func__]
    if isinstance(value, bytearray):
        return [bytes(value)]
    if isinstance(value, (staticmethod, classmethod)):
        return [value.__func__]
    if callable(getattr(type(value), "cache_info", None)):
        return [value.cache_info().currsize]
    if type(value).__module__ in ("itertools", "collections", "types"):
        return [repr(value)]
    if isinstance(value, ModuleType) or getattr(value, "__module__", None) not in modules:
        return []
    own = [part for name, part in getattr(value, "__dict__", {}).items() if not name.endswith("__")]
    if isinstance(value, FunctionType):
        return [*own, value.__defaults__, value.__kwdefaults__, *_closed_over(value)]
    return own


def _closed_over(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):
            yield cell.cell_contents
