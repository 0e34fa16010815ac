"""Runs an inventory plugin on one source."""

from __future__ import annotations

import codecs
import traceback
from typing import Any

from ansible.errors import AnsibleError, AnsibleParserError
from ansible.plugins.loader import inventory_loader
from ansible.utils.vars import load_extra_vars

from errand_worker import core, mirror, values

# The plugin that accepted the source. It may have noted something about it.
_accepting: Any = None


def accepts(plugin: str, source: str) -> bool:
    global _accepting
    _accepting = inventory_loader.get(plugin)
    if _accepting is None:
        raise AnsibleError(f"ansible-core could not load the inventory plugin '{plugin}'.")
    return bool(_accepting.verify_file(source))


def parse(
    source: str,
    earlier_sources: list[str],
    inventory: dict[str, Any],
    extra_vars: dict[str, Any],
    uses_cache: bool,
    may_decline: bool,
) -> dict[str, Any]:
    data = mirror.build(inventory)
    data.current_source, data.processed_sources = source, earlier_sources
    changes = mirror.Changes(data)
    size = len(data.hosts), len(data.groups)
    # ansible-core would read the files of -e again, and one may be a pipe.
    load_extra_vars.extra_vars = extra_vars
    try:
        _accepting.parse(core.version.inventory_for(_accepting, data, source), _loader(), source, uses_cache)
    except Exception as error:
        # A plugin without a verify_file of its own is offered every file, and finds out only now that it is another's.
        functions = [frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)]
        is_foreign = "_read_config_data" in functions
        is_untouched = size == (len(data.hosts), len(data.groups))
        if may_decline and is_untouched and (is_foreign or isinstance(error, AnsibleParserError)):
            return {"declined": {"reason": values.plain(error), "is_foreign": is_foreign}}
        raise
    if getattr(_accepting, "_cache", None) is not None and hasattr(_accepting, "update_cache_if_changed"):
        _accepting.update_cache_if_changed()
    return {"read": changes.listing(source)}


def _loader() -> Any:
    """errand reads a file that was saved as UTF-16, so the plugin that the file names has to."""
    loader = core.loader()
    read = loader._get_file_contents

    def read_as_utf8(name: str) -> tuple[bytes, bool]:
        content, may_show = read(name)
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return content.decode("utf-16").encode() if is_utf16 else content, may_show

    loader._get_file_contents = read_as_utf8
    return loader
