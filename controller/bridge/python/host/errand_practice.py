"""Work that a server and its spare fork do before a task has come, so that the task itself has less."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import io
import locale
import os
import subprocess
import sys
from types import ModuleType
from typing import Any

SPEC = {"name": {"type": "str", "required": True}, "on": {"type": "bool", "default": False}}
ARGUMENTS = b'{"ANSIBLE_MODULE_ARGS": {"name": "errand", "_ansible_no_log": true}}'
# Python tunes a function's code after about eight calls.
ROUNDS = 10
ABSENT = object()

# What the idle module changes among the globals of `module_utils` and in the environment, each with its former value.
traces: list[tuple[Any, str, Any]] = []


def practise() -> None:
    """Runs the idle module in the server.

    Python writes into code and caches while they are new, and each fork would copy those pages again.
    """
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


def rehearse(name: str) -> None:
    """Runs it in a task's fork, which must copy each page that it first uses. That is most of a task's time."""
    with contextlib.suppress(Exception):
        importlib.util.find_spec(name)
    run_idle_module()
    remove_traces()


def run_idle_module() -> None:
    basic = sys.modules["ansible.module_utils.basic"]
    output, language, sys.stdout = sys.stdout, locale.setlocale(locale.LC_ALL), io.StringIO()
    with contextlib.suppress(Exception, SystemExit):
        vars(basic).update(_ANSIBLE_ARGS=ARGUMENTS, _ANSIBLE_PROFILE="legacy")
        basic.AnsibleModule(SPEC).exit_json(changed=False, items=[{"name": "errand"}])
    sys.stdout = output
    locale.setlocale(locale.LC_ALL, language)


def remove_traces() -> None:
    for names, name, value in traces:
        if value is ABSENT:
            names.pop(name, None)
        else:
            names[name] = value


def start_programs_without_a_fork() -> None:
    """`run_command` always passes a function that sets the umask, and for any such function Python copies itself."""
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_quickly(*arguments: Any, **options: Any) -> None:
        if sets_no_umask(options.get("preexec_fn")):
            del options["preexec_fn"]
        start(*arguments, **options)

    subprocess.Popen.__init__ = start_quickly  # type: ignore[method-assign]


def sets_no_umask(function: Any) -> bool:
    if not getattr(function, "__qualname__", "").startswith("AnsibleModule.run_command."):
        return False
    code = function.__code__
    does_nothing_else = code.co_freevars == ("umask",) and code.co_names == ("os", "umask")
    return bool(does_nothing_else and function.__closure__[0].cell_contents is None)
