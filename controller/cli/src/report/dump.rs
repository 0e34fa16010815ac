//! The part of a result that is shown, and its layout.

use base::config::Config;
use base::config::settings::output::*;
use base::diagnostic::{secrets, verbosity};
use base::value::{JsonStyle, Map, Value};
use base::yaml::{self, EmitOptions};
use engine::executor::{HostResult, Status};
use sdk::Feature;

/// The line around the result says these already, or they are shown apart.
const NEVER_SHOWN: [&str; 5] = ["failed", "skipped", "exception", "warnings", "deprecations"];
const HIDDEN_BY_DEBUG: [&str; 6] =
    ["changed", "skip_reason", "invocation", "ansible_loop_var", "ansible_index_var", "ansible_loop"];

/// For `--mask-secrets`. Secrets go before a value is written out, since quoting and folding would disguise them.
pub fn masked(value: &Value) -> Value {
    match value {
        _ if !secrets::is_masking() => value.clone(),
        Value::None | Value::Bool(_) => value.clone(),
        Value::Str(text) => secrets::mask_value(text).as_ref().into(),
        Value::List(items) | Value::Tuple(items) => items.iter().map(masked).collect(),
        Value::Map(map) => masked_map(map).into(),
        _ => match secrets::mask(&value.to_string()) {
            std::borrow::Cow::Owned(text) => text.into(),
            std::borrow::Cow::Borrowed(_) => value.clone(),
        },
    }
}

/// The result as every report shows it: without secrets, except in what the task is there to print.
pub fn safe_result(report: &HostResult) -> Map {
    let mut safe = hidden_unless_asked(report, &report.result);
    if let Some(items) = report.result.get("results").and_then(Value::as_list)
        && report.is_summary
    {
        let items = items.iter().filter_map(Value::as_map).map(|item| hidden_unless_asked(report, item));
        safe.insert("results", items.collect::<Value>());
    }
    masked_map(&safe)
}

fn hidden_unless_asked(report: &HostResult, result: &Map) -> Map {
    let is_printing = if report.task.declares(Feature::PrintsValues) {
        report.always_shown || (report.is_summary && !result.flag("failed"))
    } else {
        report.task.declares(Feature::JudgesConditions) && !result.flag("failed")
    };
    // A loop adds its variables to the result, and nobody asked for those.
    let asked_for = report.task.source.call().and_then(|call| call.args.get("var"));
    let is_of_loop = |key: &Value| result.get("ansible_loop_var") == Some(key) || key.as_str() == Some("ansible_loop");
    let (mut asked, mut rest) = (result.clone(), result.clone());
    asked.retain(|key, _| is_printing && (!is_of_loop(key) || asked_for == Some(key)));
    if asked.is_empty() {
        return result.hidden().without_passwords();
    }
    rest.retain(|key, _| asked.get_by_value(key).is_none());
    asked.update(&rest.hidden().without_passwords());
    asked
}

pub fn masked_name(name: &str) -> Value {
    secrets::mask_name(name).as_ref().into()
}

pub fn masked_map(map: &Map) -> Map {
    let masked_key = |key: &Value| key.as_str().map_or_else(|| masked(key), masked_name);
    match secrets::is_masking() {
        true => map.iter().map(|(key, value)| (masked_key(key), masked(value))).collect(),
        false => map.clone(),
    }
}

/// What a report for programs gets: all but the status, which it states in its own way.
pub fn whole(report: &HostResult) -> Map {
    let safe = safe_result(report);
    let without_status = |result: &Map| {
        let mut result = result.clone();
        result.retain(|key, _| !matches!(key.as_str(), Some("failed" | "skipped")));
        result
    };
    let mut result = without_status(&safe);
    if let Some(items) = safe.get("results").and_then(Value::as_list)
        && report.is_summary
    {
        result.insert("results", items.iter().filter_map(Value::as_map).map(without_status).collect::<Value>());
    }
    result
}

/// [`whole`], without what is shown apart.
pub fn abridged(report: &HostResult) -> Map {
    let mut result = whole(report);
    result.retain(|key, _| {
        key.as_str().is_none_or(|key| {
            !NEVER_SHOWN.contains(&key) && (!matches!(key, "diff" | "invocation") || verbosity() >= 3)
        })
    });
    result
}

/// A key or an item on each line, and indented only where the result is meant to be read.
pub fn in_lines(report: &HostResult) -> String {
    let indent = if report.always_shown || verbosity() >= 3 { "    " } else { "" };
    Value::Map(abridged(report)).json_text(&JsonStyle { indent: Some(indent), ..JsonStyle::BLOCK })
}

pub fn shown_part(report: &HostResult) -> Map {
    let is_debug = report.task.declares(Feature::PrintsValues);
    let only_message = is_debug && report.result.contains("msg");
    let mut shown = whole(report);
    let asked_for = report.task.source.call().and_then(|call| call.args.get("var"));
    let is_bare_item = |key: &Value| report.result.get("ansible_loop_var") == Some(key) && asked_for != Some(key);
    shown.retain(|key, value| match key.as_str().unwrap_or_default() {
        key if only_message => key == "msg",
        _ if is_debug && value.is_none() && is_bare_item(key) => false,
        "results" if report.status == Status::Skipped => false,
        "diff" => is_debug || verbosity() >= 3,
        "invocation" => !is_debug && verbosity() >= 3,
        key => !(NEVER_SHOWN.contains(&key) || (is_debug && HIDDEN_BY_DEBUG.contains(&key))),
    });
    shown
}

pub struct Layout {
    is_yaml: bool,
    is_pretty: bool,
    indent: String,
    width: Option<i32>,
}

impl Layout {
    pub fn new(config: &Config, wants_yaml: bool, terminal_width: usize) -> Self {
        let is_yaml = wants_yaml || config.text(&CALLBACK_RESULT_FORMAT) == Some("yaml");
        Self {
            is_yaml,
            is_pretty: config.value(&CALLBACK_FORMAT_PRETTY).to_bool().unwrap_or(is_yaml),
            indent: " ".repeat(config.integer(&CALLBACK_RESULT_INDENTATION).unwrap_or(4).clamp(0, 64) as usize),
            width: match config.text(&CALLBACK_YAML_LINE_WIDTH) {
                Some("no-break") => Some(-1),
                Some("terminal-width") => Some(terminal_width as i32),
                _ => None,
            },
        }
    }

    pub fn dump(&self, report: &HostResult, indented: bool) -> String {
        self.lay_out(shown_part(report), indented || report.always_shown)
    }

    pub fn lay_out(&self, shown: Map, indented: bool) -> String {
        if self.is_yaml
            && let Some(text) = self.yaml(shown.clone())
        {
            return text;
        }
        let indented = indented || self.is_pretty || verbosity() >= 3;
        let block = JsonStyle { indent: Some(&self.indent), ..JsonStyle::BLOCK };
        Value::Map(shown).json_text(if indented { &block } else { &JsonStyle::LINE })
    }

    /// Indented by one space, and then without the line ends.
    pub fn on_one_line(&self, shown: Map) -> String {
        Self { indent: " ".into(), ..*self }.lay_out(shown, true).replace('\n', "")
    }

    /// `None` if the result holds what YAML cannot.
    fn yaml(&self, mut shown: Map) -> Option<String> {
        if shown.is_empty() {
            return Some(String::new());
        }
        for (stream, lines) in [("stdout", "stdout_lines"), ("stderr", "stderr_lines")] {
            if self.is_pretty && shown.contains(stream) && shown.contains(lines) {
                shown.insert(lines, "<omitted>");
            }
        }
        let (indent, block_text): (_, fn(&str) -> String) =
            if self.is_pretty { (self.indent.len(), fit_for_block) } else { (2, str::to_owned) };
        let options = EmitOptions { indent, width: self.width, block_text: Some(block_text), ..EmitOptions::default() };
        let text = yaml::emit(&shown.into(), &options).ok()?;
        let margin = |line: &str| if line.trim().is_empty() { "" } else { self.indent.as_str() };
        Some(text.split_inclusive('\n').fold("\n".to_owned(), |all, line| all + margin(line) + line))
    }
}

/// Drops tabs, control characters and trailing spaces, which would keep YAML from writing the text as a block.
fn fit_for_block(text: &str) -> String {
    let fit = |line: &str| {
        let mut fitted = String::new();
        for character in line.chars() {
            match character {
                '\t' => fitted.push_str(&" ".repeat(8 - fitted.chars().count() % 8)),
                _ if character.is_control() => {}
                _ => fitted.push(character),
            }
        }
        fitted.trim_end_matches(' ').to_owned()
    };
    text.trim_end().split('\n').map(fit).collect::<Vec<_>>().join("\n")
}
