use action_params::assemble::Params;
use sdk::prelude::*;
use sdk::target::digest::Algorithm;

module! {
    /// Join the files in a folder into one file
    ///
    /// The fragments go in the order of their names. One that lacks a final newline gets one, unless it is the last.
    name: "assemble",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, Diff, OverShell, NoAsync, Irreplaceable, ReplaceableInAnsible],
    returns: {
        /// The file.
        dest: str,
        /// The content's SHA-1.
        checksum: str,
        /// The path of the backup, if one was made.
        backup_file: str,
    },
    examples: "
- name: Build the configuration from its parts
  assemble:
    src: /etc/haproxy/conf.d
    dest: /etc/haproxy/haproxy.cfg
    validate: haproxy -c -f %s
",
}

fn run(params: Params, target: &mut Target) -> Result {
    let (src, dest) = (&*params.src, &*params.dest);
    match target.stat(src)? {
        None => return Err(failure!("Source ({src}) does not exist").parameter("src")),
        Some(stat) if !stat.is_dir() => return Err(failure!("Source ({src}) is not a directory").parameter("src")),
        Some(_) => {}
    }
    if target.is_dir(dest) {
        return Err(failure!("attempted to take checksum of directory: {dest}").hint("`dest` names the file to write."));
    }
    let paths = params.select(target.list(src)?)?.into_iter().map(|name| join(src, &name));
    let fragments: Vec<_> =
        paths.filter(|path| target.is_file(path)).map(|path| target.read(&path)).collect::<Result<_>>()?;
    let content = params.join(&fragments);

    let (checksum, md5sum) = (Algorithm::Sha1.of(&content), Algorithm::Md5.of(&content));
    let mut result = fields! { src: src, dest: dest, checksum: checksum, md5sum: md5sum, msg: "OK" };
    if target.is_file(dest) && target.read(dest)? == content {
        target.apply(step::Attributes(dest, &params.attributes))?;
        return Ok(result);
    }
    let write = step::Write::bytes(dest, &content, &params.attributes).backup(params.backup);
    let written = target.apply(write.validate(params.validate.as_deref()).without_diff())?;
    result.extend(written.backup_field());
    if let Some(said) = written.validation {
        result.extend(fields! { validation: fields! { rc: said.rc, stdout: said.stdout, stderr: said.stderr } });
    }
    Ok(result)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn fragments_are_chosen_ordered_and_separated() {
        let host = crate::test_host();
        host.write("d/10", "a").write("d/2", "b\n").write("d/3", "c").write("d/.4", "hidden").write("d/x", "other");
        host.converge(
            "assemble",
            json!({"src": "d", "dest": "f", "regexp": r"\d", "ignore_hidden": true, "delimiter": r"#\t"}),
        );
        assert_eq!(host.read("f"), "a\n#\t\nb\n#\t\nc");
    }
}
