//! `--list-modules`: what content uses, and what each of those needs.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use base::collections::{Catalog, PluginType, without_legacy};
use base::diagnostic::Result;
use bridge::Plugins;
use engine::action::foreign::{self, Packed};
use engine::action::plugin;
use engine::connection::WrittenPlugins;
use engine::playbook::{ContentScan, Files, Playbook, short_name};
use engine::vars::Store;
use jinja::{PluginKind, native_name};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Support {
    Native,
    Program,
    PythonOnHost,
    PythonOnController,
    CoreOnController,
    Unsupported,
    Missing,
}

impl Support {
    fn heading(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Program => "programs that run on the host, without Python",
            Self::PythonOnHost => "need Python on the host",
            Self::PythonOnController => "need Python on the controller",
            Self::CoreOnController => "need ansible-core on the controller",
            Self::Unsupported => "not supported",
            Self::Missing => "missing",
        }
    }
}

/// How it is supported, its kind, its name, and where it is or what to do.
type SupportRow = (Support, PluginType, String, String);

pub fn render(names: &[String], store: &Arc<Store>) -> Result<String> {
    let files = Files::allowing_missing(store.clone());
    let (catalog, mut scan) = (files.catalog(), ContentScan::new(files.clone()));
    let (written, mut named) = (WrittenPlugins::new(store), BTreeSet::new());
    for name in names {
        for play in Playbook::load(name, 0, &files)?.plays.iter() {
            scan.add_play(play);
            named.extend(written.of_play(play));
            named.extend(written.hosts(play).iter().flat_map(|host| written.of_host(play, host)));
        }
    }
    for source in store.inputs.sources.iter().map(Path::new).filter(|source| source.exists()) {
        scan.add_home(if source.is_dir() { source } else { source.parent().unwrap_or(source) });
    }
    let python = Plugins::new(store.inputs.workers.clone());
    let mut rows: BTreeSet<SupportRow> = scan.modules.iter().map(|name| module_row(catalog, name)).collect();
    rows.extend(scan.plugins.iter().map(|(kind, name)| plugin_row(&python, *kind, name)));
    named.extend(store.python_plugins()?);
    rows.extend(named.into_iter().map(|(kind, name)| named_plugin_row(catalog, kind, name)));

    let callbacks = crate::report::callback_plugins(catalog, store.config()).into_iter();
    rows.extend(callbacks.map(|file| named_plugin_row(catalog, PluginType::Callback, file.name)));

    let rows = Vec::from_iter(rows);
    let mut text = String::new();
    for section in rows.chunk_by(|left, right| left.0 == right.0) {
        text += &format!("\n{} ({}):\n", section[0].0.heading(), section.len());
        let width = section.iter().map(|(_, _, name, _)| name.len()).max().unwrap_or(0);
        for (_, kind, name, note) in section {
            text += format!("  {:8} {name:width$}  {note}", kind.noun()).trim_end();
            text.push('\n');
        }
    }
    Ok(text)
}

fn advice(error: &base::diagnostic::Diagnostic) -> String {
    error.advice().map_or_else(|| error.to_string(), String::from)
}

fn module_row(catalog: &Catalog, name: &str) -> SupportRow {
    if let Some(action) = plugin::find(catalog, name) {
        let file = plugin::file(catalog, &action).map(|file| file.display().to_string()).unwrap_or_default();
        return (Support::CoreOnController, PluginType::Action, without_legacy(name).into(), file);
    }
    if !name.contains('.') {
        let full_name = sdk::find(name).map_or_else(|| format!("ansible.builtin.{name}"), |module| module.full_name());
        return (Support::Native, PluginType::Module, full_name, String::new());
    }
    let shown = without_legacy(name).to_owned();
    let (support, note) = match foreign::locate(catalog, name) {
        Err(_) if short_name(name) != name => (Support::Missing, "No module has this name.".into()),
        Err(error) => (Support::Missing, advice(&error)),
        Ok(file) => match Packed::of(catalog, name, &file) {
            Ok(packed) if packed.needs_python() => (Support::PythonOnHost, file.display().to_string()),
            Ok(_) => (Support::Program, file.display().to_string()),
            Err(error) => (Support::Unsupported, error.to_string()),
        },
    };
    (support, PluginType::Module, shown, note)
}

/// For a plugin that a setting or an inventory source names.
fn named_plugin_row(catalog: &Catalog, kind: PluginType, name: String) -> SupportRow {
    let (support, note) = match catalog.find(kind, &name) {
        Ok(Some((_, file))) => (Support::CoreOnController, file.display().to_string()),
        // These are listed only if they are known, so the plugin is one of an ansible-core that is not installed.
        Ok(None)
            if !name.contains('.')
                && [PluginType::Connection, PluginType::Shell, PluginType::Become].contains(&kind) =>
        {
            (Support::CoreOnController, String::new())
        }
        Ok(None) => (Support::Missing, advice(&engine::inventory::not_found(catalog, kind, &name))),
        Err(error) => (Support::Missing, advice(&error)),
    };
    (support, kind, name, note)
}

fn plugin_row(python: &Plugins, kind: PluginKind, name: &str) -> SupportRow {
    use jinja::ExternalPlugins;
    if let Some(full_name) = native_name(kind, name)
        && !python.overrides(kind, name)
    {
        return (Support::Native, kind.into(), full_name, String::new());
    }
    let (support, note) = match python.file(kind, name) {
        Ok(Some(file)) => (Support::PythonOnController, file.display().to_string()),
        Ok(None) => (Support::Missing, format!("No {} has this name.", PluginType::from(kind).noun())),
        Err(error) => (Support::Missing, advice(&error)),
    };
    (support, kind.into(), name.into(), note)
}
