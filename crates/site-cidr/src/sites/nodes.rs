//! The loop that gives each Node its site labels and its blocks.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;
use kube_utils::{Failure, Key, Next, Reconciler};

use super::{
    decide::{decide, mtu_warning},
    handle::Shared,
};
use crate::{Slim, kube_proxy::coverage::Providers, ledger::decision::Blocks, node::site_label};

pub(super) struct Nodes {
    shared: Arc<Shared>,
    logged: kube_utils::Ledger<Remarks>,
}

/// What was last logged about a Node, so that it is logged once.
#[derive(Clone, Default, PartialEq)]
struct Remarks {
    has_no_site: bool,
    mtu: Option<String>,
}

impl Reconciler for Nodes {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        let outcome = self.place(key).await;
        self.shared.first_round.tick_off(key);
        outcome.map(|()| Next::OnChange)
    }

    async fn begin_term(&self) {
        self.shared.keeper.begin_term();
        self.shared.first_round.begin(&self.shared.keeper.nodes);
    }
}

impl Nodes {
    pub(super) fn new(shared: &Arc<Shared>) -> Self {
        Self { shared: Arc::clone(shared), logged: kube_utils::Ledger::default().follow(&shared.keeper.nodes) }
    }

    async fn place(&self, key: &Key) -> Result<(), Failure> {
        let Shared { context, keeper, sites, directory, .. } = &*self.shared;
        let Some(node) = keeper.nodes.get(key) else { return Ok(()) };
        // To take the labels away would replace the agent and stop kube-proxy.
        if site_label(&node).is_some_and(|site| sites.undecodable(&Key::cluster(site)).is_some()) {
            return Ok(());
        }
        let sets = context.provider_sets();
        let providers = sets.as_ref().map(|sets| Providers::among(sets.iter().map(Arc::as_ref)));
        let served = keeper.serve(key, |node, ledger, is_trusted| {
            let home = directory.read().home_of(node).cloned();
            let home = home.as_deref().map(|home| (&*home.site, home.assignments()));
            decide(node, home, providers.as_ref(), ledger, is_trusted)
        });
        let served = served.await;
        if matches!(served, Ok(Some((_, Blocks::Offered(_))))) {
            context.writer.note::<Slim<Node>>(key, "its peer entry follows this write");
        }
        let has_no_site = matches!(served, Ok(Some((_, Blocks::NoSite))));
        self.log(&node, Remarks { has_no_site, mtu: mtu_warning(&node, context.options.node_mtu) });
        served.map(drop)
    }

    fn log(&self, node: &Slim<Node>, remarks: Remarks) {
        let logged = self.logged.get(node);
        if remarks == logged {
            return;
        }
        if remarks.has_no_site && !logged.has_no_site {
            tracing::info!("the Node is in no Site, and gets no pod CIDR");
        }
        if let Some(warning) = remarks.mtu.as_ref().filter(|_| remarks.mtu != logged.mtu) {
            tracing::warn!("{warning}");
        }
        self.logged.edit(&self.shared.keeper.nodes, node, |logged| *logged = remarks);
    }
}
