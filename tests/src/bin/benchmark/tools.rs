//! Modules that work through much data, each beside the plain tool over `ssh`. Both times include logging in.

use errand_tests::hosts::{Controller, Machine};

use crate::stage::{self, median, one_host, seconds, timed};

/// Real files of all sizes, in /srv/tree and in an archive of each kind, and a repository of them.
const PREPARE: &str = r#"cd /srv; cp -r "$(python3 -c 'import os; print(os.path.dirname(os.__file__))')" tree
    find tree -type l -delete; tar cf tree.tar tree; cat tree.tar tree.tar tree.tar tree.tar >large
    gzip -k tree.tar; xz -1 -k tree.tar; zstd -q tree.tar; zip -qr tree.zip tree
    git init -q -b main origin; cp -r tree origin; cd origin; git add .; git -c user.name=A -c user.email=a@b commit -qm A"#;

struct Case {
    label: &'static str,
    task: &'static str,
    /// Runs on the controller, where `on` runs a command on the host.
    plain: &'static str,
    /// Whether each round starts with /srv/web and the controller's `got` gone. Otherwise it starts converged.
    is_first: bool,
}

const fn first(label: &'static str, task: &'static str, plain: &'static str) -> Case {
    Case { label, task, plain, is_first: true }
}

const fn again(label: &'static str, task: &'static str, plain: &'static str) -> Case {
    Case { label, task, plain, is_first: false }
}

const UNPACK: &str = "unarchive: {src: /srv/tree.tar.gz, dest: /srv/web, remote_src: true}";
const PACK: &str = "archive: {path: /srv/tree, dest: /srv/web/tree.tgz}";
const FETCH: &str = "fetch: {src: /srv/large, dest: got, flat: true}";
const CLONE: &str = "git: {repo: /srv/origin, dest: /srv/web/clone, version: main}";

const CASES: &[Case] = &[
    first("Logging in alone", "ping:", "on true"),
    first("`unarchive` of a .tar.gz", UNPACK, "on tar -C /srv/web -xf /srv/tree.tar.gz"),
    again("The same, converged", UNPACK, "on tar -C /srv/web -df /srv/tree.tar.gz"),
    first(
        "`unarchive` of a .tar.xz",
        "unarchive: {src: /srv/tree.tar.xz, dest: /srv/web, remote_src: true}",
        "on tar -C /srv/web -xf /srv/tree.tar.xz",
    ),
    first(
        "`unarchive` of a .tar.zst",
        "unarchive: {src: /srv/tree.tar.zst, dest: /srv/web, remote_src: true}",
        "on tar -C /srv/web -xf /srv/tree.tar.zst",
    ),
    first(
        "`unarchive` of a .zip",
        "unarchive: {src: /srv/tree.zip, dest: /srv/web, remote_src: true}",
        "on unzip -qd /srv/web /srv/tree.zip",
    ),
    first("`archive` as .tar.gz", PACK, "on 'tar -C /srv -c tree | gzip -9 >/srv/web/tree.tgz'"),
    first("`fetch`", FETCH, "on cat /srv/large >got"),
    again("The same, converged", FETCH, "on sha1sum /srv/large; sha1sum got"),
    first("`copy`", "copy: {src: large, dest: /srv/web/large}", "on 'cat >/srv/web/large' <large"),
    again("`slurp`", "slurp: {src: /srv/tree.tar.gz}", "on base64 /srv/tree.tar.gz >/dev/null"),
    again("`stat` with a checksum", "stat: {path: /srv/large}", "on sha1sum /srv/large"),
    again("`find`", "find: {paths: /usr/share, recurse: true}", "on find /usr/share -type f -ls >/dev/null"),
    again(
        "`find` by content",
        "find: {paths: /srv/tree, recurse: true, patterns: '*.py', contains: '.*deprecated'}",
        "on grep -rl --include=*.py deprecated /srv/tree",
    ),
    again("`command` with a million lines", "command: seq 1000000", "on seq 1000000 >/dev/null"),
    first("`git`", CLONE, "on git clone -q file:///srv/origin /srv/web/clone"),
    again("The same, converged", CLONE, "on git -C /srv/web/clone pull -q"),
];

pub fn beside_plain_tools() {
    let machine = Machine::full();
    machine.run(PREPARE);
    let controller = stage::controller(&machine, &one_host(), "");
    controller.shell(&format!("cp {} large", machine.path("/srv/large").display()));
    let sizes = machine.run("cd /srv; echo $(find tree -type f | wc -l) files of $(du -sm tree large | cut -f1)");
    let (tree, large) = sizes.rsplit_once(' ').expect("there are two sizes");
    println!("The tree has {tree} MB, and the large file {large} MB.\n");
    stage::table(&["Work", "errand", "The plain tool", "Ratio"]);
    for case in CASES {
        let errand = || timed(controller.tasks(&format!("- {}", case.task))).0;
        let plain = || seconds(|| over_ssh(&controller, &machine, case.plain));
        let [ours, theirs] = [&errand as &dyn Fn() -> f64, &plain].map(|run| {
            median(3, || {
                if case.is_first {
                    stage::empty(&machine, &one_host());
                    controller.shell("rm -f got");
                } else {
                    errand();
                }
                run()
            })
        });
        println!("| {} | {ours:.2} s | {theirs:.2} s | {:.1} |", case.label, ours / theirs);
    }
}

fn over_ssh(controller: &Controller, machine: &Machine, script: &str) {
    let (address, port) = (machine.address.ip(), machine.address.port());
    let ssh = format!("ssh -F /dev/null -p {port} -i .ssh/id_ed25519 -o UserKnownHostsFile=.ssh/known_hosts");
    controller.shell(&format!("on() {{ {ssh} root@{address} \"$@\"; }}\n{script}"));
}
