//! The `comment` filter.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

use super::string_input;
use crate::call::FunctionCall;
use crate::limits;
use crate::plugins::{Function, on_data};
use crate::stdlib::strings;

pub const FILTERS: &[Function] = &[on_data("comment", comment)];

fn comment(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let options = ["newline", "beginning", "decoration", "end", "prefix", "postfix", "prefix_count", "postfix_count"];
    let [newline, beginning, decoration, end, prefix, postfix, prefix_count, postfix_count] =
        options.map(|name| call.keyword(name));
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
    match prefix.str_or(bare)? {
        "" => {}
        prefix if prefix == newline => text += &repeat(newline.into(), prefix_count.size_or(1)?)?,
        prefix => text += &repeat([prefix, newline].concat(), prefix_count.size_or(1)?)?,
    }
    let body =
        [decoration, &strings::replace(string_input(&input)?, newline, &[newline, decoration].concat(), -1)?].concat();
    text += &body.replace(&[decoration, newline].concat(), &[bare, newline].concat());
    text += &repeat([newline, postfix.str_or(bare)?].concat(), postfix_count.size_or(1)?)?;
    if !end.is_empty() {
        text.extend([newline, end]);
    }
    Ok(text.into())
}
