//! The runner as a file on a host, for a connection plugin that can keep no process running between tasks.
//!
//! It is put in a private folder when the host first needs it, and the folder is removed when the host's plays are over.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use base::diagnostic::{Diagnostic, trace, warn};
use launch::script::{new_marker, one_line};
use launch::{Bootstrap, PROGRAM, in_shell, unread_output};
use parking_lot::Mutex;
use protocol::{Layer, Pack, PackOffer, Request};
use pycompat::shlex::quote;
use tempfile::NamedTempFile;

use super::PLUGIN_TIMEOUT;
use super::binaries::{Binaries, Binary};
use super::bootstrap::{FoundFolder, HostKind, NO_FOLDER, nowhere, senseless, unrunnable};
use super::call::Body;
use super::endpoint::Endpoint;
use super::packs::PackSupply;
use super::pool::lock_unless_stopped;
use crate::connection::meter::{self, Phase};
use crate::connection::{Error, PluginLogin, RawOutput, Result, Route, Stop, WholeCommand};

/// How many hosts are tidied at once. Each takes a Python process.
const REMOVALS_AT_ONCE: usize = 16;

/// How many folders are tried for the runner.
const MAX_FOLDERS: u32 = 32;

/// The status of a command when the runner is no longer on the host.
pub const RUNNER_GONE: i32 = 97;

/// The shell on one host, for the length of a task.
pub struct HostShell<'a> {
    pub login: Box<dyn PluginLogin + 'a>,
    pub executable: &'a str,
    pub stop: Stop<'a>,
}

impl HostShell<'_> {
    pub fn run(&mut self, script: &str, input: Option<&[u8]>) -> Result<RawOutput> {
        let line = in_shell(self.executable, one_line(script.as_bytes()).trim_end());
        self.login.run(&WholeCommand { line: &line, input, ..WholeCommand::default() }, &self.stop)
    }

    /// Sends the file that `fill` writes.
    pub fn put(&mut self, path: &str, fill: impl FnOnce(&mut NamedTempFile) -> std::io::Result<()>) -> Result<()> {
        let file = NamedTempFile::new().and_then(|mut file| fill(&mut file).map(|()| file));
        let file = file.map_err(|error| Diagnostic::from(error).context("Could not prepare a file for the host"))?;
        self.login.put(file.path(), path, &self.stop)
    }

    /// The rest of the first lines that `script` starts with `name`. A host that prints fewer has not run it.
    pub fn ask<const N: usize>(&mut self, name: &str, script: &str) -> Result<[String; N]> {
        let output = self.run(script, None)?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        let answers = stdout.lines().filter_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()));
        Vec::from_iter(answers.take(N)).try_into().map_err(|_| {
            let said = unread_output(&output.stdout, &output.stderr);
            let report = Diagnostic::new(format!("The host did not start {}: {said}", self.executable));
            Error::Unreachable(report.hint("Check the connection plugin's options, and that the host is running."))
        })
    }
}

#[derive(Clone)]
pub struct Placement {
    pub folder: String,
    /// The way by which it was put there.
    endpoint: Endpoint,
    is_complete: bool,
    binary: Arc<Binary>,
    /// The names of the packs and layers that lie beside the runner.
    files: Arc<Mutex<Vec<String>>>,
}

impl Placement {
    pub fn runner(&self) -> String {
        quote(&format!("{}/{PROGRAM}", self.folder)).into()
    }

    /// A shell's test that the folder is still ours. A restart may have emptied /tmp, and anybody could take its name.
    fn ownership_test(&self) -> String {
        format!("[ -O {0} ] && [ ! -h {0} ]", quote(&self.folder))
    }

    fn pack_file(&self, pack: Pack) -> String {
        format!("{}/{}", self.folder, pack.program())
    }

    /// A command that exits with [`RUNNER_GONE`] unless the runner and these packs are still there.
    pub fn presence_check(&self, packs: &[PackOffer]) -> String {
        let packs = packs.iter().map(|offer| format!(" && [ -f {} ]", quote(&self.pack_file(offer.pack))));
        format!(
            "{} && [ -x {} ]{} || exit {RUNNER_GONE}",
            self.ownership_test(),
            self.runner(),
            String::from_iter(packs)
        )
    }

    /// The runner cannot ask halfway, so each pack that the request may need is put beside it, once. `None` if the
    /// folder has gone.
    pub fn put_packs(
        &self,
        shell: &mut HostShell,
        request: &Request,
        binaries: &Binaries,
    ) -> Result<Option<Vec<PackOffer>>> {
        let supply = PackSupply { runner: self.binary.clone(), is_far: true, is_cached: false };
        let offers = supply.offers(request, binaries)?;
        for (PackOffer { pack, .. }, bytes) in &offers {
            if !self.put_once(shell, &pack.program(), &format!("PACK {}", pack.name()), bytes)? {
                return Ok(None);
            }
        }
        Ok(Some(offers.into_iter().map(|(offer, _)| offer).collect()))
    }

    /// The same for the layers of a lent Python. False if the folder has gone.
    pub fn put_layers(&self, shell: &mut HostShell, request: &Request, bodies: &[Body]) -> Result<bool> {
        let first = bodies.len().saturating_sub(request.layer_count());
        for (layer, body) in request.attachments().zip(bodies).skip(first) {
            if let Body::Bytes(bytes) = body
                && !self.put_once(shell, &Layer::file_name(&layer.sha1), "PUT a layer of Python", bytes)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn put_once(&self, shell: &mut HostShell, name: &str, label: &str, bytes: &[u8]) -> Result<bool> {
        let mut placed = lock_unless_stopped(&self.files, &shell.stop)?;
        if placed.iter().any(|known| known == name) {
            return Ok(true);
        }
        if shell.run(&self.presence_check(&[]), None)?.rc == RUNNER_GONE {
            return Ok(false);
        }
        trace(self.endpoint.host(), || format!("{label} ({} bytes)", bytes.len()));
        meter::span(Phase::Upload, || shell.put(&format!("{}/{name}", self.folder), |file| file.write_all(bytes)))?;
        placed.push(name.into());
        Ok(true)
    }
}

type Slot = Arc<Mutex<Option<Placement>>>;
type HostAndRoute = (Arc<str>, Arc<dyn Route>);

#[derive(Default)]
pub struct Placements(Mutex<HashMap<HostAndRoute, Slot>>);

impl Placements {
    /// The runner on this host, which is sent if there is none or if it is the `lost` one.
    pub fn get(
        &self,
        endpoint: &Endpoint,
        shell: &mut HostShell,
        binaries: &Binaries,
        lost: Option<&Placement>,
    ) -> Result<Placement> {
        let slot = self.0.lock().entry((endpoint.host.clone(), endpoint.route.clone())).or_default().clone();
        let mut slot = lock_unless_stopped(&slot, &shell.stop)?;
        match slot.take() {
            Some(known) if known.is_complete && lost.is_none_or(|lost| lost.folder != known.folder) => {
                return Ok(slot.insert(known).clone());
            }
            Some(useless) => {
                // It stays on the list until the host has been reached.
                _ = shell.run(&removal(slot.insert(Placement { is_complete: false, ..useless })), None)?;
            }
            None => {}
        }
        meter::span(Phase::Upload, || place(&mut slot, endpoint, shell, binaries))
    }

    pub fn remove(&self, is_needed: impl Fn(&str) -> bool) {
        let slots: Vec<_> = self.0.lock().extract_if(|(host, _), _| !is_needed(host)).collect();
        let due = Mutex::new(Vec::from_iter(slots.iter().filter_map(|(_, slot)| slot.try_lock()?.take())));
        let next = || due.lock().pop();
        std::thread::scope(|scope| {
            for _ in 0..slots.len().min(REMOVALS_AT_ONCE) {
                scope.spawn(|| std::iter::from_fn(next).for_each(|placement| remove(&placement)));
            }
        });
    }
}

/// `slot` learns of the folder as soon as there is one, so that it is removed whatever fails later.
fn place(
    slot: &mut Option<Placement>,
    endpoint: &Endpoint,
    shell: &mut HostShell,
    binaries: &Binaries,
) -> Result<Placement> {
    let impossible = |reason: Diagnostic| {
        let hint = "With errand_exec_mode=shell, ansible-core runs this host's tasks, which needs Python there.";
        Error::Failed(reason.context("Could not put the runner on the host").hint(hint))
    };
    let (name, folders) = (new_marker(), &endpoint.startup.temp_folders);
    let (mut folders_to_skip, mut first_refusal) = (0, None);
    let (placement, binary, is_packed) = loop {
        let script = Bootstrap { name: &name, folders, folders_to_skip, uses_cache: false, is_relayed: false };
        let [kind, answer] = shell.ask(&name, &format!("echo\n{}", script.folder_script()))?;
        let Some(found) = FoundFolder::parse(&answer)? else {
            return Err(first_refusal.unwrap_or_else(|| impossible(nowhere(NO_FOLDER))));
        };
        let tried = found.tried.filter(|tried| (folders_to_skip + 1..=MAX_FOLDERS).contains(tried));
        let Some(tried) = tried.filter(|_| found.folder.ends_with(&format!("/{name}"))) else {
            return Err(senseless());
        };
        let placement = Placement {
            folder: found.folder.into(),
            endpoint: endpoint.without_become(),
            is_complete: false,
            binary: Arc::default(),
            files: Arc::default(),
        };
        *slot = Some(placement.clone());
        let binary = HostKind::parse(&kind)?.runner(binaries)?.map_err(impossible)?;
        let files = match binary.with_unpacker() {
            Some((unpacker, packed)) => vec![("upload", packed), ("unpacker", unpacker)],
            None => vec![("upload", binary.plain())],
        };
        trace(endpoint.host(), || {
            format!("PUT the {} runner in {} ({} bytes)", binary.architecture, found.folder, files[0].1.len())
        });
        let put = |(name, bytes): &(_, &[u8])| shell.put(&format!("{}/{name}", found.folder), |it| it.write_all(bytes));
        match files.iter().try_for_each(put).map(|()| files.len() > 1) {
            Ok(is_packed) => break (placement, binary, is_packed),
            // A plugin's files may not reach all that its commands do. Docker's API, for one, sees no tmpfs.
            Err(refusal @ (Error::Failed(_) | Error::Unreachable(_))) => {
                let refusal = first_refusal.get_or_insert(refusal);
                shell.run(&removal(&placement), None).map_err(|_| refusal.clone())?;
                (*slot, folders_to_skip) = (None, tried);
            }
            Err(error) => return Err(error),
        }
    };
    let [upload, unpacker] = ["upload", "unpacker"].map(|name| format!("{}/{name}", quote(&placement.folder)));
    // The plugin may have made the file as another user, so its mode is set on a copy.
    let unpack = if is_packed {
        format!("cat {unpacker} >{unpacker}2 && chmod 700 {unpacker}2 && {unpacker}2")
    } else {
        "cat".into()
    };
    let (runner, size) = (placement.runner(), binary.size());
    let script = format!(
        "_out=$({{ {unpack} <{upload} >>{runner} && [ $(wc -c <{runner}) -eq {size} ] && {runner} --version; }} 2>&1) && \
         _out=started; rm -f {upload} {unpacker} {unpacker}2; echo; echo {name} $_out"
    );
    let ([answer], machine) = (shell.ask(&name, &script)?, binary.architecture.clone());
    match answer.as_str() {
        "started" => Ok(slot.insert(Placement { is_complete: true, binary, ..placement }).clone()),
        "" => Err(impossible(unrunnable(&machine, "it did not arrive whole"))),
        why => Err(impossible(unrunnable(&machine, why))),
    }
}

fn removal(placement: &Placement) -> String {
    format!("if {}; then rm -rf {}; fi", placement.ownership_test(), quote(&placement.folder))
}

fn remove(placement: &Placement) {
    let Placement { endpoint, folder, .. } = placement;
    let Some(plugin) = endpoint.route.plugin() else { return };
    trace(endpoint.host(), || format!("REMOVE {folder}"));
    let (executable, stop) = (&endpoint.startup.shell, Stop::after(PLUGIN_TIMEOUT));
    let outcome = HostShell { login: plugin.login(true), executable, stop }.run(&removal(placement), None);
    if !outcome.is_ok_and(|output| output.rc == 0) {
        let report = Diagnostic::new(format!("Could not remove errand's runner from {}.", endpoint.host()));
        warn(report.hint(format!("If the host still exists, delete {folder} there.")));
    }
}
