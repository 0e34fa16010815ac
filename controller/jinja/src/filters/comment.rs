//! The `comment` filter.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

use super::string_with;
use crate::call::{Arg, FunctionCall};
use crate::limits;
use crate::plugins::{Function, on_data};
use crate::stdlib::strings;

pub const FILTERS: &[Function] = &[on_data("comment", comment)];

fn count(given: &Arg) -> Result<usize> {
    let number = given.or(1).to_int().map_or_else(|| given.int(), Ok)?;
    Ok(usize::try_from(number).unwrap_or(0))
}

fn comment(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let options = ["newline", "beginning", "decoration", "end", "prefix", "postfix", "prefix_count", "postfix_count"];
    let [newline, beginning, decoration, end, prefix, postfix, prefix_count, postfix_count] =
        options.map(|name| call.keyword(name));
    call.pass_over_unknown(&["style"]);
    let [style] = call.bind(["style?"])?;
    let defaults = match style.str_or("plain")? {
        "plain" => ["", "# ", ""],
        "erlang" => ["", "% ", ""],
        "c" => ["", "// ", ""],
        "cblock" => ["/*", " * ", " */"],
        "xml" => ["<!--", " - ", "-->"],
        other => {
            return Err(
                Diagnostic::new(format!("Invalid style '{other}'.")).hint("Use plain, erlang, c, cblock or xml.")
            );
        }
    };
    let (newline, decoration) = (newline.str_or("\n")?, decoration.str_or(defaults[1])?);
    let (beginning, end, bare) = (beginning.str_or(defaults[0])?, end.str_or(defaults[2])?, decoration.trim_end());
    let repeat =
        |text: String, count: usize| limits::check_text(text.len().saturating_mul(count)).map(|()| text.repeat(count));

    let mut text = if beginning.is_empty() { String::new() } else { [beginning, newline].concat() };
    match prefix.str_or(if prefix.passed().is_some() { "" } else { bare })? {
        "" => {}
        prefix if prefix == newline => text += &repeat(newline.into(), count(&prefix_count)?)?,
        prefix => text += &repeat([prefix, newline].concat(), count(&prefix_count)?)?,
    }
    let body =
        [decoration, &strings::replace(string_with(&input, "replace")?, newline, &[newline, decoration].concat(), -1)?]
            .concat();
    text += &body.replace(&[decoration, newline].concat(), &[bare, newline].concat());
    text += &repeat([newline, postfix.str_or(bare)?].concat(), count(&postfix_count)?)?;
    if !end.is_empty() {
        text.extend([newline, end]);
    }
    Ok(text.into())
}
