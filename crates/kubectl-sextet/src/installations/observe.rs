//! Reads the controllers' Deployments, claims and election Leases.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use k8s_openapi::api::{apps::v1::Deployment, coordination::v1::Lease};
use kube_utils::{
    Key, meta,
    scope::{claim_of_cluster, claim_of_namespace},
};

use super::decide::{Claim, Observed, deployed, lease_of};
use crate::{
    cluster::{CALLS_AT_ONCE, Extent, Filter, Need, Survey},
    controller::{Controller, SITE_CIDR},
    kind::Kind,
};

const CONTROLLER_LABEL: &str = "sextet/controller";
/// The charts of the first release have only these two.
const PART_OF: &str = "app.kubernetes.io/part-of=sextet";
const NAME_LABEL: &str = "app.kubernetes.io/name";

pub(super) async fn observe(survey: &Survey<'_>, controllers: &[&'static Controller], near: &str) -> Observed {
    let claims = join_all(controllers.iter().map(|controller| claims(survey, controller, near)));
    let (claims, everywhere) = futures::join!(claims, deployments(survey, None));
    let mut observed = Observed {
        has_all_claims: claims.iter().all(|(_, is_whole)| *is_whole),
        has_all_deployments: everywhere.is_some(),
        claims: claims.into_iter().flat_map(|(claims, _)| claims).collect(),
        ..Observed::default()
    };
    let mut found = everywhere.unwrap_or_default();
    if !observed.has_all_deployments {
        let led_to = observed.claims.iter().filter_map(|claim| claim.holder.namespace());
        for namespace in led_to.chain([near]).collect::<BTreeSet<&str>>() {
            found.extend(deployments(survey, Some(namespace)).await.unwrap_or_default());
        }
    }
    for deployment in &found {
        let name = meta::label(deployment, CONTROLLER_LABEL).or(meta::label(deployment, NAME_LABEL));
        if let Some(&controller) = controllers.iter().find(|controller| Some(controller.name) == name) {
            observed
                .deployments
                .push((controller, deployed(controller, deployment)));
        }
    }
    observed.leases = leases(survey, &observed).await;
    observed
}

/// The claims that are held, and whether those are all.
async fn claims(survey: &Survey<'_>, controller: &'static Controller, near: &str) -> (Vec<Claim>, bool) {
    let kind = Kind::of::<Lease>();
    let get = async |key: &Key| survey.get::<Lease>(&kind, key, Need::Detail).await;
    let of_cluster = get(&claim_of_cluster(controller.name)).await;
    let own = claim_of_namespace(controller.name, near);
    let filter = Filter {
        fields: Some(format!("metadata.name={}", own.name())),
        ..Filter::default()
    };
    let listed = if *controller == SITE_CIDR {
        Some(Vec::new())
    } else {
        survey.list(&kind, &filter, Extent::Whole, Need::Detail).await
    };
    let is_whole = of_cluster.is_some() && listed.is_some();
    let of_namespaces = match listed {
        Some(listed) => listed,
        None => get(&own).await.flatten().into_iter().collect(),
    };
    let leases = of_cluster.flatten().into_iter().chain(of_namespaces);
    (
        leases
            .filter_map(|lease| Claim::of(controller, &lease, Timestamp::now()))
            .collect(),
        is_whole,
    )
}

async fn deployments(survey: &Survey<'_>, namespace: Option<&str>) -> Option<Vec<Deployment>> {
    let mut found = Vec::new();
    for labels in [CONTROLLER_LABEL.to_owned(), format!("{PART_OF},!{CONTROLLER_LABEL}")] {
        let filter = Filter {
            labels: Some(labels),
            ..Filter::within(namespace)
        };
        found.extend(
            survey
                .list(&Kind::of::<Deployment>(), &filter, Extent::Whole, Need::Detail)
                .await?,
        );
    }
    Some(found)
}

async fn leases(survey: &Survey<'_>, observed: &Observed) -> BTreeMap<Key, Option<Lease>> {
    let named = observed
        .deployments
        .iter()
        .map(|(controller, deployed)| lease_of(controller, &deployed.launch));
    let keys: BTreeSet<Key> = named
        .chain(observed.claims.iter().map(|claim| claim.holder.clone()))
        .collect();
    let read = async |key: Key| {
        survey
            .get(&Kind::of::<Lease>(), &key, Need::Detail)
            .await
            .map(|lease| (key, lease))
    };
    let leases: Vec<_> = stream::iter(keys)
        .map(read)
        .buffer_unordered(CALLS_AT_ONCE)
        .collect()
        .await;
    leases.into_iter().flatten().collect()
}
