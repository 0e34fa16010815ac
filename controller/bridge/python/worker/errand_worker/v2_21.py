"""The private interfaces of ansible-core 2.21, as far as they differ from those of 2.20."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from ansible._internal import _task

from errand_worker.v2_19 import UpdatesOf
from errand_worker.v2_20 import *  # noqa: F403


@contextlib.contextmanager  # type: ignore[no-redef]
def running(task: Any, task_vars: dict[str, Any], host: str) -> Iterator[UpdatesOf]:
    """Surrounds an action's `run`. The action registers variables itself, each in its layer."""
    context = _task.TaskContext.create(task, task_vars, host)
    context.pending_changes = _task.PendingChanges()
    with context:
        yield lambda _: updates_in(context.pending_changes)


def updates_in(changes: Any) -> dict[str, Any]:
    given, layer = changes.register_host_variables, _task.VariableLayer
    variables = {**given.get(layer.EPHEMERAL_FACT, {}), **given.get(layer.REGISTER_VARS, {})}
    return {"facts": given.get(layer.CACHEABLE_FACT), "included": given.get(layer.INCLUDE_VARS), "set": variables}


def set_callback_options(plugin: Any, variables: dict[str, Any]) -> None:  # type: ignore[no-redef]
    plugin.set_options(var_options=variables)


def callback_result(host: Any, task: Any, result: dict[str, Any], is_summary: bool) -> Any:  # type: ignore[no-redef]
    from ansible.executor.task_result import CallbackTaskResult

    def unified(fields: dict[str, Any], has_items: bool) -> Any:
        made = _task.UnifiedTaskResult(is_module=False, result_data=(rest := dict(fields)))
        made.changed, made.no_log = bool(rest.get("changed")), rest.pop("_ansible_no_log", None)
        made.failed, made.skipped = bool(rest.pop("failed", False)), bool(rest.pop("skipped", False))
        made.unreachable, made.exception = bool(rest.get("unreachable")), rest.pop("exception", None)
        made._warnings, made._deprecations = rest.pop("warnings", None), rest.pop("deprecations", None)
        if has_items and isinstance(rest.get("results"), list):
            made.loop_results = [unified(item, False) for item in rest.pop("results")]
        return made

    return CallbackTaskResult(host, task, unified(result, is_summary))


def make_executor(  # type: ignore[no-redef]
    kind: Any, task: Any, task_vars: dict[str, Any], parts: dict[str, Any]
) -> tuple[Any, Callable[[], Any]]:
    """It takes the task and its variables from the context that `running` makes."""
    executor = kind(**parts)
    return executor, executor._execute_internal
