//! Starts a watcher where the end of a login cannot reach it. Under systemd, root's is a unit that also starts at boot.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sdk::System;
use sdk::system::own_files::is_mounted_noexec;
use sdk::system::{Native, NoPeer, start_session};
use sdk::undo::plain_process;
use sdk::undo::store::own_uid;

use super::super::program::{FLAG, OWN_EXECUTABLE};
use super::super::turn::output;
use super::plan::{self, Plan};

const UNITS: &str = "/etc/systemd/system";
const AT_BOOT: &str = "multi-user.target.wants";
const SSH_UNITS: [&str; 5] = ["ssh.service", "sshd.service", "dropbear.service", "ssh.socket", "sshd.socket"];

pub fn has_systemd() -> bool {
    Path::new("/run/systemd/system").exists()
}

/// What systemctl prints, whatever its exit code.
pub fn ask_systemd(arguments: &[&str]) -> String {
    let argv = Vec::from_iter(["systemctl"].iter().chain(arguments).map(|word| (*word).to_owned()));
    let exit = has_systemd().then(|| Native.run(&plain_process(&argv), &NoPeer));
    exit.and_then(Result::ok).map(|exit| String::from_utf8_lossy(exit.stdout.trim_ascii()).into()).unwrap_or_default()
}

pub fn ssh_units() -> Vec<String> {
    let states = if own_uid() == 0 { ask_systemd(&[&["is-active"][..], &SSH_UNITS].concat()) } else { String::new() };
    SSH_UNITS.iter().zip(states.lines()).filter(|(_, state)| *state == "active").map(|(it, _)| (*it).into()).collect()
}

fn unit_name(plan: &Plan) -> String {
    format!("errand-guard-{}-{}.service", plan.arming.run, plan.arming.round)
}

/// The unit's file, and its link.
fn unit_files(plan: &Plan) -> [PathBuf; 2] {
    [PathBuf::from(UNITS), Path::new(UNITS).join(AT_BOOT)].map(|folder| folder.join(unit_name(plan)))
}

/// Gives whether systemd has taken it on. It reads a new unit when that is first started, so nothing else is reloaded.
pub fn start_unit(plan: &Plan, folder: &Path) -> bool {
    let is_plain = |path: &&str| path.chars().all(|it| it.is_ascii_alphanumeric() || "/._-".contains(it));
    let may_run = own_uid() == 0 && has_systemd() && is_mounted_noexec(folder).is_ok_and(|noexec| !noexec);
    let Some(record) = folder.to_str().filter(is_plain).filter(|_| may_run) else { return false };
    // SELinux lets systemd start env, but no program in a home. Daemons that a rollback starts must outlive it.
    let text = format!(
        "[Unit]\nDescription=Roll errand's run back unless it is confirmed\nConditionPathExists={}\nIgnoreOnIsolate=yes\n\
         [Service]\nExecStart=/usr/bin/env {} {FLAG} {record}\nKillMode=process\nOOMScoreAdjust=-500\n\
         Restart=on-failure\nRestartForceExitStatus=SIGTERM SIGHUP SIGINT\nRestartSec=1\n",
        plan::path(folder).display(),
        plan::program(folder).display()
    );
    let [file, link] = unit_files(plan);
    _ = std::os::unix::fs::symlink(&file, link);
    plan::write_durably(&file, text.as_bytes(), 0o644).is_ok()
        && output(&["systemctl", "start", "--no-block", &unit_name(plan)], "").is_ok()
}

/// For a unit that does not work.
pub fn stop_unit(plan: &Plan) {
    for verb in ["stop", "reset-failed"] {
        _ = output(&["systemctl", verb, &unit_name(plan)], "");
    }
    remove_unit(plan);
}

pub fn remove_unit(plan: &Plan) {
    unit_files(plan).iter().rev().for_each(|path| _ = fs::remove_file(path));
}

pub fn start_process(folder: &Path) -> io::Result<()> {
    let start = |program: &Path| {
        let mut command = Command::new(program);
        command.arg(FLAG).arg(folder).current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        start_session(&mut command, false);
        command.spawn()
    };
    // The copy's folder may be noexec.
    let mut child = start(&plan::program(folder)).or_else(|_| start(OWN_EXECUTABLE.as_ref()))?;
    // These end a login or a service by killing its control group. Only root can leave one.
    if own_uid() == 0 && ["/run/systemd", "/run/openrc"].iter().any(|it| Path::new(it).exists()) {
        for tree in ["", "unified/", "systemd/", "elogind/", "openrc/"] {
            let members = fs::File::options().write(true).open(format!("/sys/fs/cgroup/{tree}cgroup.procs"));
            _ = members.and_then(|mut file| file.write_all(child.id().to_string().as_bytes()));
        }
    }
    std::thread::Builder::new().spawn(move || child.wait()).map(drop)
}
