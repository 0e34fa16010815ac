"""The words that count as true and false."""

from __future__ import annotations

BOOLEANS_TRUE = frozenset([True, *"y yes on 1 true t".split()])
BOOLEANS_FALSE = frozenset([False, *"n no off 0 false f".split()])
BOOLEANS = BOOLEANS_TRUE | BOOLEANS_FALSE


def boolean(value: object, strict: bool = True) -> bool:
    word = value.strip().lower() if isinstance(value, str) else value
    is_known = isinstance(word, (str, int, float)) and word in BOOLEANS
    if strict and not is_known:
        raise TypeError(f"The value {value!r} is not a valid boolean.")
    return is_known and word in BOOLEANS_TRUE
