//! The tasks that a run may come to, with those of the includes whose names are no templates.

use std::collections::HashSet;

use base::value::{Map, Value};

use super::{Action, Loaded, Loader, Play, RoleArgs, Step, TagFilter, Task, TaskFileArgs};

/// Which includes are loaded to look into them.
#[derive(Clone, Copy, PartialEq)]
pub enum Includes {
    None,
    Unconditional,
    All,
}

/// `visit` is also told whether the task is under no condition. An include that cannot be loaded is left to the run.
pub fn for_each_reachable_task(play: &Play, tags: &TagFilter, includes: Includes, visit: &mut dyn FnMut(&Task, bool)) {
    let mut walk = Walk { play, tags, includes, visit, loaded: HashSet::new() };
    play.sections.iter().for_each(|steps| walk.steps(steps, true));
}

struct Walk<'a> {
    play: &'a Play,
    tags: &'a TagFilter,
    includes: Includes,
    visit: &'a mut dyn FnMut(&Task, bool),
    loaded: HashSet<(String, bool)>,
}

impl Walk<'_> {
    fn steps(&mut self, steps: &[Step], is_certain: bool) {
        Step::for_each_task(steps, &mut |task| {
            if !self.tags.admits(&task.inherited.tags) {
                return;
            }
            let is_certain = is_certain && task.keywords.when.is_empty();
            (self.visit)(task, is_certain);
            if (self.includes == Includes::All || (self.includes == Includes::Unconditional && is_certain))
                && let Some(loaded) = self.load(task, is_certain)
            {
                self.steps(&loaded.steps, is_certain);
            }
        });
    }

    fn load(&mut self, task: &Task, is_certain: bool) -> Option<Loaded> {
        let mut args = task.call().filter(|_| task.is_include())?.args.clone();
        args.remove("apply");
        if args.values().filter_map(Value::as_text).any(|text| text.is_template()) {
            return None;
        }
        let loader = Loader::new(self.play.vars.clone());
        if let Action::IncludeRole(_) = task.action {
            let wanted = RoleArgs::new(&args, &task.keywords).ok()?;
            let is_new = self.loaded.insert((Value::from(args).repr(), is_certain));
            is_new.then(|| loader.include_role(task, &wanted, &Map::new()).ok())?
        } else {
            let wanted = TaskFileArgs::new(&args, &task.inherited, &self.play.vars.dir).ok()?;
            let is_new = self.loaded.insert((wanted.path.display().to_string(), is_certain));
            is_new.then(|| loader.include_tasks(task, &wanted, &Map::new()).ok())?
        }
    }
}
