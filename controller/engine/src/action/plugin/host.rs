//! Carries out what an action plugin asks of its host. `host.py` is the other end.

use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use base::collections::{LEGACY, PluginType, without_legacy};
use base::diagnostic::{Context, Diagnostic};
use base::value::{Map, Value};
use bridge::Wire;
use protocol::{ActionData, CopyEntry, CopyManifest, Want};
use serde::Deserialize;
use transport::session::{Body, Endpoint, RawCommand, SessionError};

use crate::action::files::fetch;
use crate::action::prepared::{Answered, result_of};
use crate::action::{self, HostTask, Sender, module};
use crate::playbook::ModuleSearch;

#[derive(Deserialize)]
#[serde(tag = "about", rename_all = "snake_case")]
pub enum HostQuestion {
    Module(ModuleQuestion),
    /// Whether this name means one of errand's own modules.
    IsNative {
        name: String,
    },
    Command {
        line: String,
        stdin: Wire,
        executable: Option<String>,
        becomes: bool,
    },
    PutFile {
        local: PathBuf,
        remote: String,
    },
    FetchFile {
        remote: String,
        local: PathBuf,
    },
    ResetConnection,
    /// A list with its value, or an empty one. The executor answers it.
    ConnectionVariable {
        name: String,
    },
    /// The task's `module_defaults` for a module that its action calls.
    ModuleDefaults {
        name: String,
    },
    IsPowershell {
        name: String,
    },
    /// The plugin has made this folder on the host, and means to remove it.
    TemporaryFolder {
        path: String,
    },
    /// The executor answers it.
    Definition {
        wanted: Definition,
    },
    /// Such as `add_host`. The executor answers it.
    ControllerModule {
        name: String,
        args: Wire,
    },
}

/// A part of the content, as it is written.
#[derive(Deserialize)]
#[serde(tag = "part", rename_all = "snake_case")]
pub enum Definition {
    Task,
    /// What the task and the blocks and includes around it give under `vars`.
    TaskVars,
    Play,
    /// The task's own role last, after those that led to it.
    Roles,
    ExtraVars,
    Inventory,
    Variables {
        host: Option<String>,
        of_play: bool,
        of_task: bool,
    },
}

/// A plugin may have changed the modes and the environment of its task.
#[derive(Deserialize)]
pub struct ModuleQuestion {
    name: String,
    args: Wire,
    check: bool,
    diff: bool,
    no_log: bool,
    environment: Vec<(String, String)>,
    becomes: bool,
    async_limit: Option<u64>,
    /// Whether arguments that the module does not know are dropped.
    ignores_unknown: bool,
}

pub struct HostAccess<'a> {
    pub task: &'a HostTask<'a>,
    pub sender: Sender<'a>,
    pub search: ModuleSearch<'a>,
}

impl HostAccess<'_> {
    /// The module alone, without any action of its name: a native one's short name, or another's full name.
    fn resolve(&self, name: &str) -> Result<String, Diagnostic> {
        let (catalog, found) = (self.search.catalog, self.search.resolve(&name.into())?);
        let own = format!("{LEGACY}.{}", without_legacy(name));
        if catalog.file(PluginType::Module, &own).is_some() {
            return Ok(own);
        }
        let is_only_an_action = found.contains('.') && catalog.file(PluginType::Module, &found).is_none();
        Ok(sdk::find(&found).filter(|_| is_only_an_action).map_or(found, |native| native.name.into()))
    }

    pub fn is_native(&self, name: &str) -> bool {
        self.resolve(name).is_ok_and(|module| !module.contains('.'))
    }

    pub fn is_powershell(&self, name: &str) -> bool {
        self.resolve(name).is_ok_and(|module| super::is_powershell(self.search.catalog, &module))
    }

    pub fn defaults(&self, name: &str) -> Result<Map, Diagnostic> {
        self.resolve(name).map_or_else(|_| Ok(Map::new()), |module| (self.task.defaults_of)(&module))
    }

    pub fn module(&self, asked: ModuleQuestion) -> Answered {
        let (module, mut args) = (self.resolve(&asked.name)?, asked.args.into_map());
        if let Some(native) = sdk::find(&module).filter(|_| !module.contains('.')) {
            if action::find_local(&module).is_some() {
                return Err(Diagnostic::new(format!("'{module}' is an action, and has no module for a host.")).into());
            }
            let options = native.spec.options();
            let is_option = |name: &str| options.iter().any(|option| option.names().any(|known| known == name));
            if asked.ignores_unknown {
                args.retain(|name, _| name.as_str().is_some_and(is_option));
            }
            // The plugin has put the files on the host itself.
            if native.run.is_some() && is_option("remote_src") {
                args.insert("remote_src", true);
            }
        }
        let endpoint = self.endpoint(asked.becomes);
        let task = HostTask {
            module: &module,
            invoked_as: &asked.name,
            args,
            check: asked.check,
            diff: asked.diff,
            no_log: asked.no_log || self.task.no_log,
            environment: asked.environment,
            async_limit: asked.async_limit,
            endpoint: &endpoint,
            cwd: self.task.cwd.clone(),
            ..*self.task
        };
        let prepared =
            if module.contains('.') { module::prepare(&task, &module, &task.args) } else { action::prepare(&task) };
        self.sender.carry_out(&task, prepared?)
    }

    pub fn command(&self, line: &str, stdin: &[u8], executable: Option<&str>, becomes: bool) -> Answered {
        let command =
            RawCommand { line, executable, input: Some(stdin), cwd: self.task.cwd.as_deref(), on_output: None };
        let output = self.sender.sessions.raw(&self.endpoint(becomes), command, self.task.deadline)?;
        let streams = [("stdout", output.stdout), ("stderr", output.stderr)];
        Ok(Map::from_iter(streams.map(|(name, bytes)| (name, Value::Bytes(bytes.into())))).with("rc", output.rc))
    }

    /// As the user who logs in, and also in check mode, as a connection would.
    pub fn put_file(&self, local: PathBuf, remote: &str) -> Result<(), SessionError> {
        let mode = local.metadata().context(|| format!("Unable to read '{}'", local.display()))?.mode() & 0o777;
        let mut call = self.transfer("copy", &Map::new().with("dest", remote).with("mode", format!("0{mode:o}")))?;
        let attachment = call.attach(Body::File(local)).map_err(Diagnostic::from)?;
        let entries = vec![CopyEntry::File { name: String::new(), attachment, mode }];
        call.request.action_data = ActionData::Copy(CopyManifest { is_tree: false, entries, diff_limit: 0 });
        let mut endpoint = self.endpoint(false);
        // What goes to the plugin's own temporary folder is no change to the host.
        endpoint.recording.take_if(|_| remote.contains("/ansible-tmp-"));
        let result = result_of(self.sender.sessions.call(&endpoint, call)?);
        succeeded(&result, || format!("failed to transfer file to {remote}"))
    }

    /// The file takes the place of `local` only when it is complete.
    pub fn fetch_file(&self, remote: &str, local: PathBuf) -> Result<(), SessionError> {
        let failed = || format!("failed to transfer file from {remote} to {}", local.display());
        let mut staged = tempfile::NamedTempFile::new_in(local.parent().unwrap_or(&local)).context(failed)?;
        let mut store = |chunk: &[u8]| staged.write_all(chunk);
        let args = Map::new().with("src", remote).with("dest", local.as_path());
        let mut call = self.transfer("fetch", &args)?.with_sinks(Some(&mut store), None);
        call.request.action_data = ActionData::Fetch(Want::Unless(None));
        let answer = result_of(self.sender.sessions.call(&self.endpoint(false), call)?);
        succeeded(&answer, failed)?;
        let mode = fetch::default_mode(&answer, local.metadata().ok().map(|before| before.mode() & 0o7777));
        staged.as_file().set_permissions(PermissionsExt::from_mode(mode)).context(failed)?;
        staged.persist(&local).map_err(|failure| failure.error).context(failed)?;
        Ok(())
    }

    /// For a plugin that did not live to do it. The task's time may be up, so this has none.
    pub fn remove_folder(&self, path: &str) {
        let line = &format!("rm -rf -- {}", pycompat::shlex::quote(path));
        let command = RawCommand { line, executable: None, input: Some(b""), cwd: None, on_output: None };
        _ = self.sender.sessions.raw(&self.endpoint(false), command, None);
    }

    fn transfer(&self, module: &str, args: &Map) -> Result<transport::session::Call<'static>, Diagnostic> {
        let mut call = self.task.call(module, args)?;
        (call.request.check, call.request.diff, call.request.syslog, call.job) = (false, false, None, None);
        Ok(call)
    }

    fn endpoint(&self, becomes: bool) -> Endpoint {
        if becomes { self.task.endpoint.clone() } else { self.task.endpoint.without_become() }
    }
}

fn succeeded(result: &Map, failed: impl Fn() -> String) -> Result<(), SessionError> {
    match result.get("msg") {
        Some(message) if result.flag("failed") => Err(Diagnostic::new(message.to_string()).context(failed()).into()),
        _ => Ok(()),
    }
}
