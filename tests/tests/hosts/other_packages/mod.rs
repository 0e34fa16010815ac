//! dnf, rpm, zypper and pacman, with repositories that the tests build.

use errand_tests::hosts::Debian;
use errand_tests::require;

fn host_with(repository: &str) -> Debian {
    let host = Debian::tools();
    host.run(repository);
    host
}

/// Each package puts its version in a file of its name.
fn installed(host: &Debian) -> String {
    host.run("cd /opt; grep -s . /dev/null * | xargs")
}

#[test]
fn dnf_installs_upgrades_and_removes() {
    require!("docker");
    let host = host_with(include_str!("rpms.sh"));
    let install = "- dnf: {name: 'tea, kettle-1.0, @kitchen', install_weak_deps: false, use_backend: dnf4}";
    host.converges(install);
    assert_eq!(installed(&host), "kettle:1.0 mug:2.0 tea:1.0 water:1.0");
    host.ansible(install).succeeds().counts("web", "changed=0");

    let settled = "\
- yum: {name: [liquid, /opt/tea, 'kettle >= 1.0', 'kett*', kettle.noarch, mug-1.0], best: true}
- dnf: {name: [milk, tea], state: latest, update_only: true, enablerepo: elsewhere}
- dnf: {name: [nothing, broken], skip_broken: true}
- dnf: {name: [milk, coffee], state: absent}
- {dnf: {list: updates}, register: found, failed_when: \"found.results | map(attribute='envra') != ['0:kettle-2.0-1.noarch']\"}";
    host.errand(settled).succeeds().counts("web", "changed=0");

    let refused = "\
- dnf: '{{ item }}'
  ignore_errors: true
  loop:
    - {name: [milk, nothing]}
    - {name: broken}
    - {name: [milk, '@nothing']}
    - {name: milk, exclude: 'm*'}
    - {name: [milk, --nogpgcheck]}
    - {name: /srv/loose/spoon-1.0.rpm}";
    let report = host.errand(refused).succeeds().says_times(6, "failed: [web]").says("No package nothing available.");
    report.says("nothing provides unobtainium").says("No group nothing available.").says("Failed to validate GPG");
    assert_eq!(installed(&host), "kettle:1.0 mug:2.0 tea:1.0 water:1.0");

    host.converges(
        "\
- dnf: {name: '*', state: latest, security: true}
  register: upgrade
  failed_when: \"upgrade.results != ['Installed: kettle-2.0-1.noarch', 'Removed: kettle-1.0-1.noarch'] and upgrade.changed\"
- dnf: {name: [mug-1.0, 'file:///srv/loose/spoon-2.0.rpm'], allow_downgrade: true, disable_gpg_check: true}
- package: {name: tea, state: absent, autoremove: true, use: dnf}",
    );
    assert_eq!(installed(&host), "kettle:2.0 mug:1.0 spoon:2.0");
}

/// With dnf 4 and dnf5.
fn sid_host() -> Debian {
    let host = Debian::sid();
    // This plugin would offer every package that was ever installed again, from a repository that checks nothing.
    host.run("rm -f /etc/dnf/libdnf5-plugins/local.conf");
    host.run(include_str!("rpms.sh"));
    host
}

#[test]
fn both_dnfs_check_signatures_and_filter_installs() {
    require!("docker");
    let host = sid_host();
    for module in ["dnf", "dnf5"] {
        host.run("sed -i /gpgcheck/d /etc/yum.repos.d/shop.repo /etc/dnf/dnf.conf");
        host.errand(&format!("- {module}: {{name: milk}}")).fails().says("Failed to validate GPG");
        host.run("echo gpgcheck=0 >>/etc/yum.repos.d/shop.repo");
        let filtered = host.errand(&format!("- {module}: {{name: milk, security: true}}"));
        _ = if module == "dnf" { filtered.fails() } else { filtered.succeeds().says("milk is not installed") };
        assert_eq!(installed(&host), "");
        host.converges(&format!("- {module}: {{name: [kettle, '@Kitchen Things'], security: true}}"));
        assert_eq!(installed(&host), "kettle:2.0 mug:2.0");
        host.converges(&format!("- {module}: {{name: [kettle, '@Kitchen Things'], state: absent}}"));
        assert_eq!(installed(&host), "");
    }
}

#[test]
fn a_host_without_keys_fails_only_for_a_package_that_needs_one() {
    require!("docker");
    let host = sid_host();
    host.run(
        "sed -i /gpgcheck/d /etc/yum.repos.d/shop.repo /etc/dnf/dnf.conf; rpm -i /srv/rpms/mug-2.0.rpm
        printf 'username=bob\\npassword=hush1\\nproxy_password=hush2\\n' >>/etc/yum.repos.d/shop.repo
        createrepo_c --quiet /srv/loose
        printf '[loose]\\nbaseurl=file:///srv/loose\\ngpgcheck=0\\n' >/etc/yum.repos.d/loose.repo",
    );
    for (module, more) in [("dnf", "use_backend: dnf4"), ("dnf5", "")] {
        let task = |arguments: &str| format!("- {module}: {{{arguments}, {more}}}\n");
        let settled = ["name: mug", "name: mug, state: latest", "name: '*', state: latest"].map(task).concat();
        host.errand(&settled).succeeds().counts("web", "changed=0");
        let refused = host.errand(&task("name: milk")).fails().says("Failed to validate GPG").says("is not signed");
        refused.never_says("hush").never_says("bob");
        host.errand(&task("name: spoon")).succeeds();
        assert_eq!(installed(&host), "mug:2.0 spoon:2.0");
        host.run("rpm -e spoon");
    }
}

#[test]
fn a_repository_that_is_down_keeps_its_credentials() {
    require!("docker");
    for (host, module) in [(sid_host(), "dnf"), (sid_host(), "dnf5"), (host_with(include_str!("rpms.sh")), "zypper")] {
        host.run(
            "printf '[down]\\nbaseurl=http://bob:hush1@127.0.0.1:1/x?hush2\\ngpgcheck=0\\nskip_if_unavailable=0\\n' |
            tee /etc/yum.repos.d/down.repo >/etc/zypp/repos.d/down.repo",
        );
        let tasks = format!("- {{{module}: {{name: milk}}, register: it, ignore_errors: true}}\n- debug: {{var: it}}");
        let complaint = if module == "dnf" { "metadata for repo 'down'" } else { "127.0.0.1:1/x" };
        host.errand(&tasks).succeeds().says(complaint).never_says("hush");
    }
}

#[test]
fn dnf5_removes_what_is_named_and_nothing_else() {
    require!("docker");
    let host = sid_host();
    host.converges("- dnf5: {name: [tea, kettle-1.0], install_weak_deps: false}");
    let needed = "- dnf5: {name: liquid, state: absent}";
    host.ansible(needed).fails().says("Depsolve Error occurred");
    host.errand(needed).fails().says("Depsolve Error occurred").says("tea-1.0-1.noarch");
    assert_eq!(installed(&host), "kettle:1.0 tea:1.0 water:1.0");
    host.converges("- dnf5: {name: liquid, state: absent, allowerasing: true}");
    assert_eq!(installed(&host), "kettle:1.0");
    host.errand("- dnf5: {name: /opt/kettle, state: latest}").succeeds().counts("web", "changed=1");
    assert_eq!(installed(&host), "kettle:2.0");
    host.converges("- dnf5: {name: 'kettle >= 2', state: absent}");
    assert_eq!(installed(&host), "");
}

#[test]
fn a_repository_and_its_key_let_dnf_install_a_signed_package() {
    require!("docker");
    let host = host_with(
        "export GNUPGHOME=/run/gnupg; mkdir -m 700 $GNUPGHOME
        for name in maker other; do gpg -q --batch --passphrase '' --quick-gen-key $name rsa2048; done
        gpg --armor --export >/srv/keys.asc; gpg --export other >/srv/other.gpg",
    );
    host.run(include_str!("rpms.sh"));
    let fingerprint = host.run(
        "export GNUPGHOME=/run/gnupg; rm /etc/yum.repos.d/*
        rpmsign --addsign --define '_gpg_name maker' --define '__gpg /usr/bin/gpg' /srv/loose/*.rpm >/dev/null
        createrepo_c --quiet /srv/loose; gpg --with-colons --list-keys maker | grep -m1 ^fpr | cut -d: -f10",
    );
    let repository =
        "- yum_repository: {name: loose, description: Loose, baseurl: 'file:///srv/loose', gpgcheck: true}";
    host.converges(repository);
    host.errand("- dnf: {name: spoon}").fails().says("GPG");
    host.errand(&format!("- rpm_key: {{key: /srv/other.gpg, fingerprint: '{fingerprint}'}}"))
        .fails()
        .says("does not match");

    let trust = format!("{repository}\n- rpm_key: {{key: 'file:///srv/keys.asc', fingerprint: '{fingerprint}'}}");
    host.converges(&trust);
    host.ansible(&trust.replace("file:///srv/keys", "/srv/keys")).succeeds().counts("web", "changed=0");
    host.errand("- dnf: {name: spoon}\n- rpm_key: {key: /srv/other.gpg}").succeeds().counts("web", "changed=1");
    assert_eq!(installed(&host), "spoon:2.0");
    host.converges(&format!("- rpm_key: {{key: '0x{}', state: absent}}", fingerprint[24..].to_lowercase()));
    assert_eq!(host.run("rpm -q gpg-pubkey --queryformat '%{SUMMARY}'"), "other public key");
}

#[test]
fn zypper_installs_upgrades_and_removes() {
    require!("docker");
    let host = host_with(include_str!("rpms.sh"));
    let install = "- community.general.zypper: {name: [tea, kettle=1.0, mug=1.0], update_cache: true}";
    host.converges(install);
    assert_eq!(installed(&host), "kettle:1.0 mug:1.0 tea:1.0 water:1.0");
    host.ansible(install).succeeds().counts("web", "changed=0");
    host.errand("- zypper: {name: [kettle, liquid]}").succeeds().counts("web", "changed=0");
    let preview = host.controller.tasks("- zypper: {name: [kettle, -mug], state: latest}").args(&["-CD"]).run();
    preview.says("removed: mug\nupgraded: kettle (1.0-1 => 2.0-1)\n");
    host.errand("- zypper: {name: [milk, nothing]}").fails().says("No provider of '+nothing' found.");
    host.errand("- zypper: {name: 'kett*', state: absent}").fails().says("no packages by pattern");
    host.errand("- zypper: {name: [milk, --force]}").fails().says("looks like an option");
    host.converges(
        "\
- zypper: {name: [/srv/loose/spoon-1.0.rpm, ~mug], disable_gpg_check: true}
- zypper: {name: '*', state: latest}
- zypper: {name: [tea, nothing], state: absent, clean_deps: true}",
    );
    assert_eq!(installed(&host), "kettle:2.0 spoon:1.0");
}

#[test]
fn zypper_repositories_are_added_replaced_and_removed() {
    require!("docker");
    let host = host_with(
        r"rm -f /etc/zypp/repos.d/*; mkdir /srv/a /srv/b; createrepo_c -q /srv/a; createrepo_c -q /srv/b
        printf '[b]\nname=Tea & more\nbaseurl=file:/srv/b\nenabled=0\n' >/srv/b.repo
        printf '[c]\nbaseurl=http://127.0.0.1:9/$basearch\ngpgcheck=true\n' >/srv/c.repo",
    );
    let files = || host.run("cat /etc/zypp/repos.d/* | grep -v ^type=");
    let add = "\
- community.general.zypper_repository: {name: a, repo: 'file:/srv/a', priority: 5, disable_gpg_check: true, runrefresh: true}
- community.general.zypper_repository: {repo: /srv/b.repo, autorefresh: false}";
    host.ansible(add).succeeds().counts("web", "changed=2");
    let expected = files();
    host.errand(add).succeeds().counts("web", "changed=0");
    host.run("rm /etc/zypp/repos.d/*");
    host.errand(add).succeeds().counts("web", "changed=2");
    assert_eq!(files(), expected);

    host.errand("- zypper_repository: {name: a, repo: 'nope://x'}").fails().says("Zypper failed with rc 3");
    host.errand("- zypper_repository: {name: a, repo: 'file:/srv/b'}").fails().says("More than one repo matched");
    assert_eq!(files(), expected);

    let others = "\
- zypper_repository: {repo: /srv/c.repo}
- zypper_repository: {name: a, repo: 'file:///srv/b', overwrite_multiple: true}";
    host.errand(others).succeeds().counts("web", "changed=2");
    host.errand(others).succeeds().counts("web", "changed=0");
    host.errand("- zypper_repository: {repo: 'file:///srv/b/', state: absent}").succeeds().counts("web", "changed=1");
    assert_eq!(files(), "[c]\nenabled=1\nautorefresh=1\nbaseurl=http://127.0.0.1:9/$basearch\ngpgcheck=1");

    let secret = "- zypper_repository: {name: p, repo: 'http://u:hush@127.0.0.1:9/x', runrefresh: true}";
    let report = host.controller.tasks(secret).args(&["-v"]).run().fails().says("Repository 'p' is invalid");
    let result = report.output.lines().find(|line| line.starts_with("fatal:")).unwrap();
    assert!(!result.contains("hush"), "{result}");
}

#[test]
fn pacman_installs_upgrades_and_removes() {
    require!("docker");
    let host = host_with(include_str!("pacman.sh"));
    host.errand("- pacman: {update_cache: true}\n- pacman: {update_cache: true}").succeeds().counts("web", "changed=1");
    let install = "\
- community.general.pacman: {name: [shop/tea, /srv/loose/kettle-1.0-1-any.pkg.tar.gz]}
- community.general.pacman: {name: kitchen, reason: dependency}";
    host.converges(install);
    assert_eq!(installed(&host), "kettle:1.0-1 mug:1.0-1 plate:1.0-1 tea:1.0-1 water:1.0-1");
    host.ansible(install).succeeds().counts("web", "changed=0");
    host.errand("- pacman: {name: [kettle, liquid]}").succeeds().counts("web", "changed=0");
    let preview = host.controller.tasks("- pacman: {name: kettle, state: latest}").args(&["-CD"]).run();
    preview.says("-kettle-1.0-1-explicit\n+kettle-2.0-1-explicit\n");
    host.errand("- pacman: {name: nothing}").fails().says("Failed to list package nothing");
    host.errand("- pacman: {name: water, state: absent}").fails().says("could not satisfy dependencies");
    host.errand("- pacman: {name: [-dd, water], state: absent}").fails().says("looks like an option");
    host.converges(
        "\
- pacman: {upgrade: true}
- pacman: {name: mug, reason: explicit, reason_for: all}
- pacman: {name: [tea, plate, nothing], state: absent, extra_args: --recursive, remove_nosave: true}",
    );
    assert_eq!(installed(&host), "kettle:2.0-1 mug:1.0-1");
    assert_eq!(host.run("pacman --query --explicit --quiet | xargs"), "kettle mug");
}
