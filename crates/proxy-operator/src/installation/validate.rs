use etcd_operator::Version;
use kube_utils::{Quantity, meta::name, names::is_subdomain, text::excerpt};

use super::Installation;
use crate::{
    access::Selectors,
    api::{PROVIDERS, SESSION_TYPES, spec_error::SpecError},
    formats::syntax::{is_dns_name, is_image_tag},
};

/// `<name>-datastore-discovery` has to be a DNS label.
const NAME_LIMIT: usize = 63 - "-datastore-discovery".len();

impl Installation {
    /// Finds the first fault in the Proxy that would leave an installation half made.
    pub fn validate(&self) -> Result<(), SpecError> {
        let proxy = &*self.proxy;
        let spec = &self.proxy.spec;
        let require = |holds: bool, field, why: &str| if holds { Ok(()) } else { Err(SpecError::new(field, why)) };
        let fits = name(proxy).len() <= NAME_LIMIT && !name(proxy).contains('.');
        let why = format!("at most {NAME_LIMIT} characters, and no dot, fit the names of Services");
        require(fits, "metadata.name", &why)?;
        require(self.has_valid_domain(), "domain", "must be a DNS name")?;
        require(is_image_tag(self.version()), "version", "must be the tag of an image")?;
        for (field, given, known) in [
            ("identityProvider.provider", &spec.identity_provider.provider, PROVIDERS),
            ("session.type", &spec.session.type_, SESSION_TYPES),
        ] {
            let may_work = known.contains(&given.as_str()) || !self.has_known_version();
            require(may_work, field, &format!("must be one of {}", known.join(", ")))?;
        }
        let secret = &spec.identity_provider.client_secret_ref;
        let is_named = is_subdomain(&secret.name) && !secret.key.is_empty();
        let why = "needs the name of a Secret beside the Proxy, and a key";
        require(is_named, "identityProvider.clientSecretRef", why)?;
        let has_keys = spec.session.type_ == "secure_cookie" || is_subdomain(&spec.session.key_secret_ref.name);
        let why = "needs the name of a Secret, unless the type is secure_cookie";
        require(has_keys, "session.keySecretRef", why)?;
        for (field, port) in [("port", spec.port), ("httpPort", spec.http_port)] {
            require(u16::try_from(port).is_ok(), field, "must be a port number")?;
        }
        for (field, replicas) in [
            ("replicas", spec.replicas),
            ("rpcReplicas", spec.rpc_replicas),
            ("dashboardReplicas", spec.dashboard_replicas),
        ] {
            let is_count = (0..=i32::MAX.into()).contains(&replicas);
            require(is_count, field, "must be a count of Pods")?;
        }
        for (field, resources) in [
            ("proxyResources", &spec.proxy_resources),
            ("rpcServerResources", &spec.rpc_server_resources),
        ] {
            let lists = resources.iter().flat_map(|it| [&it.requests, &it.limits]).flatten();
            for amount in lists.flat_map(|list| list.values()) {
                let why = format!("\"{}\" is not a quantity", excerpt(&amount.0));
                require(Quantity::parse(&amount.0).is_some(), field, &why)?;
            }
        }
        if let Some(etcd) = spec.data_store.etcd.as_ref().filter(|etcd| !etcd.version.is_empty()) {
            etcd.version
                .parse::<Version>()
                .map_err(|error| SpecError::new("dataStore.etcd.version", error.to_string()))?;
        }
        Selectors::of(proxy).validate(proxy).map(drop)
    }

    /// Whether it is `latest`, or up to 0.16. A later release or another's build may take other values.
    fn has_known_version(&self) -> bool {
        let tag = self.version().split('@').next().unwrap_or_default();
        let minor = tag.strip_prefix('v').unwrap_or(tag).strip_prefix("0.");
        let minor = minor.and_then(|rest| rest.split(['.', '-']).next()?.parse::<u8>().ok());
        tag == "latest" || minor.is_some_and(|minor| minor <= 16)
    }

    pub(crate) fn has_valid_domain(&self) -> bool {
        is_dns_name(&format!("a.{}", self.proxy.domain()))
    }
}
