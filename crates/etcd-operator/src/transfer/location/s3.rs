use std::{net::IpAddr, sync::Arc};

use k8s_openapi::api::core::v1::{Secret, Service};
use kube_utils::{Key, names::is_dns_label, text::excerpt};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use reqwest::{Certificate, ClientBuilder};
use url::{Host, Url};

use super::{
    Locator, bucket,
    http::{self, Guarded, OFF_LIMITS, Transport, is_off_limits},
    references::{check_ambient, text, unusable},
};
use crate::{
    Cluster,
    api::{self, CaSelector, MinioCredentials, MinioStorage, S3Storage},
    backup::Folder,
    transfer::{Store, TransferError},
};

const DEFAULT_REGION: &str = "us-east-1";

/// Where a bucket is.
#[derive(Debug, PartialEq)]
struct Address {
    /// With the bucket's name in its host, unless that goes into the path.
    url: Url,
    is_path_style: bool,
    region: String,
}

impl Locator {
    pub(super) async fn minio(
        &self,
        minio: &MinioStorage,
        cluster: &Cluster,
        folder: Folder,
    ) -> Result<Store, TransferError> {
        let keys = minio.credential_selector.clone().unwrap_or_default();
        let builder = self.with_access_key(&keys, cluster).await?;
        let selector = minio.service_selector.clone().unwrap_or_default();
        let service: Service = self.fetch((&selector).into(), cluster).await?;
        let name = Key::of(&service);
        let port = service.spec.as_ref().and_then(|spec| spec.ports.as_ref()?.first());
        let port = port.ok_or_else(|| TransferError::Settings(format!("the Service {name} has no port")))?;
        let host = format!("{}.{}.svc", name.name(), name.namespace().unwrap_or_default());

        let route = self.network.to_service(&service).await;
        let route = route.map_err(|error| TransferError::Store(error.to_string()))?;
        let (client, port) = match &route {
            Some(route) => (http::client().resolve(&host, route.addr()), route.addr().port().into()),
            None => (http::client().dns_resolver(Guarded), port.port),
        };
        let (scheme, client) = if minio.secure {
            ("https", client)
        } else {
            ("http", without_roots(client))
        };
        let builder = builder.with_endpoint(format!("{scheme}://{host}:{port}"));
        Ok(Store {
            route: route.map(Arc::new),
            ..store(builder, &minio.bucket, client.no_proxy(), folder)?
        })
    }

    pub(super) async fn s3(&self, s3: &S3Storage, cluster: &Cluster, folder: Folder) -> Result<Store, TransferError> {
        let (builder, mut client) = match &s3.credential_selector {
            Some(selector) => (
                self.with_access_key(selector, cluster).await?,
                http::client().dns_resolver(Guarded),
            ),
            None => (self.with_own_key(s3, cluster).await?, http::client()),
        };
        // Only the operator's own environment can have set these.
        let own = |key| builder.get_config_value(&key);
        let endpoint = own(AmazonS3ConfigKey::Endpoint);
        let Address {
            url,
            is_path_style,
            region,
        } = Address::of(s3, endpoint.as_deref(), own(AmazonS3ConfigKey::Region).as_deref())?;
        let host = url.host_str().unwrap_or_default();
        if let Some(addr) = self.network.to_host(host) {
            client = client.no_proxy().resolve(host, addr);
        }
        if let Some(selector) = &s3.ca_selector {
            client = client.tls_certs_only(self.authorities(selector, cluster).await?);
        }
        let builder = builder
            .with_endpoint(url.as_str().trim_end_matches('/'))
            .with_region(region)
            .with_virtual_hosted_style_request(!is_path_style)
            // Not every server has that call.
            .with_disable_bulk_delete(true);
        store(builder, &s3.bucket, client, folder)
    }

    async fn with_access_key(
        &self,
        keys: &MinioCredentials,
        cluster: &Cluster,
    ) -> Result<AmazonS3Builder, TransferError> {
        let secret: Secret = self.fetch(keys.into(), cluster).await?;
        let id_entry = or(&keys.access_key_id_key, "AWS_ACCESS_KEY_ID");
        let id = text(&secret, id_entry)?;
        let key = text(&secret, or(&keys.secret_access_key_key, "AWS_SECRET_ACCESS_KEY"))?;
        if !id.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(unusable(&secret, id_entry, "holds more than one word of ASCII"));
        }
        Ok(AmazonS3Builder::new()
            .with_access_key_id(id)
            .with_secret_access_key(key))
    }

    async fn with_own_key(&self, s3: &S3Storage, cluster: &Cluster) -> Result<AmazonS3Builder, TransferError> {
        check_ambient(cluster)?;
        if !s3.endpoint.is_empty() || s3.ca_selector.is_some() {
            let cause = "the operator's own credentials go to no server that a cluster chooses; name a \
                         credentialSelector, or leave out endpoint and caSelector";
            return Err(TransferError::Settings(cause.to_owned()));
        }
        let find = async || {
            let builder = AmazonS3Builder::from_env()
                .with_bucket_name("any")
                .with_retry(http::retry())
                .with_http_connector(Transport::new(http::client())?);
            Ok::<_, TransferError>(Arc::clone(builder.build()?.credentials()))
        };
        let credentials = self.ambient.aws.get_or_try_init(find).await?;
        Ok(AmazonS3Builder::from_env().with_credentials(Arc::clone(credentials)))
    }

    async fn authorities(&self, selector: &CaSelector, cluster: &Cluster) -> Result<Vec<Certificate>, TransferError> {
        let secret: Secret = self.fetch(selector.into(), cluster).await?;
        let entry = or(&selector.key, api::CA_CERT_FILE);
        let all = Certificate::from_pem_bundle(text(&secret, entry)?.as_bytes());
        (all.ok().filter(|all| !all.is_empty())).ok_or_else(|| unusable(&secret, entry, "holds no PEM certificate"))
    }
}

impl Address {
    /// The last two come from the operator's environment, and count where the spec is silent.
    fn of(s3: &S3Storage, own_endpoint: Option<&str>, own_region: Option<&str>) -> Result<Self, TransferError> {
        let region = or(s3.region.trim(), own_region.unwrap_or(DEFAULT_REGION));
        if !is_dns_label(&region.to_ascii_lowercase().replace('_', "-")) {
            return Err(TransferError::Settings(format!("\"{}\" is no region", excerpt(region))));
        }
        let given = or(s3.endpoint.trim(), own_endpoint.unwrap_or_default());
        // Amazon's certificate covers no bucket with a dot in its name.
        let is_path_style = s3
            .force_path_style
            .unwrap_or(!given.is_empty() || s3.bucket.contains('.'));
        let text = match given {
            "" => format!("https://s3.{region}.amazonaws.com"),
            url if url.contains("://") => url.to_owned(),
            host => format!("https://{host}"),
        };
        // It may hold a password, so it is not quoted.
        let refuse = |cause: &str| TransferError::Settings(format!("endpoint: {cause}"));
        let url = Url::parse(&text).ok().filter(|url| {
            let is_bare = url.username().is_empty() && url.password().or(url.query()).or(url.fragment()).is_none();
            is_bare && matches!(url.scheme(), "http" | "https")
        });
        let mut url = url.ok_or_else(|| refuse("it is no URL of HTTP or HTTPS, without a user and a query"))?;
        let address = match url.host() {
            Some(Host::Ipv4(address)) => Some(IpAddr::from(address)),
            Some(Host::Ipv6(address)) => Some(address.into()),
            _ => None,
        };
        if !s3.endpoint.is_empty() && address.is_some_and(is_off_limits) {
            return Err(refuse(OFF_LIMITS));
        }
        if !is_path_style {
            let host = format!("{}.{}", bucket(&s3.bucket)?, url.host_str().unwrap_or_default());
            (url.set_host(Some(&host))).map_err(|_| refuse("an IP address needs forcePathStyle"))?;
        }
        Ok(Self {
            url,
            is_path_style,
            region: region.to_owned(),
        })
    }
}

fn store(builder: AmazonS3Builder, name: &str, client: ClientBuilder, folder: Folder) -> Result<Store, TransferError> {
    let builder = builder
        .with_bucket_name(bucket(name)?)
        .with_retry(http::retry())
        .with_http_connector(Transport::new(client)?);
    Ok(Store {
        objects: Arc::new(builder.build()?),
        rooted: None,
        folder,
        route: None,
    })
}

/// Reading the system's authorities takes time and memory for each client.
fn without_roots(client: ClientBuilder) -> ClientBuilder {
    client.tls_certs_only([])
}

fn or<'a>(given: &'a str, default: &'a str) -> &'a str {
    if given.is_empty() { default } else { given }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn url(settings: &Value) -> Result<String, TransferError> {
        let mut s3 = json!({"bucket": "vault"});
        json_patch::merge(&mut s3, settings);
        Ok(Address::of(&serde_json::from_value(s3).unwrap(), None, None)?
            .url
            .into())
    }

    #[test]
    fn the_bucket_is_in_the_host_only_where_that_works() {
        for (settings, expected) in [
            (
                json!({"region": "eu-west-1"}),
                "https://vault.s3.eu-west-1.amazonaws.com/",
            ),
            (json!({"bucket": "a.b"}), "https://s3.us-east-1.amazonaws.com/"),
            (json!({"endpoint": " s3.example:9000 "}), "https://s3.example:9000/"),
            (
                json!({"endpoint": "http://S3.example/", "forcePathStyle": false}),
                "http://vault.s3.example/",
            ),
        ] {
            assert_eq!(url(&settings).unwrap(), expected);
        }
    }

    #[test]
    fn no_setting_leads_to_the_operators_own_surroundings() {
        for endpoint in [
            "http://169.254.169.254",
            "http://[::ffff:169.254.169.254]",
            "http://[fd00:ec2::254]",
            "http://2130706433:8081",
            "0.0.0.0",
            "file:///etc",
            "https://me:hunter2@s3.example",
        ] {
            let refusal = url(&json!({"endpoint": endpoint})).unwrap_err().to_string();
            assert!(
                refusal.starts_with("endpoint: ") && !refusal.contains("hunter2"),
                "{refusal}"
            );
        }
        assert!(url(&json!({"region": "evil.example/"})).is_err());
        assert!(url(&json!({"bucket": "evil.example/", "forcePathStyle": false})).is_err());
    }
}
