"""Runs Python modules on a host. The runner's `foreign` crate is the other end.

A module's files, and the other files of this folder, come on standard input and are imported from memory. A message is
a list of byte strings, of which the first holds settings as JSON.

- `once`: a message with the files, and one with a task, which this process then runs.
- `serve`: standard input is a socket, and the process becomes a server (`errand_server.py`).
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import marshal
import os
import sys
import zlib
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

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
        # The code that each of a server's tasks runs anew.
        self.loaded: dict[str, CodeType] = {}
        # What to do when a module of that name is first imported.
        self.on_import: dict[str, Callable[[], None]] = {}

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
        if name in self.on_import:
            self.on_import.pop(name)()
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
        if file in self.loaded:
            return self.loaded[file]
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


def main() -> None:
    sys.modules["errand_launcher"] = sys.modules[__name__]
    sys.meta_path.insert(0, files)
    settings, blobs = read_message()
    parts = files.add(blobs)
    if sys.argv.pop() == "serve":
        importlib.import_module("errand_server").serve_as_base(parts)
    task, [arguments] = read_message()
    importlib.import_module("errand_task").run(settings["name"], task, arguments)


main()
