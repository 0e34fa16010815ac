"""Runs a task through ansible-core's own executor, for a connection that leads to no POSIX shell.

The executor sets the connection up, with its options, its become plugin and its daemon, and finds the task's action.
errand keeps the loop, the conditions, the retries and the polling of a job, so the action's result is taken as it is.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.executor.task_executor import TaskExecutor
from ansible.inventory.host import Host
from ansible.plugins import loader as plugin_loaders

from errand_worker import action, channel, connections, core, definitions, host, persistent, tasks
from errand_worker.values import plain


def preload() -> None:
    persistent.own_daemons()
    plugin_loaders.action_loader.get("ansible.builtin.normal", class_only=True)


class _ConnectionVariables(Mapping[str, Any]):
    """Those of the host that the task runs on, rendered, and without its facts."""

    def __init__(self, names: list[str]) -> None:
        self._names, self.prefix = names, "ansible_"
        self._known: dict[str, list[Any]] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._known:
            self._known[name] = host.ask("connection_variable", name=plain(name))
        if not self._known[name]:
            raise KeyError(name)
        return self._known[name][0]

    def __iter__(self) -> Iterator[str]:
        # Plugins go through the names in search of their own prefix. Only those are worth rendering.
        return (name for name in self._names if name.startswith(self.prefix) and name in self)

    def __len__(self) -> int:
        return len(self._names)


class _Ready(BaseException):
    """Stops the executor once the action can run."""


class _Executor(TaskExecutor):
    variables: _ConnectionVariables
    handler: Any = None

    def _calculate_delegate_to(self, *_: object) -> None:
        """errand has done that."""

    def _set_connection_options(self, _: object, templar: Any) -> Any:
        self.variables.prefix = f"ansible_{self._connection.extras_prefix}_"
        return super()._set_connection_options(self.variables, templar)

    def _get_action_handler_with_module_context(self, templar: Any) -> Any:
        self.handler, _ = super()._get_action_handler_with_module_context(templar)
        raise _Ready


def run(task: dict[str, Any], connection: str, defaults: dict[str, Any], variable_names: list[str]) -> dict[str, Any]:
    loader, task_vars = core.loader(task["playbook_folder"]), channel.ask("stored_variables")
    inherited = {name: defaults[name] for name in ("remote_user", "become", "become_method", "become_user")}
    task["keywords"] = {**inherited, **task["keywords"], "connection": connection}
    made = tasks.make_task(task, loader)
    # errand has rendered it.
    made.post_validate = lambda templar: None
    parts = {
        "host": Host(task["host"]),
        "play_context": connections.base_context(defaults),
        "loader": loader,
        "shared_loader_obj": plugin_loaders,
        "final_q": None,
        "variable_manager": None,
    }
    executor: Any = None

    def prepare() -> Any:
        nonlocal executor
        executor, execute = core.version.make_executor(_Executor, made, task_vars, parts)
        executor.variables = _ConnectionVariables(variable_names)
        with contextlib.suppress(_Ready):
            execute()
        if executor._connection.socket_path:
            persistent.note_use(made.delegate_to or task["host"], executor._connection.socket_path)
        made.connection = executor._connection.ansible_name
        # The executor would have acted on the loop and the conditions.
        definitions.reveal(made)
        return executor.handler

    try:
        return action.carry_out(prepare, made, task_vars, task["host"])
    finally:
        # As in Ansible, the task's result stands whatever comes of this.
        with contextlib.suppress(Exception):
            executor._connection.close()
