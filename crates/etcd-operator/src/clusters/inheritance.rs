//! Tells what upstream's controller has left from someone else's namesake.
//!
//! Only its Pods and claims have an owner, and beside those only its Services have a label. Whoever may create an
//! EtcdCluster picks its name, so the name proves nothing. Upstream must have run a cluster of that name here, and the
//! object must be just as it makes them.

use k8s_openapi::api::{
    batch::v1::CronJob,
    core::v1::{Secret, ServiceAccount},
    rbac::v1::{PolicyRule, Role, RoleBinding},
};
use kube::{Resource, ResourceExt};
use kube_utils::meta;
use serde_json::json;

use crate::{
    Cluster, api,
    certificates::{Certificate, Leaf, entry, is_replaceable},
    children,
    members::Objects,
    pods,
};

/// An empty country, organization and unit in DER, with which the subject of upstream's authorities starts.
const BLANK_ATTRIBUTES: &[u8] = b"\
    \x31\x09\x30\x07\x06\x03\x55\x04\x06\x13\x00\
    \x31\x09\x30\x07\x06\x03\x55\x04\x0a\x13\x00\
    \x31\x09\x30\x07\x06\x03\x55\x04\x0b\x13\x00";

/// The traces of upstream beside one cluster.
#[derive(Clone)]
pub(super) struct Inheritance {
    cluster: Cluster,
    /// The cluster's authority, if upstream has made it.
    authority: Option<Certificate>,
    /// Whether the resource owns a Pod of upstream's.
    has_members: bool,
}

impl Inheritance {
    pub(super) fn new(cluster: &Cluster, objects: &Objects, authority: Option<Certificate>) -> Self {
        let is_upstreams = |authority: &Certificate| {
            let mut parts = authority.der().windows(BLANK_ATTRIBUTES.len());
            parts.any(|part| part == BLANK_ATTRIBUTES) && is_replaceable(authority, cluster)
        };
        let mut pods = objects.pods.values();
        Self {
            cluster: cluster.clone(),
            authority: authority.filter(is_upstreams),
            has_members: pods.any(|pod| cluster.owns(&**pod) && pods::is_legacy(pod)),
        }
    }

    pub(super) fn has_authority(&self, secret: &Secret) -> bool {
        self.authority.is_some() && self.has_secret(secret, &[api::CA_CERT_FILE, api::CA_KEY_FILE])
    }

    /// Under an authority that someone has brought, the leaves may be theirs too.
    pub(super) fn has_leaf(&self, leaf: Leaf, secret: &Secret) -> bool {
        let (file, files): (_, &[_]) = match leaf {
            Leaf::Server => (api::SERVER_CERT_FILE, &[api::SERVER_CERT_FILE, api::SERVER_KEY_FILE]),
            Leaf::Client => (
                api::CLIENT_CERT_FILE,
                &[api::CA_CERT_FILE, api::CLIENT_CERT_FILE, api::CLIENT_KEY_FILE],
            ),
            Leaf::Root => return false,
        };
        let is_signed = |ca| Certificate::from_pem(entry(secret, file)).is_ok_and(|leaf| leaf.is_issued_by(ca));
        self.has_secret(secret, files) && self.authority.as_ref().is_some_and(is_signed)
    }

    /// An account has no content to go by. But upstream makes these three together or not at all, so the binding
    /// vouches for it. The Role may have been adopted already.
    pub(super) fn has_access(&self, account: Option<&ServiceAccount>, role: &Role, binding: &RoleBinding) -> bool {
        let own = children::role_binding(&self.cluster);
        let subjects = json!([{"kind": "ServiceAccount", "name": self.cluster.names().service_account()}]);
        let rules = children::role(&self.cluster).rules.into_iter().flatten();
        let in_every_group = |rule| PolicyRule {
            api_groups: Some(vec!["*".to_owned()]),
            ..rule
        };
        account.is_none_or(|account| self.may_have(account))
            && self.may_have(role)
            && (role.rules == Some(rules.map(in_every_group).collect()) || self.cluster.owns(role))
            && self.may_have(binding)
            && binding.role_ref == own.role_ref
            && json!(binding.subjects) == subjects
    }

    /// Its Jobs have the label that it lacks.
    pub(super) fn has_cron_job(&self, cron_job: &CronJob) -> bool {
        let labels = &json!(cron_job.spec)["jobTemplate"]["metadata"]["labels"];
        self.may_have(cron_job)
            && labels[api::NAME_LABEL] == self.cluster.names().cluster()
            && labels[api::ROLE_LABEL] == api::DEFRAGMENT_ROLE
    }

    fn has_secret(&self, secret: &Secret, files: &[&str]) -> bool {
        let entries = secret.data.iter().flatten().map(|(file, _)| file);
        self.may_have(secret) && secret.type_.as_deref() == Some("Opaque") && entries.eq(files)
    }

    /// Whether upstream has been here, and nothing says that `object` is another's.
    fn may_have(&self, object: &impl Resource) -> bool {
        let uid = meta::uid(self.cluster.resource());
        (self.has_members || self.authority.is_some())
            && object.owner_references().iter().all(|owner| owner.uid == uid)
            && meta::label(object, api::NAME_LABEL).is_none_or(|name| name == self.cluster.names().cluster())
    }
}
