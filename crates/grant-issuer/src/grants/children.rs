//! A grant's Pod and Secret, as far as they are read. Nothing else of them is kept in memory.

use std::net::{IpAddr, SocketAddr};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{Resource, api::ObjectMeta};
use kube_utils::{
    Object,
    children::{Adoption, Child},
    meta, pod,
    protobuf::{
        METADATA, Message, POD_STATUS,
        Shape::{self, List, Text},
    },
    status::State,
};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{
    CapacityGrant,
    agent::pod::{AGENT_CONTAINER, AGENT_PORT, BARE_NODE_ID},
    api::{GRANT_LABEL, READY_CONDITION},
};

/// On the Secret: when to mint once more after a change of key.
pub(super) const REMINT_AT: &str = "issuer.fiberd.io/remint-at";

/// What [`AgentPod`] reads of a Pod.
pub(super) const POD: Message = &[
    (1, "metadata", METADATA),
    (
        2,
        "spec",
        Shape::Object(&[(2, "containers", List(&CONTAINER)), (10, "nodeName", Text)]),
    ),
    (3, "status", POD_STATUS),
];
const CONTAINER: Shape = Shape::Object(&[(1, "name", Text), (4, "args", List(&Text))]);

/// `object` as a child of the grant. One without a controller is adopted if it has the grant's label.
pub(super) fn child_of(resource: &CapacityGrant, object: &impl Object<Scope: 'static>) -> Child {
    Child::new(object)
        .named(&resource.pod_name())
        .label(GRANT_LABEL, meta::name(resource))
        .adopting(Adoption::Labelled(GRANT_LABEL))
        .unrecorded()
}

#[derive(Clone, Default, Resource, Serialize, Deserialize)]
#[resource(inherit = Pod)]
#[serde(default)]
pub(crate) struct AgentPod {
    metadata: ObjectMeta,
    spec: PodSpec,
    status: pod::Status,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: Option<String>,
    containers: Vec<Container>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Container {
    name: String,
    #[serde(deserialize_with = "identity_flags")]
    args: Vec<String>,
}

/// Keeps only the flags that a token has to match, and of each the first, which the Pod was built with.
fn identity_flags<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let args = Vec::<String>::deserialize(deserializer)?;
    let pairs = ["-issuer", "-node-id"].map(|flag| args.windows(2).find(|pair| pair[0] == flag));
    Ok(pairs.into_iter().flatten().flatten().cloned().collect())
}

/// Where a Pod is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Pending,
    Running,
    /// Failed or succeeded; a node's shutdown can leave either.
    Dead,
    Terminating,
}

impl AgentPod {
    pub(super) fn stage(&self) -> Stage {
        match &*self.status.phase {
            _ if self.metadata.deletion_timestamp.is_some() => Stage::Terminating,
            "Failed" | "Succeeded" => Stage::Dead,
            "Pending" | "" => Stage::Pending,
            _ => Stage::Running,
        }
    }

    pub(super) fn is_live(&self) -> bool {
        matches!(self.stage(), Stage::Pending | Stage::Running)
    }

    /// Whether its agent, if it has one that may still run, answers to the Pod's name without the namespace.
    pub(super) fn bare_audience(&self) -> Option<bool> {
        self.flag("-node-id").map(|node_id| node_id == BARE_NODE_ID)
    }

    /// The only issuer whose tokens its agent takes, if it has one that may still run.
    pub(super) fn issuer(&self) -> Option<&str> {
        self.flag("-issuer")
    }

    fn flag(&self, name: &str) -> Option<&str> {
        let agent = self
            .spec
            .containers
            .iter()
            .find(|container| container.name == AGENT_CONTAINER)?;
        let pair = agent.args.windows(2).find(|pair| pair[0] == name)?;
        (self.stage() != Stage::Dead).then_some(&*pair[1])
    }

    pub(crate) fn has_bare_audience(&self) -> bool {
        self.bare_audience() == Some(true)
    }

    pub(super) fn is_ready(&self) -> bool {
        self.is_live() && self.status.holds(READY_CONDITION)
    }

    /// Whether it is on its way to being ready, with nothing against it.
    pub(super) fn is_starting(&self) -> bool {
        self.is_live() && !self.is_ready() && self.trouble().is_none()
    }

    pub(super) fn trouble(&self) -> Option<State> {
        self.status.trouble(meta::name(self)).filter(|_| self.is_live())
    }

    pub(super) fn node(&self) -> Option<&str> {
        self.spec.node_name.as_deref().filter(|node| !node.is_empty())
    }

    pub(super) fn endpoint(&self, family: &str) -> Option<SocketAddr> {
        let addresses = || self.status.ips().filter_map(|ip| ip.parse::<IpAddr>().ok());
        let in_family = addresses().find(|address| address.is_ipv6() == (family == "inet6"));
        let address = in_family.or_else(|| addresses().next()).filter(|_| self.is_live())?;
        Some(SocketAddr::new(address, AGENT_PORT))
    }
}

#[derive(Clone, Default, Resource, Serialize, Deserialize)]
#[resource(inherit = Secret)]
#[serde(default)]
pub(crate) struct TokenSecret {
    metadata: ObjectMeta,
    data: SecretData,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct SecretData {
    #[serde(rename = "grant.jwt", skip_serializing_if = "Option::is_none")]
    token: Option<String>,
}

impl TokenSecret {
    /// The entry's text. Bytes that are not text come out as something that is no token either.
    pub(crate) fn token(&self) -> Option<String> {
        let bytes = BASE64_STANDARD.decode(self.data.token.as_ref()?).unwrap_or_default();
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}
