use super::shared::askpass;
use crate::prelude::*;
use crate::python::shlex::{self, quote};

module! {
    /// Make a tree on one machine match a tree on another, with rsync
    ///
    /// rsync starts on the controller, or on the delegate with `delegate_to`, and makes its own connection to the
    /// task's host. Both ends must have it. `become` applies at the host's end, and cannot be asked for a password.
    /// `ansible_rsync_path` names the program to start.
    name: "synchronize",
    collection: "ansible.posix",
    params: Params,
    run: run,
    features: [Check, Diff, OverShell],
    returns: {
        /// rsync's command line.
        cmd: str,
        /// What rsync said, with a line for each change.
        msg: str,
        /// The same, as lines.
        stdout_lines: list,
        /// Its exit code.
        rc: int,
    },
    examples: "
- name: Publish the site, and drop what is no longer part of it
  ansible.posix.synchronize:
    src: public/
    dest: /srv/www
    delete: true
",
}

choices! { Direction { Pull = "pull", Push = "push" } }

params! {
    Params {
        /// What to copy. With a trailing slash, a folder stands for what is in it.
        src: Path,
        /// Where to copy it.
        dest: Path,
        /// `push` copies to the task's host, and `pull` from it.
        mode: Direction = "push",
        /// Recurse, and keep links, permissions, times, owners and devices.
        archive: bool = true,
        /// Go into folders. By default, as `archive`.
        recursive: Option<bool>,
        /// Copy links as links. By default, as `archive`.
        links: Option<bool>,
        /// Keep permissions. By default, as `archive`.
        perms: Option<bool>,
        /// Keep modification times. By default, as `archive`.
        times: Option<bool>,
        /// Keep owners. By default, as `archive`.
        owner: Option<bool>,
        /// Keep groups. By default, as `archive`.
        group: Option<bool>,
        /// Copy what a link points to.
        copy_links: bool = false,
        /// Copy folders without going into them.
        dirs: bool = false,
        /// Compare content, not sizes and times.
        checksum: bool = false,
        /// Compress on the way.
        compress: bool = true,
        /// Afterwards, remove from `dest` what `src` lacks.
        delete: bool = false,
        /// Update only the files that `dest` has.
        existing_only: bool = false,
        /// Put all new files in place at the end, and heed `.rsync-filter` files.
        delay_updates: bool = true,
        /// Keep a file whose transfer broke off, for the next one to go on from.
        partial: bool = false,
        /// Folders whose unchanged files are hard-linked, instead of copied.
        link_dest: Option<Vec<Path>>,
        /// More arguments for rsync. Each is split into words as a shell would.
        rsync_opts: Vec<String> = [],
        /// The command that starts rsync at the other end. It takes the place of `become`.
        rsync_path: Option<String>,
        /// The seconds of silence after which rsync gives up. 0 means never.
        rsync_timeout: i64 = 0,
        /// The SSH port, if it is not the host's.
        dest_port: Option<i64>,
        /// The SSH key, if it is not the host's.
        private_key: Option<Path>,
        /// Log in as the task's remote user. Without it, ssh's configuration decides.
        set_remote_user: bool = true,
        /// Give ssh the host's `ssh_args`, `ssh_common_args` and `ssh_extra_args`.
        use_ssh_args: bool = false,
        /// Let ssh share a connection, where its configuration says so.
        ssh_connection_multiplexing: bool = false,
        /// Check the host's key. By default, as in Ansible, any key is accepted.
        verify_host: bool = false,
    }
}

/// The names in a request's `internal`: the program, the words of the command that reaches the host, its password,
/// and whether the paths need hiding from its shell.
pub const PROGRAM_KEY: &str = "rsync";
pub const REMOTE_SHELL_KEY: &str = "remote_shell";
pub const PASSWORD_KEY: &str = "password";
pub const PROTECT_KEY: &str = "protect_args";

const MARKER: &str = "<<CHANGED>>";

fn flags(params: &Params, check_mode: bool) -> Vec<String> {
    let timeout = format!("--timeout={}", params.rsync_timeout);
    let switches = [
        (params.delay_updates, "--delay-updates -F"),
        (params.compress, "--compress"),
        (params.rsync_timeout != 0, &timeout),
        (check_mode, "--dry-run"),
        (params.delete, "--delete-after"),
        (params.existing_only, "--existing"),
        (params.checksum, "--checksum"),
        (params.copy_links, "--copy-links"),
        (params.archive, "--archive"),
    ];
    let mut flags: Vec<String> = switches.iter().filter(|(on, _)| *on).map(|(_, flag)| (*flag).into()).collect();
    let Params { recursive, links, perms, times, owner, group, .. } = *params;
    let parts = ["recursive", "links", "perms", "times", "owner", "group"];
    for (name, wanted) in parts.iter().zip([recursive, links, perms, times, owner, group]) {
        if wanted == Some(!params.archive) {
            flags.push(format!("--{}{name}", if params.archive { "no-" } else { "" }));
        }
    }
    flags.extend(params.dirs.then(|| "--dirs".into()));
    flags
}

/// rsync splits this itself. It knows no backslash, and takes a doubled quote for one.
fn remote_shell_line(words: &[String]) -> String {
    let quoted = |word: &String| match quote(word) == word.as_str() {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', "''")),
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

fn command_line(params: &Params, target: &Target) -> Result<String> {
    let locate = |name: &str| if name.contains('/') { Ok(target.expand(name)) } else { target.require_program(name) };
    let mut line = vec![quote(&locate(target.internal(PROGRAM_KEY)?.unwrap_or("rsync"))?).into_owned()];
    line.extend(flags(params, target.check_mode()));
    if let Some(mut words) = target.internal::<Vec<String>>(REMOTE_SHELL_KEY)?.filter(|words| !words.is_empty()) {
        words[0] = locate(&words[0])?;
        line.push(format!("--rsh={}", quote(&remote_shell_line(&words))));
    }
    line.extend(target.internal::<bool>(PROTECT_KEY)?.map(|_| "--protect-args".into()));
    line.extend(params.rsync_path.iter().map(|path| format!("--rsync-path={}", quote(path))));
    for option in &params.rsync_opts {
        shlex::split(option).map_err(|reason| failure!("{reason} in rsync_opts: {option}").parameter("rsync_opts"))?;
        line.push(option.clone());
    }
    line.extend(params.partial.then(|| "--partial".into()));
    line.extend(params.link_dest.iter().filter(|folders| !folders.is_empty()).map(|_| "-H -vv".into()));
    for folder in params.link_dest.iter().flatten().map(|folder| target.absolute(folder)) {
        if join(&target.absolute(dirname(&params.dest)), "").starts_with(&join(&folder, "")) {
            bail!("Hardlinking into a subdirectory of the source would cause recursion. {} and {folder}", params.dest);
        }
        line.push(format!("--link-dest={}", quote(&folder)));
    }
    line.push(format!("--out-format='{MARKER}%i %n%L'"));
    for (option, path) in [("src", &params.src), ("dest", &params.dest)] {
        if path.is_empty() {
            return Err(failure!("{option} is empty.").parameter(option));
        }
        line.push(quote(&format!("{}{path}", if path.starts_with('-') { "./" } else { "" })).into_owned());
    }
    Ok(line.join(" "))
}

/// With `-vv`, rsync also lists what it leaves alone: a dot, the kind of file, and blanks.
fn reports_change(output: &str) -> bool {
    let is_untouched = |item: &str| item.starts_with('.') && item.get(2..11).is_some_and(|it| it.trim().is_empty());
    output.split(MARKER).skip(1).any(|item| !is_untouched(item))
}

fn run(params: Params, target: &mut Target) -> Result {
    let line = command_line(&params, target)?;
    let mut command = Command::new(shlex::split(&line).map_err(Failure::new)?);
    if let Some(password) = target.internal(PASSWORD_KEY)? {
        command = askpass::answering(command, password, target)?;
    }
    let output = if target.check_mode() { target.query(&command)? } else { target.apply(&command)? };
    if !output.succeeded() {
        return Err(Failure::new(output.stderr).with(fields! { cmd: line, rc: output.rc }));
    }
    let said = output.stdout.replace(MARKER, "");
    let lines: Vec<_> = said.lines().filter(|line| !line.is_empty()).collect();
    let mut result =
        fields! { changed: reports_change(&output.stdout), msg: said, rc: 0, cmd: line, stdout_lines: lines };
    if target.diff_mode() {
        result.extend(fields! { diff: fields! { prepared: said } });
    }
    Ok(result)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::Host;

    #[test]
    fn one_new_file_among_linked_ones_is_a_change() {
        let host = Host::new();
        host.write("-src/a", "a").write("former/other", "");
        let task = json!({"src": "-src/", "dest": "it's $(here)", "link_dest": ["former"]});
        host.converge("synchronize", task.clone());
        host.write("-src/b", "b");
        host.converge("synchronize", task);
        assert_eq!(host.read("it's $(here)/b"), "b");
    }
}
