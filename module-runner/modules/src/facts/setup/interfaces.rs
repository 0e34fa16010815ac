//! Network interfaces: their addresses from the kernel, and the rest from /sys/class/net.

use std::net::Ipv4Addr;

use sdk::prelude::*;

use super::Probe;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address4 {
    /// The interface's name, or an alias such as `eth0:1`.
    pub label: String,
    pub address: Ipv4Addr,
    pub prefix: u32,
    pub broadcast: Option<Ipv4Addr>,
}

impl Address4 {
    pub fn device(&self) -> &str {
        self.label.split(':').next().unwrap_or_default()
    }

    pub fn netmask(&self) -> Ipv4Addr {
        u32::MAX.checked_shl(32_u32.saturating_sub(self.prefix)).unwrap_or(0).into()
    }

    pub fn facts(&self) -> JsonMap {
        fields! {
            address: self.address,
            broadcast: self.broadcast.map(|address| address.to_string()).unwrap_or_default(),
            netmask: self.netmask(),
            network: self.address & self.netmask(),
            prefix: self.prefix.to_string(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address6 {
    pub device: String,
    pub address: std::net::Ipv6Addr,
    pub prefix: u8,
    pub scope: &'static str,
}

impl Address6 {
    pub fn facts(&self) -> JsonMap {
        fields! { address: self.address, prefix: self.prefix.to_string(), scope: self.scope }
    }
}

pub fn addresses4(probe: &Probe) -> Vec<Address4> {
    if !probe.target.is_native() {
        return probe
            .output("ip", &["-o", "-4", "addr"])
            .unwrap_or_default()
            .lines()
            .filter_map(parse_ip_line)
            .collect();
    }
    let address_of = |address: *const libc::sockaddr| {
        // SAFETY: getifaddrs gives null or a whole socket address, of the type that its family names.
        unsafe {
            let is_ipv4 = i32::from(address.as_ref()?.sa_family) == libc::AF_INET;
            is_ipv4.then(|| {
                Ipv4Addr::from(u32::from_be(address.cast::<libc::sockaddr_in>().read_unaligned().sin_addr.s_addr))
            })
        }
    };
    let (mut list, mut found) = (std::ptr::null_mut(), Vec::new());
    // SAFETY: the list is read only between the call that makes it and the call that frees it.
    unsafe {
        if libc::getifaddrs(&mut list) != 0 {
            return found;
        }
        for entry in std::iter::successors(list.as_ref(), |entry| entry.ifa_next.as_ref()) {
            let (Some(address), Some(netmask)) = (address_of(entry.ifa_addr), address_of(entry.ifa_netmask)) else {
                continue;
            };
            #[cfg(target_os = "linux")]
            let other_end = entry.ifa_ifu;
            #[cfg(not(target_os = "linux"))]
            let other_end = entry.ifa_dstaddr;
            let broadcasts = |other: &Ipv4Addr| entry.ifa_flags & libc::IFF_BROADCAST as u32 != 0 && *other != address;
            found.push(Address4 {
                label: std::ffi::CStr::from_ptr(entry.ifa_name).to_string_lossy().into_owned(),
                address,
                prefix: netmask.to_bits().count_ones(),
                broadcast: address_of(other_end).filter(broadcasts),
            });
        }
        libc::freeifaddrs(list);
    }
    found
}

fn parse_ip_line(line: &str) -> Option<Address4> {
    let words: Vec<_> = line.split('\\').next()?.split_whitespace().collect();
    let after = |key| words.iter().skip_while(|word| **word != key).nth(1);
    let (address, prefix) = after("inet").map(|cidr| cidr.split_once('/').unwrap_or((cidr, "32")))?;
    let broadcast = after("brd").and_then(|address| address.parse().ok());
    Some(Address4 {
        label: (*words.last()?).into(),
        address: address.parse().ok()?,
        prefix: prefix.parse().ok()?,
        broadcast,
    })
}

/// From /proc/net/if_inet6, widest scope first as `ip` lists them.
pub fn addresses6(table: &str) -> Vec<Address6> {
    let parse = |line: &str| {
        let [address, _, prefix, scope, _, device] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let scope = match scope {
            "10" => "host",
            "20" => "link",
            "40" => "site",
            _ => "global",
        };
        let (address, prefix) = (u128::from_str_radix(address, 16).ok()?.into(), u8::from_str_radix(prefix, 16).ok()?);
        Some(Address6 { device: device.into(), address, prefix, scope })
    };
    let mut found: Vec<_> = table.lines().filter_map(parse).collect();
    found.sort_by_key(|address| address.scope != "global");
    found
}

/// The facts of one interface, except for its addresses.
pub fn describe(probe: &Probe, device: &str) -> JsonMap {
    let folder = format!("/sys/class/net/{device}");
    let (read, has) =
        (|file: &str| probe.value(&join(&folder, file)), |file: &str| probe.target.exists(&join(&folder, file)));
    let linked = |file: &str| probe.target.read_link(&join(&folder, file)).ok().map(|link| basename(&link).to_owned());
    let flags = read("flags").and_then(|flags| u32::from_str_radix(flags.trim_start_matches("0x"), 16).ok());
    let kind = match read("type").as_deref() {
        _ if has("bridge") => "bridge",
        _ if has("bonding") => "bonding",
        Some("1") => "ether",
        Some("32") => "infiniband",
        Some("512") => "ppp",
        Some("772") => "loopback",
        Some("65534") => "tunnel",
        _ => "unknown",
    };
    let mut facts = fields! {
        device: device,
        macaddress: read("address").filter(|address| address != "00:00:00:00:00:00"),
        mtu: probe.number(&join(&folder, "mtu")),
        active: read("operstate").map(|state| state != "down"),
        module: linked("device/driver/module"),
        r#type: kind,
        pciid: linked("device"),
        speed: probe.number(&join(&folder, "speed")),
        promisc: flags.map(|flags| flags & 0x100 != 0),
        perm_macaddress: read("bonding_slave/perm_hwaddr"),
    };
    if kind == "bridge" {
        let (ports, stp) = (probe.names_in(&join(&folder, "brif")), read("bridge/stp_state").map(|state| state == "1"));
        facts.extend(fields! { interfaces: ports, id: read("bridge/bridge_id"), stp: stp });
    }
    if kind == "bonding" {
        let setting = |name: &str| Some(read(&format!("bonding/{name}"))?.split(' ').next()?.to_owned());
        facts.extend(fields! {
            slaves: read("bonding/slaves").unwrap_or_default().split_whitespace().collect::<Vec<_>>(),
            mode: setting("mode"),
            miimon: setting("miimon"),
            lacp_rate: setting("lacp_rate"),
            primary: setting("primary"),
            all_slaves_active: setting("primary").and(setting("all_slaves_active")).map(|value| value == "1"),
        });
    }
    facts.retain(|_, value| !value.is_null());
    facts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ip_output_gives_the_label_and_the_network() {
        let address =
            parse_ip_line(r"2: eth0    inet 192.0.2.9/25 brd 192.0.2.127 scope global eth0:1\   valid_lft forever")
                .unwrap();
        assert_eq!((address.label.as_str(), address.device()), ("eth0:1", "eth0"));
        let facts = address.facts();
        assert_eq!(
            [&facts["netmask"], &facts["network"], &facts["broadcast"]],
            ["255.255.255.128", "192.0.2.0", "192.0.2.127"]
        );
    }
}
