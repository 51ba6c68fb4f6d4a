//! The HTTP client under an object store.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use futures::future::BoxFuture;
use kube_utils::text::root_cause;
use object_store::{
    ClientOptions, RetryConfig,
    client::{HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService},
};
use reqwest::{
    ClientBuilder,
    dns::{Addrs, Name, Resolve, Resolving},
};

use crate::transfer::TransferError;

pub(super) const OFF_LIMITS: &str = "it is the operator's own address, or a cloud's metadata service";
/// The metadata services that are not at a link-local address: Amazon's, Google's and Alibaba's.
const METADATA: [IpAddr; 4] = [
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
];

#[derive(Clone, Debug)]
pub(super) struct Transport {
    client: reqwest::Client,
    /// Whether every key starts with a slash. Upstream writes such keys to GCS, and `object_store`
    /// cannot name them. GCS does not sign URLs, so the slash can be put in on the way.
    is_rooted: bool,
}

/// DNS, for a host that a tenant has chosen.
pub(super) struct Guarded;

impl Transport {
    pub(super) fn new(client: ClientBuilder) -> Result<Self, TransferError> {
        let client = client.build();
        Ok(Self {
            client: client.map_err(|error| TransferError::Store(root_cause(&error)))?,
            is_rooted: false,
        })
    }

    pub(super) fn rooted(&self) -> Self {
        Self {
            is_rooted: true,
            ..self.clone()
        }
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

impl HttpService for Transport {
    fn call<'this, 'call>(&'this self, mut request: HttpRequest) -> BoxFuture<'call, Result<HttpResponse, HttpError>>
    where
        'this: 'call,
        Self: 'call,
    {
        Box::pin(async move {
            if self.is_rooted {
                let uri = rooted(&request.uri().to_string()).parse();
                *request.uri_mut() = uri.map_err(|error| HttpError::new(HttpErrorKind::Request, error))?;
            }
            self.client.call(request).await
        })
    }
}

impl Resolve for Guarded {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if found.iter().any(|addr| is_off_limits(addr.ip())) {
                return Err(format!("{} is refused: {OFF_LIMITS}", name.as_str()).into());
            }
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

pub(super) fn is_off_limits(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    is_link_local || address.is_loopback() || address.is_unspecified() || METADATA.contains(&address)
}

/// No limit on a whole request, since a snapshot may be large; only on silence. TCP keepalive is reqwest's default.
pub(super) fn client() -> ClientBuilder {
    reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_mins(1))
        .redirect(reqwest::redirect::Policy::none())
}

/// Brief, since a whole attempt is retried too, and that shows in the status.
pub(super) fn retry() -> RetryConfig {
    RetryConfig {
        max_retries: 3,
        ..RetryConfig::default()
    }
}

/// `uri` is `scheme://host/bucket/key`, or `scheme://host/bucket?query` for a list.
fn rooted(uri: &str) -> String {
    let path = uri.split('?').next().unwrap_or(uri);
    match path.match_indices('/').nth(3) {
        Some((slash, _)) => format!("{}/%2F{}", &uri[..slash], &uri[slash + 1..]),
        None if uri.contains("&prefix=") => {
            uri.replacen("&prefix=", "&prefix=%2F", 1)
                .replacen("&start-after=", "&start-after=%2F", 1)
        }
        None => format!("{uri}&prefix=%2F"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_that_leads_to_the_operator_itself_is_refused() {
        let refusal = Guarded.resolve("localhost".parse().unwrap()).await.err().unwrap();
        assert!(refusal.to_string().contains(OFF_LIMITS));
    }
}
