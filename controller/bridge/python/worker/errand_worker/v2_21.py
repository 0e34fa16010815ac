"""The private interfaces of ansible-core 2.21, as far as they differ from those of 2.20."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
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
