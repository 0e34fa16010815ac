//! Request bodies in the formats of `body_format`.

use base64::Engine;
use pycompat::bytes;
use pycompat::json::{to_str, type_name};
use pycompat::url::quote_plus;
use sdk::prelude::*;

const BASE64_BYTES_PER_LINE: usize = 57;

/// For a host without /etc/mime.types, and in the form of that file.
const MEDIA_TYPES: &str = "text/plain txt bat c h ksh pl srt\ntext/html html htm\ntext/css css\ntext/csv csv\n\
    text/javascript js mjs\ntext/markdown md\ntext/tab-separated-values tsv\ntext/x-python py\ntext/xml xml\n\
    application/json json\napplication/pdf pdf\napplication/zip zip\napplication/x-tar tar\napplication/x-sh sh\n\
    application/msword doc\napplication/vnd.ms-excel xls\napplication/wasm wasm\napplication/x-pkcs12 p12 pfx\n\
    image/png png\nimage/jpeg jpg jpeg\nimage/gif gif\nimage/svg+xml svg\nimage/bmp bmp\nimage/tiff tif tiff\n\
    image/vnd.microsoft.icon ico\naudio/mpeg mp3\naudio/x-wav wav\nvideo/mp4 mp4\nmessage/rfc822 eml";

/// As in Python, a compressed file has the type of what is in it.
fn media_type_of<'t>(file: &str, hosts_types: &'t str) -> Option<&'t str> {
    let file = basename(file).to_lowercase().replace(".tgz", ".tar.gz");
    let inner = [".gz", ".bz2", ".xz", ".br"].iter().find_map(|packing| file.strip_suffix(packing));
    let (_, extension) = inner.unwrap_or(&file).rsplit_once('.')?;
    MEDIA_TYPES.lines().chain(hosts_types.lines()).rev().find_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        words.next().filter(|_| words.any(|word| word == extension))
    })
}

fn as_pair(pair: &Json) -> std::result::Result<(String, &Json), String> {
    let length = match pair {
        Json::Array(items) if items.len() == 2 => return Ok((to_str(&items[0]), &items[1])),
        Json::Array(items) => items.len(),
        Json::Object(entries) => entries.len(),
        Json::String(text) => text.chars().count(),
        _ => return Err(format!("cannot unpack non-iterable {} object", type_name(pair))),
    };
    Err(match length {
        0 | 1 => format!("not enough values to unpack (expected 2, got {length})"),
        2 => format!("a {} is not a pair", type_name(pair)),
        _ => "too many values to unpack (expected 2)".into(),
    })
}

/// From a mapping, or a list of pairs. A list as a value repeats its key, and a null is left out.
pub fn form(body: &Json) -> Result<String> {
    let pairs: std::result::Result<Vec<_>, _> = match body {
        Json::Object(map) => Ok(map.iter().map(|(key, value)| (key.clone(), value)).collect()),
        Json::Array(pairs) => pairs.iter().map(as_pair).collect(),
        _ => Err(format!("it is a {}", type_name(body))),
    };
    let pairs = pairs.map_err(|why| {
        failure!("failed to parse body as form_urlencoded: {why}")
            .hint("Give a mapping, or a list of pairs.")
            .parameter("body")
            .with(fields! { elapsed: 0 })
    })?;

    let mut fields = Vec::new();
    for (key, value) in pairs {
        let values =
            value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter(|value| !value.is_null());
        fields.extend(values.map(|value| format!("{}={}", quote_plus(&key), quote_plus(&to_str(value)))));
    }
    Ok(fields.join("&"))
}

pub fn multipart(
    body: &Json,
    boundary: &str,
    read: &dyn Fn(&str) -> Result<Vec<u8>>,
    hosts_types: &str,
) -> Result<Vec<u8>> {
    let malformed = |why: String| failure!("failed to parse body as form-multipart: {why}").parameter("body");
    let fields = body
        .as_object()
        .ok_or_else(|| failure!("body must be mapping, cannot be type {}", type_name(body)).parameter("body"))?;
    let mut fields: Vec<_> = fields.iter().collect();
    fields.sort_by_key(|(name, _)| *name);
    let quoted = |text: &str| text.replace(['\r', '\n'], " ").replace('"', "\\\"");
    let mut encoded = Vec::new();
    for (name, field) in fields {
        let text = |key: &str| field[key].as_str().filter(|text| !text.is_empty());
        let (transfer, content) =
            match (field.as_str().or(text("content")), text("filename"), text("multipart_encoding")) {
                // A form's text has CRLF, as from a browser. A file stays as it is.
                (Some(content), None, _) => {
                    let lines = content.replace("\r\n", "\n").replace(['\r', '\n'], "\r\n");
                    (None, bytes::encode(&lines).into_owned())
                }
                (Some(content), ..) => (None, bytes::encode(content).into_owned()),
                (None, Some(file), None | Some("base64")) => {
                    let line = |chunk| base64::prelude::BASE64_STANDARD.encode(chunk) + "\r\n";
                    (
                        Some("base64"),
                        read(file)?.chunks(BASE64_BYTES_PER_LINE).map(line).collect::<String>().into_bytes(),
                    )
                }
                (None, Some(file), Some("7or8bit")) => {
                    read(file).map(|content| (Some(if content.is_ascii() { "7bit" } else { "8bit" }), content))?
                }
                (None, Some(_), Some(_)) => {
                    return Err(malformed(
                        "multipart_encoding must be one of dict_keys(['base64', '7or8bit']).".into(),
                    ));
                }
                (None, None, _) => {
                    return Err(malformed(match field {
                        Json::Object(_) => "at least one of filename or content must be provided".into(),
                        _ => format!("value must be a string, or mapping, cannot be type {}", type_name(field)),
                    })
                    .hint(format!("The field is `{name}`.")));
                }
            };
        let guessed = text("filename").and_then(|file| media_type_of(file, hosts_types));
        let fallback = if field.is_string() { "text/plain" } else { "application/octet-stream" };
        let media_type = quoted(text("mime_type").or(guessed).unwrap_or(fallback));
        let transfer = transfer.map(|coding| format!("Content-Transfer-Encoding: {coding}\r\n")).unwrap_or_default();
        let file =
            text("filename").map(|file| format!("; filename=\"{}\"", quoted(basename(file)))).unwrap_or_default();
        let disposition = format!("form-data; name=\"{}\"{file}", quoted(name));
        let head = format!(
            "--{boundary}\r\n{transfer}Content-Type: {media_type}\r\nContent-Disposition: {disposition}\r\n\r\n"
        );
        encoded.extend([head.as_bytes(), &content, b"\r\n"].concat());
    }
    encoded.extend(format!("--{boundary}--\r\n").bytes());
    Ok(encoded)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_form_repeats_lists_and_drops_nulls() {
        assert_eq!(form(&json!([["a", ["x y", "é&"]], ["b", null], ["c", true]])).unwrap(), "a=x+y&a=%C3%A9%26&c=True");
        assert!(form(&json!([1])).err().unwrap().message().contains("cannot unpack non-iterable int"));
    }

    #[test]
    fn a_file_part_is_base64_unless_told_otherwise() {
        let body = multipart(&json!({"f": {"filename": "d/a.txt"}}), "B", &|_| Ok(b"hi".into()), "").unwrap();
        let expected = "--B\r\nContent-Transfer-Encoding: base64\r\nContent-Type: text/plain\r\n\
                        Content-Disposition: form-data; name=\"f\"; filename=\"a.txt\"\r\n\r\naGk=\r\n\r\n--B--\r\n";
        assert_eq!(String::from_utf8(body).unwrap(), expected);
    }
}
