//! Processors, from /proc/cpuinfo.

use std::collections::BTreeSet;

use sdk::prelude::*;

use super::Probe;

/// The lines whose values make up `ansible_processor`.
const DESCRIPTIONS: [&str; 6] = ["processor", "Processor", "vendor_id", "Vendor", "model name", "cpu"];

pub fn collect(probe: &Probe) -> JsonMap {
    let mut facts = parse(&probe.text("/proc/cpuinfo"));
    let status = probe.text("/proc/self/status");
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed:"));
    let usable =
        allowed.map(|mask| mask.chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum::<u32>());
    if let Some(total) = facts.get("processor_vcpus").and_then(Json::as_u64) {
        facts.extend(fields! { processor_nproc: usable.map_or(total, |usable| total.min(usable.into())) });
    }
    facts
}

fn parse(cpuinfo: &str) -> JsonMap {
    let entries: Vec<_> = cpuinfo
        .lines()
        .filter_map(|line| line.split_once(':'))
        .map(|(key, value)| (key.trim(), value.trim()))
        .collect();
    let values = |name: &'static str| entries.iter().filter(move |(key, _)| *key == name).map(|(_, value)| *value);
    let number = |name| values(name).next().and_then(|value| value.parse::<usize>().ok()).filter(|number| *number > 0);
    let described: Vec<_> =
        entries.iter().filter(|(key, _)| DESCRIPTIONS.contains(key)).map(|(_, value)| *value).collect();
    let Some(logical) = number("# processors").or(Some(values("processor").count())).filter(|count| *count > 0) else {
        return fields! { processor: described };
    };
    // Without topology, as on ARM, each processor counts as a socket with one core.
    let sockets =
        Some(values("physical id").collect::<BTreeSet<_>>().len()).filter(|count| *count > 0).unwrap_or(logical);
    let cores = number("cpu cores").unwrap_or(1);
    let mut facts = fields! {
        processor: described,
        processor_count: sockets,
        processor_cores: cores,
        processor_threads_per_core: (number("siblings").unwrap_or(1) / cores).max(1),
        processor_vcpus: logical,
    };
    facts.extend(values("flags").next_back().map(|flags| ("flags".to_owned(), flags.split_whitespace().collect())));
    facts
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn topology_is_read_or_assumed_flat() {
        let counts = |text: String| {
            let facts = parse(&text);
            ["count", "cores", "threads_per_core", "vcpus"]
                .map(|name| facts[&format!("processor_{name}")].as_u64().unwrap())
        };
        let x86 = |index| format!("processor : {index}\nphysical id : {}\nsiblings : 4\ncpu cores : 2\n\n", index / 4);
        assert_eq!(counts((0..8).map(x86).collect()), [2, 2, 2, 8]);
        assert_eq!(
            counts((0..4).map(|index| format!("processor : {index}\nBogoMIPS : 50\n\n")).collect()),
            [4, 1, 1, 4]
        );
    }
}
