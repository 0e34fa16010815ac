//! `errand ... | head -1`: when the reader has gone, a play stops and says so, and a listing ends without a word.

use crate::project;

const STOPPED: &str = "The run was stopped, because its standard output was closed.";

#[test]
fn a_play_stops_before_its_next_task() {
    let project = project();
    let waits_for_the_reader = "- shell: while ! test -e gone; do sleep 0.05; done\n- ping:\n- command: touch late";
    project.tasks(waits_for_the_reader).args(&["--syntax-check"]).run().succeeds();
    let errand = errand_tests::errand_binary();
    project.shell(&format!(
        "{} playbook -i hosts.ini site.yml 2>errors | (head -n 1; exec <&-; touch gone)",
        errand.display()
    ));
    assert!(project.shell("cat errors; test ! -e late").contains(STOPPED));
}

/// `errand test` needs Docker, and has its check among the role tests.
#[test]
fn every_subcommand_ends_quietly() {
    let project = project();
    project.ping();
    project.write("password", "secret");
    project.write("repo/local.yml", "- {hosts: localhost, gather_facts: false, tasks: [ping: ]}");
    project
        .shell("cd repo; git init -q; git add .; git -c user.name=Ops -c user.email=ops@example.org commit -qm first");
    project.shell("echo plain >vaulted");
    project.errand(&["vault", "encrypt", "vaulted", "--vault-password-file=password"]).run().succeeds();
    let pull = format!("pull -i hosts.ini -i localhost, -U file://{}", project.path("repo").display());
    for (line, status) in [
        ("--help", 0),
        ("--version", 0),
        ("playbook --help", 0),
        ("playbook -i hosts.ini site.yml", 141),
        ("playbook -i hosts.ini site.yml --list-tasks", 0),
        ("adhoc -i hosts.ini all -m ping", 141),
        ("inventory -i hosts.ini --list", 0),
        ("inventory -i hosts.ini --graph", 0),
        ("doc -l", 0),
        ("doc copy", 0),
        ("vault view vaulted --vault-password-file=password", 0),
        ("vault encrypt_string text --vault-password-file=password", 0),
        ("config dump", 0),
        ("config list", 0),
        ("galaxy role init roles/web", 0),
        ("galaxy role list -p roles", 0),
        (&pull, 141),
        ("lint site.yml", 2),
        ("bench all -i hosts.ini --samples 1", 0),
        ("links links", 0),
        ("generate completions bash", 0),
    ] {
        let arguments: Vec<_> = line.split(' ').collect();
        let (heard, unheard) = (project.errand(&arguments), project.errand(&arguments));
        let report = unheard.run_with_closed_output();
        assert_eq!(report.code, Some(status), "{line}: {}", report.output);
        if status == 141 {
            report.says(STOPPED);
        } else if !report.output.is_empty() {
            let usual = heard.run().output;
            assert!(report.output.lines().all(|said| usual.contains(said)), "{line}: {}", report.output);
        }
    }
}
