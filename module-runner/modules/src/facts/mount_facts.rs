use std::time::Duration;

use pycompat::fnmatch;
use pycompat::text::float_repr;
use sdk::prelude::*;

use crate::facts::setup::in_background;
use crate::shared::{mounts, system_file};

module! {
    /// Gather facts about what is mounted, and what fstab lists
    ///
    /// It reads Linux's formats only. A line that it cannot read is passed over.
    name: "mount_facts",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OnlyReads],
    returns: {
        /// `mount_points`, with the first entry for each mount point, and `aggregate_mounts`, with every entry if that
        /// was asked for. An entry has `device`, `mount`, `fstype`, `options`, `uuid`, the sizes as in the `mounts`
        /// fact, and in `ansible_context` the source and line that it came from.
        ansible_facts: dict,
    },
    examples: "
- name: Find the NFS mounts, without hanging on a dead one
  mount_facts:
    fstypes: ['nfs*']
    timeout: 5
    on_timeout: warn
",
}

choices! { OnTimeout { Error = "error", Warn = "warn", Ignore = "ignore" } }

params! {
    Params {
        /// Where to look, in order: files, `dynamic` for /etc/mtab and /proc/mounts, `static` for /etc/fstab, `all`
        /// for both, or the value of `mount_binary`. The default is `all`.
        sources: Option<Vec<String>>,
        /// Only devices that match one of these wildcard patterns.
        devices: Option<Vec<String>>,
        /// Only types that match one of these wildcard patterns.
        fstypes: Option<Vec<String>>,
        /// The program that lists mounts where no `dynamic` file does. `null` runs none.
        mount_binary: Json = "mount",
        /// How many seconds to wait for each mount, and for `mount_binary`. Without it there is no limit.
        timeout: Option<f64>,
        /// What to do when that time is up.
        on_timeout: OnTimeout = "error",
        /// Whether to fill `aggregate_mounts`. If unset, a mount point that a source has twice gives a warning.
        include_aggregate_mounts: Option<bool>,
    }
}

const DYNAMIC: [&str; 2] = ["/etc/mtab", "/proc/mounts"];

impl Params {
    fn limit(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.timeout?).ok()
    }

    fn timed_out(&self, target: &Target, what: &str) -> Result<()> {
        let message = format!("{what} timed out after {} seconds", float_repr(self.timeout.unwrap_or_default()));
        match self.on_timeout {
            OnTimeout::Error => return Err(Failure::new(message).hint("`on_timeout: warn` goes on without it.")),
            OnTimeout::Warn => target.warn(message),
            OnTimeout::Ignore => {}
        }
        Ok(())
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    if let Some(seconds) = params.timeout.filter(|seconds| *seconds <= 0.0) {
        bail!("argument 'timeout' must be a positive number or null, not {}", float_repr(seconds));
    }
    if !params.mount_binary.is_null() && !params.mount_binary.is_string() {
        bail!("argument 'mount_binary' must be a string or null, not {}", params.mount_binary);
    }
    let is_wanted = |patterns: &Option<Vec<String>>, value: &str| {
        let patterns = patterns.as_deref().unwrap_or_default();
        patterns.is_empty() || patterns.iter().any(|pattern| fnmatch::matches(value, pattern))
    };
    let (mut points, mut all, mut repeats) = (JsonMap::new(), Vec::new(), Vec::new());
    for (source, text) in read_sources(&params, target)? {
        let (mut seen, mut has_repeat) = (Vec::new(), false);
        for line in text.lines() {
            let fields = if params.mount_binary == source { listed_fields(line) } else { mounts::fields_of(line) };
            let [device, point, kind, options, numbers @ ..] = &fields[..] else { continue };
            if !is_wanted(&params.devices, device) || !is_wanted(&params.fstypes, kind) {
                continue;
            }
            let mut facts = fields! { device: device, mount: point, fstype: kind, options: options };
            for (name, number) in ["dump", "passno"].into_iter().zip(numbers) {
                facts.insert(name.into(), number.parse::<i64>().ok().into());
            }
            facts.extend(usage(&params, target, point)?);
            let context = fields! { source: source, source_data: line };
            facts.extend(fields! { ansible_context: context, uuid: uuid(target, device) });
            has_repeat |= seen.contains(point);
            seen.push(point.clone());
            points.entry(point).or_insert_with(|| facts.clone().into());
            if params.include_aggregate_mounts == Some(true) {
                all.push(facts);
            }
        }
        if has_repeat {
            repeats.push(source);
        }
    }
    if params.include_aggregate_mounts.is_none() && !repeats.is_empty() {
        target.warn(format!(
            "mount_facts: ignoring repeat mounts in {}. Set include_aggregate_mounts to silence this.",
            repeats.join(", ")
        ));
    }
    Ok(fields! { ansible_facts: fields! { mount_points: points, aggregate_mounts: all } })
}

/// Each source's name and text, once however many names it has.
fn read_sources<'p>(params: &'p Params, target: &Target) -> Result<Vec<(&'p str, String)>> {
    let given: Vec<_> = params.sources.iter().flatten().map(String::as_str).collect();
    let program = params.mount_binary.as_str();
    let mut names = Vec::new();
    for name in if given.is_empty() { vec!["all"] } else { given } {
        match name {
            "" => bail!("sources contains an empty string"),
            "all" | "dynamic" if DYNAMIC.iter().any(|path| target.exists(path)) => names.extend(DYNAMIC),
            "all" | "dynamic" => names.extend(program),
            "static" => {}
            _ => names.push(name),
        }
        if matches!(name, "all" | "static") {
            names.push("/etc/fstab");
        }
    }
    let (mut sources, mut seen) = (Vec::new(), Vec::new());
    for name in names {
        let identity = target.real_path(name);
        if !seen.contains(&identity) {
            seen.push(identity);
            let text = if Some(name) == program { list(params, target, name) } else { system_file::read(target, name) };
            sources.push((name, text?));
        }
    }
    Ok(sources)
}

fn list(params: &Params, target: &Target, program: &str) -> Result<String> {
    let command = Command::new([target.require_program(program)?]);
    let started = std::time::Instant::now();
    match target.query(&params.limit().into_iter().fold(command, Command::timeout)) {
        Err(_) if params.limit().is_some_and(|limit| started.elapsed() >= limit) => {
            params.timed_out(target, program).map(|()| String::new())
        }
        output => Ok(output?.checked()?.stdout),
    }
}

/// Reads `DEVICE on POINT type TYPE (OPTIONS)`.
fn listed_fields(line: &str) -> Vec<String> {
    let parse = || {
        let (device, rest) = line.split_once(" on ")?;
        let (point, rest) = rest.rsplit_once(" type ")?;
        let (kind, options) = rest.split_once(" (")?;
        Some([device, point, kind, options.split(')').next()?].map(str::to_owned).into())
    };
    parse().unwrap_or_default()
}

fn usage(params: &Params, target: &Target, point: &str) -> Result<JsonMap> {
    let (path, started) = (target.system_path(point), std::time::Instant::now());
    let answer = in_background(move || mounts::measure(path));
    while params.limit().is_none_or(|limit| started.elapsed() < limit) {
        match answer.recv_timeout(Duration::from_millis(20)) {
            Err(std::sync::mpsc::RecvTimeoutError::Timeout) => target.keep_going()?,
            usage => return Ok(usage.ok().flatten().map(mounts::describe).unwrap_or_default()),
        }
    }
    params.timed_out(target, &format!("Getting the size of {point}")).map(|()| JsonMap::new())
}

fn uuid(target: &Target, device: &str) -> Option<String> {
    const LINKS: &str = "/dev/disk/by-uuid";
    if let Some(uuid) = device.strip_prefix("UUID=") {
        return Some(uuid.into());
    }
    let device = target.real_path(Some(device).filter(|device| device.starts_with("/dev/"))?);
    match target.try_list(LINKS) {
        Ok(names) => names.into_iter().find(|name| target.real_path(&join(LINKS, name)) == device),
        // Without udev there are no links.
        Err(_) => {
            let answer = target.output_of("blkid", &["-s", "UUID", "-o", "value", &device])?;
            answer.split_whitespace().next().map(str::to_owned)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use serde_json::json;

    #[test]
    fn a_program_that_hangs_is_given_up_on() {
        let host = crate::test_host();
        host.write("slow", "#!/bin/sh\nsleep 60\n");
        let slow = host.path("slow");
        std::fs::set_permissions(&slow, std::fs::Permissions::from_mode(0o755)).unwrap();
        let mut args = json!({"sources": [slow, "/proc/mounts"], "mount_binary": slow, "timeout": 0.5});
        host.refuses("mount_facts", args.clone()).saying("timed out after 0.5 seconds");
        args["on_timeout"] = "ignore".into();
        assert_eq!(host.run("mount_facts", args)["ansible_facts"]["mount_points"]["/proc"]["fstype"], "proc");
    }
}
