//! The `sequence` lookup.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Text, Value};
use pycompat::regex::Flags;

use super::options::{LookupOptions, text_terms_or};
use super::{Lookup, pure};
use crate::call::FunctionCall;
use crate::data::objects::Range;
use crate::filters::regex::{compile, describe};
use crate::limits;
use crate::stdlib::percent;

pub(super) const LOOKUPS: &[Lookup] = &[pure("sequence", sequence)];

fn sequence(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let shared = LookupOptions::take(call, &["start", "end", "count", "stride", "format"])?.of("sequence");
    let has_options = ["start", "end", "count", "stride", "format"].iter().any(|name| shared.get(name).is_some());
    let mut terms = text_terms_or(call, |term| {
        let why = format!("expected string or bytes-like object, got '{}'", term.type_name());
        format!("unknown error parsing with_sequence arguments: {}. Error was: {why}", term.repr())
    })?;
    if terms.is_empty() && has_options {
        terms.push("".into());
    }
    let mut items = Vec::new();
    for term in terms {
        let options = read_term(&shared, &term)?;
        let format = options.text_or("format", "%d");
        for number in numbers(&options)? {
            let refuse = |_| {
                Diagnostic::new(match format.matches('%').count() {
                    1 => format!("problem formatting {number} with '{format}'"),
                    _ => format!("bad formatting string: {format}"),
                })
            };
            let item = percent::format(&format, &number);
            limits::check_items(items.len() + 1)?;
            items.push(item.map_err(refuse)?.into());
        }
    }
    Ok(items)
}

/// `name=value` pairs, or `[start-]end[/stride][:format]`.
fn read_term(shared: &LookupOptions, term: &Text) -> Result<LookupOptions> {
    let shorthand = compile(r"(?:(\w+)-)?(\w+)(?:/(\w+))?(?::(.+))?", Flags::default())?;
    let is_number = |word: &str| word.to_lowercase().trim_start_matches("0x").chars().all(|it| it.is_ascii_hexdigit());
    let found = shorthand.fullmatch(term).map_err(describe)?;
    let Some(found) = found.filter(|found| (1..=3).filter_map(|index| found.group(index)).all(is_number)) else {
        let (words, options) = shared.with_term(term)?;
        return if words.is_empty() {
            Ok(options)
        } else {
            Err(Diagnostic::new("unrecognized arguments to with_sequence: ['_raw_params']")
                .hint(format!("'{words}' is neither name=value nor [start-]end[/stride][:format].")))
        };
    };
    let mut options = shared.clone();
    for (index, name) in ["start", "end", "stride", "format"].into_iter().enumerate() {
        found.group(index + 1).map_or(Ok(()), |text| options.set(name, text.into()))?;
    }
    Ok(options)
}

fn numbers(options: &LookupOptions) -> Result<Vec<Value>> {
    let (start, step) = (options.integer("start")?.unwrap_or(1), options.integer("stride")?.unwrap_or(1));
    let end = match (options.integer("end")?, options.integer("count")?) {
        (None, None) => return Err(Diagnostic::new("must specify count or end in with_sequence")),
        (Some(_), Some(_)) => return Err(Diagnostic::new("can't specify both count and end in with_sequence")),
        (None, Some(0)) => return Ok(Vec::new()),
        (None, Some(count)) => start.saturating_add(count.saturating_mul(step)).saturating_sub(1),
        (Some(end), None) => end,
    };
    match step {
        0 => Ok(Vec::new()),
        1.. if end < start => Err(Diagnostic::new("to count backwards make stride negative")),
        ..0 if end > start => Err(Diagnostic::new("to count forward don't make stride negative")),
        _ => Range { start, stop: end.saturating_add(step.signum()), step }.items(),
    }
}
