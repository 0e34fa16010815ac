"""Between text and bytes."""

from __future__ import annotations

from typing import Any


def _handler(errors: str | None) -> str:
    return "surrogateescape" if errors is None or errors.startswith("surrogate_") else errors


def to_text(obj: Any, encoding: str = "utf-8", errors: str | None = None, nonstring: str = "simplerepr") -> Any:
    if isinstance(obj, bytes):
        return obj.decode(encoding, _handler(errors))
    if isinstance(obj, str) or nonstring == "passthru":
        return obj
    if nonstring == "strict":
        raise TypeError(f"a {type(obj).__name__} is neither text nor bytes")
    return "" if nonstring == "empty" else str(obj)


def to_bytes(obj: Any, encoding: str = "utf-8", errors: str | None = None, nonstring: str = "simplerepr") -> Any:
    text = obj if isinstance(obj, bytes) else to_text(obj, nonstring=nonstring)
    if not isinstance(text, str):
        return text
    try:
        return text.encode(encoding, _handler(errors))
    except UnicodeEncodeError:
        if errors in (None, "surrogate_then_replace"):
            return text.encode(encoding, "replace")
        raise


to_native = to_text
