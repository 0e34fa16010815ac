"""Reads a plugin's source to tell whether all that it can keep lies in its own variables, where `state.py` finds it.

Anything that is not known to be harmless counts against it, which costs only a fork for each task.
"""

from __future__ import annotations

import ast
import importlib.util
import os
import sys
from collections.abc import Iterator

# What only computes or reads, each with all that is below it.
_HARMLESS = """__future__ abc base64 binascii bisect collections contextlib copy dataclasses datetime difflib enum
    fnmatch functools hashlib heapq hmac ipaddress itertools json math operator posixpath re shlex string struct
    textwrap typing unicodedata urllib.parse zlib os.path os.sep os.linesep os.getenv os.environ.get os.getcwd
    os.listdir time.time time.monotonic time.sleep time.strftime time.gmtime time.localtime sys.version_info
    yaml.safe_load yaml.safe_dump jinja2.exceptions jinja2.Undefined jinja2.UndefinedError jinja2.pass_context
    jinja2.pass_environment jinja2.pass_eval_context markupsafe ansible.constants ansible.errors ansible.template
    ansible.plugins.action ansible.plugins.filter ansible.plugins.lookup ansible.plugins.test ansible.utils.display
    ansible.utils.hashing ansible.utils.listify ansible.utils.vars ansible.vars.hostvars ansible.module_utils._text
    ansible.module_utils.common ansible.module_utils.datatag ansible.module_utils.parsing
    ansible.module_utils.six.string_types ansible.module_utils.six.text_type ansible.module_utils.six.iteritems
    """.split()
# Through these, code can reach what its imports do not show.
_LOOPHOLES = {"__builtins__", "__import__", "delattr", "eval", "exec", "globals", "setattr", "vars"}
_HARMLESS_SPECIALS = {"__init__", "__name__"}
_CHANGING_METHODS = {"add", "append", "clear", "extend", "insert", "pop", "register", "remove", "setdefault", "update"}
# What a file may call while it is imported, and still be the same on each import.
_INERT_CALLS = """Display abstractmethod cache classmethod compile dataclass dict frozenset lru_cache namedtuple
    pass_context pass_environment pass_eval_context property set staticmethod tuple""".split()
# They run once in a process, as the top of a file does.
_SETUP_METHODS = {"FilterModule": ("__init__", "filters"), "TestModule": ("__init__", "tests")}
_STANDARD_FOLDER = os.path.join(os.path.dirname(ast.__file__), "")


class _Unknown(Exception):
    """The source does something that is not known to be harmless."""


def modules_of(name: str) -> list[str] | None:
    """An imported plugin and its helpers, if they are harmless."""
    found = [name]
    try:
        for module in found:
            found.extend(helper for helper in _helpers_of(module) if helper not in found)
    except (_Unknown, KeyError, OSError, SyntaxError, ValueError, ImportError):
        return None
    return found


def file_of(module: str) -> str:
    return str(getattr(sys.modules[module], "__dict__", {}).get("__file__") or "")


def is_given(file: str) -> bool:
    """Whether it is part of Python or of ansible-core, which Ansible's first process holds as well."""
    core = os.path.join(os.path.dirname(file_of("ansible")), "")
    is_standard = file.startswith(_STANDARD_FOLDER) and "-packages/" not in file
    return is_standard or (os.path.isabs(core) and file.startswith(core))


def _is_harmless(dotted: str) -> bool:
    return any(dotted == known or dotted.startswith(known + ".") for known in _HARMLESS)


def _helpers_of(module: str) -> list[str]:
    with open(file_of(module), "rb") as source:
        tree = ast.parse(source.read())
    at_import = list(_run_at_import(tree))
    if any(map(_acts, at_import)):
        raise _Unknown
    helpers: list[str] = []
    imported: dict[str, tuple[str, bool]] = {}
    for node in ast.walk(tree):
        for bound, meaning, path in _imports(node, sys.modules[module].__package__):
            is_known = _is_harmless(path) or any(known.startswith(path + ".") for known in _HARMLESS)
            if bound in imported and imported[bound][0] != meaning or (bound == "*" and not _is_harmless(path)):
                raise _Unknown
            imported[bound] = meaning, is_known
            if not is_known:
                # One that is imported later is read anew in each task.
                helpers += _own_modules(path if node in at_import else "")
    _check_uses(tree, imported)
    return helpers


def _imports(node: ast.AST, package: str | None) -> Iterator[tuple[str, str, str]]:
    """Each name that a statement binds, what that stands for, and what is imported for it."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield alias.asname or top, alias.name if alias.asname else top, alias.name
    elif isinstance(node, ast.ImportFrom):
        base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        for alias in node.names:
            yield alias.asname or alias.name, f"{base}.{alias.name}", f"{base}.{alias.name}"


def _own_modules(path: str) -> list[str]:
    """The files that importing this has run. Its last part may be a name within a module."""
    parts = path.split(".")
    names = [name for end in range(1, len(parts) + 1) if (name := ".".join(parts[:end])) in sys.modules]
    own = [name for name in names if os.path.isfile(file_of(name)) and not is_given(file_of(name))]
    if len(names) < len(parts) - 1 or not own or own[-1] != names[-1]:
        raise _Unknown
    return own


def _run_at_import(node: ast.AST, setup: tuple[str, ...] = ()) -> Iterator[ast.AST]:
    yield node
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Lambda) or (isinstance(node, ast.FunctionDef) and node.name not in setup):
        children = [node.args, *getattr(node, "decorator_list", [])]
    for child in children:
        yield from _run_at_import(child, _SETUP_METHODS.get(node.name, ()) if isinstance(node, ast.ClassDef) else ())


def _acts(node: ast.AST) -> bool:
    """Whether it could give something else next time, such as a file's newer content, or hide state in a value."""
    called = [node.func] if isinstance(node, ast.Call) else []
    called += [it for it in getattr(node, "decorator_list", []) if not isinstance(it, ast.Call)]
    names = [getattr(function, "id", getattr(function, "attr", "")) for function in called]
    return isinstance(node, ast.GeneratorExp) or any(name not in _INERT_CALLS for name in names)


def _dotted(node: ast.AST) -> list[str]:
    """`a.b[1].c` as a, b and c. It begins with an empty name if it starts from anything but a variable."""
    if isinstance(node, ast.Attribute):
        return [*_dotted(node.value), node.attr]
    if isinstance(node, ast.Subscript):
        return _dotted(node.value)
    return [node.id if isinstance(node, ast.Name) else ""]


def _check_uses(tree: ast.AST, imported: dict[str, tuple[str, bool]]) -> None:
    inner = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for node in ast.walk(tree):
        if not isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)):
            continue
        root, *rest = _dotted(node)
        meaning, is_foreign = imported.get(root, ("", False))
        is_stored, last = not isinstance(node.ctx, ast.Load), (rest or [""])[-1]
        if root in _LOOPHOLES or (last.endswith("__") and last not in _HARMLESS_SPECIALS):
            raise _Unknown
        # Only the plugin's object and its task are sure to be made for each call.
        if is_stored and isinstance(node, ast.Attribute) and [root, *rest[:-1]] not in (["self"], ["self", "_task"]):
            raise _Unknown
        if is_foreign and id(node) not in inner:
            changes = is_stored or (last in _CHANGING_METHODS and meaning != "operator")
            if changes or not _is_harmless(".".join([meaning, *rest])):
                raise _Unknown
