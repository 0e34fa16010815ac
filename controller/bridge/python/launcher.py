"""Runs Python modules on a host. The runner's `foreign` crate is the other end.

Nothing of a module is on the host's disk: its files come on standard input, and are imported from memory. A message is
a list of byte strings, of which the first holds settings as JSON.

- `once`: a message with the files, and one with a task, which this process then runs.
- `serve`: standard input is a socket. After a message with files, the process imports what it can ahead of any task,
  and answers with the paths that it has read and the code that it has compiled. From then on it only forks: into
  another server with more files, or into a task, which reads its own message from a pipe of its own.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import importlib
import importlib.util
import io
import json
import marshal
import os
import runpy
import signal
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

# Where the files seem to be. No user can make that folder.
ROOT = "/proc/errand/"
# Compiled code is of use only to a Python with the same.
CODE_TAG = importlib.util.MAGIC_NUMBER + bytes([sys.flags.optimize])


def split(joined: bytes) -> list[bytes]:
    blobs, start = [], 0
    while start < len(joined):
        end = start + 4 + int.from_bytes(joined[start : start + 4], "big")
        blobs.append(joined[start + 4 : end])
        start = end
    return blobs


def read_exactly(size: int) -> bytes:
    chunks = []
    while size:
        chunks.append(os.read(0, size) or os._exit(1))
        size -= len(chunks[-1])
    return b"".join(chunks)


def read_message() -> tuple[Any, list[bytes]]:
    settings, *blobs = split(read_exactly(int.from_bytes(read_exactly(4), "big")))
    return json.loads(settings), blobs


def write_number(descriptor: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.write(descriptor, number.to_bytes(4, "big", signed=True))


class Part:
    """Files that travel together, with what has been compiled from them."""

    def __init__(self, packed: bytes, compiled: bytes) -> None:
        blobs = split(zlib.decompress(packed)[4:])
        self.sources = {path.decode(): source for path, source in zip(blobs[::2], blobs[1::2])}
        self.code: dict[str, bytes] = marshal.loads(compiled[len(CODE_TAG) :]) if compiled.startswith(CODE_TAG) else {}
        self.known = len(self.code)

    def compiled(self, key: str, make: Callable[[], CodeType]) -> CodeType:
        if key not in self.code:
            self.code[key] = marshal.dumps(make())
        return marshal.loads(self.code[key])  # type: ignore[no-any-return]

    def news(self) -> bytes:
        return CODE_TAG + marshal.dumps(self.code) if len(self.code) > self.known else b""


class ReachedOwnFile(BaseException):
    """Ends the importing ahead."""


class Files:
    """Finds and loads what was sent. A folder without `__init__.py` is a package too."""

    def __init__(self) -> None:
        self.parts: dict[str, Part] = {}
        self.folders: set[str] = set()
        self.withheld: Sequence[str] = ()

    def add(self, blobs: list[bytes]) -> list[Part]:
        parts = [Part(packed, compiled) for packed, compiled in zip(blobs[::2], blobs[1::2])]
        for part in parts:
            for path in part.sources:
                self.parts[path] = part
                self.folders.update(path[:end] for end, letter in enumerate(path) if letter == "/")
        return parts

    def path_of(self, name: str) -> str:
        stem = name.replace(".", "/")
        return stem + "/__init__.py" if stem in self.folders else stem + ".py"

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        file, is_package = self.path_of(name), name.replace(".", "/") in self.folders
        if file in self.withheld:
            raise ReachedOwnFile
        if not is_package and file not in self.parts:
            return None
        spec = ModuleSpec(name, self, origin=ROOT + file, is_package=is_package)  # type: ignore[arg-type]
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(self.get_code(module.__name__), vars(module))

    def get_code(self, name: str) -> CodeType:
        return self.code_of(self.path_of(name))

    def code_of(self, file: str) -> CodeType:
        if file not in self.parts:
            return compile("", ROOT + file, "exec")
        part = self.parts[file]
        return part.compiled(file, lambda: compile(part.sources[file], ROOT + file, "exec", dont_inherit=True))

    def get_source(self, name: str) -> str:
        file = self.path_of(name)
        return importlib.util.decode_source(self.parts[file].sources[file]) if file in self.parts else ""

    def write_archive(self, path: str) -> None:
        with importlib.import_module("zipfile").ZipFile(path, "w") as archive:
            for file in {*self.parts, *(folder + "/__init__.py" for folder in self.folders)}:
                archive.writestr(file, self.parts[file].sources[file] if file in self.parts else b"")


files = Files()
# The dotted name of the module to run.
module_name = ""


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


def run_task(settings: dict[str, str], arguments: bytes) -> None:
    output, archive = sys.stdout, settings["scratch"] + "/module.zip"
    try:
        basic = importlib.import_module("ansible.module_utils.basic")
        vars(basic).update(_ANSIBLE_ARGS=arguments, _ANSIBLE_PROFILE="legacy")
        # With these, a module can start itself again under another Python.
        whereabouts = {"_module_fqn": module_name, "_modlib_path": archive}
        if "ansible/module_utils/common/respawn.py" in files.parts:
            files.write_archive(archive)
        runpy.run_module(module_name, init_globals=whereabouts, run_name="__main__", alter_sys=True)
    except Exception as error:
        message, hint = explain(error)
        result = {"failed": True, "msg": f"Task failed: Module failed: {message}", "_errand_hint": hint}
        print("\n" + json.dumps(result), file=output)
        sys.exit(1)


def run_forked_task(status: int, *streams: int) -> NoReturn:
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    settings, [arguments] = read_message()
    process, code = os.getpid(), 0
    try:
        os.chdir(settings["folder"])
        run_task(settings, arguments)
    except SystemExit as end:
        code = end.code if isinstance(end.code, int) else int(end.code is not None)
        if not isinstance(end.code, (int, type(None))):
            print(end.code, file=sys.stderr)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        code = 1
    shut_down()
    # The module may have forked.
    if os.getpid() == process:
        write_number(status, code & 0xFF)
    os.closerange(0, 3)
    os._exit(code)


def shut_down() -> None:
    """Does what Python does at its exit, without taking apart all that the server has imported."""
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    # A module may count on its objects being finalised and its open files closed. The collector lists only this fork's.
    gc.collect()
    made = gc.get_objects()
    open_files = [it for it in made if issubclass(type(it), io.IOBase)]
    # A file that wraps another, as a gzip file does, has to be closed first.
    open_files.sort(key=lambda it: (type(it).__module__ == "_io", isinstance(it, io.RawIOBase)))
    streams = [sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__]
    finalised = [it for it in made if isinstance(getattr(type(it), "__del__", None), FunctionType)]
    steps = [("flush", streams + open_files[::-1]), ("__del__", finalised), ("close", open_files), ("flush", streams)]
    for method, objects in steps:
        for it in objects:
            with contextlib.suppress(Exception):
                getattr(it, method)()


def leading_imports(file: str) -> CodeType:
    """The imports with which a module begins, up to its first statement that could do anything else."""
    ast: Any = importlib.import_module("ast")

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
                if not is_all:
                    return found, False
            elif not isinstance(statement, (ast.Expr, ast.Assign)) or any(
                isinstance(node, (ast.Call, ast.Attribute, ast.Subscript)) for node in ast.walk(statement)
            ):
                return found, False
        return found, True

    tree = ast.parse(files.parts[file].sources[file])
    tree.body = imports_in(tree.body)[0]
    return compile(tree, ROOT + file, "exec", dont_inherit=True)


# What an import must not do ahead of a task, since a fresh process would do it for each.
ACTING_EVENTS = frozenset(
    """subprocess.Popen os.system os.exec os.fork os.posix_spawn socket.connect socket.sendto socket.getaddrinfo
    socket.gethostbyname socket.gethostbyaddr socket.gethostname os.mkdir os.remove os.rename os.rmdir os.link
    os.symlink os.chmod os.chown os.chdir os.kill _thread.start_new_thread _thread.start_joinable_thread""".split()
)


@contextlib.contextmanager
def only_reading(read: set[str]) -> Iterator[None]:
    """Notes the files that are looked at, and ends the process before anything else is done."""
    is_watching, tests = True, [(os.path, name) for name in ("exists", "isfile", "isdir")] + [(os, "access")]

    def note(path: Any) -> None:
        if is_watching and not isinstance(path, int):
            read.add(os.path.abspath(os.fsdecode(path)))
            # Their times say nothing of their content.
            if os.fsdecode(path).startswith(("/proc/", "/sys/")):
                os._exit(1)

    def on_event(event: str, details: tuple[Any, ...]) -> None:
        if is_watching and "__pycache__" not in str(details[:1] if event[:3] in ("ope", "os.") else ""):
            if event in ACTING_EVENTS or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)):
                os._exit(1)
            if event in ("open", "os.listdir", "os.scandir"):
                note(details[0] or ".")

    def noting(test: Callable[..., bool]) -> Callable[..., bool]:
        return lambda path, *rest, **named: note(path) or test(path, *rest, **named)  # type: ignore[func-returns-value]

    originals = [(owner, name, getattr(owner, name)) for owner, name in tests]
    for owner, name, test in originals:
        setattr(owner, name, noting(test))
    sys.addaudithook(on_event)
    try:
        yield
    finally:
        is_watching = False
        for owner, name, test in originals:
            setattr(owner, name, test)


def prepare_module(settings: dict[str, Any], read: set[str]) -> None:
    global module_name
    module_name, file = settings["name"], files.path_of(settings["name"])
    os.environ.update(settings["environment"])
    for path in (file, *settings["own_files"]):
        # The task reports it.
        with contextlib.suppress(SyntaxError, ValueError):
            files.code_of(path)
    if settings["imports_ahead"]:
        code = files.parts[file].compiled("imports", lambda: leading_imports(file))
        files.withheld = settings["own_files"]
        with only_reading(read), contextlib.suppress(ReachedOwnFile):
            exec(code, {"__name__": "__main__", "__package__": module_name.rpartition(".")[0]})
        files.withheld = ()
        if "threading" in sys.modules and sys.modules["threading"].active_count() > 1:
            os._exit(1)
    importlib.util.find_spec(module_name)


def import_essentials() -> None:
    importlib.import_module("ansible.module_utils.basic")
    # ansible-core imports these when a module starts.
    for path in files.parts:
        if "/_profiles/_module_legacy" in path:
            importlib.import_module(path[:-3].replace("/", "."))


READ_BY_LIBC = "/etc/ld.so.cache /etc/localtime /etc/nsswitch.conf /etc/passwd /etc/group /usr/lib/locale"


def files_behind_imports() -> set[str]:
    """If none of these has changed, a fresh process would import the same."""
    site, folders = sys.modules.get("site"), {*sys.path, *sys.path_importer_cache}
    paths = {sys.executable, os.path.join(sys.prefix, "pyvenv.cfg"), *READ_BY_LIBC.split()}
    paths.add("/usr/lib/locale/locale-archive")
    # Python leaves those out of its path that do not exist yet.
    for folder in [*site.getsitepackages(), site.getusersitepackages()] if site else []:
        folders.add(folder)
        with contextlib.suppress(OSError):
            paths.update(os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(".pth"))
    paths.update(getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))  # type: ignore[misc]
    return {path for path in paths | folders if isinstance(path, str) and not path.startswith(ROOT)}


def serve() -> NoReturn:
    socket: Any = importlib.import_module("_socket")
    settings, blobs = read_message()
    parts = files.add(blobs)
    read: set[str] = set()
    if settings:
        prepare_module(settings, read)
    else:
        import_essentials()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    reply = [b"\0".join(map(os.fsencode, read | files_behind_imports())), *(part.news() for part in parts)]
    joined = b"".join(len(blob).to_bytes(4, "big") + blob for blob in reply)
    control = socket.socket(fileno=0)
    control.sendall(len(joined).to_bytes(4, "big") + joined)
    del reply, joined, blobs
    # The collector's marks would make each fork copy the pages of all that exists now.
    gc.freeze()
    # For each fork that is a task, where its exit code goes.
    forks: dict[int, int | None] = {}
    own_handler = signal.signal(signal.SIGCHLD, lambda *_: reap(forks, os.WNOHANG))
    while True:
        order, extras, _, _ = control.recvmsg(1, socket.CMSG_SPACE(16), socket.MSG_CMSG_CLOEXEC)
        descriptors = [number for _, _, data in extras for number in memoryview(data).cast("i")]
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if not order:
            reap(forks, 0)
            os._exit(0)
        fork = os.fork()
        if fork == 0:
            control.detach()
            leave_server(forks, own_handler, descriptors[0])
            if order == b"T":
                run_forked_task(*descriptors)
            os.dup2(descriptors[0], 0)
            os.close(descriptors[0])
            serve()
        forks[fork] = descriptors.pop(0) if order == b"T" else None
        for descriptor in descriptors:
            os.close(descriptor)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])


def leave_server(forks: dict[int, int | None], handler: Any, to_runner: int) -> None:
    os.setpgid(0, 0)
    write_number(to_runner, os.getpid())
    signal.signal(signal.SIGCHLD, handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    for status in filter(None, forks.values()):
        os.close(status)
    time.tzset()
    # This cache holds the host's name.
    if "platform" in sys.modules:
        vars(sys.modules["platform"])["_uname_cache"] = None


def reap(forks: dict[int, int | None], options: int) -> None:
    for fork in list(forks):
        with contextlib.suppress(ChildProcessError):
            ended, outcome = os.waitpid(fork, options)
            status = forks.pop(fork) if ended else None
            if status:
                write_number(status, -os.WTERMSIG(outcome) if os.WIFSIGNALED(outcome) else os.WEXITSTATUS(outcome))
                os.close(status)


def main() -> None:
    global module_name
    sys.meta_path.insert(0, files)
    if sys.argv.pop() == "serve":
        try:
            serve()
        finally:
            os._exit(1)
    settings, blobs = read_message()
    module_name = settings["name"]
    files.add(blobs)
    settings, [arguments] = read_message()
    run_task(settings, arguments)


main()
