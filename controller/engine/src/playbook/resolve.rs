//! Which module a name means: one in a listed collection, a file in `library/`, or errand's own, in that order.

use base::collections::{BUILTIN, Catalog, LEGACY, PluginType, is_known, known_names, split_name, without_legacy};
use base::diagnostic::{Diagnostic, Result, warn};
use base::diagnostic::{deprecate, deprecation};
use base::value::Value;
use sdk::Feature;

use super::built_in::{built_in, built_in_names, declares, short_name};

const USUAL_CAUSES: &str = "This often indicates a misspelling, missing collection, or incorrect module path.";

/// Where a module's name is looked for.
#[derive(Clone, Copy)]
pub struct ModuleSearch<'a> {
    pub catalog: &'a Catalog,
    /// From the `collections` keyword.
    pub collections: &'a [String],
    /// Whether a module that is nowhere to be found is no error.
    pub allows_missing: bool,
}

impl<'a> ModuleSearch<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self { catalog, collections: &[], allows_missing: false }
    }

    /// The short name of a module that errand has, and the full name of any other.
    ///
    /// The module of a well-known collection is accepted even if that is not installed, so that a branch for another
    /// system does not stop a play.
    pub fn resolve(self, written: &Value) -> Result<String> {
        resolve(written, self)
    }
}

/// The option that holds a module's conditions, which are not rendered as arguments are.
pub fn conditions_option(module: &str) -> Option<&'static str> {
    declares(module, Feature::JudgesConditions).then_some("that")
}

/// The full name of the user's own module or action plugin that this name means.
pub fn local_module(catalog: &Catalog, name: &str) -> Option<String> {
    let short = Some(without_legacy(name)).filter(|short| !short.contains('.'))?;
    let full_name = || Some(format!("{LEGACY}.{short}"));
    if catalog.local_plugins(PluginType::Action).contains_key(short) {
        return full_name();
    }
    let modules = catalog.local_plugins(PluginType::Module);
    let file = modules.get(short)?.clone();
    // It is the version for Windows hosts, where ansible-core looks for modules itself.
    if file.extension().is_some_and(|ending| ending == "ps1") && built_in(short).is_some() {
        return None;
    }
    if declares(short, Feature::Irreplaceable) && !declares(short, Feature::ReplaceableInAnsible) {
        warn(
            Diagnostic::new(format!("{} is not used: as in Ansible, '{short}' is an action.", file.display()))
                .hint("Give the module another name, or replace the action in action_plugins/."),
        );
        return None;
    }
    full_name()
}

fn resolve(written: &Value, search: ModuleSearch) -> Result<String> {
    let name = written.to_string();
    let unknown = || match short_name(&name) {
        "include" => Diagnostic::new(
            "The 'ansible.builtin.include' action plugin has been removed. Use include_tasks or import_tasks instead. This feature was removed from ansible-core in a release after 2023-05-16.",
        ),
        short if absent_collection(search.catalog, short).is_some() => {
            let (collection, _) = split_name(short).unwrap_or_default();
            Diagnostic::parse(format!("couldn't resolve module/action '{name}'. {USUAL_CAUSES}"))
                .note(format!("{collection} is not installed."), None)
                .suggest(collection, known_names())
                .hint(format!("Check its spelling, or install it: ansible-galaxy collection install {collection}"))
        }
        short => {
            let local = search.catalog.local_plugins(PluginType::Module);
            Diagnostic::parse(format!("couldn't resolve module/action '{name}'. {USUAL_CAUSES}"))
                .suggest(short, built_in_names().map(String::from).chain(local.keys().cloned()))
                .hint("Check its spelling, and give a collection's module its full name. Your own go in library/.")
        }
    };
    match find(&name, search).and_then(|found| found.ok_or_else(unknown)) {
        Err(_) if search.allows_missing && absent_collection(search.catalog, &name).is_some() => Ok(name),
        Err(_) if search.allows_missing => Ok(format!("{LEGACY}.{name}")),
        Err(error) => Err(error.at(written.origin())),
        Ok(found) => Ok(installed_original(search.catalog, &found).unwrap_or(found)),
    }
}

fn absent_collection<'a>(catalog: &Catalog, full_name: &'a str) -> Option<&'a str> {
    let (collection, _) = split_name(full_name).filter(|(name, _)| ![BUILTIN, LEGACY].contains(name))?;
    catalog.collection(collection).is_none().then_some(collection)
}

/// The full name of the collection's module, if that runs in place of the native one: because the native one only
/// stands in for it, or because the project has its own copy.
pub(super) fn installed_original(catalog: &Catalog, name: &str) -> Option<String> {
    let native = sdk::find(name).filter(|module| module.name == name)?;
    if !native.has(Feature::StandIn) && !catalog.has_project_collections() {
        return None;
    }
    let full_name = native.full_name();
    let is_preferred = native.has(Feature::StandIn) || catalog.is_own_copy(PluginType::Module, &full_name);
    if !is_preferred {
        return None;
    }
    catalog.file(PluginType::Module, &full_name).map(|_| full_name)
}

/// The full names of the native modules that stand in for those of a collection.
pub(super) fn stand_ins_of(collection: &str) -> Vec<String> {
    let stand_ins = sdk::all().filter(|module| module.has(Feature::StandIn) && module.collection == collection);
    stand_ins.map(|module| module.full_name()).collect()
}

fn find(name: &str, search: ModuleSearch) -> Result<Option<String>> {
    let (catalog, native) = (search.catalog, built_in(name));
    let is_ordinary = |collection: &&String| ![BUILTIN, LEGACY].contains(&collection.as_str());
    let mut absent = None;
    let listed = if name.contains('.') { &[] } else { search.collections };
    for collection in listed.iter().filter(is_ordinary) {
        let full_name = format!("{collection}.{name}");
        if built_in(&full_name).is_some() {
            break;
        }
        // A name that errand has is not worth starting Python for, to ask where its packages are.
        let found =
            if native.is_some() { catalog.configured_collection(collection) } else { catalog.collection(collection) };
        match found {
            Some(found) if found.knows(PluginType::Module, name)? || found.knows(PluginType::Action, name)? => {
                return in_collection(catalog, &full_name);
            }
            Some(_) => {}
            None => absent = absent.or(is_known(collection).then_some(full_name)),
        }
    }
    catalog.refuse_if_rejected(short_name(name))?;
    // The file `_old.py` is listed as `old`, and answers to both names.
    let is_marked = |name: &str| {
        let modules = catalog.local_plugins(PluginType::Module);
        modules
            .get(name)
            .and_then(|file| file.file_name())
            .is_some_and(|file| file.as_encoded_bytes().starts_with(b"_"))
    };
    let unmarked = name.strip_prefix('_').filter(|name| is_marked(name));
    if !name.starts_with('_') && is_marked(name) {
        let notice = deprecation(format_args!("Plugin '{name}' automatically redirected to '_{name}'."), "2.23");
        deprecate(notice.hint(format!("Use '_{name}' instead of '{name}' to refer to the plugin.")));
    }
    if let Some(found) = local_module(catalog, unmarked.unwrap_or(name)).or(native.map(String::from)) {
        return Ok(Some(found));
    }
    match short_name(name) {
        "include" => Ok(None),
        short if short.contains('.') => in_collection(catalog, name),
        short => Ok(in_collection(catalog, &format!("{BUILTIN}.{short}"))?.or(absent)),
    }
}

fn in_collection(catalog: &Catalog, full_name: &str) -> Result<Option<String>> {
    let written = full_name;
    let full_name = catalog.follow(PluginType::Module, written, |name| built_in(name).is_some())?;
    if let Some(native) = built_in(&full_name) {
        return Ok(Some(native.into()));
    }
    let Some((collection, _)) = split_name(&full_name) else { return Ok(None) };
    let may_have_it = match catalog.collection(collection) {
        Some(_) => {
            [PluginType::Module, PluginType::Action].iter().any(|kind| catalog.file(*kind, &full_name).is_some())
        }
        // A redirect vouches for the name that it leads to.
        None => is_known(collection) || (full_name != written && ![BUILTIN, LEGACY].contains(&collection)),
    };
    Ok(may_have_it.then_some(full_name))
}
