//! `--report`, with the page as a browser shows it.

use std::os::unix::fs::PermissionsExt;

use errand_tests::hosts::{Controller, Invocation};
use errand_tests::require;

fn fleet(hosts: usize) -> Controller {
    let project = Controller::default();
    project.write("hosts.ini", format!("web[001:{hosts:03}] ansible_connection=local\n"));
    project
}

fn reported(project: &Controller, tasks: &str) -> Invocation {
    project.tasks(tasks).args(&["--report", "run.html", "--report", "run.md"])
}

fn read(project: &Controller, name: &str) -> String {
    std::fs::read_to_string(project.path(name)).unwrap()
}

/// The page's elements after its script has run, without the data.
fn shown(project: &Controller, view: &str) -> String {
    let browser =
        "chromium-headless-shell --no-sandbox --user-data-dir=browser --host-resolver-rules='MAP * ~NOTFOUND'";
    let page = project
        .shell(&format!("{browser} --window-size=1300,900 --dump-dom \"file://$PWD/run.html#{view}\" 2>/dev/null"));
    assert!(page.contains("<div id=\"page\">"), "the script did not run");
    page.split_once("<header").unwrap().1.split_once("<script").unwrap().0.into()
}

fn section<'a>(page: &'a str, id: &str) -> &'a str {
    page.split_once(&format!("<section id=\"{id}\"")).unwrap().1.split_once("</section>").unwrap().0
}

#[test]
fn a_check_run_reads_as_a_plan() {
    require!("chromium-headless-shell");
    let project = fleet(40);
    project.write("conf", "port = 80\n");
    let tasks = "
- name: Set the port
  lineinfile: {path: conf, regexp: ^port, line: \"port = {{ 8443 if inventory_hostname == 'web007' else 8080 }}\"}
- {name: Migrate, command: 'true'}
- {name: Not here, ping: , when: false}";
    reported(&project, tasks).args(&["--check", "--diff"]).run().succeeds();
    let (page, text) = (shown(&project, ""), read(&project, "run.md"));
    for report in [&page, &text] {
        assert!(report.contains("Would change 40 of 40 hosts; 1 task could not be checked"), "{report}");
        assert_eq!([report.matches("+port = 8080").count(), report.matches("+port = 8443").count()], [1, 1]);
        assert!(report.contains("39 hosts"));
    }
    assert!(section(&page, "unchecked").contains("Migrate") && !section(&page, "unchecked").contains("Not here"));
    assert_eq!(section(&page, "grid").matches("<td class=\"changed\"").count(), 40);
    assert!(section(&page, "timeline").contains("round trips") && section(&page, "failures").contains("hidden"));
    assert!(text.contains("| 40 | 40 | 0 | 0 | 80 | 0 | 0 |"), "{text}");
    for (view, left) in [
        ("search=8443", "1 of 3 tasks, 1 of 40 hosts"),
        ("search=MIGRATE&host=web01,web002", "1 of 3 tasks, 11 of 40 hosts"),
        ("status=s", "1 of 3 tasks, 40 of 40 hosts"),
    ] {
        assert!(shown(&project, view).contains(left), "{view}");
    }
    assert_eq!(project.path("run.html").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn failures_come_first_and_a_hosts_text_stays_text() {
    require!("chromium-headless-shell");
    let project = fleet(3);
    project.write("said", "</script><img src=x onerror=alert(1)>\n```\n# @team \x1b[2J");
    let tasks = "
- {name: Tolerated, fail: , ignore_errors: true}
- {block: [{name: Caught, fail: }], rescue: [ping: ]}
- {name: '<b>`Broken`', shell: 'cat said; exit 3', when: inventory_hostname != 'web002'}";
    reported(&project, tasks).run().fails();
    let (page, text) = (shown(&project, ""), read(&project, "run.md"));
    let failures = section(&page, "failures");
    assert!(page.contains("Failed on 2 of 3 hosts") && failures.contains("web001, web003"));
    assert!(failures.contains("&lt;b&gt;`Broken`") && !failures.contains("Caught") && !failures.contains("Tolerated"));
    assert!(["Caught", "Tolerated"].iter().all(|title| section(&page, "handled").contains(title)));
    assert!(shown(&project, "search=onerror").contains("1 of 4 tasks, 2 of 3 hosts"));
    assert!(!read(&project, "run.html").contains("<img"));
    assert!(text.contains("**`` <b>`Broken` ``** on `web001`, `web003`") && text.contains("````text"), "{text}");
    assert!(!text.contains('\x1b') && !text.contains("`Tolerated`"));
}

#[test]
fn no_secret_is_written() {
    let project = fleet(1);
    project.write("password", "key");
    project.write("vault.yml", "word: open-sesame");
    project.errand(&["vault", "encrypt", "--vault-password-file", "password", "vault.yml"]).run().succeeds();
    let tasks = "
- {name: 'Use {{ word }}', copy: {content: 'pass={{ word }}', dest: ./conf}}
- debug: {msg: '{{ word }}'}
- {copy: {content: '{{ item }}', dest: ./other}, loop: ['{{ \"ULP\" | lower }}hush'], no_log: true}
- {shell: 'echo {{ item }}; false', loop: ['{{ word }}'], ignore_errors: true}
- {shell: 'echo ulphush; false', no_log: true, ignore_errors: true}
- fail:";
    let flags = ["--diff", "-v", "-e", "@vault.yml", "--vault-password-file", "password"];
    reported(&project, tasks).args(&flags).run().fails();
    for report in ["run.html", "run.md"].map(|name| read(&project, name)) {
        assert!(
            report.contains("+pass=********") && !report.contains("sesame") && !report.contains("ulphush"),
            "{report}"
        );
    }
}

#[test]
fn batches_and_free_hosts_share_a_row_and_a_large_run_stays_short() {
    let project = fleet(120);
    project.write("part.yml", "- {debug: {msg: '{{ inventory_hostname }} {{ item }}'}, changed_when: true}");
    for keyword in ["serial: 7", "strategy: free"] {
        let tasks = "[{include_tasks: part.yml, loop: [1, 2]}, \
                     {fail: {msg: '{{ inventory_hostname * 99 }}'}, when: 'inventory_hostname[-1] | int is even'}]";
        project.write("site.yml", format!("- {{hosts: all, gather_facts: false, {keyword}, tasks: {tasks}}}"));
        project.errand(&["playbook", "-i", "hosts.ini", "site.yml", "--report", "run.md"]).run().fails();
        let text = read(&project, "run.md");
        assert!(text.contains("4 tasks on 120 hosts") && text.contains(" more, which") && text.len() < 9_000, "{text}");
    }
}

#[test]
fn it_is_written_however_the_run_ends() {
    let project = fleet(1);
    reported(&project, "- nothing_known:\n  other:").run().exits(4);
    assert!(read(&project, "run.md").contains("## Stopped by an error"));
    let three = fleet(3);
    reported(&three, "- {serial: 1, block: [fail: ]}").run().fails();
    assert!(read(&three, "run.md").contains("## Failed on 1 of 3 hosts; 2 more did not finish"));
    let running = reported(&project, "- ping:\n- {name: Slow, shell: 'echo begun; sleep 3'}").args(&["--live"]).start();
    running.await_output("| begun");
    running.signal(libc::SIGINT);
    running.await_output("[Slow] on web001");
    running.signal(libc::SIGINT);
    running.wait().exits(99);
    let text = read(&project, "run.md");
    assert!(
        text.contains("## Interrupted") && text.contains("### Without a result\n\n**`Slow`** on `web001`"),
        "{text}"
    );
}

#[test]
fn a_file_that_it_must_not_or_cannot_write_is_refused_before_the_run() {
    let project = fleet(1);
    project.write("README.md", "# Mine");
    for (name, reason) in [
        ("README.md", "is not a report"),
        ("run.pdf", "must end in .html or .md"),
        ("README.md/a.md", "Not a directory"),
    ] {
        project.tasks("- ping:").args(&["--report", name]).run().says(reason).never_says("PLAY");
    }
    assert_eq!(read(&project, "README.md"), "# Mine");
}

#[test]
fn live_output_shows_progress_before_its_line_ends() {
    let project = fleet(1);
    let script = r"printf '10%%\r'; until [ -e go ]; do sleep 0.05; done; printf '50%%\r99%%\r\na\r\n\nb\r\n'";
    project.write("progress.sh", script);
    let running = project.tasks("- command: sh progress.sh").args(&["--live"]).start();
    running.await_output("| 10%\n");
    project.write("go", "");
    running.finish().succeeds().says("| 99%\n[web001] | a\n[web001] | \n[web001] | b\nchanged");
}
