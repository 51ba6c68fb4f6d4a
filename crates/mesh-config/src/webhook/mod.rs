//! What the API server asks before it stores one of Aether's resources.

#[cfg(feature = "controller")]
mod chain_filters;
mod edge_config;
mod endpoint_policy;
mod http_filter;
mod http_route;
mod mesh_config;
mod target;
mod verdict;

pub use self::mesh_config::MeshConfigValidator;

/// The validators of MeshConfig, `EdgeConfig`, `EndpointPolicy`, `HTTPFilter` and HTTPRoute. That of `HTTPFilter`
/// lists the others of its kind with `client`, and warns if it cannot.
#[cfg(feature = "controller")]
pub fn validators(client: kube::Client) -> crate::admission::Dispatcher {
    let alone = [
        edge_config::VALIDATOR,
        endpoint_policy::VALIDATOR,
        http_route::VALIDATOR,
    ];
    alone
        .into_iter()
        .fold(crate::admission::Dispatcher::default(), |all, one| {
            all.with(one.kind, one)
        })
        .with(crate::api::KIND, MeshConfigValidator)
        .with(http_filter::KIND, chain_filters::HttpFilterValidator { client })
}
