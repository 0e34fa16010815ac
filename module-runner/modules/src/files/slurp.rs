use base64::Engine;
use sdk::prelude::*;

use crate::shared::holding;

module! {
    /// Read a file on a host into a result
    ///
    /// The whole file is held in memory. `fetch` streams a large one to the controller's disk.
    name: "slurp",
    params: Params,
    run: run,
    features: [Check, OverShell, OnlyReads, LookAhead],
    returns: {
        /// The file's content.
        content: str,
        /// `base64`, or `utf-8` when `armor` is off.
        encoding: str,
        /// The path that was read.
        source: str,
    },
    examples: "
- name: Read the join token
  slurp:
    src: /var/lib/cluster/token
  register: token

- debug:
    msg: '{{ token.content | b64decode }}'
",
}

params! {
    Params {
        /// The file.
        src["path"]: Path,
        /// Whether the content is encoded as base64, which lets it hold any bytes.
        armor: bool = true,
    }
}

/// The largest file that is read, since its base64 must fit in one result.
const SIZE_LIMIT: u64 = protocol::MAX_PAYLOAD as u64 / 2;

fn run(params: Params, target: &mut Target) -> Result {
    let src = &*params.src;
    if target.try_stat(src, true).is_ok_and(|stat| stat.size > SIZE_LIMIT) {
        return Err(failure!("{src} is larger than {} MiB.", SIZE_LIMIT >> 20).hint("Use the fetch module."));
    }
    let content = target.try_read(src).map_err(|error| unreadable(src, &error))?;
    let (content, encoding) = match params.armor {
        true => (base64::prelude::BASE64_STANDARD.encode(content), "base64"),
        false => (pycompat::bytes::decode_owned(content), "utf-8"),
    };
    Ok(holding("content", content).into_iter().chain(fields! { source: src, encoding: encoding }).collect())
}

fn unreadable(src: &str, error: &std::io::Error) -> Failure {
    let message = match error.kind() {
        std::io::ErrorKind::NotFound => "File not found",
        std::io::ErrorKind::PermissionDenied => "File is not readable",
        std::io::ErrorKind::IsADirectory => "Source is a directory and must be a file",
        _ => "Unable to slurp file",
    };
    failure!("{message}: {src}").hint(format!("{}.", sdk::describe_io_error(error))).parameter("src")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn any_bytes_come_back_as_base64() {
        let host = crate::test_host();
        assert_eq!(host.write("f", b"\xff\0").run("slurp", json!({"path": "f"}))["content"], "/wA=");
        assert_eq!(host.refuses("slurp", json!({"src": "none"})), "File not found: none");
    }
}
