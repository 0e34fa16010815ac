//! Goes through the steps that follow a task, for one host, without doing or showing anything.
//!
//! It follows blocks, roles and includes as the walk would if no task failed, and keeps the variables that tasks set to
//! itself. [`super::rehearsed_task`] deals with each task. Once anything is in doubt it still goes on, since the requests
//! that it finds are then only observed, and a wrong one costs nothing but time.

use std::collections::HashSet;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base::diagnostic::Result;
use base::value::Value;
use jinja::RenderControl;
use transport::session::{Call, Endpoint};

use super::expected::Expected;
use super::plan::Plan;
use crate::executor::handlers::notifications_of;
use crate::executor::results::{IncludeArgs, Inclusion};
use crate::executor::task::context::TaskContext;
use crate::executor::task::items::LoopPosition;
use crate::executor::task::prepare::ReadyTask;
use crate::executor::upcoming::Upcoming;
use crate::executor::window::Window;
use crate::playbook::{Loader, PlayVars, Role, Step, Task};
use crate::vars::VarUpdate;

/// How many tasks or items are looked at for each request that is wanted. The rest may be skipped or local ones.
const STEPS_PER_REQUEST: usize = 4;
/// The task whose turn it is waits meanwhile.
const TIME_LIMIT: Duration = Duration::from_millis(250);

/// Breaks where looking further is of no use.
pub type Flow<T = ()> = ControlFlow<(), T>;

pub struct Rehearsal<'a> {
    /// The task whose turn it is, and the way of its request.
    pub context: &'a TaskContext<'a>,
    pub endpoint: &'a Endpoint,
    pub plan: Plan,
    /// With the roles that have been included, and the host's variables as they will be.
    pub vars: PlayVars,
    /// The results of the tasks that notify a handler if they change something.
    pub notifiers: Vec<Expected>,
    /// The names and topics of the handlers that includes will bring.
    new_handlers: HashSet<String>,
    /// The roles that will have ended, and so may be done.
    ended_roles: HashSet<Arc<str>>,
    /// Whether the steps belong to an include that may be skipped.
    pub is_conditional: bool,
    /// How many requests the plan may have.
    limit: usize,
    steps: usize,
    started: Instant,
}

/// `call` is the request of the task whose turn it is, and comes first.
pub fn plan(
    context: &TaskContext,
    ready: &ReadyTask,
    endpoint: &Endpoint,
    call: Call<'static>,
    position: Option<&LoopPosition>,
    window: &mut Window,
) -> Plan {
    let (limit, window) = (window.items(), window.next_size());
    let (run, host) = (context.run(), &context.host.name);
    // A person or a plugin has a say between two tasks.
    let is_watched = run.options.step || run.listener.wants_details() || run.store.has_plugin_vars();
    let is_alone = context.is_alone && !is_watched;
    // Among several hosts, nothing that is observed after an effect is of use.
    let looks_further = window > 0 && (is_alone || sdk::may_be_observed(&call.request));
    let mut vars = context.batch.vars.read_recursive().clone();
    vars.rehearsed = Some(Arc::new((host.clone(), run.store.runtime_vars(host))));
    let mut rehearsal = Rehearsal {
        context,
        endpoint,
        plan: Plan::new(is_alone),
        vars,
        notifiers: Vec::new(),
        new_handlers: HashSet::new(),
        ended_roles: HashSet::new(),
        is_conditional: false,
        limit,
        steps: 0,
        started: Instant::now(),
    };
    if rehearsal.current_task(ready, call, position).is_continue() && looks_further {
        if !is_alone {
            rehearsal.plan.doubt();
        }
        (rehearsal.limit, rehearsal.steps) = (rehearsal.plan.len() + window, 0);
        _ = rehearsal.follow(context.upcoming);
    }
    rehearsal.plan
}

impl Rehearsal<'_> {
    /// Counts a task or an item, and breaks at the limits.
    pub fn take_step(&mut self) -> Flow {
        self.steps += 1;
        let is_full = self.plan.len() >= self.limit || self.plan.is_heavy();
        let is_long = self.steps > STEPS_PER_REQUEST * self.limit || self.started.elapsed() > TIME_LIMIT;
        if is_full || is_long { Break(()) } else { Continue(()) }
    }

    /// Runs `work` under a control that allows no effect. `None`, and a doubt, if it fails or could turn out otherwise at
    /// the task's turn.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&Self, &RenderControl) -> Result<T>) -> Option<T> {
        let (outcome, paths) = jinja::rehearse(|| self.context.control.ahead(|control| work(self, control)));
        self.plan.note_reads(paths);
        let is_guesswork = self.plan.questions.take_unanswerable() || self.context.control.was_interrupted();
        let outcome = outcome.and_then(Result::ok).filter(|_| !is_guesswork);
        if outcome.is_none() {
            self.plan.doubt();
        }
        outcome
    }

    pub fn set_vars(&mut self, update: &VarUpdate) {
        if let Some(rehearsed) = &mut self.vars.rehearsed {
            Arc::make_mut(rehearsed).1.update_vars(update, self.context.run().config());
        }
    }

    /// Notifying a handler that does not exist ends the run.
    pub fn knows_handler(&self, notification: &Value) -> bool {
        let name = notification.to_string();
        self.new_handlers.contains(&name) || self.context.batch.handlers.read_recursive().hears(&name)
    }

    /// What follows is sure only if no handler is due.
    pub fn flush_handlers(&mut self) {
        let state = self.context.host.state();
        let is_notified = !state.notifications.is_empty() || !state.handlers_due.is_empty();
        if is_notified || self.notifiers.drain(..).any(|result| result.flag("changed") != Some(false)) {
            self.plan.doubt();
        }
    }

    /// Loads all that an include asks for, and then goes through it, as the walk does.
    pub fn include(&mut self, task: &Task, inclusions: &[Inclusion], is_conditional: bool) -> Flow {
        let mut all = Vec::new();
        for Inclusion { args, item, .. } in inclusions {
            self.take_step()?;
            let load = |this: &Self, control: &RenderControl| {
                let loader = Loader::new(this.vars.clone().under(control));
                let loaded = match args {
                    IncludeArgs::Tasks(args) => loader.include_tasks(task, args, item),
                    IncludeArgs::Role(args) => loader.include_role(task, args, item),
                    IncludeArgs::Block => Ok(Default::default()),
                }?;
                loaded.roles.iter().for_each(|(role, _)| jinja::note_path(&role.path));
                Step::require_tags(&loaded.steps).map(|()| loaded)
            };
            let Some(loaded) = self.attempt(load) else { return Break(()) };
            for (role, public) in &loaded.roles {
                self.vars.add_role(role, *public);
            }
            for handler in loaded.handlers.iter().flatten() {
                // Rendering a name could do anything.
                let name = handler.name.as_ref().filter(|name| !name.is_template());
                if name.is_none() && handler.name.is_some() {
                    self.plan.doubt();
                }
                self.new_handlers.extend(notifications_of(handler, name.map(|name| name.as_str())));
            }
            all.push(loaded);
        }
        let outer = std::mem::replace(&mut self.is_conditional, is_conditional);
        let flow = all.iter().try_for_each(|loaded| self.steps(&loaded.steps));
        self.is_conditional = outer;
        // If the include is skipped, nothing in it has stood in the way.
        if is_conditional && !outer { self.take_step() } else { flow }
    }

    fn follow(&mut self, mut upcoming: &Upcoming) -> Flow {
        loop {
            upcoming = match *upcoming {
                Upcoming::Steps(steps, then) => self.steps(steps).map_continue(|()| then)?,
                Upcoming::Includes(all, then) => {
                    let host = self.context.host;
                    let mut own = all.iter().filter(|it| it.hosts.iter().any(|other| std::ptr::eq(*other, host)));
                    own.try_for_each(|included| self.steps(&included.loaded.steps))?;
                    then
                }
                Upcoming::EndOfRole(role, then) => {
                    self.ended_roles.insert(role.identity.clone());
                    then
                }
                Upcoming::Handlers(then) => {
                    self.flush_handlers();
                    then
                }
                Upcoming::Unknown => return Break(()),
            };
        }
    }

    fn steps(&mut self, steps: &[Step]) -> Flow {
        steps.iter().try_for_each(|step| match step {
            Step::Task(task) if self.context.batch.admits(task) => self.later_task(task),
            Step::Task(_) => Continue(()),
            Step::Block(block) if block.head.is_some() => Break(()),
            Step::Block(block) => [&block.body, &block.always].into_iter().try_for_each(|steps| self.steps(steps)),
            Step::Role(role, steps) => self.role(role, steps),
        })
    }

    fn role(&mut self, role: &Role, steps: &[Step]) -> Flow {
        if !role.allows_duplicates {
            let state = self.context.host.state();
            let has_ended = self.ended_roles.contains(&role.identity);
            if has_ended || state.roles_done.contains(&role.identity) {
                // A role whose tasks were all skipped is not done, and would run again.
                if !state.roles_begun.contains(&role.identity) {
                    self.plan.doubt();
                }
                return Continue(());
            }
        }
        self.steps(steps)?;
        self.ended_roles.insert(role.identity.clone());
        Continue(())
    }
}
