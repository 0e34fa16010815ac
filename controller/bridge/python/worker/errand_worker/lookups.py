"""What a filter, test or lookup sees of the run: variables, templates and files. errand is asked for each."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from errand_worker import channel, setup, values
from errand_worker.values import is_trusted

_REMOVED = object()


def ask(about: str, **names: str) -> Any:
    return channel.ask(about, **{key: values.plain(name) for key, name in names.items()})


def ask_to_render(about: str, text: str, scope: Mapping[str, Any]) -> Any:
    return channel.ask(about, text=text, scope=scope)


def evaluate(expression: str, scope: Mapping[str, Any]) -> Any:
    """For an expression that errand's own code wrote. Data belongs in the scope."""
    return ask_to_render("expression", values.marks.add(expression, True, False), scope)


class Variables(MutableMapping):  # type: ignore[type-arg]
    """A task's variables, rendered. What a plugin sets stays in this object."""

    def __init__(self, own: Mapping[str, Any] | None = None) -> None:
        self.own = dict(own or {})

    def __contains__(self, name: object) -> bool:
        return self.own[str(name)] is not _REMOVED if name in self.own else bool(ask("has_variable", name=str(name)))

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        if name in self.own:
            return self.own[name]
        if name == "vars":
            return Variables()
        return ask("variable", name=name)

    def __setitem__(self, name: str, value: Any) -> None:
        self.own[name] = value

    def __delitem__(self, name: str) -> None:
        self.own[name] = _REMOVED

    def __iter__(self) -> Iterator[str]:
        names = dict.fromkeys([*ask("variable_names"), *self.own])
        return (name for name in names if self.own.get(name) is not _REMOVED)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def copy(self) -> Variables:
        return Variables(self.own)

    def __deepcopy__(self, memo: object) -> Variables:
        return self.copy()

    def resolve(self, name: str) -> Any:
        """As on Jinja's context, which this stands in for."""
        return self.get(name)

    def get_all(self) -> Variables:
        return self

    @property
    def environment(self) -> Any:
        return environment()


class Functions(dict):  # type: ignore[type-arg]
    """Jinja's own filters or tests, and behind them all that the controller has."""

    def __init__(self, own: Mapping[str, Any], kind: str) -> None:
        super().__init__(own)
        self._kind = kind

    def __contains__(self, name: object) -> bool:
        is_name = all(part.isidentifier() for part in str(name).split("."))
        return super().__contains__(name) or (is_name and evaluate(f"'{name}' is {self._kind}", {}))

    def __missing__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        expression = f"errand_input {'|' if self._kind == 'filter' else 'is'} {name}(*errand_rest, **errand_named)"
        return lambda value, *rest, **named: evaluate(
            expression, {"errand_input": value, "errand_rest": list(rest), "errand_named": named}
        )

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default


def environment() -> Any:
    jinja = importlib.import_module("jinja2.nativetypes").NativeEnvironment()
    jinja.filters, jinja.tests = Functions(jinja.filters, "filter"), Functions(jinja.tests, "test")
    return jinja


class BuiltInLookup:
    """For a plugin that calls one of Ansible's own lookups, which would need Ansible's templar."""

    def __init__(self, name: str) -> None:
        self._name = name

    def run(self, terms: list[Any], variables: Mapping[str, Any] | None = None, **options: Any) -> Any:
        call = {"errand_name": self._name, "errand_terms": terms, "errand_options": options}
        scope = {**Templar(variables if variables is not None else {}).own_variables(), **call}
        return evaluate("query(errand_name, *errand_terms, **errand_options)", scope)


class Templar:
    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.available_variables = variables

    @property
    def _available_variables(self) -> Mapping[str, Any]:
        return self.available_variables

    @property
    def environment(self) -> Any:
        return environment()

    def __getattr__(self, name: str) -> Any:
        if setup.lack_of_core or name.startswith("__"):
            raise AttributeError(f"the templar's '{name}' needs ansible-core. {setup.lack_of_core}")
        return getattr(self.of_core(), name)

    def of_core(self) -> Any:
        """ansible-core's own templar over the same variables, for what errand's cannot be asked."""
        variables = self.available_variables
        stored = channel.ask("stored_variables") if isinstance(variables, Variables) else {}
        stored.update(self.own_variables())
        return importlib.import_module("errand_worker.core").templar(stored)

    def own_variables(self) -> dict[str, Any]:
        variables = self.available_variables
        own = variables.own if isinstance(variables, Variables) else variables
        return {name: value for name, value in own.items() if value is not _REMOVED}

    def template(self, variable: Any, **options: Any) -> Any:
        if options.get("overrides") and not setup.lack_of_core:
            return self.of_core().template(variable, **options)
        if isinstance(variable, str):
            return ask_to_render("template", variable, self.own_variables()) if is_trusted(variable) else variable
        if isinstance(variable, dict):
            return {key: self.template(item) for key, item in variable.items()}
        return [self.template(item) for item in variable] if isinstance(variable, list) else variable

    def evaluate_expression(self, expression: str, **_: Any) -> Any:
        if not is_trusted(expression):
            raise ValueError("Encountered untrusted template or expression.")
        return ask_to_render("expression", expression, self.own_variables())

    def is_template(self, data: Any) -> bool:
        return isinstance(data, str) and is_trusted(data) and any(mark in data for mark in ("{{", "{%", "{#"))

    def copy_with_new_env(self, available_variables: Mapping[str, Any] | None = None, **options: Any) -> Any:
        twin = Templar(self.available_variables if available_variables is None else available_variables)
        return twin.of_core().copy_with_new_env(**options) if options and not setup.lack_of_core else twin

    @contextlib.contextmanager
    def set_temporary_context(self, available_variables: Mapping[str, Any] | None = None, **_: Any) -> Iterator[None]:
        before = self.available_variables
        self.available_variables = before if available_variables is None else available_variables
        try:
            yield
        finally:
            self.available_variables = before


class Loader:
    """Reads files through errand, which has the vault's passwords."""

    def __getattr__(self, name: str) -> Any:
        if setup.lack_of_core or name.startswith("__"):
            raise AttributeError(f"the loader's '{name}' needs ansible-core. {setup.lack_of_core}")
        return getattr(importlib.import_module("errand_worker.core").loader(self.get_basedir()), name)

    def get_basedir(self) -> str:
        return str(Variables().get("playbook_dir") or os.getcwd())

    def path_dwim(self, given: str) -> str:
        return os.path.abspath(os.path.join(self.get_basedir(), os.path.expanduser(given)))

    def path_dwim_relative(self, path: str, dirname: str, source: str, is_role: bool = False) -> str:
        source = os.path.expanduser(source)
        folders = [os.path.join(path, dirname), path, self.path_dwim(dirname), self.get_basedir()]
        candidates = [os.path.abspath(os.path.join(folder, source)) for folder in folders]
        return next(filter(os.path.exists, candidates), candidates[-1])

    def path_dwim_relative_stack(self, paths: object, dirname: str, source: str, is_role: bool = False) -> str:
        found = ask("find_file", folder=dirname, name=source)
        if found is None:
            errors = importlib.import_module("ansible.errors")
            raise errors.AnsibleFileNotFound(f"Could not find or access '{source}'")
        return str(found)

    def path_exists(self, path: str) -> bool:
        return os.path.exists(self.path_dwim(path))

    def is_file(self, path: str) -> bool:
        return os.path.isfile(self.path_dwim(path))

    def is_directory(self, path: str) -> bool:
        return os.path.isdir(self.path_dwim(path))

    def _get_file_contents(self, file_name: str) -> tuple[bytes, bool]:
        return ask("read_file", path=self.path_dwim(file_name)), False

    def get_text_file_contents(self, file_name: str, encoding: str | None = None) -> str:
        return self._get_file_contents(file_name)[0].decode(encoding or "utf-8", "surrogateescape")

    def load(self, data: str, **_: Any) -> Any:
        return ask("yaml", text=data)

    def load_from_file(self, file_name: str, **_: Any) -> Any:
        return self.load(self.get_text_file_contents(file_name))
