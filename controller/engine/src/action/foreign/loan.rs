//! Lends a Python to a host that has none.
//!
//! Most hosts have one, so nothing is packed until a runner has answered that it wants one. From then on that host's requests
//! come with the offer. The runner still prefers a Python of its own, and once it has used one the offers stop.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use base::collections::likely_pythons;
use base::config::settings::plugins::{LEND_PYTHON, LENT_PYTHON};
use base::config::settings::tools::ANSIBLE_HOME;
use base::config::{Setting, paths};
use base::diagnostic::{self, Diagnostic, Result};
use bridge::lending::{self, Lender, Python};
use parking_lot::Mutex;
use protocol::{Attachment, Convention, HINT_KEY, Json, Layer, LentPython, Loan, Program, Response};
use transport::connection::{HostSettings, SettingValue};
use transport::session::{Body, Call, SessionError};

use crate::action::{HostTask, Sender};

const OTHER_WAYS: &str = "Name a folder or archive of a Linux Python for this host, such as a conda environment, in \
    errand_lent_python. Or install python3 there, which `package` can do.";

#[derive(Default)]
struct Loans {
    /// By what `errand_lent_python` names.
    lenders: HashMap<Option<PathBuf>, Arc<Lender>>,
    /// The architecture of each host that wants a Python.
    borrowers: HashMap<String, String>,
    /// The hosts of which the user has been told.
    announced: BTreeSet<String>,
}

static LOANS: LazyLock<Mutex<Loans>> = LazyLock::new(Mutex::default);

fn setting(task: &HostTask, setting: &'static Setting) -> Result<SettingValue> {
    let config = &task.templar.environment().config;
    HostSettings { variable: &|name| task.target_templar.resolve(name), config }.get(setting)
}

/// For a module whose Python the user has not named.
pub fn apply_setting(task: &HostTask, program: &mut Program) -> Result<()> {
    match setting(task, &LEND_PYTHON)?.as_str() {
        "never" => return Ok(()),
        "always" => program.pythons.clear(),
        _ => {}
    }
    program.loan = Loan::OnRequest;
    Ok(())
}

/// Sends the request, and once more with a Python if the host asks for one. Few do, so `again` makes that request anew.
pub fn send(
    task: &HostTask,
    sender: &Sender,
    call: Call<'static>,
    again: impl FnOnce() -> Result<Call<'static>>,
    imports: &BTreeSet<String>,
) -> Result<Response, SessionError> {
    let Some(program) = call.program.as_ref().filter(|program| program.loan == Loan::OnRequest) else {
        return sender.send(task, call);
    };
    let (host, is_forced) = (task.endpoint.host(), program.pythons.is_empty());
    let known = LOANS.lock().borrowers.get(host).cloned();
    // With a task's own settings there may be nothing to lend, and the host may have a Python by now.
    let (lender, mut call) = match known.and_then(|architecture| lender_for(task, &architecture).ok()) {
        Some(lender) => (lender, call),
        None => {
            let mut response = sender.send(task, call)?;
            let Some(architecture) = response.wants_python.take() else { return Ok(response) };
            let lender = match lender_for(task, &architecture) {
                Ok(lender) => lender,
                Err(error) => return Ok(refusal(response, is_forced, &error)),
            };
            announce(host, architecture, is_forced, &lender);
            (lender, again()?)
        }
    };
    offer(task, &mut call, &lender, imports)?;
    let response = sender.send(task, call)?;
    if response.discovered_python.is_some() {
        LOANS.lock().borrowers.remove(host);
    }
    Ok(response)
}

/// Sends a native module's request with a Python that has its whole standard library. `None` if none can be lent.
pub fn send_with_python(task: &HostTask, sender: &Sender, module: &str) -> Result<Option<Response>, SessionError> {
    let call = || {
        let mut program = Program {
            convention: Convention::Native,
            interpreter: Vec::new(),
            variable: String::new(),
            pythons: vec!["python3".into()],
            files: 0,
            loan: Loan::None,
        };
        apply_setting(task, &mut program)?;
        Ok(Call { program: Some(program), ..task.call(module, &task.args)? })
    };
    let response = send(task, sender, call()?, call, &lending::parts_sent_if_imported().map(String::from).collect())?;
    Ok(Some(response).filter(|response| !response.result.contains_key("failed")))
}

fn refusal(mut response: Response, is_forced: bool, error: &Diagnostic) -> Response {
    let lack = response.result.get("msg").and_then(Json::as_str).filter(|_| !is_forced).unwrap_or_default();
    let message = format!("{lack} errand has none to lend: {error}");
    response.result.insert("msg".into(), message.trim_start().into());
    response.result.insert(HINT_KEY.into(), error.advice().unwrap_or(OTHER_WAYS).into());
    response
}

fn announce(host: &str, architecture: String, is_forced: bool, lender: &Lender) {
    let mut loans = LOANS.lock();
    loans.borrowers.insert(host.into(), architecture);
    if loans.announced.insert(host.into()) {
        let reason = if is_forced { "as errand_lend_python asks" } else { "since it has none that fits" };
        diagnostic::relay(
            &format!("Lending Python {} to {host} for this run, {reason}.", lender.python.release()),
            true,
        );
    }
}

fn lender_for(task: &HostTask, architecture: &str) -> Result<Arc<Lender>> {
    let lender = lender(task)?;
    let (own, interpreter) = (lender.python.architecture(), lender.python.interpreter.display());
    if own != architecture {
        return Err(Diagnostic::new(format!(
            "the host is {}, and {interpreter} is for {own}.",
            architecture.escape_default()
        )));
    }
    Ok(lender)
}

fn named_python(task: &HostTask) -> Result<Option<PathBuf>> {
    let named = setting(task, &LENT_PYTHON)?.text()?.filter(|name| !name.is_empty());
    named.map(|name| task.find_file("files", &paths::expand(&name).to_string_lossy())).transpose()
}

fn cache_folder(task: &HostTask) -> PathBuf {
    Path::new(task.templar.environment().config.text(&ANSIBLE_HOME).unwrap_or_default()).join("errand/python")
}

fn lender(task: &HostTask) -> Result<Arc<Lender>> {
    let (named, mut loans) = (named_python(task)?, LOANS.lock());
    if let Some(known) = loans.lenders.get(&named) {
        return Ok(known.clone());
    }
    let python = match (&named, &task.catalog()) {
        (Some(path), _) => Python::named(path, &cache_folder(task))?,
        (None, catalog) => Python::of_controller(
            catalog.installation().ok_or_else(|| Diagnostic::new("the controller has no Python."))?,
        )?,
    };
    Ok(loans.lenders.entry(named).or_insert(Lender::new(python, &cache_folder(task)).into()).clone())
}

fn offer(task: &HostTask, call: &mut Call, lender: &Lender, imports: &BTreeSet<String>) -> Result<()> {
    let layers = lender.layers(imports).map_err(|error| error.context("Could not pack a Python for the host"))?;
    for layer in &layers {
        call.request.attachments.push(Attachment {
            size: layer.body.len() as u64,
            sha1: layer.facts.sha1.clone(),
            inline: false,
        });
        call.bodies.push(Body::Bytes(layer.body.clone()));
    }
    let (loader, libc_version) = lending::loader_and_libc(&layers);
    let offer = LentPython {
        layers: layers
            .iter()
            .map(|it| Layer { name: it.name.clone(), unpacked_size: it.facts.unpacked_size })
            .collect(),
        loader,
        libc_version,
        installer: lender.python.installer.clone(),
        missing: lender.missing(imports).cloned().collect(),
        withheld: imports.iter().filter(|name| lending::is_bound_to_system(name)).cloned().collect(),
        temp_folders: task.endpoint.temp_folders().clone(),
        store: task.endpoint.cache_folder().map(String::from),
        unpacked: None,
    };
    if let Some(program) = &mut call.program {
        program.loan = Loan::Offered(offer.into());
    }
    Ok(())
}

/// The version of the Python that a host of this architecture would be lent. No Python is started to find that out.
pub fn version_to_lend(task: &HostTask, architecture: &str) -> Option<[u32; 3]> {
    static VERSIONS: Mutex<BTreeMap<Option<PathBuf>, Option<[u32; 3]>>> = Mutex::new(BTreeMap::new());
    if setting(task, &LEND_PYTHON).ok()?.as_str() == "never" {
        return None;
    }
    let named = named_python(task).ok()?;
    let fits = match named {
        Some(_) => lender_for(task, architecture).is_ok(),
        None => cfg!(target_os = "linux") && architecture == std::env::consts::ARCH,
    };
    let find = |named: &Option<PathBuf>| match named {
        Some(_) => lender(task).ok()?.python.version(),
        None => likely_pythons(&task.templar.environment().config).find_map(|program| Python::version_of(&program)),
    };
    fits.then(|| *VERSIONS.lock().entry(named).or_insert_with_key(find))?
}
