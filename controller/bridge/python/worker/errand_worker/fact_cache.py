"""Keeps facts in a cache plugin."""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.loader import cache_loader

_cache: Any = None


def open_cache(plugin: str) -> None:
    global _cache
    _cache = cache_loader.get(plugin)
    if _cache is None:
        raise AnsibleError(f"ansible-core could not load the cache plugin '{plugin}'.")


def read(hosts: list[str]) -> list[Any]:
    return [_facts_of(host) for host in hosts]


def _facts_of(host: str) -> Any:
    try:
        return _cache.get(host)
    except KeyError:
        return None


def write(host: str, facts: dict[str, Any], holds_secret: bool) -> None:
    with _private_files() if holds_secret else contextlib.nullcontext():
        _cache.set(host, facts)


def remove(host: str) -> None:
    with contextlib.suppress(KeyError):
        _cache.delete(host)


def close() -> None:
    """A plugin may put off its writing until Python ends, and errand would not wait for that."""
    global _cache
    _cache = None
    atexit._run_exitfuncs()
    gc.collect()


@contextlib.contextmanager
def _private_files() -> Iterator[None]:
    """The plugins that keep files make them readable by all."""
    mask, chmod = os.umask(0o077), os.chmod

    def chmod_for_owner(path: Any, mode: int, **more: Any) -> None:
        chmod(path, mode & ~0o077, **more)

    os.chmod = chmod_for_owner
    try:
        yield
    finally:
        os.chmod = chmod
        os.umask(mask)
