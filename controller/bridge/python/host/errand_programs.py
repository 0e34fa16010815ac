"""Lets `run_command` start a program without first copying its Python, which takes as long as a short task."""

from __future__ import annotations

import functools
import subprocess
from typing import Any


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
    """A function that uses no other names cannot do anything else. Any other, as of a later ansible-core, is kept."""
    if not getattr(function, "__qualname__", "").startswith("AnsibleModule.run_command."):
        return False
    code = function.__code__
    does_nothing_else = code.co_freevars == ("umask",) and code.co_names == ("os", "umask")
    return bool(does_nothing_else and function.__closure__[0].cell_contents is None)
