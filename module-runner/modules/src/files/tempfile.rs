use sdk::prelude::*;

module! {
    /// Make a temporary file or folder
    ///
    /// Only its owner can use it, and it stays until a task removes it.
    name: "tempfile",
    params: Params,
    run: run,
    features: [OverShell],
    returns: {
        /// Its path.
        path: str,
    },
    examples: "
- name: Make a folder to build in
  tempfile:
    state: directory
    suffix: .build
  register: workspace
",
}

choices! { State { File = "file", Directory = "directory" } }

params! {
    Params {
        /// What to make.
        state: State = "file",
        /// The folder to make it in, if not the system's temporary folder.
        path: Option<Path>,
        /// The start of its name.
        prefix: String = "ansible.",
        /// The end of its name.
        suffix: String = "",
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    for (option, text) in [("prefix", &params.prefix), ("suffix", &params.suffix)] {
        if text.contains('/') {
            return Err(failure!("{option} must be a valid file name component, got '{text}'").parameter(option));
        }
    }
    let is_usable =
        |folder: &&str| target.is_dir(folder) && target.access(folder).is_ok_and(|[_, writable, _]| writable);
    let folder = params.path.as_deref().or_else(|| target.temp_folders().find(is_usable)).unwrap_or(".").to_owned();
    let directory = params.state == State::Directory;
    Ok(
        fields! { path: target.apply(step::Unique { folder: &folder, prefix: &params.prefix, suffix: &params.suffix, directory })? },
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn it_is_private_and_new_each_time() {
        let host = crate::test_host();
        let [file, folder] =
            ["file", "directory"].map(|state| host.run("tempfile", json!({"path": ".", "state": state})));
        assert_eq!([&file["mode"], &folder["mode"]], ["0600", "0700"]);
        assert_eq!(host.snapshot().len(), 2);
    }
}
