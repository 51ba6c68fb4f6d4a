//! A Pod starts, and a member is handed out, only on volumes that are its own and sound.

use sandbox_pools::{Options, name_hash};
use serde_json::{Value, json};
use testkit::{Fault, Link, Watches, eventually, key_of, run, until};

use crate::support::{
    CALM, CLAIM, Lab, NEVER, PAST, PVC, SANDBOX, accept_loss, bound, claim, command, condition, is_ready, mark,
    message, name, owner, pool, reason, refuse, remove_volume, sandbox, template, uid, volumes,
};

const BOX: &str = "lab/box";
const DATA: &str = "lab/data-box";
const RECORD: &str = "agents.x-k8s.io/volume-uids";

fn stateful(name: &str, mut spec: Value) -> Value {
    spec["volumeClaimTemplates"] = volumes();
    sandbox(name, spec)
}

/// A Sandbox whose PVC is `data-old-box`, as is that of the Sandbox `old-box`.
fn rival(spec: Value) -> Value {
    let mut rival = stateful("box", spec);
    rival["spec"]["volumeClaimTemplates"][0]["metadata"]["name"] = "data-old".into();
    rival
}

fn retained() -> Value {
    json!({"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}})
}

fn volume(name: &str, labels: &Value) -> Value {
    let metadata = json!({"namespace": "lab", "name": name, "labels": labels});
    json!({"apiVersion": "v1", "kind": PVC, "metadata": metadata, "spec": volumes()[0]["spec"]})
}

fn hashed(sandbox: &str) -> Value {
    json!({"agents.x-k8s.io/sandbox-name-hash": name_hash(sandbox)})
}

async fn creates(link: &Link, resource: &str) -> usize {
    assert!(link.settle(CALM).await);
    link.writes()
        .iter()
        .filter(|write| write.starts_with(&format!("create {resource} ")))
        .count()
}

async fn lost(lab: &Lab, key: &str, how: &str) -> Value {
    lab.wait_for(SANDBOX, key, |sandbox| {
        reason(sandbox) == "VolumeLost" && message(sandbox).contains(how)
    })
    .await
}

async fn set_mode(lab: &Lab, key: &str, mode: &str) {
    lab.patch(SANDBOX, key, json!({"spec": {"operatingMode": mode}})).await;
}

#[tokio::test]
async fn no_pod_starts_on_a_namesake_until_the_name_is_free() {
    for spec in [json!({}), retained()] {
        let lab = Lab::open().await;
        let _controller = lab.linked(Options::default()).await;
        lab.serve(&stateful("old-box", spec.clone())).await;
        let refused = lab.reach(&rival(spec), "ReconcilerError").await;
        assert!(message(&refused).contains(r#""data-old-box" exists"#), "{refused}");
        assert_eq!(lab.get("Pod", BOX).await, None);

        lab.delete(SANDBOX, "lab/old-box").await;
        remove_volume(&lab, "lab/data-old-box").await;
        lab.wait_for(SANDBOX, BOX, is_ready).await;
    }
}

#[tokio::test]
async fn an_invitation_to_adopt_is_good_for_one_sandbox() {
    let lab = Lab::open().await;
    let _controller = lab.linked(Options::default()).await;
    lab.apply(&volume("data-old-box", &json!({"agents.x-k8s.io/adoptable": "true"})))
        .await;
    lab.serve(&stateful("old-box", retained())).await;
    let refused = lab.reach(&rival(json!({})), "ReconcilerError").await;
    assert!(message(&refused).contains(r#"Sandbox "old-box""#), "{refused}");
    assert_eq!(lab.get("Pod", BOX).await, None);
    assert!(owner(&lab.get(PVC, "lab/data-old-box").await.unwrap()).is_null());
}

#[tokio::test]
async fn no_pod_starts_until_its_volume_is_read_made_and_recorded() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    let faults = [
        ("unread", "get", "persistentvolumeclaims", 500, "ReconcilerError"),
        ("forbidden", "create", "persistentvolumeclaims", 403, "ReconcilerError"),
        (
            "invalid",
            "create",
            "persistentvolumeclaims",
            422,
            "InvalidConfiguration",
        ),
        ("unrecorded", "patch", "sandboxes", 500, "ReconcilerError"),
    ];
    for (name, verb, resource, code, reason) in faults {
        refuse(&link, verb, resource, code);
        lab.reach(&stateful(name, json!({})), reason).await;
        assert_eq!(lab.get("Pod", &format!("lab/{name}")).await, None, "{name}");
        link.intercept(|_| Fault::None);
        lab.serve(&stateful(name, json!({"service": false}))).await;
    }
}

#[tokio::test]
async fn a_new_sandbox_waits_out_the_deletion_of_its_predecessors_volume() {
    let lab = Lab::open().await;
    let _controller = lab.linked(Options::default()).await;
    lab.apply(&volume("data-box", &hashed("box"))).await;
    lab.delete(PVC, DATA).await;
    let waiting = lab.reach(&stateful("box", retained()), "ReconcilerError").await;
    assert!(message(&waiting).contains("is being deleted"), "{waiting}");
    assert_eq!(lab.get("Pod", BOX).await, None);
    lab.patch(PVC, DATA, json!({"metadata": {"finalizers": null}})).await;
    lab.wait_for(SANDBOX, BOX, is_ready).await;
}

#[tokio::test]
async fn a_volume_lost_in_suspension_is_replaced_only_once_that_is_accepted() {
    let lab = Lab::open().await;
    let (link, controller) = lab.linked(Options::default()).await;
    lab.serve(&stateful("box", json!({}))).await;
    lab.reach(
        &stateful("box", json!({"operatingMode": "Suspended"})),
        "SandboxSuspended",
    )
    .await;
    lab.wait_gone("Pod", BOX).await;
    link.close().await;
    drop(controller);
    remove_volume(&lab, DATA).await;
    let sandboxes = lab.collection(SANDBOX, Some("lab")).await;
    let no_status = kube::api::Patch::Merge(json!({"status": null}));
    sandboxes
        .patch_status("box", &kube::api::PatchParams::default(), &no_status)
        .await
        .unwrap();

    let (link, _controller) = lab.linked(Options::default()).await;
    assert_eq!(
        condition(&lost(&lab, BOX, "is gone").await, "Suspended")["status"],
        "True"
    );
    lab.wait_for_event("box", "Warning VolumeLost").await;
    let resumed = lab.reach(&stateful("box", json!({})), "VolumeLost").await;
    assert_eq!(
        (
            creates(&link, "persistentvolumeclaims").await,
            creates(&link, "pods").await
        ),
        (0, 0)
    );
    let (code, output) = run(command(&link).arg("plan")).await;
    assert!(code == 1 && output.contains("VolumeLost"), "{output}");

    accept_loss(&lab, &resumed).await;
    lab.wait_for(SANDBOX, BOX, is_ready).await;
    // What was accepted is one loss, and not every later one.
    remove_volume(&lab, DATA).await;
    lost(&lab, BOX, "is gone").await;
    assert_eq!(creates(&link, "persistentvolumeclaims").await, 1);
}

#[tokio::test]
async fn a_pod_keeps_a_volume_that_is_deleted_under_it_and_no_later_pod_starts() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.serve(&stateful("box", json!({}))).await;
    lab.delete(PVC, DATA).await;
    lost(&lab, BOX, "is being deleted").await;
    assert!(link.settle(CALM).await);
    assert!(is_ready(&lab.get("Pod", BOX).await.unwrap()));

    lab.delete("Pod", BOX).await;
    lab.wait_gone("Pod", BOX).await;
    assert_eq!(creates(&link, "pods").await, 1);
    lab.patch(PVC, DATA, json!({"metadata": {"finalizers": null}})).await;
    lost(&lab, BOX, "is gone").await;
    assert_eq!(
        (
            creates(&link, "persistentvolumeclaims").await,
            creates(&link, "pods").await
        ),
        (1, 1)
    );

    lab.patch(
        SANDBOX,
        BOX,
        json!({"spec": {"shutdownTime": PAST, "shutdownPolicy": "Delete"}}),
    )
    .await;
    lab.wait_gone(SANDBOX, BOX).await;
}

#[tokio::test]
async fn accepting_a_loss_restarts_the_pod_and_real_protection_lets_the_volume_go() {
    let lab = Lab::open().await;
    let _protection = lab.control_plane().controller_manager("pvc-protection", &[]);
    let _controller = lab.linked(Options::default()).await;
    lab.serve(&stateful("box", json!({}))).await;
    let first = lab.get("Pod", BOX).await.unwrap();
    lab.delete(PVC, DATA).await;
    accept_loss(&lab, &lost(&lab, BOX, "is being deleted").await).await;
    lab.wait_for("Pod", BOX, |pod| uid(pod) != uid(&first)).await;
    assert!(lab.get(PVC, DATA).await.unwrap()["metadata"]["deletionTimestamp"].is_null());
    lab.wait_for(SANDBOX, BOX, is_ready).await;
}

#[tokio::test]
async fn a_claim_whose_storage_is_lost_recovers_with_it_or_is_replaced_on_request() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.serve(&stateful("box", json!({}))).await;
    let first = lab.patch_status(PVC, DATA, json!({"phase": "Lost"})).await;
    lost(&lab, BOX, "PersistentVolume").await;
    lab.delete("Pod", BOX).await;
    lab.wait_gone("Pod", BOX).await;
    assert_eq!(creates(&link, "pods").await, 1);
    lab.patch_status(PVC, DATA, json!({"phase": "Bound"})).await;
    lab.wait_for(SANDBOX, BOX, is_ready).await;

    lab.patch(PVC, DATA, json!({"metadata": {"finalizers": null}})).await;
    lab.patch_status(PVC, DATA, json!({"phase": "Lost"})).await;
    accept_loss(&lab, &lost(&lab, BOX, "PersistentVolume").await).await;
    lab.wait_for(SANDBOX, BOX, is_ready).await;
    assert_ne!(uid(&lab.get(PVC, DATA).await.unwrap()), uid(&first));
}

#[tokio::test]
async fn a_namesake_that_the_cache_has_not_seen_is_used_only_once_that_is_accepted() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.serve(&stateful("box", retained())).await;
    link.watches(Watches::Lagging("persistentvolumeclaims".into(), NEVER));
    remove_volume(&lab, DATA).await;
    let restored = lab
        .apply(&volume("data-box", &json!({"agents.x-k8s.io/adoptable": "true"})))
        .await;
    lab.delete("Pod", BOX).await;
    let replaced = lost(&lab, BOX, "replaced").await;
    assert_eq!(creates(&link, "pods").await, 1);

    accept_loss(&lab, &replaced).await;
    lab.wait_for(SANDBOX, BOX, is_ready).await;
    assert_eq!(uid(&lab.get(PVC, DATA).await.unwrap()), uid(&restored));
    assert_eq!(creates(&link, "pods").await, 2);
}

#[tokio::test]
async fn a_pod_that_has_no_node_yet_does_not_wait_for_whatever_takes_the_name() {
    let mut lab = Lab::open().await;
    lab.kubelet = None;
    let _controller = lab.linked(Options::default()).await;
    lab.reach(&stateful("box", json!({})), "DependenciesNotReady").await;
    remove_volume(&lab, DATA).await;
    lab.wait_gone("Pod", BOX).await;
}

#[tokio::test]
async fn a_sandbox_made_again_from_its_manifest_waits_for_its_volume_and_a_copy_does_not() {
    let lab = Lab::open().await;
    let _controller = lab.linked(Options::default()).await;
    let saved = lab.serve(&stateful("box", json!({}))).await["metadata"]["annotations"].take();
    lab.delete(SANDBOX, BOX).await;
    lab.delete("Pod", BOX).await;
    remove_volume(&lab, DATA).await;
    for (name, reason) in [("copy", "DependenciesReady"), ("box", "VolumeLost")] {
        let mut again = stateful(name, json!({}));
        again["metadata"]["annotations"] = saved.clone();
        lab.reach(&again, reason).await;
    }
    lab.apply(&volume("data-box", &hashed("box"))).await;
    lab.wait_for(SANDBOX, BOX, is_ready).await;
}

#[tokio::test]
async fn a_sandbox_that_was_born_expired_has_lost_nothing() {
    let lab = Lab::open().await;
    let _controller = lab.linked(Options::default()).await;
    lab.reach(&stateful("box", json!({"shutdownTime": PAST})), "SandboxExpired")
        .await;
    lab.serve(&stateful("box", json!({}))).await;
}

#[tokio::test]
async fn sandboxes_without_a_record_keep_their_pods_and_their_losses_are_noticed() {
    let lab = Lab::open().await;
    let (link, controller) = lab.linked(Options::default()).await;
    for name in ["whole", "running", "suspended", "expired"] {
        lab.serve(&stateful(name, json!({}))).await;
    }
    set_mode(&lab, "lab/suspended", "Suspended").await;
    lab.patch(SANDBOX, "lab/expired", json!({"spec": {"shutdownTime": PAST}}))
        .await;
    lab.wait_gone("Pod", "lab/suspended").await;
    lab.wait_gone("Pod", "lab/expired").await;
    assert!(link.settle(CALM).await);
    drop(controller);
    for sandbox in lab.list(SANDBOX).await {
        lab.patch(
            SANDBOX,
            &key_of(&sandbox),
            json!({"metadata": {"annotations": {RECORD: null}}}),
        )
        .await;
    }
    for name in ["running", "suspended", "expired"] {
        remove_volume(&lab, &format!("lab/data-{name}")).await;
    }

    let (link, _controller) = lab.linked(Options::default()).await;
    let whole = lab.wait_for(SANDBOX, "lab/whole", |sandbox| {
        mark(sandbox, "annotations", "volume-uids").is_string()
    });
    assert!(is_ready(&whole.await));
    lab.reach(
        &stateful("expired", json!({"shutdownTime": "2999-01-01T00:00:00Z"})),
        "VolumeLost",
    )
    .await;
    lost(&lab, "lab/running", "is gone").await;
    let suspended = lost(&lab, "lab/suspended", "is gone").await;
    assert!(link.settle(CALM).await);
    assert!(
        link.writes().iter().all(|write| write.starts_with("patch sandboxes")),
        "{:?}",
        link.writes()
    );

    accept_loss(&lab, &suspended).await;
    set_mode(&lab, "lab/suspended", "Running").await;
    lab.wait_for(SANDBOX, "lab/suspended", is_ready).await;
}

#[tokio::test]
async fn a_pod_that_was_started_on_anothers_volume_is_stopped() {
    let lab = Lab::open().await;
    let earlier = lab.linked(Options::default()).await;
    lab.serve(&stateful("old-box", json!({}))).await;
    drop(earlier);
    let intruder = lab.apply(&rival(json!({}))).await;
    let owners = json!([{
        "apiVersion": intruder["apiVersion"], "kind": SANDBOX, "name": "box", "uid": uid(&intruder), "controller": true,
    }]);
    let mut spec = intruder["spec"]["podTemplate"]["spec"].clone();
    spec["volumes"] = json!([{"name": "data-old", "persistentVolumeClaim": {"claimName": "data-old-box"}}]);
    let metadata = json!({"namespace": "lab", "name": "box", "labels": hashed("box"), "ownerReferences": owners});
    lab.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
        .await;
    lab.wait_for("Pod", BOX, is_ready).await;

    let (link, _controller) = lab.linked(Options::default()).await;
    lab.wait_gone("Pod", BOX).await;
    assert_eq!(creates(&link, "pods").await, 0);
    assert!(is_ready(&lab.get("Pod", "lab/old-box").await.unwrap()));
}

async fn stock_with_volumes(lab: &Lab, replicas: usize) -> Vec<Value> {
    lab.apply(&template(json!({"volumeClaimTemplates": volumes()}))).await;
    lab.apply(&pool(replicas, json!({}))).await;
    lab.filled(replicas).await;
    lab.members().await
}

/// Spoils the volumes of three members, each in its own way.
async fn spoil(lab: &Lab, members: &[Value]) {
    let key = |number: usize| format!("lab/data-{}", name(&members[number]));
    remove_volume(lab, &key(0)).await;
    lab.delete(PVC, &key(1)).await;
    lab.patch_status(PVC, &key(2), json!({"phase": "Lost"})).await;
}

#[tokio::test]
async fn a_member_with_a_bad_volume_is_replaced() {
    let lab = Lab::open().await;
    let _controller = lab.linked(Options::default()).await;
    let members = stock_with_volumes(&lab, 3).await;
    spoil(&lab, &members).await;
    for member in &members {
        lab.wait_gone(SANDBOX, &key_of(member)).await;
    }
    until("three new members", async || {
        lab.members().await.iter().filter(|member| is_ready(member)).count() == 3
    })
    .await;
}

#[tokio::test]
async fn members_with_bad_volumes_are_not_handed_out_however_the_cache_lags() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    let mut members = stock_with_volumes(&lab, 7).await;
    // The order in which they are offered.
    members.sort_by_key(|member| {
        (
            member["metadata"]["creationTimestamp"].to_string(),
            name(member).to_owned(),
        )
    });
    link.watches(Watches::Lagging("persistentvolumeclaims".into(), NEVER));
    spoil(&lab, &members[..3]).await;
    spoil(&lab, &members[3..]).await;
    assert_eq!(bound(&lab.serve(&claim("mine", json!({}))).await), key_of(&members[6]));

    let mut begun = claim("begun", json!({}));
    begun["metadata"]["annotations"] = json!({"agents.x-k8s.io/sandbox-name": name(&members[0])});
    let taken = bound(&lab.serve(&begun).await);
    assert!(members.iter().all(|member| key_of(member) != taken));
}

#[tokio::test]
async fn a_member_whose_volume_is_refused_gets_no_pod_and_no_claim() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    link.intercept(|request| {
        let is_members = request.verb == "create" && request.key.starts_with("lab/data-warm-");
        if is_members { Fault::Refuse(403) } else { Fault::None }
    });
    lab.apply(&template(json!({"volumeClaimTemplates": volumes()}))).await;
    lab.apply(&pool(1, json!({}))).await;
    let is_refused = |member: &Value| reason(member) == "ReconcilerError";
    eventually("a refused member", async || {
        lab.members().await.into_iter().find(is_refused)
    })
    .await;
    assert_eq!(bound(&lab.serve(&claim("mine", json!({}))).await), "lab/mine");
    assert_eq!(lab.list("Pod").await.len(), 1);
}

#[tokio::test]
async fn a_claim_shows_the_loss_of_its_volume_and_of_its_whole_sandbox() {
    let lab = Lab::open().await;
    let _controller = lab.linked(Options::default()).await;
    let member = stock_with_volumes(&lab, 1).await.remove(0);
    lab.serve(&claim("mine", json!({}))).await;
    remove_volume(&lab, &format!("lab/data-{}", name(&member))).await;
    let shown = lab
        .wait_for(CLAIM, "lab/mine", |claim| reason(claim) == "VolumeLost")
        .await;
    accept_loss(&lab, &shown).await;
    assert_eq!(bound(&lab.wait_for(CLAIM, "lab/mine", is_ready).await), key_of(&member));

    lab.delete(SANDBOX, &key_of(&member)).await;
    let again = lab
        .wait_for(CLAIM, "lab/mine", |claim| {
            is_ready(claim) && bound(claim) != key_of(&member)
        })
        .await;
    assert_eq!(mark(&again, "annotations", "lost-sandbox"), name(&member));
}
