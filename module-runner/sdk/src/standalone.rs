//! A module as a program of its own, by Ansible's convention for binary modules.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use protocol::{Json, ModuleRequest, Response, Syslog};

use crate::system::{Native, NoPeer};
use crate::{Module, Peer, System, describe_io_error, execute_module, prepare_process, syslog};

type Execute<'e> = &'e dyn Fn(&ModuleRequest, &dyn System, &dyn Peer) -> Response;

/// All that a module's `main` has to call. It reaches no built-in module, so the linker leaves them out.
///
/// The one argument is a JSON file with the parameters, and the result goes to stdout. The exit code is 1 if the
/// module failed, and 2 if it could not be started.
pub fn main(module: &Module) -> ExitCode {
    pycompat::name_services::keep_to_built_in();
    match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [file] if !file.as_encoded_bytes().starts_with(b"-") => {
            run_once(module.name, Path::new(file), &|request, system, peer| {
                execute_module(module, request, system, peer)
            })
        }
        _ => refuse(&format!(
            "Usage: {} ARGS.json\n\nARGS.json holds an object of the module's parameters.",
            module.name
        )),
    }
}

#[doc(hidden)]
pub fn run_once(module: &str, file: &Path, execute: Execute) -> ExitCode {
    let request = match read_request(module, file) {
        Ok(request) => request,
        Err(message) => return refuse(&message),
    };
    prepare_process();
    let result = Json::from(execute(&request, &Native, &NoPeer).result);
    let printed = print(&result.to_string());
    if result["failed"] == true { ExitCode::FAILURE } else { printed }
}

fn read_request(module: &str, path: &Path) -> Result<ModuleRequest, String> {
    let file = path.display();
    let json = std::fs::read(path).map_err(|error| format!("Could not read {file}: {}", describe_io_error(&error)))?;
    let mut request = ModuleRequest { module: module.into(), ..ModuleRequest::default() };
    request.args = serde_json::from_slice(&json).map_err(|error| format!("{file} is not a JSON object: {error}"))?;
    for (name, flag) in [("_ansible_check_mode", &mut request.check), ("_ansible_diff", &mut request.diff)] {
        let value = request.args.get(name).map_or(Some(false), Json::as_bool);
        *flag = value.ok_or_else(|| format!("{name} in {file} must be true or false."))?;
    }
    request.invoked_as = request.args.get("_ansible_module_name").and_then(Json::as_str).map(str::to_owned);
    let facility = request.args.get("_ansible_syslog_facility").and_then(Json::as_str).and_then(syslog::facility);
    let may_log = request.args.get("_ansible_no_log") == Some(&Json::Bool(false));
    request.syslog = facility.filter(|_| may_log).map(|facility| Syslog { facility, hidden: Vec::new() });
    // The others describe the controller, or concern Python's temporary files.
    request.args.retain(|name, _| !name.starts_with("_ansible_"));
    Ok(request)
}

#[doc(hidden)]
pub fn print(text: &str) -> ExitCode {
    writeln!(std::io::stdout(), "{text}").map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[doc(hidden)]
pub fn refuse(message: &str) -> ExitCode {
    eprintln!("{message}");
    ExitCode::from(2)
}
