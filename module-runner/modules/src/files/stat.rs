use action_params::file_facts::FileRow;
use sdk::prelude::*;
use sdk::target::digest::Algorithm;

module! {
    /// Look at a file or folder
    ///
    /// A path that is not there is no failure: `stat.exists` is false, and `stat` has nothing else.
    name: "stat",
    params: Params,
    run: run,
    features: [Check, OverShell, OnlyReads, LookAhead],
    returns: {
        /// `exists`; the kind (`isdir`, `isreg`, `islnk`, `isblk`, `ischr`, `isfifo`, `issock`); `mode` and its bits
        /// (`rusr` to `xoth`, `isuid`, `isgid`); `uid`, `gid`, `pw_name`, `gr_name`; `size`, `blocks`, `block_size`,
        /// `disk_usage_bytes`, `inode`, `dev`, `device_type`, `nlink`; `atime`, `mtime`, `ctime`; `readable`,
        /// `writeable`, `executable`; for a link, `lnk_target` as written and `lnk_source` resolved; and what the
        /// `get_` options add.
        stat: dict,
    },
    examples: "
- name: See whether a reboot is due
  stat:
    path: /var/run/reboot-required
  register: reboot_flag
",
}

params! {
    Params {
        /// The path.
        path["dest", "name"]: Path,
        /// Look at what a link points to, not at the link.
        follow: bool = false,
        /// Add the `checksum` of a readable file.
        get_checksum: bool = true,
        /// Add `mimetype` and `charset`. They are `unknown` on a host without the `file` program.
        get_mime["mime", "mime_type", "mime-type"]: bool = true,
        /// Add the flags that lsattr shows, as `attr_flags` and `attributes`, and `version`.
        get_attributes["attr", "attributes"]: bool = true,
        /// Add `selinux_context`: user, role, type and level.
        get_selinux_context: bool = false,
        /// The kind of checksum.
        checksum_algorithm["checksum", "checksum_algo"]: Algorithm = "sha1",
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let path = &*params.path;
    let stat = match target.try_stat(path, params.follow) {
        Ok(stat) => stat,
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            return Ok(fields! { stat: fields! { exists: false } });
        }
        Err(error) => return Err(Failure::io("examine", path, &error).reworded(sdk::describe_io_error(&error))),
    };
    let [readable, writeable, executable] = target.access(path)?;
    let mut facts = fields! { exists: true };
    let mut row = FileRow::new(path, &stat);
    row.user = target.user_by_id(stat.uid).map(|user| user.name);
    row.group = target.group_by_id(stat.gid).map(|group| group.name);
    facts.extend(row.into_facts());
    facts.extend(fields! {
        block_size: stat.block_size,
        device_type: stat.device_type,
        readable: readable,
        writeable: writeable,
        executable: executable,
    });
    if stat.is_link() {
        facts.extend(fields! { lnk_source: target.real_path(path), lnk_target: target.read_link(path)? });
    }
    if params.get_checksum && stat.is_file() && readable {
        facts.extend(fields! { checksum: target.digest(path, params.checksum_algorithm)? });
    }
    if params.get_mime {
        let answer = if stat.is_dir() && !target.is_link(path) {
            target.find_program("file").map(|_| ": inode/directory; charset=binary".into())
        } else {
            target.output_of("file", &["--mime-type", "--mime-encoding", "--", path])
        };
        let (mimetype, charset) = answer.as_deref().and_then(parse_mime).unwrap_or(("unknown", "unknown"));
        facts.extend(fields! { mimetype: mimetype, charset: charset });
    }
    if params.get_attributes {
        let (flags, version) = target.flags(path).unwrap_or_default();
        facts.extend(fields! { version: version, attributes: flags.names(), attr_flags: flags.letters() });
    }
    if params.get_selinux_context {
        let context = target.selinux_context(path).map_or_else(|| vec![Json::Null; 3].into(), Json::from);
        facts.extend(fields! { selinux_context: context });
    }
    Ok(fields! { stat: facts })
}

fn parse_mime(answer: &str) -> Option<(&str, &str)> {
    let (mimetype, charset) = answer.rsplit_once(':')?.1.split_once(';')?;
    Some((mimetype.trim(), charset.split_once('=')?.1.trim()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_link_is_described_or_followed() {
        let host = crate::test_host();
        std::os::unix::fs::symlink("f", host.write("f", "hi\n").path("l")).unwrap();
        let link = &host.run("stat", json!({"path": "l"}))["stat"];
        assert_eq!(json!([link["islnk"], link["lnk_target"], link.get("checksum")]), json!([true, "f", null]));
        let file = &host.run("stat", json!({"path": "l", "follow": true, "checksum": "md5"}))["stat"];
        assert_eq!(file["checksum"], "764efa883dda1e11db47671c4a3bbd9e");
        assert_eq!(host.run("stat", json!({"path": "none"}))["stat"], json!({"exists": false}));
    }
}
