"""A small AnsibleModule, for a controller that has no ansible-core to take Ansible's from."""

from __future__ import annotations

import atexit
import contextlib
import datetime
import json
import os

# Old modules take these along with `from ansible.module_utils.basic import *`.
import re
import shlex  # noqa: F401
import shutil  # noqa: F401
import socket
import subprocess  # noqa: F401
import sys
import syslog
import tempfile  # noqa: F401
import time  # noqa: F401
import traceback  # noqa: F401
from collections.abc import Mapping, Set
from typing import Any, NoReturn

from ansible.module_utils._errand.arguments import AnsibleFallbackNotFound, Validation
from ansible.module_utils._errand.conversions import human_to_bytes
from ansible.module_utils._errand.files import FILE_COMMON_ARGUMENTS, Files
from ansible.module_utils.common.text.converters import to_bytes, to_native, to_text  # noqa: F401
from ansible.module_utils.parsing.convert_bool import BOOLEANS, boolean  # noqa: F401

# Set by the launcher.
_ANSIBLE_ARGS = b""
_RESULT_FLAGS = ("changed", "failed", "skipped")


def env_fallback(*names: str, **_: object) -> str:
    for name in names:
        if name in os.environ:
            return os.environ[name]
    raise AnsibleFallbackNotFound


def missing_required_lib(library: str, reason: str | None = None, url: str | None = None) -> str:
    message = f"Failed to import the required Python library ({library}) on {socket.gethostname()}'s Python"
    return (
        f"{message} {sys.executable}."
        + (f" This is required {reason}." if reason else "")
        + (f" See {url}." if url else "")
    )


def _load_params() -> dict[str, Any]:
    return dict(json.loads(_ANSIBLE_ARGS)["ANSIBLE_MODULE_ARGS"])


def remove_values(value: Any, no_log_strings: Set[str]) -> Any:
    """`value` as plain JSON data, with the secrets masked."""
    if isinstance(value, Mapping):
        return {to_text(key, nonstring="passthru"): remove_values(it, no_log_strings) for key, it in value.items()}
    if isinstance(value, (list, tuple, Set)):
        return [remove_values(item, no_log_strings) for item in value]
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (str, bytes)):
        text = to_bytes(value).decode("utf-8", "replace")
        if text in no_log_strings:
            return "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"
        for secret in sorted(no_log_strings, key=len, reverse=True):
            text = text.replace(secret, "********")
        return text
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
    is_secret = is_number and any(secret in str(value) for secret in no_log_strings)
    return "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER" if is_secret else value


class AnsibleModule(Files):
    def __init__(
        self,
        argument_spec: dict[str, Any],
        bypass_checks: bool = False,
        no_log: bool = False,
        mutually_exclusive: Any = None,
        required_together: Any = None,
        required_one_of: Any = None,
        add_file_common_args: bool = False,
        supports_check_mode: bool = False,
        required_if: Any = None,
        required_by: Any = None,
    ) -> None:
        given = _load_params()
        self.params = {name: value for name, value in given.items() if not name.startswith("_ansible_")}
        self.argument_spec = {**FILE_COMMON_ARGUMENTS, **argument_spec} if add_file_common_args else argument_spec
        self.supports_check_mode = supports_check_mode
        self.check_mode = given["_ansible_check_mode"]
        self.no_log = no_log or given["_ansible_no_log"]
        self.tmpdir = given["_ansible_tmpdir"]
        self.ansible_version = given["_ansible_version"]
        self._name = given["_ansible_module_name"]
        self._diff = given["_ansible_diff"]
        self._debug = given["_ansible_debug"]
        self._verbosity = given["_ansible_verbosity"]
        self._syslog_facility = given["_ansible_syslog_facility"]
        self._inject_invocation = given.get("_ansible_inject_invocation", False)
        self._socket_path = None
        self.run_command_environ_update = {}

        rules = {
            "mutually_exclusive": mutually_exclusive,
            "required_together": required_together,
            "required_one_of": required_one_of,
            "required_if": required_if,
            "required_by": required_by,
        }
        validation = Validation(self._name)
        validation.check(self.argument_spec, rules, self.params, [])
        self.aliases, self.no_log_values = validation.aliases, validation.secrets
        self._warnings, self._deprecations = validation.warnings, validation.deprecations
        error = validation.first_error()
        if error:
            self.fail_json(msg=error)
        if self.check_mode and not supports_check_mode:
            self.exit_json(skipped=True, msg=f"remote module ({self._name}) does not support check mode")
        logged = []
        for name, value in self.params.items():
            words = set(name.lower().replace("-", "_").split("_"))
            is_unmarked = self.argument_spec.get(self.aliases.get(name, name), {}).get("no_log") is None
            is_password = is_unmarked and value is not None and words & {"pass", "password", "passwd", "passphrase"}
            if is_password:
                self.warn(f"Module did not set no_log for {name}")
            shown = "NOT_LOGGING_PASSWORD" if is_password else str(remove_values(value, self.no_log_values))
            logged.append(f"{name}={shown}")
        self.log("Invoked with " + re.sub(r"(://[^/:\s]*:)\S*@", r"\1********@", " ".join(logged)))

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"errand's own AnsibleModule has no '{name}'; install ansible-core on the controller.")

    def warn(self, warning: str, **_: object) -> None:
        if warning not in self._warnings:
            self._warnings.append(warning)

    def deprecate(
        self, msg: str, version: str | None = None, date: str | None = None, collection_name: str | None = None
    ) -> None:
        self._deprecations.append({"msg": msg, "version": version, "date": date, "collection_name": collection_name})

    def log(self, msg: str, log_args: object = None) -> None:
        if not self.no_log:
            syslog.openlog(f"ansible-{self._name}", 0, getattr(syslog, self._syslog_facility, syslog.LOG_USER))
            syslog.syslog(
                syslog.LOG_INFO, remove_values(to_text(msg), self.no_log_values).encode("unicode_escape").decode()
            )

    def debug(self, msg: str) -> None:
        if self._debug:
            self.log(f"[debug] {msg}")

    def boolean(self, arg: object) -> bool | None:
        try:
            return None if arg is None else boolean(arg)
        except TypeError as error:
            self.fail_json(msg=str(error))

    def human_to_bytes(self, number: object, isbits: bool = False) -> int:
        return human_to_bytes(number, isbits)

    def jsonify(self, data: object) -> str:
        return json.dumps(remove_values(data, set()))

    def from_json(self, data: str) -> Any:
        return json.loads(data)

    def fail_on_missing_params(self, required_params: list[str] | None = None) -> None:
        missing = [name for name in required_params or [] if not self.params.get(name)]
        if missing:
            self.fail_json(msg="missing required arguments: " + ", ".join(missing))

    def cleanup(self, tmpfile: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.remove(tmpfile)

    def add_cleanup_file(self, path: str) -> None:
        atexit.register(self.cleanup, path)

    def exit_json(self, **kwargs: Any) -> NoReturn:
        self._finish(kwargs, 0)

    def fail_json(self, msg: str, **kwargs: Any) -> NoReturn:
        kwargs.pop("exception", None)
        self._finish({**kwargs, "failed": True, "msg": str(msg) if isinstance(msg, Exception) else msg}, 1)

    def _finish(self, result: dict[str, Any], exit_code: int) -> NoReturn:
        self.add_path_info(result)
        if self._inject_invocation:
            result.setdefault("invocation", {"module_args": self.params})
        notices: dict[str, list[Any]] = {"warnings": self._warnings, "deprecations": self._deprecations}
        for name, own in notices.items():
            passed = result.pop(name, None) or []
            every = [*own, *(passed if isinstance(passed, list) else [passed])]
            result.update({name: every} if every else {})
        flags = {name: result[name] for name in _RESULT_FLAGS if name in result}
        print("\n" + json.dumps({**remove_values(result, self.no_log_values), **flags}))
        sys.exit(exit_code)
