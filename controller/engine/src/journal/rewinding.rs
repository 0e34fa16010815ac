//! Where a host goes on: at the task that stopped it, or earlier if a `rescue` may have taken its block's work back.

use super::progress::{Entry, Progress, TakenBack, Unfinished};
use super::signature::{Kind, Signature, is_in_section};

impl TakenBack {
    fn has(&self, task: &Signature) -> bool {
        is_in_section(&task.path, &self.block, "block")
    }
}

impl Progress {
    /// Called after the last record of each run.
    pub(super) fn end_run(&mut self) {
        let Some(mut stop) = self.stop.take() else { return };
        while self.passed[stop].task.always_fails
            && let Some(cause) = self.cause_of(stop)
        {
            stop = cause;
        }
        let cause = self.cause_of(stop);
        self.rewind(stop);
        self.cause_of_stop = cause;
    }

    /// The failure that led to the innermost `rescue` around the task at `index`. It may be that of a flushed handler.
    fn cause_of(&self, index: usize) -> Option<usize> {
        let block = self.passed[index].task.blocks_by("rescue").pop()?;
        let is_inside = |task: &Signature| task.is_handler || is_in_section(&task.path, block, "block");
        self.passed[..index].iter().rposition(|it| it.outcome.went_wrong() && is_inside(&it.task))
    }

    /// Has the host go on from the task at `index`. What has finished since then is kept in `after_stop`.
    pub fn rewind(&mut self, index: usize) {
        self.cause_of_stop = None;
        let index = index.min(self.passed.len());
        if index == self.passed.len() {
            return;
        }
        // A `rescue` belongs to one failure, so another failure needs it anew.
        let is_rescue = |place| self.cause_of(place).is_some_and(|cause| cause >= index);
        let rescues = Vec::from_iter((index..self.passed.len()).map(is_rescue));
        let puts_right = self.task_to_put_right() == Some(index);
        self.taken_back = self.block_taken_back(index);
        let later = self.passed.split_off(index);
        let has_changed = |it: &&Entry| it.outcome.has_changed() && !it.task.is_handler;
        if later[0].part_done.is_some() {
            self.changed_after_stop =
                later.iter().skip(1).filter(has_changed).map(|it| it.task.title.clone()).collect();
        }
        self.unfinished.iter_mut().for_each(|it| it.is_next = false);
        let (mut finished, is_in_handler) = (Vec::new(), later[0].task.is_handler);
        for (offset, mut entry) in later.into_iter().enumerate() {
            entry.is_outdated |= puts_right && entry.task.kind != Kind::Local && entry.task.is_handler == is_in_handler;
            match entry.part_done.take() {
                _ if rescues[offset] => {}
                Some(mut part) => {
                    if self.taken_back.is_some() && part.task.kind == Kind::Converges {
                        part.start_over();
                    }
                    self.unfinished.push(Unfinished { is_next: offset == 0, ..*part });
                }
                None if entry.outcome.has_run() => finished.push(entry),
                None => {}
            }
        }
        self.after_stop.splice(..0, finished);
    }

    /// The outermost block around the failure at `index` whose `rescue` has changed the host since.
    fn block_taken_back(&self, index: usize) -> Option<TakenBack> {
        let (until, later) = self.passed.split_at(index + 1);
        let failed = until.last().filter(|it| it.outcome.went_wrong())?;
        // A handler is in the block that has flushed it.
        let flush = until.iter().rfind(|it| !it.task.is_handler).unwrap_or(failed);
        let is_around = |block: &&str| [failed, flush].iter().any(|it| is_in_section(&it.task.path, block, "block"));
        let changes = later.iter().filter(|it| it.outcome.has_changed() && it.task.kind != Kind::Local);
        let block = changes.flat_map(|it| it.task.blocks_by("rescue")).filter(is_around).min_by_key(|it| it.len())?;
        // Only this round of a looped include counts.
        let round = later.iter().find(|it| is_in_section(&it.task.path, block, "rescue"))?.iterations.indexes();
        let is_inside =
            |it: &Entry| is_in_section(&it.task.path, block, "block") && it.iterations.indexes().starts_with(round);
        Some(TakenBack { block: block.into(), start: until.iter().position(is_inside)? })
    }

    /// The first finished task of a block that was taken back which can be put right by running it again.
    pub fn task_to_put_right(&self) -> Option<usize> {
        let block = self.taken_back.as_ref()?;
        let converges = |it: &Entry| block.has(&it.task) && it.task.kind == Kind::Converges && it.outcome.has_run();
        Some(block.start + self.passed.get(block.start..)?.iter().position(converges)?)
    }

    /// That task, and a command that has finished after it. To repeat the first alone could spoil the work of the second.
    pub fn obstacle(&self) -> Option<(&Signature, &Signature)> {
        let (index, block) = (self.task_to_put_right()?, self.taken_back.as_ref()?);
        let whole = self.passed[index..].iter().filter(|it| it.outcome.has_changed()).map(|it| &*it.task);
        let partly =
            self.unfinished.iter().filter(|it| it.is_next && it.items.iter().any(|it| it.outcome.has_changed()));
        let command = whole.chain(partly.map(|it| &*it.task)).find(|it| it.kind == Kind::Acts && block.has(it))?;
        Some((&self.passed[index].task, command))
    }
}
