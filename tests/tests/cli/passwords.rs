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

#[test]
fn labels_and_live_output_show_no_password() {
    let tasks = "- {raw: 'echo {{ item }}', loop: ['db://me:{{ word }}@db', '--password={{ word }}']}";
    let report = crate::project().tasks(tasks).var("word", "plum4711").args(&["--live", "-v"]).run().succeeds();
    report.says("| db://****:****@db\n").says("(item=--password=********)").never_says("plum4711");
}

#[test]
fn a_diff_with_a_vaulted_value_hides_the_files_other_passwords() {
    let project = crate::project();
    project.write("key", "jam");
    project.write("vault.yml", "new: Zx9-hunter\n");
    project.errand(&["vault", "encrypt", "--vault-password-file=key", "vault.yml"]).run().succeeds();
    project.write("conf", "db_pw=plum4711\nport=80\napi_token = plum4712\npassword_encryption = on\n");
    let tasks =
        "- lineinfile: {path: conf, regexp: '^{{ item }}', line: '{{ item }}={{ new }}'}\n  loop: [db_pw, api_token]";
    let report = project.tasks(tasks).args(&["--diff", "--vault-password-file=key", "-e", "@vault.yml"]).run();
    report.succeeds().says("\n port=80\n api_token = ********\n password_encryption = on\n").never_says("plum471");
    assert!(project.shell("cat conf").contains("api_token=Zx9-hunter"));
}
