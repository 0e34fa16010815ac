//! Filters on MAC addresses.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

use super::arithmetic::net;
use crate::call::FunctionCall;
use crate::plugins::{Function, on_data};

pub const FILTERS: &[Function] = &[on_data("hwaddr macaddr", hwaddr), on_data("slaac", slaac)];

/// Six groups, three, two, or twelve bare digits.
pub fn parse(text: &str) -> Option<u64> {
    let groups: Vec<&str> = text.split([':', '-', '.']).collect();
    let width = [1, 2, 3, 6].contains(&groups.len()).then(|| 12 / groups.len())?;
    let shortest = if groups.len() > 2 { 1 } else { width - 1 };
    groups.iter().try_fold(0, |number, group| {
        let fits = (shortest..=width).contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !fits {
            return None;
        }
        Some(number << (4 * width) | u64::from_str_radix(group, 16).ok()?)
    })
}

fn hwaddr(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [query, _] = call.bind(["query?", "alias?"])?;
    let query = query.str_or("")?;
    let Some(number) = input.as_str().and_then(parse) else {
        return if matches!(query, "" | "bool") {
            Ok(Value::None)
        } else {
            Err(Diagnostic::new(format!("not a hardware address: {input}")))
        };
    };
    let grouped = |count: usize, digits: usize, separator: &str| {
        let bits = 48 / count;
        (0..count)
            .rev()
            .map(|place| format!("{:0digits$x}", number >> (place * bits) & ((1 << bits) - 1)))
            .collect::<Vec<_>>()
            .join(separator)
    };
    Ok(match query {
        "" => input,
        "bool" => true.into(),
        "int" => number.into(),
        "bare" => grouped(1, 12, "").to_uppercase().into(),
        "cisco" => grouped(3, 4, ".").into(),
        "eui48" | "win" => grouped(6, 2, "-").to_uppercase().into(),
        "linux" => grouped(6, 2, ":").into(),
        "unix" => grouped(6, 1, ":").into(),
        "pgsql" | "postgresql" | "psql" => grouped(2, 6, ":").into(),
        _ => return Err(Diagnostic::new(format!("unknown filter type: {query}"))),
    })
}

fn slaac(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [hardware] = call.bind(["query?"])?;
    let Some((net, number)) = net(&input).filter(|net| !net.is_v4()).zip(parse(hardware.str_or("")?)) else {
        return Ok(false.into());
    };
    // RFC 4291: ff:fe goes in the middle, and the universal bit is flipped.
    let interface = (number >> 24 << 40 | 0xfffe << 24 | number & 0xff_ffff) ^ 1 << 57;
    Ok(net.ip_of(net.first().wrapping_add(interface.into())))
}
