//! An IP address with its prefix length.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use base::value::Value;
use num_bigint::BigInt;

/// What IANA lists as not reachable from the internet, and the exceptions inside those ranges.
const NOT_GLOBAL: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
    192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 ::/127 ::ffff:0:0/96 \
    64:ff9b:1::/48 100::/64 2001::/23 2001:db8::/32 2002::/16 fc00::/7 fe80::/10";
const GLOBAL_AFTER_ALL: &str =
    "192.0.0.9 192.0.0.10 2001:1::1 2001:1::2 2001:3::/32 2001:4:112::/48 2001:20::/28 2001:30::/28";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Net {
    /// 32 or 128.
    pub bits: u32,
    pub address: u128,
    pub prefix: u32,
}

impl Net {
    fn host(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self { bits: 32, address: address.to_bits().into(), prefix: 32 },
            IpAddr::V6(address) => Self { bits: 128, address: address.to_bits(), prefix: 128 },
        }
    }

    /// `address`, `address/prefix`, `address/netmask` or `address/hostmask`.
    pub fn parse(text: &str) -> Option<Self> {
        let Some((address, suffix)) = text.split_once('/') else { return text.parse().ok().map(Self::host) };
        let host = Self::host(address.parse().ok()?);
        let by_mask =
            || Self::parse(suffix).filter(|mask| mask.bits == host.bits && !suffix.contains('/'))?.mask_length();
        host.with_prefix(suffix.parse().ok().or_else(by_mask)?)
    }

    /// Also takes the address as a number. That is IPv4 if it fits, unless `prefers_v6`.
    pub fn parse_lenient(text: &str, prefers_v6: bool) -> Option<Self> {
        let (digits, prefix) = text.split_once('/').map_or((text, None), |(digits, prefix)| (digits, Some(prefix)));
        let Some(address) = digits.parse::<u128>().ok().filter(|_| !digits.starts_with('+')) else {
            return Self::parse(text);
        };
        let fits = |bits: u32| {
            let host = Self { bits, address, prefix: bits };
            if address > host.all_ones() {
                return None;
            }
            host.with_prefix(prefix.map_or(Ok(bits), str::parse).ok()?)
        };
        if prefers_v6 { fits(128) } else { fits(32).or_else(|| fits(128)) }
    }

    pub fn with_prefix(self, prefix: u32) -> Option<Self> {
        (prefix <= self.bits).then_some(Self { prefix, ..self })
    }

    pub fn at(self, address: u128) -> Self {
        Self { address, ..self }
    }

    pub fn is_v4(self) -> bool {
        self.bits == 32
    }

    pub fn all_ones(self) -> u128 {
        u128::MAX >> (128 - self.bits)
    }

    pub fn hostmask(self) -> u128 {
        self.all_ones().checked_shr(self.prefix).unwrap_or(0)
    }

    pub fn netmask(self) -> u128 {
        self.all_ones() ^ self.hostmask()
    }

    pub fn is_hostmask(self) -> bool {
        self.address & self.address.wrapping_add(1) == 0
    }

    pub fn is_netmask(self) -> bool {
        self.at(self.address ^ self.all_ones()).is_hostmask()
    }

    fn mask_length(self) -> Option<u32> {
        let ones = self.address.count_ones();
        if self.is_netmask() { Some(ones) } else { self.is_hostmask().then_some(self.bits - ones) }
    }

    pub fn first(self) -> u128 {
        self.address & self.netmask()
    }

    pub fn last(self) -> u128 {
        self.address | self.hostmask()
    }

    pub fn network(self) -> Self {
        self.at(self.first())
    }

    pub fn size(self) -> BigInt {
        BigInt::from(self.hostmask()) + 1
    }

    /// The first and last address that a host can have. A network of two has no special ones.
    pub fn usable(self) -> Option<(u128, u128)> {
        match self.hostmask() {
            0 => None,
            1 => Some((self.first(), self.last())),
            _ => Some((self.first() + 1, self.last() - 1)),
        }
    }

    /// Negative numbers count from the end.
    pub fn nth(self, index: i128) -> Option<Self> {
        let distance = Some(if index < 0 { index.unsigned_abs() - 1 } else { index as u128 })
            .filter(|distance| *distance <= self.hostmask())?;
        Some(self.at(if index < 0 { self.last() - distance } else { self.first() + distance }))
    }

    pub fn contains(self, other: Self) -> bool {
        self.bits == other.bits && self.first() <= other.first() && other.last() <= self.last()
    }

    /// Whether the address lies in one of these ranges, which are separated by spaces.
    pub fn is_within(self, ranges: &str) -> bool {
        ranges.split(' ').filter_map(Self::parse).any(|range| range.contains(Self { prefix: self.bits, ..self }))
    }

    pub fn is_global(self) -> bool {
        !self.is_within(NOT_GLOBAL) || self.is_within(GLOBAL_AFTER_ALL)
    }

    pub fn is_multicast(self) -> bool {
        self.is_within("224.0.0.0/4 ff00::/8")
    }

    pub fn is_loopback(self) -> bool {
        self.is_within("127.0.0.0/8 ::1")
    }

    /// The IPv4 address inside `::ffff:a.b.c.d`.
    pub fn unmapped(self) -> Option<Self> {
        if self.address >> 32 != 0xffff {
            return None;
        }
        let prefix = self.prefix.checked_sub(96)?;
        Some(Self { bits: 32, address: self.address & 0xffff_ffff, prefix })
    }

    pub fn groups(self) -> [u16; 8] {
        Ipv6Addr::from_bits(self.address).segments()
    }

    /// The address alone.
    pub fn ip(self) -> String {
        let low = Ipv4Addr::from_bits(self.address as u32);
        match self.address >> 16 {
            _ if self.is_v4() => low.to_string(),
            1..=0xffff => format!("::{low}"),
            _ => Ipv6Addr::from_bits(self.address).to_string(),
        }
    }

    pub fn ip_of(self, address: u128) -> Value {
        self.at(address).ip().into()
    }
}

impl fmt::Display for Net {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.ip(), self.prefix)
    }
}

impl From<Net> for Value {
    fn from(net: Net) -> Self {
        net.to_string().into()
    }
}
