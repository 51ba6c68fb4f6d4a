//! The blocks that a cluster's Nodes would get.

use std::sync::Arc;

use ipnet::IpNet;
use k8s_openapi::api::core::v1::Node;
use kube_utils::{ApiError, Client, meta::name};

use crate::{
    api::Site,
    ledger::{self, Ledger, dry_run::Unserved, scope::Scope, spared::Source},
    membership::{directory::Directory, holds, spared_ranges},
    node::slim::Slim,
    service_ranges::observe::Services,
};

/// What [`dry_run`] found.
#[derive(Debug)]
#[non_exhaustive]
pub struct DryRun {
    /// A line for each Node that would get blocks, in the order of their names, or one that says there is none.
    pub lines: Vec<String>,
    /// The Node that found a pool full, or the Service range unknown. None after it was looked at.
    pub unserved: Option<Unserved>,
}

/// Lists the Nodes once, and says which blocks they would get: from `plain`, or else from their Sites.
/// It writes nothing, and spares `service_cidrs` beside all that the controller spares unasked.
pub async fn dry_run(client: &Client, plain: Option<&Scope>, service_cidrs: &[IpNet]) -> Result<DryRun, ApiError> {
    let nodes: Vec<Node> = client
        .list::<Slim<Node>>()
        .await?
        .into_iter()
        .map(|node| node.0)
        .collect();
    let mut ledger = Ledger::new(&nodes, service_cidrs);
    Services::find(client).await?.enter(&mut ledger);
    let (lines, outcome) = if let Some(scope) = plain {
        ledger.spare(Source::Excluded, scope.excluded.iter().copied());
        ledger::dry_run::dry_run(&nodes, ledger, |node| scope.pools_for(node))
    } else {
        let mut directory = Directory::default();
        for site in client.list::<Site>().await?.into_iter().map(Arc::new) {
            ledger.spare(Source::Site(name(&*site).to_owned()), spared_ranges(&site));
            directory.set_site(name(&*site), Some(Arc::clone(&site)));
        }
        ledger::dry_run::dry_run(&nodes, ledger, |node| {
            let parsed = directory.site_of(node).filter(|parsed| holds(&parsed.site, node))?;
            Some(&parsed.assignments().choose(name(node))?.pools)
        })
    };
    Ok(DryRun {
        lines,
        unserved: outcome.err(),
    })
}
