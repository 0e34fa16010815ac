"""The variable manager and the inventory of a callback plugin. They ask errand, which leaves secrets out."""

from __future__ import annotations

import contextlib
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.inventory.host import Host
from ansible.inventory.manager import InventoryManager
from ansible.vars.manager import VariableManager

from errand_worker import channel, core, values


class Questions:
    """errand listens only while it waits for an event to be handled, but a plugin's threads go on after that."""

    def __init__(self) -> None:
        self._lock, self._is_heard = threading.RLock(), False

    @contextlib.contextmanager
    def allowed(self) -> Iterator[None]:
        self._is_heard = True
        try:
            yield
        finally:
            with self._lock:
                self._is_heard = False

    def ask(self, about: str, **fields: Any) -> Any:
        with self._lock:
            if not self._is_heard:
                raise channel.refusal("A callback can read variables only while it handles an event.")
            return channel.ask(about, **fields)


questions = Questions()


class Variables(VariableManager):
    def __init__(self, loader: Any, extra_vars: dict[str, Any]) -> None:
        # The base class would read the files of -e again, and open the fact cache.
        self._loader, self._extra_vars = loader, extra_vars
        self._options_vars: dict[str, Any] = {}
        self._nonpersistent_fact_cache: dict[str, Any] = defaultdict(dict)
        self._vars_cache: dict[str, Any] = defaultdict(dict)
        self._hostvars = _HostVars(self)
        self._manager, self._is_current = InventoryManager(loader, parse=False), False
        self._batch: list[str] = []
        # errand's number for each play and task, by its UUID.
        self.numbers: dict[str, int] = {}

    def get_vars(
        self, play: Any = None, host: Any = None, task: Any = None, include_hostvars: bool = True, *_: Any, **__: Any
    ) -> dict[str, Any]:
        numbers = {key: self.numbers.get(getattr(it, "_uuid", "")) for key, it in (("play", play), ("task", task))}
        found: dict[str, Any] = questions.ask("variables_of", host=host and values.plain(host), **numbers)
        if include_hostvars:
            found["hostvars"] = self._hostvars
        return {**found, "vars": found}

    def start_batch(self, hosts: list[str]) -> None:
        self._batch, self._is_current = hosts, False

    def host(self, name: str) -> Any:
        if name not in self._inventory.hosts and not self._manager.localhost:
            self._is_current = False
        return self._inventory.get_host(name) or Host(name)

    @property
    def _inventory(self) -> Any:
        if not self._is_current:
            # A thread that reads it between two events gets it as it was.
            with contextlib.suppress(channel.Refused):
                self._update(questions.ask("inventory"))
                self._is_current = True
        return self._manager

    def _update(self, inventory: dict[str, Any] | None) -> None:
        """Hosts keep their objects, since callbacks tell them apart by those."""
        manager, data = self._manager, self._manager._inventory
        if inventory:
            for name in set(data.hosts) - set(inventory["hosts"]):
                data.remove_host(data.hosts[name])
            for name, host in inventory["hosts"].items():
                source = host["source"]
                place = {"inventory_file": source, "inventory_dir": source and os.path.dirname(source)}
                made = data.hosts.setdefault(name, Host(name))
                made.vars = {**place, **host["vars"]}
            for name, group in inventory["groups"].items():
                data.groups[data.add_group(name)].vars = group["vars"]
            for name, group in inventory["groups"].items():
                for child in group["children"]:
                    data.groups[name].add_child_group(data.groups[child])
                for member in group["hosts"]:
                    data.groups[name].add_host(data.get_host(member))
            data.reconcile_inventory()
            manager._sources, manager._subset = inventory["sources"], inventory["limit"]
        manager._restriction = set(self._batch) or None
        manager.clear_caches()


class _HostVars(Mapping[str, Any]):
    def __init__(self, variables: Variables) -> None:
        self._variables = variables

    def __getitem__(self, name: str) -> Any:
        if not self._variables._inventory.get_host(name):
            raise KeyError(name)
        return _Rendered(self._variables.get_vars(host=name), self._variables._loader)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._variables._inventory.hosts))

    def __len__(self) -> int:
        return len(self._variables._inventory.hosts)


class _Rendered(Mapping[str, Any]):
    """One host's variables, each rendered when it is read."""

    def __init__(self, stored: dict[str, Any], loader: Any) -> None:
        self._templar = core.templar(stored, loader)
        self._stored = {name: value for name, value in stored.items() if name not in ("vars", "hostvars")}

    def __getitem__(self, name: str) -> Any:
        return self._templar.template(self._stored[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)
