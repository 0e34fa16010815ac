//! What a module declares about itself.

use protocol::{JsonMap, Pack};

use crate::params::{self, Problem, Spec};
use crate::{Result, Target};

/// Whether doc text is compiled in. The runner is built without it, since every run uploads the runner.
pub const WITH_DOCS: bool = cfg!(feature = "docs");

/// What a module says about itself. The rest of errand asks these, and keeps no list of modules' names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Predicts its changes in check mode. A module with neither this nor `PartialCheck` is skipped there.
    Check,
    PartialCheck,
    Diff,

    /// Takes a command line, not only `key=value` pairs.
    FreeForm,
    /// Takes one bare value, such as a file's name.
    BareValue,
    /// Any key is an argument for it, or for the module that it hands the task to.
    AnyKey,
    /// Its option `that` holds conditions, which reach it as they were written. It prints its message if they hold.
    JudgesConditions,
    /// Passes over a key that is no option, with a warning.
    IgnoresOtherKeys,

    /// Never reaches a host.
    Local,
    /// Needs nothing but [`crate::System`], so it also works where no runner can execute.
    OverShell,
    /// Changes nothing on its host, so it needs no fork, and can be cut off at any point.
    OnlyReads,
    /// May be tried ahead of its turn, even for a task that is then skipped: its result depends on nothing but the state
    /// of its host, and its queries are harmless.
    LookAhead,
    /// May be tried ahead of its turn if it has `creates` or `removes`, which may say that there is nothing to do.
    LookAheadIfGuarded,
    /// Writes nowhere but at its `path` or `dest`.
    EditsOnePath,
    /// Needs the controller while it runs, so it refuses `async`.
    NoAsync,
    /// Runs for the first host only, whatever `run_once` says.
    RunsOnce,
    /// Waits for time to pass or for a person, who may change a host meanwhile.
    Waits,
    /// Expects its host to be out of reach at first.
    AwaitsHost,
    /// Fetches a URL if its arguments ask for that, through the HTTP pack.
    Downloads,
    /// Reads or writes text in the `encoding` that it is given. For a legacy one it needs the rare pack.
    Recodes,
    /// Works for other modules, which call it through [`Target::call_helper`]. No task can name it.
    Helper,
    /// Changes only files that errand has made for itself, so a recorded run notes nothing of it.
    KeepsOwnFiles,
    /// Gathers the facts that a play's `environment` may itself build on.
    GathersFacts,

    /// Runs only while its collection is not installed.
    StandIn,
    /// Most of its work is on the controller, so as in Ansible a file in `library/` is passed over.
    Irreplaceable,
    /// With `Irreplaceable`: Ansible's action would run that file, so the task is handed to that action.
    ReplaceableInAnsible,

    /// It is there to print what it is given, so reports hide nothing of that, secrets included.
    PrintsValues,
    /// It does none of a play's work, so a test in which nothing else ran has tested nothing.
    OnlyPrepares,
    /// Its line in the host's syslog goes under the name of `command`.
    LogsAsCommand,
    /// An ad hoc run shows its `stdout` and `stderr` as text, and not its result as JSON.
    ShowsOutput,
}

#[derive(Debug)]
pub struct ReturnValue {
    pub name: &'static str,
    pub kind: &'static str,
    pub doc: &'static str,
}

pub type RunFn = fn(JsonMap, &mut Target) -> Result;

#[derive(Debug)]
pub struct Module {
    pub name: &'static str,
    /// Other short names that it answers to.
    pub aliases: &'static [&'static str],
    pub collection: &'static str,
    pub features: &'static [Feature],
    /// The pack that holds its code. `None` for a module of the runner itself.
    pub pack: Option<Pack>,
    /// Whether its code and its parameters are in this program.
    pub is_linked: bool,
    pub spec: &'static Spec,
    /// Gets validated arguments. `None` for a module that has only a controller half.
    pub run: Option<RunFn>,
    /// A summary line, then paragraphs.
    pub doc: &'static str,
    pub returns: &'static [ReturnValue],
    pub examples: &'static str,
}

impl Module {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// This module as the program of `pack` knows it, or with `None` the runner. Of another program's module only the
    /// names and the features remain, so the linker leaves its code out.
    pub const fn as_seen_from(&self, pack: Option<Pack>) -> Self {
        let is_linked = match (self.pack, pack) {
            (Some(own), Some(pack)) => own as u8 == pack as u8,
            (own, pack) => own.is_none() && pack.is_none(),
        };
        const NO_PARAMS: &Spec = &Spec { own_options: &[], includes: &[], own_rules: &[] };
        if is_linked { Self { ..*self } } else { Self { is_linked, spec: NO_PARAMS, run: None, ..*self } }
    }

    pub fn full_name(&self) -> String {
        format!("{}.{}", self.collection, self.name)
    }

    /// What is wrong with a task's arguments, as far as can be told before it runs.
    /// The keys in `unknown_values` are templated: they count as given, and their values are not judged.
    pub fn check_literal(&self, args: &JsonMap, unknown_values: &[&str]) -> Vec<Problem> {
        params::check_literal(self.spec, self.name, args, unknown_values)
    }
}

#[doc(hidden)]
pub const fn doc_text(text: &'static str) -> &'static str {
    if WITH_DOCS { text } else { "" }
}

/// Declares this file's `MODULE`. The doc comment is its page, and the first line of that its summary.
#[macro_export]
macro_rules! module {
    (
        $(#[doc = $doc:literal])+
        name: $name:literal,
        $(aliases: [$($alias:literal),+],)?
        $(collection: $collection:literal,)?
        params: $params:ty,
        $(run: $run:expr,)?
        $(pack: $pack:ident,)?
        features: [$($feature:ident),*],
        returns: { $($(#[doc = $return_doc:literal])+ $return_name:ident: $return_kind:ident,)* },
        examples: $examples:literal,
    ) => {
        pub static MODULE: $crate::Module = {
            const RETURNS: &[$crate::ReturnValue] = &[$($crate::ReturnValue {
                name: stringify!($return_name),
                kind: stringify!($return_kind),
                doc: concat!($($return_doc, "\n"),+),
            }),*];
            $crate::Module {
                name: $name,
                aliases: &[$($($alias),+)?],
                collection: [$($collection,)? "ansible.builtin"][0],
                features: &[$($crate::Feature::$feature),*],
                pack: [$(Some($crate::Pack::$pack),)? None][0],
                is_linked: true,
                spec: <$params as $crate::params::Params>::SPEC,
                run: $crate::module!(@run $params $(, $run)?),
                doc: $crate::doc_text(concat!($($doc, "\n"),+)),
                returns: if $crate::WITH_DOCS { RETURNS } else { &[] },
                examples: $crate::doc_text($examples),
            }
        };
    };
    (@run $params:ty) => { None };
    (@run $params:ty, $run:expr) => {
        Some(|args, target| $run($crate::params::from_validated::<$params>(args)?, target))
    };
}
