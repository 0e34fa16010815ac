//! Lists the runners and packs to embed: the prebuilt ones in `ERRAND_RUNNERS_DIR`, or else, for a release, static ones that it
//! builds. A debug build embeds none, and reads its runner from disk.

use std::error::Error;
use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use dense::Effort;
use sha2::{Digest, Sha256};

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
        build(&out)?
    } else {
        println!("cargo::warning=No runner is embedded. Set ERRAND_RUNNERS_DIR to a folder of Linux runners.");
        Vec::new()
    };

    let mut list = String::from("&[");
    for (name, path) in &runners {
        let (executable, runner) = (fs::read(path)?, runner_of_pack(name, &runners)?);
        let packed = dense::pack(&executable, runner.as_deref().unwrap_or_default(), Effort::Best)?;
        fs::write(out.join(format!("{name}.packed")), packed)?;
        // A host on the controller's own machine gets the runner as it is, and unpacking it would delay every run.
        fs::write(out.join(name), if runner.is_none() { &executable[..] } else { &[] })?;
        let (size, hash) = (executable.len(), hex::encode(Sha256::digest(&executable)));
        write!(
            list,
            "EmbeddedProgram {{ name: {name:?}, plain: include_bytes!({name:?}), \
             packed: include_bytes!(\"{name}.packed\"), size: {size}, sha256: \"{hash}\" }},"
        )?;
    }
    Ok(fs::write(out.join("runners.rs"), list + "]")?)
}

/// The runner that unpacks it, if it is a pack.
fn runner_of_pack(name: &str, all: &[(String, PathBuf)]) -> Result<Option<Vec<u8>>> {
    let Some((_, architecture)) = name.strip_prefix("errand-pack-").and_then(|rest| rest.split_once('-')) else {
        return Ok(None);
    };
    let runner = format!("errand-runner-{architecture}");
    let (_, path) = all.iter().find(|(name, _)| *name == runner).ok_or(format!("{name} has no {runner} beside it"))?;
    Ok(Some(fs::read(path)?))
}

/// The files named `errand-runner-ARCH` and `errand-pack-NAME-ARCH`. A relative folder starts at the workspace.
fn prebuilt(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let folder = Path::new("..").join(folder);
    println!("cargo::rerun-if-changed={}", folder.display());
    let runners = programs_in(&folder).map_err(|error| format!("ERRAND_RUNNERS_DIR {}: {error}", folder.display()))?;
    if !runners.iter().any(|(name, _)| name.starts_with("errand-runner-")) {
        return Err(format!("ERRAND_RUNNERS_DIR {} holds no errand-runner-ARCH file", folder.display()).into());
    }
    Ok(runners)
}

/// Each with its file's name.
fn programs_in(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut programs = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // Cargo leaves a `.d` file beside each.
        if (name.starts_with("errand-runner") || name.starts_with("errand-pack-")) && !name.contains('.') {
            programs.push((name, entry.path()));
        }
    }
    programs.sort();
    Ok(programs)
}

fn build(out: &Path) -> Result<Vec<(String, PathBuf)>> {
    for input in ["module-runner", "protocol", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{input}");
    }
    let target = static_target()?;
    // The outer build holds the lock on its own folder. OUT_DIR is PROFILE/build/PACKAGE-HASH/out, and the hash varies.
    let target_dir = out.ancestors().nth(3).unwrap_or(out).join("embedded");
    let mut cargo = Command::new(env::var("CARGO")?);
    // Build scripts for C may watch these. Inherited, they would rebuild that for anyone else who uses the folder.
    for (name, _) in env::vars_os() {
        let prefixes = ["CARGO_CFG_", "CARGO_MANIFEST_", "CARGO_PKG_", "OUT_DIR"];
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    let status = cargo
        .args(["build", "--locked", "--package", "errand-module-runner", "--bins"])
        .args(["--manifest-path", "../Cargo.toml", "--profile", "runner", "--target", &target, "--target-dir"])
        .arg(&target_dir)
        // This replaces the outer build's flags. RUSTFLAGS would be ignored, and the runner come out dynamic.
        .env("CARGO_ENCODED_RUSTFLAGS", static_flags()?)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CLIPPY_ARGS")
        .stdout(std::io::stderr())
        .status()?;
    if !status.success() {
        return Err("the static runner did not build; it needs a static C library (libc6-dev, glibc-static)".into());
    }
    let architecture = target.split('-').next().unwrap_or_default();
    let built = programs_in(&target_dir.join(&target).join("runner"))?;
    Ok(built.into_iter().map(|(name, path)| (format!("{name}-{architecture}"), path)).collect())
}

/// The options for LLVM make the code compress better. They are not stable, so one that this compiler lacks is left out.
fn static_flags() -> Result<String> {
    let rustc = env::var("RUSTC")?;
    let is_known =
        |flag: &&str| Command::new(&rustc).args([flag, "--print", "cfg"]).output().is_ok_and(|it| it.status.success());
    Ok(Vec::from_iter(include_str!("../module-runner/static-flags").lines().filter(is_known)).join("\x1f"))
}

/// The musl twin of the controller's target where that is installed, and the target itself otherwise.
fn static_target() -> Result<String> {
    let target = env::var("TARGET")?;
    let musl = target.replace("-gnu", "-musl");
    let answer = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", &musl]).output()?;
    Ok(if Path::new(String::from_utf8(answer.stdout)?.trim()).is_dir() { musl } else { target })
}
