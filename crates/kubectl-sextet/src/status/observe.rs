//! Reads the cluster into a report.

use etcd_operator::EtcdCluster;
use futures::future::{join_all, try_join_all};
use k8s_openapi::api::{
    core::v1::{Namespace, Node},
    networking::v1::ServiceCIDR,
};
use kube_utils::Key;
use sandbox_pools::SandboxWarmPool;
use site_cidr::api::Site;

use super::{
    Question,
    children::{Depth, children},
    cidrs::{self, CidrPool},
    etcd::Etcd,
    report::{Entry, Finding, Report, Tally, WarmPool},
};
use crate::{
    cluster::{Cluster, Extent, Filter, Need, Object, Survey},
    controller::{self, Controller, SITE_CIDR},
    error::Error,
    installations::{self, Activity},
    kind::{Kind, SERVED, Served},
};

/// Objects of one kind.
struct Batch {
    served: &'static Served,
    objects: Vec<Object>,
    /// Whether they were asked for by name.
    is_named: bool,
}

pub(super) async fn observe(cluster: &Cluster, question: &Question<'_>) -> Result<Report, Error> {
    let survey = Survey::begin(cluster).await?;
    let is_asked_for = |controller: &&Controller| {
        question.selections.is_empty() || question.selections.iter().any(|it| it.served.controller == *controller)
    };
    let controllers: Vec<&'static Controller> = controller::ALL.into_iter().filter(is_asked_for).collect();
    let (batches, found) = futures::join!(
        batches(&survey, question),
        installations::find(&survey, &controllers, &cluster.namespace)
    );
    let batches = batches?;
    let has_objects = |controller: &Controller| {
        batches
            .iter()
            .any(|it| it.served.controller == controller && !it.objects.is_empty())
    };

    let mut report = Report {
        controllers: found.installations,
        ..Report::default()
    };
    let is_namespaced =
        question.selections.is_empty() || question.selections.iter().any(|it| it.served.kind.is_namespaced);
    if let Some(namespace) = question.namespace.filter(|_| is_namespaced) {
        report.namespace = Some(namespace.to_owned());
        // Where objects wait in vain, the installations that serve other namespaces show why.
        let all = report.controllers.clone();
        let is_asked = |controller: &Controller| {
            all.iter()
                .any(|it| it.controller == controller && it.asks_for(namespace))
        };
        report
            .controllers
            .retain(|it| it.asks_for(namespace) || has_objects(it.controller) && !is_asked(it.controller));
        if batches.iter().all(|batch| batch.objects.is_empty()) {
            require_namespace(cluster, namespace).await?;
        }
    }
    let is_missing = |controller: &&Controller| {
        found.is_complete && has_objects(controller) && report.controllers.iter().all(|it| it.controller != *controller)
    };
    report.not_installed = controllers.into_iter().filter(is_missing).collect();

    for (batch, (tally, entries)) in batches
        .iter()
        .zip(join_all(batches.iter().map(|batch| judge(&survey, batch))).await)
    {
        if batch.is_named {
            report.trees.extend(entries);
        } else {
            report.kinds.extend(Some(tally).filter(|tally| tally.total > 0));
            report.attention.extend(entries.into_iter().map(Finding::from));
        }
    }
    report.attention.sort_by_key(|finding| finding.object.health.state);

    let of = |kind: Kind| {
        batches
            .iter()
            .filter(move |batch| batch.served.kind == kind)
            .flat_map(|batch| &batch.objects)
    };
    report.warm_pools = of(Kind::of::<SandboxWarmPool>()).filter_map(WarmPool::of).collect();
    report.etcd_clusters = of(Kind::of::<EtcdCluster>()).filter_map(Etcd::of).collect();
    let sites: Vec<&Object> = of(Kind::of::<Site>()).collect();
    report.cidr_pools = cidr_pools(&survey, question, &report, &sites).await.unwrap_or_default();
    report.unread = survey.into_gaps();
    Ok(report)
}

/// A mistyped name must not pass for a namespace in which all is well. Not everyone may look.
async fn require_namespace(cluster: &Cluster, name: &str) -> Result<(), Error> {
    match cluster
        .get::<Object>(&Kind::of::<Namespace>(), &Key::cluster(name))
        .await
    {
        Ok(None) => Err(Error::Missing(format!("Namespace {name}"))),
        Ok(Some(_)) | Err(_) => Ok(()),
    }
}

async fn batches(survey: &Survey<'_>, question: &Question<'_>) -> Result<Vec<Batch>, Error> {
    let everything = SERVED
        .iter()
        .filter(|it| it.has_conditions && (it.kind.is_namespaced || question.namespace.is_none()));
    let wanted: Vec<(&'static Served, Option<&str>)> = match &question.selections[..] {
        [] => everything.map(|served| (served, None)).collect(),
        selections => selections.iter().map(|it| (it.served, it.name.as_deref())).collect(),
    };
    let read = async |(served, name): (&'static Served, Option<&str>)| {
        let kind = &served.kind;
        let objects = if let Some(name) = name {
            let key = kind.key(&survey.cluster.namespace, name);
            let object = survey.cluster.get(kind, &key).await?;
            vec![object.ok_or_else(|| Error::Missing(format!("{} {key}", kind.name)))?]
        } else {
            let filter = Filter::within(question.namespace);
            survey
                .list(kind, &filter, Extent::Whole, Need::Objects)
                .await
                .unwrap_or_default()
        };
        Ok(Batch {
            served,
            objects,
            is_named: name.is_some(),
        })
    };
    try_join_all(wanted.into_iter().map(read)).await
}

/// The count, and the objects that are to be shown.
async fn judge(survey: &Survey<'_>, batch: &Batch) -> (Tally, Vec<Entry>) {
    let kind = &batch.served.kind;
    let entries: Vec<Entry> = batch.objects.iter().map(|object| Entry::of(kind, object)).collect();
    let tally = Tally::of(batch.served, &entries);
    let shown = batch
        .objects
        .iter()
        .zip(entries)
        .filter(|(_, entry)| batch.is_named || entry.needs_attention());
    let mut shown: Vec<(&Object, Entry)> = shown.collect();
    children(
        survey,
        kind,
        &mut shown,
        if batch.is_named { Depth::All } else { Depth::Trouble },
    )
    .await;
    (tally, shown.into_iter().map(|(_, entry)| entry).collect())
}

/// `None` if there are no pools, or the Nodes are unknown.
async fn cidr_pools(
    survey: &Survey<'_>,
    question: &Question<'_>,
    report: &Report,
    sites: &[&Object],
) -> Option<Vec<CidrPool>> {
    let active = report
        .controllers
        .iter()
        .find(|it| *it.controller == SITE_CIDR && it.state != Activity::Idle);
    let launch = active.and_then(|installation| Some(&installation.deployment.as_ref()?.launch));
    let plain = launch.filter(|_| question.selections.is_empty() && question.namespace.is_none());
    let plain = plain.filter(|launch| launch.flag(&[cidrs::PLAIN_FLAG]).is_some());
    if sites.is_empty() && plain.is_none() {
        return None;
    }
    let everywhere = Filter::default();
    let list = async |kind: Kind| {
        survey
            .list::<Object>(&kind, &everywhere, Extent::Whole, Need::Detail)
            .await
    };
    let nodes = survey
        .list(&Kind::of::<Node>(), &everywhere, Extent::Whole, Need::Detail)
        .await?;
    let services = list(Kind::of::<ServiceCIDR>()).await.unwrap_or_default();
    let networks = if plain.is_some() {
        None
    } else {
        list(Kind::of::<Site>()).await
    };
    let taken = cidrs::Taken::new(&nodes, &networks.unwrap_or_default(), &services, launch);
    Some(plain.map_or_else(|| taken.pools_of_sites(sites), |launch| taken.plain_pools(launch)))
}
