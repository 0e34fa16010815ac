//! Canaries for `no_log` and `--mask-secrets`, in every report.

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
fn what_came_from_the_vault_is_masked_everywhere() {
    let project = project();
    let seal = |name: &str, plain: &str| {
        project.write("plain", plain);
        let task = "- copy: {content: \"{{ lookup('file', 'plain') | vault('jam') }}\", dest: ./sealed}";
        project.tasks(task).run().succeeds();
        project.shell(&format!("mv sealed {name}; cat {name}"))
    };
    let long = "CANARY and a lot of words ".repeat(8);
    seal(
        "vars.yml",
        &format!("{{word: \"a'b\\\"c\\\\ é CANARY\", pin: 48213977, lines: \"CANARY 1\\n CANARY 2\", long: {long}}}"),
    );
    seal("key", "first CANARY line\nsecond CANARY line");
    seal("page.j2", "CANARY for {{ inventory_hostname }}");
    let inline = seal("inline", "CANARY-inline").replace('\n', "\n  ");
    project.write("host_vars/here.yml", format!("token: !vault |\n  {inline}"));
    project.write("password", "jam");
    project.write("told", "CANARY-inline");
    let tasks = "\
- command: cat told
- {name: 'use {{ word }}', debug: {msg: ['{{ word }}', '{{ pin }}', '{{ lines }}', '{{ long }}', '{{ word | to_json }}']}}
- {shell: 'echo {{ item | quote }}', loop: ['{{ word }}', '{{ lines }}', '{{ token }}']}
- {debug: {var: item}, loop: [{nested: '{{ word }}', more: '{{ lines }}'}]}
- copy: {content: '{{ lines }} {{ word }}', dest: ./written}
- copy: {src: key, dest: ./written-key}
- template: {src: page.j2, dest: ./written-page}
- copy: {content: '{{ {1: long} | to_nice_yaml }}', dest: ./written-folded}
- command: echo {{ long }} {{ lookup('pipe', 'echo >&2 ' ~ token) }}
- command: cat written written-key written-page
- slurp: {src: ./written-key}
- {fail: {msg: '{{ word }}'}, ignore_errors: true}
- set_stats: {data: {kept: '{{ word }}'}}";
    let run = || project.tasks(tasks).args(&["-e", "@vars.yml", "--vault-password-file", "password"]);
    run().run().succeeds().says("CANARY");
    assert_hidden(&every_output(&project, || run().args(&["--mask-secrets"])), "use ********");
    assert!(project.shell("cat written").contains("CANARY 2"));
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
