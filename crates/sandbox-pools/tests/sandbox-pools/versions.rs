//! Children whose owner references name `v1alpha1`, beside the real garbage collector.

use sandbox_pools::Options;
use serde_json::{Value, json};
use testkit::{key_of, until};

use crate::support::{CALM, CLAIM, Lab, PAST, POOL, PVC, SANDBOX, claim, pool, sandbox, template, uid, volumes};

async fn children(lab: &Lab) -> Vec<Value> {
    let mut all = Vec::new();
    for kind in ["Pod", "Service", PVC, SANDBOX, "NetworkPolicy"] {
        let owned = lab.list(kind).await.into_iter();
        let owned = owned.filter(|child| child["metadata"]["ownerReferences"].is_array());
        all.extend(owned.map(|child| json!({"kind": kind, "metadata": child["metadata"]})));
    }
    all
}

#[tokio::test]
async fn every_old_reference_is_rewritten_once_and_then_collected() {
    let lab = Lab::open().await;
    let (link, controller) = lab.linked(Options::default()).await;
    let whole = json!({"service": true, "volumeClaimTemplates": volumes()});
    lab.apply(&template(whole.clone())).await;
    lab.reach(&pool(1, json!({})), "Full").await;
    lab.serve(&claim("mine", json!({}))).await;
    let boxes = ["expired", "gone", "paused"];
    for name in boxes {
        lab.serve(&sandbox(name, whole.clone())).await;
    }
    lab.patch(SANDBOX, "lab/expired", json!({"spec": {"shutdownTime": PAST}}))
        .await;
    let pause = json!({"metadata": {"annotations": {"sextet/paused": "true"}}});
    lab.patch(SANDBOX, "lab/paused", pause).await;
    lab.wait_gone("Pod", "lab/expired").await;
    lab.filled(1).await;
    assert!(link.settle(CALM).await);
    drop(controller);

    let before = children(&lab).await;
    for child in &before {
        let owners = child["metadata"]["ownerReferences"]
            .to_string()
            .replace("v1beta1", "v1alpha1");
        let patch = json!({"metadata": {"ownerReferences": owners.parse::<Value>().unwrap()}});
        lab.patch(child["kind"].as_str().unwrap(), &key_of(child), patch).await;
    }
    lab.delete(SANDBOX, "lab/gone").await;
    let (link, controller) = lab.linked(Options::default()).await;
    let outline = |all: &[Value]| -> Value {
        let each = all
            .iter()
            .map(|child| json!([uid(child), child["metadata"]["ownerReferences"]]));
        each.collect()
    };
    until("the references", async || {
        outline(&children(&lab).await) == outline(&before)
    })
    .await;
    assert!(link.settle(CALM).await);
    assert_eq!(link.writes().len(), before.len(), "{:#?}", link.writes());
    drop(controller);

    let _collector = lab.garbage_collector();
    for (kind, name) in [
        (SANDBOX, "expired"),
        (SANDBOX, "paused"),
        (CLAIM, "mine"),
        (POOL, "warm"),
    ] {
        lab.delete(kind, &format!("lab/{name}")).await;
    }
    // A PVC waits for a controller that does not run here.
    let is_left = |child: &Value| child["kind"] != "NetworkPolicy" && child["metadata"]["deletionTimestamp"].is_null();
    until("no child", async || !children(&lab).await.iter().any(is_left)).await;
}
