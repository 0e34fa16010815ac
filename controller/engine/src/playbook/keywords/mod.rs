//! Every keyword, declared once: its type, whether it is inherited, and what it may be written on.
//!
//! To add a keyword, add a row to the table below. That gives it a field, which the engine reads as in
//! `task.keywords.no_log.get(templar)`, makes it valid on the holders that the row names, and puts it into the hints for
//! a misspelt or misplaced key.

mod declaration;
mod field;

pub use crate::names::warn_if_reserved;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use declaration::{Declaration, Reach, declare, keyword_name};
pub use declaration::{Holder, is_own_block_keyword};
pub use field::{Keyword, KeywordList, KeywordType, items, list};

use super::built_in::built_in;
use crate::vars::check_name;

declare! {
    /// The keywords of one play, role, block or task, with those that it inherits.
    Keywords {
        any_errors_fatal: Keyword<bool>, Inherited on Play Role Block Task;
        r#become: Keyword<bool>, Inherited on Play Role Block Task;
        become_exe: Keyword<String>, Inherited on Play Role Block Task;
        become_flags: Keyword<String>, Inherited on Play Role Block Task;
        become_method: Keyword<String>, Inherited on Play Role Block Task;
        become_user: Keyword<String>, Inherited on Play Role Block Task;
        check_mode: Keyword<bool>, Inherited on Play Role Block Task;
        /// Added to [`super::Inherited::collections`], which a role starts anew.
        collections: KeywordList, Own on Play Role Block Task Include;
        connection: Keyword<String>, Inherited on Play Role Block Task;
        debugger: Keyword<String>, Inherited on Play Role Block Task Include;
        diff: Keyword<bool>, Inherited on Play Role Block Task;
        environment: KeywordList, Inherited on Play Role Block Task;
        ignore_errors: Keyword<bool>, Inherited on Play Role Block Task Include;
        ignore_unreachable: Keyword<bool>, Inherited on Play Role Block Task;
        /// Merged into [`super::Inherited`] under the modules' resolved names.
        module_defaults: KeywordList, Own on Play Role Block Task;
        name: Keyword<Value>, Own on Play Role Block Task Include PlaybookImport;
        no_log: Keyword<bool>, Inherited on Play Role Block Task Include;
        port: Keyword<i64>, Inherited on Play Role Block Task;
        remote_user: Keyword<String>, Inherited on Play Role Block Task;
        run_once: Keyword<bool>, Inherited on Play Role Block Task Include;
        /// Rendered at load time, and added to [`super::Inherited::tags`].
        tags: Keyword<Value>, Own on Play Role Block Task Include PlaybookImport;
        throttle: Keyword<i64>, Inherited on Play Role Block Task;
        timeout: Keyword<i64>, Inherited on Play Role Block Task Include;
        /// Becomes a layer of the variables.
        vars: Keyword<Value>, Own on Play Role Block Task Include PlaybookImport;

        fact_path: Keyword<Value>, Own on Play;
        force_handlers: Keyword<bool>, Own on Play;
        gather_facts: Keyword<bool>, Own on Play;
        gather_subset: Keyword<Value>, Own on Play;
        gather_timeout: Keyword<Value>, Own on Play;
        handlers: Keyword<Value>, Own on Play;
        hosts: Keyword<Value>, Own on Play;
        max_fail_percentage: Keyword<String>, Own on Play;
        order: Keyword<String>, Own on Play;
        post_tasks: Keyword<Value>, Own on Play;
        pre_tasks: Keyword<Value>, Own on Play;
        roles: Keyword<Value>, Own on Play;
        serial: Keyword<Value>, Own on Play Block;
        strategy: Keyword<String>, Own on Play;
        tasks: Keyword<Value>, Own on Play;
        /// An old spelling, which becomes `remote_user` before a play is parsed.
        user: Keyword<String>, Own on Play;
        validate_argspec: Keyword<Value>, Own on Play;
        vars_files: KeywordList, Own on Play;
        vars_prompt: KeywordList, Own on Play;

        delegate_facts: Keyword<bool>, Inherited on Role Block Task;
        delegate_to: Keyword<String>, Inherited on Role Block Task;
        when: KeywordList, Inherited on Role Block Task Include PlaybookImport;

        always: Keyword<Value>, Own on Block;
        block: Keyword<Value>, Own on Block;
        rescue: Keyword<Value>, Own on Block;

        action: Keyword<Value>, Own on Task Include;
        args: Keyword<Value>, Own on Task Include;
        r#async: Keyword<i64>, OwnResult on Task;
        changed_when: KeywordList, OwnResult on Task;
        delay: Keyword<f64>, OwnResult on Block Task;
        failed_when: KeywordList, OwnResult on Task;
        local_action: Keyword<Value>, Own on Task;
        r#loop: Keyword<Value>, OwnResult on Block Task Include;
        loop_control: Keyword<Value>, Own on Block Task Include;
        notify: Keyword<Value>, Inherited on Block Task;
        poll: Keyword<i64>, OwnResult on Task;
        register: Keyword<Value>, OwnResult on Task Include;
        retries: Keyword<i64>, OwnResult on Block Task;
        until: KeywordList, OwnResult on Block Task;

        listen: KeywordList, Own on Handler Include;
    }
}

declare! {
    /// The value of `loop_control`.
    LoopControl called "LoopControl" {
        break_when: KeywordList;
        extended: Keyword<bool>;
        extended_allitems: Keyword<bool>;
        index_var: Keyword<Value>;
        label: Keyword<Value>;
        loop_var: Keyword<Value>;
        pause: Keyword<f64>;
    }
}

declare! {
    /// An item of `vars_prompt`.
    VarsPrompt called "vars_prompt" {
        name: Keyword<String>;
        prompt: Keyword<String>;
        default: Keyword<String>;
        private: Keyword<bool>;
        confirm: Keyword<bool>;
        encrypt: Keyword<String>;
        salt_size: Keyword<Value>;
        salt: Keyword<Value>;
        r#unsafe: Keyword<bool>;
    }
}

declare! {
    /// A role's `meta/main.yml`.
    RoleMetadata called "RoleMetadata" {
        allow_duplicates: Keyword<bool>;
        argument_specs: Keyword<Value>;
        collections: KeywordList;
        dependencies: Keyword<Value>;
        galaxy_info: Keyword<Value>;
        name: Keyword<Value>;
        vars: Keyword<Value>;
    }
}

impl Keywords {
    /// The variables under `vars`, whose names must be valid. `called` is Ansible's word for their holder.
    pub(super) fn checked_vars(&self, called: &str) -> Result<Map> {
        match self.vars.given() {
            None => Ok(Map::new()),
            Some(Value::Map(vars)) => {
                for name in vars.keys() {
                    check_name(name).map_err(|error| error.at(self.vars.origin()))?;
                    warn_if_reserved(name);
                }
                Ok(vars.clone())
            }
            Some(_) => Err(Diagnostic::parse(format!("Vars in a {called} must be specified as a dictionary."))
                .at(self.vars.origin())
                .hint("Write each variable as 'name: value', without a dash.")),
        }
    }

    /// Fails for a mistake in the keywords that a task on the controller has no use for, as Ansible does.
    pub fn check_connection(&self, templar: &jinja::Templar) -> Result<()> {
        let texts = [
            &self.become_exe,
            &self.become_flags,
            &self.become_method,
            &self.become_user,
            &self.connection,
            &self.remote_user,
        ];
        texts.into_iter().try_for_each(|keyword| keyword.check(templar))?;
        self.r#become.check(templar).and(self.delegate_facts.check(templar)).and(self.port.check(templar))
    }

    /// Whether `no_log` could hold for some host, judged without rendering it.
    pub fn may_hide_output(&self, by_default: bool) -> bool {
        match self.no_log.written() {
            Some(_) => self.no_log.literal() != Some(&false),
            None => by_default,
        }
    }
}

fn declaration_of(name: &str) -> Option<&'static Declaration> {
    Keywords::DECLARATIONS.iter().find(|declaration| declaration.name == name)
}

pub(super) fn needs_a_result(name: &str) -> bool {
    declaration_of(name).is_some_and(|declaration| declaration.reach == Reach::OwnResult)
}

impl Holder {
    pub fn takes(self, name: &str) -> bool {
        declaration_of(name).is_some_and(|declaration| declaration.is_valid_on(self))
    }

    pub(super) fn refuse_unknown(self, entry: &Map) -> Result<()> {
        let is_valid = |name: &str| self.takes(name) || (self == Self::Block && name.starts_with("with_"));
        match entry.keys().find(|key| !key.as_str().is_some_and(is_valid)) {
            Some(key) => Err(self.unknown(key)),
            None => Ok(()),
        }
    }

    /// The error for a key that it does not take.
    pub(super) fn unknown(self, key: &Value) -> Diagnostic {
        let called = match self {
            Self::Play => "Play",
            Self::Role => "Role",
            Self::Block | Self::Apply => "Block",
            Self::Task | Self::Handler | Self::Include => "Task",
            Self::PlaybookImport => "PlaybookInclude",
        };
        let name = key.to_string();
        if self == Self::Play && proper_holder(&name).is_none() && built_in(&name).is_some() {
            return invalid_attribute(key, called).hint("Tasks go into a play, under 'tasks:'.");
        }
        let valid = Keywords::DECLARATIONS.iter().filter(|declaration| declaration.is_valid_on(self));
        unknown_key(key, called, valid.map(|declaration| declaration.name))
    }
}

/// `called` is Ansible's word for what the key is on.
pub(super) fn invalid_attribute(key: &Value, called: &str) -> Diagnostic {
    Diagnostic::parse(format!("'{key}' is not a valid attribute for a {called}")).at(key.origin())
}

fn unknown_key(key: &Value, called: &str, valid: impl IntoIterator<Item = &'static str>) -> Diagnostic {
    let name = key.to_string();
    let error = match called {
        "vars_prompt" => {
            Diagnostic::parse(format!("Invalid vars_prompt data structure, found unsupported key '{key}'"))
                .at(key.origin())
        }
        _ => invalid_attribute(key, called),
    };
    match proper_holder(&name) {
        Some(holder) => error.hint(format!("It belongs on {holder}. Check its indentation.")),
        None => error.suggest(&name, valid).hint("Remove it, or check its indentation."),
    }
}

/// Where a keyword belongs, in the words of a hint.
fn proper_holder(name: &str) -> Option<&'static str> {
    let declaration = declaration_of(name)?;
    match [Holder::Play, Holder::Role, Holder::Task, Holder::Handler].map(|holder| declaration.is_valid_on(holder)) {
        [true, _, true, _] => Some("a play or task"),
        [true, ..] => Some("a play"),
        [_, true, ..] => Some("a task or block"),
        [_, _, true, _] => Some("a task"),
        [.., true] => Some("a handler"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use base::config::Config;
    use base::value::Text;
    use base::vault::Vault;
    use jinja::{Environment, Templar};

    use super::*;

    /// A task with `own` in a block with `around`.
    fn nested(name: &str, around: &str, own: &str) -> Keywords {
        let entry = |text| Map::new().with(name, Text::authored(text, None));
        let block = Keywords::parse(&entry(around), Holder::Block, &Keywords::default());
        Keywords::parse(&entry(own), Holder::Task, &block)
    }

    #[test]
    fn omit_leaves_a_keyword_to_the_block_and_null_does_not() {
        let templar =
            Templar::new(Environment::new(Config::default(), Vault::default()), std::sync::Arc::new(Map::new()));
        let timeout = |own| nested("timeout", "7", own).timeout.get(&templar).map_err(|error| error.to_string());
        assert_eq!(
            ["3", "{{ 2 * 2 }}", "{{ omit }}", "{{ none }}"].map(timeout),
            [Some(3), Some(4), Some(7), None].map(Ok)
        );
        let refusal = "Error processing keyword 'timeout': The value 'soon' could not be converted to 'int'.";
        assert_eq!(timeout("soon"), Err(refusal.into()));
    }

    #[test]
    fn an_inherited_list_holds_the_items_of_every_holder() {
        assert_eq!(*nested("when", "outer", "inner").when, ["outer".into(), "inner".into()]);
        assert_eq!(*nested("collections", "outer", "inner").collections, ["inner".into()]);
    }
}
