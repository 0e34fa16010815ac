//! Short names from the time before collections, for a controller without ansible-core to ask.

use super::{Catalog, PluginType};

/// A name that ends in `*` is a prefix.
#[rustfmt::skip]
const MODULES: &[(&str, &str)] = &[
    ("ansible.posix", "at patch"),
    ("community.general", "\
        apache2_module apache2_mod_proxy apt_rpm bundler composer consul* cpanm cronvar crypttab dconf django_manage \
        easy_install flatpak* gem git_config github_* gitlab_* haproxy homebrew* interfaces_file ipa_* java_cert \
        java_keystore jenkins_* kernel_blacklist keycloak_* ldap_* listen_ports_facts lxc_container lxd_* mail make \
        maven_artifact monit nagios nmcli npm nsupdate open_iscsi openbsd_pkg opkg osx_defaults pamd parted pear \
        pids pip_package_info pkgin pkgng portage portinstall puppet read_csv redhat_subscription redis rhsm_* runit \
        selinux_permissive selogin slack slackpkg snap supervisorctl svc svr4pkg swupd terraform xbps xml yarn zfs*"),
    ("community.crypto", "acme_* get_certificate luks_device openssh_cert openssl_*"),
    ("community.postgresql", "postgresql_*"),
    ("ansible.mysql", "mysql_*"),
    ("community.docker", "docker_*"),
    ("containers.podman", "podman_*"),
    ("community.mongodb", "mongodb_*"),
    ("community.rabbitmq", "rabbitmq_*"),
    ("community.libvirt", "virt virt_net virt_pool"),
    ("community.grafana", "grafana_*"),
    ("community.zabbix", "zabbix_*"),
    ("community.vmware", "vmware_*"),
    ("kubernetes.core", "k8s k8s_*"),
    ("amazon.aws", "aws_* cloudformation* ec2_* iam_* rds_* route53* s3_*"),
    ("azure.azcollection", "azure_rm_*"),
    ("google.cloud", "gcp_*"),
    ("openstack.cloud", "os_*"),
    ("oracle.oci", "oci_*"),
    ("ansible.windows", "win_*"),
];

const LOOKUPS: &[(&str, &str)] = &[
    ("community.general", "consul_kv dig dnstxt etcd keyring lastpass onepassword passwordstore redis shelvefile"),
    ("community.hashi_vault", "hashi_vault"),
    ("amazon.aws", "aws_*"),
];

const CALLBACKS: &[(&str, &str)] = &[("ansible.posix", "debug profile_roles"), ("community.general", "dense unixy")];

const GROUPS: &[(&str, &[&str])] = &[
    ("acme", &["community.crypto"]),
    ("aws", &["amazon.aws", "community.aws"]),
    ("azure", &["azure.azcollection"]),
    ("docker", &["community.docker"]),
    ("gcp", &["google.cloud"]),
    ("k8s", &["kubernetes.core", "community.okd"]),
    ("os", &["openstack.cloud"]),
    ("ovirt", &["ovirt.ovirt"]),
    ("vmware", &["community.vmware"]),
];

/// The collection that a plugin has moved to.
pub(super) fn home_of(catalog: &Catalog, kind: PluginType, name: &str) -> Option<&'static str> {
    let table = match kind {
        PluginType::Module => MODULES,
        PluginType::Lookup => LOOKUPS,
        PluginType::Callback => CALLBACKS,
        _ => return None,
    };
    let matches = |pattern: &str| pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix));
    let installed = table.iter().find(|(home, _)| catalog.file(kind, &format!("{home}.{name}")).is_some());
    installed.or_else(|| table.iter().find(|(_, names)| names.split(' ').any(matches))).map(|(home, _)| *home)
}

/// The full names of the groups that a short one stands for.
pub(super) fn groups(name: &str) -> Option<Vec<String>> {
    let name = name.trim_start_matches("ansible.builtin.");
    let (_, homes) = GROUPS.iter().find(|(short, _)| *short == name)?;
    Some(homes.iter().map(|home| format!("{home}.{name}")).collect())
}
