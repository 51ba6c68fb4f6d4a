//! The ranges that belong to something other than Pods.

use std::{fmt, net::IpAddr};

use ipnet::IpNet;

use crate::input::cidr::Family;

/// An API server that publishes no `ServiceCIDR` takes no Service range with more host bits.
const MOST_SERVICE_BITS: u8 = 20;

/// Why a range is never handed out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    /// The user calls it a Service range.
    Stated,
    /// The cluster publishes it as a `ServiceCIDR`.
    Published,
    /// It is in the `nodeCidrs` of the Site of this name.
    Site(String),
    /// It is the widest that the Service range can be: see [`widest_service_range`].
    Presumed,
    /// A linking program has set it aside. Nodes may hold it by right.
    Excluded,
}

impl Source {
    /// Whether a Node that holds a part of such a range is surely at fault.
    pub(super) fn is_certain(&self) -> bool {
        !matches!(self, Self::Presumed | Self::Excluded)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stated | Self::Published => f.write_str("a Service range"),
            Self::Site(name) => write!(f, "in the nodeCidrs of Site {name}"),
            Self::Presumed => f.write_str("which may be for Services unless --service-cluster-ip-range says otherwise"),
            Self::Excluded => f.write_str("which is excluded"),
        }
    }
}

/// The widest range in which `first` can be the first address, as that of the Service `kubernetes` is.
pub(crate) fn widest_service_range(first: IpAddr) -> IpNet {
    let own = IpNet::from(first);
    // The range's network address is this one without its last bit.
    let wider = std::iter::successors(own.supernet(), IpNet::supernet).take(MOST_SERVICE_BITS.into());
    let network = own.supernet().map(|pair| pair.network());
    wider
        .take_while(|range| Some(range.network()) == network)
        .last()
        .unwrap_or(own)
}

/// The message for whatever waits because nothing tells where Services of this family are.
pub(crate) fn unknown_services(family: Family) -> String {
    format!(
        "the {family} Service range is unknown: allow list and watch on servicecidrs.networking.k8s.io, \
         or name all Service ranges in --service-cluster-ip-range"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_address_and_the_limit_on_size_bound_the_range() {
        for (first, expected) in [
            ("10.96.0.1", "10.96.0.0/12"),
            ("10.0.0.1", "10.0.0.0/12"),
            ("10.43.0.1", "10.43.0.0/16"),
            ("172.20.0.1", "172.20.0.0/14"),
            ("10.3.7.129", "10.3.7.128/25"),
            ("fd00:96::1", "fd00:96::/108"),
        ] {
            assert_eq!(widest_service_range(first.parse().unwrap()).to_string(), expected);
        }
    }
}
