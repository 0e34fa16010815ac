"""Makes the files that errand sent importable, and becomes the fork server."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

SETTINGS: dict[str, Any] = globals()["settings"]
FILES: dict[str, str] = SETTINGS["files"]


class SentFiles:
    """Finds and loads modules among FILES."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        is_package = any(file.startswith(stem + "/") for file in FILES)
        if not is_package and stem + ".py" not in FILES:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, is_package=is_package)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = module.__name__.replace(".", "/") + ("/__init__.py" if hasattr(module, "__path__") else ".py")
        exec(compile(FILES.get(file, ""), file, "exec"), vars(module))


sys.meta_path.insert(0, SentFiles())
importlib.import_module("errand_worker.server").serve(globals()["control"], SETTINGS)
