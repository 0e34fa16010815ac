//! The program that runs on a host.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use module_runner::system::{Native, NoPeer};
use module_runner::{describe_io_error, execute, prepare_process, serve};
use protocol::{Json, Request};

const USAGE: &str = "\
Usage: errand-runner MODULE ARGS.json   Run one module, and print its result as JSON
       errand-runner --serve            Answer a controller's requests on stdin and stdout
       errand-runner --version

ARGS.json holds an object of the module's parameters. `_ansible_check_mode` and `_ansible_diff` may be among them.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into()).collect();
    match arguments.iter().skip(1).map(String::as_str).collect::<Vec<_>>()[..] {
        ["--serve"] => serve::serve(),
        ["--serve-uploaded"] => {
            remove_own_upload();
            serve::serve()
        }
        ["--version"] => {
            print(&format!("errand-runner {} (protocol {})", env!("CARGO_PKG_VERSION"), protocol::VERSION))
        }
        ["--help" | "-h"] => print(USAGE),
        [module, file] if !module.starts_with('-') => run_once(module, file).unwrap_or_else(|error| refuse(&error)),
        _ => refuse(USAGE),
    }
}

/// The bootstrap gives the executable a folder of its own.
fn remove_own_upload() {
    if let Some(path) = std::env::args_os().next() {
        _ = std::fs::remove_file(&path);
        _ = Path::new(&path).parent().map(std::fs::remove_dir);
    }
}

fn run_once(module: &str, file: &str) -> Result<ExitCode, String> {
    let json = std::fs::read(file).map_err(|error| format!("Could not read {file}: {}", describe_io_error(&error)))?;
    let mut request = Request { module: module.into(), ..Request::default() };
    request.args = serde_json::from_slice(&json).map_err(|error| format!("{file} is not a JSON object: {error}"))?;
    for (name, flag) in [("_ansible_check_mode", &mut request.check), ("_ansible_diff", &mut request.diff)] {
        let value = request.args.shift_remove(name).unwrap_or(false.into());
        *flag = value.as_bool().ok_or_else(|| format!("{name} in {file} must be true or false."))?;
    }
    prepare_process();
    let result = Json::from(execute(&request, &Native, &NoPeer));
    let printed = print(&result.to_string());
    Ok(if result["failed"] == true { ExitCode::FAILURE } else { printed })
}

fn print(text: &str) -> ExitCode {
    writeln!(std::io::stdout(), "{text}").map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn refuse(message: &str) -> ExitCode {
    eprintln!("{message}");
    ExitCode::from(2)
}
