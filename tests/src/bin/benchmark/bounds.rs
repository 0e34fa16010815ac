//! What errand takes at ten times the usual size, and to refuse what is past a limit. All on a local connection.

use std::path::Path;

use errand_tests::errand_binary;
use errand_tests::hosts::{Controller, Report};

use crate::stage;

/// Writes a project's files, and gives its tasks. The number is 1 for the usual size.
type Project = fn(&Controller, usize) -> String;

const GROWING: [(&str, Project); 16] = [
    ("10,000 tasks of the mix", |project, scale| {
        project.write("page.html", "<p>A page of about a kilobyte.</p>\n".repeat(30));
        project.write("settings.j2", "{% for n in range(20) %}\nkey{{ n }} = {{ inventory_hostname }}\n{% endfor %}\n");
        project.shell("mkdir here");
        stage::tasks(&stage::TASKS, 1000 * scale).replace("/srv/", "")
    }),
    ("10,000 `set_fact`", |_, scale| numbered("- set_fact: {fact_N: '{{ N }}'}\n", 1000 * scale)),
    ("10,000 `register`", |_, scale| numbered("- {ping: , register: result_N}\n", 1000 * scale)),
    ("10,000 handlers", |project, scale| {
        project.write("roles/web/handlers/main.yml", numbered("- {name: handler N, debug: }\n", 1000 * scale));
        numbered("- {debug: , changed_when: true, notify: handler N}\n", 1000 * scale) + "- import_role: {name: web}"
    }),
    ("10,000 `include_role`", |project, scale| {
        project.write("roles/web/tasks/main.yml", "- {debug: , changed_when: true, notify: restart}");
        project.write("roles/web/handlers/main.yml", "- {name: restart, debug: }");
        "- include_role: {name: web}\n".repeat(1000 * scale)
    }),
    ("A loop of 10,000 items", |_, scale| format!("- {{debug: , register: all, with_sequence: count={scale}000}}")),
    ("The same, appending to a list", |_, scale| {
        format!("- set_fact: {{all: '{{{{ all | default([]) + [item] }}}}'}}\n  with_sequence: count={scale}000")
    }),
    ("The same, with `combine`", |_, scale| {
        format!(
            "- set_fact: {{all: '{{{{ all | default({{}}) | combine({{item: 1}}) }}}}'}}\n  with_sequence: count={scale}000"
        )
    }),
    ("20 tasks on 1,000 hosts under `free`", |project, scale| {
        project.write("hosts.ini", format!("web[1:{scale}00] ansible_connection=local\n"));
        project.write("ansible.cfg", "[defaults]\nstrategy = free\n");
        numbered("- set_fact: {fact_N: '{{ inventory_hostname }}'}\n", 20)
    }),
    ("`include_vars` of 200 KB on 300 hosts", |project, scale| {
        project.write("hosts.ini", format!("web[1:{}] ansible_connection=local\n", 30 * scale));
        project.write("settings.yml", numbered("setting_N: {port: N, names: [one, two, three]}\n", 4000));
        "- include_vars: settings.yml\n- debug: {var: setting_7}".into()
    }),
    ("A vars file of 10 MB, all rendered", |project, scale| {
        let entry = "- name: 'user{{ N }}'\n  groups: [one, two, three]\n  comment: Somebody with a longish comment\n";
        project.write("group_vars/all.yml", format!("users:\n{}", numbered(entry, 10_400 * scale)));
        "- copy: {content: '{{ users | to_json }}', dest: users}".into()
    }),
    ("`lineinfile` on 100 MB", |project, scale| edit(project, scale, "lineinfile: {regexp: ^key5=, line: key5=x,")),
    ("`blockinfile` on 100 MB", |project, scale| edit(project, scale, "blockinfile: {block: x, insertafter: ^key5=,")),
    ("`replace` in each line of 100 MB", |project, scale| edit(project, scale, "replace: {regexp: ^key, replace: k,")),
    ("`ini_file` on 100 MB", |project, scale| {
        edit(project, scale, "ini_file: {section: main, option: key5, value: x,")
    }),
    ("`unarchive` of 50,000 files", |project, scale| {
        project.shell(&format!(
            "mkdir tree out; cd tree; seq {} | split -l 100 -a 4; tar czf ../tree.tgz .",
            500_000 * scale
        ));
        "- unarchive: {src: tree.tgz, dest: out, remote_src: true}".into()
    }),
];

const EXPLOSIVE: &str = r"'^(a|aa)+\1b'";

/// With a part of the refusal.
const RUNAWAY: [(&str, &str, Project); 11] = [
    ("YAML aliases that multiply", "aliases expand", |project, _| {
        let levels: String =
            (0..12).map(|n| format!("a{0}: &a{0} [{1}]\n", n + 1, format!("*a{n},").repeat(9))).collect();
        project.write("laughs.yml", format!("a0: &a0 [x]\n{levels}"));
        "- include_vars: laughs.yml".into()
    }),
    ("Variables that double each other", "128 MiB", |project, _| {
        let levels: String = (0..60).map(|n| format!("v{}: '{{{{ v{n} }}}}{{{{ v{n} }}}}'\n", n + 1)).collect();
        project.write("group_vars/all.yml", format!("v0: sixteen letters!\n{levels}"));
        "- debug: {msg: '{{ v60 }}'}".into()
    }),
    ("Large strings piled up in a list", "of memory", |_, _| {
        message("{% set all = [] %}{% for n in range(99) %}{{ all.append('x' * 10 ** 8 ~ n) }}{% endfor %}")
    }),
    ("Loops inside loops", "steps", |_, _| {
        message("{% for a in range(10 ** 5) %}{% for b in range(10 ** 5) %}{{ b }}{% endfor %}{% endfor %}")
    }),
    ("A role that includes itself", "recursion loop", |project, _| {
        project.write("roles/again/tasks/main.yml", "- include_role: {name: again}");
        "- include_role: {name: again}".into()
    }),
    ("Host ranges that add up", "1000000 hosts", |project, _| {
        project.append("hosts.ini", "a[1:900000]\nb[1:900000]\n");
        project.write("ansible.cfg", "[inventory]\nany_unparsed_is_failed = true\n");
        "- ping:".into()
    }),
    ("A pattern that backtracks, in `lineinfile`", "backtracks", |project, _| {
        project.write("lines", format!("{}\n", "a".repeat(27)).repeat(100_000));
        format!("- lineinfile: {{path: lines, line: x, regexp: {EXPLOSIVE}}}")
    }),
    ("The same in `replace`", "backtracks", |project, _| {
        project.write("lines", format!("{}\n", "a".repeat(27)).repeat(100_000));
        format!("- replace: {{path: lines, regexp: {EXPLOSIVE}}}")
    }),
    ("A pattern that backtracks without reading the text", "backtracks", |project, _| {
        project.write("lines", "one\n");
        "- replace: {path: lines, regexp: '(?:(?=)|(?=)){50}(?!)'}".into()
    }),
    ("A .tar.bz2 of 10,000 files of zeros", "unpacks to", |project, _| {
        bomb(project, "truncate -s 10M one; tar cf - one | head -c $((512 + (10 << 20))) | bzip2", 10_000)
    }),
    ("A .tar.gz of 2,000,000 empty files", "unpacks to", |project, _| {
        bomb(project, "touch $(seq 1000); tar cf - $(seq 1000) | head -c 512000 | gzip", 2000)
    }),
];

fn numbered(text: &str, count: usize) -> String {
    (0..count).map(|n| text.replace('N', &n.to_string())).collect()
}

fn edit(project: &Controller, scale: usize, task: &str) -> String {
    project.shell(&format!(
        "(echo [main]; seq -f 'key%.0f=a value of an ordinary length, or so' {}) >large",
        212_000 * scale
    ));
    format!("- {task} path: large}}")
}

fn message(template: &str) -> String {
    format!("- debug: {{msg: \"{template}\"}}")
}

/// Compressed streams may follow each other in one file.
fn bomb(project: &Controller, make_part: &str, parts: usize) -> String {
    project.shell(&format!("mkdir out; {make_part} >part; yes part | head -n {parts} | xargs cat >bomb"));
    "- unarchive: {src: bomb, dest: out}".into()
}

struct Cost {
    /// Of the controller and the runner together. Unlike the clock's, it holds on a busy machine.
    cpu_seconds: f64,
    /// Of the larger of the two.
    megabytes: f64,
}

fn children_s_cpu_seconds() -> f64 {
    // SAFETY: zeros are a valid `rusage`.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to that `rusage`.
    unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

fn measure(make: Project, scale: usize) -> (Cost, Report) {
    let project = Controller::default();
    project.write("hosts.ini", "here ansible_connection=local\n");
    project.tasks(&make(&project, scale));
    let time = project.program(Path::new("time")).args(&["--format=%M", "--quiet", "--output=peak"]);
    let run = time.args(&[errand_binary()]).args(&["playbook", "-i", "hosts.ini", "site.yml"]);
    let before = children_s_cpu_seconds();
    let report = run.start().wait();
    let cpu_seconds = children_s_cpu_seconds() - before;
    (Cost { cpu_seconds, megabytes: project.shell("cat peak").parse::<f64>().unwrap() / 1024.0 }, report)
}

pub fn linear() {
    stage::table(&["", "CPU time", "Times that of a tenth", "Peak memory", "Times that of a tenth"]);
    for (label, make) in GROWING {
        let [usual, tenfold] = [1, 10].map(|scale| {
            let mut costs = [(); 3].map(|()| {
                let (cost, report) = measure(make, scale);
                report.succeeds();
                cost
            });
            costs.sort_by(|one, other| one.cpu_seconds.total_cmp(&other.cpu_seconds));
            let [_, median, _] = costs;
            median
        });
        let Cost { cpu_seconds, megabytes } = tenfold;
        let (time, memory) = (cpu_seconds / usual.cpu_seconds, megabytes / usual.megabytes);
        println!("| {label} | {cpu_seconds:.2} s | {time:.1} | {megabytes:.0} MB | {memory:.1} |");
    }
}

pub fn refusals() {
    stage::table(&["Refusing", "CPU time", "Peak memory"]);
    for (label, refusal, make) in RUNAWAY {
        let (Cost { cpu_seconds, megabytes }, report) = measure(make, 1);
        assert_ne!(report.says(refusal).code, Some(0));
        println!("| {label} | {cpu_seconds:.2} s | {megabytes:.0} MB |");
    }
}
