"""The private interfaces of ansible-core 2.19. The files of later releases take from this one what has not changed."""

from __future__ import annotations

from typing import Any

from ansible._internal._datatag._tags import SourceWasEncrypted, TrustedAsTemplate, VaultedValue
from ansible._internal._templating import _jinja_common, _lazy_containers, _transform, _utils
from ansible.module_utils._internal._datatag import AnsibleTagHelper
from ansible.parsing.vault import EncryptedString, VaultHelper

from errand_worker import channel, values
from errand_worker.lazy import HostVars, LazyDict, LazyList, Pending


class Tags(values.Marks):
    """A string's marks as ansible-core's tags."""

    omit = _utils.Omit

    def add(self, text: str, trusted: bool, vaulted: bool) -> str:
        tags = [TrustedAsTemplate()] * trusted + [SourceWasEncrypted()] * vaulted
        return AnsibleTagHelper.tag(text, tags)  # type: ignore[no-any-return]

    def of(self, text: str) -> tuple[bool, bool]:
        if type(text) is str:
            return False, False
        tags = AnsibleTagHelper.tag_types(text)
        return TrustedAsTemplate in tags, SourceWasEncrypted in tags or VaultedValue in tags

    def encrypted(self, ciphertext: str) -> Any:
        return EncryptedString(ciphertext=ciphertext)

    def encode_special(self, value: Any) -> Any:
        if isinstance(value, EncryptedString):
            return {
                values.KIND: "encrypted",
                "content": values.plain(VaultHelper.get_ciphertext(value, with_tags=False)),
            }
        if isinstance(value, _jinja_common.Marker):
            value.trip()
        return super().encode_special(value)


def teach_templates_lazy_containers() -> None:
    """The template engine goes by exact types. It gets errand's containers as plain ones, and fetches what it reads."""
    dispatch = _lazy_containers._AnsibleLazyTemplateMixin._dispatch_types
    for own, plain in ((LazyDict, dict), (HostVars, dict), (LazyList, list)):
        dispatch[own] = _Unfetched(dispatch[plain])
    _transform._type_transform_mapping[Pending] = _fetch_for_template


class _Unfetched:
    def __init__(self, of_plain: Any) -> None:
        self._of_plain, self._instance_factory = of_plain, of_plain._instance_factory

    def _lazy_values(self, container: Any, options: Any) -> Any:
        return self._of_plain._lazy_values(container.unfetched(), options)


def _fetch_for_template(part: Pending) -> Any:
    try:
        return part.fetch()
    except channel.Refused as refusal:
        if not refusal.is_undefined:
            raise
        return _jinja_common.UndefinedMarker(hint=str(refusal), _no_template_source=True)


def inventory_for(plugin: Any, inventory: Any, source: str) -> Any:
    """The inventory as a plugin gets it, which trusts what that plugin sets only if ansible-core would."""
    from ansible._internal._datatag._tags import Origin
    from ansible.inventory.manager import _InventoryDataWrapper

    origin = Origin(path=source) if source.startswith("/") else Origin(description=source)
    return _InventoryDataWrapper(inventory, target_plugin=plugin, origin=origin)
