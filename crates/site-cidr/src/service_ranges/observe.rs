//! What the API server tells of the Service ranges.

use ipnet::IpNet;
use k8s_openapi::api::core::v1::Service;
use kube::CustomResource;
use kube_utils::{ApiError, Client, Key};
use serde::{Deserialize, Serialize};

use crate::{
    input::cidr,
    ledger::{
        Ledger,
        spared::{Source, widest_service_range},
    },
    node::parse_address,
};

/// The kubelet sets it in every Pod. `KUBERNETES_SERVICE_HOST` is often overridden with a Node's address.
const ADDRESS_VARIABLE: &str = "KUBERNETES_PORT_443_TCP_ADDR";

/// A `ServiceCIDR`, which k8s-openapi has only under its version features from 1.33 on.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize)]
#[kube(
    group = "networking.k8s.io",
    version = "v1",
    kind = "ServiceCIDR",
    root = "ServiceCidr",
    schema = "disabled"
)]
pub(crate) struct ServiceCidrSpec {
    #[serde(default)]
    cidrs: Vec<String>,
}

impl ServiceCidr {
    pub(crate) fn ranges(&self) -> impl Iterator<Item = IpNet> {
        self.spec.cidrs.iter().filter_map(|text| cidr::parse_stored(text))
    }
}

/// What could be learnt of the Service ranges.
pub(crate) enum Services {
    Published(Vec<IpNet>),
    /// The widest that the range of the first family can be, if even that is known.
    Presumed(Option<IpNet>),
}

impl Services {
    /// One that is being deleted counts, since it lasts as long as Services use it.
    pub(super) fn published<'a>(objects: impl IntoIterator<Item = &'a ServiceCidr>) -> Option<Self> {
        let ranges: Vec<IpNet> = objects.into_iter().flat_map(ServiceCidr::ranges).collect();
        // A cluster always has a range, so an empty list says nothing.
        (!ranges.is_empty()).then_some(Self::Published(ranges))
    }

    /// Asks the API server. Only what is forbidden or not served is done without.
    pub(crate) async fn find(client: &Client) -> Result<Self, ApiError> {
        if let Some(published) = Self::published(&unless_denied(client.list::<ServiceCidr>().await)?) {
            return Ok(published);
        }
        let service = unless_denied(client.get::<Service>(&Key::new("default", "kubernetes")).await)?;
        let address = service.and_then(|service| service.spec?.cluster_ip);
        let address = address.or_else(|| std::env::var(ADDRESS_VARIABLE).ok());
        Ok(Self::Presumed(
            address.as_deref().and_then(parse_address).map(widest_service_range),
        ))
    }

    /// A presumption counts only while nothing better is known.
    pub(crate) fn enter(self, ledger: &mut Ledger) {
        match self {
            Self::Published(ranges) => {
                ledger.spare(Source::Published, ranges);
                ledger.spare(Source::Presumed, []);
            }
            Self::Presumed(Some(range)) if !ledger.knows_services() => ledger.spare(Source::Presumed, [range]),
            Self::Presumed(_) => {}
        }
    }
}

fn unless_denied<T: Default>(read: Result<T, ApiError>) -> Result<T, ApiError> {
    read.or_else(|error| {
        if error.is_forbidden() || error.is_not_found() {
            Ok(T::default())
        } else {
            Err(error)
        }
    })
}
