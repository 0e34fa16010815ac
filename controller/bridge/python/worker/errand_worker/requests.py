"""A worker's life: it calls one function of this package for each request, and reports whatever comes of it."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import importlib
import os
import signal
import socket
import sys
import threading
import traceback
from typing import Any, NoReturn

from errand_worker import channel, setup, state, values

_depth = 0


def serve(descriptors: list[int], relays_output: bool) -> None:
    end, output, errors, last_trace = descriptors
    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (output, 1), (errors, 2)):
        os.dup2(source, target)
        os.close(source)
    for private in (end, last_trace):
        os.set_inheritable(private, False)
    _leave_last_trace(last_trace)
    channel.use(channel.Channel(socket.socket(fileno=end), values.encode, values.decode, _handle))
    if relays_output:
        setup.relay_display()
    with contextlib.suppress(channel.Closed):
        channel.send("started", process=os.getpid())
        channel.await_answer()
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    _flush()


def _leave_last_trace(file: int) -> None:
    """So that errand can name the line at which a plugin crashed, ended its process, or hung until SIGUSR1 came."""
    faulthandler.enable(file, all_threads=False)
    faulthandler.register(signal.SIGUSR1, file, all_threads=False, chain=True)
    worker, exit_now, kill = os.getpid(), os._exit, os.kill

    def trace_and_exit(status: int) -> Any:
        if _depth > 0 and os.getpid() == worker:
            faulthandler.dump_traceback(file, all_threads=False)
        exit_now(status)

    def trace_and_kill(process: int, number: int, /) -> None:
        if process in (0, worker) and number:
            faulthandler.dump_traceback(file, all_threads=False)
        kill(process, number)

    os._exit, os.kill = trace_and_exit, trace_and_kill


def _handle(request: dict[str, Any]) -> None:
    global _depth
    if request["kind"] == "places":
        setup.add_places(request["places"])
        return
    _depth += 1
    try:
        if setup.failure:
            raise RuntimeError(f"ansible-core could not be started: {setup.failure}")
        module, _, name = request["function"].rpartition(".")
        function = getattr(importlib.import_module(f"errand_worker.{module}"), name)
        # Only a function that watches what its plugin does can leave the worker fit for another task.
        if not getattr(function, "watches_state", False):
            state.soil()
        value = function(**request["arguments"])
        _flush()
        if channel.is_child():
            _end_child(None)
        channel.send("result", value=value, is_clean=state.is_clean)
    except channel.Closed:
        raise
    except BaseException as error:
        if channel.is_child():
            _end_child(error)
        _flush()
        channel.send("error", error=describe(error), is_clean=state.is_clean)
    finally:
        _depth -= 1
        if _depth == 0 and state.is_clean:
            values.marks.forget()


def _end_child(error: BaseException | None) -> NoReturn:
    """A plugin's fork has run off the end of the plugin. It ends as a program would."""
    code = error.code if isinstance(error, SystemExit) else error
    if code is not None and not isinstance(code, int):
        print(f"A process that the plugin has forked has failed: {code}", file=sys.stderr)
    _flush()
    os._exit(code if isinstance(code, int) else int(code is not None))


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def _may_be_for_lack_of_core(error: BaseException | None) -> bool:
    """Whether it is over something that the stand-in lacks, or a package that comes with ansible-core."""
    if error is None or isinstance(error, channel.Refused):
        return False
    if setup.missed_imports:
        return True
    if isinstance(error, ImportError):
        return (error.name or "").split(".")[0] in setup.OF_CORE
    owner = getattr(error, "obj", None)
    homes = [getattr(owner, "__name__", ""), *(kind.__module__ for kind in type(owner).__mro__)]
    is_lacking = isinstance(error, AttributeError) and any(
        str(home).split(".")[0] in ("ansible", "errand_worker") for home in homes
    )
    return is_lacking or _may_be_for_lack_of_core(error.__context__)


def describe(error: BaseException) -> dict[str, Any]:
    """An exception as failure.rs reads it."""
    names = [ancestor.__name__ for ancestor in type(error).__mro__]
    message, hint = str(error) or names[0], None
    missing = error.name or "" if isinstance(error, ImportError) else ""
    if missing.split(".")[0] == "ansible" and setup.lack_of_core:
        message, hint = f"{error}. errand's stand-in for Ansible lacks it.", setup.lack_of_core
    elif setup.lack_of_core and _may_be_for_lack_of_core(error):
        hint = setup.lack_of_core
    elif missing and not missing.startswith("ansible"):
        hint = f"Install it for {sys.executable}."
    elif isinstance(error, SystemExit):
        message = f"The plugin called exit({error.code!r})."
    frames = [[frame.f_code.co_filename, line] for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append([error.filename, error.lineno or 1])
    return {
        "message": values.plain(message),
        "hint": hint,
        "name": names[0],
        "frames": [[values.plain(file), line or 0] for file, line in reversed(frames)],
        "is_undefined": "AnsibleUndefinedVariable" in names or "UndefinedError" in names,
        "is_refusal": isinstance(error, channel.Refused),
    }
