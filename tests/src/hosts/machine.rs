//! An SSH server on a loopback address, in namespaces of its own. Its root borrows this machine's /usr, read-only.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpStream};
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{Host, build_root, client_key, eventually, output_of, write_file};

/// Every user has it.
pub const PASSWORD: &str = "it's $ecret";

/// Name, id and login shell. They have a private home each, and accept the controller's key.
const USERS: &[(&str, u32, &str)] = &[
    ("root", 0, "/bin/sh"),
    ("admin", 5400, "/bin/sh"),
    ("clerk", 5401, "/bin/bash"),
    ("zed", 5402, "/bin/zsh"),
    ("seashell", 5403, "/bin/tcsh"),
    ("angler", 5404, "/bin/fish"),
    ("deploy", 5405, "/bin/sh"),
];

const SSHD: &str = "/usr/sbin/sshd -E /var/log/sshd.log";

pub struct Machine {
    host: Host,
    pub address: SocketAddr,
    namespaces: Child,
    server: String,
    root: TempDir,
}

impl Machine {
    /// Logins land in a root with nothing but busybox.
    pub fn busybox() -> Self {
        Self::busybox_with("")
    }

    /// `config` is lines for sshd_config.
    pub fn busybox_with(config: &str) -> Self {
        let (root, address) = prepare(&format!("ChrootDirectory /jail\n{config}"));
        build_root(&root.path().join("jail"));
        Self::start(root, address, SSHD.into())
    }

    /// Logins see this machine's programs, such as sudo and coreutils.
    pub fn full() -> Self {
        Self::full_with("")
    }

    pub fn full_with(config: &str) -> Self {
        let (root, address) = prepare(config);
        Self::start(root, address, SSHD.into())
    }

    /// Like [`Self::full_with`], with the server from tests/install-openssh. `None` skips the test.
    pub fn recent_openssh(config: &str) -> Option<Self> {
        let installed = crate::cache_folder().join("openssh");
        if !installed.join("bin/sshd").exists() {
            super::skip("OpenSSH 10 is not installed");
            return None;
        }
        let helpers = "SshdSessionPath /opt/libexec/sshd-session\nSshdAuthPath /opt/libexec/sshd-auth";
        let (root, address) = prepare(&format!("{helpers}\nLogLevel VERBOSE\n{config}"));
        let copy = r#"umask 022; mkdir "$1/opt" "$1/var/empty"; cp -a --parents bin/sshd libexec lib/*.so* "$1/opt""#;
        output_of(Command::new("sh").args(["-ec", copy, "sh"]).arg(root.path()).current_dir(installed));
        let machine = Self::start(root, address, "/opt/bin/sshd -f /etc/ssh/sshd_config -E /var/log/sshd.log".into());
        // Tests count connections, and the one that found the server listening must not come late.
        assert!(eventually(|| machine.read("/var/log/sshd.log").contains("Connection from")));
        Some(machine)
    }

    pub fn dropbear() -> Self {
        let (root, address) = prepare("");
        let (ours, theirs) = (root.path().join("etc/ssh/host_ed25519"), root.path().join("etc/dropbear_key"));
        output_of(Command::new("dropbearconvert").args(["openssh", "dropbear"]).args([ours, theirs]));
        Self::start(root, address, format!("/usr/sbin/dropbear -r /etc/dropbear_key -p {address}"))
    }

    fn start(root: TempDir, address: SocketAddr, server: String) -> Self {
        let (namespaces, host) = boot(root.path(), address, &server);
        Self { host, address, namespaces, server, root }
    }

    /// Kills every process at once, and starts again with the same files and a new boot id.
    pub fn power_cycle(&mut self) {
        self.power_off();
        (self.namespaces, self.host) = boot(self.root.path(), self.address, &self.server);
    }

    pub fn power_off(&mut self) {
        // `wait` closes its stdin.
        self.namespaces.wait().unwrap();
    }

    /// A file of the server's own, outside the jail.
    pub fn server_file(&self, path: &str) -> std::path::PathBuf {
        self.root.path().join(path.trim_start_matches('/'))
    }

    /// `kind` is `ed25519` or `ecdsa`.
    pub fn public_key(&self, kind: &str) -> String {
        fs::read_to_string(self.server_file(&format!("/etc/ssh/host_{kind}.pub"))).unwrap()
    }
}

impl Deref for Machine {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.host
    }
}

impl DerefMut for Machine {
    fn deref_mut(&mut self) -> &mut Host {
        &mut self.host
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        _ = self.namespaces.wait();
    }
}

fn prepare(config: &str) -> (TempDir, SocketAddr) {
    let folder = tempfile::Builder::new().prefix("test-machine-").tempdir().unwrap();
    let root = folder.path();
    // An address of its own, and a port below those that clients get, so that no two tests collide.
    let address = SocketAddr::from((
        [127, fastrand::u8(1..255), fastrand::u8(..), fastrand::u8(1..255)],
        fastrand::u16(20000..30000),
    ));
    for name in ["", "dev", "etc/ssh", "proc", "run/sshd", "srv", "tmp", "usr", "var/log", "var/tmp"] {
        fs::create_dir_all(root.join(name)).unwrap();
        let mode = if name.ends_with("tmp") { 0o1777 } else { 0o755 };
        fs::set_permissions(root.join(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    let write = |path: &str, content: &str, mode| write_file(&root.join(path), content.as_bytes(), mode);

    let hash = output_of(Command::new("busybox").args(["mkpasswd", "-m", "sha512", PASSWORD]));
    let (mut passwd, mut group, mut shadow) =
        ("sshd:x:100:100::/run/sshd:/bin/false\n".to_owned(), String::new(), String::new());
    for (name, id, shell) in USERS {
        let home = if *id == 0 { "root".into() } else { format!("home/{name}") };
        passwd += &format!("{name}:x:{id}:{id}::/{home}:{shell}\n");
        group += &format!("{name}:x:{id}:\n");
        shadow += &format!("{name}:{hash}:19000:0:99999:7:::\n");
        write(&format!("{home}/.ssh/authorized_keys"), &client_key().1, 0o644);
        chown(root.join(&home), Some(*id), Some(*id)).unwrap();
        fs::set_permissions(root.join(home), fs::Permissions::from_mode(0o700)).unwrap();
    }
    write("etc/passwd", &passwd, 0o644);
    write("etc/group", &group, 0o644);
    write("etc/shadow", &shadow, 0o600);
    write("etc/hosts", "127.0.0.1 localhost test-machine\n", 0o644);
    write("etc/nsswitch.conf", "passwd: files systemd\ngroup: files systemd\nshadow: files\nhosts: files\n", 0o644);
    let pam = "auth required pam_unix.so nodelay\naccount required pam_unix.so\nsession required pam_permit.so\n";
    write("etc/pam.d/other", pam, 0o644);
    write("etc/pam.d/su", &format!("auth sufficient pam_rootok.so\n{pam}"), 0o644);
    write(
        "etc/sudoers",
        "Defaults !lecture, !fqdn, logfile=/var/log/sudo.log\nroot ALL=(ALL:ALL) ALL\n\
         deploy ALL=(ALL:ALL) NOPASSWD: ALL\n@include /etc/sudoers.test\n",
        0o440,
    );
    write("etc/sudoers.test", "", 0o644);

    for kind in ["ed25519", "ecdsa"] {
        output_of(
            Command::new("ssh-keygen")
                .args(["-q", "-N", "", "-t", kind, "-f"])
                .arg(root.join(format!("etc/ssh/host_{kind}"))),
        );
    }
    let defaults = "HostKey /etc/ssh/host_ed25519\nHostKey /etc/ssh/host_ecdsa\nPermitRootLogin yes\nPidFile none\n";
    write("etc/ssh/sshd_config", &format!("ListenAddress {address}\n{defaults}{config}\n"), 0o644);
    (folder, address)
}

fn boot(root: &Path, address: SocketAddr, server: &str) -> (Child, Host) {
    let mut command = Command::new("unshare");
    command.args(["--mount", "--pid", "--uts", "--fork", "--kill-child", "sh", "-c", include_str!("boot.sh"), "boot"]);
    command.arg(root).arg(server).env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
    let mut namespaces = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(namespaces.stdout.take().unwrap()).lines().next().transpose().unwrap();
    assert_eq!(said.as_deref(), Some("up"), "{:?}", fs::read_to_string(root.join("var/log/sshd.log")));

    let init = fs::read_to_string(format!("/proc/{0}/task/{0}/children", namespaces.id())).unwrap();
    let variables = format!("ansible_host={} ansible_port={} ansible_user=root", address.ip(), address.port());
    let key = fs::read_to_string(root.join("etc/ssh/host_ed25519.pub")).unwrap();
    let jail = if root.join("jail").exists() { "/jail" } else { "" };
    let mut host = Host::new(init.trim().parse().unwrap(), jail, variables, format!("* {key}"));
    host.has_sudo_user = jail.is_empty();
    assert!(eventually(|| TcpStream::connect(address).is_ok()), "the server does not listen");
    // The shell, its cat and the server, once that has dealt with the connection above.
    host.residents.clear();
    assert!(eventually(
        || matches!(&host.processes()[..], all @ [_, _, _] if all.iter().any(|(_, line)| line == "cat "))
    ));
    host.accept_running_processes();
    (namespaces, host)
}
