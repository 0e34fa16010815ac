//! Fact caches outlive a release, so their format is pinned here.

use errand_tests::hosts::Controller;

fn project() -> Controller {
    let project = crate::project();
    project.write("ansible.cfg", "[defaults]\nfact_caching = jsonfile\nfact_caching_connection = cache\n");
    project
}

#[test]
fn facts_are_written_in_ansible_s_format() {
    let project = project();
    project.tasks("- set_fact: {size: [1, a], cacheable: true}").run().succeeds();
    assert_eq!(project.shell("cat cache/s1_here"), r#"{"__payload__": "{\"size\": [1, \"a\"]}"}"#);
}

#[test]
fn ansible_s_tagged_values_are_read_but_never_rendered() {
    let project = project();
    let payload = serde_json::json!({
        "plain": [1],
        "day": {"iso8601": "2020-01-02", "__ansible_type": "AnsibleSerializableDate"},
        "text": {
            "value": "{{ 6 * 7 }}",
            "tags": [{"__ansible_type": "TrustedAsTemplate"}],
            "__ansible_type": "_AnsibleTaggedStr",
        },
    });
    project.write("cache/s1_here", serde_json::json!({"__payload__": payload.to_string()}).to_string());
    project.tasks("- debug: {msg: '{{ plain }} {{ day.year }} {{ text }}'}").run().says("[1] 2020 {{ 6 * 7 }}");
}

#[test]
fn a_damaged_file_is_left_out_with_a_warning() {
    let project = project();
    project.write("cache/s1_here", "{\"__pay");
    project.ping().run().succeeds().says("cannot be read");
}

#[test]
fn gathered_facts_have_the_mark_by_which_ansible_skips_gathering() {
    let project = project();
    let tasks = "- gather_facts: {gather_subset: ['!all', '!min']}\n- assert: {that: '\"_ansible_facts_gathered\" not in ansible_facts'}";
    project.tasks(tasks).run().succeeds();
    assert!(project.shell("cat cache/s1_here").contains(r#"\"_ansible_facts_gathered\": true"#));
}

#[test]
fn a_cache_without_that_mark_still_spares_the_gathering() {
    let project = project();
    project.write("cache/s1_here", r#"{"__payload__": "{\"module_setup\": true, \"ansible_hostname\": \"cached\"}"}"#);
    project.write("site.yml", "- {hosts: all, tasks: [assert: {that: ansible_hostname == 'cached'}]}");
    project.errand(&["playbook", "site.yml"]).env("ANSIBLE_GATHERING", "smart").run().succeeds();
}
