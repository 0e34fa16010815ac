//! The tarball and the .deb, on a Debian without Python.

use errand_tests::hosts::{Controller, Debian};
use errand_tests::manual::{blocks, getting_started};
use errand_tests::{errand_binary, require, workspace_root};

#[test]
fn each_package_installs_and_runs_the_example() {
    require!("docker", "debootstrap", "dpkg-shlibdeps", "man");
    let (here, debian) = (Controller::default(), Debian::base());
    let pack = workspace_root().join("scripts/pack");
    let mut command = std::process::Command::new(pack);
    errand_tests::hosts::output_of(command.env("GZIP_LEVEL", "1").arg(errand_binary()).arg(here.path("out")));
    here.shell(&format!("docker cp out {}:/opt/out", debian.name));
    let manual = getting_started("Install");
    let as_the_manual_says = |start: &str| {
        let command = blocks(&manual).flat_map(|(_, block)| block.lines()).find(|line| line.starts_with(start));
        debian.run(&format!("cd /opt/out; {}", command.unwrap()))
    };
    as_the_manual_says("sha256sum");
    debian.run("! command -v python3");
    let runs_the_example = |prefix: &str| {
        let flags = format!("-i localhost, -c local -e root=/srv{prefix} {prefix}/share/errand/examples/site.yml");
        assert!(debian.run(&format!("errand playbook {flags}")).contains("changed: [localhost]"));
        assert!(debian.run(&format!("{prefix}/lib/errand/bin/ansible-playbook {flags}")).contains("changed=0"));
        let completion = format!(
            ". {prefix}/share/bash-completion/completions/errand; COMP_WORDS=(errand lint --sk); COMP_CWORD=2; \
             _errand errand --sk lint; echo $COMPREPLY"
        );
        assert_eq!(debian.run(&format!("bash -c '{completion}'")), "--skip-list");
    };
    as_the_manual_says("sudo apt");
    debian.run("! command -v ansible-playbook");
    runs_the_example("/usr");
    debian.run("dpkg -r errand; test ! -e /usr/lib/errand");
    as_the_manual_says("sudo tar");
    runs_the_example("/usr/local");
    here.shell("tar -xf out/*.tar.gz --strip-components=1 --exclude=bin; grep -q libssh2 share/doc/errand/THIRD*");
    assert!(here.shell("man -M share/man errand-test").contains("--image"));
}
