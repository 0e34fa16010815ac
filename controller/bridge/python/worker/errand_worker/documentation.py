"""Reads the documentation that a plugin or fragment computes, and that errand therefore cannot find in its text."""

from __future__ import annotations

import sys

from ansible.plugins import loader

from errand_worker import values


def of_fragment(name: str, constant: str) -> str | None:
    text = getattr(loader.fragment_loader.get(name), constant, None)
    return None if text is None else values.plain(text)


def of_plugin(kind: str, name: str) -> str | None:
    plugin = getattr(loader, f"{kind}_loader").get(name, class_only=True)
    text = plugin and getattr(sys.modules[plugin.__module__], "DOCUMENTATION", None)
    return None if text is None else values.plain(text)
