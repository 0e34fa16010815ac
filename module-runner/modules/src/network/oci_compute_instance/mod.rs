mod account;
mod compute;
mod model;
mod regions;

use std::time::Duration;

use account::{Login, OciAccount, variable};
use compute::{AT_REST, Compute, TERMINATED, is_ending, resource_in};
use http_client::Url;
use http_client::wire::Headers;
use model::{CHANGEABLE, InstanceAttributes, PARTLY_CHANGEABLE, PRESERVES_BOOT_VOLUME, comparable, identifying, text};
use sdk::prelude::*;

use crate::shared::rest::compare::{Lists, differences, merged};
use crate::shared::rest::{ApiAnswer, ApiCall, ApiClient, Connection, Creation, diff, pick, refuse_blank};

module! {
    /// Launch, update or terminate an Oracle Cloud compute instance
    ///
    /// This module has not met the real service. It is tested against a stand-in server, where its requests are compared
    /// with those of Oracle's SDK. If the oracle.oci collection is installed, that one's module runs instead.
    ///
    /// Without `instance_id`, it launches an instance unless one in the compartment has the task's attributes. Those that
    /// are TERMINATING or TERMINATED do not count. `create_vnic_details` is compared with the primary interface, but for
    /// `assign_public_ip`, `subnet_id` and `hostname_label`, which take no part, at the top level either. The boot
    /// volume's size, performance and key, the image filter, `nvmes` and the ways of assigning an address are compared
    /// only where the service reports them.
    ///
    /// With `instance_id`, it updates the attributes that differ, and fails if one differs that only a launch can set.
    /// It replaces the boot volume only if `source_details` has `is_preserve_boot_volume_enabled`.
    /// An update keeps the entries of `metadata` and of namespaced tags that the task does not name.
    /// If `OCI_USE_NAME_AS_IDENTIFIER` is set, `display_name` and `compartment_id` can stand for `instance_id`.
    ///
    /// Requests are signed with an API key. A 429, a 5xx and a 409 for a busy instance are retried, a launch under the
    /// same `opc-retry-token`.
    name: "oci_compute_instance",
    collection: "oracle.oci",
    params: Params,
    run: run,
    pack: Http,
    features: [Check, Diff, StandIn],
    returns: {
        /// The instance, with names such as `id`, `lifecycle_state`, `primary_public_ip` and `primary_private_ip`. In
        /// check mode, as it is expected to become.
        instance: dict,
    },
    examples: r#"
- name: Have one instance of this name
  oracle.oci.oci_compute_instance:
    compartment_id: "{{ compartment }}"
    availability_domain: Uocm:PHX-AD-1
    display_name: web
    shape: VM.Standard.E4.Flex
    shape_config: {ocpus: 1, memory_in_gbs: 8}
    source_details: {source_type: image, image_id: "{{ image }}"}
    create_vnic_details: {subnet_id: "{{ subnet }}"}
    key_by: [display_name]
  register: web

- name: Terminate it
  oracle.oci.oci_compute_instance:
    instance_id: "{{ web.instance.id }}"
    state: absent
"#,
}

choices! {
    State { Absent = "absent", Present = "present" }
}

choices! {
    Downtime { Allow = "ALLOW_DOWNTIME", Avoid = "AVOID_DOWNTIME" }
}

params! {
    Params {
        /// The OCID of the instance to update or terminate.
        instance_id["id"]: Option<String>,
        /// Whether the instance is to exist.
        state: State = "present",
        /// Whether to wait until the instance is RUNNING, STOPPED or, for `absent`, TERMINATED.
        wait: bool = true,
        /// The seconds to wait at most.
        wait_timeout: i64 = 1200,
        /// Whether an update may reboot the instance.
        update_operation_constraint: Option<Downtime>,
        /// Whether the boot volume outlives the instance.
        preserve_boot_volume: Option<bool>,
        /// Whether the data volumes that were made at its launch do.
        preserve_data_volumes_created_at_launch: Option<bool>,
    }
    include { attributes: InstanceAttributes, creation: Creation, login: Login }
}

fn run(params: Params, target: &mut Target) -> Result {
    params.creation.check()?;
    let account = OciAccount::of(target, &params.login)?;
    let connection = Connection {
        timeout: 60,
        retries: 7,
        retry_delay: 1.0,
        validate_certs: true,
        ca_path: params.login.cert_bundle.clone().or_else(|| variable(target, "OCI_ANSIBLE_CERT_BUNDLE").map(Path)),
        client_cert: None,
        client_key: None,
        use_proxy: true,
    };
    let sign =
        |headers: &mut Headers, method: &str, url: &Url, body: Option<&[u8]>| account.sign(headers, method, url, body);
    let client = ApiClient {
        connection: &connection,
        home: &account.endpoint,
        authorize: &sign,
        passing_conflicts: &["IncorrectState", "LockConflict", "Conflict"],
    };
    let compute = Compute { client, timeout: Duration::from_secs(params.wait_timeout.max(0).unsigned_abs()) };
    let task = InstanceTask { params: &params, wanted: &params.attributes.0, compute };
    // A wait can fail after the change was made.
    task.converge(target).map_err(Failure::with_changed)
}

struct InstanceTask<'t> {
    params: &'t Params,
    wanted: &'t JsonMap,
    compute: Compute<'t>,
}

impl InstanceTask<'_> {
    fn converge(&self, target: &mut Target) -> Result {
        let (params, by_name) = (self.params, variable(target, "OCI_USE_NAME_AS_IDENTIFIER").is_some());
        let id = match &params.instance_id {
            None if by_name && !(params.creation.force_create && params.state == State::Present) => {
                self.named(target)?
            }
            id => id.clone(),
        };
        let id = match (id, params.state) {
            (Some(id), _) => id,
            (None, State::Present) => return self.launch(target),
            (None, State::Absent) if by_name => return Ok(JsonMap::new()),
            (None, State::Absent) => return Err(failure!("`state: absent` needs instance_id.").parameter("state")),
        };
        params.creation.warn_if_given(target);
        let seen = self.compute.get(target, &id)?;
        if params.state == State::Absent && seen.is_gone() {
            target.warn(format!("The instance {id} does not exist, or this user may not see it."));
            return Ok(JsonMap::new());
        }
        let instance = resource_in(&seen.succeeded()?)?;
        match params.state {
            State::Present => self.update(target, &id, instance),
            State::Absent => self.terminate(target, &id, instance),
        }
    }

    fn required(&self, name: &str) -> Result<String> {
        let value = Some(text(self.wanted, name)).filter(|value| !value.is_empty());
        value.ok_or_else(|| failure!("{name} is needed when there is no instance_id.").parameter(name))
    }

    fn named(&self, target: &Target) -> Result<Option<String>> {
        let name = self.required("display_name")?;
        let mut instances = self.compute.not_terminated(target, self.required("compartment_id")?, name.clone())?;
        instances.retain(|instance| text(instance, "display_name") == name);
        if instances.len() > 1 {
            return Err(failure!("{} instances are named '{name}'.", instances.len()).hint("Give instance_id."));
        }
        Ok(instances.first().map(|instance| text(instance, "id")))
    }

    fn launch(&self, target: &mut Target) -> Result {
        let compartment = self.required("compartment_id")?;
        self.required("availability_domain")?;
        if let Some(key) = self.params.creation.key(target, self.wanted)?.as_ref().map(identifying) {
            refuse_blank(&key)?;
            for instance in self.compute.not_terminated(target, compartment, text(&key, "display_name"))? {
                refuse_blank(&comparable(&key, &instance))?;
                if self.matches(target, &key, &instance)? {
                    return self.finish(target, instance, AT_REST, JsonMap::new());
                }
            }
        }
        let launched = self.change(target, &self.compute.launch(self.wanted))?;
        let instance = launched.as_ref().map_or_else(|| Ok(self.wanted.clone()), resource_in)?;
        self.finish(target, instance, AT_REST, diff(target, &JsonMap::new(), self.wanted))
    }

    fn matches(&self, target: &Target, key: &JsonMap, instance: &JsonMap) -> Result<bool> {
        // The interface costs two more requests, so it is looked at last.
        let mut own = key.clone();
        own.shift_remove(VNIC);
        Ok(self.differing(target, &own, instance)?.is_empty() && self.differing(target, key, instance)?.is_empty())
    }

    fn differing(&self, target: &Target, wanted: &JsonMap, instance: &JsonMap) -> Result<Vec<String>> {
        let mut actual = instance.clone();
        if wanted.contains_key(VNIC) {
            actual.extend(fields! { create_vnic_details: self.vnic(target, instance)? });
        }
        if let Some(Json::Object(options)) = instance.get("launch_options") {
            actual.extend(pick(options, &["is_pv_encryption_in_transit_enabled"]));
        }
        // The service lists plugins that the task need not name.
        if let Some(Json::Array(named)) = wanted.get("agent_config").and_then(|agent| agent.get("plugins_config"))
            && let Some(Json::Array(all)) =
                actual.get_mut("agent_config").and_then(|agent| agent.get_mut("plugins_config"))
        {
            all.retain(|plugin| named.iter().any(|other| other["name"] == plugin["name"]));
        }
        let wanted = comparable(wanted, &actual);
        Ok(differences(&wanted, &actual, Lists::AnyOrder).into_iter().map(str::to_owned).collect())
    }

    /// The instance's network interface. One that is still being made may have none yet, and counting that as a
    /// difference would launch a second instance.
    fn vnic(&self, target: &Target, instance: &JsonMap) -> Result<JsonMap> {
        if let Some(vnic) = self.compute.primary_vnic(target, instance)? {
            return Ok(vnic);
        }
        let instance = self.compute.await_state(target, instance.clone(), AT_REST)?;
        self.compute.primary_vnic(target, &instance)?.ok_or_else(|| {
            failure!("The instance {} shows no primary network interface to compare with.", text(&instance, "id"))
                .hint("Let this user read VNICs, or recognise the instance by other attributes with `key_by`.")
        })
    }

    /// What the task asks for, split by whether an update can bring it about.
    fn changeable_and_fixed(&self) -> (JsonMap, JsonMap) {
        let (mut changeable, mut fixed): (JsonMap, JsonMap) = identifying(self.wanted)
            .into_iter()
            .partition(|(name, _)| CHANGEABLE.own_options.iter().any(|option| option.name == name));
        for (name, parts) in PARTLY_CHANGEABLE {
            let Some(Json::Object(whole)) = self.wanted.get(name) else { continue };
            // A newer image in a playbook must not cost an instance its disk unless the task says so.
            if name == "source_details" && !whole.contains_key(PRESERVES_BOOT_VOLUME) {
                continue;
            }
            let mut rest = whole.clone();
            rest.retain(|part, _| !parts.contains(&part.as_str()));
            changeable.insert(name.into(), pick(whole, parts).into());
            fixed.shift_remove(name);
            fixed.extend((!rest.is_empty()).then(|| (name.into(), rest.into())));
        }
        (changeable, fixed)
    }

    fn update(&self, target: &mut Target, id: &str, instance: JsonMap) -> Result {
        if is_ending(&instance) {
            bail!("The instance {id} is {}.", text(&instance, "lifecycle_state"));
        }
        let (changeable, fixed) = self.changeable_and_fixed();
        if let Some(name) = self.differing(target, &fixed, &instance)?.first() {
            return Err(failure!("The instance {id} differs in {name}, which this module sets only at a launch.")
                .hint(match name.as_str() {
                    "source_details" => format!("To replace its boot volume, give {PRESERVES_BOOT_VOLUME} there."),
                    _ => "Leave it out of this task, or launch another instance.".into(),
                })
                .parameter(name));
        }
        let differing = self.differing(target, &changeable, &instance)?;
        let mut names: Vec<&str> = differing.iter().map(String::as_str).collect();
        let count = |of: &JsonMap| of.get("freeform_tags").and_then(Json::as_object).map(JsonMap::len);
        if count(self.wanted).is_some_and(|wanted| count(&instance) > Some(wanted)) {
            names.push("freeform_tags");
        }
        if names.is_empty() {
            return self.finish(target, instance, AT_REST, JsonMap::new());
        }
        // A new shape does not inherit the old one's size.
        if names.contains(&"shape") {
            names.push("shape_config");
        }
        let before = pick(&instance, &names);
        // The service replaces these maps whole, and they hold entries that it has added or will not let go.
        let kept = pick(&before, &["defined_tags", "extended_metadata", "metadata", "security_attributes"]);
        let mut changes = merged(&kept, &pick(&changeable, &names));
        let expected = merged(&instance, &changes);
        let mut after = pick(&expected, &names);
        after.extend(pick(&changes, &["freeform_tags"]));
        let shown = diff(target, &before, &after);
        if let Some(constraint) = self.params.update_operation_constraint {
            changes.extend(fields! { update_operation_constraint: constraint.to_string() });
        }
        // The service refuses to update an instance that is between states.
        if self.params.wait && !target.check_mode() {
            self.compute.await_state(target, instance, AT_REST)?;
        }
        let updated = self.change(target, &self.compute.update(id, &changes)?)?;
        self.finish(target, updated.as_ref().map_or(Ok(expected), resource_in)?, AT_REST, shown)
    }

    fn terminate(&self, target: &mut Target, id: &str, mut instance: JsonMap) -> Result {
        if is_ending(&instance) {
            return self.finish(target, instance, TERMINATED, JsonMap::new());
        }
        let flags = [
            ("preserveBootVolume", self.params.preserve_boot_volume),
            ("preserveDataVolumesCreatedAtLaunch", self.params.preserve_data_volumes_created_at_launch),
        ];
        self.change(target, &self.compute.terminate(id, &flags)?)?;
        let shown = diff(target, &instance, &JsonMap::new());
        instance.extend(fields! { lifecycle_state: "TERMINATING" });
        self.finish(target, instance, TERMINATED, shown)
    }

    /// Sends a call that changes something. Gives `None` in check mode.
    fn change(&self, target: &mut Target, call: &ApiCall) -> Result<Option<ApiAnswer>> {
        target.apply(step::Custom(|target: &Target| self.compute.client.send(target, call)?.succeeded()))
    }

    fn finish(&self, target: &Target, mut instance: JsonMap, states: &[&str], diff: JsonMap) -> Result {
        if self.params.wait && !target.check_mode() {
            instance = self.compute.await_state(target, instance, states)?;
        }
        let has_interface = instance.contains_key("id") && !is_ending(&instance);
        let vnic = if has_interface { self.compute.primary_vnic(target, &instance) } else { Ok(None) };
        let vnic = vnic.map_err(|failure| failure.with(fields! { instance: instance }))?.unwrap_or_default();
        instance
            .extend(fields! { primary_public_ip: vnic.get("public_ip"), primary_private_ip: vnic.get("private_ip") });
        Ok(merged(&fields! { instance: instance }, &diff))
    }
}

const VNIC: &str = "create_vnic_details";
