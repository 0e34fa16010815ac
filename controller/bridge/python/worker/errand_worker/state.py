"""Notices when a plugin has changed its process, which then serves no other task.

Under Ansible each task runs in a fork of its own, so a counter or a cache in a plugin starts afresh. A fork costs many
times more than most plugins do, and most keep nothing. So their data is compared before and after a call, and where
that cannot tell, the worker counts as changed.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

_DEPTH = 6
# Comparing more would take as long as a fork.
_MOST_PARTS = 20_000
# What a file may call while it is imported, and still be the same on each import.
_INERT_CALLS = {"Display", "compile", "dict", "frozenset", "getLogger", "namedtuple", "set", "tuple"}
_LIBRARY_FOLDERS = tuple(os.path.join(folder, "") for folder in sys.path)
# ansible-core and what it imports.
_CORE_PACKAGES = """ansible ansible_collections jinja2 markupsafe yaml _yaml packaging cryptography _cffi_backend bcrypt
    passlib""".split()

is_clean = True
_classified: set[str] = set()
_plugin_modules: list[ModuleType] = []
_has_libraries = False


def soil() -> None:
    global is_clean
    is_clean = False


def accept_imported() -> None:
    """What ansible-core has imported by itself is no plugin's doing."""
    _classified.update(sys.modules)


@contextlib.contextmanager
def watching_function(module: ModuleType, function: Any) -> Iterator[None]:
    """For a filter or test. The libraries that those use only compute, so its own file is all that is compared."""
    before = _snapshot([module], function)
    try:
        yield
    finally:
        if before is None or _snapshot([module], function) != before:
            soil()


@contextlib.contextmanager
def watching_plugins() -> Iterator[None]:
    """For a lookup or an action. A library may keep a session or credentials where no comparison would find them."""
    _classify_new_modules()
    before = _snapshot(_plugin_modules, None) if is_clean and not _has_libraries else None
    try:
        yield
    finally:
        _classify_new_modules()
        if before is None or _has_libraries or _snapshot(_plugin_modules, None) != before:
            soil()


@functools.lru_cache(maxsize=None)
def acts_when_imported(file: str) -> bool:
    """Whether importing it again could give something else, such as the newer content of a file."""
    with open(file, "rb") as source:
        pending: list[ast.AST] = [ast.parse(source.read())]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Call) and getattr(node.func, "id", getattr(node.func, "attr", "")) not in _INERT_CALLS:
            return True
        if not isinstance(node, (ast.FunctionDef, ast.Lambda)):
            pending.extend(ast.iter_child_nodes(node))
    return False


def _classify_new_modules() -> None:
    global _has_libraries
    for name in sys.modules.keys() - _classified:
        _classified.add(name)
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
        if "ansible_collections" in file or (os.path.isabs(file) and not file.startswith(_LIBRARY_FOLDERS)):
            _plugin_modules.append(sys.modules[name])
        elif "-packages/" in file and name.partition(".")[0] not in _CORE_PACKAGES:
            _has_libraries = True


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
        if depth < _DEPTH and id(value) not in seen and len(found) < _MOST_PARTS:
            seen.add(id(value))
            for part in _parts(value, names):
                add(part, depth + 1)

    for module in modules:
        for name, value in vars(module).items():
            if not name.startswith("__") and not isinstance(value, ModuleType):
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
    if isinstance(value, (staticmethod, classmethod)):
        return [value.__func__]
    if callable(getattr(type(value), "cache_info", None)):
        return [value.cache_info().currsize]
    if type(value).__module__ in ("itertools", "collections", "types"):
        return [repr(value)]
    if isinstance(value, ModuleType) or getattr(value, "__module__", None) not in modules:
        return []
    own = [part for name, part in getattr(value, "__dict__", {}).items() if not name.startswith("__")]
    if isinstance(value, FunctionType):
        return [*own, value.__defaults__, value.__kwdefaults__, *_closed_over(value)]
    return own


def _closed_over(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):
            yield cell.cell_contents
