//! Runs each target on its seeds, without libFuzzer, and names each seed before it is run.

use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    for (name, target) in errand_fuzz::TARGETS {
        for seed in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name))? {
            let seed = seed?;
            println!("{name}/{}", seed.file_name().display());
            target(&fs::read(seed.path())?);
        }
    }
    Ok(())
}
