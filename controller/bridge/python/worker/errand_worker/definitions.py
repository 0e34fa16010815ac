"""What an action may read of its task, role and play as they are written, and of other hosts.

Few actions do, so each part is asked for when it is first read. `definition.rs` is the other end.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from ansible.inventory.manager import InventoryManager
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.playbook.loop_control import LoopControl
from ansible.playbook.play import Play
from ansible.playbook.role import Role
from ansible.playbook.task import Task
from ansible.vars.manager import VariableManager

from errand_worker import channel, mirror, values

_CONVERSIONS = {"bool": boolean, "int": int, "float": float}


def _ask(part: str, **fields: Any) -> Any:
    return channel.ask("definition", wanted={"part": part, **fields})["value"]


def fill(made: Any, keywords: dict[str, Any]) -> None:
    """Sets keywords in the types that ansible-core gives them. A template stays as it is."""
    fields = made.fattributes
    for name, value in keywords.items():
        name = "async_val" if name == "async" else name
        if name not in fields:
            continue
        kind = fields[name].isa
        if kind == "list" and name != "loop" and not isinstance(value, list):
            value = [value]
        elif kind in _CONVERSIONS:
            with contextlib.suppress(TypeError, ValueError):
                value = _CONVERSIONS[kind](value)
        setattr(made, name, value)


class _FilledLate:
    """Has `fetch` set the attributes that are named in LATE when the first of them is read."""

    LATE: list[str]

    def defer(self) -> None:
        own = vars(self)
        own["_defaults"] = {name: own.pop(name) for name in self.LATE if name in own}

    def __getattr__(self, name: str) -> Any:
        own = vars(self)
        if name not in self.LATE or "_defaults" not in own:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        set_by_plugin = {late: own[late] for late in self.LATE if late in own}
        own.update(own.pop("_defaults"))
        self.fetch()
        own.update(set_by_plugin)
        return getattr(self, name)


class RenderedTask(_FilledLate, Task):
    LATE = """_any_errors_fatal _changed_when _delay _ds _failed_when _ignore_unreachable _loop _loop_control _loop_with
        _module_defaults _retries _throttle _until _vars _when""".split()
    # Of the task that this worker runs. It is on the class, so that a plugin's copy of the task has it too.
    search_path: list[str] = []

    def fetch(self) -> None:
        written = _ask("task")
        self.loop_control, self._ds = LoopControl(), written["entry"]
        fill(self.loop_control, written["keywords"].pop("loop_control", {}))
        fill(self, {name: value for name, value in written["keywords"].items() if f"_{name}" in self.LATE})

    def get_search_path(self) -> list[str]:
        return list(self.search_path)

    def get_vars(self) -> dict[str, Any]:
        return {**_ask("task_vars"), **self.vars}

    def get_dep_chain(self) -> list[Any] | None:
        return [*self._role.get_dep_chain(), self._role] if self._role else None


class WrittenPlay(_FilledLate, Play):
    LATE = """_become _become_method _become_user _connection _gather_facts _hosts _max_fail_percentage _order
        _remote_user _roles _serial _strategy _tags _vars _vars_files""".split()

    def fetch(self) -> None:
        written = _ask("play")
        fill(self, {name: value for name, value in written["keywords"].items() if f"_{name}" in self.LATE})
        self.roles = [WrittenRole.named(self, role).filled(role) for role in written["roles"]]


class WrittenRole(_FilledLate, Role):
    LATE = "_default_vars _dependencies _parents _role_params _role_vars _vars".split()

    @classmethod
    def named(cls, play: Any, described: dict[str, Any]) -> WrittenRole:
        role = cls(play=play)
        role._role_name, role._role_path = described["name"], described["path"]
        role._role_collection = described["collection"]
        role._loader, role._variable_manager = play._loader, play._variable_manager
        return role

    def filled(self, written: dict[str, Any]) -> WrittenRole:
        self._default_vars, self._role_vars, self._role_params = written["defaults"], written["vars"], written["params"]
        self.vars = written["given_vars"]
        self._dependencies = [self.named(self._play, role).filled(role) for role in written["dependencies"]]
        return self

    def fetch(self) -> None:
        *above, own = _ask("roles")
        self.filled(own)
        self._parents: list[Any] = []
        for written in above:
            parent = self.named(self._play, written).filled(written)
            parent._parents, self._parents = self._parents, [parent]


def reveal(task: RenderedTask) -> None:
    """Until now they have been empty."""
    for made in filter(None, (task, task.get_play(), task._role)):
        made.defer()


class Variables(VariableManager):
    def __init__(self, loader: Any) -> None:
        # The base class would read the files of -e again, and open the fact cache.
        self._loader = loader

    @functools.cached_property
    def _extra_vars(self) -> Any:
        return _ask("extra_vars")

    @functools.cached_property
    def _hostvars(self) -> Any:
        return channel.ask("variable", name="hostvars")

    @functools.cached_property
    def _inventory(self) -> Any:
        manager, given = InventoryManager(self._loader, parse=False), _ask("inventory")
        manager._inventory, manager._sources = mirror.build(given["listing"]), given["sources"]
        manager._subset, manager._restriction = given["limit"], set(given["batch"])
        return manager

    def get_vars(
        self, play: Any = None, host: Any = None, task: Any = None, include_hostvars: bool = True, *_: Any, **__: Any
    ) -> dict[str, Any]:
        found = _ask("variables", host=host and values.plain(host), of_play=bool(play), of_task=bool(task))
        if include_hostvars:
            found["hostvars"] = self._hostvars
        return {**found, "vars": found}
