//! Canaries for `no_log` and for what came from the vault, in every report.

use errand_tests::hosts::{Controller, Invocation};

use crate::project;

const STDOUT_CALLBACKS: [&str; 6] = ["default", "yaml", "minimal", "oneline", "json", "awx_display"];

/// All that the run says and writes, under each callback and at both ends of verbosity.
fn every_output(project: &Controller, run: impl Fn() -> Invocation) -> Vec<String> {
    let ways = STDOUT_CALLBACKS.iter().flat_map(|name| [(*name, "--diff"), (*name, "-vvvv")]);
    let output = |(callback, flag): (&str, &str)| {
        project.shell("rm -rf out written*; mkdir out");
        let settings = [
            ("ANSIBLE_STDOUT_CALLBACK", callback),
            ("ANSIBLE_CALLBACKS_ENABLED", "junit,tree,profile_tasks"),
            ("ANSIBLE_DISPLAY_ARGS_TO_STDOUT", "true"),
            ("ANSIBLE_SHOW_PER_HOST_START", "true"),
            ("ANSIBLE_LOG_PATH", "out/log"),
            ("ANSIBLE_CALLBACK_TREE_DIR", "out/tree"),
            ("JUNIT_OUTPUT_DIR", "out/junit"),
            ("AWX_ISOLATED_DATA_DIR", "out"),
        ];
        let run = settings.iter().fold(run(), |run, (name, value)| run.env(name, value));
        let report = run.args(&[flag, "--diff", "--live", "--timings", "--trace", "out/trace"]).run().succeeds();
        report.output + &project.shell("ls out/junit/*.xml out/tree/here; find out -type f -exec cat {} +")
    };
    ways.chain([("default", "--json")]).map(output).collect()
}

fn assert_hidden(outputs: &[String], proof: &str) {
    for output in outputs {
        let leaks: Vec<_> =
            output.lines().filter(|line| line.contains("CANARY") || line.contains("48213977")).collect();
        assert!(leaks.is_empty() && output.contains(proof), "{leaks:#?}");
    }
}

#[test]
fn no_log_holds_on_every_path() {
    let project = project();
    project.append("hosts.ini", "[near:vars]\nword=CANARY\n");
    project.write("included.yml", "- ping:\n");
    project.write_script("say", "echo $1");
    let tasks = "\
- no_log: true
  ignore_errors: true
  ignore_unreachable: true
  block:
    - shell: echo CANARY; echo CANARY >&2; exit 1
    - raw: echo {{ word }}
    - script: say {{ word }}
    - {debug: {msg: '{{ item }}'}, loop: ['{{ word }}', CANARY2], when: item == word}
    - {fail: {msg: '{{ item }}'}, loop: ['{{ word }}']}
    - {command: 'echo {{ word }}', until: false, retries: 1, delay: 0}
    - copy: {content: '{{ word }}', dest: ./written}
    - file: {path: ./written, state: '{{ word }}'}
    - debug: {msg: '{{ {}[word] }}'}
    - {include_tasks: included.yml, loop: ['{{ word }}']}
    - debug: {msg: \"{{ lookup('file', word, errors='warn') }} {{ lookup('pipe', 'echo >&2 ' ~ word) }}\"}
    - {block: [include_tasks: '{{ word }}.yml'], rescue: [ping: ]}
    - {command: 'echo {{ item }}', loop: [CANARY], vars: {ansible_connection: ssh, ansible_host: 127.0.0.1, ansible_port: 1}}";
    assert_hidden(&every_output(&project, || project.tasks(tasks)), "censored");
}

#[test]
fn a_register_expression_that_fails_under_no_log_leaves_no_secret_in_its_variable() {
    let tasks = "\
- {command: 'echo {{ word }}', register: {size: _task.result.stdout | filesizeformat}, no_log: true, ignore_errors: true}
- command: echo {{ size }}";
    let report = project().tasks(tasks).var("word", "CANARY").run();
    report.fails().says("its register expression failed").never_says("CANARY");
}

#[test]
fn no_log_names_an_undefined_variable_but_no_computed_key() {
    let project = project();
    let run = |task: &str| {
        project.tasks(&format!("- {{{task}, no_log: true, vars: {{db: {{}}}}}}")).var("word", "CANARY").run()
    };
    run("command: 'echo {{ word }} {{ pasword }}'").fails().says("'pasword' is undefined").never_says("CANARY");
    run("ping: , when: db.prot == 1").fails().says("'prot' is undefined");
    run("command: 'echo {{ db[word] }}'").fails().says("no_log hides the reason").never_says("CANARY");
}

/// Writes an encrypted file, and gives its text.
fn seal(project: &Controller, name: &str, plain: &str) -> String {
    project.write("password", "jam");
    project.write(name, plain);
    project.errand(&["vault", "encrypt", "--vault-id", "password", name]).run().succeeds();
    project.shell(&format!("cat {name}"))
}

fn with_vault(project: &Controller, tasks: &str) -> Invocation {
    project.tasks(tasks).args(&["-e", "@vars.yml", "--vault-password-file", "password"])
}

/// Secrets of every shape, and tasks that would print them without being asked to.
fn project_with_secrets() -> (Controller, &'static str) {
    let project = project();
    let seal = |name: &str, plain: &str| seal(&project, name, plain);
    let long = "CANARY and a lot of words ".repeat(8);
    seal(
        "vars.yml",
        &format!("{{word: \"a'b\\\"c\\\\ é CANARY\", pin: 48213977, lines: \"CANARY 1\\n CANARY 2\", long: {long}}}"),
    );
    seal("key", "first CANARY line\nsecond CANARY line");
    seal("page.j2", "CANARY for {{ inventory_hostname }}");
    let inline = seal("inline", "CANARY-inline").replace('\n', "\n  ");
    project.write("host_vars/here.yml", format!("token: !vault |\n  {inline}"));
    project.write("told", "CANARY-inline");
    let tasks = "\
- command: cat told
- {name: 'use {{ word }}', set_fact: {all: ['{{ word }}', '{{ pin }}', '{{ lines }}', '{{ long }}', '{{ word | to_json }}']}}
- {shell: 'echo {{ item | quote }}', loop: ['{{ word }}', '{{ lines }}', '{{ token }}']}
- {debug: {var: inventory_hostname}, loop: [{nested: '{{ word }}', more: '{{ lines }}'}]}
- copy: {content: '{{ lines }} {{ word }}', dest: ./written}
- copy: {src: key, dest: ./written-key}
- template: {src: page.j2, dest: ./written-page}
- copy: {content: '{{ {1: long} | to_nice_yaml }}', dest: ./written-folded}
- command: echo {{ long }} {{ lookup('pipe', 'echo >&2 ' ~ token) }}
- command: cat written written-key written-page
- slurp: {src: ./written-key}
- {fail: {msg: '{{ word }}'}, ignore_errors: true}
- {assert: {that: false, fail_msg: 'not {{ token }}'}, ignore_errors: true}
- {debug: {msg: '{{ {}[token] }}'}, ignore_errors: true}
- {debug: {msg: '{{ word | to_datetime }}'}, ignore_errors: true}
- {file: {path: ./written, state: '{{ token }}'}, ignore_errors: true}
- {command: 'echo {{ token }}', register: said}
- {ping: , loop: ['{{ said }}']}
- include_vars: vars.yml";
    (project, tasks)
}

#[test]
fn what_came_from_the_vault_is_hidden_unless_it_is_asked_for() {
    let (project, tasks) = project_with_secrets();
    assert_hidden(&every_output(&project, || with_vault(&project, tasks)), "use ********");
    assert!(project.shell("cat written").contains("CANARY 2"));

    let asked = "- {command: 'echo {{ token }}', register: said}
- debug: var=said.stdout
- {debug: {msg: '{{ item | lower }}'}, loop: ['{{ token }}']}";
    let report = with_vault(&project, asked).run().succeeds();
    report.says("\"said.stdout\": \"CANARY-inline\"").says("(item=********)").says("\"msg\": \"canary-inline\"");
}

#[test]
fn mask_secrets_hides_what_is_asked_for_too() {
    let (project, tasks) = project_with_secrets();
    let asked = "- debug: {msg: ['{{ word }}', '{{ pin }}', '{{ lines }}', '{{ long | urlencode }}']}
- set_stats: {data: {kept: '{{ word }}'}}";
    let run = || with_vault(&project, &format!("{tasks}\n{asked}")).args(&["--mask-secrets"]);
    assert_hidden(&every_output(&project, run), "use ********");
}

#[test]
fn a_secret_stays_hidden_whatever_a_template_makes_of_it() {
    let project = project();
    seal(&project, "vars.yml", "{word: 'Tu/lip 7@Kettle', pin: 48213977, short: z9q, db: {key: Maple4-Lantern}}");
    seal(&project, "sealed.txt", "Walnut5-Harbour");
    let mirror = "class FilterModule:\n def filters(self): return {'mirror': lambda value: str(value)[::-1]}\n";
    project.write("filter_plugins/mirror.py", mirror);
    let expressions = [
        "word | urlencode",
        "word | b64encode",
        "word | upper",
        "word.swapcase()",
        "word[3:12]",
        "word[:3]",
        "word.split('@')[1]",
        "word | mirror",
        "db | mirror",
        "db | urlencode",
        "db | to_json | b64encode",
        "db | string | reverse",
        "('user:' ~ word) | b64encode",
        "('user:' + short) | b64encode",
        "('%s!' % word) | hash('sha1')",
        "word.encode().hex()",
        "word | list | join('.')",
        "[word] | map('lower') | join",
        "pin | string | b64encode",
        "pin + 1",
        "short",
        "said.stdout | b64encode",
        "lookup('file', 'sealed.txt') | upper",
        "lookup('pipe', 'echo ' ~ db.key ~ ' | tr a-z A-Z')",
    ];
    let lines = expressions.iter().enumerate().map(|(index, it)| format!("k{index} = {{{{ {it} }}}}\nplain{index}\n"));
    project.write("app.j2", lines.collect::<String>());
    let tasks = "- {command: 'echo {{ db.key }}', register: said}
- template: {src: app.j2, dest: ./app.conf}
- command: cat app.conf";
    let mut report = with_vault(&project, tasks).args(&["--diff", "-v", "--live"]).run().succeeds();
    let written = project.shell("cat app.conf");
    assert!(written.starts_with("k0 = Tu/lip%207%40Kettle\n") && !written.contains('*'), "{written}");
    for (index, line) in written.lines().step_by(2).enumerate() {
        report = report.never_says(line).says(&format!("+k{index} = ")).says(&format!("\n+plain{index}\n"));
    }
}

#[test]
fn a_diff_hides_the_secret_and_what_it_replaces_and_nothing_else() {
    let project = project();
    seal(&project, "vars.yml", "{word: New/Secret7, enabled: true}");
    seal(&project, "key", "[new]\nab\n");
    let tasks = "\
- copy: {content: \"port = 80\\nurl = db://app:CANARY@db\\nenabled: true\\n\", dest: ./written-a}
  diff: false
- copy: {content: \"password: CANARY\\nport: 80\\n\", dest: './written-{{ item }}'}
  loop: [b, c, d]
  diff: false
- copy: {content: \"port = 81\\nurl = db://app:{{ word | urlencode }}@db\\nenabled: true\\n\", dest: ./written-a}
- copy: {content: '{{ {\"password\": word, \"port\": 82} | to_nice_yaml }}', dest: ./written-b}
- {lineinfile: {path: ./written-c, regexp: ^password, line: 'password: {{ word | b64encode }}'}, register: edit}
- {ping: , loop: ['{{ edit }}']}
- copy: {src: key, dest: ./written-d}";
    let tasks = tasks.replace("  diff: false", "  no_log: true");
    let outputs = every_output(&project, || with_vault(&project, &tasks));
    assert_hidden(&outputs, "********");
    for part in [
        "-port = 80\n-url = db://app:******** (old)\n+port = 81\n+url = db://app:********@db\n enabled: true\n",
        "-password: ******** (old)\n-port: 80\n+password: ********\n+port: 82\n",
        "-password: ******** (old)\n+password: ********\n port: 80\n",
        "-******** (old)\n-******** (old)\n+********\n+********\n",
    ] {
        assert!(outputs[0].contains(part), "{part} is not in {}", outputs[0]);
    }
}

#[test]
fn a_common_word_in_the_vault_leaves_names_and_the_recap_alone() {
    let project = project();
    project.write("hosts.ini", "admin ansible_connection=local");
    seal(&project, "vars.yml", "{user: admin, answer: ok, count: '1', outcome: changed}");
    let tasks = "\
- {name: 'Add admin 1 on {{ inventory_hostname }}', command: 'echo -u{{ user }} -n{{ count }} {{ answer }}'}
- {name: all ok, ping: , loop: [admin, 1]}";
    let report = with_vault(&project, tasks).args(&["-v"]).run().succeeds().counts("admin", "ok=2 changed=1");
    let report = report.says("TASK [Add admin 1 on admin]").says("changed: [admin]").says("TASK [all ok]");
    let report = report.says("ok: [admin] => (item=admin)").says("ok: [admin] => (item=1)");
    report.says(r#""cmd": ["echo", "-u********", "-n********", "********"]"#).never_says("-uadmin").never_says("-n1");
}

#[test]
fn no_error_quotes_an_encrypted_file() {
    let project = project();
    for text in [
        "a: *CANARY",
        "a: &CANARY1 x\nb: *CANARY2",
        "a: !CANARY",
        "a: !!int CANARY",
        "CANARY: 1\nCANARY: 2\na: x",
        "a: 'x{{ CANARY }}'",
        "a: 'x{% CANARY %}'",
        "a: 'x{{ 1 | CANARY }}'",
        "a: 'x{{ 1 CANARY }}'",
        "CANARY",
    ] {
        seal(&project, "vars.yml", text);
        with_vault(&project, "- command: echo {{ a }}").run().says("vars.yml:").never_says("CANARY");
    }
    for text in
        ["h CANARY", "[g]\n[g:vars]\nCANARY", "[g:children]\nx CANARY", "[CANARY x]", "[CANARY:vars]", "CANARY:"]
    {
        seal(&project, "sealed.ini", text);
        let run = project.errand(&["inventory", "--graph", "-i", "sealed.ini", "--vault-id", "password"]).run();
        run.says("sealed.ini:").never_says("CANARY");
    }
    seal(&project, "vars.yml", "{}");
    seal(&project, "page.j2", "one\nkey={{CANARY}}\n");
    with_vault(&project, "- template: src=page.j2 dest=./page").run().fails().says("page.j2:2").never_says("CANARY");
}

#[test]
fn job_events_leave_out_the_environment_of_a_host() {
    let project = project();
    let run = project.tasks("- setup: gather_subset=env").env("ANSIBLE_STDOUT_CALLBACK", "awx_display");
    run.env("AWX_ISOLATED_DATA_DIR", "out").env("CLOUD_KEY", "CANARY").run().succeeds();
    assert_hidden(&[project.shell("cat out/job_events/*")], "ansible_facts");
}

#[test]
fn masked_hosts_stay_apart() {
    let project = project();
    project.write("hosts.ini", "web[1:2] ansible_connection=local");
    project.write("vars.yml", "{primary: web1, replica: web2}");
    project.write("password", "jam");
    project.errand(&["vault", "encrypt", "--vault-id", "password", "vars.yml"]).run().succeeds();
    let play = project.tasks("- assert: {that: inventory_hostname != primary}");
    let report = play.args(&["-e", "@vars.yml", "--vault-id", "password", "--mask-secrets", "--json"]).run().fails();
    report.says("\"failures\": 1").says("\"failures\": 0").never_says("web1");
}
