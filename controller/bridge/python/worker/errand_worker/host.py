"""An action's way to its host, which leads back through errand: its connection, its become and its native modules.

Importing this changes `ActionBase`. An action on any other connection still gets ansible-core's own methods.
"""

from __future__ import annotations

import functools
import os
import pwd
import shlex
from collections.abc import Callable
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError, AnsibleFileNotFound
from ansible.executor import module_common
from ansible.plugins import loader as plugin_loaders
from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase

from errand_worker import built_in_modules, channel
from errand_worker.values import plain


def ask(about: str, **fields: Any) -> Any:
    try:
        answer = channel.ask(about, **fields)
    except channel.Refused as refusal:
        raise AnsibleError(str(refusal)) from None
    if "unreachable" in answer:
        raise AnsibleConnectionFailure(answer["unreachable"])
    return answer["value"]


def _set_options(kind: str, plugin: Any, variables: dict[str, Any], templar: Any, **more: Any) -> None:
    names = constants.config.get_plugin_vars(kind, plugin._load_name)
    given = {name: templar.template(variables[name]) for name in names if name in variables}
    # Without any, each option is worked out when it is read, which most actions never do.
    if given or more:
        plugin.set_options(var_options=given, **more)


@functools.cache
def _own_user() -> str | None:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return None


class Connection(ConnectionBase):
    transport = "errand"
    takes_modules_as_input = False

    def __init__(self, context: Any, described: dict[str, Any], variables: dict[str, Any], templar: Any) -> None:
        context.remote_addr, context.connection = described["address"], described["name"]
        context.remote_user, context.port = described["user"] or context.remote_user, described["port"] or context.port
        super().__init__(context, shell=plugin_loaders.shell_loader.get("sh"))
        self.transport = self._load_name = described["name"].removeprefix("ansible.builtin.")
        self._remote_is_local, self._connected = described["is_local"], True
        self.host, self.port, self.user = context.remote_addr, context.port, context.remote_user
        self._variables, self._templar = variables, templar
        self._own_options = {"remote_user": _own_user() if described["is_local"] else described["user"]}
        self._shell.executable = context.executable
        _set_options("shell", self._shell, variables, templar)
        if described["become"]:
            method, user = described["become"]
            context.become, context.become_method, context.become_user = True, method, user
            self.become = plugin_loaders.become_loader.get(method) or plugin_loaders.become_loader.get("sudo")
            _set_options("become", self.become, variables, templar, direct={"become_user": user})

    @functools.cached_property
    def _original(self) -> Any:
        """Ansible's plugin of this name, for its options alone."""
        plugin = plugin_loaders.connection_loader.get(self.transport, self._play_context)
        if plugin is None:
            raise KeyError(self.transport)
        _set_options("connection", plugin, self._variables, self._templar)
        return plugin

    def get_option(self, option: str, hostvars: Any = None) -> Any:
        return self._own_options[option] if option in self._own_options else self._original.get_option(option, hostvars)

    def set_option(self, option: str, value: Any) -> None:
        self._own_options[option] = value

    def is_pipelining_enabled(self, wrap_async: bool = False) -> bool:
        return self.takes_modules_as_input

    def _connect(self) -> Connection:
        return self

    def run(self, line: str, stdin: bytes | None, executable: str | None, becomes: bool) -> tuple[int, bytes, bytes]:
        shell = executable and plain(executable)
        done = ask("command", line=plain(line), stdin=stdin or b"", executable=shell, becomes=becomes)
        return done["rc"], done["stdout"], done["stderr"]

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        return self.run(os.fsdecode(cmd), in_data, None, becomes=False)

    def put_file(self, in_path: str, out_path: str) -> None:
        if not os.path.exists(in_path):
            raise AnsibleFileNotFound(f"file or module does not exist: {os.fsdecode(in_path)}")
        ask("put_file", local=plain(os.path.abspath(os.fsdecode(in_path))), remote=plain(os.fsdecode(out_path)))

    def fetch_file(self, in_path: str, out_path: str) -> None:
        ask("fetch_file", remote=plain(os.fsdecode(in_path)), local=plain(os.path.abspath(os.fsdecode(out_path))))

    def reset(self) -> None:
        ask("reset_connection")

    def close(self) -> None:
        pass


def preload() -> None:
    plugin_loaders.shell_loader.get("sh")
    plugin_loaders.become_loader.get("sudo")


def _replaces(method: str) -> Callable[[Callable[..., Any]], None]:
    def replace(own: Callable[..., Any]) -> None:
        original = getattr(ActionBase, method)

        def either(action: Any, *arguments: Any, **named: Any) -> Any:
            return (own if isinstance(action._connection, Connection) else original)(action, *arguments, **named)

        either.original = original  # type: ignore[attr-defined]
        setattr(ActionBase, method, either)

    return replace


@_replaces("_execute_module")
def _execute_module(
    action: Any,
    module_name: str | None = None,
    module_args: dict[str, Any] | None = None,
    tmp: object = None,
    task_vars: object = None,
    persist_files: bool = False,
    delete_remote_tmp: object = None,
    wrap_async: bool = False,
    ignore_unknown_opts: bool = False,
) -> dict[str, Any]:
    task = action._task
    if task.check_mode and not action._supports_check_mode:
        raise AnsibleError("check mode is not supported for this operation")
    environment: dict[str, Any] = {}
    action._compute_environment_string(environment)

    def call(name: str, args: dict[str, Any]) -> dict[str, Any]:
        # An action may have changed any of these on its task.
        result: dict[str, Any] = ask(
            "module",
            name=plain(name),
            args={key: value for key, value in args.items() if not key.startswith("_ansible_")},
            check=bool(task.check_mode),
            diff=bool(task.diff),
            no_log=bool(task.no_log),
            environment=[[plain(key), plain(value)] for key, value in environment.items()],
            becomes=action._connection.become is not None,
            async_limit=int(task.async_val) if wrap_async and task.async_val else None,
            ignores_unknown=bool(ignore_unknown_opts),
        )
        return result

    name, args = module_name or task.action, dict(task.args if module_args is None else module_args)
    if ask("is_powershell", name=plain(name)):
        # Only ansible-core can pack it. Its commands still go through errand's connection.
        action._connection.takes_modules_as_input = not wrap_async
        packed: dict[str, Any] = ActionBase._execute_module.original(
            action, name, args, task_vars=task_vars, persist_files=persist_files, wrap_async=wrap_async
        )
        return packed
    result = built_in_modules.call(call, name, args) if ask("is_native", name=plain(name)) else call(name, args)
    if wrap_async:
        # The job may still need the files in it.
        action._connection._shell.tmpdir = None
    return result


@_replaces("_low_level_execute_command")
def _low_level_execute_command(
    action: Any,
    cmd: str,
    sudoable: bool = True,
    in_data: bytes | None = None,
    executable: str | None = None,
    encoding_errors: str = "replace",
    chdir: str | None = None,
    process_result: Callable[..., Any] | None = None,
    **_: object,
) -> dict[str, Any]:
    line = f"cd {chdir if chdir.startswith('~') else shlex.quote(chdir)} && {cmd}" if chdir else cmd
    stdin = in_data.encode() if isinstance(in_data, str) else in_data
    code, *streams = action._connection.run(line, stdin, executable, sudoable and action._connection.become is not None)
    if process_result:
        code, *streams = process_result(code, *streams)
    stdout, stderr = (stream.decode("utf-8", "surrogateescape") for stream in streams)
    result = {"rc": code, "stdout": stdout, "stdout_lines": stdout.splitlines()}
    return {**result, "stderr": stderr, "stderr_lines": stderr.splitlines()}


@_replaces("_make_tmp_path")
def _make_tmp_path(action: Any, remote_user: str | None = None) -> str:
    """errand removes the folder if this process does not live to."""
    folder: str = ActionBase._make_tmp_path.original(action, remote_user)
    ask("temporary_folder", path=plain(folder))
    return folder


# An action such as gather_facts or package adds the `module_defaults` of the module that it picks.
module_common._get_action_arg_defaults = lambda name, *_: dict(ask("module_defaults", name=plain(name or "")))


def _change_inventory(action: Any, module: str, args: dict[str, Any]) -> bool:
    # An action shares its connection with those that it calls.
    action._connection._has_changed_inventory = True
    return bool(ask("controller_module", name=module, args=args)["changed"])


def _add_host(action: Any, host_name: str, *, host_vars: Any = None, parent_group_names: Any = None) -> bool:
    args = {**(host_vars or {}), "name": host_name, "groups": parent_group_names or []}
    return _change_inventory(action, "add_host", args)


def _add_group(action: Any, group_name: str, *, parent_group_names: Any = None) -> bool:
    return _change_inventory(action, "group_by", {"key": group_name, "parents": parent_group_names or ["all"]})


ActionBase.add_host, ActionBase.add_group = _add_host, _add_group


def change_inventory_as_told(action: Any, result: dict[str, Any]) -> None:
    """An action may also ask for a host or a group in its result, which before 2.21 was the only way."""
    host, group = result.get("add_host"), result.get("add_group")
    if getattr(action._connection, "_has_changed_inventory", False):
        return
    if isinstance(host, dict):
        variables, groups = host.get("host_vars"), host.get("groups")
        result["changed"] = _add_host(action, host["host_name"], host_vars=variables, parent_group_names=groups)
    elif group:
        result["changed"] = _add_group(action, group, parent_group_names=result.get("parent_groups"))
