//! What a tenant's resources cannot reach.

use serde_json::json;
use testkit::{Link, run};

use crate::support::{CLAIM, Lab, SANDBOX, claim, command, is_ready, message, pool, reason, sandbox, template};

const PERMIT: &str = "pod-security.kubernetes.io/enforce";

#[tokio::test]
async fn a_pod_reaches_the_node_only_where_an_administrator_allows_it() {
    let lab = Lab::open().await;
    let tenant = lab.tenant().await;
    let first = lab.replica(&["--leader-elect=false"]).await;
    let on_host =
        json!({"podTemplate": {"spec": {"hostPID": true, "volumes": [{"name": "root", "hostPath": {"path": "/"}}]}}});
    tenant.apply(&sandbox("box", on_host.clone())).await;
    let refused = lab
        .wait_for(SANDBOX, "lab/box", |sandbox| !reason(sandbox).is_empty())
        .await;
    assert!(
        message(&refused).contains("hostPID, hostPath") && message(&refused).contains(PERMIT),
        "{refused}"
    );
    assert_eq!(lab.list("Pod").await.len(), 0);

    lab.patch(
        "Namespace",
        "lab",
        json!({"metadata": {"labels": {PERMIT: "privileged"}}}),
    )
    .await;
    lab.wait_for(SANDBOX, "lab/box", is_ready).await;
    lab.patch("Namespace", "lab", json!({"metadata": {"labels": {PERMIT: null}}}))
        .await;
    let link = Link::to(&lab.account.client).await;
    let (code, output) = run(command(&link).args(["plan", "--extensions"])).await;
    assert!(
        code == 1 && output.contains("Sandbox lab/box: no new Pod will start"),
        "{output}"
    );
    drop(first);

    let _replica = lab
        .replica(&["--leader-elect=false", "--privileged-namespaces=other,lab"])
        .await;
    tenant.apply(&sandbox("named", on_host)).await;
    lab.wait_for(SANDBOX, "lab/named", is_ready).await;
    let unconfinable = json!({"podTemplate": {"spec": {"hostNetwork": true}}});
    lab.apply_unchecked(&template(unconfinable)).await;
    for object in [pool(0, json!({})), claim("mine", json!({}))] {
        tenant.apply(&object).await;
    }
    lab.wait_for(CLAIM, "lab/mine", |claim| message(claim).contains("must be Unmanaged"))
        .await;
    assert_eq!(lab.get("Pod", "lab/mine").await, None);
}
