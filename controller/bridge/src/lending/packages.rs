//! The layer of one installed package, and which other packages have to go along with it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::paths::children;
use base::diagnostic::Result;

use super::binaries;
use super::distributions::Distributions;
use super::layer::{Cache, Draft, PackedLayer};
use super::python::Python;
use crate::source;

/// Where the packages are on the host. `lent_python.py` puts it on the import path.
const FOLDER: &str = "packages";
/// Large parts of the standard library that few modules use.
const SENT_IF_IMPORTED: &str = "asyncio _asyncio concurrent multiprocessing _multiprocessing unittest doctest pdb shelve mailbox \
    sqlite3 _sqlite3 curses _curses _curses_panel readline dbm _dbm _gdbm nis venv";
/// Ansible, whose `module_utils` go with the module, and tools for building and testing.
const NEVER_NEEDED: &str = "ansible ansible_collections ansible_test pip setuptools wheel pytest _pytest test tests";
/// Bindings to a system's package manager, policy or bus. They would act on the host with the controller's libraries.
const BOUND_TO_SYSTEM: &str = "apt apt_pkg apt_inst aptsources dnf libdnf libdnf5 hawkey rpm yum selinux semanage seobject sepolicy firewall dbus gi systemd";
const NOT_PART_OF_A_PACKAGE: [&str; 3] = ["__pycache__", "tests", "test"];

/// Whether a file's source goes along when its compiled code does. A package may read its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Sources {
    Kept,
    LeftOut,
}

/// The name by which a file or folder is imported.
pub fn top_level_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().split('.').next().unwrap_or_default().into()
}

pub fn is_bound_to_system(name: &str) -> bool {
    BOUND_TO_SYSTEM.split(' ').any(|bound| bound == name)
}

pub fn parts_sent_if_imported() -> impl Iterator<Item = &'static str> {
    SENT_IF_IMPORTED.split(' ')
}

pub fn is_sent_if_imported(name: &str) -> bool {
    parts_sent_if_imported().any(|part| part == name)
}

fn is_never_sent(name: &str) -> bool {
    NEVER_NEEDED.split(' ').chain(BOUND_TO_SYSTEM.split(' ')).any(|never| never == name)
}

fn files_in(folder: &Path, name: &str) -> Vec<PathBuf> {
    let is_importable =
        |path: &PathBuf| path.extension().map_or(path.is_dir(), |ending| ending == "py" || ending == "so");
    children(folder).into_iter().filter(|path| top_level_name(path) == name && is_importable(path)).collect()
}

fn in_standard_library(python: &Python, name: &str) -> Vec<PathBuf> {
    [files_in(&python.standard_library, name), files_in(&python.standard_library.join("lib-dynload"), name)].concat()
}

fn locate(python: &Python, name: &str) -> Vec<PathBuf> {
    match in_standard_library(python, name) {
        files if is_sent_if_imported(name) => files,
        files if !files.is_empty() || is_never_sent(name) => Vec::new(),
        _ => {
            let found = python.sites.iter().map(|site| files_in(site, name));
            // Python takes a bare folder for a package only as a last resort. Outside its own sites, one may be anything.
            let is_regular = |path: &PathBuf| path.is_file() || path.join("__init__.py").is_file();
            let is_installed = |path: &PathBuf| path.parent().is_some_and(Distributions::has_any);
            let regular = found.clone().find(|files| files.iter().any(is_regular));
            regular.or_else(|| found.into_iter().find(|files| files.iter().any(is_installed))).unwrap_or_default()
        }
    }
}

/// A module that is built into the interpreter counts as missing too, since no file tells of it.
pub fn is_missing(python: &Python, name: &str) -> bool {
    !is_never_sent(name) && in_standard_library(python, name).is_empty() && locate(python, name).is_empty()
}

/// `None` if there is nothing to send for that name.
pub fn pack(python: &Python, name: &str, cache: &Cache) -> Result<Option<Arc<PackedLayer>>> {
    let files = locate(python, name);
    let Some(site) = files.first().and_then(|file| file.parent()) else { return Ok(None) };
    let sources = if is_sent_if_imported(name) { Sources::LeftOut } else { Sources::Kept };
    let make = |draft: &mut Draft| {
        let place_of = |path: &Path| Path::new(FOLDER).join(path.file_name().unwrap_or_default());
        files.iter().try_for_each(|file| add_tree(python, file, place_of(file), sources, draft))?;
        // What is installed beside it decides what goes along.
        python.sites.iter().for_each(|site| draft.depend_on(site));
        let distributions = Distributions::read(&python.sites);
        let (owners, imported) = (distributions.providing(site, name), draft.facts.needs.clone());
        if !owners.is_empty() {
            draft.facts.needs.retain(|name| is_sent_if_imported(name) || name == CFFI);
        }
        for owner in owners.into_iter().filter(|_| name != CFFI) {
            draft.facts.needs.extend(distributions.needed_by(owner, &imported));
            for file in owner.metadata_files() {
                let content = draft.read(&file)?;
                draft.add(place_of(&owner.folder).join(file.file_name().unwrap_or_default()), content, false);
            }
        }
        Ok(())
    };
    cache
        .layer(&format!("package-{name}"), &format!("{:?}", (&files, &python.interpreter, &python.sites)), make)
        .map(Some)
}

/// An extension that was built with cffi imports this.
const CFFI: &str = "_cffi_backend";

/// Adds a file or a whole folder, and notes what that imports.
pub fn add_tree(
    python: &Python,
    source: &Path,
    destination: PathBuf,
    sources: Sources,
    draft: &mut Draft,
) -> Result<()> {
    if source.is_dir() {
        draft.depend_on(source);
        // A link may lead back to a folder above it.
        if source.ends_with("__pycache__") || destination.components().count() > 32 {
            return Ok(());
        }
        let mut parts = children(source);
        // A package that is installed from its working folder may have .env or .git in it.
        parts.retain(|part| !top_level_name(part).is_empty());
        parts.retain(|part| !part.is_dir() || !NOT_PART_OF_A_PACKAGE.iter().any(|name| part.ends_with(name)));
        let place_of = |part: &Path| destination.join(part.file_name().unwrap_or_default());
        return parts.iter().try_for_each(|part| add_tree(python, part, place_of(part), sources, draft));
    }
    if !source.is_file() || source.extension().is_some_and(|ending| ["pyi", "a", "exe"].iter().any(|it| ending == *it))
    {
        return Ok(());
    }
    let content = draft.read(source)?;
    if binaries::is_binary(&content) {
        draft.facts.needs.extend(memchr::memmem::find(&content, CFFI.as_bytes()).map(|_| CFFI.into()));
        return binaries::add_with_libraries(python, source, destination, draft);
    }
    if source.extension().is_some_and(|ending| ending == "py") {
        draft.facts.needs.extend(source::imported_names(&content));
        match compiled(python, source) {
            Some(code) if sources == Sources::LeftOut => {
                draft.add(destination.with_extension("pyc"), code, false);
                return Ok(());
            }
            Some(code) => draft.add(compiled_path(python, &destination), code, false),
            None => {}
        }
    }
    draft.add(destination, content, source.metadata()?.mode() & 0o100 != 0);
    Ok(())
}

fn compiled_path(python: &Python, source: &Path) -> PathBuf {
    let name = source.with_extension(format!("cpython-{}.pyc", python.release().replace('.', "")));
    source.with_file_name("__pycache__").join(name.file_name().unwrap_or_default())
}

/// A source's compiled code, if that is current, marked so that Python does not compare it with the source again (PEP 552).
fn compiled(python: &Python, source: &Path) -> Option<Vec<u8>> {
    let path = compiled_path(python, source);
    let (mut code, written, source) = (fs::read(&path).ok()?, path.metadata().ok()?.mtime(), source.metadata().ok()?);
    let header = code.get_mut(4..16)?;
    let current = [0, source.mtime() as u32, source.size() as u32].map(u32::to_le_bytes).concat();
    // One that holds a hash in place of the time is trusted if it is not older than its source.
    if *header != current && (header[0] & 1 == 0 || written < source.mtime()) {
        return None;
    }
    header.fill(0);
    header[0] = 1;
    Some(code)
}
