//! A write as data, and what follows from it, with no I/O.

use std::borrow::Cow;

use http::Request;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions, PropagationPolicy};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{ApiError, Key, Object, client::Kind, finalizer, patch::difference, status::UNOBSERVED};

/// One change to one object, to be sent by a [`Writer`](super::Writer).
///
/// A change to an existing object applies only to the very version that it was decided on. If
/// anyone has written since, it fails with a conflict.
///
/// The API server refuses a field that it does not know, except in a status or a [lenient](Self::lenient) write.
/// Such a write is skipped if the installed definition would drop all that it changes.
#[derive(Debug)]
#[must_use = "nothing happens until a `Writer` sends it"]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Write<'a, K> {
    action: Action<'a, K>,
    owner: Option<String>,
    any_version: bool,
    is_lenient: bool,
    propagation: PropagationPolicy,
    pub(super) unfenced: bool,
    pub(super) is_repeat: bool,
}

#[derive(Debug)]
enum Action<'a, K> {
    Create(Value),
    Patch(&'a K, Value),
    Status(&'a K, Value),
    Resize(&'a K, Value),
    Apply { current: Option<&'a K>, object: Value },
    Replace(&'a K, Value),
    Delete(&'a K),
}

/// The object before and after a write; `None` where it does not exist.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Effect {
    pub(crate) before: Option<Value>,
    pub(crate) after: Option<Value>,
}

impl Effect {
    /// The owners that an existing object gains, unless it has a controller already.
    pub(super) fn adopters(&self) -> Vec<OwnerReference> {
        let (Some(before), Some(after)) = (&self.before, &self.after) else {
            return Vec::new();
        };
        if controller(before).is_some() {
            return Vec::new();
        }
        let is_new = |owner: &&Value| owners(before).all(|old| old["uid"] != owner["uid"]);
        owners(after)
            .filter(is_new)
            .filter_map(|owner| OwnerReference::deserialize(owner).ok())
            .collect()
    }
}

impl<'a, K: Object> Write<'a, K> {
    /// Creates `object`, which may have more fields than `K` holds.
    pub fn create(object: impl Serialize) -> Self {
        Self::new(Action::Create(json!(object)))
    }

    /// Applies a JSON merge patch, so that fields unknown to `K` survive.
    ///
    /// Whether it changes anything is judged on `current`, so remove only fields that `K` holds.
    pub fn patch(current: &'a K, patch: Value) -> Self {
        Self::new(Action::Patch(current, patch))
    }

    /// Adds a finalizer, unless the object has it, or is being deleted and so can get none.
    pub fn add_finalizer(current: &'a K, name: &str) -> Self {
        let is_due = !finalizer::has(current, name) && current.meta().deletion_timestamp.is_none();
        let all = current
            .finalizers()
            .iter()
            .map(String::as_str)
            .chain(is_due.then_some(name));
        Self::patch(current, json!({"metadata": {"finalizers": all.collect::<Vec<_>>()}}))
    }

    /// Removes a finalizer, if the object has it.
    pub fn remove_finalizer(current: &'a K, name: &str) -> Self {
        let rest: Vec<&String> = current.finalizers().iter().filter(|other| *other != name).collect();
        Self::patch(current, json!({"metadata": {"finalizers": rest}}))
    }

    /// Makes `status` the object's status. Fields that `K` does not hold are left alone.
    pub fn status(current: &'a K, status: &impl Serialize) -> Self {
        Self::status_after(current, &json!(current)["status"], status)
    }

    fn status_after(current: &'a K, stored: &Value, status: &impl Serialize) -> Self {
        let status = json!(status);
        let mut patch = json!({});
        patch["status"] = difference(stored, &status);
        // That is the CRD's default, which is not stored. A required field would be missing once the CRD has none.
        if stored["observedGeneration"] == UNOBSERVED {
            json_patch::merge(&mut patch["status"], &status);
        }
        Self::new(Action::Status(current, patch))
    }

    /// Changes the resources of a Pod's containers in place, by a strategic merge patch.
    pub fn resize(pod: &'a K, patch: Value) -> Self {
        Self::new(Action::Resize(pod, patch))
    }

    /// Creates or updates `object` by a forced server-side apply. It needs `apiVersion` and `kind`.
    ///
    /// It is skipped if `current` has all that `object` says, so it does not remove a field that an
    /// earlier apply set. Without `current` it has no precondition.
    pub fn apply(current: Option<&'a K>, object: Value) -> Self {
        Self::new(Action::Apply { current, object })
    }

    /// Replaces the object, for where RBAC allows `update` but not `patch`. Whatever `object` lacks
    /// is lost, so `K` should keep the fields that it does not know.
    pub fn replace(current: &'a K, object: Value) -> Self {
        Self::new(Action::Replace(current, object))
    }

    /// Deletes the object, gracefully and with its dependents. One that is gone already is no error.
    pub fn delete(current: &'a K) -> Self {
        Self::new(Action::Delete(current))
    }

    /// Makes a delete leave the object in place until its dependents are gone.
    pub fn in_foreground(self) -> Self {
        Self {
            propagation: PropagationPolicy::Foreground,
            ..self
        }
    }

    /// Refuses unless `owner` controls the object, or this write adopts or creates it for `owner`.
    pub fn owned_by(self, owner: &impl kube::Resource) -> Self {
        Self {
            owner: Some(owner.meta().uid.clone().unwrap_or_default()),
            ..self
        }
    }

    /// Applies to any version of the object, though never to a namesake with another uid.
    ///
    /// It has no effect on a status write, where the API server does not check the uid.
    pub fn any_version(self) -> Self {
        Self {
            any_version: true,
            ..self
        }
    }

    /// Lets the API server drop the fields that it does not know: for what a user wrote, and for a kind
    /// whose installed definition may be older than ours.
    pub fn lenient(self) -> Self {
        Self {
            is_lenient: true,
            ..self
        }
    }

    /// Counts as the same write as the last one that was marked so, whatever its values. A duel over something
    /// that is made anew each time, such as a token, is then [noticed](ApiError::Contested) too.
    pub fn as_repeat(self) -> Self {
        Self {
            is_repeat: true,
            ..self
        }
    }

    /// Lets a create through without the Lease. Only for something that every replica needs before
    /// it can start, where the API server's refusal of a second create picks the winner.
    pub fn unfenced(self) -> Self {
        Self {
            unfenced: matches!(self.action, Action::Create(_)),
            ..self
        }
    }

    /// For a webhook's first `caBundle`. The version that was read goes with it, so it overwrites nothing.
    pub(crate) fn unfenced_if(self, unfenced: bool) -> Self {
        Self { unfenced, ..self }
    }

    fn new(action: Action<'a, K>) -> Self {
        Self {
            action,
            owner: None,
            any_version: false,
            is_lenient: false,
            propagation: PropagationPolicy::Background,
            unfenced: false,
            is_repeat: false,
        }
    }

    pub(crate) fn current(&self) -> Option<&'a K> {
        match self.action {
            Action::Create(_) => None,
            Action::Apply { current, .. } => current,
            Action::Patch(current, _)
            | Action::Status(current, _)
            | Action::Resize(current, _)
            | Action::Replace(current, _)
            | Action::Delete(current) => Some(current),
        }
    }

    /// What is sent, without its precondition; null for a delete.
    pub(super) fn body(&self) -> &Value {
        match &self.action {
            Action::Create(body)
            | Action::Patch(_, body)
            | Action::Status(_, body)
            | Action::Resize(_, body)
            | Action::Apply { object: body, .. }
            | Action::Replace(_, body) => body,
            Action::Delete(_) => &Value::Null,
        }
    }

    pub(super) fn verb(&self) -> &'static str {
        match self.action {
            Action::Create(_) => "create",
            Action::Patch(..) => "patch",
            Action::Status(..) => "status",
            Action::Resize(..) => "resize",
            Action::Apply { .. } => "apply",
            Action::Replace(..) => "replace",
            Action::Delete(_) => "delete",
        }
    }

    /// Whether it changes no more than the metadata and the status, or deletes the object.
    pub(super) fn spares_the_spec(&self) -> bool {
        match &self.action {
            Action::Status(..) | Action::Delete(_) => true,
            Action::Patch(_, patch) => patch.as_object().is_some_and(|it| it.keys().eq(["metadata"])),
            _ => false,
        }
    }

    /// Whether the API server drops the fields that it does not know. An installed definition may be another
    /// project's, and lack a part of our status.
    pub(super) fn may_be_pruned(&self) -> bool {
        self.is_lenient || self.verb() == "status"
    }

    pub(crate) fn key(&self) -> Key {
        match &self.action {
            Action::Create(object) | Action::Apply { object, .. } => {
                let field = |name: &str| object["metadata"][name].as_str();
                Key::scoped(
                    field("namespace"),
                    field("name").or(field("generateName")).unwrap_or_default(),
                )
            }
            Action::Patch(current, _)
            | Action::Status(current, _)
            | Action::Resize(current, _)
            | Action::Replace(current, _)
            | Action::Delete(current) => Key::of(*current),
        }
    }

    /// What the write would do, or `None` if it would change nothing.
    pub(super) fn effect(&self) -> Result<Option<Effect>, ApiError> {
        let before = self.current().map(|current| without_empty_metadata(json!(current)));
        let after = match &self.action {
            Action::Create(object)
            | Action::Apply {
                current: None, object, ..
            } => Some(object.clone()),
            Action::Replace(_, object) => Some(without_empty_metadata(object.clone())),
            Action::Patch(_, patch)
            | Action::Status(_, patch)
            | Action::Resize(_, patch)
            | Action::Apply { object: patch, .. } => {
                before.clone().map(|mut object| {
                    let mut patch = Cow::Borrowed(patch);
                    // A type that holds only some fields may leave out even these two.
                    if (patch.get("apiVersion").is_some() || patch.get("kind").is_some())
                        && let Some(fields) = patch.to_mut().as_object_mut()
                    {
                        fields.retain(|name, _| name != "apiVersion" && name != "kind");
                    }
                    json_patch::merge(&mut object, &patch);
                    without_empty_metadata(object)
                })
            }
            Action::Delete(current) if current.meta().deletion_timestamp.is_some() => return Ok(None),
            Action::Delete(_) => None,
        };
        if before == after {
            return Ok(None);
        }
        if let Some(owner) = &self.owner {
            let controller = before
                .as_ref()
                .and_then(controller)
                .or(after.as_ref().and_then(controller));
            if controller != Some(owner) {
                return Err(ApiError::NotOwned);
            }
        }
        Ok(Some(Effect { before, after }))
    }

    pub(super) fn request(&self, manager: &str) -> Result<Request<Vec<u8>>, ApiError> {
        let request = self.lenient_request(manager)?;
        if self.may_be_pruned() || self.verb() == "delete" {
            return Ok(request);
        }
        // kube has no parameter for this on a create.
        with_parameter(request, "fieldValidation=Strict")
    }

    pub(super) fn rehearsal(&self, manager: &str) -> Result<Request<Vec<u8>>, ApiError> {
        // The API server takes a delete's options from its body, and would carry it out.
        if self.verb() == "delete" {
            return Err(ApiError::Malformed("a delete cannot be rehearsed".to_owned()));
        }
        with_parameter(self.request(manager)?, "dryRun=All")
    }

    fn lenient_request(&self, manager: &str) -> Result<Request<Vec<u8>>, ApiError> {
        let key = self.key();
        let objects = Kind::of::<K>().collection(key.namespace());
        let field_manager = Some(manager.to_owned());
        let patching = PatchParams {
            field_manager: field_manager.clone(),
            ..PatchParams::default()
        };
        match &self.action {
            Action::Create(object) => objects.create(
                &PostParams {
                    field_manager,
                    dry_run: false,
                },
                serde_json::to_vec(object).map_err(ApiError::malformed)?,
            ),
            Action::Patch(_, patch) => objects.patch(key.name(), &patching, &Patch::Merge(self.guarded(patch))),
            Action::Status(_, patch) => {
                objects.patch_subresource("status", key.name(), &patching, &Patch::Merge(self.guarded(patch)))
            }
            Action::Resize(_, patch) => {
                objects.patch_subresource("resize", key.name(), &patching, &Patch::Strategic(self.guarded(patch)))
            }
            Action::Apply { object, .. } => {
                objects.patch(key.name(), &patching.force(), &Patch::Apply(self.guarded(object)))
            }
            Action::Replace(_, object) => objects.replace(
                key.name(),
                &PostParams {
                    field_manager,
                    dry_run: false,
                },
                self.guarded(object).to_string().into_bytes(),
            ),
            Action::Delete(current) => {
                let params = DeleteParams {
                    preconditions: Some(self.preconditions(current)),
                    propagation_policy: Some(self.propagation.clone()),
                    ..DeleteParams::default()
                };
                objects.delete(key.name(), &params)
            }
        }
        .map_err(ApiError::malformed)
    }

    fn preconditions(&self, current: &K) -> Preconditions {
        let any_version = self.any_version && self.verb() != "status";
        let meta = current.meta();
        Preconditions {
            uid: meta.uid.clone(),
            resource_version: meta.resource_version.clone().filter(|_| !any_version),
        }
    }

    fn guarded(&self, body: &Value) -> Value {
        let Some(current) = self.current() else {
            return body.clone();
        };
        let guard = match self.preconditions(current) {
            // A version implies the uid, and its mismatch is a conflict where the uid's is a 422.
            Preconditions {
                resource_version: Some(version),
                ..
            } => json!({"resourceVersion": version}),
            Preconditions { uid, .. } => json!({"uid": uid}),
        };
        let mut body = body.clone();
        json_patch::merge(&mut body, &json!({"metadata": guard}));
        body
    }
}

fn with_parameter(mut request: Request<Vec<u8>>, parameter: &str) -> Result<Request<Vec<u8>>, ApiError> {
    let uri = format!("{}&{parameter}", request.uri());
    *request.uri_mut() = uri.parse().map_err(ApiError::malformed)?;
    Ok(request)
}

/// The API server stores no empty labels or finalizers, so emptying absent ones changes nothing.
fn without_empty_metadata(mut object: Value) -> Value {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|_, field| *field != json!({}) && *field != json!([]));
    }
    object
}

/// The uid of the object's controller.
fn controller(object: &Value) -> Option<&str> {
    owners(object).find(|owner| owner["controller"] == true)?["uid"].as_str()
}

fn owners(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;

    use super::*;

    fn pod(more: &Value) -> Pod {
        let mut pod = json!({"metadata": {"namespace": "shop", "name": "web", "uid": "pod", "resourceVersion": "7"}});
        json_patch::merge(&mut pod, more);
        serde_json::from_value(pod).unwrap()
    }

    fn controlled_by(uid: &str) -> Value {
        json!({"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "o", "uid": uid, "controller": true}]}})
    }

    fn body(write: &Write<'_, Pod>) -> Value {
        serde_json::from_slice(write.request("test").unwrap().body()).unwrap()
    }

    #[test]
    fn a_write_that_changes_nothing_has_no_effect() {
        let labelled = json!({"metadata": {"labels": {"a": "1"}}, "status": {"phase": "Running"}});
        let current = pod(&labelled);
        assert_eq!(Write::patch(&current, labelled).effect(), Ok(None));
        assert_eq!(
            Write::patch(&current, json!({"metadata": {"annotations": {"b": null}}})).effect(),
            Ok(None)
        );
        assert_eq!(Write::status(&current, &current.status).effect(), Ok(None));
        let terminating = pod(&json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
        assert_eq!(Write::delete(&terminating).effect(), Ok(None));
    }

    #[test]
    fn a_status_write_removes_what_the_new_status_lacks() {
        let current = pod(&json!({"status": {"phase": "Failed", "reason": "Evicted", "podIP": "10.0.0.1"}}));
        assert_eq!(
            body(&Write::status(&current, &json!({"phase": "Running", "podIP": "10.0.0.1"})).any_version()),
            json!({"metadata": {"resourceVersion": "7"}, "status": {"phase": "Running", "reason": null}})
        );
    }

    #[test]
    fn a_first_status_is_sent_whole() {
        let current = pod(&json!({}));
        let default = json!({"observedGeneration": UNOBSERVED, "ready": false, "phase": ""});
        let write = Write::status_after(&current, &default, &json!({"observedGeneration": 1, "ready": false}));
        assert_eq!(
            body(&write)["status"],
            json!({"observedGeneration": 1, "ready": false, "phase": null})
        );
    }

    #[test]
    fn changes_carry_preconditions() {
        let current = pod(&json!({}));
        let unlabel = json!({"metadata": {"labels": {"a": null}}});
        let patch = Write::patch(&current, unlabel);
        assert_eq!(
            body(&patch)["metadata"],
            json!({"labels": {"a": null}, "resourceVersion": "7"})
        );
        assert_eq!(
            body(&patch.any_version())["metadata"],
            json!({"labels": {"a": null}, "uid": "pod"})
        );
        assert_eq!(
            body(&Write::delete(&current))["preconditions"],
            json!({"uid": "pod", "resourceVersion": "7"})
        );
        assert_eq!(
            body(&Write::delete(&current).any_version())["preconditions"],
            json!({"uid": "pod"})
        );
    }

    #[test]
    fn only_the_owner_may_touch_a_child() {
        let owner = pod(&json!({"metadata": {"uid": "us"}}));
        let ours = pod(&controlled_by("us"));
        let theirs = pod(&controlled_by("them"));
        let orphan = pod(&json!({}));
        let allowed = |write: Write<'_, Pod>| write.owned_by(&owner).effect().is_ok();
        assert!(allowed(Write::delete(&ours)));
        assert!(allowed(Write::patch(&orphan, controlled_by("us"))));
        assert!(allowed(Write::create(controlled_by("us"))));
        assert!(!allowed(Write::delete(&orphan)));
        assert!(!allowed(Write::delete(&theirs)));
        assert!(!allowed(Write::patch(&theirs, controlled_by("us"))));
        assert!(!allowed(Write::create(json!({}))));
    }

    #[test]
    fn only_an_object_without_a_controller_is_adopted() {
        let adopters = |write: Write<'_, Pod>| write.effect().unwrap().unwrap().adopters().len();
        let theirs = pod(&controlled_by("them"));
        let orphan = pod(&json!({}));
        assert_eq!(adopters(Write::patch(&orphan, controlled_by("us"))), 1);
        assert_eq!(
            adopters(Write::patch(&orphan, json!({"metadata": {"labels": {"a": "1"}}}))),
            0
        );
        assert_eq!(adopters(Write::patch(&theirs, controlled_by("us"))), 0);
        assert_eq!(adopters(Write::create(controlled_by("us"))), 0);
    }

    #[test]
    fn a_rehearsal_is_a_dry_run_or_is_not_sent() {
        let current = pod(&json!({}));
        let patch = Write::patch(&current, json!({})).rehearsal("test").unwrap();
        assert!(patch.uri().query().unwrap().ends_with("&dryRun=All"));
        assert!(Write::delete(&current).rehearsal("test").is_err());
    }

    #[test]
    fn only_a_create_can_go_unfenced() {
        assert!(Write::<Pod>::create(json!({})).unfenced().unfenced);
        assert!(!Write::delete(&pod(&json!({}))).unfenced().unfenced);
    }
}
