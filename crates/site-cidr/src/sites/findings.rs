//! What other loops find out about a Site. Its own loop puts that into the status.

use std::sync::OnceLock;

use k8s_openapi::api::core::v1::Node;
use kube_utils::{Cache, Failure, Key, Memory, Object, Trigger, meta::uid, status::State};

use crate::{api::Site, node::slim::Slim};

#[derive(Default)]
pub(crate) struct Findings {
    /// By Node, why it still lacks its pod CIDRs or its site labels.
    nodes: Memory<Option<Finding>>,
    /// By Node, why its kube-proxy label is wrong.
    proxy_labels: Memory<Option<Finding>>,
    /// By Site, how its kube-proxy is doing.
    kube_proxy: Memory<Option<Finding>>,
    /// Set if the Sites' loop runs.
    sites: OnceLock<Trigger>,
}

/// It counts only for the spec that it was made under.
#[derive(Clone, PartialEq)]
struct Finding {
    site_uid: String,
    generation: Option<i64>,
    state: State,
}

impl Findings {
    /// Has `trigger` woken for each Site of which something new is found.
    pub(super) fn follow(&self, nodes: &Cache<Slim<Node>>, sites: &Cache<Site>, trigger: Trigger) {
        self.nodes.follow(nodes);
        self.proxy_labels.follow(nodes);
        self.kube_proxy.follow(sites);
        self.sites.get_or_init(|| trigger);
    }

    pub(crate) fn set_node(
        &self,
        nodes: &Cache<Slim<Node>>,
        node: &Slim<Node>,
        site: &Site,
        failure: Option<&Failure>,
    ) {
        self.set(&self.nodes, nodes, node, site, lasting(failure));
    }

    pub(crate) fn set_proxy_label(
        &self,
        nodes: &Cache<Slim<Node>>,
        node: &Slim<Node>,
        site: &Site,
        failure: Option<&Failure>,
    ) {
        self.set(&self.proxy_labels, nodes, node, site, lasting(failure));
    }

    pub(crate) fn set_kube_proxy(&self, sites: &Cache<Site>, site: &Site, state: State) {
        self.set(&self.kube_proxy, sites, site, site, Some(state));
    }

    pub(super) fn node(&self, node: &Slim<Node>, site: &Site) -> Option<State> {
        self.nodes.get(node)?.under(site)
    }

    pub(super) fn proxy_label(&self, node: &Slim<Node>, site: &Site) -> Option<State> {
        self.proxy_labels.get(node)?.under(site)
    }

    pub(super) fn kube_proxy(&self, site: &Site) -> Option<State> {
        self.kube_proxy.get(site)?.under(site)
    }

    fn set<K: Object>(
        &self,
        memory: &Memory<Option<Finding>>,
        cache: &Cache<K>,
        object: &K,
        site: &Site,
        state: Option<State>,
    ) {
        let finding = state.map(|state| Finding {
            site_uid: uid(site).to_owned(),
            generation: site.metadata.generation,
            state,
        });
        if let Some(sites) = self.sites.get()
            && finding != memory.get(object)
        {
            memory.edit(cache, object, |kept| *kept = finding);
            sites.wake(Key::of(site));
        }
    }
}

fn lasting(failure: Option<&Failure>) -> Option<State> {
    failure.filter(|failure| !failure.is_waiting()).map(State::from)
}

impl Finding {
    fn under(self, site: &Site) -> Option<State> {
        (self.site_uid == uid(site) && self.generation == site.metadata.generation).then_some(self.state)
    }
}
