//! Whatever a play does to a few paths, undo restores the starting state. `UNDO_SEEDS` sets how many plays are tried.

use fastrand::Rng;

use super::{filled, snapshot};

/// Few names, so that tasks meet each other's work, and links make several names for one place.
fn path(random: &mut Rng) -> String {
    let parts = Vec::from_iter((0..random.usize(1..4)).map(|_| random.choice(["a", "b", "c"]).unwrap()));
    format!("w/{}", parts.join("/"))
}

fn task(random: &mut Rng) -> String {
    let (path, other, text) = (path(random), path(random), random.u8(..4));
    let mode = random.choice(["0700", "0755", "u+x,o-r", "2775"]).unwrap();
    match random.u8(..14) {
        0 | 1 => format!("file: {{path: {path}, state: directory}}"),
        2 => format!("copy: {{dest: {path}, content: 'text {text}'}}"),
        3 => format!("copy: {{dest: {path}, content: 'text {text}', mode: '{mode}', backup: true}}"),
        4 => format!("lineinfile: {{path: {path}, line: 'line {text}', create: true}}"),
        5 => format!("file: {{path: {path}, state: absent}}"),
        6 => format!("file: {{path: {path}, mode: '{mode}'}}"),
        7 => format!("file: {{path: {path}, mode: '{mode}', state: directory, recurse: true, follow: false}}"),
        8 => format!(
            "file: {{path: {path}, src: '{{{{ playbook_dir }}}}/{other}', state: link, force: true, follow: false}}"
        ),
        9 => format!("file: {{path: {path}, src: {other}, state: hard, force: true}}"),
        10 => format!("file: {{path: {path}, state: touch}}"),
        11 => format!("unarchive: {{src: files.tar, dest: {path}, remote_src: true}}"),
        12 => format!("file: {{path: {path}, owner: '{text}', group: '{text}', follow: false}}"),
        _ => format!("copy: {{src: {other}, dest: {path}, remote_src: true}}"),
    }
}

#[test]
fn undo_restores_the_starting_state() {
    for seed in 0..std::env::var("UNDO_SEEDS").map_or(12, |count| count.parse().unwrap()) {
        let mut random = Rng::with_seed(seed);
        let project = filled("mkdir a; echo 1 >a/b; ln a/b a/c; echo 2 >b; tar cf ../files.tar a b");
        let mut play =
            || String::from_iter((0..30).map(|_| format!("- {{{}, ignore_errors: true}}\n", task(&mut random))));
        project.tasks(&play()).run().succeeds();
        let (before, tasks) = (snapshot(&project), play());
        let ahead = if seed % 2 == 0 { "always" } else { "false" };
        project.tasks(&tasks).args(&["--undoable"]).var("errand_look_ahead", ahead).run().succeeds();
        for flags in [&["--check"][..], &[]] {
            let report = project.undo(flags).run();
            assert!(report.code == Some(0), "seed {seed} {flags:?}:\n{before}\n{tasks}\n{}", report.output);
        }
        let after = snapshot(&project);
        let difference = similar::TextDiff::from_lines(&before, &after).unified_diff().to_string();
        assert!(after == before, "seed {seed}:\n{before}\n{tasks}\n{difference}");
    }
}
