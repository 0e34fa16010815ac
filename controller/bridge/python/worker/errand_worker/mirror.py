"""errand's inventory as ansible-core's own objects, and the way back. mirror.rs describes the listing."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ansible.inventory.data import InventoryData
from ansible.inventory.group import Group
from ansible.inventory.host import Host

from errand_worker import values


def named_group(name: str) -> Any:
    """errand has already warned of a name's characters, and the constructor would do so again."""
    group = Group("unnamed")
    group.name = name
    return group


def build(listing: dict[str, Any]) -> Any:
    inventory = InventoryData()
    for entry in listing["hosts"]:
        host = inventory.hosts[entry["name"]] = Host(entry["name"])
        host.vars = {**_origin_vars(entry["source"]), **entry["vars"]}
    inventory.localhost = next((inventory.hosts[it] for it in listing["localhost"]), None)
    for entry in listing["groups"]:
        if entry["name"] not in inventory.groups:
            inventory.groups[entry["name"]] = named_group(entry["name"])
    for entry in listing["groups"]:
        group = inventory.groups[entry["name"]]
        group.vars = entry["vars"]
        group.priority = group.priority if entry["priority"] is None else entry["priority"]
        for child in entry["children"]:
            group.add_child_group(inventory.groups[child])
    for entry in listing["groups"]:
        for name in entry["hosts"]:
            inventory.groups[entry["name"]].add_host(inventory.hosts[name])
    return inventory


def _origin_vars(source: str | None) -> dict[str, Any]:
    if source is None:
        return {"inventory_file": None, "inventory_dir": None}
    return {"inventory_file": source, "inventory_dir": os.path.dirname(source) if os.path.isabs(source) else "None"}


class Changes:
    """Lists an inventory with only the variables that differ from when this was made. The rest keep their origins."""

    def __init__(self, inventory: Any) -> None:
        self._inventory = inventory
        entities = [*inventory.hosts.values(), *inventory.groups.values()]
        # The entity is kept, so that no new one gets its id.
        self._before = {id(entity): (entity, copy_containers(entity.vars)) for entity in entities}

    def listing(self, source: str) -> dict[str, Any]:
        hosts = self._inventory.hosts
        return {
            "hosts": [self._host(host, source) for host in hosts.values()],
            "groups": [
                {
                    **self._entity(group),
                    "priority": group.priority,
                    "hosts": [values.plain(host.name) for host in group.hosts if host.name in hosts],
                    "children": [
                        values.plain(child.name) for child in group.child_groups if child.name in self._inventory.groups
                    ],
                }
                for group in self._inventory.groups.values()
            ],
        }

    def _host(self, host: Any, source: str) -> dict[str, Any]:
        entry = self._entity(host)
        if id(host) not in self._before:
            entry["source"] = source
            for name, usual in _origin_vars(source).items():
                if entry["vars"].get(name) == usual:
                    del entry["vars"][name]
        return entry

    def _entity(self, entity: Any) -> dict[str, Any]:
        _, before = self._before.get(id(entity), (None, {}))
        kept = [name for name, value in entity.vars.items() if name in before and _is_same(before[name], value)]
        changed = {name: value for name, value in entity.vars.items() if name not in kept}
        return {"name": values.plain(entity.name), "vars": changed, "kept": kept}


def copy_containers(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: copy_containers(item) for key, item in value.items()}
    return [copy_containers(item) for item in value] if isinstance(value, list) else value


def _is_same(before: Any, now: Any) -> bool:
    """By identity, since equal strings may differ in trust, and comparing an encrypted one would decrypt it."""
    if isinstance(before, dict) and isinstance(now, Mapping):
        return list(before) == list(now) and all(_is_same(before[key], now[key]) for key in before)
    if isinstance(before, list) and isinstance(now, list):
        return len(before) == len(now) and all(map(_is_same, before, now))
    return before is now
