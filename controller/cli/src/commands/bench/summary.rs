//! The findings as a table, or as JSON.

use std::time::Duration;

use engine::inventory::Name;
use indexmap::IndexMap;
use protocol::{Json, JsonMap};
use serde_json::json;

use super::measurements::{HostMeasurements, Samples};
use super::plan::MODES;
use crate::report::figures::{bar, bytes, duration};

/// Bytes and round trips are means.
struct Figures {
    median: Duration,
    p95: Duration,
    bytes: f64,
    round_trips: f64,
}

/// The figures for some samples, or why there are none.
fn figures(samples: &Samples) -> Result<Figures, &str> {
    let (mut times, count) = (samples.times.clone(), samples.times.len());
    if samples.obstacle.is_some() || count == 0 {
        return Err(samples.obstacle.as_deref().unwrap_or("the run ended first"));
    }
    times.sort();
    Ok(Figures {
        median: (times[(count - 1) / 2] + times[count / 2]) / 2,
        p95: times[(count * 95).div_ceil(100) - 1],
        bytes: samples.bytes as f64 / count as f64,
        round_trips: samples.round_trips as f64 / count as f64,
    })
}

fn status(host: &HostMeasurements) -> &'static str {
    match () {
        () if host.is_unreachable => "unreachable",
        () if host.has_failed => "failed",
        () if host.modes.iter().any(|mode| mode.times.is_empty() && mode.obstacle.is_none()) => "interrupted",
        () => "ok",
    }
}

pub fn json(hosts: &IndexMap<Name, HostMeasurements>) -> String {
    let ms = |time: Duration| time.as_micros() as f64 / 1e3;
    let describe = |samples: &Samples| match figures(samples) {
        Ok(it) => json!({
            "samples": samples.times.len(), "median_ms": ms(it.median), "p95_ms": ms(it.p95),
            "bytes": it.bytes.round() as u64, "round_trips": (it.round_trips * 100.0).round() / 100.0,
        }),
        Err(obstacle) => json!({"not_measured": obstacle}),
    };
    let entry = |host: &HostMeasurements| {
        let modes: JsonMap = MODES.iter().zip(&host.modes).map(|(mode, it)| ((*mode).into(), describe(it))).collect();
        json!({
            "status": status(host),
            "error": host.error,
            "connect_ms": host.connect.map(ms),
            "upload_ms": host.upload.map(|(time, _)| ms(time)),
            "upload_bytes": host.upload.map(|(_, bytes)| bytes),
            "round_trip": describe(&host.round_trip),
            "modes": modes,
        })
    };
    let hosts: Json = hosts.iter().map(|(name, host)| (name.to_string(), entry(host))).collect();
    format!("{:#}", json!({"hosts": hosts}))
}

pub fn table(hosts: &IndexMap<Name, HostMeasurements>) -> String {
    hosts.iter().map(|(name, host)| table_of(name, host)).collect::<Vec<_>>().join("\n")
}

fn table_of(name: &str, host: &HostMeasurements) -> String {
    let mut text = match (status(host), &host.error) {
        ("ok", _) => format!("{name}\n"),
        (status, None) => format!("{name}: {status}\n"),
        (status, Some(error)) => format!("{name}: {status}: {error}\n"),
    };
    let repeated = ["round trip".to_owned()].into_iter().chain(MODES.map(|mode| format!("task, {mode}")));
    let repeated: Vec<_> = repeated.zip([&host.round_trip].into_iter().chain(&host.modes).map(figures)).collect();
    let medians = repeated.iter().filter_map(|(_, figures)| figures.as_ref().ok().map(|figures| figures.median));
    let Some(longest) = medians.chain(host.connect).chain(host.upload.map(|(time, _)| time)).max() else { return text };
    let row = |label: &str, [median, p95, bytes, trips]: [&str; 4], bar: &str| {
        format!("  {label:<14}{median:>10}{p95:>10}{bytes:>9}{trips:>13}  {bar}").trim_end().to_owned() + "\n"
    };
    text += &row("", ["median", "p95", "bytes", "round trips"], "");
    if let Some(time) = host.connect {
        text += &row("connect", [&duration(time), "", "", ""], &bar(time, longest));
    }
    if let Some((time, size)) = host.upload {
        text += &row("upload", [&duration(time), "", &bytes(size as f64), ""], &bar(time, longest));
    }
    for (label, figures) in repeated {
        text += &match figures {
            Ok(it) => row(
                &label,
                [&duration(it.median), &duration(it.p95), &bytes(it.bytes), &format!("{:.1}", it.round_trips)],
                &bar(it.median, longest),
            ),
            Err(obstacle) => format!("  {label:<14}  not measured: {obstacle}\n"),
        };
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_rank_and_need_a_sample() {
        let of = |count| {
            let samples = Samples { times: (1..=count).rev().map(Duration::from_secs).collect(), ..Samples::default() };
            figures(&samples).ok().map(|it| (it.median.as_secs_f64(), it.p95.as_secs()))
        };
        assert_eq!([0, 1, 3, 20].map(of), [None, Some((1.0, 1)), Some((2.0, 3)), Some((10.5, 19))]);
    }
}
