//! The permissions of what `fetch` leaves on the controller.

#[test]
fn a_copy_is_no_more_public_than_its_source_unless_mode_says_so() {
    let project = crate::project();
    let fetch = |more: &str, changes: &str| {
        let task = format!("- fetch: {{src: source, dest: copy, flat: true, {more}}}");
        project.tasks(&task).run().succeeds().counts("here", changes);
        project.shell("stat -c %a copy")
    };
    project.shell("echo old >copy; echo one >source; chmod 644 copy; chmod 640 source");
    assert_eq!(fetch("", "changed=1"), "600");
    project.shell("chmod 644 copy");
    assert_eq!(fetch("", "changed=1"), "600");
    assert_eq!(fetch("", "changed=0"), "600");
    assert_eq!(fetch("mode: g+r", "changed=1"), "640");
    assert_eq!(fetch("mode: '0640'", "changed=0"), "640");
    project.shell("echo two >source");
    assert_eq!(fetch("", "changed=1"), "640");
    project.shell("chmod 4755 source");
    assert_eq!(fetch("mode: preserve", "changed=1"), "755");

    project.tasks("- fetch: {src: source, dest: other, flat: true, mode: wrong}").run().fails().says("mode must be");
    assert!(!project.path("other").exists());
    project.tasks("- fetch: {src: source, dest: copy, flat: true, owner: me}").run().succeeds().says("has no effect");
}
