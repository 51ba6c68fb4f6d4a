//! Reads that go on when one fails, and remember what is missing.

use std::{cell::RefCell, collections::BTreeMap};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube_utils::{ApiError, Key};
use serde::{Serialize, de::DeserializeOwned};

use super::{Access, CallError, Cluster, Extent, Filter};
use crate::kind::Kind;

pub(crate) struct Survey<'a> {
    pub(crate) cluster: &'a Cluster,
    groups: Vec<APIGroup>,
    gaps: RefCell<BTreeMap<Access, Gap>>,
}

/// What a read is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Need {
    /// Without it the answer is only poorer.
    Detail,
    /// Without it there may be objects that are not Ready, and are not shown.
    Objects,
}

/// A read that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Gap {
    #[serde(flatten)]
    pub(crate) access: Access,
    pub(crate) message: String,
    pub(crate) needed_for: Need,
}

impl Gap {
    /// Names are left out, so that one missing right is told once.
    pub(crate) fn new(mut error: CallError, needed_for: Need) -> Self {
        error.access.name.take_if(|_| error.cause.is_unauthorized());
        Self {
            message: error.to_string(),
            access: *error.access,
            needed_for,
        }
    }
}

impl<'a> Survey<'a> {
    /// Fails if the cluster cannot be asked anything.
    pub(crate) async fn begin(cluster: &'a Cluster) -> Result<Self, CallError> {
        Ok(Self {
            cluster,
            groups: cluster.groups().await?.groups,
            gaps: RefCell::default(),
        })
    }

    /// `None` if the list is unknown. A kind that the cluster lacks has no objects.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        kind: &Kind,
        filter: &Filter,
        extent: Extent,
        need: Need,
    ) -> Option<Vec<T>> {
        // The authorizer would refuse a kind before anyone has said that it does not exist.
        let group = self.groups.iter().find(|group| group.name == kind.group);
        if group.is_none() && !kind.group.is_empty() {
            return Some(Vec::new());
        }
        if group.is_some_and(|group| group.versions.iter().all(|it| it.version != kind.version)) {
            let access = Access::within("list", kind, filter.namespace.as_deref());
            let cause = ApiError::Undecodable(format!("the cluster does not serve its version {}", kind.version));
            return self.note(Err(access.failed(cause)), need);
        }
        let objects = match self.cluster.list(kind, filter, extent).await {
            Err(error) if error.cause.is_not_found() => Vec::new(),
            listed => self.note(listed, need)?,
        };
        Some(
            objects
                .into_iter()
                .filter_map(|object| self.note(object, need))
                .collect(),
        )
    }

    /// `None` if it is unknown whether the object exists.
    pub(crate) async fn get<T: DeserializeOwned>(&self, kind: &Kind, key: &Key, need: Need) -> Option<Option<T>> {
        self.note(self.cluster.get(kind, key).await, need)
    }

    pub(crate) fn into_gaps(self) -> Vec<Gap> {
        self.gaps.into_inner().into_values().collect()
    }

    fn note<T>(&self, outcome: Result<T, CallError>, need: Need) -> Option<T> {
        let remember = |error| {
            let gap = Gap::new(error, need);
            let mut gaps = self.gaps.borrow_mut();
            let known = gaps.entry(gap.access.clone()).or_insert(gap);
            known.needed_for = known.needed_for.max(need);
        };
        outcome.map_err(remember).ok()
    }
}
