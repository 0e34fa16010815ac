use sdk::params::parse_bool;
use sdk::prelude::*;
use sdk::target::Output;
use sdk::undo::format::StateKind;

use crate::shared::{operand, system_file};

module! {
    /// Set a kernel parameter in a sysctl file, and in the running kernel
    ///
    /// When the file changes, each of its settings is written as `name=value`. Comments stay.
    name: "sysctl",
    collection: "ansible.posix",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, OverShell, LookAhead],
    returns: {},
    examples: "
- name: Forward packets, now and after a reboot
  ansible.posix.sysctl:
    name: net.ipv4.ip_forward
    value: 1
    sysctl_file: /etc/sysctl.d/forward.conf
",
}

choices! { State { Present = "present", Absent = "absent" } }

params! {
    Params {
        /// The parameter, such as `vm.swappiness`.
        name["key"]: String,
        /// Its value. Words such as `yes` and `off` become 1 and 0.
        value["val"]: Option<String>,
        /// Whether the file is to set it. Removing it does not reset the running kernel.
        state: State = "present",
        /// Load the whole file if it changed, or if the kernel has another value.
        reload: bool = true,
        /// Set this one parameter in the running kernel if that has another value.
        sysctl_set: bool = false,
        /// Pass over parameters that the kernel does not know.
        ignoreerrors: bool = false,
        /// The file.
        sysctl_file: Path = "/etc/sysctl.conf",
    }
    rules [Rule::RequiredIf("state", "present", &["value"])]
}

fn run(params: Params, target: &mut Target) -> Result {
    let name = params.name.trim();
    operand::not_an_option("name", name)?;
    if name.contains('=') || name.starts_with(['#', ';']) {
        return Err(failure!("'{name}' is not the name of a kernel parameter.").parameter("name"));
    }
    let wanted = (params.state == State::Present).then(|| normalize(params.value.as_deref().unwrap_or_default()));
    if wanted == Some("") {
        return Err(failure!("value cannot be blank").parameter("value"));
    }
    operand::one_line("value", wanted.unwrap_or_default())?;

    target.lock_for_editing(&params.sysctl_file)?;
    let text = system_file::read(target, &params.sysctl_file)?;
    let in_file = text.lines().rev().filter_map(setting).find(|(key, _)| *key == name).map(|(_, value)| value);
    let is_edit = in_file != wanted;
    let is_live = (params.reload && (is_edit || wanted.is_some())) || (params.sysctl_set && wanted.is_some());
    let program = if is_live { target.require_program("sysctl")? } else { String::new() };
    let sysctl = Command::new([&program]).untranslated().arg_if(params.ignoreerrors, "-e");
    let mut kernel_differs = false;
    if let Some(value) = wanted
        && is_live
    {
        let running = running_value(target, &program, name)?;
        kernel_differs = !running.split_whitespace().eq(value.split_whitespace());
        // The kernel goes first, so that a value which it refuses never reaches the file.
        if kernel_differs && params.sysctl_set {
            let set = |value: &str| sysctl.clone().args(["-w", &format!("{name}={value}")]);
            let output =
                target.apply(&set(value).reversed_by(&set(running.trim_end())).affects(values(&program, [name])))?;
            check(&output, &format!("setting {name} failed"))?;
        }
    }
    if is_edit {
        system_file::write(target, &params.sysctl_file, &edit(&text, name, wanted))?;
    }
    if params.reload && (is_edit || kernel_differs) {
        let path = target.absolute(&params.sysctl_file);
        let text = if target.is_recorded() { system_file::read(target, &path)? } else { String::new() };
        let affects = values(&program, text.lines().filter_map(setting).map(|(key, _)| key.trim_start_matches('-')));
        check(&target.apply(&sysctl.args(["-p", &path]).affects(affects))?, "Failed to reload sysctl")?;
    }
    Ok(JsonMap::new())
}

fn values<'k>(program: &str, keys: impl IntoIterator<Item = &'k str>) -> Affects {
    let set = Command::new([program, "-w"]);
    keys.into_iter().fold(Affects::default(), |affects, key| {
        affects.and_state(StateKind::Sysctl, key, Command::new([program, "-e", "-n", key]).words(), set.words(), "")
    })
}

fn running_value(target: &Target, program: &str, name: &str) -> Result<String> {
    // With a slash, a name has other rules for what separates its parts.
    let file = (!name.contains('/')).then(|| target.peek(&format!("/proc/sys/{}", name.replace('.', "/"))));
    file.flatten().map_or_else(|| Ok(target.query(&Command::new([program, "-e", "-n", name]))?.stdout), Ok)
}

fn normalize(value: &str) -> &str {
    parse_bool(value).map_or(value.trim(), |is_on| if is_on { "1" } else { "0" })
}

/// sysctl may exit with 0 when the kernel refuses a value.
fn check(output: &Output, what: &str) -> Result<()> {
    let is_refusal = |line: &str| {
        line.contains("setting key") && (line.ends_with("Invalid argument") || line.ends_with("Read-only file system"))
    };
    if !output.succeeded() || output.stderr.lines().any(is_refusal) {
        bail!("{what}: {}{}", output.stdout, output.stderr);
    }
    Ok(())
}

fn setting(line: &str) -> Option<(&str, &str)> {
    let (key, value) = Some(line.trim()).filter(|line| !line.starts_with(['#', ';']))?.split_once('=')?;
    Some((key.trim(), value.trim()))
}

/// A line that repeats a setting goes. One that overrides another parameter's stays, since it is the one in effect.
fn edit(text: &str, name: &str, wanted: Option<&str>) -> String {
    let (mut edited, mut kept) = (String::new(), Vec::<(&str, &str)>::new());
    let added = wanted.map(|value| format!("{name}={value}"));
    for line in text.lines().chain(added.as_deref()) {
        let Some((key, value)) = setting(line) else {
            system_file::push_line(&mut edited, line.trim());
            continue;
        };
        let Some(value) = (if key == name { wanted } else { Some(value) }) else { continue };
        if kept.iter().rfind(|(known, _)| *known == key) != Some(&(key, value)) {
            kept.push((key, value));
            system_file::push_line(&mut edited, &format!("{key}={value}"));
        }
    }
    edited
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn other_parameters_keep_the_values_that_are_in_effect() {
        let host = crate::test_host();
        host.write("f", " # note\na = 1\nb = 1\na = 2\nb=2\nc=3\nc = 3");
        host.converge("sysctl", json!({"name": "a", "value": "off", "sysctl_file": "f", "reload": false}));
        assert_eq!(host.read("f"), "# note\na=0\nb=1\nb=2\nc=3\n");
        host.converge("sysctl", json!({"name": "b", "state": "absent", "sysctl_file": "f", "reload": false}));
        assert_eq!(host.read("f"), "# note\na=0\nc=3\n");
    }

    #[test]
    fn nothing_becomes_an_option_or_another_line() {
        for (name, value, message) in [
            ("--system", "1", "start with a dash"),
            ("a=b", "1", "not the name of a kernel parameter"),
            ("#a", "1", "not the name of a kernel parameter"),
            ("a", "1\nb=2", "line break"),
            ("a", " ", "value cannot be blank"),
        ] {
            crate::test_host()
                .refuses("sysctl", json!({"name": name, "value": value, "sysctl_file": "f", "reload": false}))
                .saying(message);
        }
    }
}
