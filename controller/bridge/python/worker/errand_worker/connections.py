"""Connection plugins that lead to a POSIX shell. errand's runner travels through their commands and files."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.module_utils.common.text.converters import to_bytes
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins.loader import connection_loader

from errand_worker import become, core, persistent, values

POSIX_SHELLS = (None, "sh", "csh", "fish")
ASKPASS = "from ansible.cli import _ssh_askpass; _ssh_askpass.main()"

# The connection of the task that this worker serves.
_connection: Any = None


def describe(kind: str, name: str) -> dict[str, Any] | None:
    """None if there is no such plugin."""
    if kind == "become":
        return become.describe(name)
    plugin = connection_loader.get(name, class_only=True)
    if plugin is None:
        return None
    options = constants.config.get_configuration_definitions("connection", plugin._load_name)
    general = [it for field, names in constants.MAGIC_VARIABLE_MAPPING.items() if "become" not in field for it in names]
    is_posix = (
        getattr(plugin, "_shell_type", None) in POSIX_SHELLS and ".ps1" not in plugin.module_implementation_preferences
    )
    documented = constants.config.get_plugin_vars("connection", plugin._load_name)
    user = options.get("remote_user")
    prefix = getattr(plugin, "_extras_prefix", None) or plugin._load_name.rpartition(".")[2]
    return {
        "path": values.plain(plugin._original_path),
        "variables": _plain([*documented, *general, "inventory_hostname"]),
        "has_address": "ansible_host" in documented,
        "prefix": values.plain(f"ansible_{prefix}_") if plugin.allow_extras else None,
        "user_variables": None if user is None else _plain([it["name"] for it in user.get("vars", [])]),
        "takes_input": bool(plugin.has_pipelining),
        "is_local": plugin.transport == "local",
        "needs_core": bool(_is_persistent(plugin) or not is_posix or not plugin.allow_executable),
    }


def _is_persistent(plugin: Any) -> bool:
    return bool(plugin.force_persistence or (plugin.supports_persistence and constants.USE_PERSISTENT_CONNECTIONS))


def _plain(names: list[str]) -> list[str]:
    return [values.plain(name) for name in dict.fromkeys(names)]


def _create(settings: dict[str, Any]) -> Any:
    """A connection that has its options and is not yet connected."""
    keywords, variables = settings["keywords"], settings["variables"]
    task, templar = Task(), core.templar(variables, core.loader("."))
    task.connection, task.remote_user, task.port = settings["name"], keywords["remote_user"], keywords["port"]
    context = base_context(keywords)
    context = context.set_task_and_variable_override(task=task, variables=variables, templar=templar._engine)
    context.post_validate(templar=templar._engine)
    context.remote_addr, context.connection = context.remote_addr or settings["host"], settings["name"]
    connection = connection_loader.get(
        settings["name"], context, new_stdin=None, task_uuid=task._uuid, ansible_playbook_pid=str(os.getppid())
    )
    # The task's keywords of these names mean something else.
    keys = {name: value for name, value in task.dump_attrs().items() if name != "retries"}
    keys.update(timeout=context.timeout, **({"password": context.password} if context.password else {}))
    connection.set_options(task_keys=keys, var_options=connection._resolve_option_variables(variables, templar))
    connection._shell.set_options(task_keys=keys, var_options=variables)
    context.set_attributes_from_plugin(connection)
    return connection


def base_context(defaults: dict[str, Any]) -> Any:
    """What holds before a task's keywords and a host's variables. It also readies this process for a connection."""
    folder = Path(constants.DEFAULT_LOCAL_TMP)
    # Plugins take turns by this file, as when they add a host key.
    lock = os.open(folder / "connection-lock", os.O_RDWR | os.O_CREAT, 0o600)
    context = PlayContext(None, {"conn_pass": defaults["password"], "become_pass": defaults["become_pass"]}, lock)
    context.timeout, context.private_key_file = defaults["timeout"], defaults["private_key_file"]
    # Ansible's ssh plugin has ssh ask for the password from the `ansible` beside the running program.
    askpass = folder / "ansible"
    if not askpass.exists():
        draft = askpass.with_suffix(f".{os.getpid()}")
        draft.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -c {shlex.quote(ASKPASS)} "$@"\n')
        draft.chmod(0o700)
        draft.rename(askpass)
    sys.argv[0] = str(askpass)
    return context


def take_step(settings: dict[str, Any], step: str, **arguments: Any) -> dict[str, Any]:
    global _connection
    if step == "reset" and _is_persistent(connection_loader.get(settings["name"], class_only=True)):
        persistent.end_of_host(settings["host"])
        return {"done": None}
    try:
        _connection = _connection or _create(settings)
        return {"done": _STEPS[step](_connection, **arguments)}
    except AnsibleConnectionFailure as failure:
        return {"unreachable": values.plain(failure)}
    except Exception:
        close()
        raise


def _run(connection: Any, line: str, input: bytes | None, is_raw: bool, user: dict[str, Any] | None) -> list[Any]:
    plugin = become.load(user) if user else None
    connection.set_become_plugin(plugin)
    if plugin and plugin.require_tty and not connection.has_tty:
        raise AnsibleError(f"The become plugin {plugin.name} needs a terminal, and {connection._load_name} has none.")
    command = plugin.build_become_command(line, connection._shell) if plugin else line
    status, *streams = connection.exec_command(command, in_data=input, sudoable=is_raw)
    stdout, stderr = map(_read, streams)
    if plugin and plugin.success:
        before, marker, after = stdout.partition(to_bytes(plugin.success))
        stdout = after.removeprefix(b"\r").removeprefix(b"\n") if marker else before
    return [int(status or 0), stdout, stderr]


def _read(stream: Any) -> bytes:
    """Plugins return bytes, text or an open file."""
    return bytes(to_bytes(stream.read() if hasattr(stream, "read") else stream or b"", nonstring="passthru"))


def _put(connection: Any, source: str, destination: str) -> None:
    connection.put_file(source, destination)


def _fetch(connection: Any, source: str, destination: str) -> None:
    connection.fetch_file(source, destination)


def _reset(connection: Any) -> None:
    connection.reset()


_STEPS: dict[str, Callable[..., Any]] = {"run": _run, "put": _put, "fetch": _fetch, "reset": _reset}


def close() -> None:
    """As in Ansible, the task's result stands whatever comes of this."""
    global _connection
    connection, _connection = _connection, None
    if connection:
        with contextlib.suppress(Exception):
            connection.close()
