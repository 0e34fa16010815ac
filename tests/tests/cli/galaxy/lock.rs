//! `galaxy install --lock`, and the installs that follow its file.

use errand_tests::hosts::Controller;
use serde_json::json;

use super::stand_in::{publish, publish_role};
use super::{galaxy, installed, stocked};

const INSTALL: &str = "install -r requirements.yml";
const LOCK: &str = "install -r requirements.yml --lock";

fn commit(project: &Controller, word: &str) -> String {
    project.write("repo/meta/main.yml", "");
    project.write("repo/files/word", word);
    project.write("repo/galaxy.yml", "{namespace: acme, name: tools, version: 1.0.0, readme: x, authors: []}");
    let commit = "git -c user.name=Ops -c user.email=ops@example.org commit -qm next";
    project.shell(&format!("cd repo; git init -q; git add .; {commit}; git rev-parse HEAD"))
}

#[test]
fn later_installs_get_what_was_locked_whatever_has_been_published_since() {
    let (project, server) = stocked();
    publish_role(&project, "groundwork", "1.0", json!([]));
    publish_role(&project, "site", "1.0", json!(["acme.groundwork"]));
    let first = commit(&project, "old");
    project.write("requirements.yml", "roles: [acme.site, 'git+./repo,,db']\ncollections: [acme.db, git+./repo]");
    galaxy(&project, LOCK).run().succeeds();
    let old_lock = project.shell("cat requirements.lock");
    assert!(old_lock.contains(&first), "{old_lock}");
    publish_role(&project, "groundwork", "2.0", json!([]));
    publish(&project, "net", "1.11.0", json!({}));
    commit(&project, "new");
    let state = || {
        let files = "roles/acme.groundwork/files/version roles/db/files/word found/*/acme/tools/files/word";
        format!("{} {}", project.shell(&format!("cat {files}")), installed(&project))
    };
    let [old, new] = ["1.0oldold db 1.0.0, net 1.10.0, tools 1.0.0", "2.0newnew db 1.0.0, net 1.11.0, tools 1.0.0"];
    project.shell("rm -r roles found");
    galaxy(&project, INSTALL).run().succeeds();
    assert_eq!(state(), old);
    project.write("found/ansible_collections/acme/net/plugins/__pycache__/probe.pyc", "");
    server.requests();
    galaxy(&project, INSTALL).run().succeeds().never_says("was installed");
    assert_eq!(server.lines(), [""; 0]);
    galaxy(&project, "collection verify -r requirements.yml").run().succeeds().says("against the lock file");
    galaxy(&project, LOCK).run().succeeds();
    assert_eq!(state(), new);
    project.write("requirements.lock", old_lock);
    galaxy(&project, INSTALL).run().succeeds();
    assert_eq!(state(), old);
}

#[test]
fn other_bytes_edits_and_other_requirements_are_refused() {
    let (project, _server) = stocked();
    publish_role(&project, "site", "1.0", json!([]));
    project.write("requirements.yml", "roles: [acme.site]\ncollections: [acme.net]");
    galaxy(&project, LOCK).run().succeeds();
    for file in ["roles/acme.site/files/version", "found/ansible_collections/acme/net/plugins/modules/probe"] {
        project.append(file, "mine");
        galaxy(&project, INSTALL).run().exits(1).says("may have been edited").says("--force");
        assert!(project.shell(&format!("cat {file}")).ends_with("mine"));
        galaxy(&project, &format!("{INSTALL} --force")).run().succeeds();
    }
    project.shell("rm -r roles found");
    project.write("source/plugins/modules/extra", "");
    publish(&project, "net", "2.0.0", json!({}));
    publish_role(&project, "site", "1.0", json!(["common"]));
    for kind in ["role", "collection"] {
        galaxy(&project, &format!("{kind} {INSTALL}")).run().exits(1).says("Its source has changed");
    }
    assert_eq!(project.shell("find roles found -type f"), "");
    galaxy(&project, &format!("collection {INSTALL} --upgrade")).run().exits(1).says("Add --lock");
    project.write("requirements.yml", "roles: [acme.site]\ncollections: [acme.net, acme.db]");
    galaxy(&project, INSTALL).run().exits(1).says("differ in 'acme.db'");
    project.append("requirements.lock", "<<<<<<< HEAD\n");
    galaxy(&project, INSTALL).run().exits(1).says("Unable to follow");
    galaxy(&project, LOCK).run().succeeds();
}

#[test]
fn a_lock_file_of_the_first_format_is_still_followed() {
    let project = crate::project();
    project.write("role/meta/main.yml", "");
    project.write_script("role/files/run", "true");
    project.shell("ln -s run role/files/link; tar czf site.tar.gz role");
    project.write("requirements.yml", "- {src: site.tar.gz, name: site}");
    let sum = "98ca1a5e1bc0fcb2185f3e5ed4da22ab1e35dee94647b6f95e68c523103ab559";
    let pins = format!("requested: ['site.tar.gz,,site'], installed: {{site: {{sha256: {sum}}}}}");
    project.write("requirements.lock", format!("format: 1\nroles: {{{pins}}}"));
    galaxy(&project, &format!("{INSTALL} -p roles")).run().succeeds().says("site was installed");
}
