use sdk::prelude::*;

use super::policy_store::{ENFORCE, configured_policy};
use crate::shared::{operand, system_file};

module! {
    /// Set SELinux's mode and policy, now and for the next boot
    ///
    /// Turning it on or off takes a reboot, which `reboot_required` asks for and this module does not do.
    name: "selinux",
    collection: "ansible.posix",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OverShell],
    returns: {
        /// Whether the host must reboot to be in `state`.
        reboot_required: bool,
        /// What was changed.
        msg: str,
        /// The policy.
        policy: str,
        /// The mode.
        state: str,
        /// The file.
        configfile: str,
    },
    examples: "
- name: Enforce the usual policy
  ansible.posix.selinux: {state: enforcing, policy: targeted}
",
}

choices! { Mode { Enforcing = "enforcing", Permissive = "permissive", Disabled = "disabled" } }

params! {
    Params {
        /// The mode. Until the reboot, `disabled` makes it permissive.
        state: Mode,
        /// The policy, such as `targeted`. Only `disabled` needs none.
        policy: Option<String>,
        /// The file with the settings.
        configfile["conf", "file"]: String = "/etc/selinux/config",
        /// Also add or remove `selinux=0` on the command line of each kernel, with grubby.
        update_kernel_param: bool = false,
    }
}

fn running_mode(target: &Target) -> Result<Mode> {
    Ok(match target.read_if_exists(ENFORCE)? {
        None => Mode::Disabled,
        Some(value) if value.starts_with(b"1") => Mode::Enforcing,
        Some(_) => Mode::Permissive,
    })
}

/// Sets a variable unless each of its lines has the value. Gives the value that it had, as Python prints it.
fn assign(text: &mut String, key: &str, value: &str) -> Option<String> {
    let edited = system_file::with_variable(text, key, value);
    if edited.lines().map(str::trim).eq(text.lines().map(str::trim)) {
        return None;
    }
    let old = system_file::variable(text, key).unwrap_or("None").to_owned();
    *text = edited;
    Some(old)
}

/// The command that lets every kernel boot with SELinux, or none, and its message.
fn kernel_change(target: &Target, enabled: bool) -> Result<Option<(Command, String)>> {
    let missing =
        || failure!("'grubby' command not found on host").hint("Install grubby, or leave out `update_kernel_param`.");
    let grubby = Command::new([target.find_program("grubby").ok_or_else(missing)?]);
    let info = target.query(&grubby.clone().args(["--info=ALL"]))?.checked()?.stdout;
    let allows = |line: &str| !line.split([' ', '"']).any(|word| word == "selinux=0");
    let kernels = Vec::from_iter(info.lines().filter_map(|line| line.strip_prefix("args=")).map(allows));
    if kernels.iter().all(|allows| *allows == enabled) {
        return Ok(None);
    }
    let word = |enabled| if enabled { "enabled" } else { "disabled" };
    let old = if kernels.contains(&enabled) { "<inconsistent>" } else { word(!enabled) };
    let set = |enabled| {
        grubby.clone().args(["--update-kernel=ALL", if enabled { "--remove-args" } else { "--args" }, "selinux=0"])
    };
    let message = format!("Kernel SELinux state changed from '{old}' to '{}'", word(enabled));
    Ok(Some((set(enabled).reversed_by(&set(!enabled)), message)))
}

fn set_running_mode(target: &mut Target, old: Mode, new: Mode) -> Result<Option<String>> {
    if old == Mode::Disabled {
        target.warn(format!("Reboot is required to set SELinux state to '{new}'"));
        return Ok(None);
    }
    if (old, new) == (Mode::Permissive, Mode::Disabled) {
        target.warn("SELinux state change will take effect next reboot");
        return Ok(None);
    }
    let setenforce = target.require_program("setenforce")?;
    let set = |mode| Command::new([setenforce.as_str(), if mode == Mode::Enforcing { "1" } else { "0" }]);
    target.apply(&set(new).reversed_by(&set(old)))?.checked()?;
    if new == Mode::Disabled {
        target.warn("SELinux state temporarily changed from 'enforcing' to 'permissive'. State change will take effect next reboot.");
        return Ok(None);
    }
    Ok(Some(format!("SELinux state changed from '{old}' to '{new}'")))
}

fn run(params: Params, target: &mut Target) -> Result {
    let (path, mode) = (&params.configfile, params.state);
    if !target.is_file(path) {
        let details = "Please install SELinux-policy package, if this package is not installed previously.";
        return Err(failure!("Unable to find file {path}").with(fields! { details: details }));
    }
    let policy = params.policy.as_deref().filter(|policy| !policy.is_empty());
    if policy.is_none() && mode != Mode::Disabled {
        bail!("Policy is required if state is not 'disabled'");
    }
    target.lock_for_editing(path)?;
    let (mut text, mut messages) = (system_file::read(target, path)?, Vec::new());

    // Whatever can be refused is, before the first change.
    let old_policy = policy.and_then(|policy| assign(&mut text, "SELINUXTYPE", policy));
    if let Some((policy, old)) = policy.zip(old_policy.as_ref()) {
        operand::plain_name("policy", policy)?;
        if !target.exists(&format!("/etc/selinux/{policy}/policy")) {
            return Err(failure!("Policy {policy} does not exist in /etc/selinux/").parameter("policy"));
        }
        let running = configured_policy(target)?;
        messages.extend(
            (running != policy).then(|| format!("Running SELinux policy changed from '{running}' to '{policy}'")),
        );
        messages.push(format!("SELinux policy configuration in '{path}' changed from '{old}' to '{policy}'"));
    }
    let old_mode = assign(&mut text, "SELINUX", &mode.to_string());
    let kernel = if params.update_kernel_param { kernel_change(target, mode != Mode::Disabled)? } else { None };

    let running = running_mode(target)?;
    if running != mode {
        messages.extend(set_running_mode(target, running, mode)?);
    }
    if old_policy.is_some() || old_mode.is_some() {
        system_file::write(target, path, &text)?;
    }
    messages.extend(old_mode.map(|old| format!("Config SELinux state changed from '{old}' to '{mode}'")));
    if let Some((command, message)) = kernel {
        target.apply(&command)?.checked()?;
        messages.push(message);
    }
    Ok(fields! {
        msg: messages.join(", "),
        configfile: path,
        policy: system_file::variable(&text, "SELINUXTYPE"),
        state: mode.to_string(),
        reboot_required: (running == Mode::Disabled) != (mode == Mode::Disabled),
    })
}

#[cfg(test)]
mod tests {
    use super::assign;

    #[test]
    fn a_setting_holds_only_if_each_of_its_lines_is_as_selinux_reads_it() {
        assert_eq!(assign(&mut "# SELINUX=a\r\n SELINUX=b \r\nSELINUXTYPE=c".into(), "SELINUX", "b"), None);
        for (text, edited) in [("SELINUX=a\nSELINUX=b\n", "SELINUX=b\nSELINUX=b\n"), ("SELINUX = \"b\"", "SELINUX=b\n")]
        {
            let mut text = text.to_owned();
            assert!(assign(&mut text, "SELINUX", "b").is_some());
            assert_eq!(text, edited);
        }
    }
}
