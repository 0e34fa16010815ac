//! The rules, and the names that select them.

/// Each profile includes the rules of those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Profile {
    Min,
    Basic,
    Moderate,
    Safety,
    Shared,
    Production,
}

pub struct LintRule {
    pub name: &'static str,
    pub summary: &'static str,
    pub tags: &'static [&'static str],
    /// The first profile that includes the rule.
    pub profile: Profile,
    /// What earlier versions of ansible-lint called it.
    former_name: Option<&'static str>,
}

impl LintRule {
    pub fn answers_to(&self, name: &str) -> bool {
        name == self.name || self.tags.contains(&name) || self.former_name == Some(name)
    }
}

macro_rules! rules {
    ($($constant:ident: $name:literal, $former:expr, $profile:ident, $tags:expr, $summary:literal;)*) => {
        $(pub const $constant: &LintRule =
            &LintRule { name: $name, summary: $summary, tags: &$tags, profile: Profile::$profile, former_name: $former };)*
        pub const ALL: &[&LintRule] = &[$($constant),*];
    };
}

rules! {
    ARGS: "args", None, Basic, ["stops-run"],
        "A module or a role is given an argument that it refuses, or lacks one";
    COMMAND_INSTEAD_OF_MODULE: "command-instead-of-module", Some("303"), Basic, ["command-shell", "idiom"],
        "A command does what a module is there for";
    CONDITIONAL: "conditional", None, Basic, ["stops-run"],
        "A conditional is not a boolean";
    ERRAND_ONLY: "errand-only", None, Production, ["opt-in"],
        "Ansible could not run this. The rule is off unless it is asked for";
    FQCN: "fqcn", Some("fqcn-builtins"), Production, ["formatting"],
        "A module is not called by its full name";
    JINJA: "jinja", None, Basic, ["stops-run"],
        "A template does not parse, or names a filter, test or lookup that does not exist";
    LOAD_FAILURE: "load-failure", None, Min, ["core"],
        "A file cannot be read as YAML";
    MISSING_HANDLER: "missing-handler", None, Basic, ["stops-run"],
        "No handler hears a notification";
    MISSING_SOURCE: "missing-source", None, Basic, ["stops-run"],
        "A file to copy, render or read is not there";
    NO_CHANGED_WHEN: "no-changed-when", Some("301"), Shared, ["command-shell", "idempotency"],
        "A command reports a change on every run";
    NO_HANDLER: "no-handler", Some("503"), Shared, ["idiom"],
        "A task that waits for a change is not a handler";
    PACKAGE_LATEST: "package-latest", Some("403"), Safety, ["idempotency"],
        "A package is upgraded whenever there is a newer one";
    RISKY_FILE_PERMISSIONS: "risky-file-permissions", Some("208"), Safety, ["unpredictability"],
        "A file may be created without a mode";
    RISKY_OCTAL: "risky-octal", Some("202"), Safety, ["formatting"],
        "A mode is a decimal number";
    RISKY_SHELL_PIPE: "risky-shell-pipe", Some("306"), Safety, ["command-shell"],
        "A pipeline hides the failure of all but its last command";
    SHELL_APPEND: "shell-append", None, Shared, ["command-shell", "idempotency"],
        "A shell command appends to a file on every run";
    SYNTAX_CHECK: "syntax-check", None, Min, ["core"],
        "A play or task is malformed, or names a file that is not there";
    UNDEFINED_VARIABLE: "undefined-variable", None, Basic, ["stops-run"],
        "A variable is used, and not defined";
}
