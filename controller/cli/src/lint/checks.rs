//! What the rules look for in one task.
//!
//! The rules name modules, as ansible-lint's do. That is a rule's own content, and includes modules that errand lacks.

use std::sync::LazyLock;

use base::value::key_value::RAW_PARAMS;
use base::value::{Map, Value};
use engine::playbook::{ModuleCall, short_name};
use fancy_regex::Regex;

use super::Violation;
use super::appending::appended_file;
use super::fixes::Fix;
use super::rules::*;
use super::word_list::is_listed;

/// A program, the module for it, and the first arguments that ask for something that the module lacks.
const PROGRAMS: &[(&str, &str, &str)] = &[
    ("apt-get", "ansible.builtin.apt", ""),
    ("chkconfig", "ansible.builtin.service", ""),
    ("curl", "ansible.builtin.get_url or uri", ""),
    ("git", "ansible.builtin.git", "branch lfs log rev-parse"),
    ("hg", "community.general.hg", ""),
    ("letsencrypt", "community.crypto.acme_certificate", ""),
    ("mktemp", "ansible.builtin.tempfile", ""),
    ("mount", "ansible.posix.mount", ""),
    ("patch", "ansible.posix.patch", ""),
    ("rpm", "ansible.builtin.dnf or rpm_key", "--nodeps"),
    ("rsync", "ansible.posix.synchronize", ""),
    ("sed", "ansible.builtin.lineinfile, replace or template", ""),
    ("service", "ansible.builtin.service", ""),
    ("supervisorctl", "community.general.supervisorctl", ""),
    ("svn", "ansible.builtin.subversion", ""),
    (
        "systemctl",
        "ansible.builtin.systemd_service",
        "--version get-default kill reset-failed set-default set-environment set-property show-environment status \
         unset-environment",
    ),
    ("tar", "ansible.builtin.unarchive", ""),
    ("unzip", "ansible.builtin.unarchive", ""),
    ("wget", "ansible.builtin.get_url or uri", ""),
    ("yum", "ansible.builtin.dnf", "clean history info"),
];
const PACKAGE_MODULES: &str = "apk apt bower bundler dnf easy_install gem homebrew jenkins_plugin npm openbsd_pkg \
    package pacman pear pip pkg5 pkgutil portage slackpkg sorcery swdepot win_chocolatey yarn yum zypper";
const MODULES_WITH_A_MODE: &str = "assemble copy file ini_file lineinfile replace synchronize template unarchive";

static TEMPLATES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}"));
static PIPEFAIL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*set\b.*[-+][a-zA-Z]*o\s*pipefail"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// What a task inherits from the place where it is written.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct TaskPlacement {
    pub is_handler: bool,
    /// Whether a block around it has a `when`.
    pub is_conditional: bool,
}

#[derive(Clone, Copy)]
pub struct LintedTask<'a> {
    pub entry: &'a Map,
    pub call: &'a ModuleCall,
    pub context: TaskPlacement,
}

impl LintedTask<'_> {
    pub fn violations(&self) -> impl Iterator<Item = Violation> {
        let found = [
            self.always_changes(),
            self.replaces_a_module(),
            self.hides_a_failure(),
            self.always_appends(),
            self.has_a_decimal_mode(),
            self.leaves_the_mode_open(),
            self.follows_the_latest(),
        ];
        found.into_iter().flatten()
    }

    /// As ansible-lint does, this goes by the name that is written.
    fn module(&self) -> &str {
        self.call.written.strip_prefix("ansible.builtin.").unwrap_or(&self.call.written)
    }

    fn argument(&self, name: &str) -> Option<&Value> {
        self.call.args.get(name).filter(|value| !value.is_none())
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.argument(name)?.as_str()
    }

    fn flag(&self, name: &str) -> Option<bool> {
        self.argument(name).map(may_be_true)
    }

    fn command_line(&self) -> Option<&str> {
        self.text("cmd").or(self.text(RAW_PARAMS))
    }

    /// The command line with one plain word for each template, so that a filter is not taken for a pipe.
    fn script(&self) -> Option<String> {
        let word = |found: &fancy_regex::Captures<_>| found[0].replace(|c: char| !c.is_alphanumeric(), "_");
        Some(TEMPLATES.try_replacen(self.command_line()?, 0, word).ok()?.into_owned())
    }

    fn looks_at_a_file_first(&self) -> bool {
        self.call.args.contains("creates") || self.call.args.contains("removes")
    }

    fn always_changes(&self) -> Option<Violation> {
        let is_detached = self.entry.contains("async") && self.entry.get("poll").and_then(Value::to_int) == Some(0);
        let says_when = self.entry.contains("changed_when") || self.looks_at_a_file_first();
        (is_listed(short_name(self.module()), "command shell raw") && !says_when && !is_detached).then(|| {
            let hint = "Say when it changes something with changed_when, or skip it with creates or removes.";
            Violation::new(NO_CHANGED_WHEN, "This command reports a change on every run.", hint)
        })
    }

    fn replaces_a_module(&self) -> Option<Violation> {
        let mut words = self.command_line()?.split_whitespace();
        if !is_listed(self.module(), "command shell") {
            return None;
        }
        let program = words.next()?.rsplit('/').next()?;
        let (_, module, exempt) = PROGRAMS.iter().find(|(name, ..)| *name == program)?;
        (!words.next().is_some_and(|word| is_listed(word, exempt))).then(|| {
            let message = format!("A module can do the work of {program}, and knows whether anything changed.");
            Violation::new(COMMAND_INSTEAD_OF_MODULE, message, format!("Use {module}."))
        })
    }

    fn hides_a_failure(&self) -> Option<Violation> {
        let script = self.script()?;
        if self.module() != "shell" {
            return None;
        }
        let has_pipe = script.split(|character| character != '|').any(|bars| bars.len() == 1);
        let is_exempt = self.entry.get("ignore_errors").is_some_and(may_be_true)
            || self.text("executable").is_some_and(|shell| shell.contains("pwsh"));
        (has_pipe && !is_exempt && !PIPEFAIL.is_match(&script).unwrap_or(false)).then(|| {
            let hint = "Start with 'set -o pipefail', and name a shell that has it: 'executable: /bin/bash'.";
            Violation::new(RISKY_SHELL_PIPE, "This pipeline succeeds whenever its last command does.", hint)
        })
    }

    fn always_appends(&self) -> Option<Violation> {
        let TaskPlacement { is_handler, is_conditional } = self.context;
        let is_guarded = is_handler || is_conditional || self.entry.contains("when") || self.looks_at_a_file_first();
        let script = self.script()?;
        let appends =
            is_listed(short_name(self.module()), "shell raw") && !is_guarded && appended_file(&script).is_some();
        appends.then(|| {
            let hint = "Use lineinfile or blockinfile, or guard it with creates, when or 'grep -q ... ||'.";
            Violation::new(SHELL_APPEND, "This '>>' adds to the file again on every run.", hint)
        })
    }

    fn has_a_decimal_mode(&self) -> Option<Violation> {
        let &Value::Int(mode) = self.argument("mode")? else { return None };
        (is_listed(self.module(), MODULES_WITH_A_MODE) && !is_plausible(mode)).then(|| {
            let message = format!("This mode is the number {mode}, which gives the unlikely permissions 0{mode:o}.");
            let hint = "Write the octal digits in quotes, as in mode: \"0644\".";
            let fix = self.call.args.key_origin("mode").map(|key| Fix::QuoteMode { key });
            Violation { fix, ..Violation::new(RISKY_OCTAL, message, hint) }
        })
    }

    fn leaves_the_mode_open(&self) -> Option<Violation> {
        let module = self.module().strip_prefix("community.general.").unwrap_or(self.module());
        let creates = match module {
            "archive" | "assemble" | "copy" | "get_url" | "template" => true,
            "blockinfile" | "lineinfile" => self.flag("create").unwrap_or(false),
            "htpasswd" | "ini_file" => self.flag("create").unwrap_or(true),
            "file" => {
                !is_listed(self.text("state").unwrap_or("file"), "absent file link")
                    && self.flag("recurse") != Some(true)
            }
            "replace" => false,
            _ => return None,
        };
        let may_come_with_args = self.entry.get("args").is_some_and(|args| args.as_str().is_some());
        let message = match self.argument("mode") {
            None if creates && !may_come_with_args => "A new file's permissions depend on the host's umask.".into(),
            Some(mode) if mode.as_str() == Some("preserve") && !is_listed(module, "copy template") => {
                format!("{module} has no source file whose mode it could preserve.")
            }
            _ => return None,
        };
        Some(Violation::new(RISKY_FILE_PERMISSIONS, message, "Give a mode, such as mode: \"0644\"."))
    }

    fn follows_the_latest(&self) -> Option<Violation> {
        let is_bounded = ["only_upgrade", "update_only"].iter().any(|name| self.flag(name) == Some(true))
            || self.argument("version").is_some_and(Value::is_truthy);
        (is_listed(self.module(), PACKAGE_MODULES) && self.text("state") == Some("latest") && !is_bounded).then(|| {
            let hint = "Use 'state: present', with a version if it matters.";
            Violation::new(PACKAGE_LATEST, "What 'state: latest' installs depends on the day of the run.", hint)
        })
    }
}

/// For a task or a block whose one condition is that something changed.
pub fn acts_as_a_handler(entry: &Map) -> Option<Violation> {
    let when = entry.get("when")?;
    let condition = if let Some([only]) = when.as_list() { only } else { when }.as_text()?;
    let is_compound = condition.split_whitespace().any(|word| is_listed(word, "and or not"));
    let spellings = [".changed", "|changed", "is changed", "['changed']", "[\"changed\"]"];
    (!is_compound && spellings.iter().any(|spelling| condition.contains(spelling))).then(|| {
        let hint = "Move it to the handlers, and name it in the other task's notify.";
        Violation::new(NO_HANDLER, "This runs only when another task has changed something.", hint)
            .at(condition.origin())
    })
}

/// A template counts as true, since only a run can tell its value.
fn may_be_true(value: &Value) -> bool {
    value.to_bool().unwrap_or_else(|| value.is_truthy())
}

/// YAML has made a number of `0644` and of `644` alike, so only the permissions tell which was written.
fn is_plausible(mode: i128) -> bool {
    let [owner, group, others] = [6, 3, 0].map(|shift| (mode >> shift) & 7);
    let makes_sense = |bits: i128| bits == 0 || bits >= 4 || (bits == 1 && owner & 1 == 1);
    owner >= group && group >= others && [owner, group, others].into_iter().all(makes_sense)
}
