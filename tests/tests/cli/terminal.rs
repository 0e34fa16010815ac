//! What only happens on a terminal.

use crate::project;

#[test]
fn a_terminal_gets_colours_and_a_pipe_does_not() {
    let project = project();
    project.ping().start_on_terminal().finish().succeeds().says("\x1b[0;32mok: [here]\x1b[0m");
    project.ping().env("NO_COLOR", "1").start_on_terminal().finish().succeeds().never_says("\x1b");
    project.ping().run().succeeds().never_says("\x1b");
}

#[test]
fn prompts_and_pauses_take_their_answers() {
    let project = project();
    let play = "\
- hosts: all
  gather_facts: false
  vars_prompt:
    - {name: crop, prompt: Which crop, default: kale, private: false}
    - {name: word, prompt: The word, encrypt: sha512_crypt, salt: pepper}
  tasks:
    - {pause: {prompt: How deep}, register: depth}
    - debug: {msg: '{{ crop }} at {{ depth.user_input }} with {{ word.split(\"$\")[1::2] }}'}
";
    project.write("ask.yml", play);
    let mut run = project.errand(&["playbook", "-i", "hosts.ini", "ask.yml"]).start_on_terminal();
    run.answer("Which crop [kale]: ", "", false);
    run.answer("The word: ", "CANARY", true);
    run.answer("How deep:", "2 cm", false);
    // Ansible derives this salt from `pepper`.
    run.finish().succeeds().says("kale at 2 cm with ['6', 'kJ4Q']").never_says("CANARY");
}

#[test]
fn ctrl_c_during_a_pause_offers_to_continue_or_to_abort() {
    let tasks = "- pause: {minutes: 5}\n- pause: {prompt: Ready}\n- debug: {msg: UNREACHED}";
    let project = project();
    let mut run = project.tasks(tasks).start_on_terminal();
    run.answer("Pausing for 300 seconds", "\x03", true);
    run.answer("Press 'C' to continue the play or 'A' to abort", "c", true);
    run.answer("Ready:", "\x03", false);
    run.await_output_times(2, "'A' to abort");
    run.answer("'A' to abort", "a", true);
    run.finish().exits(2).says("user requested abort!").never_says("UNREACHED");
}

#[test]
fn the_status_line_names_the_host_that_is_awaited() {
    let project = project();
    project.append("hosts.ini", "slow ansible_connection=local\n");
    let tasks =
        "- shell: while [ {{ inventory_hostname }} = slow -a ! -e go ]; do sleep 0.05; done\n- pause: {prompt: Go on}";
    let mut run = project.tasks(tasks).start_on_terminal();
    run.await_output("1/2 done, waiting for slow 1s");
    project.write("go", "");
    run.answer("Go on:", "", false);
    let output = run.finish().succeeds().says("\r\x1b[J\x1b[0;33mchanged: [slow]").output;
    assert!(!output.split_once("Go on:").unwrap().1.contains("waiting for"));
    let nap = || project.tasks("- command: sleep 0.6");
    nap().args(&["--no-status-line"]).start_on_terminal().finish().succeeds().never_says("waiting for");
    nap().run().succeeds().never_says("waiting for");
}
