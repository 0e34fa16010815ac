//! Files as people save them give the clean file's result, or a message that names the cause.

use errand_tests::hosts::{Controller, Invocation};

type Form = fn(&str) -> Vec<u8>;

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

const MARKED: Form = |text| format!("\u{feff}{text}").into();
const WIDE: Form = |text| utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes);
const WIDE_UNMARKED: Form = |text| utf16(text, u16::to_le_bytes);
const LATIN_1: Form = |text| text.chars().map(|character| character as u8).collect();

const INVENTORY: &str = "my site/old hosts.ini";
const PASSWORD: &str = "my site/password";
const VAULT: &str = "my site/group_vars/all.yml";
const PLAYBOOK: &str = "- hosts: all\n  gather_facts: no\n  tasks:\n  - debug:\n      \
    msg: é {{ [a, b, c, d, e, ansible_forks, lookup('config', 'CONFIG_FILE') | basename] | join(' ') }}\n";

/// Every kind of file, each with a part in what the playbook says.
fn clean_files(project: &Controller) -> Vec<(&'static str, String)> {
    project.write(PASSWORD, "sésame\n");
    project.write("plain.yml", "d: dé\n");
    let vault = |words: &[&str]| {
        let run = project.errand(&["vault"]).args(words).args(&["--vault-id", PASSWORD, "--output", "-"]).run();
        run.succeeds().output
    };
    vec![
        ("ansible.cfg", "[defaults]\n# é\nforks\t=\t7\n".into()),
        (INVENTORY, "[near]\n; note\nhere\tansible_connection=local a=aé # note\n".into()),
        ("my site/hosts.yml", "near:\n  vars:\n    b: bé # note\n".into()),
        ("my site/host_vars/here.yml", format!("c:\tcé\n{}", vault(&["encrypt_string", "-n", "e", "eé"]))),
        (VAULT, vault(&["encrypt", "plain.yml"])),
        (PASSWORD, "sésame\n".into()),
        ("my site/site.yml", PLAYBOOK.into()),
    ]
}

fn play(project: &Controller) -> Invocation {
    project.errand(&[
        "playbook",
        "-i",
        INVENTORY,
        "-i",
        "my site/hosts.yml",
        "--vault-id",
        PASSWORD,
        "my site/site.yml",
    ])
}

#[test]
fn every_kind_of_file_gives_the_clean_result_or_names_the_cause() {
    let project = crate::project();
    let files = clean_files(&project);
    let harmless: [Form; 7] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| text.replace('\n', " \t\n").into(),
        |text| text.trim_end().into(),
        |text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        |text| if text == "sésame\n" { text.into() } else { MARKED(text) },
        WIDE,
    ];
    for form in harmless {
        files.iter().for_each(|(name, text)| project.write(name, form(text)));
        play(&project).run().succeeds().says("é aé bé cé dé eé 7 ansible.cfg").never_says("WARNING");
    }
    let one_at_a_time: [(&str, Form, &[&str]); 14] = [
        ("ansible.cfg", LATIN_1, &["eé 7"]),
        ("ansible.cfg", WIDE_UNMARKED, &["only with a byte order mark", "ansible.cfg:1"]),
        (INVENTORY, |text| [b"# caf\xe9\n", text.as_bytes()].concat(), &["é aé"]),
        (INVENTORY, |text| text.replace("here", "\u{feff}here").into(), &["ok: [here]"]),
        (INVENTORY, LATIN_1, &["not valid UTF-8", "hosts.ini:3"]),
        ("my site/site.yml", LATIN_1, &["not valid UTF-8", "site.yml:5"]),
        ("my site/hosts.yml", |text| text.replace("  ", "\t").into(), &["not allow tabs", "hosts.yml:2"]),
        ("my site/hosts.yml", |text| text.replace("  ", "\u{a0}").into(), &["no-break space", "hosts.yml:2"]),
        ("my site/site.yml", |text| text.replace(": all", ":\u{a0}all").into(), &["no-break space", "site.yml:2"]),
        ("my site/site.yml", |text| format!("---\n\u{feff}{text}").into(), &["é aé bé"]),
        (VAULT, |text| format!("\n{text}").into(), &["dé eé"]),
        (PASSWORD, MARKED, &["byte order mark", "password:1"]),
        (PASSWORD, LATIN_1, &["is not UTF-8 text"]),
        (PASSWORD, |text| format!("# note\n{text}").into(), &["has several lines"]),
    ];
    for (changed, form, expected) in one_at_a_time {
        for (name, text) in &files {
            project.write(name, if *name == changed { form(text) } else { text.clone().into() });
        }
        expected.iter().fold(play(&project).run(), |report, text| report.says(text));
    }
}

#[test]
fn a_template_is_rendered_however_it_is_saved() {
    let (project, text) = (crate::project(), "é {{ 1 }}\n");
    let forms: [(Form, Vec<u8>); 5] = [
        (|text| text.replace('\n', "\r\n").into(), "é 1\n".into()),
        (MARKED, MARKED("é 1\n")),
        (|text| MARKED(&format!("#jinja2: trim_blocks: False\n{text}")), "é 1\n".into()),
        (LATIN_1, LATIN_1("é 1\n")),
        (WIDE, "é 1\n".into()),
    ];
    let render = || project.tasks("- template: {src: a b.j2, dest: '{{ playbook_dir }}/out'}").run();
    for (form, expected) in forms {
        project.write("a b.j2", form(text));
        render().succeeds().never_says("WARNING");
        assert_eq!(std::fs::read(project.path("out")).unwrap(), expected);
    }
    project.write("a b.j2", WIDE_UNMARKED(text));
    render().fails().says("only with a byte order mark").says("a b.j2:1");
}

#[test]
fn a_become_password_comes_without_what_an_editor_put_around_it() {
    let project = crate::project();
    let asks =
        r#"while [ "$1" != -p ]; do shift; done; printf %s "$2" >&2; IFS= read -r typed; echo "[$typed]" > ~/typed"#;
    project.write_script("sudo", asks);
    for form in [MARKED, WIDE] {
        project.write("password", form(" sésame \t\n"));
        let run = project.ping().var("ansible_become_exe", &project.path("sudo").to_string_lossy());
        run.args(&["-b", "--become-user=nobody", "--become-password-file=~/password"]).run().fails();
        assert_eq!(project.shell("cat typed; rm typed"), "[sésame]");
    }
}

#[test]
fn a_comment_after_a_value_is_understood_or_pointed_out() {
    let project = crate::project();
    let dump = |lines: &str| {
        project.write("ansible.cfg", format!("[defaults]\n{lines}\n"));
        project.errand(&["config", "dump", "--only-changed"]).run()
    };
    for line in ["host_key_checking = True # lab", "host_key_checking=yes#lab", "host_key_checking = 'on';lab"] {
        dump(line).succeeds().says(") = True").says("Ansible as false").says("ansible.cfg:2");
    }
    dump("host_key_checking = False # lab").succeeds().says(") = False").never_says("WARNING");
    dump("host_key_checking = maybe # lab").exits(5).says("ansible.cfg:2");
    dump("retry_files_enabled = true # lab").succeeds().says("which counts as false");
    dump("forks = 7 # lab").exits(5).says("ansible.cfg:2");
    dump("remote_user = bob # lab").says(") = bob # lab").says("ansible.cfg:2 starts no comment");
    dump("remote_user = 'a #b'\nansible_managed = a # b\ndeprecation_warnings = no\nroles_path = \"/a:/b\"")
        .says("['/a', '/b']")
        .never_says("[WARNING]");

    project.append("hosts.ini", "there\n[near:vars]\nn=5 # five\nquoted='a # b'\ncolor=#fff\nword=s3cret # note\n");
    let listed = |limit: &str| {
        project.write("a list", limit);
        project.errand(&["adhoc", "all", "-i", "hosts.ini", "--limit", "@a list", "--list-hosts"]).run()
    };
    let report = listed("# the fleet\r\nall\r\n!here # not today\r\n").says("hosts (1):\n    there");
    report.says_times(1, "[WARNING]").says("hosts.ini:8 starts no comment").never_says("s3cret");
    listed("# here\n").exits(1).says("no hosts to target");
}

#[test]
fn a_script_that_cannot_start_as_it_is_saved_says_why() {
    let project = crate::project();
    let crlf: Form = |text| text.replace('\n', "\r\n").into();
    for (form, cause) in [(crlf, "Windows line ends"), (MARKED, "byte order mark"), (WIDE, "saved as UTF-16")] {
        project.write("library/probe", form("#!/bin/sh\necho '{}'\n"));
        project.shell("chmod +x library/probe");
        for run in [
            project.errand(&["inventory", "--list", "-i", "library/probe"]).run(),
            project.errand(&["vault", "encrypt_string", "--vault-id", "library/probe", "text"]).run().exits(1),
            project.tasks("- script: library/probe").run(),
            project.tasks("- probe:").run(),
        ] {
            run.says(cause).says("library/probe:1");
        }
    }
}

#[test]
fn lookups_read_tables_however_they_are_saved() {
    let project = crate::project();
    let show = |expression: &str| project.tasks(&format!("- debug: {{msg: \"<{{{{ {expression} }}}}>\"}}")).run();
    let all = "[lookup('ini', 'k', section='s', file='a b.ini'), lookup('ini', 'k', type='properties', file='p'), \
        lookup('csvfile', 'k', file='t.csv', delimiter=',')] | join";
    let forms: [Form; 4] = [MARKED, WIDE, |text| text.replace('\n', "\r").into(), |text| text.trim_end().into()];
    for form in forms {
        for (name, text) in [("a b.ini", "[s]\nk = é\nm = 1\n"), ("p", "k=è\nm=1\n"), ("t.csv", "k,ê\nm,1\n")] {
            project.write(name, form(text));
        }
        show(all).succeeds().says("<éèê>").never_says("WARNING");
    }
    show("lookup('csvfile', 'm', file='t.csv', default='none')").says("<none>").says("passes over t.csv:2");
    project.write("p", LATIN_1("# é\nk=e\n"));
    project.write("t.csv", LATIN_1("m,1\nk,ê\n"));
    show(all).fails().says("not valid UTF-8").says("t.csv:2");
    show("lookup('csvfile', 'k', file='t.csv', delimiter=',', encoding='latin-1')").says("<ê>");

    project.write("token", MARKED("abc\n"));
    show("lookup('password', 'token') | length").says("<4>").says("token' starts with a byte order mark");
    for form in [MARKED, WIDE] {
        project.write("token", form("abé\n"));
        show("lookup('file', 'token')").says("<abé>").never_says("WARNING");
    }
}

#[test]
fn a_vault_below_blank_space_is_decrypted() {
    let project = crate::project();
    let (_, vault) = clean_files(&project).into_iter().find(|(name, _)| *name == VAULT).unwrap();
    let indented = format!("{}{}", " \n".repeat(50), vault.replace('\n', "\n    "));
    for pasted in [format!("\n{vault}").into(), indented.into(), WIDE(&format!("\n{vault}"))] {
        project.write("pasted", &pasted);
        let written = |task: &str| {
            project.tasks(&format!("- {task} dest=~/out")).args(&["--vault-id", PASSWORD]).run().succeeds();
            let content = std::fs::read(project.path("out")).unwrap();
            project.shell("rm out");
            content
        };
        for task in ["copy: src=pasted", "template: src=pasted", "copy: content={{lookup('unvault','pasted')}}"] {
            assert_eq!(written(task), "d: dé\n".as_bytes());
        }
        assert_eq!(written("copy: src=pasted decrypt=no"), pasted);
    }
}
