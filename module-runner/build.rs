//! Has the linker leave out what a program built with `static-flags` cannot use. That is a tenth of the upload.

use std::env::{VarError, var};

fn main() -> Result<(), VarError> {
    println!("cargo::rerun-if-changed=no-unwinding.ld");
    let is_static = var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default().contains("crt-static");
    if is_static && var("CARGO_CFG_PANIC")? == "abort" && var("TARGET")?.ends_with("-linux-gnu") {
        let script = format!("-T{}/no-unwinding.ld", var("CARGO_MANIFEST_DIR")?);
        for argument in [&script, "-Wl,--no-eh-frame-hdr", "-Wl,--wrap=pthread_getattr_np"] {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    Ok(())
}
