"""Sets the user's ansible-core up to run plugins for errand, and makes what every kind of plugin is given."""

from __future__ import annotations

import importlib
import os
from typing import Any

import yaml
from ansible import context
from ansible.parsing import vault
from ansible.parsing.dataloader import DataLoader
from ansible.plugins import loader as plugin_loaders
from ansible.release import __version__
from ansible.template import Templar
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.utils.context_objects import CLIArgs
from ansible.vars import hostvars

from errand_worker import channel, state, values
from errand_worker.lazy import HostVars, HostVarsVars, LazyDict, LazyList

# The private interfaces of the installed release.
version: Any = importlib.import_module("errand_worker.v" + "_".join(__version__.split(".")[:2]))

# Stands for the run's vault passwords, which stay in errand.
_SECRETS = [("errand", vault.VaultSecret(b"held by errand"))]
_homes: set[str] = set()


def start(settings: dict[str, Any]) -> None:
    values.marks = version.Tags()
    context.CLIARGS = CLIArgs(settings["command_line"])
    plugin_loaders.init_plugin_loader([os.path.dirname(root) for root in settings["places"]["collection_roots"]])
    _decrypt_through_errand()
    _report_loaded_secrets()
    version.teach_templates_lazy_containers()
    _teach_yaml_marked_values()
    _report_loaded_plugins()
    hostvars.HostVars.register(HostVars)
    hostvars.HostVarsVars.register(HostVarsVars)


def add_places(places: dict[str, list[str]]) -> None:
    if AnsibleCollectionConfig.playbook_paths != [os.path.join(it, "collections") for it in places["playbooks"]]:
        AnsibleCollectionConfig.playbook_paths = places["playbooks"]
    for home in places["homes"]:
        if home not in _homes and os.path.isdir(home):
            _homes.add(home)
            plugin_loaders.add_all_plugin_dirs(home)
    for folder in places["modules"]:
        plugin_loaders.module_loader.add_directory(folder)


def loader(playbook_folder: str | None = None) -> Any:
    made = DataLoader()
    made.set_vault_secrets(_SECRETS)
    made.set_basedir(playbook_folder or os.getcwd())
    return made


def templar(variables: dict[str, Any], data_loader: Any = None) -> Any:
    """It renders only text that has the mark of trust."""
    return Templar(loader=data_loader or loader(), variables=variables)


def _decrypt_through_errand() -> None:
    """errand then knows the plain text, and hides it in output."""
    decrypt = vault.VaultLib.decrypt_and_get_vault_id

    def decrypt_or_ask(self: Any, ciphertext: Any, *rest: Any, **named: Any) -> Any:
        if self.secrets != _SECRETS:
            return decrypt(self, ciphertext, *rest, **named)
        text = ciphertext.decode("utf-8", "replace") if isinstance(ciphertext, bytes) else ciphertext
        try:
            return channel.ask("decrypt", ciphertext=values.plain(text)), *_SECRETS[0]
        except channel.Refused as refusal:
            raise vault.AnsibleVaultError(str(refusal)) from None

    vault.VaultLib.decrypt_and_get_vault_id = decrypt_or_ask
    vault.VaultSecretsContext.initialize(vault.VaultSecretsContext(_SECRETS))


def _report_loaded_secrets() -> None:
    """ansible-core marks the text of an encrypted file, and not the values that it loads from that."""
    load = DataLoader.load

    def load_and_report(
        self: Any, data: Any, file_name: Any = None, show_content: bool = True, *rest: Any, **more: Any
    ) -> Any:
        loaded = load(self, data, file_name, show_content, *rest, **more)
        if show_content and not (isinstance(data, str) and values.marks.of(data)[1]):
            return loaded
        channel.ask("secret", value=loaded)
        return values.as_secret(loaded)

    DataLoader.load = load_and_report


def _report_loaded_plugins() -> None:
    update = plugin_loaders.PluginLoader._update_object

    def update_and_report(self: Any, **named: Any) -> Any:
        if self is not plugin_loaders.fragment_loader:
            state.note_loaded(named["path"])
        return update(self, **named)

    plugin_loaders.PluginLoader._update_object = update_and_report


def _teach_yaml_marked_values() -> None:
    """PyYAML goes by exact types, and would refuse a string with marks or a lazy container."""
    # Ansible's own dumper copies these tables when it is imported, and has rules of its own.
    importlib.import_module("ansible.parsing.yaml.dumper")
    marked = type(values.marks.add("text", True, False))
    for representer in (yaml.representer.SafeRepresenter, yaml.representer.Representer):
        representer.add_representer(marked, lambda dumper, text: dumper.represent_str(values.plain(text)))
        representer.add_representer(LazyList, representer.represent_list)
        for mapping in (LazyDict, HostVars, HostVarsVars):
            representer.add_representer(mapping, representer.represent_dict)
