//! Block devices, from /sys/block and /dev/disk.

use std::collections::BTreeMap;

use sdk::prelude::*;

use super::Probe;

type Names = BTreeMap<String, Vec<String>>;

/// The other names of each device, by its kernel name.
pub struct Links {
    ids: Names,
    uuids: Names,
    labels: Names,
    masters: Names,
}

impl Links {
    pub fn read(probe: &Probe) -> Self {
        let by = |kind: &str| {
            let (folder, mut names) = (format!("/dev/disk/by-{kind}"), Names::new());
            for name in probe.names_in(&folder) {
                if let Ok(device) = probe.target.read_link(&join(&folder, &name)) {
                    names.entry(basename(&device).into()).or_default().push(name);
                }
            }
            names
        };
        let mut masters = Names::new();
        for master in probe.names_in("/sys/block") {
            for device in probe.names_in(&format!("/sys/block/{master}/slaves")) {
                masters.entry(device).or_default().push(master.clone());
            }
        }
        Self { ids: by("id"), uuids: by("uuid"), labels: by("label"), masters }
    }

    pub fn uuid(&self, device: &str) -> Option<&str> {
        self.uuids.get(device)?.first().map(String::as_str)
    }

    fn of(&self, device: &str) -> JsonMap {
        let names = |names: &Names| names.get(device).cloned().unwrap_or_default();
        fields! { ids: names(&self.ids), uuids: names(&self.uuids), labels: names(&self.labels), masters: names(&self.masters) }
    }
}

pub fn collect(probe: &Probe, links: &Links) -> JsonMap {
    let names = probe.names_in("/sys/block");
    let controllers = if names.is_empty() { None } else { probe.output("lspci", &["-D"]) }.unwrap_or_default();
    let devices: JsonMap =
        names.into_iter().map(|name| (name.clone(), disk(probe, &name, links, &controllers).into())).collect();
    let Links { ids, uuids, labels, masters } = links;
    fields! { devices: devices, device_links: fields! { ids: ids, uuids: uuids, labels: labels, masters: masters } }
}

fn disk(probe: &Probe, name: &str, links: &Links, controllers: &str) -> JsonMap {
    let folder = format!("/sys/block/{name}");
    let read = |file: &str| probe.value(&join(&folder, file));
    let sector_size =
        read("queue/logical_block_size").or_else(|| read("queue/hw_sector_size")).unwrap_or_else(|| "512".into());
    let scheduler = read("queue/scheduler").unwrap_or_default();
    let place = probe.target.read_link(&folder).unwrap_or_default();
    let is_pci_address = |part: &&str| part.len() == 12 && part.matches(':').count() == 2;
    let controller = place
        .rsplit('/')
        .find(is_pci_address)
        .and_then(|address| controllers.lines().find_map(|line| line.strip_prefix(address)));

    let mut partitions = JsonMap::new();
    for partition in probe.names_in(&folder).into_iter().filter(|entry| entry.starts_with(name)) {
        let folder = join(&folder, &partition);
        let mut facts = extent(probe, &folder, &sector_size);
        facts.extend(fields! {
            links: links.of(&partition),
            start: probe.value(&join(&folder, "start")),
            sectorsize: sector_size.parse::<u64>().ok(),
            uuid: links.uuid(&partition),
        });
        partitions.insert(partition, facts.into());
    }

    let mut facts = extent(probe, &folder, &sector_size);
    facts.extend(fields! {
        // Ansible reports this same value for every disk.
        r#virtual: 1,
        links: links.of(name),
        vendor: read("device/vendor"),
        model: read("device/model"),
        sas_address: read("device/sas_address"),
        sas_device_handle: read("device/sas_device_handle"),
        removable: read("removable"),
        support_discard: read("queue/discard_granularity"),
        partitions: partitions,
        rotational: read("queue/rotational"),
        scheduler_mode: scheduler.split(['[', ']']).nth(1).unwrap_or_default(),
        sectorsize: sector_size,
        host: controller.unwrap_or_default().trim(),
    });
    facts.extend(read("device/serial").or_else(|| read("serial")).map(|serial| ("serial".to_owned(), serial.into())));
    let wwn = links.ids.get(name).into_iter().flatten().find_map(|id| id.strip_prefix("wwn-"));
    facts.extend(wwn.map(|wwn| ("wwn".to_owned(), wwn.into())));
    facts
}

/// What disks and partitions share. The kernel counts sizes in units of 512 bytes, whatever the sector size.
fn extent(probe: &Probe, folder: &str, sector_size: &str) -> JsonMap {
    let bytes = probe.number(&join(folder, "size")).unwrap_or(0).saturating_mul(512);
    let holder_name = |holder: String| probe.value(&format!("/sys/block/{holder}/dm/name")).unwrap_or(holder);
    fields! {
        sectors: bytes.checked_div(sector_size.parse().unwrap_or(512)),
        size: human_size(bytes as f64),
        holders: probe.names_in(&join(folder, "holders")).into_iter().map(holder_name).collect::<Vec<_>>(),
    }
}

fn human_size(mut size: f64) -> String {
    let mut units = ["Bytes", "KB", "MB", "GB", "TB", "PB", "EB"].as_slice();
    while let (true, [_, larger @ ..]) = (size >= 1024.0, units) {
        (size, units) = (size / 1024.0, larger);
    }
    format!("{size:.2} {}", units.first().unwrap_or(&"ZB"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_use_powers_of_1024() {
        assert_eq!(
            [0.0, 1023.0, 1536.0, 274_877_906_944.0].map(super::human_size),
            ["0.00 Bytes", "1023.00 Bytes", "1.50 KB", "256.00 GB"]
        );
    }
}
