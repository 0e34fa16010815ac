//! An instance's attributes, and their names in a task and in the API.
//!
//! They are declared as data, without `params!`, since they stay JSON from the task to the request.

use pycompat::json::to_str;
use sdk::params::{Kind, Opt, Params, Spec};
use sdk::prelude::*;

/// Maps whose keys are the user's own.
const FREE_FORM: [&str; 8] = [
    "config_map",
    "defined_tags",
    "defined_tags_filter",
    "extended_metadata",
    "freeform_tags",
    "metadata",
    "security_attributes",
    "system_tags",
];

/// Words that the API writes in its own way, each after its regular form.
const IRREGULAR: [(&str, &str); 3] = [("InGbs", "InGBs"), ("PerGb", "PerGB"), ("AiEnterprise", "AIEnterprise")];

pub const PRESERVES_BOOT_VOLUME: &str = "is_preserve_boot_volume_enabled";

/// The attributes of which an update takes only some parts, and those parts.
pub const PARTLY_CHANGEABLE: [(&str, &[&str]); 2] = [
    ("platform_config", &["type", "is_symmetric_multi_threading_enabled"]),
    (
        "source_details",
        &["source_type", "image_id", "boot_volume_id", "boot_volume_size_in_gbs", "kms_key_id", PRESERVES_BOOT_VOLUME],
    ),
];

macro_rules! spec {
    ($($name:ident $([$alias:literal])?: $kind:expr => $doc:literal $(refused $reason:literal)?,)+) => {
        &Spec {
            own_options: &[$(Opt {
                name: Opt::plain_name(stringify!($name)),
                aliases: &[$($alias)?],
                kind: $kind,
                optional: true,
                default: None,
                refusal: [$(Some($reason),)? None][0],
                doc: sdk::doc_text($doc),
            }),+],
            includes: &[],
            own_rules: &[],
        }
    };
}

const IPV6: &Spec = spec! {
    ipv6_id: Kind::Str => "The OCID of a reserved address.",
    ipv6_subnet_cidr: Kind::Str => "The prefix to take an address from.",
    ipv6_address: Kind::Str => "The address.",
};

const VNIC: &Spec = spec! {
    subnet_id: Kind::Str => "The subnet's OCID.",
    vlan_id: Kind::Str => "A VLAN's OCID, instead of a subnet's.",
    assign_public_ip: Kind::Bool => "Whether it gets a public address.",
    assign_ipv6_ip: Kind::Bool => "Whether it gets an IPv6 address.",
    assign_private_dns_record: Kind::Bool => "Whether it gets a private DNS record.",
    private_ip: Kind::Str => "Its private address.",
    private_ip_id: Kind::Str => "The OCID of a reserved private address, instead.",
    subnet_cidr: Kind::Str => "Which of the subnet's blocks the address comes from.",
    ipv6_address_ipv6_subnet_cidr_pair_details: Kind::List(&Kind::Nested(IPV6)) => "Its IPv6 addresses.",
    hostname_label: Kind::Str => "Its name in the subnet's DNS.",
    display_name["name"]: Kind::Str => "Its name.",
    nsg_ids: Kind::List(&Kind::Str) => "Its network security groups.",
    skip_source_dest_check: Kind::Bool => "Whether it may forward traffic.",
    freeform_tags: Kind::Dict => "Its tags.",
    defined_tags: Kind::Dict => "Its tags by namespace.",
    security_attributes: Kind::Dict => "Its security attributes by namespace.",
};

const IMAGE_FILTER: &Spec = spec! {
    compartment_id: Kind::Str => "The compartment with the images.",
    defined_tags_filter: Kind::Dict => "Tags that the image must have, by namespace.",
    operating_system: Kind::Str => "Its operating system.",
    operating_system_version: Kind::Str => "The version of that.",
};

const SOURCE: &Spec = spec! {
    source_type: Kind::Choice(&["image", "bootVolume"]) => "What it boots from.",
    image_id: Kind::Str => "The image's OCID.",
    boot_volume_id: Kind::Str => "The boot volume's OCID.",
    boot_volume_size_in_gbs: Kind::Int => "The size of a new boot volume.",
    boot_volume_vpus_per_gb: Kind::Int => "The performance of a new boot volume.",
    kms_key_id: Kind::Str => "The key that encrypts a new boot volume.",
    instance_source_image_filter_details: Kind::Nested(IMAGE_FILTER) => "Chooses the image, in place of `image_id`.",
    is_preserve_boot_volume_enabled: Kind::Bool => "Lets an update replace the boot volume, and says whether the old one stays.",
};

const SHAPE: &Spec = spec! {
    ocpus: Kind::Float => "The number of OCPUs.",
    vcpus: Kind::Int => "The number of virtual CPUs, instead.",
    memory_in_gbs: Kind::Float => "The memory.",
    baseline_ocpu_utilization: Kind::Str => "The baseline of a burstable instance.",
    nvmes: Kind::Int => "The number of NVMe drives.",
    local_volume_size_in_gbs: Kind::Int => "The size of its local volume.",
    resource_management: Kind::Str => "DYNAMIC or STATIC.",
};

const LAUNCH: &Spec = spec! {
    boot_volume_type: Kind::Str => "How the boot volume is attached.",
    remote_data_volume_type: Kind::Str => "How other volumes are attached.",
    firmware: Kind::Str => "BIOS or UEFI_64.",
    network_type: Kind::Str => "The kind of network card.",
    is_pv_encryption_in_transit_enabled: Kind::Bool => "Whether traffic to volumes is encrypted.",
    is_consistent_volume_naming_enabled: Kind::Bool => "Whether volumes keep their device names.",
};

const PLUGIN: &Spec = spec! {
    name: Kind::Str => "The plugin.",
    desired_state: Kind::Choice(&["ENABLED", "DISABLED"]) => "Whether it runs.",
};

const AGENT: &Spec = spec! {
    is_monitoring_disabled: Kind::Bool => "Whether the monitoring plugins are off.",
    is_management_disabled: Kind::Bool => "Whether the management plugins are off.",
    are_all_plugins_disabled: Kind::Bool => "Whether all plugins are off.",
    plugins_config: Kind::List(&Kind::Nested(PLUGIN)) => "Single plugins.",
};

const AVAILABILITY: &Spec = spec! {
    is_live_migration_preferred: Kind::Bool => "Whether it is moved while it runs.",
    recovery_action: Kind::Str => "RESTORE_INSTANCE or STOP_INSTANCE.",
};

const OPTIONS: &Spec = spec! {
    are_legacy_imds_endpoints_disabled: Kind::Bool => "Whether version 1 of the metadata service is off.",
};

const PREEMPTION: &Spec = spec! {
    r#type: Kind::Choice(&["TERMINATE"]) => "What is done.",
    preserve_boot_volume: Kind::Bool => "Whether the boot volume stays.",
};

const PREEMPTIBLE: &Spec = spec! {
    preemption_action: Kind::Nested(PREEMPTION) => "What happens when its capacity is reclaimed.",
};

const PLATFORM: &Spec = spec! {
    r#type: Kind::Str => "The platform, such as AMD_VM.",
    is_secure_boot_enabled: Kind::Bool => "Whether it uses Secure Boot.",
    is_trusted_platform_module_enabled: Kind::Bool => "Whether it has a TPM.",
    is_measured_boot_enabled: Kind::Bool => "Whether it uses Measured Boot.",
    is_memory_encryption_enabled: Kind::Bool => "Whether its memory is encrypted.",
    is_symmetric_multi_threading_enabled: Kind::Bool => "Whether a core runs several threads.",
    numa_nodes_per_socket: Kind::Str => "How many NUMA nodes a socket has, such as NPS2.",
    is_access_control_service_enabled: Kind::Bool => "Whether PCIe devices are isolated from each other.",
    are_virtual_instructions_enabled: Kind::Bool => "Whether it can run virtual machines.",
    is_input_output_memory_management_unit_enabled: Kind::Bool => "Whether its IOMMU is on.",
    percentage_of_cores_enabled: Kind::Int => "How many of its cores are on, in percent.",
    config_map: Kind::Dict => "Further settings of the platform.",
};

const LICENSE: &Spec = spec! {
    r#type: Kind::Str => "What is licensed, such as WINDOWS.",
    license_type: Kind::Str => "OCI_PROVIDED or BRING_YOUR_OWN_LICENSE.",
};

/// What both a launch and an update can set.
pub const CHANGEABLE: &Spec = spec! {
    display_name["name"]: Kind::Str => "Its name, which need not be unique.",
    shape: Kind::Str => "Its shape.",
    shape_config: Kind::Nested(SHAPE) => "The size of a flexible shape.",
    fault_domain: Kind::Str => "Its fault domain.",
    metadata: Kind::Dict => "Text for the instance to read, such as `ssh_authorized_keys` and `user_data`.",
    extended_metadata: Kind::Dict => "The same, with nested values.",
    freeform_tags: Kind::Dict => "Its tags. An update removes any others.",
    defined_tags: Kind::Dict => "Its tags by namespace.",
    security_attributes: Kind::Dict => "Its security attributes by namespace.",
    agent_config: Kind::Nested(AGENT) => "What Oracle's agent does on it.",
    availability_config: Kind::Nested(AVAILABILITY) => "How it gets through maintenance.",
    instance_options: Kind::Nested(OPTIONS) => "Its metadata service.",
    launch_options: Kind::Nested(LAUNCH) => "Its virtual hardware.",
    platform_config: Kind::Nested(PLATFORM) => "Its platform's features.",
    licensing_configs: Kind::List(&Kind::Nested(LICENSE)) => "Its licences.",
    capacity_reservation_id: Kind::Str => "The reservation that it uses.",
    dedicated_vm_host_id: Kind::Str => "The dedicated host that it runs on.",
    is_ai_enterprise_enabled: Kind::Bool => "Whether it has NVIDIA AI Enterprise.",
};

const FIXED: &Spec = spec! {
    compartment_id: Kind::Str => "Its compartment's OCID. A launch needs it.",
    availability_domain: Kind::Str => "Its availability domain. A launch needs it.",
    source_details: Kind::Nested(SOURCE) => "What it boots from.",
    create_vnic_details: Kind::Nested(VNIC) => "Its primary network interface.",
    image_id: Kind::Str => "The older form of `source_details.image_id`.",
    subnet_id: Kind::Str => "The older form of `create_vnic_details.subnet_id`.",
    hostname_label: Kind::Str => "The older form of `create_vnic_details.hostname_label`.",
    ipxe_script: Kind::Str => "A script that replaces the usual iPXE boot.",
    is_pv_encryption_in_transit_enabled: Kind::Bool => "Whether traffic to volumes is encrypted.",
    preemptible_instance_config: Kind::Nested(PREEMPTIBLE) => "Makes it preemptible.",
    cluster_placement_group_id: Kind::Str => "Its cluster placement group.",
    instance_configuration_id: Kind::Str => "The instance configuration to start from.",
    compute_cluster_id: Kind::Str => "" refused "an instance does not report it, so it cannot be compared.",
    launch_volume_attachments: Kind::Raw => "" refused "an instance does not report it, so it cannot be compared.",
    placement_constraint_details: Kind::Raw => "" refused "it is not implemented.",
    time_maintenance_reboot_due: Kind::Str => "" refused "it is not implemented.",
};

/// The attributes that the task gives, under the task's names for them.
pub struct InstanceAttributes(pub JsonMap);

impl Params for InstanceAttributes {
    const SPEC: &'static Spec = &Spec { own_options: &[], includes: &[FIXED, CHANGEABLE], own_rules: &[] };

    fn take(args: &mut JsonMap) -> Option<Self> {
        Some(Self(given(Self::SPEC, args)))
    }
}

fn given(spec: &Spec, args: &JsonMap) -> JsonMap {
    let mut attributes = JsonMap::new();
    for option in spec.options() {
        let Some(mut value) = args.get(option.name).filter(|value| !value.is_null()).cloned() else { continue };
        match (option.kind.element(), &mut value) {
            (Kind::Nested(inner), Json::Object(map)) => *map = given(inner, map),
            (Kind::Nested(inner), Json::Array(items)) => {
                items.iter_mut().filter_map(Json::as_object_mut).for_each(|map| *map = given(inner, map));
            }
            // The service keeps these as text, which a number would never equal.
            (_, Json::Object(map)) if matches!(option.name, "metadata" | "freeform_tags" | "config_map") => {
                for item in map.values_mut().filter(|item| item.is_number() || item.is_boolean()) {
                    *item = item.to_string().into();
                }
            }
            _ => {}
        }
        attributes.insert(option.name.into(), value);
    }
    attributes
}

pub fn text(attributes: &JsonMap, name: &str) -> String {
    attributes.get(name).filter(|value| !value.is_null()).map(to_str).unwrap_or_default()
}

pub fn for_api(attributes: &JsonMap) -> JsonMap {
    renamed(attributes, camel_case)
}

pub fn from_api(attributes: &JsonMap) -> JsonMap {
    renamed(attributes, snake_case)
}

fn renamed(map: &JsonMap, rename: fn(&str) -> String) -> JsonMap {
    let mut result = JsonMap::new();
    for (name, value) in map {
        let mut value = value.clone();
        match &mut value {
            _ if FREE_FORM.contains(&snake_case(name).as_str()) => {}
            Json::Object(inner) => *inner = renamed(inner, rename),
            Json::Array(items) => {
                items.iter_mut().filter_map(Json::as_object_mut).for_each(|inner| *inner = renamed(inner, rename));
            }
            _ => {}
        }
        result.insert(rename(name), value);
    }
    result
}

fn camel_case(name: &str) -> String {
    let (mut result, mut starts_word) = (String::new(), false);
    for letter in name.chars() {
        if letter != '_' {
            result.push(if starts_word { letter.to_ascii_uppercase() } else { letter });
        }
        starts_word = letter == '_';
    }
    IRREGULAR.iter().fold(result, |name, (regular, own)| name.replace(regular, own))
}

fn snake_case(name: &str) -> String {
    let mut result = String::new();
    for letter in IRREGULAR.iter().fold(name.to_owned(), |name, (regular, own)| name.replace(own, regular)).chars() {
        if letter.is_ascii_uppercase() {
            result.push('_');
        }
        result.push(letter.to_ascii_lowercase());
    }
    result
}

/// Leaves out of `wanted` what takes no part in the matching of Oracle's module. An instance may gain an address or
/// another label after its launch, and is still the same one.
pub fn identifying(wanted: &JsonMap) -> JsonMap {
    let is_lasting =
        |name: &String, _: &mut Json| !["assign_public_ip", "subnet_id", "hostname_label"].contains(&&**name);
    let mut wanted = wanted.clone();
    wanted.retain(is_lasting);
    if let Some(Json::Object(vnic)) = wanted.get_mut("create_vnic_details") {
        vnic.retain(is_lasting);
        if vnic.is_empty() {
            wanted.shift_remove("create_vnic_details");
        }
    }
    wanted
}

/// Leaves out of `wanted` what the service takes at a launch, but has not told about this instance.
pub fn comparable(wanted: &JsonMap, instance: &JsonMap) -> JsonMap {
    let mut wanted = wanted.clone();
    for (parent, names) in [
        (
            "source_details",
            &[
                "boot_volume_size_in_gbs",
                "boot_volume_vpus_per_gb",
                "kms_key_id",
                "instance_source_image_filter_details",
                PRESERVES_BOOT_VOLUME,
            ][..],
        ),
        (
            "create_vnic_details",
            &[
                "assign_ipv6_ip",
                "assign_private_dns_record",
                "private_ip_id",
                "subnet_cidr",
                "ipv6_address_ipv6_subnet_cidr_pair_details",
            ],
        ),
        ("shape_config", &["nvmes", "local_volume_size_in_gbs"]),
    ] {
        let Some(inner) = wanted.get_mut(parent).and_then(Json::as_object_mut) else { continue };
        let reported = instance.get(parent).unwrap_or(&Json::Null);
        inner.retain(|name, _| !names.contains(&name.as_str()) || !reported[name].is_null());
        if inner.is_empty() {
            wanted.shift_remove(parent);
        }
    }
    wanted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_converted_except_the_users_own() {
        let task = fields! { shape_config: fields! { memory_in_gbs: 8 }, freeform_tags: fields! { cost_Centre: "a" } };
        let api = fields! { shapeConfig: fields! { memoryInGBs: 8 }, freeformTags: fields! { cost_Centre: "a" } };
        assert_eq!((for_api(&task), from_api(&api)), (api, task));
    }
}
