//! The controller's folders import only from the rows below their own, and within a row without cycles.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const ROWS: [&[&str]; 9] = [
    &["cli"],
    &["report", "lint", "galaxy"],
    &["engine"],
    &["action"],
    &["playbook", "vars", "session"],
    &["inventory", "python"],
    &["template", "connection"],
    &["yaml", "vault", "config", "collections"],
    &["value", "diagnostic", "open_files", "scratch"],
];

fn row(folder: &str) -> usize {
    ROWS.iter().position(|row| row.contains(&folder)).unwrap_or_else(|| panic!("{folder} has no row"))
}

fn imports(path: &Path) -> BTreeSet<String> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| imports(&entry.unwrap().path())).collect();
    }
    let source = std::fs::read_to_string(path).unwrap();
    let product = source.split("#[cfg(test)]\nmod tests").next().unwrap();
    assert!(!product.contains("use crate::{"), "{} must import each folder on a line of its own", path.display());
    let pattern = regex_lite::Regex::new(r"\bcrate::([a-z_]+)").unwrap();
    pattern.captures_iter(product).map(|found| found[1].to_owned()).collect()
}

#[test]
fn imports_point_downwards() {
    let mut graph = BTreeMap::new();
    for entry in errand_tests::workspace_root().join("controller/src").read_dir().unwrap() {
        let (path, folder) = entry.map(|entry| (entry.path(), entry.file_name().into_string().unwrap())).unwrap();
        if path.is_dir() {
            let mut used = imports(&path);
            used.remove(&folder);
            used.iter().for_each(|other| assert!(row(other) >= row(&folder), "{folder} imports {other}"));
            graph.insert(folder, used);
        }
    }
    assert!(graph["cli"].contains("engine"));
    while let Some(leaf) = graph.iter().find(|(_, used)| used.iter().all(|other| !graph.contains_key(other))) {
        graph.remove(&leaf.0.clone());
    }
    assert!(graph.is_empty(), "there is a cycle among {:?}", graph.keys());
}
