"""The methods of AnsibleModule that work on files."""

from __future__ import annotations

import contextlib
import errno
import grp
import hashlib
import os
import pwd
import shutil
import stat
import tempfile
import time
from collections.abc import Callable
from typing import Any, NoReturn, Optional

from ansible.module_utils._errand import modes
from ansible.module_utils._errand.commands import Commands
from ansible.module_utils.common.text.converters import to_text

Diff = Optional[dict]  # type: ignore[type-arg]
_CONTEXT_PARTS = ["seuser", "serole", "setype", "selevel"]
_CONTEXT = "security.selinux"

FILE_COMMON_ARGUMENTS: dict[str, dict[str, Any]] = {
    **{name: {"type": "str"} for name in ["owner", "group", *_CONTEXT_PARTS]},
    "mode": {"type": "raw"},
    "attributes": {"type": "str", "aliases": ["attr"]},
    "unsafe_writes": {"type": "bool", "default": False},
}


def _expanded(path: str | bytes, expand: bool = True) -> str:
    return str(os.path.expanduser(os.path.expandvars(to_text(path))) if expand else to_text(path))


def _name(find: Callable[[int], Any], number: int) -> str:
    try:
        return str(find(number)[0])
    except KeyError:
        return str(number)


def _record(diff: Diff, name: str, before: object, after: object) -> None:
    if diff is not None:
        diff.setdefault("before", {})[name] = before
        diff.setdefault("after", {})[name] = after


class Files(Commands):
    check_mode: bool
    fail_json: Callable[..., NoReturn]

    def load_file_common_arguments(self, params: dict[str, Any], path: str | None = None) -> dict[str, Any]:
        path = path or params.get("path") or params.get("dest")
        if path is None:
            return {}
        path = _expanded(path)
        if params.get("follow") and os.path.islink(path):
            path = os.path.realpath(path)
        arguments = {name: params.get(name) for name in FILE_COMMON_ARGUMENTS if name != "unsafe_writes"}
        return {**arguments, "path": path, "secontext": [params.get(part) for part in _CONTEXT_PARTS]}

    def set_fs_attributes_if_different(
        self, file_args: dict[str, Any], changed: bool, diff: Diff = None, expand: bool = True
    ) -> bool:
        path = file_args["path"]
        changed = self.set_context_if_different(_expanded(path, expand), file_args.get("secontext"), changed, diff)
        changed = self.set_owner_if_different(path, file_args.get("owner"), changed, diff, expand)
        changed = self.set_group_if_different(path, file_args.get("group"), changed, diff, expand)
        changed = self.set_mode_if_different(path, file_args.get("mode"), changed, diff, expand)
        return self.set_attributes_if_different(path, file_args.get("attributes"), changed, diff, expand)

    set_file_attributes_if_different = set_directory_attributes_if_different = set_fs_attributes_if_different

    def _is_yet_to_come(self, path: str) -> bool:
        return self.check_mode and not os.path.lexists(path)

    def _change(self, path: str, what: str, change: Callable[[], object]) -> bool:
        try:
            if not self.check_mode:
                change()
        except OSError as error:
            self.fail_json(path=path, msg=f"{what} failed: {error}")
        return True

    def _set_id(self, path: str, kind: str, wanted: str | int, diff: Diff) -> bool:
        if self._is_yet_to_come(path):
            return True
        program, noun = ("chown", "user") if kind == "owner" else ("chgrp", "group")
        find: Callable[[str], Any] = pwd.getpwnam if kind == "owner" else grp.getgrnam
        try:
            number = int(wanted) if str(wanted).isdigit() else find(str(wanted))[2]
        except KeyError:
            self.fail_json(path=path, msg=f"{program} failed: failed to look up {noun} {wanted}")
        present = os.lstat(path).st_uid if kind == "owner" else os.lstat(path).st_gid
        if present == number:
            return False
        _record(diff, kind, present, number)
        return self._change(
            path, program, lambda: os.lchown(path, *((number, -1) if kind == "owner" else (-1, number)))
        )

    def set_owner_if_different(
        self, path: str, owner: str | None, changed: bool, diff: Diff = None, expand: bool = True
    ) -> bool:
        return (owner is not None and self._set_id(_expanded(path, expand), "owner", owner, diff)) or changed

    def set_group_if_different(
        self, path: str, group: str | None, changed: bool, diff: Diff = None, expand: bool = True
    ) -> bool:
        return (group is not None and self._set_id(_expanded(path, expand), "group", group, diff)) or changed

    def set_mode_if_different(
        self, path: str, mode: int | str | None, changed: bool, diff: Diff = None, expand: bool = True
    ) -> bool:
        path = _expanded(path, expand)
        if mode is None or os.path.islink(path):
            return changed
        if self._is_yet_to_come(path):
            return True
        present = os.lstat(path).st_mode
        try:
            wanted = modes.resolve(mode, present)
        except (TypeError, ValueError) as error:
            self.fail_json(path=path, msg="mode must be in octal or symbolic form", details=str(error))
        if wanted == stat.S_IMODE(present):
            return changed
        _record(diff, "mode", f"0{stat.S_IMODE(present):03o}", f"0{wanted:03o}")
        return self._change(path, "chmod", lambda: os.chmod(path, wanted))

    def set_attributes_if_different(
        self, path: str, attributes: str | None, changed: bool, diff: Diff = None, expand: bool = True
    ) -> bool:
        path = os.path.abspath(_expanded(path, expand))
        if attributes is None or self._is_yet_to_come(path):
            return changed or attributes is not None
        listed = self.run_command([self.get_bin_path("lsattr", True), "-d", path], True, expand_user_and_vars=False)[1]
        present, letters = set(listed.split()[0]) - {"-"}, set(attributes.lstrip("+-="))
        operator = attributes[0] if attributes[:1] in ("+", "-") else "="
        wanted = {"+": present | letters, "-": present - letters, "=": letters | (present & {"e"})}[operator]
        if wanted == present:
            return changed
        _record(diff, "attributes", "".join(sorted(present)), "".join(sorted(wanted)))
        command = [self.get_bin_path("chattr", True), "=" + "".join(sorted(wanted)), path]
        return self._change(path, "chattr", lambda: self.run_command(command, True, expand_user_and_vars=False))

    def selinux_enabled(self) -> bool:
        return os.path.exists("/sys/fs/selinux/enforce")

    def set_context_if_different(
        self, path: str, context: list[str | None] | None, changed: bool, diff: Diff = None
    ) -> bool:
        if not any(context or []) or not self.selinux_enabled():
            return changed
        if self._is_yet_to_come(path):
            return True
        present = os.getxattr(path, _CONTEXT, follow_symlinks=False).rstrip(b"\0").decode().split(":", 3)
        wanted = [part or old for part, old in zip(context or [], present)]
        if "_default" in wanted:
            command = [self.get_bin_path("matchpathcon", True), "-n", os.path.abspath(path)]
            defaults = self.run_command(command, True, expand_user_and_vars=False)[1].strip().split(":", 3)
            wanted = [default if part == "_default" else part for part, default in zip(wanted, defaults)]
        if wanted == present:
            return changed
        _record(diff, "secontext", present, wanted)
        label = ":".join(wanted).encode() + b"\0"
        return self._change(path, "chcon", lambda: os.setxattr(path, _CONTEXT, label, follow_symlinks=False))

    def add_path_info(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        path = kwargs.get("path", kwargs.get("dest"))
        if isinstance(path, (str, bytes)) and os.path.exists(path):
            found = os.lstat(path)
            kind = "directory" if stat.S_ISDIR(found.st_mode) else "hard" if found.st_nlink > 1 else "file"
            kwargs.update(uid=found.st_uid, gid=found.st_gid)
            kwargs.update(owner=_name(pwd.getpwuid, found.st_uid), group=_name(grp.getgrgid, found.st_gid))
            kwargs.update(mode=f"0{stat.S_IMODE(found.st_mode):03o}", state="link" if os.path.islink(path) else kind)
            kwargs.update(size=found.st_size)
        return kwargs

    def digest_from_file(self, filename: str, algorithm: Any) -> str | None:
        if not os.path.exists(filename):
            return None
        if os.path.isdir(filename):
            self.fail_json(msg=f"attempted to take checksum of directory: {filename}")
        digest = hashlib.new(algorithm) if isinstance(algorithm, str) else algorithm
        with open(filename, "rb") as file:
            for block in iter(lambda: file.read(1 << 16), b""):
                digest.update(block)
        return digest.hexdigest()

    def md5(self, filename: str) -> str | None:
        return self.digest_from_file(filename, "md5")

    def sha1(self, filename: str) -> str | None:
        return self.digest_from_file(filename, "sha1")

    def sha256(self, filename: str) -> str | None:
        return self.digest_from_file(filename, "sha256")

    def preserved_copy(self, src: str, dest: str) -> None:
        # Private from the start, since the original may be.
        os.close(os.open(dest, os.O_WRONLY | os.O_CREAT, 0o600))
        shutil.copyfile(src, dest)
        _take_after(dest, src)
        shutil.copystat(src, dest)

    def backup_local(self, fn: str) -> str:
        if not os.path.exists(fn):
            return ""
        backup = f"{to_text(fn)}.{os.getpid()}.{time.strftime('%Y-%m-%d@%H:%M:%S')}~"
        try:
            self.preserved_copy(fn, backup)
        except OSError as error:
            self.fail_json(msg=f"Could not make backup of {fn!r} to {backup!r}: {error}")
        return backup

    def atomic_move(self, src: str, dest: str, unsafe_writes: bool = False, keep_dest_attrs: bool = True) -> None:
        src, dest = to_text(src), to_text(dest)
        try:
            try:
                _replace(src, dest, keep_dest_attrs)
            except OSError as error:
                if not unsafe_writes or error.errno not in (errno.EBUSY, errno.EACCES, errno.EPERM, errno.EROFS):
                    raise
                shutil.copyfile(src, dest)
            os.remove(src)
        except OSError as error:
            self.fail_json(msg=f"Could not replace {dest!r} with {src!r}: {error}")


def _take_after(path: str, model: str) -> None:
    """Gives `path` the owner, mode, ACLs and SELinux context of `model`, as far as the user may."""
    found = os.stat(model)
    with contextlib.suppress(PermissionError):
        os.chown(path, found.st_uid, found.st_gid)
    os.chmod(path, stat.S_IMODE(found.st_mode))
    with contextlib.suppress(OSError, AttributeError):
        for name in os.listxattr(model):
            if name in (_CONTEXT, "system.posix_acl_access"):
                os.setxattr(path, name, os.getxattr(model, name))


def _replace(src: str, dest: str, keep_dest_attrs: bool) -> None:
    """Copies beside `dest` first, so that the last step is one rename whatever file system `src` is on."""
    handle, draft = tempfile.mkstemp(prefix=".errand_tmp", dir=os.path.dirname(os.path.abspath(dest)))
    try:
        with os.fdopen(handle, "wb") as target, open(src, "rb") as source:
            shutil.copyfileobj(source, target)
            target.flush()
            os.fsync(target.fileno())
        if os.path.exists(dest):
            _take_after(draft, dest if keep_dest_attrs else src)
        else:
            os.chmod(draft, 0o666 & ~modes.current_umask())
        os.replace(draft, dest)
    except BaseException:
        os.remove(draft)
        raise
