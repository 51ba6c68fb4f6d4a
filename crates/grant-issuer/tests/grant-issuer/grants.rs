//! One grant's life, with the binary.

use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Fault, Kubelet, Watches, documents, eventually, key_of, repository, run, status::own_fields, until};

use crate::support::{GRANT, Shop, command, entry, grant, is_ready, part};

const CALM: Duration = Duration::from_millis(700);

fn uid(object: Option<Value>) -> Value {
    object.unwrap()["metadata"]["uid"].take()
}

fn stranger(kind: &str, name: &str, metadata: &Value) -> Value {
    let mut object =
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": "shop", "name": format!("{name}-grant")}});
    json_patch::merge(&mut object["metadata"], metadata);
    if kind == "Pod" {
        object["spec"] = json!({"containers": [{"name": "theirs", "image": "theirs"}]});
    }
    object
}

#[tokio::test]
async fn a_grant_gets_its_secret_then_its_pod_and_then_costs_nothing() {
    let shop = Shop::open().await;
    let replica = shop.replica(&[]).await;
    let grant = shop
        .serve("web", json!({"pod": {"resources": {"limits": {"cpu": 2}}}}))
        .await;
    replica.link.settle(CALM).await;

    let token = replica.verify(&shop.token("web").await.unwrap(), "web").await.unwrap();
    let pod = shop.pod("web").await.unwrap();
    assert_eq!(
        own_fields(&grant["status"]),
        json!({
            "grantUID": grant["metadata"]["uid"], "podName": "web-grant", "placed": true, "node": Kubelet::NODE, "ready": true,
            "endpoint": format!("{}:8484", pod["status"]["podIP"].as_str().unwrap()),
            "issuedAt": token.issued_at(), "expiresAt": token.expires_at(),
        })
    );
    assert_eq!(pod["spec"]["containers"][0]["resources"]["limits"]["cpu"], "2");
    let secret = shop.get("Secret", "shop/web-grant").await.unwrap();
    assert_eq!(
        (&secret["type"], &secret["metadata"]["labels"]),
        (&json!("Opaque"), &json!({"fiberd.io/grant": "web"}))
    );
    assert_eq!(
        secret["metadata"]["ownerReferences"],
        pod["metadata"]["ownerReferences"]
    );

    let mut writes = replica.link.writes();
    writes.dedup();
    let expected = [
        "create secrets system/grant-issuer-key",
        "create secrets shop/web-grant",
        "create pods shop/web-grant",
        "patch capacitygrants/status shop/web",
    ];
    assert_eq!(writes, expected);
    assert_eq!(
        shop.events("web").await,
        [
            "Normal GrantIssued: issued a token, because there was none",
            "Normal PodCreated: created pod web-grant"
        ]
    );

    let requests = replica.link.requests();
    for request in requests
        .iter()
        .filter(|request| ["list", "watch"].contains(&request.verb) && request.resource != "capacitygrants")
    {
        assert!(
            [
                "labelSelector=fiberd.io%2Fgrant",
                "labelSelector=pod-security",
                "grant-issuer-key",
                "sextet-grant-issuer"
            ]
            .iter()
            .any(|part| request.query.contains(part)),
            "{request:?}"
        );
    }
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(replica.link.requests().len(), requests.len());

    let expiry = token.expires_at().unwrap().as_second().unsigned_abs();
    for (series, value) in [
        (r#"grants{ready="true"}"#, 1),
        ("earliest_expiry_timestamp_seconds", expiry),
        ("published_keys", 1),
        ("reconcile_errors_total", 0),
    ] {
        assert_eq!(
            replica.program.metric(&format!("grant_issuer_{series}")).await,
            Some(value),
            "{series}"
        );
    }
}

#[tokio::test]
async fn the_examples_are_served() {
    let shop = Shop::open().await;
    let _replica = shop.replica(&[]).await;
    for file in ["tenant", "trusted", "untrusted"] {
        shop.apply_yaml(
            &std::fs::read_to_string(repository().join(format!("crates/grant-issuer/examples/{file}.yaml"))).unwrap(),
        )
        .await;
    }
    shop.wait_for(GRANT, "media/thumbnails", is_ready).await;
    let plugins = shop.wait_for(GRANT, "media/plugins", is_ready).await;
    assert!(plugins["status"]["endpoint"].as_str().unwrap().starts_with("[fd00::"));
}

#[tokio::test]
#[ignore = "needs a folder of upstream's manifests in SEXTET_SAMPLES"]
async fn upstream_samples_have_their_outcomes() {
    let shop = Shop::open().await;
    shop.drop_rules(GRANT).await;
    let replica = shop
        .replica(&[
            "-allowed-namespaces=*",
            "-allowed-nodes=*",
            "-namespaced-audience=false",
        ])
        .await;
    for (file, yaml) in testkit::samples("grant-issuer") {
        shop.apply_yaml(&yaml).await;
        let sample = documents(&yaml).remove(0);
        let key = key_of(&sample);
        let name = sample["metadata"]["name"].as_str().unwrap();
        let child = format!("{key}-grant");
        if sample["spec"]["isolation"].is_null() {
            let refused = shop
                .wait_for(GRANT, &key, |grant| grant["status"]["message"].is_string())
                .await;
            assert!(
                refused["status"]["message"]
                    .as_str()
                    .unwrap()
                    .starts_with("spec.isolation UNTRUSTED needs an isolating runtime")
            );
            assert_eq!(
                (shop.get("Pod", &child).await, shop.get("Secret", &child).await),
                (None, None)
            );
        } else {
            let status = shop.wait_for(GRANT, &key, is_ready).await["status"].take();
            assert_eq!(
                status["node"],
                sample["spec"]["pod"]["nodeName"].as_str().unwrap_or(Kubelet::NODE),
                "{file}"
            );
            let token = testkit::secret_entry(&shop.get("Secret", &child).await.unwrap(), "grant.jwt").unwrap();
            assert_eq!(
                replica
                    .verify_for(&token, &format!("{name}-grant"))
                    .await
                    .unwrap()
                    .grant()
                    .template_digest,
                sample["spec"]["template"]
            );
            let agent = shop.get("Pod", &child).await.unwrap()["spec"]["containers"][0].take();
            assert_eq!(
                agent["securityContext"]["privileged"],
                sample["spec"]["pod"]["runtime"] != "proc",
                "{file}"
            );
            assert!(
                agent["args"]
                    .as_array()
                    .unwrap()
                    .ends_with(sample["spec"]["pod"]["args"].as_array().unwrap()),
                "{file}"
            );
        }
        // Two samples share a name.
        shop.delete(GRANT, &key).await;
        replica.link.settle(CALM).await;
        if shop.get("Pod", &child).await.is_some() {
            shop.delete("Secret", &child).await;
            shop.delete("Pod", &child).await;
            shop.wait_gone("Pod", &child).await;
        }
    }
}

#[tokio::test]
async fn a_timer_renews_in_place_and_nudges_the_pod() {
    let shop = Shop::open().await;
    let replica = shop.replica(&[]).await;
    shop.serve("web", json!({"lease": "4s"})).await;
    let theirs = json!({"metadata": {"labels": {"theirs": "1"}}, "stringData": {"theirs": "1"}});
    let before = shop.patch("Secret", "shop/web-grant", theirs).await;

    let expiry = part(&shop.renewal("web").await, 1)["grant"]["leaseExpiry"].take();
    let is_nudged =
        |pod: &Value| pod["metadata"]["annotations"]["issuer.fiberd.io/expires-at"].as_str() >= expiry.as_str();
    shop.wait_for("Pod", "shop/web-grant", is_nudged).await;
    let after = shop.get("Secret", "shop/web-grant").await.unwrap();
    for field in ["/metadata/uid", "/metadata/labels", "/data/theirs"] {
        assert_eq!(after.pointer(field), before.pointer(field));
    }
    assert!(replica.minted("renewal").await > 0);
    let reasons: Vec<_> = shop
        .events("web")
        .await
        .iter()
        .map(|event| event.split(':').next().unwrap().to_owned())
        .collect();
    assert_eq!(
        reasons,
        ["Warning ShortLease", "Normal GrantIssued", "Normal PodCreated"]
    );
}

#[tokio::test]
async fn a_bad_spec_is_reported_and_holds_up_no_other() {
    let shop = Shop::open().await;
    shop.drop_rules(GRANT).await;
    let replica = shop.replica(&[]).await;
    let bad = shop.apply(&grant("bad", json!({"lease": "1d"}))).await;
    shop.apply(&grant("huge", json!({"template": "t".repeat(9_000)}))).await;
    shop.serve("good", json!({"fibers": {"warm": 5}})).await;

    let message = r#"spec.lease "1d": want a positive duration, in units of h, m or s, such as 24h"#;
    assert_eq!(
        own_fields(&shop.message("bad", "spec").await),
        json!({"grantUID": bad["metadata"]["uid"], "podName": "bad-grant", "message": message})
    );
    shop.wait_for_event("bad", &format!("Warning InvalidSpec: {message}"))
        .await;
    shop.wait_for_event("good", "Warning WarmExceedsMax").await;
    shop.message("huge", "mint: ").await;
    assert_eq!(
        (
            shop.list("Pod").await.len(),
            shop.token("bad").await,
            shop.token("huge").await
        ),
        (1, None, None)
    );
    assert!(replica.program.metric("grant_issuer_reconcile_errors_total").await >= Some(2));

    shop.serve("bad", json!({})).await;
}

#[tokio::test]
async fn a_spec_that_breaks_under_a_running_pod_keeps_its_renewals() {
    let shop = Shop::open().await;
    shop.drop_rules(GRANT).await;
    let _replica = shop.replica(&[]).await;
    shop.serve("web", json!({"lease": "4s"})).await;
    shop.apply(&grant("web", json!({"lease": "soon", "fibers": {"max": 9}})))
        .await;
    shop.message("web", "spec.lease").await;
    let claims = part(&shop.renewal("web").await, 1);
    assert_eq!(
        (
            &claims["grant"]["fibers"]["max"],
            claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap()
        ),
        (&json!(4), 4)
    );
    shop.wait_for(GRANT, "shop/web", |grant| {
        grant["status"]["expiresAt"].as_str() >= claims["grant"]["leaseExpiry"].as_str()
    })
    .await;
}

#[tokio::test]
async fn foreign_namesakes_are_left_alone_until_they_go() {
    let shop = Shop::open().await;
    let pod = shop.apply(&stranger("Pod", "a", &json!({}))).await;
    let earlier =
        json!([{"apiVersion": "fiberd.io/v1alpha1", "kind": GRANT, "name": "b", "uid": "earlier", "controller": true}]);
    shop.apply(&stranger(
        "Secret",
        "b",
        &json!({"labels": {"fiberd.io/grant": "b"}, "ownerReferences": earlier}),
    ))
    .await;
    let replica = shop.replica(&[]).await;
    for name in ["a", "b"] {
        shop.apply(&grant(name, json!({}))).await;
    }
    shop.serve("c", json!({})).await;

    for (name, kind) in [("a", "pod"), ("b", "secret")] {
        let message = format!("{kind} {name}-grant exists and is not owned by this CapacityGrant");
        let status = shop.message(name, kind).await;
        assert_eq!(
            (&status["message"], &status["placed"], &status["endpoint"]),
            (&json!(message), &json!(false), &Value::Null)
        );
        shop.wait_for_event(name, &format!("Warning NameConflict: {message}"))
            .await;
    }
    assert!(
        !replica
            .link
            .writes()
            .iter()
            .any(|write| write.ends_with("a-grant") || write.ends_with("b-grant"))
    );
    assert_eq!(uid(shop.pod("a").await), pod["metadata"]["uid"]);

    shop.delete("Pod", "shop/a-grant").await;
    shop.delete("Secret", "shop/b-grant").await;
    shop.ready("a").await;
    shop.ready("b").await;
}

#[tokio::test]
async fn labelled_orphans_are_adopted_and_a_removed_label_is_restored() {
    let shop = Shop::open().await;
    let label = json!({"labels": {"fiberd.io/grant": "web"}});
    for kind in ["Pod", "Secret"] {
        shop.apply(&stranger(kind, "web", &label)).await;
    }
    let orphan = uid(shop.pod("web").await);
    let _replica = shop.replica(&[]).await;
    let owner = shop.apply(&grant("web", json!({}))).await["metadata"]["uid"].take();
    for kind in ["Secret", "Pod"] {
        shop.wait_for(kind, "shop/web-grant", |child| {
            child["metadata"]["ownerReferences"][0]["uid"] == owner
        })
        .await;
        shop.patch(kind, "shop/web-grant", json!({"metadata": {"labels": null}}))
            .await;
        shop.wait_for(kind, "shop/web-grant", |child| {
            child["metadata"]["labels"] == label["labels"]
        })
        .await;
    }
    assert_eq!(uid(shop.pod("web").await), orphan);
}

#[tokio::test]
async fn children_that_were_orphaned_on_purpose_are_not_taken_back() {
    let shop = Shop::open().await;
    let replica = shop.replica(&[]).await;
    shop.serve("web", json!({})).await;
    replica
        .link
        .watches(Watches::Lagging("capacitygrants".into(), testkit::PATIENCE));
    shop.delete(GRANT, "shop/web").await;
    shop.patch("Pod", "shop/web-grant", json!({"metadata": {"ownerReferences": null}}))
        .await;
    until("a live read", async || {
        replica
            .link
            .requests()
            .iter()
            .any(|request| request.to_string() == "get capacitygrants shop/web")
    })
    .await;
    replica.link.settle(CALM).await;
    assert_eq!(
        shop.pod("web").await.unwrap()["metadata"]["ownerReferences"],
        Value::Null
    );
}

#[tokio::test]
async fn a_grant_that_is_deleted_behind_a_lagging_watch_gets_no_new_token() {
    let shop = Shop::open().await;
    let replica = shop.replica(&[]).await;
    shop.serve("web", json!({})).await;
    replica.link.settle(CALM).await;
    let writes = replica.link.writes();
    replica
        .link
        .watches(Watches::Lagging("capacitygrants".into(), testkit::PATIENCE));
    for (kind, key) in [
        (GRANT, "shop/web"),
        ("Secret", "shop/web-grant"),
        ("Pod", "shop/web-grant"),
    ] {
        shop.delete(kind, key).await;
    }
    until("a live read", async || {
        replica
            .link
            .requests()
            .iter()
            .any(|request| request.to_string() == "get capacitygrants shop/web")
    })
    .await;
    replica.link.settle(CALM).await;
    assert_eq!(replica.link.writes(), writes);
}

#[tokio::test]
async fn a_namespace_whose_writes_hang_holds_up_no_other() {
    let shop = Shop::open().await;
    let replica = shop.replica(&["-allowed-namespaces=shop,stuck"]).await;
    replica.link.intercept(|request| {
        if request.is_write() && request.resource == "pods" && request.key.starts_with("stuck/") {
            Fault::Swallow
        } else {
            Fault::None
        }
    });
    for number in 0..70 {
        let mut stuck = grant(&format!("stuck-{number}"), json!({}));
        stuck["metadata"]["namespace"] = "stuck".into();
        shop.apply(&stuck).await;
    }
    shop.serve("web", json!({})).await;
    let timed_out = replica.program.stderr().contains("timed out");
    assert!(
        !timed_out,
        "it was served only after a stuck pass had run into its deadline"
    );
}

#[tokio::test]
async fn a_lost_status_write_causes_no_second_mint() {
    let shop = Shop::open().await;
    let replica = shop.replica(&[]).await;
    let mut faults = [Fault::Refuse(500); 2].into_iter();
    replica.link.intercept(move |request| {
        (request.resource == "capacitygrants/status")
            .then(|| faults.next())
            .flatten()
            .unwrap_or(Fault::None)
    });
    shop.serve("web", json!({})).await;
    assert_eq!(
        replica
            .link
            .writes()
            .iter()
            .filter(|write| write.ends_with("secrets shop/web-grant"))
            .count(),
        1
    );
}

#[tokio::test]
async fn each_allow_list_is_wired_to_its_flag() {
    let shop = Shop::open().await;
    shop.apply(&grant(
        "web",
        json!({"pod": {"privileged": true, "serviceAccountName": "mine", "args": ["-verifier=none"], "nodeName": "a", "annotations": {"mounts.nri.io": ""}}}),
    ))
    .await;
    let link = testkit::Link::to(&shop.account.client).await;
    for (flag, refusal) in [
        ("-allowed-namespaces=other", "may not have grants"),
        ("-privileged-namespaces=", "may not have privileged pods"),
        (
            "-allowed-service-accounts=a,b",
            r#"service account "mine" is not allowed"#,
        ),
        (
            "-allowed-agent-flags=template",
            r#"agent flag "verifier" is not allowed"#,
        ),
        ("-allowed-nodes=", r#"node "a" is not allowed"#),
        ("-allowed-annotations=", r#"annotation "mounts.nri.io" is not allowed"#),
        ("-namespace=shop", r#"service account "mine" can read the signing key"#),
    ] {
        let (_, plan) = run(command(&link).args(["plan", flag]).env("POD_SERVICE_ACCOUNT", "mine")).await;
        assert!(plan.contains(refusal), "{flag}: {plan}");
    }
}

#[tokio::test]
async fn a_token_that_is_corrupted_emptied_or_deleted_is_replaced() {
    let shop = Shop::open().await;
    let replica = shop.replica(&[]).await;
    shop.serve("web", json!({})).await;
    let pod = uid(shop.pod("web").await);
    let repaired = async || {
        eventually("a repair", async || {
            replica.verify(&shop.token("web").await?, "web").await
        })
        .await
    };

    let mut forged = shop.token("web").await.unwrap();
    forged.replace_range(forged.len() - 20..forged.len() - 10, "AAAAAAAAAA");
    for damage in [
        entry("grant.jwt", &forged),
        json!({"data": {"grant.jwt": "/w=="}}),
        json!({"data": null}),
    ] {
        shop.patch("Secret", "shop/web-grant", damage).await;
        repaired().await;
    }
    shop.delete("Secret", "shop/web-grant").await;
    let expiry = json!(repaired().await.expires_at());
    shop.wait_for(GRANT, "shop/web", |grant| {
        is_ready(grant) && grant["status"]["expiresAt"] == expiry
    })
    .await;
    assert_eq!(
        [
            replica.minted("key").await,
            replica.minted("invalid").await,
            replica.minted("missing").await
        ],
        [1, 1, 3]
    );
    assert_eq!(uid(shop.pod("web").await), pod);
}

#[tokio::test]
async fn a_duel_over_the_token_is_reported_with_the_other_writer() {
    let shop = Shop::open().await;
    let _replica = shop.replica(&[]).await;
    shop.serve("web", json!({})).await;
    let metadata = json!({"namespace": "shop", "name": "web-grant"});
    let theirs = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"grant.jwt": "eA=="}});
    let warning = eventually("the duel to be reported", async || {
        shop.apply(&theirs).await;
        let mut events = shop.events("web").await.into_iter();
        events.find(|event| event.starts_with("Warning Contested"))
    })
    .await;
    assert!(warning.contains(r#"the field manager "test""#), "{warning}");
}

#[tokio::test]
async fn a_dead_or_deleted_pod_is_replaced_with_the_same_token() {
    let shop = Shop::open().await;
    let _replica = shop.replica(&[]).await;
    shop.serve("web", json!({})).await;
    let token = shop.token("web").await;
    for end in ["Failed", "Succeeded", "deleted"] {
        let old = uid(shop.pod("web").await);
        match end {
            "deleted" => shop.delete("Pod", "shop/web-grant").await,
            phase => drop(
                shop.patch_status("Pod", "shop/web-grant", json!({"phase": phase}))
                    .await,
            ),
        }
        shop.wait_for("Pod", "shop/web-grant", |pod| {
            pod["metadata"]["uid"] != old && pod["status"]["phase"] == "Running"
        })
        .await;
        shop.ready("web").await;
    }
    assert_eq!(shop.token("web").await, token);
    shop.wait_for_event(
        "web",
        "Normal PodReplaced: deleted pod web-grant, because it has ended; the next starts in 0s",
    )
    .await;
}

#[tokio::test]
async fn pods_that_keep_dying_are_replaced_more_slowly() {
    let shop = Shop::open().await;
    let _replica = shop.replica(&[]).await;
    shop.apply(&grant("web", json!({"pod": {"image": Kubelet::UNPULLABLE}})))
        .await;
    let mut dead = Value::Null;
    for wait in ["0s", "1s", "2s"] {
        shop.wait_for("Pod", "shop/web-grant", |pod| pod["metadata"]["uid"] != dead)
            .await;
        dead = uid(Some(
            shop.patch_status("Pod", "shop/web-grant", json!({"phase": "Failed"}))
                .await,
        ));
        shop.wait_for_event(
            "web",
            &format!("Normal PodReplaced: deleted pod web-grant, because it has ended; the next starts in {wait}"),
        )
        .await;
    }
    // A Pod that never started holds no fibers, so it goes as soon as the spec is mended.
    shop.wait_for("Pod", "shop/web-grant", |pod| pod["metadata"]["uid"] != dead)
        .await;
    shop.serve("web", json!({})).await;
}

#[tokio::test]
async fn the_token_is_renewed_while_the_pod_is_refused() {
    let shop = Shop::open().await;
    let _replica = shop.replica(&["-allowed-namespaces=guarded"]).await;
    let labels = json!({"pod-security.kubernetes.io/enforce": "baseline"});
    shop.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "guarded", "labels": labels}}))
        .await;
    let mut guarded = grant("web", json!({"lease": "2s"}));
    guarded["metadata"]["namespace"] = "guarded".into();
    shop.apply(&guarded).await;

    let refused = shop
        .wait_for(GRANT, "guarded/web", |grant| grant["status"]["message"].is_string())
        .await;
    let message = refused["status"]["message"].as_str().unwrap();
    assert!(
        message.starts_with("create pod: kube: 403 ") && message.contains("PodSecurity"),
        "{message}"
    );
    let first = shop.get("Secret", "guarded/web-grant").await.unwrap();
    shop.wait_for("Secret", "guarded/web-grant", |secret| secret["data"] != first["data"])
        .await;

    shop.patch(
        "Namespace",
        "guarded",
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}}),
    )
    .await;
    shop.wait_for(GRANT, "guarded/web", is_ready).await;
}

#[tokio::test]
async fn each_api_error_names_its_step_and_is_retried() {
    let shop = Shop::open().await;
    let replica = shop.replica(&[]).await;
    let fail = async |verb: &'static str, resource: &'static str, step: &str| {
        replica.link.intercept(move |request| {
            if (request.verb, request.resource.as_str()) == (verb, resource) {
                Fault::Refuse(500)
            } else {
                Fault::None
            }
        });
        // Wakes the grant, and makes the writes of a renewal due.
        shop.apply(&grant(
            "web",
            json!({"lease": format!("{}m", 10 + replica.link.requests().len())}),
        ))
        .await;
        shop.message("web", &format!("{step}: kube: 500 injected fault")).await;
    };
    fail("get", "pods", "get pod").await;
    fail("get", "secrets", "get secret").await;
    fail("create", "secrets", "create secret").await;
    fail("create", "pods", "create pod").await;
    replica.link.intercept(|_| Fault::None);
    shop.ready("web").await;
    fail("patch", "secrets", "update secret").await;
    fail("patch", "pods", "patch pod").await;
    tokio::join!(
        fail("delete", "pods", "delete failed pod"),
        shop.patch_status("Pod", "shop/web-grant", json!({"phase": "Failed"}))
    );
    replica.link.intercept(|_| Fault::None);
    shop.ready("web").await;
}

#[tokio::test]
async fn a_label_that_is_invalid_or_refused_does_not_keep_a_token_from_the_agent() {
    let shop = Shop::open().await;
    shop.drop_rules(GRANT).await;
    let replica = shop.replica(&[]).await;
    replica.link.intercept(|request| {
        if request.body["metadata"]["labels"]["banned"].is_string() {
            Fault::Refuse(403)
        } else {
            Fault::None
        }
    });
    shop.serve("web", json!({})).await;
    for (lease, label, code) in [("1h", "no spaces", 422), ("2h", "banned", 403)] {
        shop.apply(&grant(
            "web",
            json!({"lease": lease, "pod": {"labels": {label: "yes"}}}),
        ))
        .await;
        shop.message("web", &format!("patch pod: kube: {code}")).await;
        let claims = part(&shop.token("web").await.unwrap(), 1);
        assert_eq!(
            shop.pod("web").await.unwrap()["metadata"]["annotations"]["issuer.fiberd.io/expires-at"],
            claims["grant"]["leaseExpiry"]
        );
        assert_eq!(
            replica
                .program
                .metric("grant_issuer_earliest_expiry_timestamp_seconds")
                .await,
            claims["exp"].as_u64()
        );
    }
}

#[tokio::test]
async fn a_policy_refusal_creates_nothing_deletes_nothing_and_lets_the_token_lapse() {
    let shop = Shop::open().await;
    let replica = shop.replica(&["-allowed-images", "agent:1, trusted/*"]).await;
    shop.serve("web", json!({"lease": "4s"})).await;
    shop.apply(&grant("web", json!({"lease": "4s", "pod": {"image": "other"}})))
        .await;
    let mut insider = grant("insider", json!({"pod": {"serviceAccountName": "grant-issuer"}}));
    insider["metadata"]["namespace"] = "system".into();
    shop.apply(&insider).await;

    shop.wait_for_event(
        "insider",
        r#"Warning PolicyRefused: policy: service account "grant-issuer" can read the signing key"#,
    )
    .await;
    shop.message("web", r#"policy: image "other" is not allowed"#).await;
    let token = shop.token("web").await;
    shop.wait_for(GRANT, "shop/web", |grant| grant["status"]["ready"] == false)
        .await;
    assert_eq!((shop.token("web").await, shop.list("Pod").await.len()), (token, 1));
    assert!(
        !replica
            .link
            .writes()
            .iter()
            .any(|write| write.contains("insider-grant"))
    );
}

#[tokio::test]
async fn switches_for_other_agents_reach_the_token_and_the_pod() {
    let shop = Shop::open().await;
    let first = shop.replica(&[]).await;
    shop.serve("web", json!({})).await;
    drop(first);
    let flags = [
        "-tenant-claim=false",
        "-apparmor-unconfined",
        "-namespaced-audience=false",
    ];
    let second = shop.replica(&flags).await;
    shop.wait_for_event(
        "web",
        "Warning UpdatePending: spec changed: delete pod web-grant to apply it",
    )
    .await;
    assert_eq!(part(&shop.token("web").await.unwrap(), 1)["aud"], "web-grant.shop");

    drop(second);
    let _third = shop
        .replica(&[flags.as_slice(), &["-update-policy=Recreate"]].concat())
        .await;
    let token = shop.token_where("web", |claims| claims["aud"] == "web-grant").await;
    assert_eq!(part(&token, 1)["grant"]["tenant"], Value::Null);
    shop.ready("web").await;
    let agent = shop.pod("web").await.unwrap()["spec"]["containers"][0].take();
    assert_eq!(
        (&agent["args"][12], &agent["securityContext"]["appArmorProfile"]["type"]),
        (&json!("$(FIBERD_NODE_ID)"), &json!("Unconfined"))
    );
}

#[tokio::test]
async fn a_deleted_grant_is_left_to_the_garbage_collector() {
    let shop = Shop::open().await;
    let replica = shop.replica(&[]).await;
    let _collector = shop.garbage_collector();
    shop.serve("web", json!({})).await;
    shop.patch(
        GRANT,
        "shop/web",
        json!({"metadata": {"finalizers": ["example.test/hold"]}}),
    )
    .await;
    shop.delete(GRANT, "shop/web").await;
    replica.link.settle(CALM).await;
    let writes = replica.link.writes();
    shop.patch("Secret", "shop/web-grant", entry("grant.jwt", "spoiled"))
        .await;
    replica.link.settle(CALM * 2).await;

    shop.patch(GRANT, "shop/web", json!({"metadata": {"finalizers": null}}))
        .await;
    shop.wait_gone("Pod", "shop/web-grant").await;
    shop.wait_gone("Secret", "shop/web-grant").await;
    assert_eq!(replica.link.writes(), writes);
}
