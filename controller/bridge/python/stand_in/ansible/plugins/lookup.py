"""The base of a lookup plugin."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from ansible.errors import AnsibleFileNotFound, AnsibleOptionsError
from ansible.module_utils._errand.conversions import CONVERTERS
from ansible.utils.display import Display

_TYPE_NAMES = {"boolean": "bool", "integer": "int", "string": "str", "dictionary": "dict"}


class LookupBase:
    def __init__(self, loader: Any = None, templar: Any = None, **_: object) -> None:
        self._loader = loader
        self._templar = templar
        self._display = Display()
        self._options: dict[str, Any] | None = None

    def get_basedir(self, variables: Mapping[str, Any]) -> str:
        return str(variables.get("role_path") or self._loader.get_basedir())

    def find_file_in_search_path(
        self, myvars: Mapping[str, Any], subdir: str, needle: str, ignore_missing: bool = False
    ) -> str | None:
        try:
            return str(self._loader.path_dwim_relative_stack(None, subdir, needle))
        except AnsibleFileNotFound:
            return None

    @staticmethod
    def _flatten(terms: Iterable[Any]) -> list[Any]:
        return [item for term in terms for item in (term if isinstance(term, (list, tuple)) else [term])]

    def _declared_options(self) -> dict[str, dict[str, Any]]:
        text = getattr(sys.modules[type(self).__module__], "DOCUMENTATION", "")
        declared = (self._loader.load(text) or {}).get("options") or {}
        return {name: option for name, option in declared.items() if not name.startswith("_")}

    def set_options(
        self,
        task_keys: object = None,
        var_options: Mapping[str, Any] | None = None,
        direct: Mapping[str, Any] | None = None,
    ) -> None:
        self._options = {}
        for name, option in self._declared_options().items():
            value = _first_given(name, option, {} if var_options is None else var_options, direct or {})
            if value is None and option.get("required"):
                raise AnsibleOptionsError(f"Required config '{name}' not provided for this lookup plugin.")
            convert = CONVERTERS.get(_TYPE_NAMES.get(option.get("type", ""), option.get("type", "")))
            try:
                value = convert(value) if convert and value is not None else value
            except (TypeError, ValueError) as error:
                raise AnsibleOptionsError(f"Invalid value for the option '{name}': {error}") from error
            if value is not None and not isinstance(value, list) and value not in option.get("choices", [value]):
                raise AnsibleOptionsError(f"Invalid value {value!r} for the option '{name}'.")
            self._options[name] = value

    def get_options(self, hostvars: Mapping[str, Any] | None = None) -> dict[str, Any]:
        if self._options is None:
            self.set_options(var_options=hostvars)
        return self._options if self._options is not None else {}

    def get_option(self, option: str, hostvars: Mapping[str, Any] | None = None) -> Any:
        return self.get_options(hostvars)[option]

    def set_option(self, option: str, value: Any) -> None:
        self.get_options()[option] = value

    def has_option(self, option: str) -> bool:
        return option in self.get_options()


def _first_given(name: str, option: dict[str, Any], variables: Mapping[str, Any], direct: Mapping[str, Any]) -> Any:
    """From the call, a variable, the environment, ansible.cfg or the default. In each, a later name wins."""
    sources: list[tuple[Mapping[str, Any], list[str]]] = [
        (direct, [*option.get("aliases", []), name]),
        (variables, [entry["name"] for entry in option.get("vars", [])]),
        (os.environ, [entry["name"] for entry in option.get("env", [])]),
    ]
    for source, names in sources:
        for candidate in reversed(names):
            if candidate in source:
                return source[candidate]
    if option.get("ini") and variables.get("ansible_config_file"):
        import configparser

        settings = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";",))
        settings.read(variables["ansible_config_file"])
        for entry in reversed(option["ini"]):
            if settings.has_option(entry["section"], entry["key"]):
                return settings.get(entry["section"], entry["key"])
    return option.get("default")
