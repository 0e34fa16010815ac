//! A Debian container with systemd as its first process, and no network. tests/debian/image builds its images.

use std::fs::File;
use std::net::SocketAddr;
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::controller::play_of;
use super::{Controller, Host, Report, client_key, eventually, output_of};
use crate::{cache_folder, workspace_root};

/// What a task may change. Left out: logs, caches and the running system, which change by themselves.
const STATE: &str = "find /etc /home /opt /root /srv /usr/local /var/spool /var/www /var/lib/dpkg /var/cache/debconf \
    -path /srv/mirror -prune -o -path '/root/.ansible*' -prune -o -name 'lock*' -o -name Lock -o \
    -type d -printf '%p %m %U:%G\\n' -o -printf '%p %m %U:%G %s %T@ %l\\n' 2>/dev/null | sort";

/// Its home is private, and what it runs through sudo gets a strict umask.
const SUDO_USER: &str = "useradd --system --uid 900 --create-home --home-dir /var/lib/deploy -K HOME_MODE=0700 deploy
    printf 'Defaults:deploy umask=0077\\ndeploy ALL=(ALL:ALL) NOPASSWD: ALL\\n' >/etc/sudoers.d/deploy";

pub struct Debian {
    host: Host,
    pub name: String,
    pub controller: Controller,
    /// The container lives for as long as this holds its stdin.
    client: Child,
}

impl Debian {
    /// Without Python.
    pub fn base() -> Self {
        Self::start("base", &[])
    }

    /// The same, with these paths of this machine.
    pub fn base_sharing(shared: &[&Path]) -> Self {
        Self::start("base", shared)
    }

    /// With the programs in tests/debian/tools.txt, and with ansible-core for [`Self::ansible`].
    pub fn tools() -> Self {
        Self::start("tools", &[&cache_folder()])
    }

    /// Debian unstable, with the programs in tests/debian/sid.txt, and with ansible-core for [`Self::ansible`].
    pub fn sid() -> Self {
        Self::start("sid", &[&cache_folder()])
    }

    /// With OpenSSH, and with the packages in tests/debian/roles.txt in its mirror.
    pub fn roles(shared: &[&Path]) -> Self {
        Self::start("roles", shared)
    }

    /// It can read the `shared` paths of this machine.
    fn start(image: &str, shared: &[&Path]) -> Self {
        let image = output_of(Command::new(workspace_root().join("tests/debian/image")).arg(image));
        let name = format!("errand-test-{:x}", fastrand::u64(..));
        let mut run = Command::new("docker");
        run.args(["run", "--interactive", "--rm", "--network=none", "--cgroupns=private", "--hostname=debian"]);
        run.args(["--cap-add=SYS_ADMIN", "--cap-add=NET_ADMIN", "--security-opt=apparmor=unconfined"]);
        run.args(["--tmpfs=/run:exec,mode=755", "--tmpfs=/run/lock", "--tmpfs=/tmp:exec,mode=1777"]);
        run.args(shared.iter().map(|path| format!("--volume={0}:{0}:ro", path.display())));
        let client = run.args(["--name", &name, &image]).stdin(Stdio::piped()).spawn().unwrap();
        let mut init = 0;
        assert!(eventually(|| {
            let state =
                Command::new("docker").args(["container", "inspect", "--format={{.State.Pid}}", &name]).output();
            init = String::from_utf8_lossy(&state.unwrap().stdout).trim().parse().unwrap_or(0);
            init != 0
        }));
        let variables = format!("ansible_connection=docker ansible_host={name}");
        let host = Host { has_sudo_user: true, ..Host::new(init, "", variables, String::new()) };
        let mut debian = Self { controller: Controller::of(&host), host, name, client };
        assert!(eventually(|| debian.path("/run/systemd/private").exists()), "systemd did not start");
        debian.run("systemctl is-system-running --wait || systemctl --failed");
        debian.run(SUDO_USER);
        debian.host.accept_running_processes();
        debian
    }

    /// Makes the SSH server of [`Self::roles`] the way in. The container has no network, so `work` runs on a thread that
    /// has joined its loopback, as has whatever that thread starts. It is given the server's address.
    pub fn over_ssh(&mut self, work: impl FnOnce(&Self, SocketAddr) + Send) {
        self.write("/var/lib/deploy/.ssh/authorized_keys", &client_key().1);
        self.run("chown -R deploy: /var/lib/deploy/.ssh; systemctl is-active ssh");
        self.host.variables = "ansible_host=127.0.0.1".into();
        self.host.known_host = format!("* {}", self.read("/etc/ssh/ssh_host_ed25519_key.pub"));
        let network = File::open(format!("/proc/{}/ns/net", self.init)).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                // SAFETY: the descriptor is open, and only this thread moves.
                assert_eq!(unsafe { libc::setns(network.as_raw_fd(), libc::CLONE_NEWNET) }, 0);
                work(self, ([127, 0, 0, 1], 22).into());
            });
        });
    }

    /// Runs a script there as root, in all of the container's namespaces.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        output_of(Command::new("docker").args(["exec", &self.name, "sh", "-ec", script]))
    }

    /// Runs these tasks, a YAML list, with errand. The host is `web`.
    #[must_use = "say how it must have ended"]
    pub fn errand(&self, tasks: &str) -> Report {
        self.controller.tasks(tasks).run()
    }

    /// Runs them with the real ansible-core, inside the container. It is slow, so it gets all the time it needs.
    #[must_use = "say how it must have ended"]
    pub fn ansible(&self, tasks: &str) -> Report {
        self.write("/run/site.yml", play_of(tasks));
        let cache = cache_folder().display().to_string();
        let command = format!(
            "umask 077; LANG=C.UTF-8 ANSIBLE_PIPELINING=1 ANSIBLE_COLLECTIONS_PATH={cache}/collections \
             ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3 {cache}/ansible/bin/ansible-playbook -i web, -c local /run/site.yml"
        );
        self.controller.program(Path::new("docker")).args(&["exec", &self.name, "sh", "-c", &command]).start().wait()
    }

    /// Asserts that check mode predicts the changes and writes nothing, that a run makes them, and that a repeat
    /// makes none. Returns the report of the run that made them.
    #[track_caller]
    pub fn converges(&self, tasks: &str) -> Report {
        let before = self.run(STATE);
        let predicted = self.controller.tasks(tasks).args(&["--check", "--diff"]).run().succeeds();
        let after = self.run(STATE);
        let written = similar::TextDiff::from_lines(&before, &after).unified_diff().context_radius(0).to_string();
        assert!(written.is_empty(), "check mode wrote:\n{written}");
        let changed = self.errand(tasks).succeeds().says("changed: [web]");
        assert_eq!(predicted.recap("web"), changed.recap("web"), "{}{}", predicted.output, changed.output);
        self.errand(tasks).succeeds().counts("web", "changed=0");
        changed
    }
}

impl Deref for Debian {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.host
    }
}

impl Drop for Debian {
    fn drop(&mut self) {
        _ = Command::new("docker").args(["rm", "--force", &self.name]).output();
        _ = self.client.wait();
    }
}
