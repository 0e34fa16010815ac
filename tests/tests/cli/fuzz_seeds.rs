//! The fuzz targets hold on their seeds.

use std::process::Command;

use errand_tests::{build_binary, workspace_root};

#[test]
fn every_seed_passes_its_target() {
    let output = Command::new(build_binary("fuzz-seeds")).output().unwrap();
    let [run, complaint] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{run}{complaint}");
    let folders = workspace_root().join("fuzz/seeds").read_dir().unwrap();
    let seeds: usize = folders.map(|folder| folder.unwrap().path().read_dir().unwrap().count()).sum();
    assert_eq!(run.lines().count(), seeds, "a folder of seeds has no target:\n{run}");
}
