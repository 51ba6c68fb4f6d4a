//! One installation of Heimdallr, and every object that it consists of. Nothing here does I/O.

mod companions;
mod config;
mod datastore;
mod deployment;
pub mod foreign;
mod secrets;
#[cfg(test)]
mod tests;
mod validate;
mod workloads;

use std::{collections::BTreeMap, sync::Arc};

use etcd_operator::api::EtcdCluster;
use k8s_openapi::{api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::LabelSelector};
use kube::core::ObjectMeta;
use kube_utils::{
    meta::{name, namespace},
    owner,
};

pub use self::{
    companions::Defaults,
    secrets::GeneratedSecret,
    workloads::{Config, Workload},
};
use crate::{
    access::{Access, Objects, Router, Trust},
    api::{COMPONENT_LABEL, INSTANCE_LABEL, NAME_LABEL, Proxy, or},
};

/// A part of an installation that has Pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Component {
    /// What users connect to.
    Proxy,
    /// What holds the authority's key, and serves the API.
    RpcServer,
    /// The pages for administrators.
    Dashboard,
}

impl Component {
    /// All three, in the order in which they are started.
    pub(crate) const ALL: [Self; 3] = [Self::RpcServer, Self::Proxy, Self::Dashboard];

    /// The name of its container, and the value of its [`COMPONENT_LABEL`].
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Proxy => "proxy",
            Self::RpcServer => "rpcserver",
            Self::Dashboard => "dashboard",
        }
    }
}

/// What has to happen before the next part of an installation can be made. Try again later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NotReady {
    /// The datastore has no endpoint or client certificate yet, or no quorum.
    #[error("EtcdCluster is not ready yet")]
    Datastore,
    /// The proxy and the dashboard cannot start without it.
    #[error("rpc server is not ready")]
    RpcServer,
}

/// A Proxy, with what has been observed around it. Its methods give the children as typed objects.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Installation {
    /// The Proxy.
    pub proxy: Arc<Proxy>,
    /// Its [selected](Objects::selected_by) objects, and the Services to look among.
    pub objects: Objects,
    /// Its EtcdCluster, once there is one.
    pub datastore: Option<Arc<EtcdCluster>>,
    /// By name, any text that changes whenever that Secret's data does.
    pub secret_digests: BTreeMap<String, String>,
    /// Whether its issuer is a self-signed or a CA issuer.
    pub has_private_issuer: bool,
    /// What takes the place of the images' own registry, such as `mirror.example/all`, unless it is empty.
    pub image_registry: String,
}

impl Installation {
    /// An installation of which nothing has been observed. See also [`validate`](Self::validate).
    pub fn new(proxy: Arc<Proxy>) -> Self {
        Self {
            proxy,
            objects: Objects::default(),
            datastore: None,
            secret_digests: BTreeMap::new(),
            has_private_issuer: false,
            image_registry: String::new(),
        }
    }

    /// The tag of the images.
    pub fn version(&self) -> &str {
        or(&self.proxy.spec.version, "latest")
    }

    /// Compiles [`objects`](Self::objects).
    pub fn access(&self, trust: impl Into<Trust>) -> Access {
        Access::compile(&self.proxy, &self.objects, trust)
    }

    /// The name of a component's Deployment, PodDisruptionBudget, ConfigMap and first Service.
    pub fn name_of(&self, component: Component) -> String {
        if component == Component::Proxy {
            self.named("")
        } else {
            self.named(&format!("-{}", component.as_str()))
        }
    }

    /// The name of the Secret that takes the place of a component's ConfigMap, if its file holds a Vault token.
    pub fn config_secret_name(&self, component: Component) -> String {
        format!("{}-config", self.name_of(component))
    }

    /// The name of the Service for the proxy's probes and public key.
    pub fn internal_service_name(&self) -> String {
        self.named("-internal")
    }

    /// The name of the ConfigMap with the access files.
    pub fn access_config_map_name(&self) -> String {
        self.named("-proxy")
    }

    /// The name of the Secret that cert-manager fills.
    pub fn certificate_secret_name(&self) -> String {
        self.named("-cert")
    }

    /// The labels of a [component](Component::as_str)'s Pods, or of a job such as `defragment`.
    pub fn labels(&self, component: &str) -> BTreeMap<String, String> {
        labels([
            (NAME_LABEL, "heimdallr"),
            (INSTANCE_LABEL, name(&*self.proxy)),
            (COMPONENT_LABEL, component),
        ])
    }

    /// Makes the Proxy the one owner of an object.
    pub fn own(&self, metadata: &mut ObjectMeta) {
        metadata.owner_references = Some(vec![owner::reference(&*self.proxy)]);
    }

    /// The ConfigMap with the access files.
    pub fn access_config_map(&self, access: &Access) -> ConfigMap {
        let files = access.files().map(|(name, file)| (name.to_owned(), file.text.clone()));
        ConfigMap {
            metadata: self.metadata(self.access_config_map_name()),
            data: Some(files.into()),
            ..ConfigMap::default()
        }
    }

    fn named(&self, suffix: &str) -> String {
        format!("{}{suffix}", name(&*self.proxy))
    }

    /// The metadata of a child.
    fn metadata(&self, name: String) -> ObjectMeta {
        let mut metadata = ObjectMeta {
            name: Some(name),
            namespace: Some(namespace(&*self.proxy).to_owned()),
            ..ObjectMeta::default()
        };
        self.own(&mut metadata);
        metadata
    }

    pub(crate) fn has_secret_config(&self) -> bool {
        self.proxy.spec.certificate_authority.vault.is_some()
    }

    /// Heimdallr answers gRPC probes on its metrics port from 0.16. A tag that is no version is
    /// taken to be recent.
    fn has_grpc_probes(&self) -> bool {
        Router::of(self.version()) != Router::Mux
    }
}

fn labels<const N: usize>(entries: [(&str, &str); N]) -> BTreeMap<String, String> {
    entries.map(|(key, value)| (key.into(), value.into())).into()
}

fn matching(labels: BTreeMap<String, String>) -> LabelSelector {
    LabelSelector {
        match_labels: Some(labels),
        match_expressions: None,
    }
}

/// A count or a port. One that is out of range fails [`Installation::validate`].
fn int(number: i64) -> i32 {
    number.try_into().unwrap_or(-1)
}
