//! Lists the runners to embed: the prebuilt ones in `ERRAND_RUNNERS_DIR`, or else, for a release, a static one that it
//! builds. A debug build embeds none, and reads its runner from disk.

use std::error::Error;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use flate2::Compression;
use flate2::write::GzEncoder;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed=ERRAND_RUNNERS_DIR");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let is_release = env::var("PROFILE")? == "release";
    let runners = if let Some(folder) = env::var_os("ERRAND_RUNNERS_DIR").filter(|folder| !folder.is_empty()) {
        prebuilt(Path::new(&folder))?
    } else if !is_release {
        Vec::new()
    } else if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        vec![build(&out)?]
    } else {
        println!("cargo::warning=No runner is embedded. Set ERRAND_RUNNERS_DIR to a folder of Linux runners.");
        Vec::new()
    };

    let mut list = String::from("&[");
    for (architecture, path) in runners {
        let executable = fs::read(path)?;
        let mut packer = GzEncoder::new(Vec::new(), Compression::best());
        packer.write_all(&executable)?;
        let packed = format!("{architecture}.gz");
        fs::write(out.join(&packed), packer.finish()?)?;
        write!(list, "({architecture:?}, include_bytes!({packed:?})),")?;
    }
    Ok(fs::write(out.join("runners.rs"), list + "]")?)
}

/// The files named `errand-runner-ARCH`. A relative folder starts at the workspace.
fn prebuilt(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let folder = Path::new("..").join(folder);
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut runners = Vec::new();
    for entry in fs::read_dir(&folder).map_err(|error| format!("ERRAND_RUNNERS_DIR {}: {error}", folder.display()))? {
        let entry = entry?;
        if let Some(architecture) = entry.file_name().to_string_lossy().strip_prefix("errand-runner-") {
            runners.push((architecture.to_owned(), entry.path()));
        }
    }
    if runners.is_empty() {
        return Err(format!("ERRAND_RUNNERS_DIR {} holds no errand-runner-ARCH file", folder.display()).into());
    }
    runners.sort();
    Ok(runners)
}

fn build(out: &Path) -> Result<(String, PathBuf)> {
    for input in ["module-runner", "protocol", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{input}");
    }
    let target = static_target()?;
    // The outer build holds the lock on its own folder. OUT_DIR is PROFILE/build/PACKAGE-HASH/out, and the hash varies.
    let target_dir = out.ancestors().nth(3).unwrap_or(out).join("embedded");
    let mut cargo = Command::new(env::var("CARGO")?);
    // ring's build script watches these. Inherited, they would rebuild it for anyone else who uses the folder.
    for (name, _) in env::vars_os() {
        let prefixes = ["CARGO_CFG_", "CARGO_MANIFEST_", "CARGO_PKG_", "OUT_DIR"];
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    let status = cargo
        .args(["build", "--locked", "--package", "errand-module-runner", "--bin", "errand-runner"])
        .args(["--manifest-path", "../Cargo.toml", "--profile", "runner", "--target", &target, "--target-dir"])
        .arg(&target_dir)
        // This replaces the outer build's flags. RUSTFLAGS would be ignored, and the runner come out dynamic.
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CLIPPY_ARGS")
        .stdout(std::io::stderr())
        .status()?;
    if !status.success() {
        return Err("the static runner did not build; it needs a static C library (libc6-dev, glibc-static)".into());
    }
    let architecture = target.split('-').next().unwrap_or_default().to_owned();
    Ok((architecture, target_dir.join(target).join("runner").join("errand-runner")))
}

/// The musl twin of the controller's target where that is installed, and the target itself otherwise.
fn static_target() -> Result<String> {
    let target = env::var("TARGET")?;
    let musl = target.replace("-gnu", "-musl");
    let answer = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", &musl]).output()?;
    Ok(if Path::new(String::from_utf8(answer.stdout)?.trim()).is_dir() { musl } else { target })
}
