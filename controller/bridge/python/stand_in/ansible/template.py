"""Lets a plugin vouch for text, so that its templar will render it."""

from __future__ import annotations


class _Trusted(str):
    is_trusted = True


def trust_as_template(value: str) -> str:
    return _Trusted(value)


def is_trusted_as_template(value: object) -> bool:
    return isinstance(value, _Trusted)
