"""Ansible's actions pass their modules arguments that no task has. This says the same in the native modules' terms."""

from __future__ import annotations

import base64
import posixpath
from collections.abc import Callable
from typing import Any

Call = Callable[[str, dict[str, Any]], dict[str, Any]]

# How much of a file decides whether a diff takes it for binary.
_PEEK_BYTES = 8192


def call(module: Call, name: str, args: dict[str, Any]) -> dict[str, Any]:
    short = name.rpartition(".")[2]
    if short == "file" and args.pop("_diff_peek", None) is not None:
        return _peek(module, args["path"])
    source_name = args.pop("_original_basename", None) if short in ("copy", "file") else None
    if source_name and args.get("state") not in ("link", "absent"):
        failure = _name_the_file(module, args, source_name, makes_folder=short == "copy")
        if failure:
            return failure
    if short == "async_status":
        args.pop("_async_dir", None)
    return module(name, args)


def _stat(module: Call, path: str) -> dict[str, Any]:
    found = module("ansible.builtin.stat", {"path": path, "follow": True, "get_checksum": False, "get_mime": False})
    return dict(found.get("stat", {}))


def _name_the_file(module: Call, args: dict[str, Any], name: str, makes_folder: bool) -> dict[str, Any] | None:
    """Where the destination is a folder, the file keeps the name that it had on the controller."""
    key = next((key for key in ("dest", "path", "name") if key in args), "dest")
    destination = str(args.get(key, ""))
    if not destination.endswith("/") and not _stat(module, destination).get("isdir"):
        return None
    args[key] = posixpath.join(destination, name)
    folder = posixpath.dirname(args[key])
    if makes_folder and not _stat(module, folder).get("exists"):
        given = {"owner": args.get("owner"), "group": args.get("group"), "mode": args.get("directory_mode")}
        made = module("ansible.builtin.file", {"path": folder, "state": "directory", **given})
        return made if made.get("failed") else None
    return None


def _peek(module: Call, path: str) -> dict[str, Any]:
    found = _stat(module, path)
    if not found.get("exists"):
        return {"changed": False, "path": path, "state": "absent", "appears_binary": False}
    peeked = {"changed": False, "path": path, "state": "directory" if found["isdir"] else "file", "size": found["size"]}
    is_worth_reading = found["isreg"] and found["size"] < 1 << 22
    content = module("ansible.builtin.slurp", {"src": path}).get("content", "") if is_worth_reading else ""
    return {**peeked, "appears_binary": b"\0" in base64.b64decode(content)[:_PEEK_BYTES]}
