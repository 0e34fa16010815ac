//! A bad archive or folder harms neither what is installed nor anything else.

use errand_tests::api::Api;
use errand_tests::hosts::Controller;
use serde_json::json;

use super::stand_in::{publish, publish_role};
use super::{configure, galaxy};

/// With the role `site` installed from the folder `role`.
fn project() -> Controller {
    let project = crate::project();
    configure(&project, "server = http://127.0.0.1:1");
    publish_role(&project, "site", "good", json!([]));
    galaxy(&project, "role install ./role,,site").run().succeeds();
    project
}

#[track_caller]
fn assert_unharmed(project: &Controller) {
    assert_eq!(project.shell("ls -A roles outside; cat roles/site/files/version"), "outside:\n\nroles:\nsite\ngood");
}

#[test]
fn an_archive_stays_within_its_folder_and_its_limit() {
    let project = project();
    for (make, message) in [
        ("tar -P --transform 's,.*version,../../../outside/x,' -cf ../bad .", "outside the archive's folder"),
        ("tar -P --transform \"s,.*version,$HOME/outside/x,\" -cf ../bad .", "outside the archive's folder"),
        (
            "ln -s $HOME/outside way; tar --transform 's,^files,way,' -cf ../bad meta way files/version",
            "The link 'way'",
        ),
        ("ln -s . here; ln -s here/../x up; tar cf ../bad .", "'up' leads out"),
        ("ln files/version twin; tar -P --transform 's,files/version,../x,RS' -cf ../bad files twin", "outside the"),
        ("mkfifo pipe; tar cf ../bad .", "a device or a pipe"),
        ("truncate -s 2M big; tar czf ../bad .", "more than 1 MiB"),
        ("truncate -s 2M big; tar cSf ../bad .", "more than 1 MiB"),
        ("tar czf ../bad .; truncate -s -6 ../bad", "Unable to unpack"),
        ("tar czf ../bad files", "meta/main.yml"),
        ("echo '<html>' > ../bad", "not a tar archive"),
    ] {
        project.shell(&format!("rm -rf copy; mkdir -p outside; cp -r role copy; cd copy; {make}"));
        galaxy(&project, "role install --force bad,,site")
            .env("ERRAND_GALAXY_SIZE_LIMIT", "1")
            .run()
            .exits(1)
            .says(message);
        assert_unharmed(&project);
    }
}

#[test]
fn ctrl_c_during_a_download_leaves_the_old_role() {
    let project = project();
    let (_hold, held) = std::sync::mpsc::channel::<()>();
    let slow = Api::start(move |_| held.recv().map(|()| "").unwrap_or_default());
    let run = galaxy(&project, &format!("role install --force {}/site.tar.gz", slow.url)).start();
    assert!(errand_tests::hosts::eventually(|| project.shell("mkdir -p outside; ls -A roles").contains(".errand-")));
    run.signal(libc::SIGINT);
    run.finish().exits(99);
    assert_unharmed(&project);
}

#[test]
fn nothing_is_installed_over_its_own_source_or_somebody_s_files() {
    let project = project();
    galaxy(&project, "role install --force roles/site/").run().exits(1).says("over itself");
    project.write("roles/notes/mine", "");
    galaxy(&project, "role install --force ./role,,notes").run().exits(1).says("holds no role");
    galaxy(&project, "role remove notes ../role").run().succeeds().says_times(2, "is not installed");
    project.shell("ls roles/notes/mine role/meta roles/site/meta");
}

#[test]
fn a_collection_s_files_must_be_the_listed_ones() {
    let project = project();
    publish(&project, "net", "1.0.0", json!({}));
    let install = |change: &str| {
        project.shell(&format!("rm -rf copy; cp -r built/*/acme/net copy; cd copy; {change}; tar czf ../net.tar.gz ."));
        galaxy(&project, "collection install net.tar.gz").run()
    };
    install("echo more >> plugins/modules/probe").exits(1).says("'plugins/modules/probe' does not have the checksum");
    install("rm plugins/modules/probe").exits(1).says("is not there");
    install("sed -i 's,\"acme\",\"../up\",' MANIFEST.json").exits(1).says("not the name");
    install("touch stowaway").succeeds();
    project.shell("rm copy/plugins/modules/probe");
    galaxy(&project, "collection install --force -p trimmed ./copy").run().succeeds();
    assert_eq!(project.shell("ls found/*/acme/net").trim(), "FILES.json\nMANIFEST.json\nplugins");
}
