"""Work that a server and its spare fork do before a task has come, so that the task itself has less.

Both run the *idle module*: an `AnsibleModule` that checks its arguments and prints a result, which is thrown away.
"""

from __future__ import annotations

import contextlib
import importlib.util
import io
import locale
import os
import sys
from types import ModuleType
from typing import Any

SPEC = {"name": {"type": "str", "required": True}, "on": {"type": "bool", "default": False}}
ARGUMENTS = b'{"ANSIBLE_MODULE_ARGS": {"name": "errand", "_ansible_no_log": true}}'
# Python tunes a function's code after about eight calls.
ROUNDS = 10
ABSENT = object()
LOCALE_VARIABLES = ("LANG", "LC_")

# What the idle module changes among the globals of `module_utils` and in the environment, each with its former value.
traces: list[tuple[Any, str, Any]] = []
# `basic` and `AnsibleModule` as they were before any library was imported.
originals: list[tuple[Any, dict[str, Any]]] = []
original_locale: dict[str, str] = {}


def warm_up_server() -> None:
    """Python writes into code and caches while they are new, and each fork would copy those pages again."""
    own = [vars(module) for name, module in list(sys.modules.items()) if name.startswith("ansible.module_utils.")]
    saved: list[tuple[Any, dict[str, Any]]] = [(names, dict(names)) for names in own]
    environment = dict(os.environ)
    for _ in range(ROUNDS):
        run_idle_module()
    for names, before in saved:
        changed = [name for name in {*names, *before} if names.get(name, ABSENT) is not before.get(name, ABSENT)]
        # A module that has been imported meanwhile stays in its package.
        traces.extend(
            (names, it, before.get(it, ABSENT)) for it in changed if not isinstance(names.get(it), ModuleType)
        )
    traces.extend(
        (os.environ, name, environment.get(name, ABSENT)) for name, _ in os.environ.items() ^ environment.items()
    )
    remove_traces()
    basic = sys.modules["ansible.module_utils.basic"]
    originals.extend((owner, dict(vars(owner))) for owner in (basic, basic.AnsibleModule))
    original_locale.update(locale_in_environment())


def locale_in_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(LOCALE_VARIABLES)}


def is_unpatched() -> bool:
    """A library that has wrapped a method would take the idle module for a task. Under another locale, the idle module
    could leave other traces than the known ones."""
    return locale_in_environment() == original_locale and all(
        vars(owner).keys() == before.keys() and all(value is before[name] for name, value in vars(owner).items())
        for owner, before in originals
    )


def warm_up_fork(name: str) -> None:
    """A fork must copy each page of memory that it first uses, which is most of a short task's time."""
    with contextlib.suppress(Exception):
        importlib.util.find_spec(name)
    run_idle_module()
    remove_traces()


def run_idle_module() -> None:
    basic = sys.modules["ansible.module_utils.basic"]
    output, language, sys.stdout = sys.stdout, locale.setlocale(locale.LC_ALL), io.StringIO()
    with contextlib.suppress(Exception, SystemExit):
        vars(basic).update(_ANSIBLE_ARGS=ARGUMENTS, _ANSIBLE_PROFILE="legacy")
        # In a folder that it cannot read, a module would make another and move there.
        if os.access(os.getcwd(), os.R_OK):
            basic.AnsibleModule(SPEC).exit_json(changed=False, items=[{"name": "errand"}])
    sys.stdout = output
    locale.setlocale(locale.LC_ALL, language)


def remove_traces() -> None:
    for names, name, value in traces:
        if value is ABSENT:
            names.pop(name, None)
        else:
            names[name] = value
