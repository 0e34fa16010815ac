//! `gather_facts`: only its declaration. The executor runs `setup` for it, or the modules in `ansible_facts_modules`.

use sdk::{module, params};

use super::{Action, ActionKind};

module! {
    /// Gather facts, as a play does at its start
    ///
    /// It takes the options of `setup`.
    name: "gather_facts",
    params: Params,
    features: [Check, AnyKey, NoAsync, GathersFacts, Irreplaceable, OnlyPrepares],
    returns: {},
    examples: "\n- gather_facts: {gather_subset: min}\n",
}

params! {
    Params {
        /// Ansible's choice of running several fact modules at once. errand runs them one after another.
        parallel: Option<bool>,
    }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::GatherFacts);
