//! `ipaddr` and its relatives. What is not an address gives `false`, and a query that does not apply gives `none`.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use num_bigint::BigInt;

use super::address::Net;
use crate::call::FunctionCall;
use crate::plugins::{Function, on_data};

const NO: Value = Value::Bool(false);

/// These were part of Ansible once, and keep their short names.
pub const REDIRECTED_FILTERS: &[Function] = &[
    on_data("ipaddr", |input, call| {
        let [query, version, _] = call.bind(["query?", "version?", "alias?"])?;
        ipaddr(&input, &query.text_or("")?, version.value().to_int().filter(|version| *version != 0))
    }),
    on_data("ipv4", |input, call| ipaddr(&input, &call.bind(["query?"])?[0].text_or("")?, Some(4))),
    on_data("ipv6", |input, call| ipaddr(&input, &call.bind(["query?"])?[0].text_or("")?, Some(6))),
];

pub const FILTERS: &[Function] = &[on_data("ipwrap", ipwrap)];

/// An address as it was given.
pub struct GivenAddress {
    pub net: Net,
    has_prefix: bool,
    /// What the queries that only select return.
    written: String,
}

impl GivenAddress {
    pub fn new(value: &Value, version: Option<i64>) -> Option<Self> {
        let text = matches!(value, Value::Str(_) | Value::Int(1..) | Value::BigInt(_)).then(|| value.to_string())?;
        let net = Net::parse_lenient(&text, version == Some(6))?;
        let has_prefix = text.contains('/');
        let written = if Net::parse(&text).is_some() { text } else { net.to_string() };
        if version.is_some_and(|version| (version == 4) != net.is_v4()) {
            return None;
        }
        Some(Self { net, has_prefix, written })
    }

    fn only_if(&self, holds: bool) -> Value {
        holds.then_some(&self.written).into()
    }

    fn plain(&self) -> Value {
        if self.has_prefix { self.net.into() } else { self.net.ip().into() }
    }

    fn require_network(&self) -> Result<Net> {
        if self.has_prefix { Ok(self.net) } else { Err(Diagnostic::new("Not a network address")) }
    }

    fn wrapped(&self) -> Value {
        match (self.net.is_v4(), self.has_prefix) {
            (true, _) => self.only_if(true),
            (false, true) => format!("[{}]/{}", self.net.ip(), self.net.prefix).into(),
            (false, false) => format!("[{}]", self.net.ip()).into(),
        }
    }

    fn answer(&self, query: &str) -> Result<Value> {
        let net = self.net;
        let (is_single, is_pair, is_first) = (net.hostmask() == 0, net.hostmask() == 1, net.address == net.first());
        // In a network of more than two, the first address names the network and not a host.
        let is_host = is_single || is_pair || !is_first;
        let with_mask = |address, mask| Value::from(format!("{} {}", net.ip_of(address), net.ip_of(mask)));
        let usable = |pick: &dyn Fn(u128, u128) -> Option<u128>| {
            Ok(self
                .require_network()?
                .usable()
                .and_then(|(first, last)| pick(first, last))
                .map(|address| net.ip_of(address))
                .into())
        };
        Ok(match query {
            "" => self.plain(),
            "bool" => true.into(),
            "address" | "ip" => (is_host || !net.is_v4()).then(|| net.ip()).into(),
            "address/prefix" | "host/prefix" | "gateway" | "gw" | "hostnet" | "router" => {
                if is_single || is_pair || !is_first && net.address != net.last() { net.into() } else { NO }
            }
            "host" => is_host.then_some(net).into(),
            "ip/prefix" => (is_host && !is_single).then_some(net).into(),
            "ip_netmask" => (is_host && !is_single).then(|| with_mask(net.address, net.netmask())).into(),
            "cidr" => net.into(),
            "net" => (is_first && !is_single).then_some(net).into(),
            "subnet" | "network/prefix" => net.network().into(),
            "network" | "network_id" => net.ip_of(net.first()),
            "network_netmask" => with_mask(net.first(), net.netmask()),
            "network_wildcard" => with_mask(net.first(), net.hostmask()),
            "broadcast" => (!is_single && !is_pair).then(|| net.ip_of(net.last())).into(),
            "netmask" => net.ip_of(net.netmask()),
            "hostmask" | "wildcard" => net.ip_of(net.hostmask()),
            "prefix" => u64::from(net.prefix).into(),
            "size" => net.size().into(),
            "size_usable" => net.usable().map_or(0.into(), |(first, last)| BigInt::from(last - first + 1).into()),
            "version" => if net.is_v4() { 4 } else { 6 }.into(),
            "type" => if is_first && !is_single { "network" } else { "address" }.into(),
            "int" if self.has_prefix => format!("{}/{}", net.address, net.prefix).into(),
            "int" => BigInt::from(net.address).into(),
            "first_usable" => return usable(&|first, _| Some(first)),
            "last_usable" => return usable(&|_, last| Some(last)),
            "next_usable" => {
                return usable(&|first, last| net.address.checked_add(1).filter(|next| (first..=last).contains(next)));
            }
            "previous_usable" => {
                return usable(&|first, last| net.address.checked_sub(1).filter(|next| (first..=last).contains(next)));
            }
            "range_usable" => self
                .require_network()?
                .usable()
                .map(|(first, last)| format!("{}-{}", net.ip_of(first), net.ip_of(last)))
                .into(),
            "peer" => return peer(self.require_network()?),
            "link-local" => self.only_if(net.is_within("169.254.0.0/24 fe80::/10")),
            "lo" | "loopback" => self.only_if(net.is_loopback()),
            "multicast" => self.only_if(net.is_multicast()),
            "unicast" => self.only_if(!net.is_multicast()),
            "private" => self.only_if(!net.is_global()),
            "public" => self.only_if(is_public(net)),
            "ipv4" | "v4" if net.is_v4() => self.only_if(true),
            "ipv4" | "v4" => to_v4(net).map_or(NO, Value::from),
            "ipv6" | "v6" if net.is_v4() => {
                Net { bits: 128, address: 0xffff << 32 | net.address, prefix: net.prefix + 96 }.into()
            }
            "ipv6" | "v6" => self.only_if(true),
            "6to4" => self.six_to_four(),
            "revdns" => reverse_name(net).into(),
            "wrap" => self.wrapped(),
            _ => match (query.parse::<i128>(), Net::parse_lenient(query, false)) {
                (Ok(_), _) if is_single => self.plain(),
                (Ok(index), _) => net.nth(index).map_or(NO, Value::from),
                (_, Some(range)) => self.only_if(range.contains(net)),
                _ => return Err(Diagnostic::new(format!("unknown filter type: {query}"))),
            },
        })
    }

    fn six_to_four(&self) -> Value {
        let net = self.net;
        match net.groups() {
            [.., high, low]
                if net.is_v4() && !net.is_multicast() && (net.hostmask() == 0 || net.address != net.first()) =>
            {
                format!("2002:{high:04x}:{low:04x}::1/48").into()
            }
            [0x2002, ..] if !self.has_prefix || net.address != net.first() => self.only_if(true),
            _ => NO,
        }
    }
}

fn is_public(net: Net) -> bool {
    net.is_global() && !net.is_multicast() && !net.is_netmask() && !net.is_hostmask()
}

fn to_v4(net: Net) -> Option<Net> {
    let compatible =
        || net.prefix.checked_sub(96).filter(|_| net.address >> 32 == 0).map(|prefix| Net { bits: 32, prefix, ..net });
    net.unmapped().or_else(compatible)
}

fn peer(net: Net) -> Result<Value> {
    match (net.hostmask(), net.address & 3) {
        (1, _) => Ok(net.ip_of(net.address ^ 1)),
        (3, 0) => Err(Diagnostic::new("Network address of /30 has no peer")),
        (3, 3) => Err(Diagnostic::new("Broadcast address of /30 has no peer")),
        (3, _) => Ok(net.ip_of(net.address ^ 3)),
        _ => Err(Diagnostic::new("Not a point-to-point network")),
    }
}

fn reverse_name(net: Net) -> String {
    match net.is_v4() {
        true => net.ip().rsplit('.').flat_map(|octet| [octet, "."]).collect::<String>() + "in-addr.arpa.",
        false => {
            format!("{:032x}", net.address).chars().rev().flat_map(|digit| [digit, '.']).collect::<String>()
                + "ip6.arpa."
        }
    }
}

fn check_type(input: &Value) -> Result<()> {
    match input.type_name() {
        "str" | "int" | "bool" | "list" | "tuple" => Ok(()),
        other => Err(Diagnostic::new(format!("Unrecognized type <{other}>: expected an address or a list of them"))),
    }
}

fn ipaddr(input: &Value, query: &str, version: Option<i64>) -> Result<Value> {
    check_type(input)?;
    select(input, query, version)
}

/// A list keeps only the answers that are true.
fn select(input: &Value, query: &str, version: Option<i64>) -> Result<Value> {
    let Some(items) = input.as_list() else {
        return GivenAddress::new(input, version).map_or(Ok(NO), |subject| subject.answer(query));
    };
    let answers = items.iter().map(|item| select(item, query, version)).collect::<Result<Vec<_>>>()?;
    Ok(answers.into_iter().filter(Value::is_truthy).collect())
}

fn ipwrap(input: Value, call: &mut FunctionCall) -> Result<Value> {
    check_type(&input)?;
    let query = call.bind(["query?"])?[0].text_or("")?;
    let wrap = |item: &Value| match GivenAddress::new(item, None) {
        Some(subject) if subject.answer(&query)?.is_truthy() => Ok(subject.wrapped()),
        _ => Ok(item.clone()),
    };
    input.as_list().map_or_else(|| wrap(&input), |items| items.iter().map(wrap).collect())
}
