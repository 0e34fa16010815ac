"""Puts the program into the wheel: the one that ERRAND_WHEEL_BINARY names, or else one that it builds."""

from __future__ import annotations

import os
import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# A static program needs no C library, so it suits each of these.
TAGS = {
    "linux-x86_64": "manylinux_2_17_x86_64.manylinux2014_x86_64.musllinux_1_1_x86_64",
    "linux-aarch64": "manylinux_2_17_aarch64.manylinux2014_aarch64.musllinux_1_1_aarch64",
    "macos-x86_64": "macosx_10_13_x86_64",
    "macos-aarch64": "macosx_11_0_arm64",
}


def this_platform() -> str:
    system = "macos" if platform.system() == "Darwin" else platform.system().lower()
    return f"{system}-{platform.machine().replace('arm64', 'aarch64')}"


class ProgramHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root, wanted = Path(self.root), os.environ.get("ERRAND_WHEEL_PLATFORM") or this_platform()
        self.scratch = tempfile.TemporaryDirectory()
        binary = os.environ.get("ERRAND_WHEEL_BINARY")
        if not binary:
            binary = f"{self.scratch.name}/errand"
            subprocess.run([root / "scripts/build-controller", wanted, binary], check=True)
        licenses = Path(self.scratch.name, "THIRD-PARTY-LICENSES")
        licenses.write_bytes(subprocess.check_output([root / "scripts/list-licenses"]))
        build_data.update(pure_python=False, tag=f"py3-none-{TAGS.get(wanted, wanted.replace('-', '_'))}")
        build_data["shared_scripts"][binary] = "errand"
        build_data["extra_metadata"][str(licenses)] = licenses.name
        # The modules build only in the source tree.
        for example in (root / "examples").rglob("*"):
            if example.is_file() and root / "examples/modules" not in example.parents:
                build_data["shared_data"][str(example)] = f"share/errand/{example.relative_to(root)}"
