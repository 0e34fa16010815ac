//! The program that runs on a host.

use std::path::Path;
use std::process::ExitCode;

use module_runner::serve;
use sdk::standalone::{print, refuse, run_once};

const USAGE: &str = "\
Usage: errand-runner MODULE ARGS.json   Run one module, and print its result as JSON
       errand-runner --serve            Answer a controller's requests on stdin and stdout
       errand-runner --version

ARGS.json holds an object of the module's parameters. `_ansible_check_mode` and `_ansible_diff` may be among them.
A module of a pack needs that program, such as errand-pack-http, beside this one.";

static MODULES: modules::Table = modules::table(None);

/// The controller looks for it in this program's file.
static UNPACKER: dense::MarkedUnpacker = dense::MARKED_UNPACKER;

fn main() -> ExitCode {
    std::hint::black_box(&UNPACKER);
    sdk::registry::install(&MODULES);
    serve::serve_if_asked();
    let arguments: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into()).collect();
    match arguments.iter().skip(1).map(String::as_str).collect::<Vec<_>>()[..] {
        ["--version"] => {
            print(&format!("errand-runner {} (protocol {})", env!("CARGO_PKG_VERSION"), protocol::VERSION))
        }
        ["--help" | "-h"] => print(USAGE),
        [module, file] if !module.starts_with('-') => run_once(module, Path::new(file), &serve::packs::execute_alone),
        _ => refuse(USAGE),
    }
}
