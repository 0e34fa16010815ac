//! A guard's files. They lie in the record's folder, and must last through a loss of power.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use protocol::undo::guard::{Arming, GuardState, Ticket};
use sdk::system::Time;
use sdk::target::random_name;
use sdk::undo::store::{self, GUARD};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::super::program::OWN_EXECUTABLE;

/// The guard is in force for as long as this exists. Its watcher keeps it locked.
const PLAN: &str = "plan";
const TICKET: &str = "ticket";
const ALLOWANCE: &str = "allowance";

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub arming: Arming,
    pub secret: String,
    /// The units that served SSH when the guard was set up.
    pub ssh_units: Vec<String>,
}

impl Plan {
    pub fn create(folder: &Path, arming: Arming, ssh_units: Vec<String>) -> io::Result<Self> {
        _ = fs::remove_dir_all(folder.join(GUARD));
        DirBuilder::new().mode(0o700).create(folder.join(GUARD))?;
        let mut copy = File::create_new(program(folder))?;
        io::copy(&mut File::open(OWN_EXECUTABLE)?, &mut copy)?;
        // Root's watcher runs it as other users too.
        copy.set_permissions(Permissions::from_mode(0o755))?;
        copy.sync_all()?;
        let plan = Self { arming, secret: random_name(12) + &random_name(12), ssh_units };
        write(&path(folder), &plan).map(|()| plan)
    }

    pub fn read(folder: &Path) -> io::Result<Self> {
        read(&path(folder))
    }
}

pub fn path(folder: &Path) -> PathBuf {
    folder.join(GUARD).join(PLAN)
}

pub fn program(folder: &Path) -> PathBuf {
    folder.join(GUARD).join("errand-guard")
}

pub fn is_watched(folder: &Path) -> bool {
    File::open(path(folder)).is_ok_and(|plan| plan.try_lock_shared().is_err())
}

pub fn ticket(folder: &Path) -> io::Result<Ticket> {
    read(&folder.join(GUARD).join(TICKET))
}

pub fn set_ticket(folder: &Path, ticket: &Ticket) -> io::Result<()> {
    fs::write(folder.join(GUARD).join(TICKET), serde_json::to_vec(ticket)?)
}

/// What is left of the silence that was allowed. The clock may be wrong after a boot, so it never grows.
pub fn allowance(folder: &Path) -> Duration {
    let (since, seconds): (i64, u32) = read(&folder.join(GUARD).join(ALLOWANCE)).unwrap_or_default();
    Duration::from_secs(u64::from(seconds).saturating_sub((Time::now().seconds - since).max(0).unsigned_abs()))
}

pub fn set_allowance(folder: &Path, seconds: u32) -> io::Result<()> {
    write(&folder.join(GUARD).join(ALLOWANCE), &(Time::now().seconds, seconds))
}

/// Set once a rollback has begun. It stays with the record, for a controller that comes back.
pub fn outcome(folder: &Path) -> Option<GuardState> {
    let path = folder.join(store::ROLLED_BACK);
    path.exists().then(|| read(&path).unwrap_or(GuardState::RollingBack))
}

pub fn set_outcome(folder: &Path, state: &GuardState) -> io::Result<()> {
    write(&folder.join(store::ROLLED_BACK), state)
}

fn read<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

fn write(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write_durably(path, &serde_json::to_vec(value)?, 0o600)
}

pub fn write_durably(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let draft = path.with_extension("new");
    let write = || {
        let mut file = File::create(&draft)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(&draft, path)
    };
    write().inspect_err(|_| _ = fs::remove_file(&draft))?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}
