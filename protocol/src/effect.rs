//! What a request did to its host, as data.
//!
//! A module changes its host only through steps, and each step adds an [`Effect`] to the request's [`EffectLog`], with
//! a [`EffectStatus`] that says how far it got. The log answers two different questions. [`EffectLog::changed`] is the task's
//! `changed`, which includes what check mode only predicts. [`EffectLog::has_touched_host`] says whether the host may
//! now be different, which includes a step that failed half-way and a program that claims to have had nothing to do.
//!
//! The log travels to the controller, so it holds paths and command lines with their secrets masked, and never a
//! file's content, a program's input or its environment.

use serde::{Deserialize, Serialize};

use crate::{Json, passwords};

/// A task on a large tree has an effect for each file. Beyond this many, they are only counted.
const MAX_LISTED: usize = 64;

/// One thing that a step did or would do. Paths are absolute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// Made a file, or replaced its content.
    WroteFile {
        path: String,
    },
    /// Removed a file, a link or a whole tree.
    Removed {
        path: String,
    },
    Renamed {
        from: String,
        to: String,
    },
    MadeFolder {
        path: String,
    },
    /// Made `path` a hard or symbolic link.
    Linked {
        path: String,
        to: String,
    },
    /// Set an owner, a mode, times, flags or an SELinux context.
    SetAttributes {
        path: String,
    },
    /// Ran a program. `reverse` is the command that takes it back, where the module knows one.
    Ran {
        argv: Vec<String>,
        reverse: Option<Vec<String>>,
    },
    /// Anything else, such as a request to an API.
    Other {
        what: String,
    },
}

/// How far an effect got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EffectStatus {
    /// Check mode left it out, and a real run would change something.
    Predicted,
    /// It was carried out, and changed something.
    Changed,
    /// It was carried out, and does not count as a change. It may still have written, as to a package index.
    Unchanged,
    /// It was begun and did not end well, so any part of it may have happened.
    Failed,
}

/// The effects of one request, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EffectLog {
    listed: Vec<(Effect, EffectStatus)>,
    /// How many effects there were of each [`EffectStatus`], listed or not.
    counts: [usize; 4],
}

impl EffectLog {
    /// The log of something that ran unobserved, such as a foreign module or one that crashed.
    pub fn unknown(what: &str) -> Self {
        let mut log = Self::default();
        log.push(EffectStatus::Failed, || Effect::Other { what: what.into() });
        log
    }

    /// `effect` is called only if there is room to list it.
    pub fn push(&mut self, status: EffectStatus, effect: impl FnOnce() -> Effect) {
        self.counts[status as usize] += 1;
        if self.listed.len() < MAX_LISTED {
            self.listed.push((effect(), status));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    pub fn listed(&self) -> &[(Effect, EffectStatus)] {
        &self.listed
    }

    /// How many effects came after those that are listed.
    pub fn unlisted(&self) -> usize {
        self.counts.iter().fold(0, |sum: usize, count| sum.saturating_add(*count)).saturating_sub(self.listed.len())
    }

    /// Whether the task changed something, or in check mode would have.
    pub fn changed(&self) -> bool {
        self.has(EffectStatus::Changed) || self.has(EffectStatus::Predicted)
    }

    /// Whether the host may be different from before, whatever the task reports.
    pub fn has_touched_host(&self) -> bool {
        self.has(EffectStatus::Changed) || self.has(EffectStatus::Unchanged) || self.has(EffectStatus::Failed)
    }

    /// The paths that it wrote, if it is known to have done nothing else.
    pub fn written_paths(&self) -> Option<Vec<&str>> {
        let mut paths = Vec::new();
        for (effect, _) in &self.listed {
            match effect {
                Effect::WroteFile { path }
                | Effect::Removed { path }
                | Effect::MadeFolder { path }
                | Effect::SetAttributes { path } => paths.push(path.as_str()),
                Effect::Renamed { from: path, to } | Effect::Linked { path, to } => paths.extend([&**path, to]),
                Effect::Ran { .. } | Effect::Other { .. } => return None,
            }
        }
        (self.unlisted() == 0).then_some(paths)
    }

    fn has(&self, status: EffectStatus) -> bool {
        self.counts[status as usize] > 0
    }

    /// Masks the values of secret parameters, and the passwords that [`passwords`] finds.
    pub fn mask(&mut self, secrets: &[String]) {
        let mask_text = |text: &mut String| {
            for secret in secrets {
                *text = text.replace(secret, passwords::STARS);
            }
            if let Some(masked) = passwords::masked(text) {
                *text = masked;
            }
        };
        let mask_command = |argv: &mut Vec<String>| {
            for word in argv.iter_mut() {
                mask_text(word);
            }
            let mut words = Json::from(std::mem::take(argv));
            passwords::mask_command(&mut words);
            *argv = serde_json::from_value(words).unwrap_or_default();
        };
        for (effect, _) in &mut self.listed {
            match effect {
                Effect::WroteFile { path }
                | Effect::Removed { path }
                | Effect::MadeFolder { path }
                | Effect::SetAttributes { path } => mask_text(path),
                Effect::Renamed { from: path, to } | Effect::Linked { path, to } => {
                    mask_text(path);
                    mask_text(to);
                }
                Effect::Ran { argv, reverse } => {
                    mask_command(argv);
                    for command in reverse.iter_mut() {
                        mask_command(command);
                    }
                }
                Effect::Other { what } => mask_text(what),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Effect, EffectLog, EffectStatus, MAX_LISTED};

    fn removal() -> Effect {
        Effect::Removed { path: "/a".into() }
    }

    #[test]
    fn a_change_and_a_possible_write_are_different_questions() {
        let answers = |status| {
            let mut log = EffectLog::default();
            log.push(status, removal);
            (log.changed(), log.has_touched_host())
        };
        assert_eq!(answers(EffectStatus::Predicted), (true, false));
        assert_eq!(answers(EffectStatus::Changed), (true, true));
        assert_eq!(answers(EffectStatus::Unchanged), (false, true));
        assert_eq!(answers(EffectStatus::Failed), (false, true));
        assert!(!EffectLog::default().changed() && !EffectLog::default().has_touched_host());
    }

    #[test]
    fn an_effect_that_is_not_listed_still_counts() {
        let mut log = EffectLog::default();
        for _ in 0..MAX_LISTED {
            log.push(EffectStatus::Unchanged, removal);
        }
        log.push(EffectStatus::Changed, || unreachable!("there is no room for it"));
        let log: EffectLog = serde_json::from_str(&serde_json::to_string(&log).unwrap()).unwrap();
        assert_eq!((log.listed().len(), log.unlisted(), log.changed()), (MAX_LISTED, 1, true));
    }

    #[test]
    fn secrets_and_passwords_are_masked() {
        let words = |line: &str| line.split(' ').map(str::to_owned).collect::<Vec<_>>();
        let mut log = EffectLog::default();
        log.push(EffectStatus::Changed, || Effect::Ran {
            argv: words("tool -k hunter2 --password swordfish https://me:letmein@example.org/"),
            reverse: Some(words("tool --password=swordfish -khunter2")),
        });
        log.push(EffectStatus::Changed, || Effect::Linked { path: "/hunter2".into(), to: "/b/hunter2".into() });
        log.mask(&["hunter2".into()]);
        let sent = serde_json::to_string(&log).unwrap();
        assert!(["hunter2", "swordfish", "letmein"].iter().all(|secret| !sent.contains(secret)), "{sent}");
        assert!(sent.contains(r#""tool","-k","********","--password","********""#), "{sent}");
    }
}
