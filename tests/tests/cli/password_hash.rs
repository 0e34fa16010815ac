//! Passwords that YAML does not read as text.

#[test]
fn a_number_or_a_date_is_hashed_as_its_text_and_nothing_is_refused() {
    let project = crate::project();
    let hash = |passwords: &str| {
        let filter = "password_hash('sha512', 'abcdefghabcdefgh', rounds=5000)";
        project.tasks(&format!("- debug: {{msg: \"{{{{ item | {filter} }}}}\"}}\n  loop: {passwords}")).run()
    };
    // The starts of the hashes that ansible-core gives.
    let report = hash("[48291377, 1.5, true, 2020-01-01]").succeeds();
    report.says("$VFEksNjy/Gv9gK3T").says("$98sB9H8CJf9BjLJF").says("$cteB/wCzqVDi8y1E").says("$qETlIDu8WS1hob.O");
    hash("[null, [a]]").fails().says("must be a string").never_says("$6$");
}
