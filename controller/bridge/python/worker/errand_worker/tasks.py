"""ansible-core's objects for a task that errand has rendered, and the way back for its result.

A task's description is made in the engine's `executor/task/description.rs`. It has no loop, condition or retries, since
errand keeps those. `definitions.py` adds them for the action to read.
"""

from __future__ import annotations

from typing import Any

from ansible import constants
from ansible.errors import AnsibleActionFail, AnsibleActionSkip, AnsibleConnectionFailure
from ansible.playbook.block import Block
from ansible.playbook.play_context import PlayContext

from errand_worker import core, requests
from errand_worker.definitions import RenderedTask, Variables, WrittenPlay, WrittenRole


def make_task(described: dict[str, Any], loader: Any) -> Any:
    play, manager = WrittenPlay(), Variables(loader)
    play.name, play._loader, play._variable_manager = described["play"], loader, manager
    role = described["role"] and WrittenRole.named(play, described["role"])
    block = Block(play=play, role=role)
    task = RenderedTask(block=block, role=role)
    RenderedTask.search_path = described["search_path"]
    task.action, task.args, task._resolved_action = described["action"], described["args"], described["resolved_action"]
    for keyword, value in described["keywords"].items():
        setattr(task, keyword, value)
    task._ds = {described["action"]: task.args}
    task._origin = described["origin"] and core.version.origin(**described["origin"])
    block._loader = task._loader = loader
    block._variable_manager = task._variable_manager = manager
    task._finalized = task._squashed = True
    return task


def make_play_context(task: Any, variables: dict[str, Any], templar: Any) -> Any:
    """`variables` are those of the host that the task runs on. As in Ansible, they beat the task's keywords."""
    context = PlayContext()
    for field in ("check_mode", "diff", "no_log", "connection", "remote_user", "port", "become", "become_user"):
        setattr(context, field, getattr(task, field))
    for field, names in constants.MAGIC_VARIABLE_MAPPING.items():
        given = next((name for name in names if name in variables), None)
        if given:
            setattr(context, field, templar.template(variables[given]))
    return context


def variables_of_destination(task: Any, task_vars: dict[str, Any]) -> Any:
    return task_vars.get("ansible_delegated_vars", {}).get(task.delegate_to, {}) if task.delegate_to else task_vars


def outcome(task: Any, result: dict[str, Any], updates: Any = None, error: Any = None) -> dict[str, Any]:
    """What the engine reads as a `PluginOutcome`. `updates` has variables under `facts`, `included` and `set`."""
    modes = {"diff": bool(task.diff), "no_log": bool(task.no_log)}
    return {
        "result": _without_events(result),
        "updates": updates or {},
        "error": error and requests.describe(error),
        **modes,
    }


def _without_events(value: Any, key: object = None) -> Any:
    """The result of a module that ansible-core has run holds objects for its warnings and its traceback."""
    event = getattr(value, "event", None) if type(value).__name__.endswith("Summary") else None
    if event and key == "deprecations":
        return {
            "msg": event.msg,
            **{name: getattr(value, name) for name in ("version", "date") if getattr(value, name)},
        }
    if event:
        return "(traceback unavailable)" if key == "exception" else event.msg
    if type(value) is dict:
        return {name: _without_events(item, name) for name, item in value.items()}
    return [_without_events(item, key) for item in value] if type(value) is list else value


# An action raises these to end its task with a result.
VERDICTS = (AnsibleActionFail, AnsibleActionSkip, AnsibleConnectionFailure)


def outcome_of_verdict(task: Any, error: Any) -> dict[str, Any]:
    if isinstance(error, AnsibleConnectionFailure):
        return outcome(task, {"unreachable": True}, error=error)
    flag = "skipped" if isinstance(error, AnsibleActionSkip) else "failed"
    return outcome(task, {**error.result, flag: True, "msg": error.message}, error=error)
