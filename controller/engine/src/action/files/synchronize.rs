//! `synchronize`: decides where rsync starts, and how it gets from there to the task's host.

use action_params::synchronize::{Direction, Params};
use base::diagnostic::Result;
use protocol::{ActionData, Rsync};
use pycompat::path::{basename, join, normpath};
use pycompat::shlex;
use transport::connection::rsync::{self, plain_ssh};
use transport::session::Endpoint;

use super::refuse;
use crate::action::prepared::result_of;
use crate::action::{Action, HostTask, Prepared};

pub static ACTION: Action = Action::half_of("synchronize", prepare);

fn prepare(task: &HostTask) -> Result<Prepared> {
    let params: Params = task.params()?;
    if let Some(option) = [("src", &params.src), ("dest", &params.dest)].iter().find(|(_, path)| path.is_empty()) {
        return refuse(option.0, format!("{} is empty.", option.0));
    }
    let delegator = (task.delegator)()?;
    let (host, is_delegated) = (delegator.as_ref().unwrap_or(task.endpoint), delegator.is_some());
    // Then both paths are on one machine, and the task runs there as any other would.
    let stays = host.is_local() && task.endpoint.is_local() || is_delegated && host.route() == task.endpoint.route();
    let mut origin = match (stays, is_delegated) {
        (true, _) => task.endpoint.clone(),
        (false, true) => task.endpoint.without_become(),
        (false, false) => Endpoint::controller(&task.templar.environment().config)?,
    };
    origin.claim.clone_from(&task.endpoint.claim);
    let become_user = host.becomes().map(|(_, user)| user);
    let ssh = rsync::RsyncOptions {
        private_key: params.private_key.as_deref(),
        port: params.dest_port,
        multiplexes: params.ssh_connection_multiplexing,
        verifies_host: params.verify_host,
        passes_user: params.set_remote_user,
        passes_ssh_args: params.use_ssh_args,
    };
    let shell = if stays { None } else { host.route().remote_shell(&ssh, become_user, origin.is_local())? };
    if shell.is_none() && !stays {
        return refuse("dest", "A delegate cannot reach a host whose connection is local.");
    }

    let mut call = task.call(task.module, &task.args)?;
    let (request, mut rsync) = (&mut call.request, Rsync::default());
    let playbook_dir = task.variable("playbook_dir")?.map(|folder| folder.to_string());
    request.cwd = if origin.is_local() { playbook_dir.clone() } else { None };
    let far_option = if params.mode == Direction::Push { "dest" } else { "src" };
    let mut needs_shell = false;
    for (option, path) in [("src", &*params.src), ("dest", &*params.dest)] {
        if names_a_host(path) && origin.is_local() && task.variable("errand_test_container")?.is_some() {
            return refuse(option, format!("{option} names another host, and a test reaches only its container."));
        }
        let placed = match &shell {
            _ if names_a_host(path) => path.to_owned(),
            Some(shell) if option == far_option => {
                let (path, needs_protection) = on_host(path);
                rsync.protects_args |= needs_protection;
                format!("{}:{path}", shell.host)
            }
            _ if origin.is_local() => on_controller(task, path, playbook_dir.as_deref().unwrap_or(".")),
            _ => path.to_owned(),
        };
        needs_shell |= names_a_host(&placed) && !placed.starts_with("rsync://");
        request.args.insert(option.into(), placed.into());
    }
    rsync.program = task.variable("ansible_rsync_path")?.map(|program| program.to_string());
    if needs_shell {
        rsync.remote_shell =
            shell.as_ref().map_or_else(|| plain_ssh("ssh", None, None, &ssh), |shell| shell.words.clone());
    }
    if let Some(shell) = shell
        && needs_shell
    {
        // The password is for the task's host, and not for one that a path names.
        rsync.password = if names_a_host(&params.src) || names_a_host(&params.dest) { None } else { shell.password };
        let becomes = if params.rsync_path.is_none() && !shell.has_become { host.becomes() } else { None };
        match becomes {
            Some((method, _)) if method == "su" || host.has_become_plugin() => {
                return refuse(
                    "dest",
                    format!("synchronize cannot become with {method}. Use sudo, doas or rsync_path."),
                );
            }
            Some((method, user)) => {
                request.args.insert("rsync_path".into(), shlex::join([method, "-u", user, "rsync"]).into());
            }
            None => {}
        }
    }
    request.action_data = ActionData::Rsync(rsync);
    // It goes to the machine where rsync starts, which need not be the task's host.
    Ok(Prepared::dialogue(move |task, sender| {
        sender.sessions.note_irreversible(task.endpoint)?;
        Ok(result_of(sender.sessions.call(&origin, call)?))
    }))
}

/// rsync's rule: a colon before any slash.
fn names_a_host(path: &str) -> bool {
    path.split('/').next().is_some_and(|start| start.contains(':'))
}

/// Also whether the path must be kept from the host's shell, which rsync before 3.2.4 does only when told to.
fn on_host(path: &str) -> (String, bool) {
    let needs_protection =
        path.contains(|character: char| !character.is_alphanumeric() && !"/._-+,=@%:~*?".contains(character));
    // Without a shell nothing expands the tilde, but a login starts at home.
    match path.strip_prefix("~/") {
        Some(relative) if needs_protection => (format!("./{relative}"), needs_protection),
        _ if path.starts_with('-') => (format!("./{path}"), needs_protection),
        _ => (path.into(), needs_protection),
    }
}

/// A relative path is looked for as `copy` looks for its source, and otherwise starts at the playbook.
fn on_controller(task: &HostTask, path: &str, playbook_dir: &str) -> String {
    if path.starts_with(['/', '~', '$']) {
        return path.into();
    }
    let found =
        task.find_file("files", path).map_or_else(|_| join(playbook_dir, path), |file| file.display().to_string());
    let mut found = normpath(&found);
    // To rsync, a last `.` means the folder's content, and one in the middle is where `--relative` starts.
    // Ansible keeps them, except in a path that starts at the playbook.
    if found != normpath(&join(playbook_dir, path)) {
        if matches!(basename(path), "." | "..") {
            return join(&found, ".");
        }
        if let Some((_, tail)) = path.split_once("/./")
            && let Some(head) = found.strip_suffix(&format!("/{}", normpath(tail)))
        {
            found = format!("{head}/./{}", normpath(tail));
        }
    }
    if path.ends_with('/') { join(&found, "") } else { found }
}
