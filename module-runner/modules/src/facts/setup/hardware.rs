//! The `hardware` group: memory, firmware and LVM here, with processors, disks and mounts from their own files.

use sdk::prelude::*;

use super::{Probe, cpu, devices, mounts};

const DMI_FILES: [(&str, &str); 17] = [
    ("bios_date", "bios_date"),
    ("bios_vendor", "bios_vendor"),
    ("bios_version", "bios_version"),
    ("board_asset_tag", "board_asset_tag"),
    ("board_name", "board_name"),
    ("board_serial", "board_serial"),
    ("board_vendor", "board_vendor"),
    ("board_version", "board_version"),
    ("chassis_asset_tag", "chassis_asset_tag"),
    ("chassis_serial", "chassis_serial"),
    ("chassis_vendor", "chassis_vendor"),
    ("chassis_version", "chassis_version"),
    ("product_name", "product_name"),
    ("product_serial", "product_serial"),
    ("product_uuid", "product_uuid"),
    ("product_version", "product_version"),
    ("system_vendor", "sys_vendor"),
];

/// SMBIOS chassis types, by number.
const FORM_FACTORS: &str = "Unknown,Other,Unknown,Desktop,Low Profile Desktop,Pizza Box,Mini Tower,Tower,Portable,Laptop,\
    Notebook,Hand Held,Docking Station,All In One,Sub Notebook,Space-saving,Lunch Box,Main Server Chassis,\
    Expansion Chassis,Sub Chassis,Bus Expansion Chassis,Peripheral Chassis,RAID Chassis,Rack Mount Chassis,\
    Sealed-case PC,Multi-system,CompactPCI,AdvancedTCA,Blade,Blade Enclosure,Tablet,Convertible,Detachable,\
    IoT Gateway,Embedded PC,Mini PC,Stick PC";

pub fn collect(probe: &Probe) -> JsonMap {
    let mut facts = cpu::collect(probe);
    facts.extend(memory(&probe.text("/proc/meminfo")));
    facts.extend(firmware(probe));
    let links = devices::Links::read(probe);
    facts.extend(devices::collect(probe, &links));
    facts.extend(
        fields! { mounts: mounts::collect(probe, &links), lvm: volumes(probe).map_or("N/A".into(), Json::Object) },
    );
    if let Some(seconds) = probe.text("/proc/uptime").split('.').next().and_then(|seconds| seconds.parse::<u64>().ok())
    {
        facts.extend(fields! { uptime_seconds: seconds });
    }
    facts
}

fn memory(meminfo: &str) -> JsonMap {
    let megabytes = |name: &str| {
        let value = meminfo.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
        Some(value.split_whitespace().next()?.parse::<i64>().ok()? / 1024)
    };
    let [total, free, swap_total, swap_free] = ["MemTotal", "MemFree", "SwapTotal", "SwapFree"].map(megabytes);
    if total.is_none() {
        return JsonMap::new();
    }
    let available: Option<i64> = ["MemFree", "Cached", "Buffers"].into_iter().map(megabytes).sum();
    let used = |total: Option<i64>, free: Option<i64>| Some(total? - free?);
    fields! {
        memtotal_mb: total,
        memfree_mb: free,
        swaptotal_mb: swap_total,
        swapfree_mb: swap_free,
        memory_mb: fields! {
            real: fields! { total: total, used: used(total, free), free: free },
            nocache: fields! { free: available, used: used(total, available) },
            swap: fields! { total: swap_total, free: swap_free, used: used(swap_total, swap_free), cached: megabytes("SwapCached") },
        },
    }
}

fn firmware(probe: &Probe) -> JsonMap {
    let read = |file: &str| probe.value(&format!("/sys/devices/virtual/dmi/id/{file}"));
    let mut facts: JsonMap =
        DMI_FILES.iter().map(|(name, file)| ((*name).into(), read(file).as_deref().unwrap_or("NA").into())).collect();
    let form_factor = read("chassis_type").map_or("NA".into(), |number| {
        let known = number.parse().ok().and_then(|index| FORM_FACTORS.split(',').nth(index));
        known.map_or_else(|| format!("unknown ({number})"), str::to_owned)
    });
    facts.extend(fields! { form_factor: form_factor });
    facts
}

fn volumes(probe: &Probe) -> Option<JsonMap> {
    let report = |program, columns| {
        let arguments = ["--noheadings", "--nosuffix", "--units", "g", "--separator", ",", "-o", columns];
        (probe.target.login().uid == 0).then(|| probe.output(program, &arguments))?
    };
    let table = |text: Option<String>, keys: &[&str]| -> JsonMap {
        let row = |line: &str| {
            let mut cells = line.trim().split(',');
            let name = cells.next()?.to_owned();
            Some((name, Json::Object(keys.iter().zip(cells).map(|(key, cell)| ((*key).into(), cell.into())).collect())))
        };
        text.unwrap_or_default().lines().filter_map(row).collect()
    };
    let groups = report("vgs", "vg_name,vg_size,vg_free,lv_count,pv_count")?;
    let mut groups = table(Some(groups), &["size_g", "free_g", "num_lvs", "num_pvs"]);
    let logical = report("lvs", "lv_name,lv_size,vg_name");
    for (name, group) in &mut groups {
        let own = logical.iter().flat_map(|text| text.lines()).filter(|line| line.rsplit(',').next() == Some(name));
        group["lvs"] = table(Some(own.collect::<Vec<_>>().join("\n")), &["size_g"]).into();
    }
    let physical = table(report("pvs", "pv_name,pv_size,pv_free,vg_name"), &["size_g", "free_g", "vg"]);
    Some(fields! { lvs: table(logical, &["size_g", "vg"]), vgs: groups, pvs: physical })
}

pub fn load_average(probe: &Probe) -> JsonMap {
    let text = probe.text("/proc/loadavg");
    let loads = text.split(' ').map_while(|load| load.parse::<f64>().ok());
    let loads: JsonMap =
        ["1m", "5m", "15m"].into_iter().zip(loads).map(|(span, load)| (span.into(), load.into())).collect();
    if loads.is_empty() {
        loads
    } else {
        fields! { loadavg: loads }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn caches_count_as_free_in_nocache() {
        let facts =
            super::memory("MemTotal: 8192 kB\nMemFree: 1024 kB\nBuffers: 1024 kB\nCached: 2048 kB\nSwapCached: 0 kB\n");
        assert_eq!(facts["memory_mb"]["nocache"], serde_json::json!({"free": 4, "used": 4}));
        assert_eq!(facts["memory_mb"]["real"]["used"], 7);
    }
}
