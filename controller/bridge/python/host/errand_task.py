"""Runs one task of a module, and ends as a Python of its own would."""

from __future__ import annotations

import atexit
import contextlib
import gc
import importlib
import io
import json
import os
import runpy
import sys
from types import FunctionType, GeneratorType
from typing import Any, NoReturn

from errand_launcher import ROOT, files, read_message

# What `io.IOBase` extends. Asking that one would go through all classes that are registered with it.
FILE = io.IOBase.__mro__[1]
KEPT: list[Any] = []
# Before 3.10, Python closes them one by one.
MOST_DESCRIPTORS = 256


def write_number(descriptor: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.write(descriptor, number.to_bytes(4, "big", signed=True))


def explain(error: Exception) -> tuple[str, str]:
    """A message and a hint for an exception that the module did not catch."""
    missing = error.name or "" if isinstance(error, ImportError) else ""
    message = str(error).replace(ROOT, "") or type(error).__name__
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
    frame = importlib.import_module("traceback").extract_tb(error.__traceback__)[-1]
    file, line = (error.filename, error.lineno) if isinstance(error, SyntaxError) else (frame.filename, frame.lineno)
    return message, f"{type(error).__name__} in {os.path.basename(file or '')}, line {line}, under {sys.executable}."


def keep_instances(kind: Any) -> list[object]:
    """Gives the list that the instances of a class are added to from now on."""
    made: list[object] = []

    def new(cls: type, *arguments: object, **options: object) -> object:
        made.append(object.__new__(cls))
        return made[-1]

    kind.__new__ = staticmethod(new)
    return made


def without_secrets(text: str, modules: list[object]) -> str:
    """Hides the values of `no_log` options, which AnsibleModule does only in the results that it prints itself."""
    secrets = {str(secret) for module in modules for secret in getattr(module, "no_log_values", ())}
    # An exception often has a value as `repr` spells it.
    in_bytes = {repr(secret.encode(errors="replace"))[2:-1] for secret in secrets}
    spellings = {*secrets, *(repr(secret)[1:-1] for secret in secrets), *in_bytes} - {""}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, "********")
    return text


def hide_secrets_in(kind: Any, method: str) -> None:
    """AnsibleModule leaves them in its warnings."""
    original = getattr(kind, method)

    def masked(module: object, *arguments: object, **options: object) -> object:
        def hide(value: object) -> object:
            return without_secrets(value, [module]) if isinstance(value, str) else value

        return original(module, *map(hide, arguments), **{name: hide(value) for name, value in options.items()})

    setattr(kind, method, masked)


def offer_to_other_pythons(archive: str) -> None:
    """A module that starts itself again in another process needs its files on the disk. Few do."""

    def write() -> None:
        if archive not in sys.path:
            sys.path.insert(0, archive)
            files.write_archive(archive)

    for name in ("ansible.module_utils.common.respawn", "multiprocessing.spawn"):
        files.on_import[name] = write
        if name in sys.modules:
            write()


def run(name: str, settings: dict[str, str], arguments: bytes) -> None:
    output, archive = sys.stdout, settings["scratch"] + "/module.zip"
    modules: list[object] = []
    try:
        basic = importlib.import_module("ansible.module_utils.basic")
        vars(basic).update(_ANSIBLE_ARGS=arguments, _ANSIBLE_PROFILE="legacy")
        modules = keep_instances(basic.AnsibleModule)
        hide_secrets_in(basic.AnsibleModule, "warn")
        offer_to_other_pythons(archive)
        whereabouts = {"_module_fqn": name, "_modlib_path": archive}
        runpy.run_module(name, init_globals=whereabouts, run_name="__main__", alter_sys=True)
    except Exception as error:
        message, hint = (without_secrets(text, modules) for text in explain(error))
        result = {"failed": True, "msg": f"Task failed: Module failed: {message}", "_errand_hint": hint}
        print("\n" + json.dumps(result), file=output)
        sys.exit(1)


def run_in_fork(name: str, status: int, *streams: int) -> NoReturn:
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    settings, [arguments] = read_message()
    process, code = os.getpid(), 0
    try:
        os.chdir(settings["folder"])
        run(name, settings, arguments)
    except SystemExit as end:
        code = end.code if isinstance(end.code, int) else int(end.code is not None)
        if not isinstance(end.code, (int, type(None))):
            print(end.code, file=sys.stderr)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        code = 1
    shut_down()
    # The process takes a while to go, and the next task must not meet a lock or a socket that it has left open.
    os.closerange(3, status)
    os.closerange(status + 1, MOST_DESCRIPTORS)
    # The module may have forked.
    if os.getpid() == process:
        write_number(status, code & 0xFF)
    os.closerange(0, 3)
    os._exit(code)


def has_finaliser(it: Any) -> bool:
    """A generator that has not ended may have a `finally` to run."""
    if type(it) is GeneratorType:
        return it.gi_frame is not None
    return isinstance(getattr(type(it), "__del__", None), FunctionType)


def shut_down() -> None:
    """Does what Python does at its exit, without taking apart all that the server has imported."""
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    # A module may count on its objects being finalised and its open files closed. The collector lists only this fork's.
    gc.collect()
    # They stay until the process ends, or Python would finalise them a second time.
    made = KEPT[:] = gc.get_objects()
    open_files = [it for it in made if issubclass(type(it), FILE)]
    # A file that wraps another, as a gzip file does, has to be closed first.
    open_files.sort(key=lambda it: (type(it).__module__ == "_io", isinstance(it, io.RawIOBase)))
    streams = [sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__]
    finalised = list(filter(has_finaliser, made))
    steps = [("flush", streams + open_files[::-1]), ("__del__", finalised), ("close", open_files), ("flush", streams)]
    for method, objects in steps:
        for it in objects:
            with contextlib.suppress(Exception):
                getattr(it, method)()
