//! The replacement of node agents.

use serde_json::json;
use site_cidr::api::{EFFECTIVE_SITE_ANNOTATION, GATEWAY_POOL_LABEL};
use testkit::{Fault, Watches, until};

use crate::support::{CALM, NO_PROXY, Net, agent, annotations, gateway, join, merged, pool, site};

#[tokio::test]
async fn an_agent_goes_when_its_role_has_changed_and_live_reads_agree() {
    let net = Net::open().await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    let replica = net.leader(&[NO_PROXY]).await;
    join(&net, gateway("n", "10.1.0.1", "edge")).await;
    net.blocks("n").await;
    let spared = [
        merged(
            agent("silent", "n", "west"),
            &annotations(&json!({EFFECTIVE_SITE_ANNOTATION: null})),
        ),
        merged(
            agent("unowned", "n", "west"),
            &json!({"metadata": {"ownerReferences": null}}),
        ),
        agent("homeless", "gone", "west"),
        agent("worker", "n", "east"),
    ];
    for pod in &spared {
        net.apply(pod).await;
    }

    // The cache shows a stale agent, which has since corrected itself.
    replica.link.intercept(|request| {
        if request.verb == "get" && request.resource == "pods" {
            Fault::Refuse(500)
        } else {
            Fault::None
        }
    });
    net.apply(&agent("corrected", "n", "west")).await;
    let reads = || {
        replica
            .link
            .requests()
            .into_iter()
            .filter(|it| it.verb == "get" && it.key == "system/corrected")
    };
    until("a live read", async || reads().count() > 0).await;
    replica.link.watches(Watches::Held);
    net.apply(&agent("corrected", "n", "east")).await;
    replica.link.intercept(|_| Fault::None);
    until("a live read that succeeds", async || {
        reads().any(|read| read.code() == Some(200))
    })
    .await;
    replica.link.settle(CALM).await;
    replica.link.watches(Watches::Prompt);
    let deletes = || {
        replica
            .link
            .requests()
            .into_iter()
            .filter(|it| it.verb == "delete" && it.resource == "pods")
    };
    assert_eq!(deletes().count(), 0);

    let worker = net.get("Pod", "system/worker").await.unwrap();
    net.apply(&pool("edge")).await;
    net.wait_for_label("n", GATEWAY_POOL_LABEL, Some("edge")).await;
    for key in ["system/worker", "system/corrected"] {
        net.wait_for("Pod", key, |pod| pod["metadata"]["deletionGracePeriodSeconds"] == 30)
            .await;
    }
    replica.link.settle(CALM).await;
    let preconditions =
        json!({"uid": worker["metadata"]["uid"], "resourceVersion": worker["metadata"]["resourceVersion"]});
    let sent = deletes().find(|delete| delete.key == "system/worker").unwrap().body;
    assert_eq!(
        (sent, deletes().count()),
        (
            json!({"preconditions": preconditions, "propagationPolicy": "Background"}),
            2
        )
    );
}
