//! Modules that read files in place of asking a program. Each test puts the host in a state where the two could disagree.

use errand_tests::hosts::Debian;
use errand_tests::require;

/// These programs fail from now on, for the tasks that it gives.
fn without(host: &Debian, programs: &str, tasks: &str) -> String {
    host.run(&format!(
        "rm -rf /opt/fail; mkdir /opt/fail; for name in {programs}; do ln -s /bin/false /opt/fail/$name; done"
    ));
    format!("- environment: {{PATH: '/opt/fail:/usr/sbin:/usr/bin'}}\n  block:\n    {}", tasks.replace('\n', "\n    "))
}

/// Ansible runs `theirs` and errand `ours`, and each must give `expression` the same value.
#[track_caller]
fn agree(host: &Debian, [theirs, ours]: [&str; 2], expression: &str) -> String {
    let save = format!("\n- copy: {{content: '{{{{ {expression} | to_nice_json }}}}', dest: /run/seen}}");
    host.ansible(&format!("{theirs}{save}")).succeeds();
    let expected = host.read("/run/seen");
    host.errand(&format!("{ours}{save}")).succeeds().never_says("WARNING");
    assert_eq!(host.read("/run/seen"), expected);
    expected
}

/// Two sources with an origin each, of which the second has more. A foreign architecture, a held and a broken package.
const STOCK: &str = r#"dpkg --add-architecture i386; cd /srv; rm /etc/apt/sources.list
    /run/make-debs old 'teapot 1' 'teacup 1' 'teamug 1' 'tealib 1 Architecture: i386;Multi-Arch: same' 'teatin 1'
    /run/make-debs new_one 'teapot 1' 'teacup 2' 'tealeaf 1 Provides: leaves' 'teamug 0.5'
    for name in old new_one; do
        printf 'Origin: %s\nDate: Sat, 01 Jan 2000 00:00:00 UTC\nSHA256:\n %.64s %s Packages\n' $name \
            "$(sha256sum <$name/Packages)" $(stat -c %s $name/Packages) >$name/Release
    done
    echo 'deb [trusted=yes] file:/srv/old ./' >/etc/apt/sources.list.d/a.list
    printf 'Types: deb\nURIs: copy:/srv/new_one\nSuites: ./\nTrusted: yes\n' >/etc/apt/sources.list.d/b.sources
    echo 'Acquire::GzipIndexes true;' >/etc/apt/apt.conf.d/packed
    apt-get -qq update; apt-get -qq install teapot teacup=1 teamug tealeaf tealib:i386 teatin; apt-mark hold teapot
    sed -i '/^Package: teatin$/,/^Status/s/installed$/half-configured/' /var/lib/dpkg/status
    ls /var/lib/apt/lists/*new*Packages.lz4"#;

#[test]
fn apts_lists_say_what_apt_would() {
    require!("docker", "debootstrap");
    let host = Debian::tools();
    host.write_script("/run/make-debs", include_str!("make-debs.sh"));
    host.run(STOCK);
    let latest = |names: &str| format!("- apt: {{name: [{names}], state: latest, allow_downgrade: true}}");
    let facts = "- package_facts: {manager: apt}";
    let unaided = format!("{}\n{facts}", latest("teapot, teamug, tealeaf, 'tealib:i386'"));
    let unaided = without(&host, "apt-cache apt-get dpkg", &unaided);
    let seen = agree(&host, [facts, &unaided], "ansible_facts.packages");
    assert!(seen.contains("\"origin\": \"old\"") && seen.contains("\"origin\": \"new_one\""));

    host.converges(&latest("teacup, teatin, leaves"));
    host.write("/etc/apt/preferences.d/back", "Package: teamug\nPin: version 0.5\nPin-Priority: 1001\n");
    host.converges(&latest("teamug"));
    assert_eq!(host.run("dpkg-query -W -f '${Version} ' teacup teamug"), "2 0.5");
    // Its list stays until the next update.
    host.run("rm /etc/apt/sources.list.d/a.list");
    assert!(!agree(&host, [facts; 2], "ansible_facts.packages").contains("\"origin\": \"old\""));

    host.run("dpkg -s teacup | sed 's/^Status.*/Status: deinstall ok half-installed/' >/var/lib/dpkg/updates/0000");
    host.errand("- apt: {name: tealeaf}").succeeds();
    host.errand("- apt: {name: teacup}").fails().says("dpkg was interrupted");
}

#[test]
fn debconfs_files_say_what_debconf_would() {
    require!("docker", "debootstrap");
    let host = Debian::tools();
    host.run(
        "printf 'tea tea/%s\\n' 'kind select a: b' 'none string ' 'secret password hush' | debconf-set-selections
        echo 'other tea/shared boolean true' | debconf-set-selections -u; echo 'tea tea/shared boolean true' | debconf-set-selections -u",
    );
    let read = "- {debconf: {name: '{{ item }}'}, loop: [tea, other, locales, tzdata, ufw, absent], register: it}";
    let answers = r#"it.results | map(attribute="current")"#;
    assert!(agree(&host, [read, &without(&host, "debconf-show", read)], answers).contains("a: b"));
    host.run(
        "cp /var/cache/debconf/config.dat /srv; sed -i 's,/var/cache/debconf/config,/srv/config,' /etc/debconf.conf
        echo 'tea tea/kind select moved' | debconf-set-selections",
    );
    assert!(agree(&host, [read; 2], answers).contains("moved"));
}

#[test]
fn a_unit_is_enabled_as_its_files_say_whatever_the_manager_remembers() {
    require!("docker", "debootstrap");
    for host in [Debian::base(), Debian::sid()] {
        host.write(
            "/lib/systemd/system/kiln.service",
            "[Service]\nExecStart=/bin/sleep 1000\n[Install]\nWantedBy=multi-user.target\n",
        );
        host.run("systemctl enable --now kiln 2>&1");
        let enable = "- systemd: {name: kiln, enabled: true, masked: false, state: started}\n  environment: {PATH: '/usr/local/bin:/usr/bin'}";
        host.write_script("/usr/local/bin/systemctl", "echo $1 >>/run/asked; exec /usr/bin/systemctl \"$@\"");
        host.errand(enable).succeeds().counts("web", "changed=0");
        assert_eq!(host.read("/run/asked"), "show\n");
        for behind_its_back in [
            "rm /etc/systemd/system/multi-user.target.wants/kiln.service",
            "ln -s /dev/null /etc/systemd/system/kiln.service",
        ] {
            host.run(&format!("systemctl daemon-reload; systemctl show kiln >/dev/null; {behind_its_back}"));
            host.errand(enable).succeeds().counts("web", "changed=1");
            assert_eq!(host.run("systemctl is-enabled kiln"), "enabled");
        }
    }
}

#[test]
fn settings_that_are_in_effect_start_no_program() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    let tasks =
        "- hostname: {name: kiln}\n- timezone: {name: Asia/Tokyo}\n- sysctl: {name: net.core.somaxconn, value: 70}";
    host.converges(tasks);
    host.errand(&without(&host, "hostnamectl timedatectl sysctl", tasks)).succeeds().counts("web", "changed=0");
    host.run(
        "echo other >/etc/hostname; ln -sf /usr/share/zoneinfo/Etc/UTC /etc/localtime; sysctl net.core.somaxconn=71
        systemctl stop systemd-hostnamed systemd-timedated",
    );
    host.converges(tasks).counts("web", "changed=3");
}

#[test]
fn a_shell_gathers_the_same_facts_as_the_runner() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    let names =
        "['devices', 'device_links', 'bios_vendor', 'form_factor', 'kernel', 'kernel_version', 'machine', 'nodename']";
    let play = format!(
        "- setup:\n- copy: {{content: \"{{{{ {names} | map('extract', ansible_facts) | to_json }}}}\", dest: /run/seen}}"
    );
    host.errand(&play).succeeds();
    host.controller.tasks(&play).mode("shell").run().succeeds().counts("web", "ok=2 changed=0");
}
