//! The `network` group, the resolver's settings and storage network names.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use sdk::prelude::*;

use super::interfaces::{self, Address4, Address6};
use super::{Probe, assignment};

/// Public addresses, whose route is the default route. Nothing is sent to them.
const FAR_AWAY: (Ipv4Addr, Ipv6Addr) =
    (Ipv4Addr::new(8, 8, 8, 8), Ipv6Addr::new(0x2404, 0x6800, 0x400a, 0x800, 0, 0, 0, 0x1012));

#[derive(Debug, PartialEq, Eq)]
struct Route {
    device: String,
    gateway: Option<IpAddr>,
    source: Option<IpAddr>,
}

pub fn collect(probe: &Probe) -> JsonMap {
    let (all4, all6) = (interfaces::addresses4(probe), interfaces::addresses6(&probe.text("/proc/net/if_inet6")));
    let mut devices = probe.names_in("/sys/class/net");
    devices.retain(|name| name != "bonding_masters");
    let mut interfaces = JsonMap::new();
    for device in devices.iter().map(String::as_str).chain(all4.iter().map(|address| address.label.as_str())) {
        if !interfaces.contains_key(device) {
            interfaces.insert(device.into(), interface(probe, device, &all4, &all6).into());
        }
    }

    let route4 = ask_route(probe, "-4", FAR_AWAY.0.into()).or_else(|| kernel_route4(&probe.text("/proc/net/route")));
    let route6 =
        ask_route(probe, "-6", FAR_AWAY.1.into()).or_else(|| kernel_route6(&probe.text("/proc/net/ipv6_route")));
    let default = |route: Option<Route>, address_facts: &dyn Fn(&Route) -> Option<JsonMap>| {
        let Some(route) = route else { return JsonMap::new() };
        let mut facts = fields! { gateway: route.gateway, interface: route.device };
        facts.retain(|_, value| !value.is_null());
        if let (Some(address), Some(interface)) = (address_facts(&route), interfaces.get(&route.device)) {
            facts.extend(address);
            facts.extend(fields! { macaddress: interface["macaddress"].as_str().unwrap_or_default(), mtu: interface["mtu"], r#type: interface["type"] });
        }
        facts
    };
    let serves = |route: &Route, device: &str, address: IpAddr| {
        route.source.map_or(device == route.device, |source| source == address)
    };
    let default_ipv4 = default(route4, &|route| {
        let address = all4.iter().find(|address| serves(route, address.device(), address.address.into()))?;
        Some(address.facts().into_iter().chain(fields! { alias: address.label }).collect())
    });
    let default_ipv6 = default(route6, &|route| {
        all6.iter().find(|address| serves(route, &address.device, address.address.into())).map(Address6::facts)
    });

    let (plain4, plain6) = (all4.iter().map(|address| address.address), all6.iter().map(|address| address.address));
    let loopback_networks = all4.iter().filter(|address| address.device() == "lo" && address.prefix < 32);
    let loopback_networks =
        loopback_networks.map(|address| (address.address & address.netmask(), format!("/{}", address.prefix)));
    let mut sorted4 = Vec::from_iter(plain4.clone().map(|address| (address, String::new())).chain(loopback_networks));
    let mut sorted6 = Vec::from_iter(plain6.clone());
    sorted4.sort_unstable();
    sorted6.sort_unstable();
    let mut facts = fields! {
        interfaces: interfaces.keys().collect::<Vec<_>>(),
        default_ipv4: default_ipv4,
        default_ipv6: default_ipv6,
        all_ipv4_addresses: plain4.filter(|address| !address.is_loopback()).collect::<Vec<_>>(),
        all_ipv6_addresses: plain6.filter(|address| !address.is_loopback()).collect::<Vec<_>>(),
        locally_reachable_ips: fields! {
            ipv4: sorted4.iter().map(|(address, prefix)| format!("{address}{prefix}")).collect::<Vec<_>>(),
            ipv6: sorted6,
        },
    };
    facts.extend(interfaces.into_iter().map(|(name, facts)| (name.replace(':', "_"), facts)));
    facts
}

fn interface(probe: &Probe, label: &str, all4: &[Address4], all6: &[Address6]) -> JsonMap {
    let mut facts = if label.contains(':') { JsonMap::new() } else { interfaces::describe(probe, label) };
    // To the kernel, an address is secondary if its device has an earlier one in the same network.
    let is_secondary = |address: &Address4| {
        let place = |it: &Address4| (it.address & it.netmask(), it.prefix);
        all4.iter().find(|other| other.device() == address.device() && place(other) == place(address)) != Some(address)
    };
    let first = all4.iter().find(|address| address.label == label && !is_secondary(address));
    facts.extend(first.map(|first| ("ipv4".to_owned(), first.facts().into())));
    let is_own = |address: &Address4| address.label == label || (address.device() == label && is_secondary(address));
    let own4 = all4.iter().filter(|address| is_own(address) && Some(*address) != first).map(Address4::facts);
    let own6 = all6.iter().filter(|address| address.device == label).map(Address6::facts);
    for (name, addresses) in [("ipv4_secondaries", own4.collect::<Vec<_>>()), ("ipv6", own6.collect())] {
        if !addresses.is_empty() {
            facts.insert(name.to_owned(), addresses.into());
        }
    }
    facts
}

/// `ip` follows policy routing too, so it is asked first.
fn ask_route(probe: &Probe, family: &str, destination: IpAddr) -> Option<Route> {
    let answer = probe.output("ip", &[family, "route", "get", &destination.to_string()])?;
    let after = |key| answer.split_whitespace().skip_while(|word| *word != key).nth(1);
    let address = |key| after(key).and_then(|address| address.parse().ok());
    Some(Route { device: after("dev")?.into(), gateway: address("via"), source: address("src") })
}

fn kernel_route4(table: &str) -> Option<Route> {
    let default = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [device, "00000000", gateway, _, _, _, metric, "00000000", ..] => {
            let gateway = Ipv4Addr::from(u32::from_str_radix(gateway, 16).ok()?.to_ne_bytes());
            let gateway = (!gateway.is_unspecified()).then_some(gateway.into());
            Some((metric.parse::<u32>().ok()?, Route { device: device.into(), gateway, source: None }))
        }
        _ => None,
    };
    table.lines().filter_map(default).min_by_key(|(metric, _)| *metric).map(|(_, route)| route)
}

fn kernel_route6(table: &str) -> Option<Route> {
    let default = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        // The kernel's own route to nowhere is on `lo`.
        [_, "00", _, _, gateway, metric, _, _, _, device] if device != "lo" => {
            let gateway = Ipv6Addr::from(u128::from_str_radix(gateway, 16).ok()?);
            let gateway = (!gateway.is_unspecified()).then_some(gateway.into());
            Some((u32::from_str_radix(metric, 16).ok()?, Route { device: device.into(), gateway, source: None }))
        }
        _ => None,
    };
    table.lines().filter_map(default).min_by_key(|(metric, _)| *metric).map(|(_, route)| route)
}

pub fn dns(probe: &Probe) -> JsonMap {
    fields! { dns: parse_resolv_conf(&probe.text("/etc/resolv.conf")) }
}

fn parse_resolv_conf(text: &str) -> JsonMap {
    let mut facts = JsonMap::new();
    for mut words in text.lines().map(str::split_whitespace) {
        match words.next() {
            Some("nameserver") => {
                let servers = facts.entry("nameservers").or_insert_with(|| Json::Array(Vec::new()));
                servers.as_array_mut().into_iter().for_each(|servers| servers.extend(words.by_ref().map(Json::from)));
            }
            Some("domain") => facts.extend(words.next().map(|domain| ("domain".to_owned(), domain.into()))),
            Some(key @ ("search" | "sortlist")) => _ = facts.insert(key.into(), words.collect()),
            Some("options") => {
                let option = |word: &str| {
                    word.split_once(':').map_or((word.into(), true.into()), |(key, value)| (key.into(), value.into()))
                };
                facts.insert("options".into(), Json::Object(words.map(option).collect()));
            }
            _ => {}
        }
    }
    facts
}

pub fn fibre_channel(probe: &Probe) -> JsonMap {
    let port_name =
        |host: &String| Some(probe.value(&format!("/sys/class/fc_host/{host}/port_name"))?.replacen("0x", "", 1));
    fields! { fibre_channel_wwn: probe.names_in("/sys/class/fc_host").iter().filter_map(port_name).collect::<Vec<_>>() }
}

pub fn iscsi(probe: &Probe) -> JsonMap {
    fields! { iscsi_iqn: assignment(&probe.text("/etc/iscsi/initiatorname.iscsi"), "InitiatorName").unwrap_or_default() }
}

pub fn nvme(probe: &Probe) -> JsonMap {
    fields! { hostnqn: probe.text("/etc/nvme/hostnqn").lines().find(|line| line.starts_with("nqn.")).unwrap_or_default() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_default_route_with_the_lowest_metric_wins() {
        let gateway = u32::from_ne_bytes([192, 0, 2, 1]);
        let table = format!(
            "Iface Destination\nwlan0 00000000 00000000 3 0 0 600 00000000 0\neth0 00000000 {gateway:08X} 3 0 0 100 00000000 0\n"
        );
        assert_eq!(
            kernel_route4(&table),
            Some(Route { device: "eth0".into(), gateway: "192.0.2.1".parse().ok(), source: None })
        );
    }

    #[test]
    fn resolver_settings_are_collected() {
        let facts =
            parse_resolv_conf("# note\nnameserver 192.0.2.1\nnameserver ::1\nsearch a b\noptions ndots:2 edns0\n");
        let expected = json!({"nameservers": ["192.0.2.1", "::1"], "search": ["a", "b"], "options": {"ndots": "2", "edns0": true}});
        assert_eq!(Json::from(facts), expected);
    }
}
