//! Each task that runs leaves one line in its host's syslog, without secrets.

use errand_tests::hosts::Debian;
use errand_tests::require;

/// The lines that were left since the last call, each after its facility.
fn take_lines(host: &Debian) -> Vec<String> {
    let journal = host.run(
        "journalctl --sync; journalctl --cursor-file=/run/seen --output=export --output-fields=SYSLOG_FACILITY,SYSLOG_IDENTIFIER,MESSAGE",
    );
    let line = |entry: &str| {
        let field = |name| entry.lines().find_map(|line| line.strip_prefix(name));
        let tag = field("SYSLOG_IDENTIFIER=").filter(|tag| tag.starts_with("ansible-"))?;
        Some(format!("{} {tag}: {}", field("SYSLOG_FACILITY=")?, field("MESSAGE=")?))
    };
    journal.split("\n\n").filter_map(line).collect()
}

#[test]
fn a_task_leaves_its_line_in_every_mode() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    host.controller.write("password", "example-only");
    let seal = ["vault", "encrypt_string", "--vault-password-file=password", "--name=word", "hush"];
    host.controller.write("vault.yml", host.controller.errand(&seal).run().succeeds().output);
    let tasks = "\
- file: {path: /srv/ledger, state: directory}
- {command: echo hush, no_log: true}
- {command: echo hush, vars: {ansible_no_target_syslog: true}}
- {command: 'echo http://me:hush@shop --password=hush', vars: {ansible_syslog_facility: LOG_LOCAL3}}
- lineinfile: {path: /srv/conf, line: 'key = {{ word }}', create: true}
- {command: cat /srv/conf, register: read, no_log: true}
- ping: {data: '{{ read.stdout }}'}
- user: {name: root, password: $6$hush, update_password: on_create}";
    for mode in crate::MODES {
        let flags = ["--exec-mode", mode, "--vault-password-file", "password", "-e", "@vault.yml"];
        host.controller.tasks(tasks).args(&flags).run().succeeds();
        let lines = take_lines(&host);
        let starts = [
            "1 ansible-file: Invoked with path=/srv/ledger state=directory ",
            "19 ansible-ansible.legacy.command: Invoked with _raw_params=echo http://me:********@shop --password=******** ",
            "1 ansible-lineinfile: Invoked with path=/srv/conf line=NOT_LOGGING_PARAMETER ",
            "1 ansible-ping: Invoked with data=NOT_LOGGING_PARAMETER",
            "1 ansible-user: Invoked with name=root password=NOT_LOGGING_PARAMETER ",
        ];
        assert_eq!(lines.len(), starts.len(), "{mode}: {lines:#?}");
        assert!(lines.iter().zip(starts).all(|(line, start)| line.starts_with(start)), "{mode}: {lines:#?}");
        assert!(!lines.concat().contains("hush"), "{mode}: {lines:#?}");
    }
    host.controller.tasks("- ping:").env("ANSIBLE_NO_TARGET_SYSLOG", "true").run().succeeds();
    assert_eq!(take_lines(&host), [""; 0]);
}

#[test]
fn a_task_that_is_answered_early_leaves_one_line_and_only_if_it_runs() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    let stats = |names: &[String]| names.iter().map(|name| format!("- stat: {{path: /{name}}}\n")).collect::<String>();
    let names: Vec<_> = (0..150).map(|number| format!("seen{number}")).collect();
    let stop = "- {stat: {path: /last}, register: last, failed_when: not last.stat.exists}\n";
    let tasks = stats(&names) + stop + &stats(&["never".into()]);
    for flags in [&["-vvv"][..], &["-vvv", "--become", "--become-user=nobody"]] {
        host.controller.tasks(&tasks).args(flags).run().fails().says("KNOWN stat");
        let lines = take_lines(&host);
        let paths: Vec<_> = lines.iter().filter_map(|line| line.split("path=/").nth(1)?.split(' ').next()).collect();
        assert_eq!(paths, [&names[..], &["last".into()]].concat());
    }
}
