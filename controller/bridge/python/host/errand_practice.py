"""Work that a server and its spare fork do before a task has come, so that the task itself has less."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import io
import json
import locale
import os
import subprocess
import sys
from typing import Any

SPEC = {"name": {"type": "str", "required": True}, "on": {"type": "bool", "default": False}}
# Python tunes a function's code after about eight calls.
ROUNDS = 10


def practise() -> None:
    """Runs a module that does nothing, in the server.

    Python writes into code and caches while they are new, and each fork would copy those pages again.
    """
    basic = sys.modules["ansible.module_utils.basic"]
    own = [vars(module) for name, module in list(sys.modules.items()) if name.startswith("ansible.module_utils.")]
    saved: list[tuple[Any, dict[str, Any]]] = [(names, dict(names)) for names in (*own, os.environ)]
    output, language, sys.stdout = sys.stdout, locale.setlocale(locale.LC_ALL), io.StringIO()
    arguments = json.dumps({"ANSIBLE_MODULE_ARGS": {"name": "errand", "_ansible_no_log": True}}).encode()
    for _ in range(ROUNDS):
        with contextlib.suppress(Exception, SystemExit):
            vars(basic).update(_ANSIBLE_ARGS=arguments, _ANSIBLE_PROFILE="legacy")
            basic.AnsibleModule(SPEC).exit_json(changed=False, items=[{"name": "errand"}])
    sys.stdout = output
    locale.setlocale(locale.LC_ALL, language)
    for names, before in saved:
        # A module that has been imported meanwhile stays in its package.
        for name in [name for name in names if name not in before and not isinstance(names[name], type(sys))]:
            del names[name]
        names.update({name: value for name, value in before.items() if names.get(name) is not value})


def rehearse(name: str) -> None:
    """Goes through those steps of a task that change nothing, in its fork.

    A fork has to copy each page of memory that it first uses, which takes longer than most modules do.
    """
    with contextlib.suppress(Exception):
        importlib.util.find_spec(name)
        basic = sys.modules["ansible.module_utils.basic"]
        checked = basic.ModuleArgumentSpecValidator(SPEC).validate({"name": name}).validated_parameters
        basic.remove_values(checked, set())
        coding = sys.modules["ansible.module_utils.common.json"]
        text = json.dumps(checked, cls=coding.get_module_encoder("legacy", coding.Direction.MODULE_TO_CONTROLLER))
        json.loads(text, cls=coding.get_module_decoder("legacy", coding.Direction.CONTROLLER_TO_MODULE))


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
