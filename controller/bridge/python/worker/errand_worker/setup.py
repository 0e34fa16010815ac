"""What the fork server does once, for all its workers: it prepares ansible-core, or else errand's stand-in for that."""

from __future__ import annotations

import contextlib
import importlib
import io
import sys
from types import ModuleType
from typing import Any

from errand_worker import channel, values

# What to tell a plugin that needs more than the stand-in has. None on ansible-core.
lack_of_core: str | None = None
# Why ansible-core could not be started. Each request fails with it.
failure: BaseException | None = None
# What this worker's plugins have not found on the stand-in, and would have with ansible-core.
missed_imports: list[str] = []
OF_CORE = ("ansible", "cryptography", "jinja2", "markupsafe", "yaml")


class _NoteMissed:
    """The last of the finders."""

    def find_spec(self, name: str, *_: object) -> None:
        if channel.is_worker() and name.partition(".")[0] in OF_CORE:
            missed_imports.append(name)


def start(settings: dict[str, Any]) -> None:
    global lack_of_core, failure
    lack_of_core = settings["lack_of_core"]
    try:
        if lack_of_core is None:
            _load_configuration(settings["config_text"])
            importlib.import_module("errand_worker.core").start(settings)
        else:
            sys.modules["ansible_collections"] = ModuleType("ansible_collections")
            sys.meta_path.append(_NoteMissed())
        add_places(settings["places"])
        display = importlib.import_module("ansible.utils.display").Display
        display().verbosity = settings["verbosity"]
        display.warning = lambda _, msg, *rest, **more: tell("warning", msg)
        display.deprecated = lambda _, msg, *rest, **more: tell("deprecation", msg)
        display.error_as_warning = _warn_of_error
    except (Exception, SystemExit) as error:
        failure = error


def _load_configuration(text: str | None) -> None:
    """ansible-core finds ansible.cfg itself, and gets its text as errand has decoded it."""
    parser: Any = importlib.import_module("configparser").ConfigParser
    if text is not None:
        parser.read_string = lambda self, *_: self.read_file(io.StringIO(text, newline=None))
    try:
        importlib.import_module("ansible.constants")
    finally:
        if text is not None:
            del parser.read_string


def add_places(places: dict[str, list[str]]) -> None:
    """Playbooks and roles bring plugins and collections as they are loaded."""
    if failure:
        return
    if lack_of_core is None:
        importlib.import_module("errand_worker.core").add_places(places)
    else:
        sys.modules["ansible_collections"].__path__ = places["collection_roots"]
    search_path = importlib.import_module("ansible.module_utils").__path__
    search_path[:0] = [folder for folder in places["module_utils"] if folder not in search_path]


def relay_display() -> None:
    """errand prints what a plugin displays, so that it is masked and stays in order with the report."""

    def display(msg: str, color: object = None, stderr: bool = False, *_: object, **named: object) -> None:
        if named.get("log_only"):
            return
        if channel.is_child():
            print(msg, file=sys.stderr, flush=True)
        else:
            channel.send("line", text=values.plain(msg), is_stderr=bool(stderr))

    with contextlib.suppress(Exception):
        importlib.import_module("ansible.utils.display").Display().display = display


def tell(kind: str, message: object) -> None:
    # The server only repeats imports, whose warnings a worker has given already.
    if channel.is_worker():
        channel.send(kind, message=values.plain(message))
    elif channel.is_child():
        print(f"[{kind.upper()}]: {message}", file=sys.stderr, flush=True)


def _warn_of_error(_: object, msg: str | None, exception: BaseException, **more: object) -> None:
    tell("warning", f"{msg.rstrip('.')}: {exception}" if msg else exception)
