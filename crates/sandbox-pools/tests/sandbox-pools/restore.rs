//! Objects that come back from a backup: with new uids, no status, and owners that are stripped or stale.

use sandbox_pools::Options;
use serde_json::{Value, json};
use testkit::key_of;

use crate::support::{
    CALM, CLAIM, Lab, PAST, POOL, PVC, SANDBOX, TEMPLATE, bound, claim, is_ready, mark, message, name, named, owner,
    pool, remove_volume, running, sandbox, template, uid, volumes,
};

const POLICY: &str = "NetworkPolicy";
const KINDS: [&str; 8] = [PVC, "Pod", "Service", POLICY, SANDBOX, CLAIM, TEMPLATE, POOL];

/// Two claims with data, one of them cold, a full pool, and a Sandbox that has a Service without asking for one.
async fn populate(lab: &Lab) {
    let (link, _controller) = lab.linked(Options::default()).await;
    let whole = json!({"service": true, "volumeClaimTemplates": volumes(), "envVarsInjectionPolicy": "Allowed"});
    lab.apply(&template(whole)).await;
    lab.reach(&pool(1, json!({})), "Full").await;
    lab.serve(&claim("taken", json!({}))).await;
    lab.serve(&claim("cold", json!({"env": [{"name": "A", "value": "b"}]})))
        .await;
    lab.serve(&sandbox("box", json!({"service": true}))).await;
    lab.serve(&sandbox("box", json!({}))).await;
    lab.filled(1).await;
    assert!(link.settle(CALM).await);
}

/// Takes everything out of the namespace, and returns it in the order of [`KINDS`].
async fn back_up_and_wipe(lab: &Lab) -> Vec<Value> {
    let mut backup = Vec::new();
    for kind in KINDS {
        for object in lab.list(kind).await {
            let key = key_of(&object);
            if !key.starts_with("lab/") {
                continue;
            }
            backup.push(lab.get(kind, &key).await.unwrap());
            if kind == PVC {
                remove_volume(lab, &key).await;
            } else {
                lab.delete(kind, &key).await;
            }
            lab.wait_gone(kind, &key).await;
        }
    }
    backup
}

/// The object as a backup tool creates it again, with its old owners.
fn stale(object: &Value) -> Value {
    let mut new = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "spec": object["spec"]});
    for field in ["namespace", "name", "labels", "annotations", "ownerReferences"] {
        json_patch::merge(&mut new, &json!({"metadata": {field: object["metadata"][field]}}));
    }
    if object["kind"] == "Pod" {
        json_patch::merge(&mut new, &json!({"spec": {"nodeName": null}}));
    }
    new
}

fn stripped(object: &Value) -> Value {
    let mut new = stale(object);
    json_patch::merge(&mut new, &json!({"metadata": {"ownerReferences": null}}));
    new
}

fn kind(object: &Value) -> &str {
    object["kind"].as_str().unwrap()
}

fn saved<'a>(backup: &'a [Value], wanted: &str, key: &str) -> &'a Value {
    backup
        .iter()
        .find(|it| kind(it) == wanted && key_of(it) == key)
        .unwrap()
}

/// Waits until each object but the pool's member has the owner that it had, under that owner's new uid.
async fn assert_reunited(lab: &Lab, backup: &[Value]) {
    for before in backup
        .iter()
        .filter(|it| !owner(it).is_null() && owner(it)["kind"] != POOL)
    {
        let key = format!("lab/{}", owner(before)["name"].as_str().unwrap());
        let parent = lab.get(kind(owner(before)), &key).await.unwrap();
        lab.wait_for(kind(before), &key_of(before), |it| owner(it)["uid"] == uid(&parent))
            .await;
    }
    for before in backup.iter().filter(|it| kind(it) == CLAIM) {
        assert_eq!(
            bound(&lab.wait_for(CLAIM, &key_of(before), is_ready).await),
            bound(before)
        );
    }
}

#[tokio::test]
async fn with_stripped_owners_each_takes_back_its_own_in_either_order() {
    let lab = Lab::open().await;
    populate(&lab).await;
    for owners_come_first in [false, true] {
        let mut backup = back_up_and_wipe(&lab).await;
        let (link, _controller) = lab.linked(Options::default()).await;
        if owners_come_first {
            backup.reverse();
        }
        let mut volumes = Vec::new();
        for group in backup.chunk_by(|a, b| kind(a) == kind(b)) {
            for object in group {
                // A Sandbox that comes first has made these again.
                if lab.get(kind(object), &key_of(object)).await.is_none() {
                    let restored = lab.try_apply(&stripped(object)).await;
                    volumes.extend((kind(object) == PVC).then(|| restored.unwrap()));
                }
            }
            assert!(link.settle(CALM / 2).await);
        }
        assert_reunited(&lab, &backup).await;
        lab.filled(1).await;
        // The pool has made a member in place of the restored one.
        let count = |wanted| backup.iter().filter(|it| kind(it) == wanted).count();
        assert_eq!(lab.list(SANDBOX).await.len(), count(SANDBOX) + 1);
        assert_eq!(volumes.len(), count(PVC));
        for volume in volumes {
            assert_eq!(uid(&lab.get(PVC, &key_of(&volume)).await.unwrap()), uid(&volume));
        }
        assert!(link.settle(CALM).await);
    }
}

/// It may have been claimed between the backups of the Sandbox and of its volume.
#[tokio::test]
async fn a_restored_member_with_a_volume_is_handed_to_nobody_and_replaced() {
    let lab = Lab::open().await;
    populate(&lab).await;
    let backup = back_up_and_wipe(&lab).await;
    for object in &backup {
        lab.apply(&stripped(object)).await;
    }
    let member = key_of(backup.iter().find(|it| owner(it)["kind"] == POOL).unwrap());
    let (link, controller) = lab.linked(Options::default()).await;
    lab.wait_for(SANDBOX, &member, is_ready).await;
    lab.filled(1).await;
    assert!(link.settle(CALM).await);
    assert_ne!(bound(&lab.serve(&claim("next", json!({}))).await), member);
    drop(controller);

    let mut options = Options::default();
    options.pools.readiness_grace = CALM;
    let _controller = lab.linked(options).await;
    lab.wait_gone(SANDBOX, &member).await;
}

#[tokio::test]
async fn a_restored_claim_takes_no_others_sandbox_and_still_expires() {
    let lab = Lab::open().await;
    populate(&lab).await;
    lab.patch(TEMPLATE, "lab/shell", json!({"spec": running("shell:2")}))
        .await;
    let backup = back_up_and_wipe(&lab).await;
    let taken = saved(&backup, CLAIM, "lab/taken");
    for object in backup.iter().filter(|it| kind(it) != CLAIM) {
        lab.apply(&stripped(object)).await;
    }
    let (_link, _controller) = lab.linked(Options::default()).await;
    let member = backup.iter().find(|it| owner(it)["kind"] == POOL).unwrap();
    lab.wait_gone(SANDBOX, &key_of(member)).await;
    let left = lab.get(PVC, &format!("lab/data-{}", name(member))).await.unwrap();
    assert_eq!(
        owner(&left)["name"],
        name(member),
        "an outdated member goes with its volume"
    );

    // A copy, a stranger under the name, and a claim whose record is of another claim.
    let copy = lab.serve(&named("copy", stripped(taken))).await;
    assert_ne!(bound(&copy), bound(taken));
    lab.reach(&claim("cold", json!({})), "ReconcilerError").await;
    let forged = stripped(taken).to_string().replace(uid(taken), "another");
    lab.reach(&forged.parse().unwrap(), "SandboxMissing").await;
    for key in [&*bound(taken), "lab/cold"] {
        assert!(owner(&lab.get(SANDBOX, key).await.unwrap()).is_null());
    }

    for (name, policy) in [("taken", "Retain"), ("cold", "Delete")] {
        let key = format!("lab/{name}");
        let before = saved(&backup, CLAIM, &key);
        lab.delete(CLAIM, &key).await;
        let mut expired = stripped(before);
        expired["spec"]["lifecycle"] = json!({"shutdownTime": PAST, "shutdownPolicy": policy});
        lab.apply(&expired).await;
    }
    lab.wait_gone(SANDBOX, &bound(taken)).await;
    lab.wait_gone(CLAIM, "lab/cold").await;
    assert_eq!(owner(&lab.get(SANDBOX, "lab/cold").await.unwrap())["kind"], CLAIM);
}

#[tokio::test]
async fn a_sandbox_whose_claim_comes_from_git_says_how_to_give_it_back() {
    let lab = Lab::open().await;
    populate(&lab).await;
    let backup = back_up_and_wipe(&lab).await;
    for object in backup.iter().filter(|it| kind(it) != CLAIM) {
        lab.apply(&stripped(object)).await;
    }
    let (_link, _controller) = lab.linked(Options::default()).await;
    for before in backup.iter().filter(|it| kind(it) == CLAIM) {
        let key = bound(before);
        let warning = lab.wait_for_event(&key["lab/".len()..], "Warning ClaimMissing").await;
        let binding = warning.split('\'').nth(1).unwrap().replace("NAME", name(before));
        let mut new = claim(name(before), before["spec"].clone());
        new["metadata"]["annotations"] = json!({"agents.x-k8s.io/binding": binding});
        assert_eq!(bound(&lab.serve(&new).await), key);
    }
}

#[tokio::test]
async fn a_sandbox_that_is_restored_after_its_time_ends_its_pod_and_service() {
    let lab = Lab::open().await;
    populate(&lab).await;
    for object in back_up_and_wipe(&lab).await.iter().filter(|it| name(it) == "box") {
        lab.apply(&stripped(object)).await;
    }
    lab.patch(SANDBOX, "lab/box", json!({"spec": {"shutdownTime": PAST}}))
        .await;
    let (_link, _controller) = lab.linked(Options::default()).await;
    lab.wait_gone("Pod", "lab/box").await;
    lab.wait_gone("Service", "lab/box").await;
}

#[tokio::test]
async fn with_stale_owners_what_the_garbage_collector_takes_first_is_reported() {
    let lab = Lab::open().await;
    populate(&lab).await;
    let backup = back_up_and_wipe(&lab).await;
    let taken = saved(&backup, CLAIM, "lab/taken");
    for object in backup.iter().filter(|it| key_of(it) != "lab/taken") {
        lab.apply(&stale(object)).await;
    }
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.wait_for(CLAIM, "lab/cold", is_ready).await;
    let rescued = lab.get(PVC, "lab/data-cold").await.unwrap();
    let _collector = lab.garbage_collector();
    lab.wait_gone(SANDBOX, &bound(taken)).await;

    let lost = lab.reach(&stale(taken), "SandboxMissing").await;
    lab.wait_for_event("taken", "Warning SandboxMissing").await;
    assert!(link.settle(CALM).await);
    assert!(lab.list(SANDBOX).await.iter().all(|it| owner(it)["uid"] != uid(&lost)));
    let removed = message(&lost)
        .split_once("annotate sandboxclaim taken ")
        .unwrap()
        .1
        .split(' ');
    let removed: Value = removed
        .map(|key| (key.strip_suffix('-').unwrap(), Value::Null))
        .collect();
    lab.patch(CLAIM, "lab/taken", json!({"metadata": {"annotations": removed}}))
        .await;
    let served = lab.wait_for(CLAIM, "lab/taken", is_ready).await;
    assert_ne!(
        mark(&served, "annotations", "binding"),
        mark(taken, "annotations", "binding")
    );
    assert_eq!(lab.get(PVC, "lab/data-cold").await.unwrap(), rescued);
    let policy = lab.get(POLICY, "lab/shell-network-policy").await.unwrap();
    assert_eq!(
        owner(&policy)["uid"],
        uid(&lab.get(TEMPLATE, "lab/shell").await.unwrap())
    );
    lab.filled(1).await;
}
