"""Asks vars plugins about hosts and groups, many at a time."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.host import Host
from ansible.plugins.loader import vars_loader

from errand_worker import core, mirror, values

_inventory: Any = None
# One for the run, since it caches the files that it reads, as ansible-core's does.
_loader: Any = None


def _load(plugin: str) -> Any:
    loaded = vars_loader.get(plugin)
    if loaded is None:
        raise AnsibleError(f"ansible-core could not load the vars plugin '{plugin}'.")
    return loaded


def describe(plugin: str) -> dict[str, Any]:
    loaded = _load(plugin)
    try:
        stage = loaded.get_option("stage")
    except (AttributeError, KeyError):
        stage = None
    return {
        "stage": values.plain(stage) if stage else None,
        "requires_enabled": bool(getattr(loaded, "REQUIRES_ENABLED", False)),
    }


def get_vars(
    plugin: str, questions: list[dict[str, Any]], inventory: dict[str, Any] | None, folder: str | None
) -> list[Any]:
    global _inventory, _loader
    if inventory is not None:
        _inventory = mirror.build(inventory)
    _loader = _loader or core.loader()
    _loader.set_basedir(folder or os.getcwd())
    return [_answer(plugin, **question) for question in questions]


def _answer(plugin: str, folder: str, is_about_host: bool, names: list[str]) -> Any:
    if is_about_host:
        entities = [_inventory.get_host(name) or Host(name) for name in names]
    else:
        entities = [_inventory.groups.get(name) or mirror.named_group(name) for name in names]
    # ansible-core makes a plugin anew for each question, unless it is stateless, so one may keep its answer in itself.
    answer = _load(plugin).get_vars(_loader, folder, entities)
    if not isinstance(answer, Mapping):
        raise TypeError(f"get_vars() must return a dictionary, and returned {type(answer).__name__}.")
    # A plugin may return the same dictionary each time, and change it for the next question.
    return mirror.copy_containers(answer)
