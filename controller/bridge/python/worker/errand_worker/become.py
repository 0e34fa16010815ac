"""Become plugins. They build a command and read its output, and errand runs it and types the password."""

from __future__ import annotations

from typing import Any

from ansible import constants
from ansible.module_utils.common.text.converters import to_text
from ansible.playbook.task import Task
from ansible.plugins.become import BecomeBase
from ansible.plugins.loader import become_loader, get_shell_plugin

from errand_worker import values

# The plugin that has built this worker's command.
_wrapper: Any = None


def describe(name: str) -> dict[str, Any] | None:
    plugin = become_loader.get(name, class_only=True)
    if plugin is None:
        return None
    names = [
        *constants.config.get_plugin_vars("become", plugin._load_name),
        *constants.MAGIC_VARIABLE_MAPPING["become_pass"],
    ]
    return {"path": values.plain(plugin._original_path), "variables": [values.plain(it) for it in dict.fromkeys(names)]}


def load(settings: dict[str, Any]) -> Any:
    plugin, variables = become_loader.get(settings["name"]), settings["variables"]
    keys = {**Task().dump_attrs(), **settings["keywords"]}
    for name in reversed(constants.MAGIC_VARIABLE_MAPPING["become_pass"]):
        keys["become_pass"] = variables.get(name, keys["become_pass"])
    plugin.set_options(task_keys=keys, var_options=variables, direct=settings.get("direct"))
    return plugin


def _text_option(plugin: Any, name: str) -> str | None:
    value = plugin.get_option(name)
    return values.plain(value) if value else None


def credentials(settings: dict[str, Any]) -> dict[str, Any]:
    plugin = load(settings)
    return {"user": _text_option(plugin, "become_user"), "password": _text_option(plugin, "become_pass")}


def wrap(settings: dict[str, Any], loader: str) -> dict[str, Any]:
    global _wrapper
    plugin = _wrapper = load(settings)
    shell = get_shell_plugin(shell_type="sh", executable=settings["shell"])
    line = plugin.build_become_command(loader, shell)
    if not line or not isinstance(line, (str, bytes)):
        raise TypeError(f"build_become_command of {settings['name']} returned no command.")
    prompt = to_text(plugin.prompt).strip() if isinstance(plugin.prompt, (str, bytes)) else ""
    has_own_check = type(plugin).check_password_prompt is not BecomeBase.check_password_prompt
    return {
        "line": values.plain(to_text(line)),
        "prompts": [values.plain(prompt)] if prompt and not has_own_check else [],
        "judges_prompts": has_own_check,
        "failures": [values.plain(phrase) for phrase in plugin.fail if phrase],
        "needs_terminal": bool(plugin.require_tty),
    }


def judge(output: str) -> str:
    plugin, said = _wrapper, output.encode()
    if plugin.check_incorrect_password(said):
        return "wrong_password"
    if plugin.check_missing_password(said):
        return "missing_password"
    # errand has trimmed the output, and a prompt usually ends in a space.
    forms = [text + end for text in (said, said.rpartition(b"\n")[2]) for end in (b"", b" ")]
    return "prompt" if any(map(plugin.check_password_prompt, forms)) else "other"
