//! Finds the result in what a module printed.

use protocol::Response;
use pycompat::bytes::decode_owned;
use sdk::prelude::*;
use sdk::system::Exit;

/// A module's exit code counts only if it gives no result.
pub fn read(exit: Exit) -> Response {
    let (rc, whole_stdout, whole_stderr) = (exit.code, decode_owned(exit.stdout), decode_owned(exit.stderr));
    parse(&whole_stdout).unwrap_or_else(|reason| {
        let excerpt = |text: &str| text.trim().chars().take(2000).collect::<String>();
        let (stdout, stderr) = (excerpt(&whole_stdout), excerpt(&whole_stderr));
        failure!("Module result deserialization failed: {reason}")
            .with(fields! { rc: rc, module_stdout: whole_stdout, module_stderr: whole_stderr })
            .hint(format!("A module must print one JSON object. rc: {rc}, stdout: {stdout:?}, stderr: {stderr:?}"))
            .into_result()
            .into()
    })
}

/// As in Ansible, an async job's result also has what the module printed to its standard error.
pub fn read_of_job(exit: Exit) -> Response {
    let stderr = Some(decode_owned(exit.stderr.clone())).filter(|text| !text.is_empty());
    let mut response = read(exit);
    if let Some(stderr) = stderr {
        response.result.entry("stderr").or_insert(stderr.into());
    }
    response
}

/// The result reaches from the first line that starts with a brace to the last that ends with one.
fn parse(stdout: &str) -> std::result::Result<Response, String> {
    let lines: Vec<&str> = stdout.lines().collect();
    let start =
        lines.iter().position(|line| line.trim_start().starts_with('{')).ok_or("No start of json char found")?;
    let end = lines.iter().rposition(|line| line.trim_end().ends_with('}')).filter(|end| *end >= start);
    let end = end.ok_or("No end of json char found")? + 1;
    let text = lines[start..end].join("\n");
    let Json::Object(mut result) = pycompat::json::loads(&text).map_err(|error| error.to_string())? else {
        return Err("It is no JSON object".into());
    };
    // Shell scripts tend to quote everything.
    if let Some(Json::String(word)) = result.get("changed") {
        result["changed"] = (!word.is_empty()).into();
    }
    if let Some(code) = result.get("rc").and_then(|code| code.as_str()?.trim().parse::<i64>().ok()) {
        result["rc"] = code.into();
    }
    // Ansible drops what stands before the result, so the warning about that stays out of the result.
    let [before, after] = [&lines[..start], &lines[end..]].map(|junk| junk.join("\n").trim().to_owned());
    let junk = (!after.is_empty()).then(|| format!("Module invocation had junk after the JSON data: {after}").into());
    let warnings: Vec<Json> = junk.into_iter().chain(take_list(&mut result, "warnings").iter().map(message)).collect();
    let deprecations: Vec<Json> = take_list(&mut result, "deprecations").iter().map(deprecation).collect();
    for (name, list) in [("warnings", warnings), ("deprecations", deprecations)] {
        if !list.is_empty() {
            result.insert(name.into(), list.into());
        }
    }
    Ok(Response { noise: Some(before).filter(|text| !text.is_empty()), ..result.into() })
}

fn take_list(result: &mut JsonMap, name: &str) -> Vec<Json> {
    match result.shift_remove(name) {
        Some(Json::Array(items)) => items,
        None | Some(Json::Null) => Vec::new(),
        Some(one) => vec![one],
    }
}

/// ansible-core's module_utils wrap a message in an event.
fn message(notice: &Json) -> Json {
    [&notice["event"]["msg"], &notice["msg"], &notice[0]]
        .into_iter()
        .find(|text| text.is_string())
        .unwrap_or(notice)
        .clone()
}

fn deprecation(notice: &Json) -> Json {
    let mut plain = fields! { msg: message(notice), collection_name: notice["collection_name"] };
    let when = ["version", "date"].into_iter().filter(|name| !notice[name].is_null());
    plain.extend(when.map(|name| (name.to_owned(), notice[name].clone())));
    plain.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_result_is_found_between_other_text() {
        let result = parse("Welcome\r\n{\"a\":\r\n 1, \"warnings\": [{\"event\": {\"msg\": \"w\"}}]}\r\nBye\r\n")
            .unwrap()
            .result;
        assert_eq!(result["a"], 1);
        assert_eq!(result["warnings"], json!(["Module invocation had junk after the JSON data: Bye", "w"]));
    }

    #[test]
    fn what_python_and_scripts_write_loosely_is_taken() {
        let result =
            parse(r#"{"a": [NaN, -Infinity], "b": "NaN \" NaN", "rc": "0", "changed": "yes"}"#).unwrap().result;
        assert_eq!(Json::from(result), json!({"a": ["NaN", "-Infinity"], "b": "NaN \" NaN", "rc": 0, "changed": true}));
    }

    #[test]
    fn anything_but_one_object_is_no_result() {
        for output in ["", "[1]", "}\n{", "{}\n{}", "{half\n{}"] {
            assert!(parse(output).is_err(), "{output}");
        }
    }
}
