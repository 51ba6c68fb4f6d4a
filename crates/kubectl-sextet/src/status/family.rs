//! Which kinds each kind has as children, and what ties them to it. No I/O.

use etcd_operator::{EtcdBackup, EtcdCluster, EtcdRestore, Names, api::EtcdBackupSpec};
use grant_issuer::{CapacityGrant, api::GRANT_LABEL};
use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, ReplicaSet},
    batch::v1::CronJob,
    core::v1::{ConfigMap, Node, PersistentVolumeClaim, Pod, Secret, Service, ServiceAccount},
    networking::v1::{Ingress, NetworkPolicy},
    policy::v1::PodDisruptionBudget,
    rbac::v1 as rbac,
};
use kube_utils::names::is_label_value;
use mesh_config::{MeshConfig, api::CONFIG_MAP_NAME};
use proxy_operator::api::{self as proxy, Backend, Proxy};
use sandbox_pools::{Sandbox, SandboxClaim, SandboxTemplate, SandboxWarmPool, api::keys, name_hash};
use site_cidr::api::{GatewayPool, GatewayPoolNode, SITE_LABEL, Site, SiteNodeSlice};

use crate::{
    cluster::{Filter, Object},
    kind::Kind,
};

/// How a child is known. Each works out to a mark that it shares with its parent.
#[derive(Clone, Copy)]
pub(super) enum Tie {
    /// An owner reference. A label that all such children have keeps the list short.
    Owner(Option<&'static str>),
    /// A label, whose value is made from the parent's name. It also finds what is retained, and has no owner.
    Label(&'static str, fn(&str) -> String),
    /// Its name, which is made from the parent's.
    Name(fn(&str) -> String),
    /// Its `spec.clusterName`. It is a request to the parent, and so is never at fault for it.
    Request,
}

pub(super) fn ties(parent: &Kind) -> Vec<(Kind, Tie)> {
    let all = |kinds: &[Kind], tie: Tie| -> Vec<(Kind, Tie)> { kinds.iter().map(|kind| (kind.clone(), tie)).collect() };
    let labelled = |label| Tie::Label(label, str::to_owned);
    let owned = Tie::Owner(None);
    let (pod, secret, service) = (Kind::of::<Pod>(), Kind::of::<Secret>(), Kind::of::<Service>());
    let (volume, map) = (Kind::of::<PersistentVolumeClaim>(), Kind::of::<ConfigMap>());
    match () {
        () if parent.is::<CapacityGrant>() => all(&[pod, secret], labelled(GRANT_LABEL)),
        () if parent.is::<Sandbox>() => all(&[pod, volume, service], Tie::Label(keys::NAME_HASH, name_hash)),
        () if parent.is::<SandboxWarmPool>() => vec![(Kind::of::<Sandbox>(), Tie::Owner(Some(keys::WARM_POOL)))],
        () if parent.is::<SandboxClaim>() => vec![
            (Kind::of::<Sandbox>(), owned),
            (secret, Tie::Label(keys::FILES_OF, name_hash)),
        ],
        () if parent.is::<SandboxTemplate>() => vec![(Kind::of::<NetworkPolicy>(), owned)],
        () if parent.is::<Site>() => [
            all(&[Kind::of::<DaemonSet>(), Kind::of::<Node>()], labelled(SITE_LABEL)),
            vec![(Kind::of::<SiteNodeSlice>(), owned)],
        ]
        .concat(),
        () if parent.is::<GatewayPool>() => vec![(Kind::of::<GatewayPoolNode>(), owned)],
        () if parent.is::<MeshConfig>() => vec![(map, Tie::Name(|_| CONFIG_MAP_NAME.to_owned()))],
        () if parent.is::<EtcdCluster>() => {
            let safeguards = [Kind::of::<PodDisruptionBudget>(), Kind::of::<CronJob>()];
            let account = [
                Kind::of::<ServiceAccount>(),
                Kind::of::<rbac::Role>(),
                Kind::of::<rbac::RoleBinding>(),
            ];
            let kinds = [&[pod, volume, service, map][..], &safeguards, &account].concat();
            let requests = all(&[Kind::of::<EtcdBackup>(), Kind::of::<EtcdRestore>()], Tie::Request);
            let secrets: [fn(&str) -> String; 4] = [
                |cluster| etcd_names(cluster).ca_secret(),
                |cluster| etcd_names(cluster).server_secret(),
                |cluster| etcd_names(cluster).client_secret(),
                |cluster| etcd_names(cluster).root_secret(),
            ];
            let secrets = secrets.map(|name| (secret.clone(), Tie::Name(name))).into();
            [all(&kinds, labelled(etcd_operator::api::NAME_LABEL)), secrets, requests].concat()
        }
        () if parent.is::<Proxy>() => {
            let certificate = Kind::foreign("cert-manager.io", "Certificate", "certificates");
            let datastore = (
                Kind::of::<EtcdCluster>(),
                Tie::Name(|proxy| format!("{proxy}-datastore")),
            );
            let workloads = [
                Kind::of::<Deployment>(),
                service,
                map,
                Kind::of::<PodDisruptionBudget>(),
            ];
            let defaults = [
                Kind::of::<Backend>(),
                Kind::of::<proxy::Role>(),
                Kind::of::<proxy::RoleBinding>(),
                Kind::of::<proxy::RpcPermission>(),
            ];
            [
                vec![(certificate, owned), datastore],
                all(&workloads, owned),
                all(&defaults, owned),
            ]
            .concat()
        }
        () if parent.is::<Ingress>() || parent.name == "HTTPRoute" => vec![(Kind::of::<Backend>(), owned)],
        () if parent.is::<Deployment>() => vec![(Kind::of::<ReplicaSet>(), Tie::Owner(Some(proxy::INSTANCE_LABEL)))],
        () if parent.is::<ReplicaSet>() => vec![(pod, Tie::Owner(Some(proxy::INSTANCE_LABEL)))],
        () => Vec::new(),
    }
}

/// The names of Secrets depend on neither the namespace nor the domain.
fn etcd_names(cluster: &str) -> Names {
    Names::new("", cluster, "")
}

impl Tie {
    /// The shortest list that has the children of these parents.
    pub(super) fn filter(self, parents: &[&Object], namespace: Option<&str>) -> Filter {
        let only = match parents {
            [only] => Some(self.mark_of_parent(only)),
            _ => None,
        };
        let (labels, fields) = match (self, only) {
            (Self::Label(label, _), Some(value)) if is_label_value(&value) => (Some(format!("{label}={value}")), None),
            (Self::Label(label, _) | Self::Owner(Some(label)), _) => (Some(label.to_owned()), None),
            (Self::Name(_), Some(name)) => (None, Some(format!("metadata.name={name}"))),
            _ => (None, None),
        };
        Filter {
            labels,
            fields,
            ..Filter::within(namespace)
        }
    }

    pub(super) fn mark_of_parent(self, parent: &Object) -> String {
        match self {
            Self::Owner(_) => parent.metadata.uid.clone(),
            Self::Label(_, derive) | Self::Name(derive) => derive(&parent.metadata.name),
            Self::Request => parent.metadata.name.clone(),
        }
    }

    pub(super) fn marks_of_child(self, child: &Object) -> Vec<String> {
        let metadata = &child.metadata;
        match self {
            Self::Owner(_) => metadata
                .owner_references
                .iter()
                .map(|owner| owner.uid.clone())
                .collect(),
            Self::Label(label, _) => metadata.labels.get(label).cloned().into_iter().collect(),
            Self::Name(_) => vec![metadata.name.clone()],
            // A restore's spec has all that a backup's has.
            Self::Request => child
                .spec::<EtcdBackupSpec>()
                .map(|spec| spec.cluster_name)
                .into_iter()
                .collect(),
        }
    }
}
