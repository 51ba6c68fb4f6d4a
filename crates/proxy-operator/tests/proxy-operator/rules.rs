//! What the CRDs refuse.

use proxy_operator::Installation;
use serde_json::{Value, json};

use crate::support::{Edge, binding, example, object, spec};

#[tokio::test]
async fn bad_values_are_refused_and_stored_ones_are_spared() {
    let edge = Edge::open().await;
    edge.ensure_namespace("edge").await;
    let elsewhere = json!({"metadata": {"labels": {"team": "a"}}});
    let proxy = |change: Value| {
        let mut proxy = example("gate.yaml").remove(2);
        json_patch::merge(&mut proxy, &change);
        proxy
    };
    let cases = [
        (json!({"domain": "https://example.com"}), "write a DNS name"),
        (
            json!({"identityProvider": {"clientSecretRef": {"key": null}}}),
            "and a key",
        ),
        (json!({"session": {"type": "memcached"}}), "keySecretRef"),
        (json!({"version": "latest one"}), "such as v0.15.0"),
        (json!({"identityProvider": {"provider": "gogle"}}), "one of google"),
        (
            json!({"version": null, "identityProvider": {"provider": "Google"}}),
            "one of google",
        ),
        (
            json!({"session": {"type": "redis", "keySecretRef": {"name": "keys"}}}),
            "one of secure_cookie",
        ),
        (json!({"httpPort": 70000}), "from 1 to 65535"),
        (json!({"replicas": -1}), "count of Pods"),
        (json!({"dataStore": {"etcd": {"version": "3.6"}}}), "such as v3.6.17"),
        (
            json!({"roleSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}),
            "give values",
        ),
        (
            json!({"backendSelector": {"matchLabels": {"a": "b c"}}}),
            "should match",
        ),
    ];
    let mut cases = cases.map(|(change, text)| (proxy(spec(change)), text)).to_vec();
    cases.push((proxy(json!({"metadata": {"name": "a.b"}})), "without a dot"));
    edge.assert_refuses_and_spares(&cases, &spec(json!({"development": true})))
        .await;
    edge.apply(&proxy(spec(json!({"domain": " Example.COM. "})))).await;
    let pinned = format!("v0.15.0@sha256:{}", "0".repeat(64));
    for (version, provider) in [(&*pinned, "okta"), ("v0.17.0", "github"), ("our-build", "github")] {
        let change = json!({"version": version, "identityProvider": {"provider": provider}});
        let stored = edge.apply(&proxy(spec(change))).await;
        let installation = Installation::new(serde_json::from_value(stored).unwrap());
        assert!(installation.validate().is_ok(), "{version}");
    }

    let backend = |change| object("Backend", "edge/wiki", spec(change));
    let cases = [
        (json!({"fqdn": "*.example.com"}), "without a wildcard"),
        (json!({"fqdn": "a b"}), "write a DNS name"),
        (json!({"layer": "a_b"}), "part of a DNS name"),
        (json!({"maxSessionDuration": "1d"}), "such as 90m"),
        (json!({"socket": {"timeout": "-1m"}}), "such as 90m"),
        (json!({"http": [{"path": "api", "agent": true}]}), "with a slash"),
        (json!({"http": [{"path": "/a//b", "agent": true}]}), "should match"),
    ];
    let cases = cases.map(|(change, text)| (backend(change), text));
    edge.assert_refuses_and_spares(&cases, &spec(json!({"allowHttp": true})))
        .await;
    edge.apply(&backend(
        json!({"fqdn": "pr--1.example.com", "maxSessionDuration": "1h30m"}),
    ))
    .await;

    let user = binding("edge/staff", "edge/staff", &json!([{"kind": "User", "name": "a"}]));
    edge.assert_refuses_and_spares(&[(user, "Backend or RpcPermission")], &elsewhere)
        .await;
    let many = object("RpcPermission", "edge/all", spec(json!({"allow": vec!["a"; 5001]})));
    edge.assert_refuses_and_spares(&[(many, "at most 5000")], &elsewhere)
        .await;
}
