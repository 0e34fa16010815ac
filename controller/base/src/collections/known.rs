//! The public collections whose modules a play may name without having them installed.

/// Each namespace with its collections: those of the `ansible` package, past and present, and others in wide use.
#[rustfmt::skip]
const KNOWN: &[(&str, &str)] = &[
    ("amazon", "aws cloud"),
    ("ansible", "controller eda mysql netcommon platform posix utils windows"),
    ("arista", "eos"),
    ("awx", "awx"),
    ("azure", "azcollection"),
    ("check_point", "mgmt"),
    ("chocolatey", "chocolatey"),
    ("cisco", "aci asa dnac intersight ios iosxr ise meraki mso nxos ucs"),
    ("cloud", "common terraform"),
    ("cloudscale_ch", "cloud"),
    ("community", "\
        aws azure cassandra ciscosmb clickhouse crypto digitalocean dns docker elastic general google grafana \
        hashi_vault hrobot kubernetes library_inventory_filtering_v1 libvirt mongodb mysql network okd openwrt \
        postgresql proxmox proxysql rabbitmq routeros sap sap_libs sops vmware windows zabbix"),
    ("containers", "podman"),
    ("cyberark", "conjur pas"),
    ("dellemc", "enterprise_sonic openmanage powerflex unity"),
    ("digitalocean", "cloud"),
    ("f5networks", "f5_modules"),
    ("fedora", "linux_system_roles"),
    ("fortinet", "fortimanager fortios"),
    ("freeipa", "ansible_freeipa"),
    ("gluster", "gluster"),
    ("google", "cloud"),
    ("grafana", "grafana"),
    ("hetzner", "hcloud"),
    ("hitachivantara", "vspone_block vspone_object"),
    ("ibm", "qradar storage_virtualize"),
    ("ieisystem", "inmanage"),
    ("infinidat", "infinibox"),
    ("infoblox", "nios_modules"),
    ("inspur", "ispim"),
    ("junipernetworks", "junos"),
    ("kaytus", "ksmanage"),
    ("kubernetes", "core"),
    ("kubevirt", "core"),
    ("linode", "cloud"),
    ("lowlydba", "sqlserver"),
    ("microsoft", "ad iis"),
    ("netapp", "cloudmanager ontap storagegrid"),
    ("netapp_eseries", "santricity"),
    ("netbox", "netbox"),
    ("ngine_io", "cloudstack"),
    ("openstack", "cloud"),
    ("openvswitch", "openvswitch"),
    ("oracle", "oci"),
    ("ovirt", "ovirt"),
    ("purestorage", "flasharray flashblade"),
    ("ravendb", "ravendb"),
    ("redhat", "insights openshift rhel_system_roles satellite"),
    ("sensu", "sensu_go"),
    ("splunk", "es"),
    ("telekom_mms", "icinga_director"),
    ("theforeman", "foreman"),
    ("vmware", "vmware vmware_rest"),
    ("vultr", "cloud"),
    ("vyos", "vyos"),
    ("wti", "remote"),
];

pub fn known_names() -> impl Iterator<Item = String> {
    KNOWN.iter().flat_map(|(namespace, names)| names.split(' ').map(move |name| format!("{namespace}.{name}")))
}

pub fn is_known(collection: &str) -> bool {
    known_names().any(|known| known == collection)
}
