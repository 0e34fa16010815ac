use action_params::synchronize::Params;
use protocol::{ActionData, Rsync};
use pycompat::shlex::{self, quote};
use sdk::prelude::*;

use crate::shared::askpass;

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
    pack: Extras,
    features: [Check, Diff, OverShell, Irreplaceable],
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

const DRY_RUN: &str = "--dry-run";
const MARKER: &str = "<<CHANGED>>";

fn flags(params: &Params, is_dry_run: bool) -> Vec<String> {
    let timeout = format!("--timeout={}", params.rsync_timeout);
    let switches = [
        (params.delay_updates, "--delay-updates -F"),
        (params.compress, "--compress"),
        (params.rsync_timeout != 0, &timeout),
        (is_dry_run, DRY_RUN),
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
    if params.dirs {
        flags.push("--dirs".into());
    }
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

fn command_line(params: &Params, rsync: &Rsync, target: &Target) -> Result<String> {
    let locate = |name: &str| if name.contains('/') { Ok(target.expand(name)) } else { target.require_program(name) };
    let mut line = vec![quote(&locate(rsync.program.as_deref().unwrap_or("rsync"))?).into_owned()];
    line.extend(flags(params, target.check_mode()));
    if !rsync.remote_shell.is_empty() {
        let mut words = rsync.remote_shell.clone();
        words[0] = locate(&words[0])?;
        line.push(format!("--rsh={}", quote(&remote_shell_line(&words))));
    }
    if rsync.protects_args {
        line.push("--protect-args".into());
    }
    line.extend(params.rsync_path.iter().map(|path| format!("--rsync-path={}", quote(path))));
    for option in &params.rsync_opts {
        shlex::split(option).map_err(|reason| failure!("{reason} in rsync_opts: {option}").parameter("rsync_opts"))?;
        line.push(option.clone());
    }
    if params.partial {
        line.push("--partial".into());
    }
    if params.link_dest.as_ref().is_some_and(|folders| !folders.is_empty()) {
        line.push("-H -vv".into());
    }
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
    let rsync = if let ActionData::Rsync(rsync) = target.action_data() { rsync } else { &Rsync::default() };
    let line = command_line(&params, rsync, target)?;
    // The result shows the line as it was run, so in check mode the line has the flag already.
    let words = shlex::split(&line).map_err(Failure::new)?;
    let mut command = match words.iter().position(|word| word == DRY_RUN) {
        Some(at) if target.check_mode() => Command::new(&words[..at]).dry_run_args([DRY_RUN]).args(&words[at + 1..]),
        _ => Command::new(words),
    };
    if let Some(password) = &rsync.password {
        command = askpass::answering(command, password.reveal(), target)?;
    }
    let output = target.apply(command.changed_if(&|output, _| Ok(reports_change(&output.stdout))))?;
    if !output.succeeded() {
        return Err(Failure::new(output.stderr).with(fields! { cmd: line, rc: output.rc }));
    }
    let said = output.stdout.replace(MARKER, "");
    let lines: Vec<_> = said.lines().filter(|line| !line.is_empty()).collect();
    let mut result = fields! { msg: said, rc: 0, cmd: line, stdout_lines: lines };
    if target.diff_mode() {
        result.extend(fields! { diff: fields! { prepared: said } });
    }
    Ok(result)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn one_new_file_among_linked_ones_is_a_change() {
        let host = crate::test_host();
        host.write("-src/a", "a").write("former/other", "");
        let task = json!({"src": "-src/", "dest": "it's $(here)", "link_dest": ["former"]});
        host.converge("synchronize", task.clone());
        host.write("-src/b", "b");
        host.converge("synchronize", task);
        assert_eq!(host.read("it's $(here)/b"), "b");
    }
}
