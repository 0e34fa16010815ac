"""The few names from six that modules written for Python 2 still import."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

PY2 = False
PY3 = True
string_types = (str,)
integer_types = (int,)
text_type = str
binary_type = bytes


def iteritems(mapping: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    return iter(mapping.items())


def iterkeys(mapping: Mapping[Any, Any]) -> Iterator[Any]:
    return iter(mapping)


def itervalues(mapping: Mapping[Any, Any]) -> Iterator[Any]:
    return iter(mapping.values())


class _Moved(ModuleType):
    """A module whose names are those of others, which are imported only when one is asked for."""

    def __init__(self, name: str, places: Mapping[str, str], homes: tuple[str, ...] = ()) -> None:
        super().__init__(f"{__name__}.{name}")
        self.__path__ = []
        self._places, self._homes = places, homes
        sys.modules[self.__name__] = self

    def __getattr__(self, name: str) -> Any:
        if f"{self.__name__}.{name}" in sys.modules:
            return sys.modules[f"{self.__name__}.{name}"]
        if name in self._places:
            module, _, attribute = self._places[name].partition(":")
            found = importlib.import_module(module)
            return getattr(found, attribute) if attribute else found
        for home in () if name.startswith("__") else self._homes:
            if hasattr(importlib.import_module(home), name):
                return getattr(sys.modules[home], name)
        raise AttributeError(f"module '{self.__name__}' has no attribute '{name}'")


moves = _Moved(
    "moves",
    {
        "StringIO": "io:StringIO",
        "builtins": "builtins",
        "cPickle": "pickle",
        "configparser": "configparser",
        "http_client": "http.client",
        "http_cookiejar": "http.cookiejar",
        "queue": "queue",
        "reduce": "functools:reduce",
        "shlex_quote": "shlex:quote",
        "urllib_parse": "urllib.parse",
        "xmlrpc_client": "xmlrpc.client",
        "xrange": "builtins:range",
        "zip_longest": "itertools:zip_longest",
    },
    ("builtins",),
)
_Moved("moves.urllib", {})
for _part in ("error", "parse", "request"):
    _Moved(f"moves.urllib.{_part}", {}, (f"urllib.{_part}",))
