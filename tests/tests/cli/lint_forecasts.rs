//! What `errand lint` says would stop a run, and `--fix`.

use errand_tests::hosts::{Controller, Report};

fn site(tasks: &str) -> Controller {
    let project = crate::project();
    project.write("group_vars/near.yml", "listen_port: 80\nnames: [a]");
    project.write("templates/site.j2", "a\nlisten {{ listen_prot }}\n");
    project.write("templates/broken.j2", "a\n{% if listen_port %}\n");
    project.write(
        "templates/careful.j2",
        "{% if extra is defined %}{{ extra }}{% endif %}{% for n in names %}{{ n }}{% endfor %}",
    );
    project.write("templates/outer.j2", "{% include 'broken.j2' %}");
    project.write("vars/Linux.yml", "loaded: 1");
    project.write("roles/web/tasks/main.yml", "- debug: {msg: '{{ size }}'}");
    project.write(
        "roles/web/meta/argument_specs.yml",
        "argument_specs: {main: {options: {size: {type: int, required: true}}}}",
    );
    let tasks = tasks.trim_start().replace('\n', "\n  ");
    project.write(
        "site.yml",
        format!("- hosts: all\n  handlers: [{{name: restart web, listen: web, debug: }}]\n  tasks:\n  {tasks}"),
    );
    project
}

fn lint(project: &Controller, flags: &[&str]) -> Report {
    project.errand(&["lint", "site.yml", "--profile", "basic", "-i", "hosts.ini"]).args(flags).run()
}

#[test]
fn each_mistake_that_stops_the_run_is_found_with_its_place() {
    for (task, rule, place, advice) in [
        ("debug: {msg: '{{ listen_prot }}'}", "undefined-variable", "site.yml:4", "'listen_port'"),
        ("template: {src: site.j2, dest: out}", "undefined-variable", "site.j2:2", "'listen_port'"),
        ("template: {src: broken.j2, dest: out}", "jinja[invalid]", "broken.j2:", ""),
        ("debug: {msg: '{{ names | lenght }}'}", "jinja[unknown-filter]", "site.yml:4", "'length'"),
        ("{debug: , when: names is definde}", "jinja[unknown-test]", "site.yml:4", "'defined'"),
        ("debug: {msg: '{{ lookup(\"flie\", \"x\") }}'}", "jinja[unknown-lookup]", "site.yml:4", "'file'"),
        ("{command: 'true', notify: restart wbe}", "missing-handler", "site.yml:4", "'restart web'"),
        ("template: {src: stie.j2, dest: out}", "missing-source", "site.yml:4", "site.j2"),
        ("include_tasks: gone.yml", "syntax-check[missing-file]", "site.yml:4", ""),
        ("include_role: {name: wbe}", "syntax-check[missing-role]", "site.yml:4", "'web'"),
        ("file: {path: out, stat: touch}", "args[module]", "site.yml:4", "state"),
        ("file: {path: out, recurse: perhaps}", "args[module]", "site.yml:4", "bool"),
        ("{include_role: {name: web}, vars: {size: big}}", "args[role]", "site.yml:4", "size"),
        ("template: {src: outer.j2, dest: out}", "jinja[invalid]", "broken.j2:", ""),
        ("service: {name: a, state: restart}", "args[module]", "site.yml:4", "restarted"),
        ("{debug: , loop: names}", "args[loop]", "site.yml:4", ""),
        ("coppy: {src: a, dest: b}", "args[unknown-module]", "site.yml:4", "'copy'"),
        ("{ping: , register: it}\n- {debug: , when: it}", "conditional", "site.yml:5", "is changed"),
        (
            "{command: id, register: it}\n- {debug: , when: it.stdot == ''}",
            "undefined-variable",
            "site.yml:5",
            "'stdout'",
        ),
        (
            "{command: id, register: it, loop: [1]}\n- fail: msg={{ it.rc }}",
            "undefined-variable",
            "site.yml:5",
            "it.results",
        ),
        ("debug: {msg: '{{ lookup(\"template\", \"stie.j2\") }}'}", "missing-source", "site.yml:4", "'site.j2'"),
        ("debug: {msg: '{{ lookup(\"file\", \"key.pub\") }}'}", "missing-source", "site.yml:4", "files/"),
        ("include_role: {name: web, tasks_from: gone}", "syntax-check", "site.yml:4", "tasks/gone"),
        ("{debug: , when: names}", "conditional", "site.yml:4", ""),
    ] {
        let project = site(&format!("- {task}"));
        lint(&project, &[]).exits(2).says(rule).says(place).says(advice).says("1 failure(s)");
        let run = project.errand(&["playbook", "-i", "hosts.ini", "site.yml"]).run();
        assert_ne!(run.code, Some(0), "{task} does not stop a run");
    }
}

#[test]
fn what_the_run_provides_or_guards_against_raises_no_alarm() {
    let project = site(
        "
- {command: echo a, register: said, notify: web}
- debug: {msg: '{{ lookup(\"password\", \"word\") }} {{ lookup(\"file\", \"word\") }}'}
- fetch: {src: /etc/hostname, dest: fetched/, flat: true}
- debug: {msg: '{{ lookup(\"file\", \"fetched/hostname\") }}'}
- set_fact: {derived: '{{ said.stdout }}'}
- {command: echo a, register: each, loop: [1]}
- {debug: {msg: '{{ each.stdout }}'}, when: \"'stdout' in each\"}
- debug: {msg: '{{ each.results[0].stdout }} {{ each.stdout | default(1) }} {{ said.stdot is defined }}'}
- debug: {msg: '{{ lookup(\"file\", \"gone\", errors=\"ignore\") }}'}
- include_vars: '{{ ansible_facts.system }}.yml'
- debug: {msg: '{{ derived }} {{ loaded }} {{ ansible_hostname }} {{ absent | default(1) }} {{ given }}'}
- {debug: {msg: '{{ absent }}'}, when: absent is defined}
- {debug: {msg: '{{ name }} {{ n }}'}, loop: '{{ names }}', loop_control: {loop_var: name, index_var: n}}
- {debug: {msg: '{{ item }}'}, loop: '{{ absent }}', when: absent is defined}
- {wait_for: {timeout: \"{{ lookup('env', 'ERRAND_WAIT') }}\"}, when: ansible_hostname == 'other'}
- {include_tasks: local.yml, when: \"'local.yml' is file\"}
- template: {src: careful.j2, dest: '{{ playbook_dir }}/made'}
- copy: {src: '{{ playbook_dir }}/made', dest: '{{ playbook_dir }}/copied'}
- {include_role: {name: web}, vars: {size: '{{ said.rc }}'}}
- {include_role: {name: web, tasks_from: optional}, when: said.rc == 1}",
    );
    project.errand(&["playbook", "-i", "hosts.ini", "site.yml", "-e", "given=1"]).run().succeeds();
    project.shell("rm -r made word fetched");
    lint(&project, &["-e", "given=1"]).succeeds();
    project.errand(&["lint", "site.yml", "--profile", "basic"]).run().succeeds();
    lint(&project, &[]).exits(2).says("'given'");
}

#[test]
fn fix_changes_names_and_modes_and_nothing_else() {
    let project = Controller::default();
    let file = |copy: &str, mode: &str| {
        format!(
            "---\r\n# copy: 644\r\n-   name: Zoë's copy   # kept\r\n    {copy}: {{content: a, dest: b,   mode: {mode}}}\r\n\r\n"
        )
    };
    project.write("tasks/main.yml", file("copy", "644"));
    project.errand(&["lint", "--fix=fqcn"]).run().fails().says("Fixed 1").says("risky-octal");
    project.errand(&["lint", "--fix"]).run().succeeds();
    assert_eq!(
        std::fs::read_to_string(project.path("tasks/main.yml")).unwrap(),
        file("ansible.builtin.copy", "\"0644\"")
    );
}

#[test]
fn no_finding_quotes_a_secret_and_a_closed_vault_hides_no_other_mistake() {
    let project = site(
        "
- {command: 'true', notify: ['{{ word }}', restart wbe]}
- debug: {msg: '{{ dict(a=1)[word] }} {{ dict(a=1)[hostvars.here.word] }}'}
- copy: {src: '{{ word | b64encode }}', dest: out}",
    );
    project.write("password", "key");
    project.write("group_vars/all.yml", "word: sesame12345");
    project.errand(&["vault", "encrypt", "--vault-password-file=password", "group_vars/all.yml"]).run().succeeds();
    let open = lint(&project, &["--vault-password-file=password", "-f", "json"]);
    open.exits(2).says("restart wbe").never_says("sesame").never_says("c2VzYW1l");
    lint(&project, &[]).exits(2).says("missing-handler").says_times(1, "Variables were not checked");
}
