//! A claim's own Sandbox, and the merge patches that hand a member over.

use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use kube_utils::{children::Child, meta, owner, patch};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    customize::{self, identify},
    extras::{base_resources, extended},
    observe::Observed,
    record::{Former, record},
};
use crate::{
    ClaimError, Profile, Sandbox, SandboxClaim,
    api::{
        PodMetadata, RawJson, keys,
        metadata::{Strings, annotation, label, set},
    },
    blueprint::{PreparedTemplate, name_files},
};

const POOL_LABELS: [&str; 3] = [keys::WARM_POOL, keys::TEMPLATE_HASH, keys::POD_TEMPLATE_HASH];

/// Both maps are always written, so that a patch removes entries by name, and spares those that are not cached.
#[derive(Clone, PartialEq, Serialize)]
struct Metadata {
    labels: Strings,
    annotations: Strings,
}

impl Metadata {
    fn of(object: &impl Resource) -> Self {
        Self {
            labels: object.labels().clone(),
            annotations: object.annotations().clone(),
        }
    }

    fn of_pod(pod: &PodMetadata) -> Self {
        Self {
            labels: pod.labels.clone(),
            annotations: pod.annotations.clone(),
        }
    }
}

/// A Sandbox of the claim's own, without a trace.
pub(super) fn cold_sandbox(observed: &Observed, profile: Profile) -> Result<Child, ClaimError> {
    let claim = &*observed.claim;
    let template = observed.required_template()?;
    let mut sandbox = Sandbox::new(meta::name(claim), template.spec(customize::blueprint(claim, template)?));
    name_files(&mut sandbox, meta::uid(claim));
    sandbox.labels_mut().insert(keys::LAUNCH_TYPE.into(), "cold".into());
    identify(sandbox.labels_mut(), claim, &template.ref_hash);
    *sandbox.annotations_mut() = template.annotations();
    let pod_name = (profile == Profile::V0_5).then_some(meta::name(claim));
    set(sandbox.annotations_mut(), keys::POD_NAME, pod_name);
    Ok(Child::new(&extended(observed, sandbox)?).never_repaired().lenient())
}

/// The patch that gives `member` to `claim`, and makes it as `extended` is.
pub(super) fn transfer(
    claim: &SandboxClaim,
    member: &Sandbox,
    extended: &Sandbox,
    pod: &PodMetadata,
    trace: Option<&str>,
) -> Value {
    let mut wanted = Metadata::of(extended);
    wanted.labels.retain(|key, _| !POOL_LABELS.contains(&key.as_str()));
    wanted.labels.insert(keys::LAUNCH_TYPE.into(), "warm".into());
    identify(
        &mut wanted.labels,
        claim,
        label(member, keys::TEMPLATE_REF_HASH).unwrap_or_default(),
    );
    wanted.annotations.insert(keys::POD_NAME.into(), member.name_any());
    wanted
        .annotations
        .extend(trace.map(|trace| (keys::TRACE_CONTEXT.into(), trace.into())));
    let mut patch = sandbox_patch(member, &wanted, pod);
    patch["metadata"]["ownerReferences"] = json!([owner::reference(claim)]);
    if extended.spec.sextet != member.spec.sextet {
        patch["spec"]["sextet"] = json!(extended.spec.sextet);
    }
    let spec = &extended.spec.blueprint.pod_template.spec;
    if *spec != member.spec.blueprint.pod_template.spec {
        add_resize(&mut patch, member, spec);
    }
    patch
}

/// Makes the patch of `sandbox` also give its running Pod the resources in `spec`.
pub(super) fn add_resize(patch: &mut Value, sandbox: &Sandbox, spec: &RawJson) {
    patch["spec"]["podTemplate"]["spec"]["containers"] = spec.to_value()["containers"].take();
    patch["spec"]["sextet"]["resizeInPlace"] = true.into();
    patch["spec"]["sextet"]["baseResources"] = json!(base_resources(sandbox));
}

/// The patch that gives a restored claim the Sandbox that it had.
pub(super) fn reunion(claim: &SandboxClaim, sandbox: &Sandbox) -> Value {
    let mut owners = sandbox.owner_references().to_vec();
    owners.retain(|other| other.controller != Some(true));
    owners.push(owner::reference(claim));
    let uid = meta::uid(claim);
    // The Pod's label too, since the template that a repair needs may not be back yet.
    // A backup may show a trial that has long been passed.
    json!({
        "metadata": {
            "ownerReferences": owners,
            "labels": {keys::CLAIM_UID: uid, keys::ADOPTABLE: null},
            "annotations": {keys::ON_TRIAL: null},
        },
        "spec": {"podTemplate": {"metadata": {"labels": {keys::CLAIM_UID: uid}}}},
    })
}

/// The patch that restores what a claim's Sandbox should carry, if it needs one.
pub(super) fn sandbox_repair(
    claim: &SandboxClaim,
    sandbox: &Sandbox,
    template: Option<&PreparedTemplate>,
) -> Result<Option<Value>, ClaimError> {
    let name = meta::name(sandbox);
    let is_warm = name != meta::name(claim) || annotated_name(claim) == Some(name);
    let mut wanted = Metadata::of(sandbox);
    let was_on_trial = wanted.annotations.remove(keys::ON_TRIAL).is_some();
    let launch_type = wanted.labels.entry(keys::LAUNCH_TYPE.into());
    launch_type.or_insert_with(|| if is_warm { "warm" } else { "cold" }.into());
    let current = sandbox.spec.blueprint.pod_template.metadata();
    let mut pod = current.clone();
    if let Some(template) = template {
        // Pointing the claim at another pool must not move its Pod under another NetworkPolicy.
        let is_own = annotation(sandbox, keys::TEMPLATE_REF) == Some(meta::name(&*template.source));
        let kept = label(sandbox, keys::TEMPLATE_REF_HASH).filter(|_| !is_own);
        identify(&mut wanted.labels, claim, kept.unwrap_or(&template.ref_hash));
        pod = customize::pod_metadata(claim, template)?;
    }
    Ok((was_on_trial || wanted.labels != *sandbox.labels() || pod != current)
        .then(|| sandbox_patch(sandbox, &wanted, &pod)))
}

fn sandbox_patch(sandbox: &Sandbox, wanted: &Metadata, pod: &PodMetadata) -> Value {
    let outline = |own: &Metadata, pod: &PodMetadata| json!({"metadata": own, "spec": {"podTemplate": {"metadata": Metadata::of_pod(pod)}}});
    let current = outline(&Metadata::of(sandbox), &sandbox.spec.blueprint.pod_template.metadata());
    patch::between(&current, &outline(wanted, pod))
}

/// The member that the claim's annotation names, or else the label that older releases used.
pub(super) fn annotated_name(claim: &SandboxClaim) -> Option<&str> {
    annotation(claim, keys::SANDBOX_NAME).or(label(claim, keys::SANDBOX_NAME))
}

/// What is known of a claim, beyond its Sandbox, when it is annotated.
pub(super) struct Stamps<'a> {
    /// Whether to add the Sandbox's name and the timings. A wrong name is removed regardless.
    pub(super) enabled: bool,
    pub(super) first_seen: Timestamp,
    pub(super) is_ready: bool,
    /// Whether the claim has been shown Ready, so that its time must stay.
    pub(super) has_been_ready: bool,
    pub(super) trace: Option<&'a str>,
    pub(super) now: Timestamp,
}

/// The patch for a claim that has, or is about to have, `sandbox`, if it needs one.
pub(super) fn claim_repair(claim: &SandboxClaim, sandbox: Option<&Sandbox>, stamps: &Stamps<'_>) -> Option<Value> {
    let current = Metadata::of(claim);
    let mut wanted = current.clone();
    wanted.labels.remove(keys::SANDBOX_NAME);
    let annotations = &mut wanted.annotations;
    let is_named = |name: &&str| (stamps.enabled && *name != meta::name(claim)) || annotated_name(claim) == Some(name);
    set(
        annotations,
        keys::SANDBOX_NAME,
        sandbox.map(meta::name).filter(is_named),
    );
    // Where there is data to lose, the record is worth a write of its own.
    let is_recorded = |sandbox: &&Sandbox| {
        stamps.enabled || sandbox.volume_names().next().is_some() || annotation(claim, keys::BINDING).is_some()
    };
    if sandbox.is_some() || Former::of(claim).is_none() {
        let text = sandbox.filter(is_recorded).map(|sandbox| record(claim, sandbox));
        set(annotations, keys::BINDING, text.as_deref());
    }
    annotations.extend(stamps.trace.map(|trace| (keys::TRACE_CONTEXT.into(), trace.into())));
    if stamps.enabled {
        annotations
            .entry(keys::FIRST_OBSERVED_AT.into())
            .or_insert_with(|| format!("{:.9}", stamps.first_seen));
        let ready_at = if stamps.has_been_ready {
            Some("unknown".into())
        } else {
            stamps.is_ready.then(|| format!("{:.9}", stamps.now))
        };
        match ready_at {
            Some(time) => _ = annotations.entry(keys::FIRST_READY_AT.into()).or_insert(time),
            // It may have gone out beside a transfer that then failed.
            None => _ = annotations.remove(keys::FIRST_READY_AT),
        }
    }
    (wanted != current).then(|| json!({"metadata": patch::between(&current, &wanted)}))
}
