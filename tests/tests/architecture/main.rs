//! The rules of docs/architecture.md that the compiler does not hold by itself.

mod imports;

use std::collections::BTreeSet;
use std::path::Path;

use errand_tests::workspace_root;
use imports::{Graph, Module, circles, graph, rust_files};

/// Each crate's folder, and the crates of the workspace that it may use.
const CRATES: &[(&str, &str)] = &[
    ("protocol", ""),
    ("module-runner/pycompat", "protocol"),
    ("module-runner/crypt", ""),
    ("module-runner/dense", ""),
    ("module-runner/sdk", "protocol pycompat"),
    ("module-runner/launch", "protocol pycompat sdk"),
    ("module-runner/foreign", "protocol pycompat sdk"),
    ("module-runner/archives", "protocol pycompat sdk"),
    ("module-runner/http", "protocol pycompat sdk"),
    ("module-runner/action-params", "protocol pycompat sdk http-client"),
    ("module-runner/modules", "protocol pycompat sdk http-client archives action-params crypt"),
    ("module-runner", "protocol pycompat sdk dense launch foreign modules"),
    ("controller/base", "protocol pycompat"),
    ("controller/jinja", "protocol pycompat sdk http-client crypt base"),
    ("controller/bridge", "protocol pycompat archives base jinja"),
    ("controller/transport", "protocol pycompat sdk dense launch foreign base"),
    ("controller/engine", "protocol pycompat sdk action-params base jinja bridge transport"),
    ("controller/cli", "protocol pycompat sdk archives http-client base jinja bridge transport engine"),
    ("controller", "sdk modules module-runner transport cli"),
];

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(workspace_root().join(path)).unwrap()
}

#[test]
fn a_crate_uses_only_the_crates_below_it() {
    let workspace = read("Cargo.toml");
    let own = workspace.lines().filter(|line| line.contains("path = "));
    let own: Vec<&str> = own.filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(own.len() + 1, CRATES.len(), "a crate is missing from the table");
    for (folder, allowed) in CRATES {
        let manifest = read(Path::new(folder).join("Cargo.toml"));
        let dependencies = manifest.split("\n[dependencies]\n").nth(1).unwrap().split("\n[").next().unwrap();
        for used in dependencies.lines().filter_map(|line| line.split(['.', ' ']).next()) {
            assert!(!own.contains(&used) || allowed.split(' ').any(|name| name == used), "{folder} uses {used}");
        }
    }
}

/// `shorten` says which node of the graph a file belongs to.
fn assert_no_circles<'a>(folders: impl IntoIterator<Item = &'a str>, shorten: impl Fn(&Module) -> Module) {
    let mut found = String::new();
    for folder in folders {
        let mut nodes = Graph::new();
        for (module, used) in graph(&workspace_root().join(folder).join("src")) {
            let module = shorten(&module);
            let is_apart = |other: &Module| !other.starts_with(&module) && !module.starts_with(other);
            let used: BTreeSet<Module> = used.iter().map(&shorten).filter(is_apart).collect();
            nodes.entry(module).or_default().extend(used);
        }
        for circle in circles(&nodes) {
            found += &format!("\nA circle in {folder}:\n");
            for module in &circle {
                let used = nodes[*module].iter().filter(|other| circle.contains(other)).map(|other| other.join("/"));
                found += &format!("  {} -> {}\n", module.join("/"), Vec::from_iter(used).join(", "));
            }
        }
    }
    assert!(found.is_empty(), "{found}");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_no_circles(CRATES.iter().map(|(folder, _)| *folder), Module::clone);
}

/// In these crates, each top folder is a layer.
#[test]
fn no_layers_import_each_other_in_a_circle() {
    let layered = ["controller/base", "controller/transport", "controller/engine", "controller/cli"];
    assert_no_circles(layered, |module| module.iter().take(1).cloned().collect());
}

#[test]
fn a_circle_is_found_through_a_re_export() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "mod a; mod b; mod c; pub use b::B;"),
        ("a.rs", "use crate::{B, c::C};"),
        ("b.rs", "fn f() { super::a::g() }"),
        ("c.rs", "#[cfg(test)] mod tests { use crate::a::g; }"),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let graph = graph(folder.path());
    let found: Vec<Vec<_>> =
        circles(&graph).iter().map(|circle| circle.iter().map(|it| it.concat()).collect()).collect();
    assert_eq!(found, [["a", "b"]]);
}

/// What is in a thread-local is out of sight of the functions that pass values along, so each needs a reason.
#[test]
fn there_are_at_most_four_thread_locals() {
    let pattern = regex_lite::Regex::new(r"(?ms)^ *thread_local! *(\{.*?^ *\}|\([^\n]*)").unwrap();
    let mut found = Vec::new();
    for file in CRATES.iter().flat_map(|(folder, _)| rust_files(&workspace_root().join(folder).join("src"))) {
        for declaration in pattern.find_iter(&read(&file)) {
            found.extend(declaration.as_str().matches("static ").map(|_| file.clone()));
        }
    }
    assert!((1..=4).contains(&found.len()), "{found:#?}");
}

/// `changed` comes from the log of a module's steps. One that is set by hand can disagree with what was done.
#[test]
fn at_most_six_modules_set_changed_by_hand_and_each_says_why() {
    let by_hand = r#"fields! *\{[^}]*\bchanged:|(insert|entry)\("changed"|\["changed"\] = |"changed":|report_change\("#;
    let pattern = regex_lite::Regex::new(by_hand).unwrap();
    let mut found = Vec::new();
    for file in rust_files(&workspace_root().join("module-runner/modules/src")) {
        let text = read(&file);
        let code = text.split("#[cfg(test)]\nmod tests").next().unwrap();
        let places = pattern.find_iter(code).count();
        assert_eq!(code.matches("// Set by hand: ").count(), places, "{file:?} must say why at each place");
        if places > 0 {
            found.push(file);
        }
    }
    assert!((1..=6).contains(&found.len()), "{found:#?}");
}
