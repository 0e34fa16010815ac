//! Filters that count within networks, split them and merge them.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use num_bigint::BigInt;

use super::address::Net;
use super::queries::GivenAddress;
use crate::call::{Arg, FunctionCall};
use crate::plugins::{Function, on_data};
use crate::{data, limits};

const NO: Value = Value::Bool(false);

pub const FILTERS: &[Function] = &[
    on_data("ipmath", ipmath),
    on_data("ipsubnet", ipsubnet),
    on_data("nthhost", |input, call| {
        let index = number(&call.bind(["query"])?[0])?;
        Ok(net(&input).and_then(|net| net.nth(index)).map_or(NO, |host| host.ip().into()))
    }),
    on_data("next_nth_usable", |input, call| Ok(nth_usable(&input, number(&call.bind(["offset"])?[0])?))),
    on_data("previous_nth_usable", |input, call| {
        Ok(nth_usable(&input, number(&call.bind(["offset"])?[0])?.saturating_neg()))
    }),
    on_data("network_in_network", |input, call| {
        Ok(net(&input)
            .zip(net(&call.bind(["test"])?[0].value()))
            .is_some_and(|(outer, inner)| outer.contains(inner))
            .into())
    }),
    on_data("network_in_usable", network_in_usable),
    on_data("reduce_on_network", |input, call| {
        let outer = require(&call.bind(["network"])?[0].value())?;
        Ok(data::items(&input)?
            .iter()
            .filter(|item| net(item).is_some_and(|inner| outer.contains(inner)))
            .cloned()
            .collect())
    }),
    on_data("cidr_merge", cidr_merge),
    on_data("usable_range", usable_range),
    on_data("ip4_hex", |input, call| {
        let octets = (require(&input)?.address as u32).to_be_bytes().map(|octet| format!("{octet:02x}"));
        Ok(octets.join(call.bind(["delimiter?"])?[0].str_or("")?).into())
    }),
    on_data("ipcut", ipcut),
    on_data("ipv6form", ipv6form),
];

pub fn net(value: &Value) -> Option<Net> {
    GivenAddress::new(value, None).map(|subject| subject.net)
}

fn require(value: &Value) -> Result<Net> {
    net(value).ok_or_else(|| Diagnostic::new(format!("You must pass a valid IP address; {value} is invalid")))
}

fn number(arg: &Arg) -> Result<i128> {
    match arg.value() {
        Value::Int(number) => Ok(number),
        other => other.to_int().map(i128::from).ok_or_else(|| arg.wrong_type("an integer")),
    }
}

fn ipmath(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let net = require(&input)?;
    let sum = net.address.checked_add_signed(number(&call.bind(["amount"])?[0])?).filter(|sum| *sum <= net.all_ones());
    sum.map(|sum| net.ip_of(sum)).ok_or_else(|| Diagnostic::new("result outside valid IP address boundary!"))
}

fn nth_usable(input: &Value, offset: i128) -> Value {
    let Some(net) = net(input) else { return NO };
    let is_usable = |address: &u128| net.usable().is_some_and(|(first, last)| (first..=last).contains(address));
    net.address.checked_add_signed(offset).filter(is_usable).map(|address| net.ip_of(address)).into()
}

fn network_in_usable(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let Some((outer, inner)) = net(&input).zip(net(&call.bind(["test"])?[0].value())) else { return Ok(NO) };
    let (first, last) = outer.usable().unwrap_or((outer.address, outer.address));
    Ok((outer.bits == inner.bits && first <= inner.first() && inner.last() <= last).into())
}

fn ipsubnet(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [query, index] = call.bind(["query?", "index?"])?;
    let Some(subject) = net(&input).map(Net::network) else { return Ok(NO) };
    let text = query.text_or("")?;
    let Ok(prefix) = text.parse::<u32>() else {
        return if text.is_empty() {
            Ok(subject.into())
        } else {
            position_in(subject, require(&query.value())?.network())
        };
    };
    let invalid = || Diagnostic::new(format!("Requested subnet size of {prefix} is invalid"));
    let sized = subject.with_prefix(prefix).ok_or_else(invalid)?;
    let index = index.given().map(|_| number(&index)).transpose()?;
    if subject.hostmask() == 0 {
        // For a single address, the index picks among the ever smaller networks that hold it.
        let chosen = index.map_or(Some(prefix), |index| {
            u32::try_from(index.saturating_add(if index < 0 { subject.bits } else { prefix }.into())).ok()
        });
        let chosen = chosen.filter(|chosen| index.is_none() || (prefix..subject.bits).contains(chosen));
        return Ok(chosen.and_then(|chosen| subject.with_prefix(chosen)).map_or(NO, |net| net.network().into()));
    }
    let count = prefix.checked_sub(subject.prefix).map(|extra| BigInt::from(1) << extra);
    let Some(index) = index else { return Ok(count.ok_or_else(invalid)?.to_string().into()) };
    let count = count.unwrap_or_else(|| 1.into());
    let place = Some(if index < 0 { &count + index } else { index.into() }).filter(|place| *place < count);
    let start = place.and_then(|place| u128::try_from(place * sized.size()).ok());
    Ok(start.map_or(NO, |start| sized.at(subject.first() + start).into()))
}

/// Counted from 1, among the networks of its size.
fn position_in(subject: Net, outer: Net) -> Result<Value> {
    if !outer.contains(subject) {
        return Err(Diagnostic::new(format!("{subject} is not in the subnet {outer}")));
    }
    Ok((BigInt::from(subject.first() - outer.first()) / subject.size() + 1_u8).to_string().into())
}

fn cidr_merge(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [action] = call.bind(["action?"])?;
    let refuse = || Diagnostic::new(format!("expected a list, got {}", input.repr()));
    let mut nets = input.as_list().ok_or_else(refuse)?.iter().map(require).collect::<Result<Vec<_>>>()?;
    nets.sort_by_key(|net| (net.bits, net.first(), net.prefix));
    match (action.str_or("merge")?, &nets[..]) {
        ("merge", _) => Ok(merge(nets).into_iter().collect()),
        ("span", [] | [_]) => Ok(nets.pop().into()),
        ("span", [first, rest @ ..]) => {
            let mut wider = (0..=first.prefix).rev().filter_map(|prefix| first.with_prefix(prefix));
            let span = wider.find(|span| rest.iter().all(|net| span.contains(*net)));
            span.map(|span| span.network().into())
                .ok_or_else(|| Diagnostic::new("IPv4 and IPv6 addresses have no common span"))
        }
        (other, _) => Err(Diagnostic::new(format!("invalid action '{other}'")).hint("Use merge or span.")),
    }
}

/// A network that nothing was merged into stays as it was written.
fn merge(sorted: Vec<Net>) -> Vec<Net> {
    let mut merged: Vec<Net> = Vec::new();
    for mut net in sorted {
        if let Some(last) = merged.last_mut().filter(|last| last.contains(net)) {
            *last = last.network();
            continue;
        }
        let are_halves = |low: Net, high: Net| {
            low.prefix == high.prefix
                && low
                    .prefix
                    .checked_sub(1)
                    .and_then(|prefix| low.with_prefix(prefix))
                    .is_some_and(|both| both.contains(high))
        };
        while let Some(low) = merged.pop_if(|low| are_halves(*low, net)) {
            net = Net { prefix: low.prefix - 1, ..low }.network();
        }
        merged.push(net);
    }
    merged
}

fn usable_range(input: Value, _: &mut FunctionCall) -> Result<Value> {
    let net = require(&input)?;
    limits::check_items(usize::try_from(net.size()).unwrap_or(usize::MAX))?;
    let addresses: Value = (net.first()..=net.last()).map(|address| net.ip_of(address)).collect();
    Ok(Map::new().with("usable_ips", addresses).with("number_of_ips", net.size()).into())
}

fn ipcut(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let (net, amount) = (require(&input)?, number(&call.bind(["amount"])?[0])?);
    let (parts, width, separator): (Vec<String>, _, _) = match net.is_v4() {
        true => (net.ip().split('.').map(String::from).collect(), 8, "."),
        false => (net.groups().map(|group| format!("{group:x}")).into(), 16, ":"),
    };
    let count = (amount.unsigned_abs() / width).min(parts.len() as u128) as usize;
    Ok(if amount < 0 { &parts[parts.len() - count..] } else { &parts[..count] }.join(separator).into())
}

fn ipv6form(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let net = Some(require(&input)?)
        .filter(|net| !net.is_v4())
        .ok_or_else(|| Diagnostic::new(format!("{input} is not an IPv6 address")))?;
    match call.bind(["format"])?[0].str()? {
        "compress" => Ok(net.ip().into()),
        "expand" => Ok(net.groups().map(|group| format!("{group:04x}")).join(":").into()),
        "x509" => Ok(net.groups().map(|group| format!("{group:x}")).join(":").into()),
        other => Err(Diagnostic::new(format!("invalid format '{other}'")).hint("Use compress, expand or x509.")),
    }
}
