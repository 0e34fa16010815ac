//! Passwords in URLs and in options stay out of results, also where Ansible shows them.

#[test]
fn no_result_reports_a_password() {
    let tasks = "\
- command: 'true --password={{ word }} https://me:{{ word }}@shop.example'
- shell: 'echo https://me:{{ word }}@shop.example | tee /dev/stderr; false --db-password \"{{ word }} 2\"'
- get_url: {url: 'http://me:{{ word }}/x@127.0.0.1:1/', dest: ./file}
- authorized_key: {user: root, key: 'http://{{ word }}@127.0.0.1:1/', path: keys}";
    let tasks = format!("- ignore_errors: true\n  block:\n  {}", tasks.replace('\n', "\n  "));
    let report = crate::project().tasks(&tasks).var("word", "plum4711").args(&["-v"]).run().succeeds();
    report.counts("here", "ignored=3").says("--password=********").never_says("plum4711");
}

#[test]
fn what_a_failed_program_printed_is_registered_whole_and_shown_masked() {
    let tasks = "\
- shell: 'echo db://me:{{ word }}@db/?password={{ word }} | tee /dev/stderr; false --no-password shop'
  register: ran
  ignore_errors: true
- assert: {that: ['ran.stdout.count(word) == 2', 'ran.stderr == ran.stdout']}";
    let report = crate::project().tasks(tasks).var("word", "plum4711").args(&["-v"]).run().succeeds();
    report.says("?password=********").says("--no-password shop").never_says("plum4711");
}
