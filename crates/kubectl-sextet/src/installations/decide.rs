//! Puts Deployments, claims and Leases together. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::{apps::v1::Deployment, coordination::v1::Lease};
use kube_utils::{
    Key, meta,
    scope::{claim_of_cluster, holder},
    text::excerpt,
};

use super::{Activity, ConfigMaps, Deployed, Installation, Launch};
use crate::controller::{self, Controller, SANDBOX_POOLS, SITE_CIDR};

/// Stands for all namespaces.
const ALL: &str = "*";

#[derive(Default)]
pub(super) struct Observed {
    pub(super) deployments: Vec<(&'static Controller, Deployed)>,
    pub(super) claims: Vec<Claim>,
    /// The elections' Leases that could be read; `None` for one that does not exist.
    pub(super) leases: BTreeMap<Key, Option<Lease>>,
    pub(super) has_all_deployments: bool,
    pub(super) has_all_claims: bool,
}

pub(super) struct Claim {
    controller: &'static Controller,
    /// A namespace, or [`ALL`].
    scope: String,
    pub(super) holder: Key,
    /// Whether a running process keeps it up. A chart's lasts without one.
    is_renewed: bool,
}

impl Claim {
    pub(super) fn of(controller: &'static Controller, lease: &Lease, now: Timestamp) -> Option<Self> {
        let is_of_cluster = Key::of(lease) == claim_of_cluster(controller.name);
        Some(Self {
            controller,
            scope: if is_of_cluster { ALL } else { meta::namespace(lease) }.to_owned(),
            holder: holder(lease, now)?
                .split_once('/')
                .map(|(namespace, name)| Key::new(namespace, name))?,
            is_renewed: lease.spec.as_ref()?.lease_duration_seconds.is_some(),
        })
    }
}

pub(super) fn deployed(controller: &Controller, deployment: &Deployment) -> Deployed {
    let conditions = deployment
        .status
        .iter()
        .flat_map(|status| status.conditions.iter().flatten());
    let message = |type_: &str, status: &str| {
        conditions
            .clone()
            .find(|it| it.type_.as_deref() == Some(type_) && it.status.as_deref() == Some(status))?
            .message
            .clone()
    };
    Deployed {
        problem: message("ReplicaFailure", "True").or_else(|| message("Progressing", "False")),
        key: Key::of(deployment),
        version: meta::label(deployment, "app.kubernetes.io/version").map(str::to_owned),
        replicas: deployment.spec.replicas.unwrap_or(1),
        ready_replicas: deployment
            .status
            .as_ref()
            .and_then(|status| status.ready_replicas)
            .unwrap_or(0),
        launch: Launch::of(controller, deployment, &ConfigMaps::new()),
    }
}

pub(super) fn lease_of(controller: &Controller, launch: &Launch) -> Key {
    let namespace = launch.flag(&[
        "leader-election-namespace",
        "lease-lock-namespace",
        "leader-elect-resource-namespace",
    ]);
    let name = launch.flag(&["leader-election-id", "lease-lock-name", "leader-elect-resource-name"]);
    Key::new(
        namespace.unwrap_or(launch.own_namespace()),
        name.unwrap_or(controller.name),
    )
}

pub(super) fn installations(observed: &Observed, now: Timestamp) -> Vec<Installation> {
    controller::ALL
        .into_iter()
        .flat_map(|controller| of_controller(controller, observed, now))
        .collect()
}

fn of_controller(controller: &'static Controller, observed: &Observed, now: Timestamp) -> Vec<Installation> {
    let claims = observed.claims.iter().filter(|claim| claim.controller == controller);
    let holders: BTreeMap<&str, &Key> = claims.clone().map(|claim| (&*claim.scope, &claim.holder)).collect();
    let mut undeployed: BTreeMap<&Key, Vec<&Claim>> = BTreeMap::new();
    claims.for_each(|claim| undeployed.entry(&claim.holder).or_default().push(claim));
    let new = |lease: Key, namespaces: BTreeSet<String>| {
        let election = observed.leases.get(&lease).and_then(Option::as_ref);
        Installation {
            controller,
            state: Activity::Running,
            leader: election.and_then(|election| holder(election, now)).map(excerpt),
            deployment: None,
            served_by: rivals(&lease, &namespaces, &holders, observed.has_all_claims),
            lease,
            namespaces,
        }
    };

    let deployments = observed.deployments.iter().filter(|(of, _)| *of == controller);
    let mut deployments: Vec<(Key, &Deployed)> = deployments
        .map(|(_, it)| (lease_of(controller, &it.launch), it))
        .collect();
    // Anyone can name another's Lease. It belongs to the Deployment that is beside it, and then to one that runs.
    deployments.sort_by_key(|(lease, it)| {
        (
            lease.clone(),
            lease.namespace() != it.key.namespace(),
            it.ready_replicas == 0,
        )
    });
    let mut owners: BTreeMap<Key, &Key> = BTreeMap::new();
    let mut all = Vec::new();
    for (lease, deployed) in deployments {
        undeployed.remove(&lease);
        let owner = *owners.entry(lease.clone()).or_insert(&deployed.key);
        let launch = &deployed.launch;
        let mut namespaces: BTreeSet<String> = launch.list("watch-namespaces").into_iter().map(str::to_owned).collect();
        if namespaces.is_empty() && *controller == SANDBOX_POOLS {
            namespaces.extend(launch.flag(&["namespace"]).map(str::to_owned));
        }
        let mut installation = Installation {
            deployment: Some(deployed.clone()),
            ..new(lease, namespaces)
        };
        // It runs beside others, and claims nothing.
        if *controller == SITE_CIDR && launch.flag(&["node-regex"]).is_some() {
            installation.served_by.clear();
        }
        if *owner != deployed.key {
            (installation.leader, installation.served_by) = (None, [(ALL.to_owned(), owner.to_string())].into());
        }
        installation.state = activity_of_deployment(&installation, deployed, observed);
        all.push(installation);
    }
    for (lease, claims) in undeployed {
        let has_all = claims.iter().any(|claim| claim.scope == ALL);
        let namespaces = claims
            .iter()
            .filter(|_| !has_all)
            .map(|claim| claim.scope.clone())
            .collect();
        let mut installation = new(lease.clone(), namespaces);
        installation.state = match observed.leases.get(lease) {
            _ if installation.leader.is_some() => Activity::Running,
            // It holds no election.
            Some(None) if claims.iter().any(|claim| claim.is_renewed) => Activity::Running,
            Some(_) => Activity::NoLeader,
            None => Activity::Unknown,
        };
        all.push(installation);
    }
    all
}

fn rivals(
    lease: &Key,
    namespaces: &BTreeSet<String>,
    holders: &BTreeMap<&str, &Key>,
    has_all_claims: bool,
) -> BTreeMap<String, String> {
    let rival = |scope: &str, holder: &Key| (holder != lease).then(|| (scope.to_owned(), excerpt(&holder.to_string())));
    let of_cluster = holders.get(ALL);
    if namespaces.is_empty() {
        return match of_cluster.and_then(|holder| rival(ALL, holder)) {
            Some(everywhere) => [everywhere].into(),
            None => holders
                .iter()
                .filter_map(|(scope, holder)| rival(scope, holder))
                .collect(),
        };
    }
    // A namespace that nobody has claimed is served by whoever has them all.
    let server = |namespace: &str| holders.get(namespace).or(of_cluster.filter(|_| has_all_claims));
    namespaces
        .iter()
        .filter_map(|namespace| rival(namespace, server(namespace)?))
        .collect()
}

fn activity_of_deployment(installation: &Installation, deployed: &Deployed, observed: &Observed) -> Activity {
    let Installation {
        namespaces,
        served_by,
        lease,
        leader,
        ..
    } = installation;
    let elects = !matches!(
        deployed.launch.flag(&["leader-elect"]),
        Some("0" | "f" | "F" | "false" | "FALSE" | "False")
    );
    if served_by.contains_key(ALL) || (!namespaces.is_empty() && served_by.len() == namespaces.len()) {
        Activity::Idle
    } else if deployed.ready_replicas == 0 {
        Activity::Down
    } else if elects && leader.is_none() && observed.leases.contains_key(lease) {
        Activity::NoLeader
    } else {
        Activity::Running
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        controller::GRANT_ISSUER,
        fixtures::{deployment, now},
    };

    fn lease(key: &str, holder: &str, renewed: Option<&str>) -> Lease {
        let (namespace, name) = key.split_once('/').unwrap();
        let spec = json!({"holderIdentity": holder, "renewTime": renewed, "leaseDurationSeconds": renewed.map(|_| 90)});
        serde_json::from_value(json!({"metadata": {"namespace": namespace, "name": name}, "spec": spec})).unwrap()
    }

    const FRESH: Option<&str> = Some("2027-01-01T11:59:55.000000Z");
    const STALE: Option<&str> = Some("2027-01-01T11:00:00.000000Z");

    fn describe(deployments: &[(&str, &[&str])], claims: &[Lease], elections: &[(&str, Option<Lease>)]) -> Vec<String> {
        let deploy = |(namespace, args): &(&str, &[&str])| {
            let pod = json!({"containers": [{"name": "main", "args": args}]});
            (&GRANT_ISSUER, deployed(&GRANT_ISSUER, &deployment(namespace, &pod)))
        };
        let observed = Observed {
            deployments: deployments.iter().map(deploy).collect(),
            claims: claims
                .iter()
                .filter_map(|claim| Claim::of(&GRANT_ISSUER, claim, now()))
                .collect(),
            leases: elections
                .iter()
                .map(|(namespace, it)| (Key::new(namespace, "grant-issuer"), it.clone()))
                .collect(),
            has_all_claims: true,
            has_all_deployments: true,
        };
        let line = |it: &Installation| format!("{} {:?} {:?} {:?}", it.key(), it.state, it.leader, it.served_by);
        installations(&observed, now()).iter().map(line).collect()
    }

    #[test]
    fn claims_say_who_serves_what() {
        let deployments: [(&str, &[&str]); 5] = [
            ("a", &[]),
            ("b", &[]),
            ("c", &["--watch-namespaces=shop,media"]),
            ("d", &["--watch-namespaces=shop"]),
            ("0", &["--leader-election-namespace=a"]),
        ];
        let claims = [
            lease("kube-system/sextet-grant-issuer-all", "a/grant-issuer", FRESH),
            lease("shop/sextet-grant-issuer", "c/grant-issuer", None),
            lease("old/sextet-grant-issuer", "e/grant-issuer", STALE),
        ];
        let elections = [
            ("a", Some(lease("a/x", "pod-1", FRESH))),
            ("c", Some(lease("c/x", "pod-2", STALE))),
        ];
        assert_eq!(
            describe(&deployments, &claims, &elections),
            [
                r#"a/main Running Some("pod-1") {"shop": "c/grant-issuer"}"#,
                r#"0/main Idle None {"*": "a/main"}"#,
                r#"b/main Idle None {"*": "a/grant-issuer"}"#,
                r#"c/main NoLeader None {"media": "a/grant-issuer"}"#,
                r#"d/main Idle None {"shop": "c/grant-issuer"}"#,
            ]
        );
    }

    #[test]
    fn a_process_is_found_by_its_claim() {
        let state = |renewed, elections: &[(&str, Option<Lease>)]| {
            describe(
                &[],
                &[lease("shop/sextet-grant-issuer", "a/grant-issuer", renewed)],
                elections,
            )
            .remove(0)
        };
        assert_eq!(state(FRESH, &[("a", None)]), "a/grant-issuer Running None {}");
        assert_eq!(state(None, &[("a", None)]), "a/grant-issuer NoLeader None {}");
        assert_eq!(
            state(FRESH, &[("a", Some(lease("a/x", "host", STALE)))]),
            "a/grant-issuer NoLeader None {}"
        );
        assert_eq!(state(FRESH, &[]), "a/grant-issuer Unknown None {}");
    }
}
