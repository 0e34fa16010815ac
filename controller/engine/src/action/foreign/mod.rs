//! Modules that are not native: users' own, and those of collections.

mod loan;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use base::collections::{Catalog, PluginType, split_name};
use base::config::settings::plugins::{INTERPRETER_PYTHON, INTERPRETER_PYTHON_FALLBACK};
use base::config::{Config, Setting, decode, exact_file};
use base::diagnostic::{Context, Diagnostic, Result, verbosity, warn};
use base::value::{Map, Value};
pub(super) use loan::{send_with_python, version_to_lend};
use parking_lot::Mutex;
use protocol::{Attachment, Convention, INLINE_MARK, JsonMap, Loan, ModuleRequest, Program, Response};
use pycompat::path::basename;
use pycompat::shlex;
use sdk::fields;
use transport::session::{Body, Call};

use super::{HostTask, Prepared};
use crate::vars::ansible_version;

const DISCOVERED_FACT: &str = "discovered_interpreter_python";

/// A module's file, ready to be sent.
pub struct Packed {
    convention: Convention,
    /// The words of its `#!` line.
    pub first_line: Vec<String>,
    files: Vec<(Attachment, Arc<[u8]>)>,
    /// The top-level names that it imports, if it is in Python.
    imports: BTreeSet<String>,
}

impl Packed {
    /// Each module is packed once, unless a task changes its file.
    pub fn of(catalog: &Catalog, full_name: &str, file: &Path) -> Result<Arc<Self>> {
        type CacheKey = (PathBuf, Option<SystemTime>, usize);
        static PACKED: LazyLock<Mutex<HashMap<CacheKey, Arc<Packed>>>> = LazyLock::new(Mutex::default);
        let changed = file.metadata().and_then(|metadata| metadata.modified()).ok();
        let (key, mut packed) =
            ((file.into(), changed, catalog.local_folders(PluginType::ModuleUtils).len()), PACKED.lock());
        if let Some(known) = packed.get(&key) {
            return Ok(known.clone());
        }
        let fresh = Arc::new(Self::read(catalog, full_name, file)?);
        Ok(packed.entry(key).or_insert(fresh).clone())
    }

    fn read(catalog: &Catalog, full_name: &str, file: &Path) -> Result<Self> {
        let body = std::fs::read(file).context(|| format!("Could not read {}", file.display()))?;
        let complaint = exact_file::unrunnable_script(&body, file);
        let is_binary =
            body.iter().take(1024).any(|byte| byte.is_ascii_control() && !b"\x07\x08\t\n\x0c\r\x1b".contains(byte));
        let text = if is_binary { String::new() } else { decode(&body).text.into_owned() };
        let first_line = text.lines().next().and_then(|line| line.strip_prefix("#!"));
        let mut first_line = first_line.and_then(|line| shlex::split(line).ok()).unwrap_or_default();
        // errand reads the first line itself. Of the interpreters, only shells take a CR or a mark for text.
        if let Some(complaint) = complaint
            && (exact_file::is_utf16(&body) || first_line.iter().any(|word| word.ends_with("sh")))
        {
            return Err(complaint);
        }
        if bridge::uses_module_utils(&text) {
            let bundle = bridge::bundle(catalog, full_name, &body)?;
            if first_line.is_empty() {
                first_line.push("python".into());
            }
            // These follow the request unasked, but only the first time that a runner is given each.
            let files = bundle.parts.into_iter().map(|part| attachment(part, true)).collect::<Result<_>>()?;
            return Ok(Self {
                convention: Convention::Python(bundle.module),
                first_line,
                files,
                imports: bundle.imports,
            });
        }
        let convention = if text.contains(INLINE_MARK) {
            Convention::Inline
        } else if is_binary || text.contains("WANT_JSON") {
            Convention::JsonFile
        } else {
            Convention::PairsFile
        };
        if first_line.is_empty() && !is_binary {
            return Err(Diagnostic::new(format!("module ({}) is missing interpreter line", short(full_name)))
                .hint(format!("Start {} with a line such as #!/bin/sh.", file.display())));
        }
        let imports = bridge::imported_names(text.as_bytes());
        // A binary may be large, so the host asks for it if it does not have it yet.
        Ok(Self { convention, first_line, files: vec![attachment(body, false)?], imports })
    }

    pub fn needs_python(&self) -> bool {
        self.first_line.iter().any(|word| word.contains("python"))
    }
}

fn attachment(body: Vec<u8>, inline: bool) -> Result<(Attachment, Arc<[u8]>)> {
    let (body, mut call) = (Arc::<[u8]>::from(body), Call::new(ModuleRequest::default()));
    call.attach(Body::Bytes(body.clone()))?;
    Ok((Attachment { inline, ..call.request.attachments.remove(0) }, body))
}

fn short(full_name: &str) -> &str {
    split_name(full_name).map_or(full_name, |(_, name)| name)
}

/// The module's file, or why this module cannot run.
pub fn locate(catalog: &Catalog, full_name: &str) -> Result<PathBuf> {
    catalog.file(PluginType::Module, full_name).ok_or_else(|| {
        let collection = split_name(full_name).map_or(full_name, |(collection, _)| collection);
        Diagnostic::new(format!("The module '{full_name}' is not available in errand: {collection} is not installed."))
            .suggest(full_name, sdk::all().map(|module| module.full_name()))
            .hint(format!("Install it: ansible-galaxy collection install {collection}"))
    })
}

/// The installed Python version of a native module, if the task uses an option that the native one refuses.
pub fn twin_for(task: &HostTask, module: &str, args: &Map) -> Option<String> {
    let native = sdk::find(module)?;
    let is_given = |option: &&sdk::params::Opt| option.names().any(|name| args.contains(name));
    native.spec.options().into_iter().filter(|option| option.refusal.is_some()).find(is_given)?;
    let problems = native.check_literal(&args.to_json().ok()?, &[]);
    problems.iter().find(|problem| problem.is_refusal)?;
    let stands_alone = |full_name: &String| task.catalog().action_plugin_of(full_name).is_none();
    Some(native.full_name()).filter(|full_name| stands_alone(full_name) && locate(task.catalog(), full_name).is_ok())
}

pub fn prepare(task: &HostTask, full_name: &str, args: &Map) -> Result<Prepared> {
    let packed = Packed::of(task.catalog(), full_name, &locate(task.catalog(), full_name)?)?;
    let (call, is_discovery) = request(task, full_name, args, &packed)?;
    let (full_name, args) = (full_name.to_owned(), args.clone());
    Ok(Prepared::dialogue(move |task, sender| {
        let again = || Ok(request(task, &full_name, &args, &packed)?.0);
        let mut response = loan::send(task, sender, call, again, &packed.imports)?;
        response.discovered_python.take_if(|_| !is_discovery);
        Ok(complete(task, response)?)
    }))
}

/// Also gives whether the host is to look for its Python.
fn request(task: &HostTask, full_name: &str, args: &Map, packed: &Packed) -> Result<(Call<'static>, bool)> {
    let mut call = task.call(short(full_name), args)?;
    call.request.args.extend(conventional_arguments(
        task,
        if full_name == task.module { task.invoked_as } else { short(full_name) },
        // Such a module writes the line itself, and cannot be told which arguments came from the vault.
        match task.syslog_facility()? {
            Some(_) if args.iter().any(|(_, value)| value.reveals_secret()) => None,
            facility => facility,
        },
    ));
    // Before 2.21 a module always returns its arguments, and refuses this one.
    let is_older =
        || bridge::core_version(task.catalog()).is_some_and(|it| it.starts_with("2.19.") || it.starts_with("2.20."));
    if task.returns_arguments()? && !is_older() {
        call.request.args.insert("_ansible_inject_invocation".into(), true.into());
    }
    call.request.attachments.extend(packed.files.iter().map(|(attachment, _)| attachment.clone()));
    call.bodies.extend(packed.files.iter().map(|(_, body)| Body::Bytes(body.clone())));
    let (mut program, is_discovery) = program(task, packed)?;
    // A first line with `python3` or `env` keeps to that program, as in Ansible, but the user's choice rules a loan out.
    let config = &task.templar.environment().config;
    if !program.pythons.is_empty()
        && (is_discovery || is_automatic(&host_setting(task, config, &INTERPRETER_PYTHON)?.to_string()))
    {
        loan::apply_setting(task, &mut program)?;
    }
    call.program = Some(program);
    Ok((call, is_discovery))
}

fn complete(task: &HostTask, response: Response) -> Result<Map> {
    if let Some(noise) = response.noise
        && !task.no_log
    {
        warn(Diagnostic::new(format!("The module {} printed this before its result: {noise}", task.invoked_as)));
    }
    let mut result = response.result.into_iter().collect();
    if let Some(python) = response.discovered_python {
        note_discovery(task, python.into(), &mut result)?;
    }
    Ok(result)
}

/// What Ansible tells every module. Only those that all its recent versions know are passed.
fn conventional_arguments(task: &HostTask, name: &str, syslog_facility: Option<String>) -> JsonMap {
    fields! {
        _ansible_check_mode: task.check,
        _ansible_no_log: syslog_facility.is_none(),
        _ansible_debug: false,
        _ansible_diff: task.diff,
        _ansible_verbosity: verbosity(),
        _ansible_version: ansible_version(),
        _ansible_module_name: name,
        _ansible_syslog_facility: syslog_facility.as_deref().unwrap_or("LOG_USER"),
        _ansible_selinux_special_fs: ["fuse", "nfs", "vboxsf", "ramfs", "9p", "vfat"],
        _ansible_socket: (),
        _ansible_shell_executable: "/bin/sh",
        _ansible_keep_remote_files: false,
        _ansible_remote_tmp: "~/.ansible/tmp",
    }
}

fn host_setting(task: &HostTask, config: &Config, setting: &Setting) -> Result<Value> {
    let variable = task.target_templar.resolve(setting.vars[0])?.filter(|value| *value != Value::Omit);
    Ok(variable.unwrap_or_else(|| config.value(setting).clone()))
}

fn is_automatic(interpreter: &str) -> bool {
    ["auto", "auto_silent", "auto_legacy", "auto_legacy_silent"].contains(&interpreter)
}

/// The command line of the Python that the user has named for the host, in a variable or a setting.
pub(super) fn named_interpreter(task: &HostTask) -> Result<Option<String>> {
    let named = host_setting(task, &task.templar.environment().config, &INTERPRETER_PYTHON)?;
    Ok(named.is_truthy().then(|| named.to_string()).filter(|line| !is_automatic(line)))
}

/// How the module is started, and whether the Python that is found for it is the host's discovered one.
/// `ansible_NAME_interpreter` replaces the program NAME.
fn program(task: &HostTask, packed: &Packed) -> Result<(Program, bool)> {
    let (first, options) = packed.first_line.split_first().map_or(("", &[][..]), |(first, rest)| (first, rest));
    let (name, config) = (basename(first), &task.templar.environment().config);
    let mut program = Program {
        convention: packed.convention.clone(),
        interpreter: options.into(),
        variable: format!("ansible_{name}_interpreter"),
        pythons: Vec::new(),
        files: packed.files.len(),
        loan: Loan::None,
    };
    let chosen = match name {
        "" => return Ok((program, false)),
        "python" => Some(host_setting(task, config, &INTERPRETER_PYTHON)?),
        _ => task.target_templar.resolve(&program.variable)?,
    };
    let chosen = chosen.filter(|value| value.is_truthy() && *value != Value::Omit).map(|value| value.to_string());
    match chosen.as_deref() {
        wish if name == "python" && wish.is_none_or(is_automatic) => {
            let candidates =
                crate::playbook::keywords::items(&host_setting(task, config, &INTERPRETER_PYTHON_FALLBACK)?);
            program.pythons = candidates.iter().map(Value::to_string).collect();
            if program.pythons.is_empty() {
                program.pythons.push("/usr/bin/python3".into());
            }
            return Ok((program, true));
        }
        None if name == "python3" => program.pythons.push(first.into()),
        None if name == "env" && options.first().is_some_and(|it| it == "python" || it == "python3") => {
            program.pythons.push(program.interpreter.remove(0));
        }
        None => program.interpreter.insert(0, first.into()),
        Some(line) => {
            let refusal =
                |reason| Diagnostic::new(format!("{} cannot be split into words: {reason}", program.variable));
            program.interpreter = [&shlex::split(line).map_err(refusal)?, options].concat();
        }
    }
    Ok((program, false))
}

/// The fact is for playbooks to read. errand looks again for each task, which costs no round trip.
fn note_discovery(task: &HostTask, python: Value, result: &mut Map) -> Result<()> {
    let is_known = task.variable("ansible_facts")?.is_some_and(|facts| facts.get(DISCOVERED_FACT).is_some());
    if !is_known && task.endpoint.host() == task.host {
        let facts = result.get("ansible_facts").and_then(Value::as_map).cloned().unwrap_or_default();
        result.insert("ansible_facts", facts.with(DISCOVERED_FACT, python));
    }
    Ok(())
}
