"""Makes a module's first imports ahead of its tasks, and finds out what would make that differ from a fresh process."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from errand_launcher import ROOT, ReachedOwnFile, files
from errand_task import has_finaliser

# What an import must not do ahead of a task, since a fresh process would do it for each.
ACTING_EVENTS = frozenset(
    """subprocess.Popen os.system os.exec os.fork os.posix_spawn socket.connect socket.sendto socket.getaddrinfo
    socket.gethostbyname socket.gethostbyaddr socket.gethostname os.mkdir os.remove os.rename os.rmdir os.link
    os.symlink os.chmod os.chown os.chdir os.kill os.truncate os.utime os.setxattr sqlite3.connect
    _thread.start_new_thread _thread.start_joinable_thread""".split()
)
LOOK_AT_FILES = ("stat", "lstat", "readlink", "access")
# These give each process something else.
CHANGING_VALUES = [
    *(("os", name) for name in ("urandom", "statvfs", "getloadavg", "getpid")),
    *(("time", name) for name in ("time", "time_ns", "monotonic", "localtime", "gmtime", "strftime")),
    ("random", "_urandom"),
]
# What a module may call between its imports, and still have done nothing but give things names.
INERT_CALLS = ("format_exc", "str", "type", "LooseVersion")
READ_BY_LIBC = """/etc/ld.so.cache /etc/localtime /etc/nsswitch.conf /etc/passwd /etc/group /usr/lib/locale
    /usr/lib/locale/locale-archive""".split()


def import_ahead(name: str, own_files: list[str]) -> set[str]:
    """Gives the files that were looked at. It ends the process if an import does more than that."""
    file = files.path_of(name)
    code = files.parts[file].compiled("imports", lambda: leading_imports(file))
    read: set[str] = set()
    files.withheld, descriptors = own_files, open_descriptors()
    with only_reading(read), contextlib.suppress(ReachedOwnFile):
        exec(code, {"__name__": "__main__", "__package__": name.rpartition(".")[0]})
    files.withheld = ()
    # All tasks would share an open file or a connection, and a fork would lack a thread.
    has_threads = "threading" in sys.modules and sys.modules["threading"].active_count() > 1
    # The generator's position is at its end until a number is drawn.
    has_drawn = "random" in sys.modules and sys.modules["random"].getstate()[1][-1] != 624
    # A task's end finalises only what the task has made.
    has_finalisers = any(map(has_finaliser, gc.get_objects()))
    if has_threads or has_drawn or has_finalisers or open_descriptors() != descriptors:
        os._exit(1)
    return read


def open_descriptors() -> set[int]:
    found = set()
    for descriptor in range(3, 32):
        with contextlib.suppress(OSError):
            os.fstat(descriptor)
            found.add(descriptor)
    return found


def leading_imports(file: str) -> CodeType:
    """The imports with which a module begins, up to its first statement that could do anything else."""
    ast: Any = importlib.import_module("ast")

    def acts(node: Any) -> bool:
        if isinstance(node, ast.Call):
            return getattr(node.func, "id", getattr(node.func, "attr", "")) not in INERT_CALLS
        return isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load)

    def are_inert(nodes: list[Any]) -> bool:
        return not any(acts(inner) for node in nodes for inner in ast.walk(node))

    def imports_in(statements: list[Any]) -> tuple[list[Any], bool]:
        found: list[Any] = []
        for statement in statements:
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                found.append(statement)
            elif isinstance(statement, ast.Try):
                inside, is_all = imports_in(statement.body)
                attempt = ast.parse("try: pass\nexcept ImportError: pass").body[0]
                attempt.body += inside
                found.append(attempt)
                if not is_all or not are_inert(statement.handlers + statement.orelse + statement.finalbody):
                    return found, False
            elif not isinstance(statement, (ast.Expr, ast.Assign)) or not are_inert([statement]):
                return found, False
        return found, True

    tree = ast.parse(files.parts[file].sources[file])
    tree.body = imports_in(tree.body)[0]
    return compile(tree, ROOT + file, "exec", dont_inherit=True)


@contextlib.contextmanager
def only_reading(read: set[str]) -> Iterator[None]:
    """Notes the files that are looked at, and ends the process before anything else is done."""
    is_watching = True

    def note(path: Any) -> None:
        if is_watching and not isinstance(path, int):
            whole = os.path.abspath(os.fsdecode(path))
            read.add(whole)
            # Their times say nothing of their content.
            if whole.startswith(("/proc/", "/sys/")) and not whole.startswith(ROOT):
                os._exit(1)

    def on_event(event: str, details: tuple[Any, ...]) -> None:
        is_on_file = event == "open" or event.startswith("os.")
        # Python may store what it has compiled.
        if not is_watching or (is_on_file and "__pycache__" in str(details[:1])):
            return
        if event in ACTING_EVENTS or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)):
            os._exit(1)
        if event in ("open", "os.listdir", "os.scandir"):
            note(details[0] or ".")

    def on_changing_value(*_: Any) -> None:
        caller = sys._getframe(2).f_code
        # `logging`, for one, notes when it was imported.
        if is_watching and not (caller.co_name == "<module>" and is_standard(sys._getframe(2).f_globals)):
            os._exit(1)

    # Python has no event for these.
    watched: list[tuple[Any, str, Any]]
    watched = [(os, name, lambda path=None, *_: note(path or ".")) for name in LOOK_AT_FILES]
    watched += [
        (sys.modules[owner], name, on_changing_value) for owner, name in CHANGING_VALUES if owner in sys.modules
    ]
    originals = [(owner, name, getattr(owner, name)) for owner, name, _ in watched]
    for owner, name, before in watched:
        setattr(owner, name, Watched(getattr(owner, name), before))
    sys.addaudithook(on_event)
    try:
        yield
    finally:
        is_watching = False
        for owner, name, original in originals:
            setattr(owner, name, original)


def is_standard(names: dict[str, Any]) -> bool:
    file = names.get("__file__") or ""
    return file.startswith(os.path.dirname(contextlib.__file__)) and "-packages/" not in file


class Watched:
    """Stands for a built-in function. A library may keep it in a class, where a function would become a method."""

    def __init__(self, function: Callable[..., Any], before: Callable[..., None]) -> None:
        self.function, self.before = function, before

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        self.before(*arguments)
        return self.function(*arguments, **named)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("function"), name)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.function

    def __hash__(self) -> int:
        return hash(self.function)


def files_behind_imports() -> set[str]:
    """If none of these has changed, a fresh process would import the same."""
    site, folders = sys.modules.get("site"), {*sys.path, *sys.path_importer_cache}
    paths = {sys.executable, os.path.join(sys.prefix, "pyvenv.cfg"), *READ_BY_LIBC}
    # Python leaves those out of its path that do not exist yet.
    for folder in [*site.getsitepackages(), site.getusersitepackages()] if site else []:
        folders.add(folder)
        with contextlib.suppress(OSError):
            paths.update(os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(".pth"))
    paths.update(getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))  # type: ignore[misc]
    return {path for path in paths | folders if isinstance(path, str) and not path.startswith(ROOT)}
