//! Each target holds on its seeds. This needs no libFuzzer.

use std::fs;
use std::path::Path;

#[test]
fn every_seed_passes_its_target() {
    let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds");
    assert_eq!(fs::read_dir(&seeds).unwrap().count(), errand_fuzz::TARGETS.len(), "a folder of seeds has no target");
    for (name, target) in errand_fuzz::TARGETS {
        for seed in fs::read_dir(seeds.join(name)).unwrap().map(Result::unwrap) {
            println!("{name}/{}", seed.file_name().display());
            target(&fs::read(seed.path()).unwrap());
        }
    }
}
