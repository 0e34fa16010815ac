"""The methods of AnsibleModule that run programs."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from ansible.module_utils.common.text.converters import to_bytes, to_text


class Commands:
    run_command_environ_update: dict[str, str]
    fail_json: Callable[..., NoReturn]

    def get_bin_path(self, arg: str, required: bool = False, opt_dirs: Sequence[str] | None = None) -> str | None:
        folders = [*(opt_dirs or []), *os.environ.get("PATH", "").split(":"), "/sbin", "/usr/sbin", "/usr/local/sbin"]
        folders = [folder for folder in dict.fromkeys(folders) if folder]
        for path in (os.path.join(folder, arg) for folder in folders):
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return path
        if required:
            self.fail_json(msg=f'Failed to find required executable "{arg}" in paths: {":".join(folders)}')
        return None

    def run_command(
        self,
        args: Any,
        check_rc: bool = False,
        close_fds: bool = True,
        executable: str | None = None,
        data: str | bytes | None = None,
        binary_data: bool = False,
        path_prefix: str | None = None,
        cwd: str | None = None,
        use_unsafe_shell: bool = False,
        prompt_regex: str | None = None,
        environ_update: dict[str, str] | None = None,
        umask: int | None = None,
        encoding: str | None = "utf-8",
        errors: str = "surrogate_or_strict",
        expand_user_and_vars: bool = True,
        pass_fds: Sequence[int] | None = None,
        before_communicate_callback: Callable[[Any], object] | None = None,
        ignore_invalid_cwd: bool = True,
        handle_exceptions: bool = True,
    ) -> tuple[int, Any, Any]:
        is_line = isinstance(args, (str, bytes))
        words = [] if is_line else [to_text(word) for word in args if word is not None]
        line = to_text(args) if is_line else " ".join(map(shlex.quote, words))
        if use_unsafe_shell:
            words, executable = [executable or "/bin/sh", "-c", line], None
        else:
            words = shlex.split(line) if is_line else words
            words = [os.path.expanduser(os.path.expandvars(word)) for word in words] if expand_user_and_vars else words
        environment = {**os.environ, **self.run_command_environ_update, **(environ_update or {})}
        if path_prefix:
            environment["PATH"] = ":".join(filter(None, [path_prefix, environment.get("PATH")]))
        folder = os.path.expanduser(to_text(cwd)) if cwd else None
        if folder and not os.path.isdir(folder):
            if not ignore_invalid_cwd:
                self.fail_json(msg=f"Provided cwd is not a valid directory: {folder}")
            folder = None
        given = to_bytes(data) + (b"" if binary_data else b"\n") if data else b""
        try:
            process = subprocess.Popen(
                words,
                executable=executable,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                env=environment,
                close_fds=close_fds,
                pass_fds=pass_fds or (),
                preexec_fn=None if umask is None else lambda: os.umask(umask),
            )
        except OSError as error:
            if not handle_exceptions:
                raise
            self.fail_json(msg="Error executing command.", rc=error.errno, cmd=line, stdout="", stderr="")
        if before_communicate_callback:
            before_communicate_callback(process)
        stdout, stderr = process.communicate(given)
        if prompt_regex and not data and re.search(to_bytes(prompt_regex), stdout, re.MULTILINE):
            return 257, to_text(stdout), "A prompt was encountered while running a command, but no input was given."
        if check_rc and process.returncode != 0:
            self.fail_json(msg=to_text(stderr).rstrip(), rc=process.returncode, cmd=line, stdout=stdout, stderr=stderr)
        if encoding is None:
            return process.returncode, stdout, stderr
        return process.returncode, to_text(stdout, encoding, errors), to_text(stderr, encoding, errors)
