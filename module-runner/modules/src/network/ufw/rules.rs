//! The rules that ufw keeps, whether or not it is running.

use sdk::prelude::*;

use super::Anchor;
use crate::shared::system_file;

/// Each rule's summary line, for IPv4 and for IPv6.
#[derive(PartialEq)]
pub struct Rules([Vec<String>; 2]);

fn summaries(text: &str) -> Vec<String> {
    text.lines().filter_map(|line| line.strip_prefix("### tuple ### ")).map(str::to_owned).collect()
}

/// The rules of one application profile share a number.
fn numbered(summaries: &[String]) -> i64 {
    let mut distinct = Vec::new();
    for summary in summaries {
        let mut fields: Vec<_> = summary.split(' ').filter(|field| !field.starts_with("comment=")).collect();
        if let [_, protocol, to_port, _, from_port, _, to_profile, from_profile, _] = &mut fields[..] {
            *protocol = "";
            for (port, profile) in [(to_port, to_profile), (from_port, from_profile)] {
                *port = if *profile == "-" { *port } else { "" };
            }
        }
        if !distinct.contains(&fields) {
            distinct.push(fields);
        }
    }
    distinct.len() as i64
}

impl Rules {
    pub fn read(target: &Target) -> Result<Self> {
        let mut families = [Vec::new(), Vec::new()];
        for (rules, file) in families.iter_mut().zip(["user.rules", "user6.rules"]) {
            for folder in ["/lib/ufw", "/etc/ufw", "/var/lib/ufw"] {
                rules.extend(summaries(&system_file::read(target, &join(folder, file))?));
            }
        }
        Ok(Self(families))
    }

    /// A dry run prints each file that it would write.
    pub fn differ_from(&self, dry_run: &str) -> bool {
        dry_run.split("*filter").skip(1).any(|file| summaries(file) != self.0[usize::from(file.contains(":ufw6-"))])
    }

    /// The number to insert at. `None` is after the last rule, where ufw cannot insert.
    pub fn position(&self, offset: i64, anchor: Anchor) -> Option<i64> {
        let (four, six) = (numbered(&self.0[0]), numbered(&self.0[1]));
        let base = match anchor {
            Anchor::Zero => return Some(offset),
            Anchor::FirstFour => 1,
            Anchor::LastFour => four.max(1),
            Anchor::FirstSix => four + 1,
            Anchor::LastSix => four + six.max(1),
        };
        Some(base.saturating_add(offset)).filter(|position| *position <= four + six)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_with_two_ports_takes_one_number() {
        let four = "### tuple ### allow tcp 22 0.0.0.0/0 any 0.0.0.0/0 in comment=61\n\
            ### tuple ### allow udp 137 0.0.0.0/0 any 0.0.0.0/0 CIFS - in\n\
            ### tuple ### allow tcp 445 0.0.0.0/0 any 0.0.0.0/0 CIFS - in\n";
        let rules = Rules([summaries(four), summaries("### tuple ### allow tcp 22 ::/0 any ::/0 in\n")]);
        assert_eq!(rules.position(0, Anchor::LastFour), Some(2));
        assert_eq!(rules.position(0, Anchor::FirstSix), Some(3));
        assert_eq!(rules.position(1, Anchor::LastSix), None);
        assert_eq!(Rules(Default::default()).position(0, Anchor::FirstFour), None);
    }
}
