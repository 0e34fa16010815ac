//! Tests on strings.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use pycompat::url::UrlParts;

use crate::call::{Arg, FunctionCall};
use crate::data;
use crate::filters::regex::{compile_arguments, describe};
use crate::plugins::on_undefined;
use crate::plugins::{Function, on_data};
use crate::stdlib::operators;
use crate::stdlib::strings;
use crate::tracking;

pub const TESTS: &[Function] = &[
    on_data("lower", |input, _| Ok(strings::is_lower(&data::text(&input)?).into())),
    on_data("upper", |input, _| Ok(strings::is_upper(&data::text(&input)?).into())),
    on_data("match", |input, call| matches(&input, &call.bind(["pattern?", "ignorecase?", "multiline?"])?, "match")),
    on_data("search", |input, call| matches(&input, &call.bind(["pattern?", "ignorecase?", "multiline?"])?, "search")),
    on_data("regex", |input, call| {
        let [pattern, ignore_case, multiline, how] =
            call.bind(["pattern?", "ignorecase?", "multiline?", "match_type?"])?;
        matches(&input, &[pattern, ignore_case, multiline], how.str_or("search")?)
    }),
    on_data("uri", |input, call| address(&input, call, |_| true)),
    on_data("url", |input, call| address(&input, call, |url| !url.netloc.is_empty() || url.scheme == "file")),
    on_data("urn", |input, _| {
        Ok(input.as_str().is_some_and(|text| UrlParts::split(text).is_ok_and(|url| url.scheme == "urn")).into())
    }),
    on_undefined("vault_encrypted", |input, _| match tracking::ciphertext_of(&input) {
        None if matches!(input, Value::Undefined(_)) => Ok(input),
        ciphertext => Ok(ciphertext.is_some().into()),
    }),
];

fn matches(input: &Value, [pattern, ignore_case, multiline]: &[Arg; 3], how: &str) -> Result<Value> {
    let (regex, text) = (compile_arguments(pattern, ignore_case, multiline)?, data::text(input)?);
    let found = match how {
        "search" => regex.is_found(&text),
        "match" => regex.match_start(&text).map(|found| found.is_some()),
        "fullmatch" => regex.fullmatch(&text).map(|found| found.is_some()),
        _ => {
            return Err(Diagnostic::new("Invalid match_type specified. Expected one of: search, match, fullmatch."));
        }
    };
    found.map(Value::Bool).map_err(describe)
}

fn address(input: &Value, call: &mut FunctionCall, accepts: fn(&UrlParts) -> bool) -> Result<Value> {
    let [schemes] = call.bind(["schemes?"])?;
    let Some(url) = input.as_str().and_then(|text| UrlParts::split(text).ok()).filter(accepts) else {
        return Ok(false.into());
    };
    Ok((!schemes.flag() || operators::contains(&schemes.value(), &url.scheme.into())?).into())
}
