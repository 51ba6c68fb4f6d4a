//! The same admission requests, to the real Aether's controller and to ours.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use e2e::Live;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use testkit::{documents, switch::assert_nothing_dangles};

use crate::aether::{Aether, SYSTEM};

const SHOP: &str = "e2e-shop";
const SERVICES: [&str; 2] = ["aether-controller-webhook", "mesh-config"];
/// What the tests against an API server hold us to.
const VERDICTS: &str = include_str!("../../../crates/mesh-config/tests/mesh-config/verdicts.yaml");
const PODS: &str = include_str!("../../../crates/mesh-config/tests/mesh-config/pods.yaml");
const ODD_VALUES: &str = r#"[
    null, true, false, 0, 1, 2, 3, 4, -1, 1.0, 0.5, 100, 101, 2147483648, 4294967295, 4294967296, 1e30,
    [], [null], [{}], [1], ["a"], {}, {"a": 1}, {"a": null}, {"a": "b"}, {"value": 1},
    "", " ", "a", "1", "1.0", "1e2", "01", "-0", " 1", "10%", "true", "NaN", "Infinity", "core", "Service", "service",
    "1s", "-1s", "+1s", "1.s", ".5s", ".s", "s", "-s", "01s", "1m", "1ms", "1e1s", "1.123456789s", "1.1234567890s",
    "315576000000s", "315576000001s", "-315576000001s", "99999999999999999999s",
    "a/b", "/b", "a/", "./b", "a/..", "a//b", "a/b\u0000", "a/b\n", "a b/c\\d", "12345678/1234567", "12345678/12345678",
    "SCOPE_CHAIN", "SCOPE_INBOUND", "ACTION_ALLOW", "envoy.filters.http.rbac", "envoy.filters.http.ext_authz"
]"#;

/// Upstream's response, and ours.
async fn ask(live: &Live, path: &str, kind: &str, operation: &str, object: &Value) -> [Value; 2] {
    let mut request = json!({
        "uid": "u", "kind": {"kind": kind}, "namespace": SHOP, "name": "default", "operation": operation, "object": object,
    });
    if operation == "UPDATE" {
        request["oldObject"] = object.clone();
    }
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let post = async |service: &str| {
        let url = format!("/api/v1/namespaces/{SYSTEM}/services/https:{service}:443/proxy{path}");
        let request = http::Request::post(url).header("content-type", "application/json");
        let request = request.body(review.to_string().into_bytes()).unwrap();
        live.client().request::<Value>(request).await.unwrap()["response"].take()
    };
    tokio::join!(post(SERVICES[0]), post(SERVICES[1])).into()
}

fn resource(kind: &str, name: &str, spec: &Value) -> Value {
    let metadata = json!({"namespace": SHOP, "name": name});
    json!({"apiVersion": "config.aether.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
}

async fn validate(live: &Live, kind: &str, spec: &Value) -> [Value; 2] {
    ask(live, "/validate", kind, "CREATE", &resource(kind, "default", spec)).await
}

fn verdicts(responses: &[Value; 2]) -> [bool; 2] {
    responses.each_ref().map(|response| response["allowed"] == true)
}

/// The pointer of `value`, and of all within it.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let members = value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.clone(), value));
    let items = value.as_array().into_iter().flatten().enumerate();
    let below = members.chain(items.map(|(index, value)| (index.to_string(), value)));
    let below = below.flat_map(|(step, value)| pointers(value, &format!("{at}/{step}")));
    below.chain([at.to_owned()]).collect()
}

/// Why we differ on purpose, if we do. `pointer` is where the spec was spoiled.
fn excuse(kind: &str, pointer: &str, ours: &Value) -> Option<&'static str> {
    if ours["warnings"].to_string().contains("typedConfig is not checked") {
        Some("we lack Envoy's schemas, and warn")
    } else if ours["status"]["message"].to_string().contains("spec.rbac.action") {
        Some("we deny an action that the agent would take for ALLOW")
    } else if kind == "HTTPRoute" && ours["allowed"] == true && pointer.matches('/').count() > 2 {
        Some("we leave the inside of an HTTPRoute to its CRD")
    } else {
        None
    }
}

async fn compare_specs(live: &Live) {
    let odd: Vec<Value> = serde_json::from_str(ODD_VALUES).unwrap();
    let table = documents(VERDICTS).remove(0);
    let mut wrong = Vec::new();
    let mut spoiled = BTreeMap::new();
    for (kind, groups) in table.as_object().unwrap() {
        for (group, specs) in groups.as_object().unwrap() {
            let wanted = [["denied", "laxer"], ["denied", "stricter"]].map(|denied| !denied.contains(&group.as_str()));
            for spec in specs.as_array().unwrap() {
                let responses = validate(live, kind, spec).await;
                if verdicts(&responses) != wanted {
                    wrong.push(format!("{kind} {spec} should be {group}: {}", json!(responses)));
                }
                for pointer in pointers(spec, "").into_iter().filter(|_| wanted == [true; 2]) {
                    for value in &odd {
                        let mut spec = spec.clone();
                        spec.pointer_mut(&pointer).unwrap().clone_from(value);
                        spoiled.insert((kind, spec.to_string()), pointer.clone());
                    }
                }
            }
        }
    }

    let ask = async |((kind, spec), pointer): ((&String, String), String)| {
        let responses = validate(live, kind, &spec.parse().unwrap()).await;
        match verdicts(&responses) {
            [true, true] => Ok("both allow"),
            [false, false] => Ok("both deny"),
            _ => excuse(kind, &pointer, &responses[1]).ok_or(format!("{kind} {spec}: {}", json!(responses))),
        }
    };
    let mut tally = BTreeMap::<_, usize>::new();
    for outcome in stream::iter(spoiled).map(ask).buffered(4).collect::<Vec<_>>().await {
        match outcome {
            Ok(outcome) => *tally.entry(outcome).or_default() += 1,
            Err(difference) => wrong.push(difference),
        }
    }
    eprintln!("specs with one odd value: {tally:#?}");
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
    assert!(tally["both allow"] > 1_000 && tally["both deny"] > 1_000);
}

async fn compare_what_depends_on_stored_objects(live: &Live) {
    let chain =
        |service| json!({"scope": "SCOPE_CHAIN", "targetRefs": [{"kind": "Service", "name": service}], "extAuthz": {}});
    live.apply(&resource("HTTPFilter", "first", &chain("taken"))).await;
    live.apply(&resource("HTTPFilter", "default", &chain("own"))).await;
    for (service, wanted) in [("taken", false), ("own", true), ("free", true)] {
        assert_eq!(
            verdicts(&validate(live, "HTTPFilter", &chain(service)).await),
            [wanted; 2],
            "{service}"
        );
    }
    // On purpose: we trap no object that was stored unchecked.
    let invalid = resource("EdgeConfig", "default", &json!({"idleTimeout": 1}));
    assert_eq!(
        verdicts(&ask(live, "/validate", "EdgeConfig", "UPDATE", &invalid).await),
        [false, true]
    );
    assert_eq!(verdicts(&validate(live, "Gateway", &json!(1)).await), [true; 2]);
}

/// The operations in any order.
fn operations(patch: &Value) -> BTreeSet<String> {
    patch.as_array().unwrap().iter().map(Value::to_string).collect()
}

async fn patches(live: &Live, operation: &str, changes: &Value) -> [BTreeSet<String>; 2] {
    // With the empty objects that the API server writes, or upstream's patch would add them.
    let containers = json!([{"name": "app", "image": "app", "resources": {}}]);
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": containers}, "status": {}});
    json_patch::merge(&mut pod, changes);
    let responses = ask(live, "/mutate", "Pod", operation, &pod).await;
    assert_eq!(verdicts(&responses), [true; 2], "{pod}");
    let decode = |patch: &str| operations(&serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap());
    responses.map(|response| response["patch"].as_str().map(decode).unwrap_or_default())
}

async fn compare_pods(live: &Live) {
    let cases = documents(PODS).remove(0);
    let cases = cases.as_array().unwrap();
    for case in cases {
        let wanted = operations(&case["patch"]);
        assert_eq!(
            patches(live, "CREATE", &case["pod"]).await,
            [wanted.clone(), wanted],
            "{case}"
        );
        for other in cases {
            let mut mixed = case["pod"].clone();
            json_patch::merge(&mut mixed, &other["pod"]);
            let [theirs, ours] = patches(live, "CREATE", &mixed).await;
            assert_eq!(theirs, ours, "{mixed}");
        }
    }
    eprintln!("{} Pods got the same patches", cases.len() * (cases.len() + 1));
    for odd in [
        json!({"spec": {"dnsConfig": 1}}),
        json!({"metadata": {"labels": {"a": 1}}}),
        json!("a"),
    ] {
        assert_eq!(
            verdicts(&ask(live, "/mutate", "Pod", "CREATE", &odd).await),
            [false; 2],
            "{odd}"
        );
    }

    // On purpose: we remove no field that is newer than our types, and leave an update alone.
    let [theirs, ours] = patches(live, "CREATE", &json!({"spec": {"newerField": 1}})).await;
    assert_eq!(
        &theirs ^ &ours,
        operations(&json!([{"op": "remove", "path": "/spec/newerField"}]))
    );
    assert_eq!(
        patches(live, "UPDATE", &json!({})).await.map(|patch| patch.len()),
        [2, 0]
    );
}

#[tokio::test]
#[ignore = "needs SEXTET_AETHER"]
async fn real_aether_gives_the_same_verdicts_and_patches() {
    let live = Live::connect(&[SYSTEM, SHOP]).await;
    let resources = json!({"limits": {"cpu": "1", "memory": "256Mi"}});
    let aether = Aether::install(&live, &json!({"debug": false, "controller": {"resources": resources}})).await;
    aether
        .manual
        .run("helm install mesh-config charts/mesh-config -n aether-system --wait --set replacement.enabled=true,crds.install=false")
        .await;
    assert_nothing_dangles(&live).await;
    compare_pods(&live).await;
    compare_what_depends_on_stored_objects(&live).await;
    compare_specs(&live).await;
}
