//! File modes: octal, or symbolic as for chmod.

use protocol::Json;
use pycompat::json::to_str;

use crate::params::{Kind, Param};
use crate::{Failure, Result, fields};

/// A mode as the task gives it. A symbolic one has no value until it meets a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mode(Json);

impl Param for Mode {
    const KIND: Kind = Kind::Mode;

    fn from_json(value: Json) -> Option<Self> {
        Some(Self(value))
    }
}

impl From<u32> for Mode {
    fn from(bits: u32) -> Self {
        Self(bits.into())
    }
}

impl Mode {
    pub fn is_preserve(&self) -> bool {
        self.0 == "preserve"
    }

    pub fn octal(&self) -> Option<u32> {
        let from_text = || u64::from_str_radix(self.0.as_str()?.trim().trim_start_matches("0o"), 8).ok();
        u32::try_from(self.0.as_u64().or_else(from_text)?).ok()
    }

    /// The permissions that a file with `current` ones ends up with.
    pub fn resolve(&self, current: u32, is_dir: bool, umask: u32) -> Result<u32> {
        match self.octal() {
            Some(bits) if bits <= 0o7777 || self.0.is_number() => Ok(bits & 0o7777),
            Some(bits) => Err(Failure::new("Invalid mode supplied, only permission info is allowed")
                .with(fields! { details: bits })
                .parameter("mode")),
            None => to_str(&self.0).split(',').try_fold(current, |bits, clause| {
                apply_clause(clause, bits, is_dir, umask).ok_or_else(|| {
                    Failure::new("mode must be in octal or symbolic form")
                        .with(fields! { details: format!("bad symbolic permission for mode: {clause}") })
                        .hint("Write it as \"0644\" or as \"u=rw,g=r,o=r\".")
                        .parameter("mode")
                })
            }),
        }
    }
}

fn apply_clause(clause: &str, mut bits: u32, is_dir: bool, umask: u32) -> Option<u32> {
    const OPERATORS: [char; 3] = ['+', '-', '='];
    let mut parts = clause.split(OPERATORS);
    let who = parts.next()?;
    let (classes, allowed) = match who {
        "" => ("ugo", !umask),
        "a" => ("ugo", !0),
        _ => (who, !0),
    };
    let shift_of = |class| "ogu".find(class).map(|index| 3 * index as u32);
    let shifts: Vec<u32> = classes.chars().map(shift_of).collect::<Option<_>>()?;
    for (operator, letters) in clause.matches(OPERATORS).zip(parts) {
        for &shift in &shifts {
            let special = 0o1000 << (shift / 3);
            let mut named = 0;
            for letter in letters.chars() {
                named |= match letter {
                    'r' => 4 << shift & allowed,
                    'w' => 2 << shift & allowed,
                    'x' => 1 << shift & allowed,
                    'X' => u32::from(is_dir || bits & 0o111 != 0) << shift,
                    's' => special & 0o6000,
                    't' => special & 0o1000,
                    class => (bits >> shift_of(class)? & 7) << shift,
                };
            }
            bits = match operator {
                "+" => bits | named,
                "-" => bits & !named,
                _ => bits & !(7 << shift | special) | named,
            };
        }
    }
    Some(bits)
}

/// As Ansible prints a mode in results.
pub fn format(permissions: u32) -> String {
    format!("0{permissions:03o}")
}

/// As `ls -l` prints permissions.
pub fn letters(permissions: u32) -> String {
    let class = |shift: u32, special: [char; 2]| {
        let is_set = |bit: u32| permissions >> shift & bit != 0;
        let execute = if permissions & 0o1000 << (shift / 3) != 0 { special } else { ['-', 'x'] };
        [if is_set(4) { 'r' } else { '-' }, if is_set(2) { 'w' } else { '-' }, execute[usize::from(is_set(1))]]
    };
    [class(6, ['S', 's']), class(3, ['S', 's']), class(0, ['T', 't'])].iter().flatten().collect()
}

/// `mode: 644` is a decimal number. By the time it gets here `0644` is one too, so the two are told apart by which
/// reading makes a sensible mode.
pub fn decimal_warning(option: &str, value: &Json) -> Option<String> {
    let actual = u32::try_from(value.as_u64()?).ok()?;
    let intended = u32::from_str_radix(&actual.to_string(), 8).ok().filter(|bits| *bits <= 0o7777)?;
    (is_sensible(intended) && !is_sensible(actual)).then(|| {
        let (octal, actual_letters, intended_letters) = (format(actual & 0o7777), letters(actual), letters(intended));
        format!(
            "`{option}: {actual}` is a decimal number, which means mode {octal} ({actual_letters}). \
             For {intended_letters}, write `{option}: \"{intended:04o}\"`."
        )
    })
}

/// The owner can read, nobody has a right that the class before lacks, and special bits go with execution.
fn is_sensible(bits: u32) -> bool {
    let [user, group, other] = [bits >> 6 & 7, bits >> 3 & 7, bits & 7];
    let special_bits_fit = bits <= 0o777 || user & 1 != 0;
    let group_reads_what_it_writes = group & 6 != 2;
    bits <= 0o7777
        && user & 4 != 0
        && group_reads_what_it_writes
        && group & !user == 0
        && other & !group == 0
        && special_bits_fit
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn symbolic_modes_follow_chmod() {
        for (mode, from, is_dir, to) in [
            ("u+x,go-r", 0o644, false, 0o700),
            ("g=u,o=g", 0o740, false, 0o777),
            ("u=rwxs,g=rx,o=t", 0o644, false, 0o5750),
            ("+wx", 0o644, false, 0o755),
            ("u=rwX,go=", 0o644, false, 0o600),
            ("a=rX", 0o600, true, 0o555),
            ("u+r-w", 0o200, false, 0o400),
            ("0o640", 0, false, 0o640),
        ] {
            assert_eq!(Mode(mode.into()).resolve(from, is_dir, 0o022).unwrap(), to, "{mode}");
        }
        let (malformed, too_large) =
            ("mode must be in octal or symbolic form", "Invalid mode supplied, only permission info is allowed");
        for (mode, message) in [
            (json!("u=q"), malformed),
            (json!("bogus"), malformed),
            (json!("17777"), too_large),
            (json!(-1), malformed),
            (json!(6.5), malformed),
        ] {
            assert_eq!(Mode(mode.clone()).resolve(0, false, 0).unwrap_err().message(), message, "{mode}");
        }
    }

    #[test]
    fn only_a_mode_that_was_meant_as_octal_is_warned_about() {
        assert_eq!(
            decimal_warning("mode", &json!(644)).unwrap(),
            "`mode: 644` is a decimal number, which means mode 01204 (-w----r-T). For rw-r--r--, write `mode: \"0644\"`."
        );
        for decimal in [400, 440, 444, 600, 640, 660, 664, 700, 750, 755, 775, 777, 1777, 2775, 4755] {
            assert!(decimal_warning("mode", &json!(decimal)).is_some(), "{decimal}");
        }
        for octal in [0, 0o400, 0o444, 0o600, 0o644, 0o660, 0o664, 0o700, 0o711, 0o755, 0o770, 0o777, 0o1777, 0o2775] {
            assert_eq!(decimal_warning("mode", &json!(octal)), None);
        }
    }
}
