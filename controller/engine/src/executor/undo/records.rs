//! Finds the users who have records on a host. Each record is only ever read as its own user.

use std::collections::BTreeMap;

use base::value::Map;
use protocol::undo::{Listing, Order, RunSummary};
use transport::session::{Endpoint, SessionError};

use crate::executor::own_task::OwnTask;
use crate::executor::run::Run;
use crate::inventory::Name;

type Result<T> = std::result::Result<T, SessionError>;

pub struct HostRecords {
    pub name: Name,
    /// The user who logs in, and those whom that user's runs became or the command line names.
    users: Vec<RecordUser>,
}

#[derive(Clone)]
pub struct RecordUser {
    pub name: String,
    pub endpoint: Endpoint,
    pub listing: Listing,
}

impl AsRef<HostRecords> for HostRecords {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl HostRecords {
    pub fn find(task: &OwnTask, run: &Run, host: &Name) -> Result<Self> {
        let given = task.endpoint(host, Map::new())?;
        if let Some(locking) = &run.locking {
            locking.refusal(host).map_or(Ok(()), Err)?;
            locking.ensure(host, &given)?;
        }
        let mut users = Vec::new();
        add(&mut users, run, given.without_become())?;
        let noted = users[0].listing.runs.iter().flat_map(|run| run.users.clone());
        for name in Vec::from_iter(given.becomes().map(|(_, user)| user.to_owned()).into_iter().chain(noted)) {
            add_become_user(&mut users, task, run, host, &name)?;
        }
        Ok(Self { name: host.clone(), users })
    }

    /// The runs that may have changed something, each summed up over its users, whose names it has.
    pub fn runs(&self) -> BTreeMap<&str, RunSummary> {
        let mut runs = BTreeMap::<_, RunSummary>::new();
        for (user, share) in self.users.iter().flat_map(|user| user.listing.runs.iter().map(move |it| (user, it))) {
            if share.changes + share.irreversible > 0 || share.fault.is_some() {
                let sum = runs.entry(share.id.as_str()).or_default();
                sum.playbook.clone_from(&share.playbook);
                sum.changes += share.changes;
                sum.undone += share.undone;
                sum.irreversible += share.irreversible;
                sum.is_rolled_back |= share.is_rolled_back;
                sum.bytes += share.bytes;
                sum.users.push(user.name.clone());
                sum.fault = sum.fault.take().or(share.fault.clone());
            }
        }
        runs
    }

    /// Those with a record of the run, or of any. Root knows of users who logged in themselves. Their records never decide
    /// which run is the last, since anybody can make one.
    pub fn users_of(&self, task: &OwnTask, run: &Run, id: Option<&str>) -> Result<Vec<RecordUser>> {
        let (mut users, is_wanted) = (self.users.clone(), |other: &str| id.is_none_or(|id| id == other));
        for (name, ids) in self.users.iter().flat_map(|user| &user.listing.others) {
            if ids.iter().any(|other| is_wanted(other)) {
                add_become_user(&mut users, task, run, &self.name, name)?;
            }
        }
        users.retain(|user| user.listing.runs.iter().any(|run| is_wanted(&run.id)));
        Ok(users)
    }
}

fn add_become_user(users: &mut Vec<RecordUser>, task: &OwnTask, run: &Run, host: &Name, name: &str) -> Result<()> {
    if users.iter().any(|user| user.name == name) {
        return Ok(());
    }
    add(users, run, task.endpoint(host, Map::new().with("ansible_become", true).with("ansible_become_user", name))?)
}

fn add(users: &mut Vec<RecordUser>, run: &Run, endpoint: Endpoint) -> Result<()> {
    let listing: Listing = run.sessions.order(&endpoint, &Order::List)?;
    if users.iter().all(|user| user.listing.uid != listing.uid) {
        users.push(RecordUser { name: listing.user.clone(), endpoint, listing });
    }
    Ok(())
}
