//! What has become of an EtcdBackup or an EtcdRestore.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use kube_utils::{fields::is_default, meta, text::excerpt};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    api::{BackupAttempt, BackupStorage, EtcdBackup, RESULT_ANNOTATION, RestorePoint},
    spec::{Shelf, Wish},
};

/// A stored format. It is in the cluster's record until the request has it in an annotation, which outlasts
/// a restore of the Kubernetes objects as a status does not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Answer {
    /// Why it will never be carried out.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) failure: String,
    pub(crate) path: String,
    pub(crate) revision: i64,
    pub(crate) time: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) saved_as: String,
    /// Where a backup is, which the cluster may no longer say, or be there to say.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) storage: Option<BackupStorage>,
}

/// A copy of a request under another name is another request.
#[derive(Serialize, Deserialize)]
struct Annotation {
    name: String,
    #[serde(flatten)]
    answer: Answer,
}

impl Answer {
    pub(crate) fn of_backup(attempt: &BackupAttempt, storage: Option<&BackupStorage>) -> Self {
        Self {
            path: attempt.path.clone(),
            revision: attempt.etcd_revision,
            time: attempt.execute_time.clone(),
            storage: storage.cloned(),
            ..Self::default()
        }
    }

    pub(crate) fn on(request: &impl Resource) -> Option<Self> {
        let stored: Annotation = serde_json::from_str(meta::annotation(request, RESULT_ANNOTATION)?).ok()?;
        (stored.name == meta::name(request)).then_some(stored.answer)
    }

    /// The value of [`RESULT_ANNOTATION`].
    pub(crate) fn annotation_for(&self, request: &impl Resource) -> String {
        let annotation = Annotation {
            name: meta::name(request).to_owned(),
            answer: self.clone(),
        };
        json!(annotation).to_string()
    }

    /// The snapshots that are to stay for as long as the request does.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &String> {
        [&self.path, &self.saved_as].into_iter().filter(|key| !key.is_empty())
    }
}

/// `wish`, beginning with the EtcdBackup that `point` names, if it names one; or else what it waits for.
pub(crate) fn granted(
    wish: Wish,
    point: &RestorePoint,
    find: impl FnOnce(&str) -> Option<Arc<EtcdBackup>>,
) -> Result<Wish, String> {
    if point.backup_name.is_empty() {
        return Ok(wish);
    }
    let waiting = |state| format!("the EtcdBackup {} {state}", excerpt(&point.backup_name));
    let backup = find(&point.backup_name).ok_or_else(|| waiting("does not exist"))?;
    let answer = Answer::on(&*backup).ok_or_else(|| waiting("has not been taken yet"))?;
    let shelf = answer.storage.map(|storage| Shelf {
        storage,
        cluster: backup.spec.cluster_name.clone(),
    });
    Ok(Wish {
        key: Some(answer.path),
        shelf: shelf.map(Arc::new),
        ..wish
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::EtcdBackupSpec;

    /// If this fails, what an earlier release has stored no longer opens.
    #[test]
    fn the_stored_form_is_read_whole_and_only_under_its_name() {
        let stored = json!({
            "name": "nightly", "failure": "f", "path": "db_1_0a", "revision": 7, "time": "2026-01-01T00:00:00Z",
            "savedAs": "db_2_0a", "storage": {"s3": {"bucket": "b"}},
        });
        let request = |name: &str| {
            let mut request = EtcdBackup::new(name, EtcdBackupSpec::default());
            request.metadata.annotations = Some([(RESULT_ANNOTATION.to_owned(), stored.to_string())].into());
            request
        };
        let answer = Answer::on(&request("nightly")).unwrap();
        assert_eq!(
            answer.annotation_for(&request("nightly")).parse().ok(),
            Some(stored.clone())
        );
        assert_eq!(Answer::on(&request("copy")), None);
    }
}
