//! Tests on addresses. They follow Python's `ipaddress`, for which a network with host bits set is none.

use base::diagnostic::Result;
use base::value::Value;

use super::address::Net;
use super::hardware;
use crate::call::FunctionCall;
use crate::data;
use crate::plugins::{Function, on_data};

const SHARED: &str = "100.64.0.0/10";
const RESERVED: &str = "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

pub const TESTS: &[Function] = &[
    on_data("ip", |input, _| Ok(network(&input).is_some().into())),
    on_data("ipv4", |input, _| Ok(network(&input).is_some_and(Net::is_v4).into())),
    on_data("ipv6", |input, _| Ok(network(&input).is_some_and(|net| !net.is_v4()).into())),
    on_data("ip_address", |input, _| address(&input, |_| true)),
    on_data("ipv4_address", |input, _| address(&input, Net::is_v4)),
    on_data("ipv6_address", |input, _| address(&input, |net| !net.is_v4())),
    on_data("ipv4_netmask", |input, _| {
        address(&input, |net| net.is_v4() && net.is_netmask() && net.address >> 24 == 255)
    }),
    on_data("ipv4_hostmask", |input, _| {
        address(&input, |net| net.is_v4() && net.is_hostmask() && !net.is_netmask() && net.address >> 24 == 0)
    }),
    on_data("ipv6_ipv4_mapped", |input, _| address(&input, |net| net.unmapped().is_some())),
    on_data("ipv6_sixtofour", |input, _| address(&input, |net| net.is_within("2002::/16"))),
    on_data("ipv6_teredo", |input, _| address(&input, |net| net.is_within("2001::/32"))),
    on_data("loopback", |input, _| meant(&input, Net::is_loopback)),
    on_data("multicast", |input, _| meant(&input, Net::is_multicast)),
    on_data("private", |input, _| meant(&input, |net| !net.is_global() && !net.is_within(SHARED))),
    on_data("public", |input, _| meant(&input, Net::is_global)),
    on_data("reserved", |input, _| meant(&input, |net| net.is_within(RESERVED))),
    on_data("unspecified", |input, _| meant(&input, |net| net.address == 0)),
    on_data("mac", |input, _| {
        Ok(input
            .as_str()
            .is_some_and(|text| matches!(text.len(), 12 | 14 | 17) && hardware::parse(text).is_some())
            .into())
    }),
    on_data("in_network subnet_of", |input, call| Ok(is_inside(&input, &call.bind(["network"])?[0].value()).into())),
    on_data("supernet_of", |input, call| Ok(is_inside(&call.bind(["network"])?[0].value(), &input).into())),
    on_data("in_any_network", |input, call| Ok((containing(&input, call)? > 0).into())),
    on_data("in_one_network", |input, call| Ok((containing(&input, call)? == 1).into())),
];

fn network(input: &Value) -> Option<Net> {
    Net::parse(input.as_str()?).filter(|net| net.address == net.first())
}

fn address(input: &Value, holds: impl Fn(Net) -> bool) -> Result<Value> {
    Ok(input.as_str().filter(|text| !text.contains('/')).and_then(Net::parse).is_some_and(holds).into())
}

/// An IPv4 address that is mapped into IPv6 counts as itself.
fn meant(input: &Value, holds: fn(Net) -> bool) -> Result<Value> {
    address(input, |net| holds(net.unmapped().unwrap_or(net)))
}

fn is_inside(inner: &Value, outer: &Value) -> bool {
    network(inner).zip(network(outer)).is_some_and(|(inner, outer)| outer.contains(inner))
}

fn containing(input: &Value, call: &mut FunctionCall) -> Result<usize> {
    Ok(data::items(&call.bind(["networks"])?[0].value())?.iter().filter(|outer| is_inside(input, outer)).count())
}
