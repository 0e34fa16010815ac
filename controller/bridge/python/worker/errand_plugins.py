"""Loads filters, tests and lookups, and calls them."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

import errand_channel as channel
from errand_lookups import BuiltInLookup, Loader, Templar, Variables, environment

LEGACY = "ansible.legacy."
has_core = False


def serve(setup: dict[str, Any]) -> None:
    global has_core
    has_core = setup["has_core"]
    roots = setup["collection_roots"]
    if has_core:
        loaders = importlib.import_module("ansible.plugins.loader")
        getattr(loaders, "init_plugin_loader", lambda _: None)([os.path.dirname(root) for root in roots])
        hand_built_in_lookups_back(loaders.lookup_loader)
    else:
        sys.modules["ansible_collections"] = ModuleType("ansible_collections")
        sys.modules["ansible_collections"].__path__ = roots
    display = importlib.import_module("ansible.utils.display").Display
    display().verbosity = setup["verbosity"]
    display.warning = lambda _, msg, *rest, **more: channel.tell("warning", msg)
    display.deprecated = lambda _, msg, *rest, **more: channel.tell("deprecation", msg)
    channel.request_handlers.append(handle)
    channel.send("ready")
    channel.await_answer(is_outermost=True)


def handle(request: dict[str, Any]) -> None:
    try:
        search_path = importlib.import_module("ansible.module_utils").__path__
        search_path[:0] = [folder for folder in request["plugin"]["module_utils"] if folder not in search_path]
        channel.send("result", value=channel.encode(perform(request)))
    except (Exception, SystemExit) as error:
        report(error)


def perform(request: dict[str, Any]) -> Any:
    kind, name, file = (request["plugin"][key] for key in ("kind", "name", "file"))
    if request["kind"] == "list":
        return list(functions(kind, package_of(kind, name), file))
    positional, named = channel.decode(request["positional"]), channel.decode(request["named"])
    if kind == "lookup":
        variables = Variables()
        found = lookup(name, file, Templar(variables)).run(positional, variables=variables, **named)
        return [] if found is None else [found] if isinstance(found, (str, bytes, dict)) else found
    function = functions(kind, package_of(kind, name), file)[name.rpartition(".")[2]]
    result = function(*jinja_argument(function), *positional, **named)
    return bool(result) if kind == "test" else result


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


def hand_built_in_lookups_back(loader: Any) -> None:
    get, core = loader.get, os.path.dirname(str(importlib.import_module("ansible.plugins.lookup").__file__))

    def get_or_stand_in(name: str, *rest: Any, **named: Any) -> Any:
        plugin = get(name, *rest, **named)
        is_built_in = os.path.dirname(getattr(plugin, "_original_path", "")) == core
        return BuiltInLookup("ansible.builtin." + name.rpartition(".")[2]) if is_built_in else plugin

    loader.get = get_or_stand_in


def lookup(name: str, file: str, templar: Templar) -> Any:
    if not has_core:
        return load(package_of("lookup", name), file).LookupModule(loader=Loader(), templar=templar)
    # Ansible's loader also gives the plugin the options that its documentation declares.
    loader = importlib.import_module("ansible.plugins.loader").lookup_loader
    if name.startswith(LEGACY):
        loader.add_directory(os.path.dirname(file))
    plugin = loader.get(name[len(LEGACY) :] if name.startswith(LEGACY) else name, loader=Loader(), templar=templar)
    return plugin or load(package_of("lookup", name), file).LookupModule(loader=Loader(), templar=templar)


def report(error: BaseException) -> None:
    names = [ancestor.__name__ for ancestor in type(error).__mro__]
    missing = error.name or "" if isinstance(error, ImportError) else ""
    if isinstance(error, channel.Refused):
        channel.send("refused")
    elif "AnsibleUndefinedVariable" in names or "UndefinedError" in names:
        channel.tell("undefined", str(error))
    elif "AnsibleError" in names:
        channel.tell("error", str(error))
    elif missing.split(".")[0] == "ansible" and not has_core:
        remedy = "errand's stand-in for Ansible lacks it; install ansible-core on the controller."
        channel.tell("error", f"{error}. {remedy}")
    elif missing:
        channel.tell("error", str(error), hint=f"Install it for {sys.executable}.")
    else:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = "" if isinstance(error, SyntaxError) else f" in {frame.filename}, line {frame.lineno}"
        channel.tell("error", str(error) or names[0], hint=f"Python raised {names[0]}{place}.")
