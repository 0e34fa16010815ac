//! The layers that every module needs: the interpreter with its extensions, the standard library, and the C library.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::paths::children;
use base::diagnostic::{Diagnostic, Result};
use goblin::elf::Elf;
use protocol::LentPython;

use super::binaries::{self, GLIBC, LIBC};
use super::layer::{Cache, Draft, PackedLayer};
use super::packages::{self, Sources};
use super::python::Python;
use crate::embedded;

/// How the names begin of what no module uses: tests, windows, and tools for developers.
const UNUSED_PREFIXES: &str = "test _test _xx xx _ctypes_test idlelib tkinter _tkinter turtle lib2to3 ensurepip pydoc_data \
    config- site-packages dist-packages sitecustomize __phello__ EXTERNALLY-MANAGED";

/// They are packed side by side.
pub fn pack(python: &Python, cache: &Cache) -> Result<Vec<Arc<PackedLayer>>> {
    let origin = format!("{:?}", (&python.interpreter, &python.library_folders));
    let (interpreter, library) = std::thread::scope(|scope| {
        let library = scope.spawn(|| cache.layer("library", &origin, |draft| standard_library(python, draft)));
        (cache.layer("interpreter", &origin, |draft| interpreter(python, draft)), library.join())
    });
    let interpreter = interpreter?;
    let mut layers =
        vec![interpreter.clone(), library.map_err(|_| Diagnostic::new("Could not pack Python's library."))??];
    let loader = interpreter.facts.loader.as_ref().and_then(|path| Path::new(path).file_name()?.to_str());
    if let Some(loader) = loader.and_then(|name| binaries::find_library(python, name, &[])) {
        layers.push(cache.layer(LentPython::LIBC, &origin, |draft| c_library(python, &loader, draft))?);
    }
    Ok(layers)
}

/// What is in `folder` and goes to every host.
fn always_sent(folder: &Path) -> impl Iterator<Item = PathBuf> {
    children(folder).into_iter().filter(|path| {
        let name = packages::top_level_name(path);
        !UNUSED_PREFIXES.split(' ').any(|start| name.starts_with(start)) && !packages::is_sent_if_imported(&name)
    })
}

fn place_of(python: &Python, path: &Path) -> PathBuf {
    path.strip_prefix(&python.prefix).unwrap_or(path).into()
}

fn interpreter(python: &Python, draft: &mut Draft) -> Result<()> {
    let content = draft.read(&python.interpreter)?;
    draft.facts.loader = Elf::parse(&content).ok().and_then(|elf| elf.interpreter.map(String::from));
    binaries::add_with_libraries(python, &python.interpreter, LentPython::INTERPRETER.into(), draft)?;
    let extensions = python.standard_library.join("lib-dynload");
    draft.depend_on(&extensions);
    // Python complains if the folder is missing.
    draft.add(place_of(python, &extensions.join("empty")), Vec::new(), false);
    always_sent(&extensions)
        .try_for_each(|file| packages::add_tree(python, &file, place_of(python, &file), Sources::Kept, draft))
}

fn standard_library(python: &Python, draft: &mut Draft) -> Result<()> {
    draft.depend_on(&python.standard_library);
    for path in always_sent(&python.standard_library).filter(|path| !path.ends_with("lib-dynload")) {
        packages::add_tree(python, &path, place_of(python, &path), Sources::LeftOut, draft)?;
    }
    draft.facts.needs.clear();
    draft.add(place_of(python, &python.standard_library.join("sitecustomize.py")), embedded::LENT_PYTHON.into(), false);
    Ok(())
}

fn c_library(python: &Python, loader: &Path, draft: &mut Draft) -> Result<()> {
    let beside: Vec<PathBuf> = loader.canonicalize()?.parent().into_iter().map(PathBuf::from).collect();
    // glibc loads the last when a thread is ended.
    let parts = GLIBC
        .split(' ')
        .chain([LIBC, "libgcc_s.so.1"])
        .filter_map(|name| binaries::find_library(python, name, &beside));
    for file in parts.chain([loader.into()]) {
        let content = draft.read(&file)?;
        if file.ends_with(LIBC) {
            draft.facts.libc_version = newest_glibc_in(&content);
        }
        draft.add(
            Path::new(LentPython::LIBC).join(file.file_name().unwrap_or_default()),
            binaries::for_host(python, &content),
            true,
        );
    }
    Ok(())
}

/// By the versions of its symbols, which is what a program can depend on.
fn newest_glibc_in(libc: &[u8]) -> Option<(u32, u32)> {
    let version = |name: &str| {
        let mut numbers = name.strip_prefix("GLIBC_")?.split('.').map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    };
    Elf::parse(libc).ok()?.dynstrtab.to_vec().ok()?.into_iter().filter_map(version).max()
}
