//! The objects that all members share.

use k8s_openapi::{
    api::{
        core::v1::{Service, ServiceAccount, ServicePort, ServiceSpec},
        policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec},
        rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject},
    },
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};

use super::metadata::{labelled_metadata, labels};
use crate::{Cluster, api, spec::quorum};

/// More members than any cluster has.
const CLOSED: i32 = 999;

/// The headless Service that gives members their host names.
pub fn discovery_service(cluster: &Cluster) -> Service {
    let spec = ServiceSpec {
        cluster_ip: Some("None".to_owned()),
        // Members dial each other, and check each other's addresses in DNS, before they are ready.
        publish_not_ready_addresses: Some(true),
        ports: Some(vec![
            port("etcd-server-ssl", api::PEER_PORT),
            port("etcd-client-ssl", api::CLIENT_PORT),
        ]),
        ..ServiceSpec::default()
    };
    service(cluster, &cluster.names().discovery_service(), spec)
}

/// The Service that clients connect to.
pub fn client_service(cluster: &Cluster) -> Service {
    let spec = ServiceSpec {
        ports: Some(vec![port("https", api::CLIENT_PORT)]),
        ..ServiceSpec::default()
    };
    service(cluster, &cluster.names().client_service(), spec)
}

/// The account that members run as.
pub fn service_account(cluster: &Cluster) -> ServiceAccount {
    ServiceAccount {
        metadata: labelled_metadata(cluster, &cluster.names().service_account()),
        ..ServiceAccount::default()
    }
}

/// What that account may do. Only the sidecar of upstream's Pods uses it.
pub fn role(cluster: &Cluster) -> Role {
    let rule = PolicyRule {
        api_groups: Some(vec![String::new()]),
        resources: Some(vec!["pods".to_owned()]),
        verbs: vec!["list".to_owned(), "watch".to_owned()],
        ..PolicyRule::default()
    };
    Role {
        metadata: labelled_metadata(cluster, &cluster.names().service_account()),
        rules: Some(vec![rule]),
    }
}

/// Gives the [`role`] to the [`service_account`].
pub fn role_binding(cluster: &Cluster) -> RoleBinding {
    let name = cluster.names().service_account();
    let account = Subject {
        kind: "ServiceAccount".to_owned(),
        namespace: Some(cluster.names().namespace().to_owned()),
        name: name.clone(),
        api_group: None,
    };
    RoleBinding {
        metadata: labelled_metadata(cluster, &name),
        role_ref: RoleRef {
            api_group: "rbac.authorization.k8s.io".to_owned().into(),
            kind: "Role".to_owned(),
            name,
        },
        subjects: Some(vec![account]),
    }
}

/// Keeps evictions from breaking the quorum of `voters`. With under three members on claims there is
/// none, since it would block every drain to prevent a short outage.
pub fn disruption_budget(cluster: &Cluster, voters: usize) -> Option<PodDisruptionBudget> {
    (cluster.size() >= 3 || !cluster.is_persistent()).then(|| quorum_budget(cluster, voters))
}

/// The same at any size, for while an eviction would take data with it.
pub(crate) fn quorum_budget(cluster: &Cluster, voters: usize) -> PodDisruptionBudget {
    budget(cluster, quorum(voters.max(cluster.size())).try_into().unwrap_or(CLOSED))
}

/// One that allows no eviction, for while the operator itself takes a member out of service.
pub(crate) fn closed_budget(cluster: &Cluster) -> PodDisruptionBudget {
    budget(cluster, CLOSED)
}

pub(crate) fn is_closed(budget: &PodDisruptionBudget) -> bool {
    let spec = budget.spec.as_ref();
    spec.is_some_and(|spec| spec.min_available == Some(IntOrString::Int(CLOSED)))
}

fn budget(cluster: &Cluster, min_available: i32) -> PodDisruptionBudget {
    let spec = PodDisruptionBudgetSpec {
        min_available: Some(IntOrString::Int(min_available)),
        selector: Some(LabelSelector {
            match_labels: Some(labels(cluster, Some(api::MEMBER_ROLE))),
            match_expressions: None,
        }),
        ..PodDisruptionBudgetSpec::default()
    };
    PodDisruptionBudget {
        metadata: labelled_metadata(cluster, &cluster.names().disruption_budget()),
        spec: Some(spec),
        status: None,
    }
}

fn service(cluster: &Cluster, name: &str, spec: ServiceSpec) -> Service {
    Service {
        metadata: labelled_metadata(cluster, name),
        spec: Some(ServiceSpec {
            type_: Some("ClusterIP".to_owned()),
            selector: Some(labels(cluster, None)),
            ..spec
        }),
        status: None,
    }
}

fn port(name: &str, number: u16) -> ServicePort {
    ServicePort {
        name: Some(name.to_owned()),
        protocol: Some("TCP".to_owned()),
        port: number.into(),
        target_port: Some(IntOrString::Int(number.into())),
        ..ServicePort::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::cluster;

    #[test]
    fn the_budget_is_a_quorum_of_the_voters_or_of_the_size() {
        let budget = |size: usize, voters| {
            json!(disruption_budget(&cluster(json!({"members": size})), voters)?)["spec"]["minAvailable"].as_u64()
        };
        assert_eq!(
            [budget(3, 3), budget(3, 4), budget(5, 2), budget(2, 3)],
            [Some(2), Some(3), Some(3), None]
        );
    }
}
