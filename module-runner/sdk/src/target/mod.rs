//! A module's view of the host. It may look at anything, and changes things only by passing a [`Step`] to
//! [`Target::apply`].
//!
//! That one door is what lets the framework do three things for every module: leave changes out in check mode, work out
//! `changed` and the diff, and tell the controller what may have been written. Each step adds its effect to a log (see
//! `log.rs`), and `Target::finish` completes the module's result from that. The other files here add methods to
//! [`Target`], by subject. All of them reach the host through a [`System`].

mod accounts;
mod attributes;
mod command;
pub mod digest;
mod edit_lock;
pub mod flags;
mod helper;
mod host_names;
mod log;
pub mod mode;
mod observe;
mod recording;
mod selinux;
pub mod step;
mod temporary;
mod transfer;
mod write;

use std::cell::{OnceCell, RefCell};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::thread::ScopedJoinHandle;
use std::time::{Duration, Instant};

pub use accounts::{Group, User};
pub use attributes::FileAttributes;
pub use command::{ChangedIf, Command, Output};
pub use log::PropertyDiff;
pub use observe::{LINK_LIMIT, state_name};
use protocol::{Effect, EffectLog, EffectStatus, Json, JsonMap, ModuleRequest};
use pycompat::{bytes, path};
pub use temporary::Staged;
pub use temporary::random_name;
pub use transfer::Receiver;

use crate::system::{Change, Login};
use crate::undo::Affects;
use crate::{Context, Failure, Peer, Result, System, fields};

/// Something that changes the host.
pub trait Step {
    type Done;

    #[doc(hidden)]
    fn apply_to(self, target: &mut Target) -> Result<Self::Done>;
}

pub struct Target<'a> {
    request: &'a ModuleRequest,
    system: &'a dyn System,
    peer: &'a dyn Peer,
    login: &'a Login,
    cwd: String,
    log: log::StepLog,
    warnings: RefCell<Vec<String>>,
    accounts: accounts::AccountCache,
    scratch: OnceCell<temporary::Temporary<'a>>,
    edit_lock: OnceCell<UnixListener>,
    affected: Option<Affects>,
}

impl<'a> Target<'a> {
    pub fn new(request: &'a ModuleRequest, system: &'a dyn System, peer: &'a dyn Peer) -> Result<Self> {
        let login = system.login().context("Could not find out who is logged in")?;
        Ok(Self {
            request,
            system,
            peer,
            login,
            cwd: request.cwd.as_ref().map_or_else(|| login.cwd.clone(), |cwd| path::join(&login.cwd, cwd)),
            log: log::StepLog::default(),
            warnings: RefCell::default(),
            accounts: accounts::AccountCache::default(),
            scratch: OnceCell::new(),
            edit_lock: OnceCell::new(),
            affected: None,
        })
    }

    /// Makes a change, or in check mode only notes that it would.
    pub fn apply<S: Step>(&mut self, step: S) -> Result<S::Done> {
        step.apply_to(self)
    }

    /// Applies steps that the task does not report as a change, such as refreshing an index or reloading unit files.
    /// They are still logged, and still left out in check mode.
    pub fn without_reporting<T>(&mut self, steps: impl FnOnce(&mut Self) -> T) -> T {
        let was_unreported = std::mem::replace(&mut self.log.is_unreported, true);
        let done = steps(self);
        self.log.is_unreported = was_unreported;
        done
    }

    /// Makes the task `changed` for a reason that none of its steps can show. It is a last resort.
    pub fn report_change(&mut self, what: &str) {
        self.record(self.change_status(), |_| Effect::Other { what: what.into() });
    }

    fn change_status(&self) -> EffectStatus {
        if self.check_mode() { EffectStatus::Predicted } else { EffectStatus::Changed }
    }

    /// Looks at the host once for each item, on a thread each where that is possible. The results keep their order.
    pub fn look_at_once<I: Sync, T: Send>(&self, items: &[I], look: impl Fn(&Target, &I) -> T + Sync) -> Vec<T> {
        let (request, system, peer, cwd, look) = (self.request, self.system, self.peer, &self.cwd, &look);
        let apart = move |item| {
            let target = Target { cwd: cwd.clone(), ..Target::new(request, system, peer).ok()? };
            Some((look(&target, item), target.warnings.take()))
        };
        std::thread::scope(|scope| {
            let start = |item| std::thread::Builder::new().spawn_scoped(scope, move || apart(item)).ok();
            let threads: Vec<_> = items.iter().map(|item| if self.is_native() { start(item) } else { None }).collect();
            let finish = |(thread, item): (Option<ScopedJoinHandle<_>>, _)| {
                let seen: Option<(T, Vec<String>)> = thread.and_then(|thread| thread.join().ok()?);
                let (result, warnings) = seen.unwrap_or_else(|| (look(self, item), Vec::new()));
                warnings.into_iter().for_each(|warning| self.warn(warning));
                result
            };
            threads.into_iter().zip(items).map(finish).collect()
        })
    }

    /// Whether any step so far has changed something, or would have.
    pub fn changed(&self) -> bool {
        self.log.effects.changed()
    }

    /// The file that holds the state of an async job.
    pub fn job_file(&self, folder: &str, id: &str) -> String {
        self.absolute(&pycompat::path::join(&self.expand(folder), id))
    }

    /// For wording a result, and for leaving out observations that depend on a step that was skipped.
    pub fn check_mode(&self) -> bool {
        self.request.check
    }

    pub fn diff_mode(&self) -> bool {
        self.request.diff
    }

    /// For a module that lays out its own `diff`.
    pub fn take_properties(&mut self) -> PropertyDiff {
        std::mem::take(&mut self.log.properties)
    }

    pub fn warn(&self, warning: impl Into<String>) {
        let (warning, mut warnings) = (warning.into(), self.warnings.borrow_mut());
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// What the controller's half of the task sent beside the arguments.
    pub fn action_data(&self) -> &'a protocol::ActionData {
        &self.request.action_data
    }

    pub fn is_native(&self) -> bool {
        self.system.is_native()
    }

    pub fn login(&self) -> &'a Login {
        self.login
    }

    /// Fails once the controller has given up on the task. Long loops call it.
    pub fn keep_going(&self) -> Result<()> {
        if self.peer.cancelled() { Err(Failure::new("The task was cancelled.")) } else { Ok(()) }
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let started = Instant::now();
        while let Some(left) = duration.checked_sub(started.elapsed()) {
            self.keep_going()?;
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
        self.keep_going()
    }

    /// What this task adds to the login's environment.
    pub fn added_environment(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        let pwd = self.request.cwd.as_deref().map(|cwd| ("PWD", cwd));
        pwd.into_iter().chain(self.request.environment.iter().map(|(name, value)| (name.as_str(), value.as_str())))
    }

    /// The task's environment. Where a name repeats, the later entry holds.
    pub fn environment(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        let login = self.login.environment.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        login.chain(self.added_environment())
    }

    pub fn env(&self, name: &str) -> Option<&str> {
        self.environment().rfind(|(known, _)| *known == name).map(|(_, value)| value)
    }

    /// Expands `$NAME`, then `~`.
    pub fn expand(&self, text: &str) -> String {
        self.expand_user(&path::expand_vars(text, |name| self.env(name).map(str::to_owned)))
    }

    pub fn expand_user(&self, text: &str) -> String {
        path::expand_user(text, |name| match (name, self.env("HOME")) {
            ("", Some(home)) => Some(home.into()),
            ("", None) => self.user_by_id(self.login.uid).map(|user| user.home),
            _ => self.user_by_name(name).map(|user| user.home),
        })
    }

    /// Makes relative paths start in `folder` for the rest of this task.
    pub fn enter(&mut self, folder: &str) -> Result<()> {
        let errno = match self.try_stat(folder, true) {
            Err(error) => return Err(Failure::io("enter", folder, &error)),
            Ok(stat) if !stat.is_dir() => libc::ENOTDIR,
            Ok(_) if !self.access(folder)?[2] => libc::EACCES,
            Ok(_) => {
                self.cwd = path::join(&self.cwd, folder);
                return Ok(());
            }
        };
        Err(Failure::io("enter", folder, &io::Error::from_raw_os_error(errno)))
    }

    /// `os.path.abspath`.
    pub fn absolute(&self, path: &str) -> String {
        path::normpath(&path::join(&self.cwd, path))
    }

    /// The path to hand to the system. The empty path stays empty: it must not come to mean the working folder.
    pub fn system_path(&self, path: &str) -> PathBuf {
        if path.is_empty() { PathBuf::new() } else { os_path(&path::join(&self.cwd, path)) }
    }

    /// Carries out `action` and logs it, or in check mode only logs it and gives `None`. Steps change the host through
    /// here, which is what makes check mode hold.
    fn perform<T, E>(
        &mut self,
        effect: impl FnOnce(&Self) -> Effect,
        action: impl FnOnce(&Self) -> std::result::Result<T, E>,
    ) -> std::result::Result<Option<T>, E> {
        if self.check_mode() {
            self.record(EffectStatus::Predicted, effect);
            return Ok(None);
        }
        let done = action(self);
        self.record(if done.is_ok() { EffectStatus::Changed } else { EffectStatus::Failed }, effect);
        done.map(Some)
    }

    fn record(&mut self, status: EffectStatus, effect: impl FnOnce(&Self) -> Effect) {
        let Some(status) = self.log.reported(status) else { return };
        let mut effects = std::mem::take(&mut self.log.effects);
        effects.push(status, || effect(self));
        self.log.effects = effects;
    }

    /// Performs one system call on a path that outlasts the task.
    fn change(&mut self, path: &str, change: Change) -> io::Result<()> {
        let effect = |target: &Self| effect_of(change, target.absolute(path));
        self.perform(effect, |target| target.system.change(&target.system_path(path), change))?;
        Ok(())
    }

    /// Changes one of the task's own temporary files, which is no effect on the host.
    fn change_temporary(&self, path: &str, change: Change) -> io::Result<()> {
        self.system.change(&self.system_path(path), change)
    }

    /// Completes a module's result with what the framework knows, and gives its effects with `secrets` masked.
    pub(crate) fn finish(mut self, returned: Result, secrets: &[String]) -> (JsonMap, EffectLog) {
        let mut result = self.log.complete(returned);
        // A user's module may return `changed` itself, and is believed even though no step shows a change.
        if result.get("changed").is_some_and(|changed| *changed != false) && !self.changed() {
            self.report_change("a change that the module reported");
        }
        if let Some(path) = result.get("path").or(result.get("dest")).and_then(Json::as_str) {
            result.extend(self.describe(path).unwrap_or_default());
        }
        if !self.warnings.get_mut().is_empty() {
            result.insert("warnings".into(), self.warnings.take().into());
        }
        self.log.effects.mask(secrets);
        (result, self.log.effects)
    }

    /// Ansible adds these to any result with a `path` or `dest` that exists.
    fn describe(&self, path: &str) -> Option<JsonMap> {
        let stat = self.try_stat(path, false).ok().filter(|stat| !stat.is_link() || self.exists(path))?;
        let mut described = fields! {
            uid: stat.uid,
            gid: stat.gid,
            owner: self.user_by_id(stat.uid).map_or_else(|| stat.uid.to_string(), |user| user.name),
            group: self.group_by_id(stat.gid).map_or_else(|| stat.gid.to_string(), |group| group.name),
            mode: mode::format(stat.permissions()),
            state: state_name(&stat),
            size: stat.size,
        };
        described.extend(self.selinux_context(path).map(|context| ("secontext".to_owned(), context.join(":").into())));
        Some(described)
    }
}

fn effect_of(change: Change, path: String) -> Effect {
    match change {
        Change::MakeDirectory { .. } => Effect::MadeFolder { path },
        Change::RemoveFile | Change::RemoveEmptyDirectory | Change::RemoveTree => Effect::Removed { path },
        Change::Rename { to } => Effect::Renamed { from: path, to: path_text(to) },
        Change::Symlink { to } | Change::HardLink { to } => Effect::Linked { path, to: path_text(to) },
        Change::Mode(_)
        | Change::Owner { .. }
        | Change::Times { .. }
        | Change::Touch
        | Change::ExtendedAttribute { .. } => Effect::SetAttributes { path },
    }
}

/// Text, which may hold escaped bytes, as the system's path.
pub fn os_path(text: &str) -> PathBuf {
    OsStr::from_bytes(&bytes::encode(text)).into()
}

pub fn path_text(path: impl AsRef<OsStr>) -> String {
    bytes::decode(path.as_ref().as_bytes()).into_owned()
}
