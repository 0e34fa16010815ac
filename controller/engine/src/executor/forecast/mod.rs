//! Finds what would stop a run, without running anything. `errand lint` reports it.
//!
//! It goes through the plays in order, for a few hosts that stand for all, and renders what it can with their real
//! variables. Whatever only a run would tell, such as a fact or a result, is *unknown* (`knowledge`), and a render that
//! touches it gives no answer. An unknown condition lowers the [`Reach`] of its task, and with that the trust in what is
//! found there.
//!
//! | File | Does |
//! |---|---|
//! | `walk` | plays, blocks, loops and conditions |
//! | `probe` | renders one value, and reports what is undefined in it |
//! | `effects` | what a task leaves for later ones: variables, and reasons to stop |
//! | `registered` | the keys that a result cannot have |
//! | `includes` | loads what an include may mean |
//! | `checks` | a task's parameters and source file, a role's arguments, and notifications |

mod checks;
mod effects;
mod includes;
mod knowledge;
mod probe;
mod registered;
mod walk;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use base::diagnostic::{Diagnostic, Origin};
use base::value::{Map, Value};
use jinja::RenderControl;
use knowledge::Knowledge;
pub use knowledge::usual_names;

use crate::inventory::{Name, split_pattern};
use crate::playbook::{Files, Play, Playbook, Step, keywords};
use crate::vars::{Scope, Store};

/// Of the hosts that differ in their groups or in the names of their variables.
const MAX_HOSTS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fault {
    Load,
    /// A file of variables could not be read, so less was checked.
    Unread,
    Loop,
    Undefined,
    Conditional,
    Parameter,
    MissingSource,
    MissingHandler,
    RoleArguments,
}

pub struct Forecast {
    pub fault: Fault,
    pub error: Diagnostic,
    /// Where the task stands that would fail. The error may lie in a template or a variable.
    pub task: Option<Origin>,
    /// It holds only if nothing else in the project declares this name.
    pub unless_declared: Option<String>,
}

/// How much is known of the inventory and of `-e`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Given {
    /// Any variable that the playbook does not set may be given.
    Nothing,
    /// The usual inventory, but not the command line.
    Inventory,
    All,
}

/// How sure it is that a run comes to some place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Never,
    /// It depends on a variable that is unknown, and so may be switched off on purpose.
    Doubtful,
    /// It depends only on the state of the host.
    Open,
    Certain,
}

pub fn of_playbook(path: &Path, store: &Arc<Store>, given: Given) -> Vec<Forecast> {
    let load = |files: &Arc<Files>| Playbook::load(&path.to_string_lossy(), 0, files).map(|playbook| playbook.plays);
    forecast(store, Knowledge::new(given, true), load)
}

/// For a role that no playbook uses. Its caller may provide any variable, fact, file or handler.
pub fn of_role(path: &Path, store: &Arc<Store>) -> Vec<Forecast> {
    let entry = Map::new().with("hosts", "all").with("roles", vec![Value::from(path)]);
    // A role may name the others in its folder.
    let load = |files: &Arc<Files>| Ok(vec![Play::ad_hoc(&entry, path.parent().unwrap_or(path), files)?]);
    forecast(store, Knowledge::new(Given::Nothing, false), load)
}

fn forecast(
    store: &Arc<Store>,
    mut knowledge: Knowledge,
    load: impl FnOnce(&Arc<Files>) -> base::diagnostic::Result<Vec<Play>>,
) -> Vec<Forecast> {
    let mut found = Vec::new();
    let work = |control: &RenderControl| {
        let files = Files::forgiving(store.clone(), control);
        let plays = files.forgive(load(&files)).ok().flatten().unwrap_or_default();
        knowledge.note_left_out(&files, Reach::Certain, &mut found);
        let is_playbook = knowledge.is_playbook;
        for steps in plays.iter().flat_map(|play| &play.sections).filter(|_| is_playbook) {
            Step::for_each_task(steps, &mut |task| knowledge.note_local_names(task));
        }
        for play in &plays {
            store.set_playbook_dir(&play.vars.dir);
            let before = knowledge.clone();
            for host in hosts_to_try(play, store, &before) {
                let learnt = walk::play(play, host, before.clone(), &mut found);
                knowledge.add(learnt);
            }
        }
    };
    jinja::rehearse(|| RenderControl::default().ahead(work));
    let mut seen = HashSet::new();
    found.sort_by_key(|it| it.unless_declared.is_some());
    found.retain(|it| seen.insert((it.fault, it.error.origin(), it.error.cause().to_owned())));
    found
}

/// `None` stands for a host of which nothing is known.
fn hosts_to_try(play: &Play, store: &Arc<Store>, knowledge: &Knowledge) -> Vec<Option<Name>> {
    let select = || {
        let templar = play.vars.scope(None, None).ok()?.into_templar();
        let patterns = keywords::items(&templar.render(play.keywords.hosts.written()?).ok()?);
        let terms = patterns.iter().flat_map(keywords::items).flat_map(|it| split_pattern(&it.to_string()));
        store.select(&Vec::from_iter(terms)).ok()
    };
    let mut hosts = if knowledge.given == Given::Nothing { Vec::new() } else { select().unwrap_or_default() };
    let mut shapes = HashSet::new();
    hosts.retain(|host| {
        let names = || Scope::of_host(store, host).map(|scope| jinja::Variables::names(&scope)).ok();
        shapes.len() < MAX_HOSTS && {
            let groups = store.inventory().groups_of(host);
            shapes.insert((groups, names()))
        }
    });
    if hosts.is_empty() { vec![None] } else { hosts.into_iter().map(Some).collect() }
}
