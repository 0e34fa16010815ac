//! Which module a name means.

use module_runner::Feature;

use super::Inherited;
use super::keywords::Names;
use crate::collections::{BUILTIN, Catalog, Kind, LEGACY, split_name, without_legacy};
use crate::diagnostic::{Diagnostic, Result, warn};
use crate::value::Value;

/// Most of their work is on the controller, so a file in `library/` cannot take their place.
#[rustfmt::skip]
const IRREPLACEABLE: Names = &[
    "assemble", "async_status", "copy", "fetch", "package", "raw", "reboot", "script", "service", "shell",
    "synchronize", "template", "unarchive", "wait_for_connection",
];

pub fn short_name(name: &str) -> &str {
    name.strip_prefix("ansible.builtin.").or_else(|| name.strip_prefix("ansible.legacy.")).unwrap_or(name)
}

fn built_in_names() -> impl Iterator<Item = &'static str> {
    module_runner::all().chain(module_runner::controller_only::ALL.iter().copied()).map(|module| module.name)
}

/// The short name of the module that errand has under this name.
pub(super) fn built_in(name: &str) -> Option<&'static str> {
    built_in_module(name).map(|module| module.name)
}

pub fn built_in_module(name: &str) -> Option<&'static module_runner::Module> {
    let on_controller = || module_runner::controller_only::ALL.iter().copied().find(|it| it.name == short_name(name));
    module_runner::find(name).or_else(on_controller)
}

/// The full name of the user's own module or action plugin that this name means.
pub fn local_module(catalog: &Catalog, name: &str) -> Option<String> {
    let short = Some(without_legacy(name)).filter(|short| !short.contains('.'))?;
    let full_name = || Some(format!("{LEGACY}.{short}"));
    if catalog.local_plugins(Kind::Action).contains_key(short) {
        return full_name();
    }
    let file = catalog.local_plugins(Kind::Module).get(short)?.clone();
    if IRREPLACEABLE.contains(&short) || (built_in(short).is_some() && module_runner::find(short).is_none()) {
        warn(
            Diagnostic::new(format!("{} is not used: errand's own '{short}' cannot be replaced.", file.display()))
                .hint("Give the module another name."),
        );
        return None;
    }
    full_name()
}

/// The short name of a module that errand has, and the full name of any other.
///
/// The module of a collection that is not installed is accepted, so that a branch for another system does not stop a play.
pub fn resolve(written: &Value, inherited: &Inherited) -> Result<String> {
    let name = written.to_string();
    let unknown = || match short_name(&name) {
        "include" => {
            Diagnostic::new("The 'include' action has been removed.").hint("Use include_tasks or import_tasks.")
        }
        short => {
            let local = inherited.catalog.local_plugins(Kind::Module);
            Diagnostic::parse(format!("couldn't resolve module/action '{name}'."))
                .suggest(short, built_in_names().map(String::from).chain(local.keys().cloned()))
                .hint("Check its spelling, and give a collection's module its full name. Your own go in library/.")
        }
    };
    match search(&name, inherited).and_then(|found| found.ok_or_else(unknown)) {
        Err(_) if inherited.is_survey => Ok(format!("{LEGACY}.{name}")),
        Err(error) => Err(error.at(written.origin())),
        Ok(found) => Ok(installed_original(&inherited.catalog, &found).unwrap_or(found)),
    }
}

/// The full name of the collection's module, if it is installed and the native one only stands in for it.
pub(super) fn installed_original(catalog: &Catalog, name: &str) -> Option<String> {
    let stand_in = module_runner::all().find(|module| module.name == name && module.has(Feature::StandIn))?;
    Some(stand_in.full_name()).filter(|full_name| catalog.file(Kind::Module, full_name).is_some())
}

fn search(name: &str, inherited: &Inherited) -> Result<Option<String>> {
    let (catalog, native) = (&*inherited.catalog, built_in(name));
    let is_ordinary = |collection: &&String| ![BUILTIN, LEGACY].contains(&collection.as_str());
    let mut absent = None;
    for collection in inherited.collections.iter().filter(is_ordinary).filter(|_| !name.contains('.')) {
        let full_name = format!("{collection}.{name}");
        if built_in(&full_name).is_some() {
            break;
        }
        // A name that errand has is not worth starting Python for, to ask where its packages are.
        let found =
            if native.is_some() { catalog.configured_collection(collection) } else { catalog.collection(collection) };
        match found {
            Some(found) if found.knows(Kind::Module, name)? || found.knows(Kind::Action, name)? => {
                return in_collection(catalog, &full_name);
            }
            Some(_) => {}
            None => absent = absent.or(Some(full_name)),
        }
    }
    if let Some(found) = local_module(catalog, name).or(native.map(String::from)) {
        return Ok(Some(found));
    }
    match short_name(name) {
        "include" => Ok(None),
        short if short.contains('.') => in_collection(catalog, name),
        short => Ok(in_collection(catalog, &format!("{BUILTIN}.{short}"))?.or(absent)),
    }
}

fn in_collection(catalog: &Catalog, full_name: &str) -> Result<Option<String>> {
    let full_name = catalog.follow(Kind::Module, full_name, |name| built_in(name).is_some())?;
    if let Some(native) = built_in(&full_name) {
        return Ok(Some(native.into()));
    }
    let Some((collection, _)) = split_name(&full_name) else { return Ok(None) };
    let may_have_it = match catalog.collection(collection) {
        Some(_) => [Kind::Module, Kind::Action].iter().any(|kind| catalog.file(*kind, &full_name).is_some()),
        None => ![BUILTIN, LEGACY].contains(&collection),
    };
    Ok(may_have_it.then_some(full_name))
}
