"""The private interfaces of ansible-core 2.19. The files of later releases take from this one what has not changed."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from ansible._internal import _task
from ansible._internal._datatag._tags import Origin, SourceWasEncrypted, TrustedAsTemplate, VaultedValue
from ansible._internal._templating import _jinja_bits, _jinja_common, _lazy_containers, _transform, _utils
from ansible.module_utils._internal._datatag import AnsibleTagHelper
from ansible.parsing.vault import EncryptedString, VaultHelper

from errand_worker import channel, values
from errand_worker.lazy import HostVars, HostVarsVars, LazyDict, LazyList, Pending


class Tags(values.Marks):
    """A string's marks as ansible-core's tags."""

    omit = _utils.Omit

    def add(self, text: str, trusted: bool, vaulted: bool) -> str:
        tags = [TrustedAsTemplate()] * trusted + [SourceWasEncrypted()] * vaulted
        return AnsibleTagHelper.tag(text, tags)  # type: ignore[no-any-return]

    def of(self, text: str) -> tuple[bool, bool]:
        if type(text) is str:
            return False, False
        tags = AnsibleTagHelper.tag_types(text)
        return TrustedAsTemplate in tags, SourceWasEncrypted in tags or VaultedValue in tags

    def encrypted(self, ciphertext: str) -> Any:
        return EncryptedString(ciphertext=ciphertext)

    def encode_special(self, value: Any) -> Any:
        if isinstance(value, EncryptedString):
            return {
                values.KIND: "encrypted",
                "content": values.plain(VaultHelper.get_ciphertext(value, with_tags=False)),
            }
        if isinstance(value, _jinja_common.Marker):
            value.trip()
        return super().encode_special(value)


def teach_templates_lazy_containers() -> None:
    """The template engine goes by exact types. It gets errand's containers as plain ones, and fetches what it reads."""
    dispatch = _lazy_containers._AnsibleLazyTemplateMixin._dispatch_types
    for own, plain in ((LazyDict, dict), (HostVars, dict), (HostVarsVars, dict), (LazyList, list)):
        dispatch[own] = _Unfetched(dispatch[plain])
    _transform._type_transform_mapping[Pending] = _fetch_for_template
    layers_of = _jinja_bits._flatten_and_lazify_vars
    _jinja_bits._flatten_and_lazify_vars = lambda it: layers_of(it.unfetched() if isinstance(it, LazyDict) else it)


class _Unfetched:
    def __init__(self, of_plain: Any) -> None:
        self._of_plain, self._instance_factory = of_plain, of_plain._instance_factory

    def _lazy_values(self, container: Any, options: Any) -> Any:
        return self._of_plain._lazy_values(container.unfetched(), options)


def _fetch_for_template(part: Pending) -> Any:
    try:
        return part.fetch()
    except channel.Refused as refusal:
        if not refusal.is_undefined:
            raise
        return _jinja_common.UndefinedMarker(hint=str(refusal), _no_template_source=True)


def inventory_for(plugin: Any, inventory: Any, source: str) -> Any:
    """The inventory as a plugin gets it, which trusts what that plugin sets only if ansible-core would."""
    from ansible.inventory.manager import _InventoryDataWrapper

    origin = Origin(path=source) if source.startswith("/") else Origin(description=source)
    return _InventoryDataWrapper(inventory, target_plugin=plugin, origin=origin)


def origin(path: str, line: int) -> Any:
    return Origin(path=path, line_num=line) if path.startswith("/") else Origin(description=path)


# From a result to the variables that travel beside it, as `tasks.outcome` takes them.
UpdatesOf = Callable[[dict[str, Any]], dict[str, Any]]


@contextlib.contextmanager
def running(task: Any, task_vars: dict[str, Any], host: str) -> Iterator[UpdatesOf]:
    """Surrounds an action's `run`. The action's name decides what kind of variables its facts are."""

    def updates_of(result: dict[str, Any]) -> dict[str, Any]:
        name, variables = task.action.rpartition(".")[2], result.get("ansible_facts", {})
        if name == "set_fact":
            return {"set": variables, "facts": variables if result.get("_ansible_facts_cacheable") else {}}
        return {"included": variables, "facts": {}} if name == "include_vars" else {}

    with _task.TaskContext(task):
        yield updates_of


def set_callback_options(plugin: Any, variables: dict[str, Any]) -> None:
    plugin.set_options()


def summarise_messages(result: dict[str, Any], error: str | None) -> None:
    """Puts a result's error, warnings and deprecations into the form that a callback's base class reads."""
    from ansible.module_utils._internal._messages import DeprecationSummary, ErrorSummary, Event, WarningSummary

    def warning(notice: Any) -> Any:
        return WarningSummary(event=Event(msg=str(notice)))

    def deprecation(notice: Any) -> Any:
        notice = notice if isinstance(notice, dict) else {"msg": notice}
        end = {key: str(notice[key]) for key in ("version", "date") if notice.get(key)}
        return DeprecationSummary(event=Event(msg=str(notice.get("msg"))), **end)

    result.pop("exception", None)
    if error:
        message, _, place = error.partition("\n")
        result["exception"] = ErrorSummary(event=Event(msg=message, formatted_source_context=place or None))
    for key, summary in (("warnings", warning), ("deprecations", deprecation)):
        if given := result.pop(key, None):
            result[key] = [summary(item) for item in (given if isinstance(given, list) else [given])]


def callback_result(host: Any, task: Any, result: dict[str, Any], is_summary: bool) -> Any:
    from ansible.executor.task_result import _RawTaskResult

    return _RawTaskResult(host, task, result, task.dump_attrs()).as_callback_task_result()


def make_executor(
    kind: Any, task: Any, task_vars: dict[str, Any], parts: dict[str, Any]
) -> tuple[Any, Callable[[], Any]]:
    """A `TaskExecutor`, and its step that runs one item. Call it within `running`."""
    executor = kind(task=task, job_vars=task_vars, **parts)
    return executor, lambda: executor._execute_internal(executor._task_templar, task_vars)
