//! Builds the unpacker for a static runner. Cargo cannot, since a program without `std` needs settings of its own.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const FLAGS: &str = "--edition=2024 --crate-name=unpacker -Copt-level=s -Clto -Ccodegen-units=1 -Cpanic=abort \
    -Cstrip=symbols -Ctarget-feature=+crt-static -Crelocation-model=static";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=unpacker\ncargo::rerun-if-changed=src/unpack");
    let (target, output) = (env::var("TARGET")?, PathBuf::from(env::var("OUT_DIR")?).join("unpacker"));
    let is_static = env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default().contains("crt-static");
    if !is_static || !["x86_64-unknown-linux", "aarch64-unknown-linux"].iter().any(|known| target.starts_with(known)) {
        return Ok(fs::write(output, "")?);
    }
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(FLAGS.split_whitespace()).args(["--target", &target, "unpacker/main.rs", "-o"]).arg(&output);
    rustc.args(target.ends_with("musl").then_some("-Clink-self-contained=no"));
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let linker = flags.split('\x1f').find_map(|flag| Some(flag.strip_prefix("-Clinker=")?.to_owned()));
    let linker = linker.or(env::var("RUSTC_LINKER").ok());
    rustc.args(linker.iter().map(|linker| format!("-Clinker={linker}")));
    rustc.arg("-Clink-arg=-Tunpacker/layout.ld");
    if !linker.is_some_and(|linker| linker.ends_with("lld")) {
        rustc.arg("-Clink-args=-nostartfiles -Wl,--build-id=none,--no-eh-frame-hdr");
    }
    if !rustc.status()?.success() {
        println!("cargo::warning=The unpacker did not build, so this runner will be uploaded uncompressed.");
        fs::write(output, "")?;
    }
    Ok(())
}
