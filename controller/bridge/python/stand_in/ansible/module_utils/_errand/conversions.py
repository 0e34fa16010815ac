"""The types of an argument_spec. Each converter raises TypeError or ValueError for what it cannot take."""

from __future__ import annotations

import ast
import decimal
import json
import os
import re
import shlex
from collections.abc import Callable
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean


def _refuse(value: Any, wanted: str) -> TypeError:
    return TypeError(f"{value!r} cannot be converted to {wanted}")


def _to_int(value: Any) -> int:
    if isinstance(value, int):
        return value
    try:
        number = decimal.Decimal(value)
        if number == int(number):
            return int(number)
    except (ArithmeticError, TypeError, ValueError):
        pass
    raise _refuse(value, "an int")


def _to_list(value: Any) -> list[Any]:
    if isinstance(value, (str, int, float)):
        return str(value).split(",")
    if isinstance(value, (list, tuple)):
        return list(value)
    raise _refuse(value, "a list")


def _to_dict(value: Any) -> dict[Any, Any]:
    if isinstance(value, str) and value.startswith("{"):
        try:
            value = json.loads(value)
        except ValueError:
            try:
                value = ast.literal_eval(value)
            except SyntaxError:
                raise _refuse(value, "a dict") from None
    elif isinstance(value, str) and "=" in value:
        words = shlex.shlex(value, posix=True)
        words.whitespace, words.whitespace_split, words.commenters = ", ", True, ""
        value = dict(word.split("=", 1) for word in words)
    if not isinstance(value, dict):
        raise _refuse(value, "a dict")
    return value


def _to_json(value: Any) -> str:
    if not isinstance(value, (str, list, dict)):
        raise _refuse(value, "a json string")
    return value.strip() if isinstance(value, str) else json.dumps(value)


def human_to_bytes(number: Any, isbits: bool = False) -> int:
    unit = "(?:b|bits?)" if isbits else "(?:B|[bB]ytes?)"
    found = re.fullmatch(rf"\s*(\d*\.?\d+)\s*([KMGTPEZYkmgtpezy]?){unit}?\s*", str(number))
    if not found:
        raise _refuse(number, "a size")
    return round(float(found[1]) * (1 << 10 * " KMGTPEZY".index(found[2].upper() or " ")))


CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "str": lambda value: "" if value is None else str(value),
    "bool": boolean,
    "int": _to_int,
    "float": float,
    "list": _to_list,
    "dict": _to_dict,
    "path": lambda value: os.path.expanduser(os.path.expandvars(str(value))),
    "raw": lambda value: value,
    "json": _to_json,
    "jsonarg": _to_json,
    "bytes": human_to_bytes,
    "bits": lambda value: human_to_bytes(value, isbits=True),
}
