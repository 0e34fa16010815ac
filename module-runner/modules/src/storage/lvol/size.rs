//! A logical volume's size as a task gives it.

use sdk::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Whole {
    Group,
    Devices,
    Free,
    Origin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    /// A number, and the bytes in its unit.
    Units(f64, u64),
    Percent(u64, Whole),
}

#[derive(Debug, PartialEq)]
pub struct Size {
    /// `+` or `-`, for a size that is relative to the present one.
    pub sign: Option<char>,
    pub amount: Amount,
    /// As LVM takes it, without the sign.
    pub text: String,
}

pub const MEBIBYTE: u64 = 1 << 20;

impl Size {
    pub fn parse(given: &str) -> Result<Self> {
        let sign = given.chars().next().filter(|first| matches!(first, '+' | '-'));
        let text = &given[usize::from(sign.is_some())..];
        let bad = || failure!("Bad size specification of '{text}'");
        if let Some((percent, whole)) = text.split_once('%') {
            let percent = percent.parse().ok().filter(|_| !percent.starts_with('+')).ok_or_else(bad)?;
            if percent > 100 {
                bail!("Size percentage cannot be larger than 100%");
            }
            let whole = match whole {
                "VG" => Whole::Group,
                "PVS" => Whole::Devices,
                "FREE" => Whole::Free,
                "ORIGIN" => Whole::Origin,
                _ => bail!("Specify extents as a percentage of VG|PVS|FREE|ORIGIN"),
            };
            return Ok(Self { sign, amount: Amount::Percent(percent, whole), text: text.into() });
        }
        let (digits, letter) =
            text.split_at(text.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(text.len()));
        let number = digits.parse().ok().filter(|_| !digits.starts_with('.')).ok_or_else(bad)?;
        let letter = if letter.is_empty() { "m" } else { letter };
        // In what LVM is given, a capital makes no difference.
        let unit = match letter.to_lowercase().as_str() {
            "s" => 512,
            lower => {
                1 << (10 * ["b", "k", "m", "g", "t", "p", "e"].iter().position(|it| *it == lower).ok_or_else(bad)?)
            }
        };
        Ok(Self { sign, amount: Amount::Units(number, unit), text: format!("{digits}{letter}") })
    }

    pub fn signed(&self) -> String {
        self.sign.into_iter().chain(self.text.chars()).collect()
    }

    /// LVM's option for it.
    pub fn option(&self) -> &'static str {
        if matches!(self.amount, Amount::Percent(..)) { "-l" } else { "-L" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_lvm_reads_them() {
        for (text, amount, argument) in [
            ("512", Amount::Units(512.0, MEBIBYTE), "512m"),
            ("+1.5G", Amount::Units(1.5, 1 << 30), "+1.5G"),
            ("8s", Amount::Units(8.0, 512), "8s"),
            ("-10%FREE", Amount::Percent(10, Whole::Free), "-10%FREE"),
        ] {
            let size = Size::parse(text).unwrap();
            assert_eq!((size.amount, size.signed().as_str()), (amount, argument));
        }
        for text in ["", "g", ".5g", "1gb", "1é", "--1", "1.2.3", "inf", "%VG", "++1%VG", "1.5%VG"] {
            assert!(Size::parse(text).unwrap_err().message().starts_with("Bad size specification"), "{text}");
        }
    }
}
