//! `errand pull`. The checkout and the playbook are each a process, so that the checkout's ansible.cfg counts.

mod passed_on;

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use base::config::paths;
use base::config::settings::tools::ANSIBLE_HOME;
use base::diagnostic::{Context, Diagnostic, Result, warn};
use base::open_files;
use base::scratch::INTERRUPTED;
use base::scratch::in_foreground;
use base::value::Value;
use clap::Args;
use indexmap::IndexSet;
use protocol::ModuleRequest;
use sdk::system::{Native, NoPeer};
use serde_json::json;

use super::content::VaultFlags;
use super::running::announce_config;
use super::{CommandContext, CommandStatus, Verbosity, bad_options, pager};
use crate::report::Tone;

#[derive(Args)]
pub struct PullFlags {
    /// The playbooks in the repository [default: FQDN.yml, HOSTNAME.yml or local.yml]
    playbooks: Vec<String>,
    /// The repository
    #[arg(short = 'U', long)]
    url: Option<String>,
    /// Where to check it out [default: ~/.ansible/pull/FQDN]
    #[arg(short, long, value_name = "DIR")]
    directory: Option<String>,
    /// The branch, tag or commit
    #[arg(short = 'C', long, value_name = "VERSION")]
    checkout: Option<String>,
    /// The kind of repository: git or subversion
    #[arg(short, long, default_value = "git")]
    module_name: String,
    /// Run nothing unless the checkout changed
    #[arg(short, long)]
    only_if_changed: bool,
    /// First wait for a random time, up to this long
    #[arg(short, long, value_name = "SECONDS", allow_hyphen_values = true)]
    sleep: Option<String>,
    /// Run the playbook even if the checkout could not be updated
    #[arg(short, long)]
    force: bool,
    /// Remove the checkout after the run
    #[arg(long)]
    purge: bool,
    /// Discard changes that were made in the checkout
    #[arg(long)]
    clean: bool,
    /// Fetch the whole history
    #[arg(long)]
    full: bool,
    /// Accept the SSH key of the repository's server
    #[arg(long)]
    accept_host_key: bool,
    /// Run nothing unless the commit has a good GPG signature
    #[arg(long)]
    verify_commit: bool,
    /// Take the latest commit of each submodule
    #[arg(long)]
    track_subs: bool,
    #[command(flatten)]
    verbosity: Verbosity,
    #[command(flatten)]
    run: passed_on::PassedOn,
    #[command(flatten)]
    vault: VaultFlags,
}

pub fn run(flags: &PullFlags, context: CommandContext) -> Result<CommandStatus> {
    flags.verbosity.apply(&context.config);
    if !["git", "subversion"].contains(&flags.module_name.as_str()) {
        return Err(bad_options(format!("Unsupported repo module {}, choices are git,subversion", flags.module_name)));
    }
    let pause = |text: &String| text.trim().parse::<u32>().map_err(|_| bad_options(format!("{text} is not a number.")));
    let pause = flags.sleep.as_ref().map(pause).transpose()?.map_or(0, |longest| fastrand::u32(0..=longest));
    let (fqdn, node) = own_names();
    let in_home = || Path::new(context.config.text(&ANSIBLE_HOME).unwrap_or_default()).join("pull").join(&fqdn);
    let folder = flags.directory.as_ref().map_or_else(in_home, |folder| paths::from_here(folder));
    let module_arguments = flags.module_arguments(&folder)?;
    if folder.exists() && !folder.is_dir() {
        return Err(bad_options(format!("{} is not a valid or accessible directory.", folder.display())));
    }
    announce_config(&context);
    let say = |text: &str| context.screen.say(Tone::Plain, text);
    say(&chrono::Local::now().format("Starting Ansible Pull at %F %T").to_string());
    say(&std::env::args_os().collect::<Vec<_>>().join(" ".as_ref()).to_string_lossy());
    if pause > 0 {
        say(&format!("Sleeping for {pause} seconds..."));
        std::thread::sleep(Duration::from_secs(pause.into()));
    }
    let names: IndexSet<&str> = [&node, short(&node), &fqdn, short(&fqdn)].into();
    let this_host = format!("localhost,{},127.0.0.1", Vec::from_iter(names).join(","));

    let (status, report) = flags.check_out(&module_arguments, &this_host)?;
    match status {
        0 if flags.only_if_changed && flags.run.resume.is_none() && !report.contains(" | CHANGED") => {
            say(&format!("Repository has not changed, quitting: {}", Value::Bytes(report.as_bytes().into()).repr()));
            return Ok(0);
        }
        0 => {}
        INTERRUPTED => return Ok(status),
        // The checkout may be the very commit that failed the check.
        _ if !flags.force || flags.verify_commit => return Ok(status),
        _ => warn(Diagnostic::new("Unable to update repository. Continuing with (forced) run of playbook.")),
    }

    let mut playbook = flags.errand("playbook")?;
    playbook.args(flags.run.for_playbook(&folder, &this_host)).args(flags.vault_arguments());
    playbook.args(flags.playbooks_in(&folder, &fqdn)?).current_dir(&folder);
    let ended = in_foreground(|| playbook.spawn()).context(|| "Unable to run the playbook")?;
    // After a failed checkout the folder may hold unrelated files, so it is purged only if it is a repository.
    if flags.purge && (status == 0 || [".git", ".svn"].iter().any(|name| folder.join(name).exists())) {
        let removed = std::fs::remove_dir_all(&folder).context(|| format!("Failed to remove {}", folder.display()));
        removed.unwrap_or_else(|error| context.screen.error(&error, true));
    }
    Ok(status_of(ended))
}

impl PullFlags {
    fn errand(&self, subcommand: &str) -> Result<Command> {
        let mut command = open_files::command(std::env::current_exe().context(|| "Unable to find errand itself")?);
        command
            .arg0("errand")
            .args([subcommand, "-c", "local"])
            .args(std::iter::repeat_n("-v", self.verbosity.verbose.into()));
        Ok(command)
    }

    fn module_arguments(&self, folder: &Path) -> Result<String> {
        let url = self.url.as_ref().ok_or_else(|| bad_options("URL for repository not specified, use -h for help"))?;
        let mut arguments = json!({"repo": url, "dest": folder.to_string_lossy(), "force": self.clean});
        if let Some(version) = &self.checkout {
            arguments["version"] = json!(version);
        }
        let is_git = self.module_name == "git";
        if !self.full {
            let (name, value) = if is_git { ("depth", json!(1)) } else { ("export", json!(true)) };
            arguments[name] = value;
        }
        for (flag, name, is_given) in [
            ("--accept-host-key", "accept_hostkey", self.accept_host_key),
            ("--verify-commit", "verify_commit", self.verify_commit),
            ("--track-subs", "track_submodules", self.track_subs),
        ] {
            match (is_given, is_git) {
                (true, true) => arguments[name] = json!(true),
                (true, false) => return Err(bad_options(format!("{flag} works only with git."))),
                _ => {}
            }
        }
        if let Some(key) = self.run.git_key()
            && is_git
        {
            arguments["key_file"] = json!(key.to_string_lossy());
        }
        Ok(arguments.to_string())
    }

    /// The status, and what was printed.
    fn check_out(&self, module_arguments: &str, this_host: &str) -> Result<(CommandStatus, String)> {
        let mut adhoc = self.errand("adhoc")?;
        adhoc.args(["all", "-f", "1", "-l", this_host, "-m", &self.module_name, "-a", module_arguments]);
        adhoc.args(self.run.for_checkout());
        // Whether anything changed is read from the report, so no other callback may write it.
        adhoc.env("ANSIBLE_LOAD_CALLBACK_PLUGINS", "false").stdout(Stdio::piped());
        let (ended, report) = std::thread::scope(|scope| {
            let mut reader = None;
            let ended = in_foreground(|| {
                let mut child = adhoc.spawn()?;
                reader = child.stdout.take().map(|output| scope.spawn(|| std::io::read_to_string(output)));
                Ok(child)
            });
            (ended, reader.and_then(|reader| reader.join().ok()?.ok()).unwrap_or_default())
        });
        pager::print(report.as_bytes())?;
        Ok((status_of(ended.context(|| "Unable to check out the repository")?), report))
    }

    fn vault_arguments(&self) -> Vec<OsString> {
        let file = |file: &String| ["--vault-password-file".into(), paths::from_here(file).into()];
        let ids = self.vault.vault_id.iter().map(|id| format!("--vault-id={id}").into());
        let ask = self.vault.ask_vault_password.then(|| "--ask-vault-pass".into());
        self.vault.vault_password_file.iter().flat_map(file).chain(ids).chain(ask).collect()
    }

    fn playbooks_in(&self, folder: &Path, fqdn: &str) -> Result<Vec<PathBuf>> {
        let usual: IndexSet<String> = [fqdn, short(fqdn), "local"].map(|name| format!("{name}.yml")).into();
        let found = match self.playbooks.iter().find(|name| !folder.join(name).is_file()) {
            Some(missing) => Err(missing.clone()),
            None if !self.playbooks.is_empty() => Ok(self.playbooks.iter().map(|name| folder.join(name)).collect()),
            None => (usual.iter().map(|name| folder.join(name)).find(|path| path.is_file()).map(|path| vec![path]))
                .ok_or_else(|| Vec::from_iter(usual).join(" or ")),
        };
        found.map_err(|names| {
            bad_options("Could not find a playbook to run.").hint(format!("{} has no {names}.", folder.display()))
        })
    }
}

/// This machine's fully qualified name, and the one that its kernel has.
fn own_names() -> (String, String) {
    let node = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let args = [("gather_subset".into(), json!(["!all", "!min", "platform"]))].into_iter().collect();
    let result =
        sdk::execute(&ModuleRequest { module: "setup".into(), args, ..ModuleRequest::default() }, &Native, &NoPeer)
            .result;
    let fqdn = result.get("ansible_facts").and_then(|facts| facts["ansible_fqdn"].as_str());
    (fqdn.unwrap_or(&node).into(), node)
}

fn short(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

fn status_of(ended: ExitStatus) -> CommandStatus {
    ended.code().or(ended.signal().map(|signal| 128 + signal)).unwrap_or(1) as CommandStatus
}
