//! Address ranges, as people and clusters write them.

use std::{collections::BTreeMap, fmt, iter::successors};

use ipnet::{IpNet, Ipv4Net};

use super::text::quoted;

/// An address family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    /// IPv4.
    Ipv4,
    /// IPv6.
    Ipv6,
}

impl Family {
    /// In the order of the `podCIDRs` of a Site's members.
    pub(crate) const BOTH: [Self; 2] = [Self::Ipv4, Self::Ipv6];

    pub(crate) fn of(range: IpNet) -> Self {
        match range {
            IpNet::V4(_) => Self::Ipv4,
            IpNet::V6(_) => Self::Ipv6,
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ipv4 => "IPv4",
            Self::Ipv6 => "IPv6",
        })
    }
}

/// A text that is not an address with a prefix length.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is not a CIDR, such as 10.244.0.0/16 or fd00::/48", quoted(.0))]
pub struct ParseCidrError(String);

pub(crate) fn parse(text: &str) -> Result<IpNet, ParseCidrError> {
    text.parse().map(canonical).map_err(|_| ParseCidrError(text.to_owned()))
}

/// Parses a Node's pod CIDR. Older API servers stored `010.1.0.0/24` and read it as decimal, and
/// to skip such a range would be to hand it out again.
pub(crate) fn parse_stored(text: &str) -> Option<IpNet> {
    parse(text).ok().or_else(|| {
        let numbers: Vec<u8> = text
            .split(['.', '/'])
            .map(|number| number.parse().ok())
            .collect::<Option<_>>()?;
        let [a, b, c, d, length] = numbers[..] else { return None };
        Some(Ipv4Net::new([a, b, c, d].into(), length).ok()?.trunc().into())
    })
}

/// The range without host bits. As in Kubernetes, an IPv4-mapped range is the IPv4 range.
pub(crate) fn canonical(range: IpNet) -> IpNet {
    let range = range.trunc();
    let IpNet::V6(six) = range else { return range };
    let unmapped = || Ipv4Net::new(six.addr().to_ipv4_mapped()?, six.prefix_len().checked_sub(96)?).ok();
    unmapped().map_or(range, IpNet::V4)
}

/// Two CIDRs that share an address are always nested.
pub(crate) fn overlap(a: IpNet, b: IpNet) -> bool {
    a.contains(&b) || b.contains(&a)
}

/// One of `ranges` that overlaps `range`, found without reading them all.
pub(crate) fn find_overlap<T>(ranges: &BTreeMap<IpNet, T>, range: IpNet) -> Option<(&IpNet, &T)> {
    let within = ranges.range(range..).next().filter(|(next, _)| range.contains(*next));
    within.or_else(|| successors(range.supernet(), IpNet::supernet).find_map(|wider| ranges.get_key_value(&wider)))
}

/// The ranges as Go prints a list: `[10.0.0.0/24 fd00::/64]`.
pub(crate) fn list(ranges: &[IpNet]) -> String {
    format!("[{}]", texts(ranges).join(" "))
}

pub(crate) fn texts<'a>(ranges: impl IntoIterator<Item = &'a IpNet>) -> Vec<String> {
    ranges.into_iter().map(IpNet::to_string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_one_form() {
        for (text, expected) in [
            ("10.1.2.3/16", "10.1.0.0/16"),
            ("FD00:0000:0:0:0100::1/72", "fd00::100:0:0:0/72"),
            ("::ffff:10.1.2.0/120", "10.1.2.0/24"),
            ("::ffff:10.1.2.0/64", "::/64"),
        ] {
            assert_eq!(parse(text).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for text in [
            "",
            "10.0.0.0",
            "10.0.0.0/33",
            " 10.0.0.0/8",
            "010.0.0.0/8",
            "10.0/16",
            "fe80::%eth0/64",
        ] {
            assert!(
                parse(text)
                    .unwrap_err()
                    .to_string()
                    .starts_with(&format!("{text:?} is not a CIDR"))
            );
        }
    }

    #[test]
    fn an_overlap_is_found_from_either_side() {
        let ranges = ["10.0.0.0/8", "10.1.0.0/16", "192.168.1.0/24"]
            .map(|text| (parse(text).unwrap(), text))
            .into();
        for (range, expected) in [
            ("10.2.0.0/16", Some("10.0.0.0/8")),
            ("192.168.0.0/16", Some("192.168.1.0/24")),
            ("192.168.1.0/24", Some("192.168.1.0/24")),
            ("192.168.0.0/24", None),
            ("::/0", None),
        ] {
            assert_eq!(
                find_overlap(&ranges, parse(range).unwrap()).map(|(_, text)| *text),
                expected
            );
        }
    }

    #[test]
    fn a_stored_range_may_have_leading_zeros() {
        assert_eq!(parse_stored("010.001.0.0/24"), parse("10.1.0.0/24").ok());
        assert_eq!(["10.1.0/24", "010.1.0.0/33", "nonsense"].map(parse_stored), [None; 3]);
    }
}
