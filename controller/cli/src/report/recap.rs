//! `PLAY RECAP` and the custom statistics after it.

use base::value::Map;
use engine::executor::{Counts, Stats};

use super::dump::{Layout, masked_map, masked_name};
use super::{Screen, Tone};

pub fn print_recap(screen: &Screen, stats: &Stats, with_custom: bool, layout: &Layout) {
    screen.banner("PLAY RECAP");
    for (host, counts) in &stats.hosts {
        print_host(screen, host, counts);
    }
    screen.say(Tone::Plain, "");
    if with_custom && !(stats.custom.is_empty() && stats.custom_by_host.is_empty()) {
        let print = |name: &str, data: &Map| {
            screen.say(Tone::Plain, &format!("\t{name}: {}", layout.on_one_line(masked_map(data))))
        };
        screen.banner("CUSTOM STATS:");
        for (host, data) in &stats.custom_by_host {
            print(host, data);
        }
        if !stats.custom.is_empty() {
            screen.say(Tone::Plain, "");
            print("RUN", &stats.custom);
        }
        screen.say(Tone::Plain, "");
    }
}

fn print_host(screen: &Screen, host: &str, counts: &Counts) {
    let host_tone = match counts {
        Counts { failed: 1.., .. } | Counts { unreachable: 1.., .. } => Tone::Error,
        Counts { changed: 1.., .. } => Tone::Changed,
        _ => Tone::Ok,
    };
    let columns = [
        ("ok", counts.ok, Tone::Ok),
        ("changed", counts.changed, Tone::Changed),
        ("unreachable", counts.unreachable, Tone::Unreachable),
        ("failed", counts.failed, Tone::Error),
        ("skipped", counts.skipped, Tone::Skip),
        ("rescued", counts.rescued, Tone::Ok),
        ("ignored", counts.ignored, Tone::Warning),
    ];
    let columns =
        columns.map(|(name, count, tone)| (if count > 0 { tone } else { Tone::Plain }, format!("{name}={count:<4}")));
    let padding = format!("{} :", " ".repeat(26usize.saturating_sub(host.chars().count())));
    let mut spans = vec![(host_tone, host), (Tone::Plain, &padding)];
    spans.extend(columns.iter().flat_map(|(tone, text)| [(Tone::Plain, " "), (*tone, text.as_str())]));
    screen.write(false, &spans);
}

/// For each of Ansible's counters, the hosts that have any.
pub fn counts_by_kind(stats: &Stats) -> Map {
    let column = |count: fn(&Counts) -> usize| -> Map {
        let counts = stats.hosts.iter().map(|(host, counts)| (masked_name(host), count(counts) as i64));
        counts.filter(|(_, count)| *count > 0).collect()
    };
    Map::new()
        .with("changed", column(|counts| counts.changed))
        .with("dark", column(|counts| counts.unreachable))
        .with("failures", column(|counts| counts.failed))
        .with("ignored", column(|counts| counts.ignored))
        .with("ok", column(|counts| counts.ok))
        .with("processed", column(|_| 1))
        .with("rescued", column(|counts| counts.rescued))
        .with("skipped", column(|counts| counts.skipped))
}
