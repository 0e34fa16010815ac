//! Which files of a crate import which. A name that a module only re-exports counts for the file that defines it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use syn::visit::Visit;

/// A module's path within its crate. The root's is empty.
pub type Module = Vec<String>;
pub type Graph = BTreeMap<Module, BTreeSet<Module>>;

/// What one file says outside its tests.
#[derive(Default)]
struct Source {
    paths: Vec<Vec<String>>,
    /// The path behind each name that a `use` brings in.
    imported: BTreeMap<String, Vec<String>>,
}

impl Source {
    fn add_use(&mut self, mut path: Vec<String>, tree: &syn::UseTree) {
        let (last, name) = match tree {
            syn::UseTree::Path(inner) => {
                path.push(inner.ident.to_string());
                return self.add_use(path, &inner.tree);
            }
            syn::UseTree::Group(group) => return group.items.iter().for_each(|item| self.add_use(path.clone(), item)),
            syn::UseTree::Glob(_) => return self.paths.push(path),
            syn::UseTree::Name(name) => (&name.ident, &name.ident),
            syn::UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        if last != "self" {
            path.push(last.to_string());
            self.imported.insert(name.to_string(), path.clone());
        }
        self.paths.push(path);
    }
}

impl Visit<'_> for Source {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Vec::new(), &item.tree);
    }

    /// Modules within a file are its tests, or a prelude that only re-exports.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }
}

pub fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// `folder` is a crate's `src`.
pub fn graph(folder: &Path) -> Graph {
    let mut sources = BTreeMap::new();
    for file in rust_files(folder) {
        let relative = file.strip_prefix(folder).unwrap().with_extension("");
        let mut module: Module = relative.iter().map(|part| part.to_string_lossy().into()).collect();
        module.pop_if(|last| ["mod", "lib"].contains(&last.as_str()));
        let mut source = Source::default();
        source.visit_file(&syn::parse_file(&std::fs::read_to_string(&file).unwrap()).unwrap());
        sources.insert(module, source);
    }
    let used_by = |module: &Module| sources[module].paths.iter().map(|path| home(&sources, module, path)).collect();
    sources.keys().map(|module| (module.clone(), used_by(module))).collect()
}

/// The file that defines what `path` names, as seen from `start`. For another crate's item that is the last file on the way.
fn home(sources: &BTreeMap<Module, Source>, start: &Module, path: &[String]) -> Module {
    let mut module = start.clone();
    for (index, name) in path.iter().enumerate() {
        let child = [module.clone(), vec![name.clone()]].concat();
        match name.as_str() {
            "crate" => module.clear(),
            "super" => _ = module.pop(),
            "self" => {}
            _ if sources.contains_key(&child) => module = child,
            _ => {
                let origin = sources.get(&module).and_then(|source| source.imported.get(name));
                return match origin.filter(|origin| origin[0] != *name) {
                    Some(origin) => home(sources, &module, &[origin, &path[index + 1..]].concat()),
                    None => module,
                };
            }
        }
    }
    module
}

/// The groups of modules in which each leads to every other.
pub fn circles(graph: &Graph) -> BTreeSet<BTreeSet<&Module>> {
    let reach = |start: &Module| {
        let (mut reached, mut next) = (BTreeSet::new(), Vec::from_iter(&graph[start]));
        while let Some(module) = next.pop() {
            if reached.insert(module) {
                next.extend(graph.get(module).into_iter().flatten());
            }
        }
        reached
    };
    let reached: BTreeMap<_, _> = graph.keys().map(|module| (module, reach(module))).collect();
    let leads_to = |from: &Module, to: &Module| reached.get(from).is_some_and(|reached| reached.contains(to));
    let circle = |module| reached[module].iter().copied().filter(|other| leads_to(other, module)).collect();
    graph.keys().map(circle).filter(|circle: &BTreeSet<_>| circle.len() > 1).collect()
}
