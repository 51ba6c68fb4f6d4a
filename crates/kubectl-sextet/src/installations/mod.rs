//! Where the controllers run, who leads, and which namespaces each installation serves.

mod decide;
mod launch;
mod observe;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kube_utils::Key;
use serde::Serialize;

pub(crate) use self::launch::{ConfigMaps, Launch, Source, parse_flags};
use crate::{cluster::Survey, controller::Controller};

/// One Deployment of a controller, or a process that is known only by its claims.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Installation {
    #[serde(rename = "name")]
    pub(crate) controller: &'static Controller,
    pub(crate) state: Activity,
    /// The Lease of its election, which is its name in claims.
    pub(crate) lease: Key,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) leader: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deployment: Option<Deployed>,
    /// Those that it asks for. Empty stands for all.
    pub(crate) namespaces: BTreeSet<String>,
    /// By namespace, or `*`, the installations that serve it in this one's place.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) served_by: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Deployed {
    #[serde(rename = "name")]
    pub(crate) key: Key,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<String>,
    pub(crate) replicas: i32,
    pub(crate) ready_replicas: i32,
    /// Why it cannot create Pods, or has given up its rollout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) problem: Option<String>,
    #[serde(skip)]
    pub(crate) launch: Launch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Activity {
    Running,
    /// Nobody holds its Lease.
    NoLeader,
    /// None of its Pods is ready.
    Down,
    /// Others serve all that it asks for.
    Idle,
    /// It has a claim, and nothing else about it can be read.
    Unknown,
}

/// What a search has found.
pub(crate) struct Found {
    pub(crate) installations: Vec<Installation>,
    /// Whether there can be no others.
    pub(crate) is_complete: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum ChoiceError {
    #[error("found no Deployment of {0}; pass --installation if you may not list them all, or --uninstalled")]
    NoDeployment(&'static str),
    #[error("no installation of {0} serves the namespace {names}; add it to watchNamespaces", names = .1.join(" or "))]
    Unserved(&'static str, Vec<String>),
    #[error("found no installation of grant-issuer; pass --installation, or name the key's Secret with --secret")]
    NoIssuer,
    #[error("there are several installations of grant-issuer; pass --installation with one of {}", .0.join(", "))]
    SeveralIssuers(Vec<String>),
    #[error(
        "the Deployment {deployment} names the key Secret {secret}, in another namespace; to rotate that, pass --namespace and --secret"
    )]
    ForeignSecret { deployment: Key, secret: Key },
}

/// Looks everywhere, and where that is not allowed, in `near` and wherever a claim leads.
pub(crate) async fn find(survey: &Survey<'_>, controllers: &[&'static Controller], near: &str) -> Found {
    let observed = observe::observe(survey, controllers, near).await;
    Found {
        installations: decide::installations(&observed, Timestamp::now()),
        is_complete: observed.has_all_claims && observed.has_all_deployments,
    }
}

/// The installations that `--installation` names, or without it those that are not idle.
pub(crate) async fn choose(survey: &Survey<'_>, controllers: &[&'static Controller], wanted: Option<&str>) -> Found {
    let near = wanted
        .and_then(|wanted| wanted.split('/').next())
        .unwrap_or(&survey.cluster.namespace);
    let mut found = find(survey, controllers, near).await;
    found.installations.retain(|installation| match wanted {
        Some(wanted) => installation.key().namespace() == Some(wanted) || installation.key().to_string() == wanted,
        None => installation.state != Activity::Idle,
    });
    found
}

impl Installation {
    /// Its Deployment, or else its Lease.
    pub(crate) fn key(&self) -> &Key {
        self.deployment.as_ref().map_or(&self.lease, |deployed| &deployed.key)
    }

    pub(crate) fn asks_for(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.contains(namespace)
    }

    /// Whether objects wait for it in vain, in one namespace or in any.
    pub(crate) fn is_failing(&self, namespace: Option<&str>) -> bool {
        matches!(self.state, Activity::NoLeader | Activity::Down)
            && namespace.is_none_or(|namespace| !self.served_by.contains_key(namespace))
    }
}
