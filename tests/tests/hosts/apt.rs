//! The modules for Debian's and Python's packages, against the real tools.

use errand_tests::hosts::Debian;
use errand_tests::{require, workspace_root};

const FINGERPRINT: &str = "A71C6E3199C1998488A2F011F21FD039DAAC29B6";

/// Puts a key at /srv/key.asc, and packages in /srv/debs and /srv/files. apt knows of none of them yet.
fn stock(host: &Debian) {
    let key = workspace_root().join("module-runner/modules/src/shared/debian/samples/lasting.asc");
    host.write("/srv/key.asc", std::fs::read(key).unwrap());
    host.write_script("/run/make-debs", include_str!("make-debs.sh"));
    host.run(
        "/run/make-debs /srv/debs 'tealeaf 1' 'teapot 1 Depends: tealeaf' 'teapot 2' 'teacup 1' 'teabag 1' 'teamug 1'
        /run/make-debs /srv/files 'teatray 1 Depends: teacup' 'teaurn 1 Depends: teabag'
        rm /etc/apt/sources.list",
    );
}

const SOURCES: &str = "\
- apt_key: {file: /srv/key.asc}
- apt_key: {file: /srv/key.asc, keyring: /etc/apt/trusted.gpg.d/tea.gpg}
- deb822_repository: {name: Tea shop, uris: 'file:/srv/none', suites: ./, enabled: false, signed_by: 'file:///srv/key.asc'}
- deb822_repository: {name: inline, uris: 'file:/srv/none', suites: ./, enabled: false, signed_by: '{{ key }}'}
  vars: {key: \"-----BEGIN PGP PUBLIC KEY BLOCK-----\\n\\nabc\\n-----END PGP PUBLIC KEY BLOCK-----\\n\"}
- apt_repository: {repo: 'deb [trusted=yes] file:/srv/debs ./'}
- debconf: {name: teapot, question: teapot/secret, vtype: password, value: 'a b'}
";

const PACKAGES: &str = "\
- package: {name: teapot=1}
- apt: {deb: /srv/files/teatray_1_all.deb}
";

#[test]
fn a_host_without_python_or_gpg_converges() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    stock(&host);
    host.converges(SOURCES).counts("web", "changed=6");
    host.converges(PACKAGES).counts("web", "changed=2");
    assert_eq!(host.run("apt-mark showauto 'tea*'"), "teacup\ntealeaf");
    host.converges("- apt: {upgrade: safe, policy_rc_d: 101}\n- dpkg_selections: {name: teacup, selection: hold}");
    assert_eq!(host.run("cat /run/teapot.policy; apt-mark showhold; find /usr/sbin -name 'policy-rc*'"), "101\nteacup");
    host.errand("- apt: {autoremove: true, autoclean: true}").succeeds().says("autoremove has no effect");
    host.converges("- apt: {autoremove: true, purge: true}");
    host.run("dpkg -i /srv/files/teaurn_1_all.deb 2>/dev/null || true");
    host.converges("- apt: {state: fixed}");
    assert_eq!(
        host.run("dpkg-query -W -f '${Package} ${Version} ${db:Status-Abbrev}|' 'tea*' | tr -d ' '"),
        "teabag1ii|teacup1hi|teapot2ii|teatray1ii|teaurn1ii|"
    );

    nothing_runs_where_dpkg_settles_it(&host);
    a_name_is_only_ever_a_name(&host);
    a_lock_is_waited_for(&host);

    host.converges(&format!(
        "- apt: {{name: teapot, state: absent}}
- apt_key: {{id: {FINGERPRINT}, state: absent}}
- deb822_repository: {{name: Tea shop, state: absent}}
- apt_repository: {{repo: 'deb [trusted=yes] file:/srv/debs ./', state: absent}}"
    ))
    .counts("web", "changed=4");
    assert_eq!(host.run("find /etc/apt -iname '*tea*' -o -name '*.list' -o -name trusted.gpg"), "");

    // apt-get itself exits with 0 when a server refuses the connection.
    let unreachable = "- apt_repository: {repo: 'deb http://127.0.0.1:9/ a b', update_cache_retries: 1}";
    host.write("/etc/apt/apt.conf.d/99-once", "Acquire::Retries 0;\n");
    host.errand(unreachable).fails().says("Failed to update apt cache");
    assert_eq!(host.run("ls /etc/apt/sources.list.d"), "inline.sources");
}

fn nothing_runs_where_dpkg_settles_it(host: &Debian) {
    let tasks = "\
- environment: {PATH: /nowhere}
  block:
    - apt: {name: [teapot>=1, teatray=1, 'bash:native'], cache_valid_time: 3600}
    - apt: {name: teamug, state: absent}";
    host.errand(tasks).succeeds().counts("web", "changed=0");
}

fn a_name_is_only_ever_a_name(host: &Debian) {
    let before = host.read("/var/lib/dpkg/status");
    let tasks = "\
- apt: {name: '{{ item }}'}
  loop: ['--reinstall', 'teapot-', 'teamug teabag', \"teamug'; touch /run/injected; '\", '~ntea', '^teamu.$', '/srv/debs/teamug_1_all.deb']
  ignore_errors: true
- dpkg_selections: {name: \"teacup install\\nteapot\", selection: hold}";
    host.errand(tasks).fails().says_times(7, "failed: [web]").says("Failed to find package");
    assert_eq!(host.read("/var/lib/dpkg/status"), before);
    assert!(!host.path("/run/injected").exists());
}

fn a_lock_is_waited_for(host: &Debian) {
    // apt holds its locks while it runs a hook.
    host.run(
        "apt-get -o DPkg::Pre-Invoke::='touch /run/locked; until [ -e /run/release ]; do sleep 0.1; done' \
         -y install --reinstall teapot >/dev/null 2>&1 &",
    );
    host.await_file("/run/locked");
    host.errand("- apt: {name: teamug, lock_timeout: 0, policy_rc_d: 101}").fails().says("Failed to lock apt");
    assert!(!host.path("/usr/sbin/policy-rc.d").exists());
    host.run("(sleep 1; touch /run/release) >/dev/null 2>&1 &");
    host.errand("- apt: {deb: /srv/debs/teamug_1_all.deb}").succeeds().counts("web", "changed=1");
}

const WHEELS: &str = r#"mkdir /srv/wheels; python3 - <<'END'
import zipfile
for name, version in ('Tea_leaf', '1.0'), ('Tea_leaf', '2.0'), ('teacup', '1.0'):
    with zipfile.ZipFile(f'/srv/wheels/{name}-{version}-py3-none-any.whl', 'w') as wheel:
        info = f'{name}-{version}.dist-info/'
        wheel.writestr(info + 'METADATA', f'Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n')
        wheel.writestr(info + 'WHEEL', 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n')
        wheel.writestr(info + 'RECORD', '')
END
printf '[global]\nno-index = true\nfind-links = /srv/wheels\n' >/etc/pip.conf; echo teacup >/srv/requirements.txt"#;

/// One installed package each for rpm and pacman.
const OTHER_MANAGERS: &str = r"cd /run
printf 'Name: teapot\nEpoch: 2\nVersion: 1.5\nRelease: 3\nSummary: x\nLicense: MIT\nBuildArch: noarch\n%%description\n%%files\n' >tea.spec
rpmbuild --quiet -bb --define '_topdir /run/rpm' tea.spec; rpm -i --force-debian --nodeps rpm/RPMS/*/*.rpm
printf 'pkgname = teacup\npkgver = 1:2-3\narch = any\nprovides = cup=2\nprovides = vessel\n' >.PKGINFO
tar -cf tea.pkg.tar .PKGINFO; mkdir -p /var/lib/pacman; pacman -U --noconfirm tea.pkg.tar";

const PIP: &str = "- pip: {name: tea-leaf, version: '1.0', break_system_packages: true}\n";

#[test]
fn a_host_that_one_tool_converged_is_converged_for_the_other() {
    require!("docker", "debootstrap");
    let host = Debian::tools();
    stock(&host);
    host.run(WHEELS);
    host.run(OTHER_MANAGERS);
    let facts = "- package_facts: {strategy: all}\n- copy: {content: '{{ ansible_facts.packages | to_json(sort_keys=true) }}', dest: /run/facts}";
    let tasks = format!("{SOURCES}{PACKAGES}{PIP}{facts}");
    let files = || {
        host.run("cd /etc/apt; grep -r '' sources.list.d keyrings | sort; stat -c '%n %a' sources.list.d/* keyrings/*")
    };

    let (recap, written) = (host.ansible(&tasks).succeeds().recap("web"), files());
    host.errand(&tasks).succeeds().counts("web", "changed=0");
    host.run(
        "dpkg --purge teatray teacup teapot tealeaf; echo PURGE | debconf-communicate teapot
        rm -r /etc/apt/sources.list.d/* /etc/apt/keyrings /etc/apt/trusted.gpg /etc/apt/trusted.gpg.d/tea.gpg /run/facts
        rm -r /usr/local/lib/python3*/dist-packages/*",
    );
    assert_eq!((host.errand(&tasks).succeeds().recap("web"), files()), (recap, written));
    host.ansible(&tasks).succeeds().counts("web", "changed=0");
    let facts = host.read("/run/facts");
    assert!(["apt", "pacman", "rpm"].iter().all(|name| facts.contains(&format!("\"source\": \"{name}\""))));
}

#[test]
fn pip_converges_in_a_virtual_environment() {
    require!("docker", "debootstrap");
    let host = Debian::tools();
    host.run(WHEELS);
    let pip = |options: &str| {
        format!("- pip: {{virtualenv: env, chdir: /srv, virtualenv_command: python3 -m venv, {options}}}\n")
    };
    let installed = || host.run("cd /srv/env/lib/*/site-packages; stat -c '%n %a' [Tt]ea*");

    host.converges(&pip("name: 'tea.leaf>0.5,<2', umask: '0027'"));
    assert_eq!(installed(), "Tea_leaf-1.0.dist-info 750");
    // Even a quiet pip's changes are seen.
    let tasks = pip("name: tea-leaf, state: latest, extra_args: -q") + &pip("requirements: requirements.txt");
    host.errand(&tasks).succeeds().counts("web", "changed=2");
    host.errand(&tasks).succeeds().counts("web", "changed=0");
    host.converges(&pip("name: teacup, state: absent"));
    assert_eq!(installed(), "Tea_leaf-2.0.dist-info 700");
    host.errand(&pip("name: --upgrade")).fails().says("is an option, not a package");
}
