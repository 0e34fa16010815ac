//! Writes the transcripts of cases from the real ansible-core.

use std::error::Error;
use std::path::PathBuf;

use errand_tests::cases::{Case, Programs};

const USAGE: &str = "usage: [ANSIBLE_COLLECTIONS_PATH=DIR] record-case ANSIBLE_BIN_DIR CASE...";

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args_os().skip(1).map(PathBuf::from);
    let folder = arguments.next().ok_or(USAGE)?.canonicalize()?;
    let version =
        std::process::Command::new(folder.join("ansible-playbook")).arg("--version").env("LANG", "C.UTF-8").output()?;
    if !String::from_utf8_lossy(&version.stdout).contains("python version") {
        return Err(format!("{} does not hold the real ansible-playbook", folder.display()).into());
    }
    let collections = std::env::var("ANSIBLE_COLLECTIONS_PATH").map(|path| ("ANSIBLE_COLLECTIONS_PATH", path));
    let programs = Programs { folder, environment: collections.into_iter().collect() };
    for path in arguments {
        let case = Case::read(&path)?;
        case.record(&case.run(&programs)?)?;
        println!("recorded {}", path.display());
    }
    Ok(())
}
