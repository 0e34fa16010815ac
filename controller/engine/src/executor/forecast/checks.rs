//! What is checked in a task besides its conditions: templates, parameters, the source file and notifications.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::paths;
use base::config::settings::base::{DEFAULT_NO_LOG, ERROR_ON_MISSING_HANDLER};
use base::diagnostic::Diagnostic;
use base::value::key_value::RAW_PARAMS;
use base::value::{Map, Text, Value};
use jinja::{FileOptions, PluginKind, Survey};
use pycompat::spelling::nearest;

use super::knowledge::is_secret;
use super::probe::{Probe, surveys_of};
use super::walk::{Notification, Walk};
use super::{Fault, Forecast, Reach};
use crate::action::local::argument_faults;
use crate::executor::handlers::notifications_of;
use crate::executor::task::render_call;
use crate::playbook::{ModuleCall, Task, bad_arguments, conditions_option, keywords};

impl Probe<'_> {
    pub fn search_folders(&self) -> Vec<PathBuf> {
        let listed = self.variables.scope.stored("ansible_search_path").unwrap_or_default();
        keywords::items(&listed).iter().map(|folder| folder.to_string().into()).collect()
    }

    /// Reports what is undefined in the task's arguments and keywords.
    pub fn check_templates(&mut self) {
        let task = self.task;
        let Some(call) = task.call() else { return };
        let module = call.module.as_deref().unwrap_or_default();
        // An action plugin may leave its arguments as they are, and a spec describes templates without meaning them.
        if sdk::find(module).is_none_or(|module| module.name == "validate_argument_spec") {
            return;
        }
        let is_rendered = |name: &str| Some(name) != conditions_option(module) && name != "apply";
        let arguments = call.args.named().filter(|(name, _)| is_rendered(name)).map(|(_, value)| value);
        for value in arguments.chain(&call.splats).chain(task.keywords.delegate_to.written()) {
            if !self.lacks_variables(value) {
                let outcome = self.attempt(|templar| templar.render(value));
                self.settle(outcome);
            }
        }
        let keywords = &task.keywords;
        for condition in
            [&keywords.changed_when, &keywords.failed_when, &keywords.until].iter().filter_map(|it| it.first())
        {
            if let Some(mut survey) = condition.as_text().and_then(|text| self.survey_condition(text)) {
                let is_own = |name: &str| task.register.iter().any(|(it, _)| it.as_str() == Some(name));
                survey.reads.retain(|read| !is_own(&read.name) && !call.args.contains(&read.name));
                self.lacks_variables_of(&survey);
            }
        }
    }

    fn check_template_file(&mut self, path: &Path, args: &Map) {
        let Some(options) = FileOptions::of_literal_arguments(args) else { return };
        let Ok(survey) = self.environment.survey_file(path, &options) else { return };
        if !self.lacks_variables_of(&survey) {
            let (outcome, _) = self.attempt_with_files(|templar| templar.render_file(path, &options));
            match outcome {
                Some(Err(error))
                    if error.cause().contains("not found in search path") && self.reach == Reach::Certain =>
                {
                    self.report(Fault::MissingSource, error.hint("Correct the name, or add 'ignore missing'."), None)
                }
                outcome => _ = self.settle(outcome),
            }
        }
    }

    /// Options whose values are unknown are left out of the spec.
    fn check_role_arguments(&mut self, call: &ModuleCall) {
        let mapping = |name| call.args.get(name).and_then(Value::as_map).cloned().unwrap_or_default();
        let (mut spec, mut provided, mut known) = (Map::new(), mapping("provided_arguments"), Map::new());
        if call.args.get("argument_spec").and_then(Value::as_map).is_none() {
            return;
        }
        let whole_spec = mapping("argument_spec");
        for (name, option) in whole_spec.named() {
            let aliases = option.get("aliases").map(keywords::items).unwrap_or_default();
            let spellings = aliases.iter().filter_map(Value::as_str).chain([name]);
            let given = spellings.filter_map(|spelling| provided.remove(spelling)).last();
            let value = self.attempt(|templar| match &given {
                Some(value) => templar.render(value).map(Some),
                None => templar.resolve(name),
            });
            let mut option = option.as_map().cloned().unwrap_or_default();
            option.remove("description");
            if let (Some(Ok(value)), Some(Ok(option))) = (value, self.attempt(|templar| templar.render(&option.into())))
                && !value
                    .as_ref()
                    .is_some_and(|it| it.holds_secret() || option.get("no_log").is_some_and(Value::is_truthy))
            {
                value.filter(|value| *value != Value::Omit).map(|value| known.insert(name, value));
                spec.insert(name, option);
            }
        }
        let owner =
            mapping("validate_args_context").get("name").map(|name| format!(" of '{name}'")).unwrap_or_default();
        for key in provided.keys() {
            let error = Diagnostic::new(format!("The argument spec{owner} has no option '{key}'.")).at(key.origin());
            let error = error.suggest(&key.to_string(), whole_spec.named().map(|(name, _)| name));
            self.report(Fault::RoleArguments, error.hint("Remove it, or move it under 'vars:'."), None);
        }
        let faults = if self.reach >= Reach::Open { argument_faults(&spec, &known) } else { Ok(Vec::new()) };
        for fault in faults.unwrap_or_default() {
            let missing = fault.strip_prefix("missing required arguments: ").and_then(|names| names.split(',').next());
            let is_sure = self.reach == Reach::Certain && self.variables.knowledge.given == super::Given::All;
            let error = Diagnostic::new(format!("The arguments{owner} do not fit its spec: {fault}."));
            let error = error.hint("Correct them where the role is called, or in the inventory.");
            self.report(Fault::RoleArguments, error, missing.filter(|_| !is_sure));
        }
    }
}

impl Walk<'_> {
    pub fn check_call(&mut self, probe: &mut Probe) {
        let task = probe.task;
        let Some(call) = task.call().filter(|_| !task.is_include()) else { return };
        if call.module.as_deref() == Some("validate_argument_spec") {
            if self.knowledge.is_playbook {
                probe.check_role_arguments(call);
            }
            return;
        }
        self.check_source(probe, call);
        // A finding could quote an argument.
        let may_hide = task.keywords.may_hide_output(self.vars.config().flag(&DEFAULT_NO_LOG));
        if may_hide || task.keywords.ignore_errors.written().is_some() {
            return;
        }
        let mut call = call.clone();
        let mut has_defaults = call.module.iter().any(|it| task.inherited.module_defaults.of(it).next().is_some());
        if probe.reach == Reach::Certain
            && let Some(Ok((_, args))) = probe.attempt(|templar| render_call(&call, &task.inherited, templar))
        {
            (call.args, call.splats, has_defaults) = (args, Vec::new(), false);
        }
        for error in bad_arguments(&call, has_defaults, &task.inherited.catalog) {
            probe.report(Fault::Parameter, error, None);
        }
    }

    fn check_source(&mut self, probe: &mut Probe, call: &ModuleCall) {
        let is_off = |name| call.args.get(name).is_none_or(|value| value.to_bool() == Some(false));
        let (folder, written) = match call.module.as_deref().unwrap_or_default() {
            "template" => ("templates", call.args.get("src")),
            "copy" if is_off("remote_src") => ("files", call.args.get("src")),
            "unarchive" if is_off("remote_src") && !call.args.contains("copy") => ("files", call.args.get("src")),
            "script" => ("files", call.args.get("cmd").or(call.args.get(RAW_PARAMS))),
            "include_vars" => ("vars", call.args.get("file").or(call.args.get(RAW_PARAMS))),
            _ => return,
        };
        let has_other_arguments = !call.splats.is_empty()
            || call.module.iter().any(|it| probe.task.inherited.module_defaults.of(it).next().is_some());
        let Some(written) = written.filter(|_| !has_other_arguments) else { return };
        let Some(Ok(Value::Str(name))) = probe.attempt(|templar| templar.render(written)) else { return };
        let is_computed = written.as_text().is_some_and(|text| text.is_template());
        let may_be_secret =
            name.is_vaulted() || is_secret(written) || (is_computed && probe.task.keywords.may_hide_output(false));
        let is_script = call.module.as_deref() == Some("script");
        let name =
            if is_script { name.split_whitespace().next().unwrap_or_default() } else { name.trim_end_matches('\n') };
        let name = name.trim_matches(['"', '\'']);
        match probe.attempt_with_files(|templar| templar.find_file(folder, name)).0 {
            Some(Ok(path)) if folder == "templates" && probe.reach >= Reach::Open => {
                probe.check_template_file(&path, &call.args);
            }
            Some(Err(_)) if !name.is_empty() && !may_be_secret => self.missing_source(probe, folder, name, written),
            _ => {}
        }
    }

    /// For the `file` and `template` lookups in a task's arguments.
    pub fn check_looked_up_files(&self, probe: &mut Probe) {
        let arguments = probe.task.call().into_iter().flat_map(|call| call.args.values());
        for written in arguments.filter(|_| !self.knowledge.may_have_written_here) {
            // Another lookup, such as `password`, may make the file first.
            let is_alone = |it: &Survey| {
                it.plugins.iter().filter(|(kind, ..)| *kind == PluginKind::Lookup).count() == it.looked_up.len()
            };
            let surveys = surveys_of(written, probe.environment).into_iter().filter(is_alone);
            for (folder, name) in surveys.flat_map(|it| it.looked_up) {
                if let Some(Err(_)) = probe.attempt_with_files(|templar| templar.find_file(folder, &name)).0 {
                    self.missing_source(probe, folder, &name, &Text::authored(&name, written.origin()).into());
                }
            }
        }
    }

    fn missing_source(&self, probe: &mut Probe, folder: &str, name: &str, written: &Value) {
        let (bases, path) = (probe.search_folders(), Path::new(name));
        let is_outside =
            name.starts_with(['~', '$']) || (path.is_absolute() && !bases.iter().any(|it| path.starts_with(it)));
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let places = bases.iter().flat_map(|base| [base.join(folder).join(path), base.join(path)]);
        let others = places.filter_map(|place| place.parent().map(paths::children)).flatten();
        let similar = nearest(&file_name, others.filter_map(|other| Some(other.file_name()?.to_str()?.to_owned())));

        let is_literal = !written.as_text().is_some_and(|text| text.is_template());
        let may_be_made = self.knowledge.has_run_programs || self.earlier_arguments.contains(&*file_name);
        let is_slip = is_literal && similar.is_some() && probe.reach > Reach::Never && !may_be_made;
        // Users bring keys and licences to a role, but hardly templates.
        let is_provided = folder != "templates" && !self.knowledge.is_playbook;
        let is_needed =
            probe.reach == Reach::Certain || (is_literal && probe.reach == Reach::Open && folder == "templates");
        let is_lost_template = folder == "templates" && is_literal && probe.reach == Reach::Doubtful;
        let is_ignored = probe.task.keywords.ignore_errors.written().is_some();
        if is_outside || is_ignored || !(is_slip || ((is_needed || is_lost_template) && !may_be_made && !is_provided)) {
            return;
        }
        let error = Diagnostic::new(format!("There is no file '{name}'.")).at(written.origin());
        let error =
            error.suggest(&file_name, similar).hint(format!("Correct the path, or put the file into {folder}/."));
        probe.report(Fault::MissingSource, error, None);
    }

    pub fn note_notifications(&mut self, task: &Arc<Task>, probe: &Probe) {
        let Some(written) = task.keywords.notify.given().filter(|_| task.call().is_some()) else { return };
        for written in keywords::items(written) {
            let Some(Ok(names)) = probe.attempt(|templar| templar.render(&written)) else { continue };
            for name in keywords::items(&names)
                .into_iter()
                .filter(|name| name.is_truthy() && *name != Value::Omit && !is_secret(name))
            {
                let name = Text::authored(&name.to_string(), written.origin()).into();
                self.notifications.push(Notification { name, task: task.clone(), reach: probe.reach });
            }
        }
    }

    /// Goes through the handlers, each as far as it is notified, and reports the notifications that none hears.
    pub fn run_handlers(&mut self) {
        let (mut heard, mut index, mut are_all_known) = (Vec::new(), 0, true);
        while let Some(handler) = self.handlers.get(index).cloned() {
            index += 1;
            let Some(scope) = self.scope(&handler) else { continue };
            let probe = self.probe(&handler, &scope, &Map::new(), Reach::Never);
            let name = handler.name.clone().map(|name| probe.attempt(|templar| templar.render(&name.into())));
            are_all_known &= matches!(name, None | Some(Some(Ok(_))));
            let name = name.flatten().and_then(Result::ok).map(|name| name.to_string());
            let names = notifications_of(&handler, name.as_deref());
            let notified = self.notifications.iter().filter(|it| names.contains(&it.name.to_string()));
            self.task(&handler, notified.map(|it| it.reach).max().unwrap_or(Reach::Never));
            heard.extend(names);
        }
        if !are_all_known || !self.vars.config().flag(&ERROR_ON_MISSING_HANDLER) {
            return;
        }
        let has_all = self.knowledge.is_playbook && !self.knowledge.may_lack_handlers;
        for Notification { name, task, reach } in &self.notifications {
            let text = name.to_string();
            let is_sure = has_all && *reach >= Reach::Open;
            if heard.contains(&text) || !(has_all && *reach > Reach::Never || is_slip(&text, &heard)) {
                continue;
            }
            let error = Diagnostic::new(format!("No handler is called '{text}', or listens to it.")).at(name.origin());
            // A role may be in many plays, of which only this one lacks it.
            let play = self
                .play
                .origin
                .filter(|_| has_all)
                .map(|it| format!(" in the play at {}:{}", it.source.name(), it.line));
            let error =
                error.suggest(&text, &heard).hint(format!("Define it under 'handlers:'{}.", play.unwrap_or_default()));
            let unless_declared = (!is_sure).then_some(text);
            self.found.push(Forecast { fault: Fault::MissingHandler, error, task: task.origin, unless_declared });
        }
    }
}

/// `restart nginx` is near `restart named` too, so this allows less than a suggestion does.
fn is_slip(name: &str, others: &[String]) -> bool {
    others.iter().any(|other| other.eq_ignore_ascii_case(name)) || pycompat::spelling::slip_of(name, others).is_some()
}
