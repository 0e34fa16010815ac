"""Runs an action plugin whose host errand reaches itself. `host.py` turns its calls for that host into questions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins import loader as plugin_loaders

from errand_worker import channel, core, definitions, host, state, tasks


def traits(name: str) -> dict[str, bool]:
    """What the engine has to know before any host runs the action."""
    return {"runs_once": bool(getattr(_load(name, class_only=True), "BYPASS_HOST_LOOP", False))}


def preload(name: str) -> None:
    """In the fork server. Ansible's first process imports an action too, with all that it imports."""
    state.vet(state.module_of(_load(name, class_only=True)))
    host.preload()


def run(name: str, file: str | None, task: dict[str, Any], connection: dict[str, Any]) -> dict[str, Any]:
    loader, task_vars = core.loader(task["playbook_folder"]), channel.ask("stored_variables")
    made, templar = tasks.make_task(task, loader), core.templar(task_vars, loader)
    variables = tasks.variables_of_destination(made, task_vars)
    context = tasks.make_play_context(made, variables, templar)
    link = host.Connection(context, connection, variables, templar)
    definitions.reveal(made)
    with state.loading(file or ""):
        kind = _load(name, class_only=True)
    with state.watching(state.module_of(kind)):
        with state.loading(file or ""):
            action = _load(name, task=made, connection=link, play_context=context, loader=loader, templar=templar)
        if "_raw_params" in made.args and not action.supports_raw_params and not task["takes_raw_params"]:
            raise AnsibleError(f"Action {made.action!r} does not support raw params.")
        return carry_out(lambda: action, made, task_vars, task["host"])


def carry_out(make_action: Callable[[], Any], made: Any, task_vars: dict[str, Any], host_name: str) -> dict[str, Any]:
    action = None
    try:
        with core.version.running(made, task_vars, host_name) as updates_of:
            action = make_action()
            result = action.run(task_vars=task_vars) or {}
            if not isinstance(result, dict):
                raise AnsibleError(f"The action plugin returned a {type(result).__name__}, and not a dictionary.")
            host.change_inventory_as_told(action, result)
            return tasks.outcome(made, result, updates_of(result))
    except tasks.VERDICTS as verdict:
        return tasks.outcome_of_verdict(made, verdict)
    finally:
        # A plugin's fork must leave the worker's files alone.
        if not channel.is_child():
            made._loader.cleanup_all_tmp_files()
            if action:
                action.cleanup()


run.watches_state = True  # type: ignore[attr-defined]


def _load(name: str, **arguments: Any) -> Any:
    if not arguments.get("class_only"):
        arguments["shared_loader_obj"] = plugin_loaders
    found = plugin_loaders.action_loader.get(name, **arguments)
    if found is None:
        raise AnsibleError(f"The action plugin '{name}' has no class ActionModule that can be made.")
    return found
