//! What fiberd's agents are given: their Pod, and tokens in their schema.

use grant_issuer::{Issuer, PrivateKey};
use serde_json::{Value, json};
use testkit::{python, run};

use crate::support::{Shop, URL, grant, part};

#[tokio::test]
async fn the_field_chooses_the_agent_and_else_the_flag_does() {
    let shop = Shop::open().await;
    let _replica = shop.replica(&["-agent", "fiberd"]).await;
    shop.serve("released", json!({})).await;
    shop.serve("example", json!({"pod": {"agent": "fiberd-k8s"}})).await;
    let agent = async |name| shop.pod(name).await.unwrap()["spec"]["containers"][0].take();

    assert_eq!(agent("example").await["command"], json!(["tini", "--", "fiberd-k8s"]));
    let released = agent("released").await;
    assert_eq!(released["command"], json!(null));
    let source = |variable: &Value| json!([variable["name"], variable["valueFrom"]["fieldRef"]["fieldPath"]]);
    assert_eq!(
        released["env"].as_array().unwrap()[1..]
            .iter()
            .map(source)
            .collect::<Value>(),
        json!([
            ["POD_NAME", "metadata.name"],
            ["POD_NAMESPACE", "metadata.namespace"],
            ["POD_UID", "metadata.uid"]
        ])
    );

    shop.apply(&grant("example", json!({"pod": {"agent": "fiberd"}}))).await;
    shop.message("example", "spec changed:").await;
}

#[tokio::test]
async fn fiberds_own_schema_reads_every_kind_of_token_and_writes_it_back_the_same() {
    let issuer = Issuer::new(PrivateKey::generate().unwrap(), URL);
    let claim = |spec: Value| {
        let mut resource = grant("web", spec);
        resource["metadata"]["uid"] = "6f1c2a9e-3b7d-4c55-9a10-2e8f4d6b7c01".into();
        let terms = issuer.terms(&serde_json::from_value(resource).unwrap()).unwrap();
        let token = issuer.mint(&terms.grant, terms.lease, jiff::Timestamp::now()).unwrap();
        part(token.as_str(), 1)["grant"].take()
    };
    let mut claims = [
        json!({}),
        json!({"fibers": {"max": 0}, "minTier": "FIBER_WARM", "isolation": null, "pod": {"runtime": "gvisor"}}),
        json!({"minTier": "FIBER_CHECKPOINT", "isolation": "UNTRUSTED", "pod": {"runtime": "hyperlight"}}),
        json!({
            "fibers": {"max": u32::MAX, "warm": 3}, "wBudget": u64::MAX.to_string(), "minTier": "FIBER_SNAPSHOT",
            "durability": "sync", "sessionClass": "größe \"x\"", "deviceBudget": {"bytes": "2Gi", "class": "gpu"},
        }),
    ]
    .map(claim);
    let read = async |claims: &[Value]| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/grant-issuer/schema.py");
        run(python().arg(script).args(claims.iter().map(Value::to_string))).await
    };
    let (code, written) = read(&claims).await;
    assert_eq!((code, written.parse().ok()), (0, Some(json!(claims))), "{written}");

    claims[0]["policy"]["ours"] = true.into();
    let (code, error) = read(&claims).await;
    assert!(code != 0 && error.contains("ours"), "{error}");
}
