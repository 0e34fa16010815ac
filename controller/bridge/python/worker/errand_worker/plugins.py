"""Loads filters, tests and lookups, and calls them."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import importlib.util
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from errand_worker import purity, setup, state
from errand_worker.lookups import BuiltInLookup, Loader, Templar, Variables, environment

LEGACY = "ansible.legacy."
# Every ansible-core brings these, so a plugin has no working way around them.
_RELIED_ON = ("jinja2", "yaml", "ansible.module_utils.common.arg_spec", "ansible.module_utils.common.validation")


def list_functions(kind: str, name: str, file: str) -> list[str]:
    """The names of the filters or tests that a file defines."""
    with state.loading(file):
        found = functions(kind, package_of(kind, name), file)
    with state.watching(load(package_of(kind, name), file).__name__):
        return list(found)


def try_on_stand_in(kind: str, name: str, file: str) -> None:
    """Also fails if the plugin has caught the error of an import that it cannot do without."""
    load(package_of(kind, name), file)
    for missed in setup.missed_imports:
        if missed in _RELIED_ON:
            raise ImportError(f"No module named {missed!r}", name=missed)


def call(kind: str, name: str, file: str, positional: list[Any], named: dict[str, Any]) -> Any:
    if kind == "lookup":
        variables = Variables()
        with state.loading(file):
            plugin = lookup(name, file, Templar(variables))
        with state.watching(state.module_of(plugin)):
            found = plugin.run(positional, variables=variables, **named)
            return [] if found is None else [found] if isinstance(found, (str, bytes, dict)) else _listed(found)
    package = package_of(kind, name)
    with state.loading(file):
        function = functions(kind, package, file)[name.rpartition(".")[2]]
    with state.watching(load(package, file).__name__, function):
        result = _listed(function(*jinja_argument(function), *positional, **named))
    return bool(result) if kind == "test" else result


list_functions.watches_state = call.watches_state = True  # type: ignore[attr-defined]


def _listed(result: Any) -> Any:
    """A generator does its work when it is read, and that has to be watched too."""
    return list(result) if isinstance(result, Iterator) else result


def preload(kind: str, name: str, file: str) -> None:
    """In the fork server. Ansible imports such a plugin and its libraries anew for each task, so they are left out."""
    if kind == "lookup" and not setup.lack_of_core:
        lookup_loader()
    with open(file, "rb") as source:
        nodes = list(ast.walk(ast.parse(source.read())))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    for module in modules:
        with contextlib.suppress(Exception):
            _import_if_given(module)


def _import_if_given(module: str) -> None:
    """Step by step, since looking for a module imports its package."""
    for name in itertools.accumulate(module.split("."), "{}.{}".format):
        spec = importlib.util.find_spec(name)
        if not (spec and purity.is_given(spec.origin or "")):
            return
        importlib.import_module(name)


def package_of(kind: str, full_name: str) -> str | None:
    namespace, collection, *folders, _ = full_name.split(".")
    package = ["ansible_collections", namespace, collection, "plugins", kind, *folders]
    return None if full_name.startswith(LEGACY) else ".".join(package)


@functools.lru_cache(maxsize=None)
def load(package: str | None, file: str) -> ModuleType:
    stem = os.path.splitext(os.path.basename(file))[0]
    if package:
        return importlib.import_module(f"{package}.{stem}")
    spec = importlib.util.spec_from_file_location(f"errand_local_{len(sys.modules)}_{stem}", file)
    if spec is None or spec.loader is None:
        raise ImportError(f"{file} is not Python source")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.lru_cache(maxsize=None)
def functions(kind: str, package: str | None, file: str) -> dict[str, Callable[..., Any]]:
    holder = getattr(load(package, file), f"{kind.title()}Module", None)
    return dict(getattr(holder(), f"{kind}s")()) if holder else {}


def jinja_argument(function: Callable[..., Any]) -> list[Any]:
    """What Jinja passes first to a function that is decorated with pass_context or its kin."""
    wanted = getattr(getattr(function, "jinja_pass_arg", None), "name", None)
    if wanted is None:
        return []
    if wanted == "context":
        return [Variables()]
    jinja = environment()
    return [jinja if wanted == "environment" else importlib.import_module("jinja2.nodes").EvalContext(jinja)]


@functools.lru_cache(maxsize=None)
def lookup_loader() -> Any:
    """Ansible's loader. A plugin with errand's templar that asks it for a built-in lookup gets errand's."""
    loader = importlib.import_module("ansible.plugins.loader").lookup_loader
    get, core = loader.get, os.path.dirname(str(importlib.import_module("ansible.plugins.lookup").__file__))

    def get_or_stand_in(name: str, *rest: Any, **named: Any) -> Any:
        plugin = get(name, *rest, **named)
        is_built_in = os.path.dirname(getattr(plugin, "_original_path", "")) == core
        if is_built_in and isinstance(named.get("templar"), (Templar, type(None))) and not named.get("class_only"):
            return BuiltInLookup("ansible.builtin." + name.rpartition(".")[2])
        return plugin

    loader.get = get_or_stand_in
    return loader


def lookup(name: str, file: str, templar: Templar) -> Any:
    if setup.lack_of_core:
        return load(package_of("lookup", name), file).LookupModule(loader=Loader(), templar=templar)
    # Ansible's loader also gives the plugin the options that its documentation declares.
    loader = lookup_loader()
    if name.startswith(LEGACY):
        loader.add_directory(os.path.dirname(file))
    plugin = loader.get(name[len(LEGACY) :] if name.startswith(LEGACY) else name, loader=Loader(), templar=templar)
    return plugin or load(package_of("lookup", name), file).LookupModule(loader=Loader(), templar=templar)
