"""Runs the module named by the first argument. Its parameters come on standard input.

This is `__main__.py` of a zip file that also holds the module and its module_utils.
"""

from __future__ import annotations

import importlib
import json
import os
import runpy
import sys
import traceback

ARCHIVE = os.path.abspath(sys.argv[0])


def explain(error: BaseException) -> tuple[str, str]:
    """A message and a hint for an exception that the module did not catch."""
    missing = error.name or "" if isinstance(error, ImportError) else ""
    message = str(error).replace(ARCHIVE + "/", "") or type(error).__name__
    if missing.startswith("ansible_collections."):
        collection = ".".join(missing.split(".")[1:3])
        return message, f"Check that the collection {collection} is installed on the controller, and has this."
    if missing.split(".")[0] == "ansible":
        if "ansible.module_utils._errand" in sys.modules:
            return (
                f"{message}. errand's own module_utils lack it; install ansible-core on the controller.",
                "errand then bundles Ansible's. A file of your own goes in module_utils/ beside the playbook.",
            )
        return message, "A file of your own goes in module_utils/ beside the playbook, or in the role."
    if missing:
        return message, f"Install it for {sys.executable} on the host, or set ansible_python_interpreter."
    frame = traceback.extract_tb(error.__traceback__)[-1]
    file, line = (error.filename, error.lineno) if isinstance(error, SyntaxError) else (frame.filename, frame.lineno)
    return message, f"{type(error).__name__} in {os.path.basename(file or '')}, line {line}, under {sys.executable}."


def main() -> None:
    name = sys.argv.pop()
    output = sys.stdout
    try:
        basic = importlib.import_module("ansible.module_utils.basic")
        vars(basic).update(_ANSIBLE_ARGS=sys.stdin.buffer.read(), _ANSIBLE_PROFILE="legacy")
        # With these two, a module can start itself again under another Python.
        whereabouts = {"_module_fqn": name, "_modlib_path": ARCHIVE}
        runpy.run_module(name, init_globals=whereabouts, run_name="__main__", alter_sys=True)
    except Exception as error:
        message, hint = explain(error)
        result = {"failed": True, "msg": f"Task failed: Module failed: {message}", "_errand_hint": hint}
        print("\n" + json.dumps(result), file=output)
        sys.exit(1)


main()
