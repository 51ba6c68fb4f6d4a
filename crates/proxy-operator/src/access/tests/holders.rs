//! What is refused for a while keeps its name, its host and its room.

use super::{
    tenants::{after, aged, first, gate, role},
    *,
};
use crate::api::{ALLOW_HOSTS_ANNOTATION, HOLDERS_ANNOTATION, INGRESS_ANNOTATION};

const HOST: &str = "keep.example.com";

fn under(annotations: &Value, trust: Trust, earlier: &Access, more: &[Value]) -> Access {
    let proxy = gate(annotations);
    let mut objects = objects(&[&example(), more].concat()).selected_by(&proxy).unwrap();
    objects.served = earlier
        .files()
        .into_iter()
        .map(|(name, file)| (name.to_owned(), file.text.clone()))
        .collect();
    Access::compile(&proxy, &objects, trust)
}

fn holder(access: &Access) -> Option<String> {
    access
        .served
        .iter()
        .find(|(_, served)| served.host == HOST)
        .map(|(key, _)| key.to_string())
}

fn keeper(change: &Value) -> Value {
    let mut spec = json!({"fqdn": HOST, "disableAuthn": true, "http": [{"path": "/", "agent": true}]});
    json_patch::merge(&mut spec, change);
    backend("shop/keep", spec)
}

/// What is served, and the same with older rivals that wait.
fn contest() -> (Access, Vec<Value>) {
    let subject = json!({"kind": "Backend", "namespace": "edge", "name": "wiki", "permission": "read"});
    let mut all = vec![
        keeper(&json!({})),
        role("shop/team", 0),
        binding("edge/team", "shop/team", subject),
        backend("other/keep.taken", json!({})),
    ];
    let served = first(&all);
    all.extend([backend("media/old", json!({"fqdn": HOST})), role("media/team", 0)].map(aged));
    (after(&served, &all), all)
}

#[test]
fn a_refused_edit_costs_no_host() {
    let (served, all) = contest();
    for change in [
        json!({"layer": "my_layer"}),
        json!({"layer": "ab--c"}),
        json!({"layer": "taken"}),
        json!({"layer": "new", "maxSessionDuration": "soon"}),
        json!({"layer": "new", "permissions": [{"name": "x".repeat(600 << 10)}]}),
    ] {
        let edited = [&[keeper(&change)], &all[1..]].concat();
        let refused = after(&after(&served, &edited), &edited);
        assert_eq!(
            entry(&refused.backends, "keep"),
            json!({"name": "keep", "fqdn": HOST, "permissions": []})
        );
        assert_eq!((holder(&refused), &refused.dns_names), (None, &served.dns_names));
        assert_eq!(after(&refused, &all), served);
    }
}

#[test]
fn a_slip_of_the_administrators_costs_no_name_or_host() {
    let (served, all) = contest();
    let mut unrecorded = served.clone();
    unrecorded.backends.text = served
        .backends
        .text
        .split_inclusive('\n')
        .filter(|line| !line.starts_with('#'))
        .collect();
    for earlier in [&served, &unrecorded] {
        let untrusted = under(&json!({}), Trust::default(), earlier, &all);
        assert_eq!(entry(&untrusted.roles, "team")["bindings"], json!([]));
        assert_eq!(problems(&untrusted), [""; 0]);
        assert!(!texts(&untrusted).concat().contains("media"));
        let mistyped = json!({ALLOW_HOSTS_ANNOTATION: "shop=shop.example.org"});
        for refused in [untrusted, under(&mistyped, trusting_edge(Grant), earlier, &all)] {
            assert_eq!(
                entry(&refused.backends, "keep"),
                json!({"name": "keep", "fqdn": HOST, "permissions": []})
            );
            assert_eq!(refused.dns_names, ["*.example.com", "example.com"]);
            assert_eq!(after(&refused, &all), served);
        }
    }
    let given = under(
        &json!({ALLOW_HOSTS_ANNOTATION: format!("media={HOST}")}),
        trusting_edge(Grant),
        &served,
        &all,
    );
    assert_eq!(holder(&given).unwrap(), "media/old");
}

/// Roles of ever smaller sizes, which leave no room that they can get.
fn ballast(namespaces: &[&str]) -> Vec<Value> {
    let roles = namespaces
        .iter()
        .flat_map(|namespace| (0..60).map(move |number| (namespace, number)));
    roles
        .map(|(namespace, number)| {
            let description = "x".repeat((1 << 18) >> (number / 3));
            object(
                "Role",
                &format!("{namespace}/{namespace}-{number:02}"),
                json!({"spec": {"description": description}}),
            )
        })
        .collect()
}

#[test]
fn tenants_together_leave_room_for_the_owner() {
    let tenants = ballast(&["shop", "media"]);
    let own = |path: &str| backend("edge/docs", json!({"permissions": [{"locations": [{"get": path}]}]}));
    let full = after(&first(&[own("/")]), &[&tenants[..], &[own("/")]].concat());
    let more = [own("/pub"), role("edge/new", 100), role("edge/huge", 200)];
    let access = after(&full, &[&tenants[..], &more].concat());
    let mut refused = problems(&access);
    refused.retain(|problem| problem.contains("edge/"));
    assert_eq!(refused, ["Role edge/huge ConfigTooLarge"]);
    let message = &access
        .roles
        .problems
        .iter()
        .find(|problem| problem.object.name() == "huge")
        .unwrap()
        .message;
    assert!(
        message.contains("media has 4") && message.contains("shop has 3"),
        "{message}"
    );
}

#[test]
fn the_room_of_one_that_has_grown_waits_for_it() {
    for key in ["edge/docs", "docs/docs"] {
        let sized = |bytes: usize| backend(key, json!({"permissions": [{"name": "x".repeat(bytes)}]}));
        let others = ballast(&["edge", "shop"]);
        let with = |bytes| [&others[..], &[sized(bytes)]].concat();
        let full = after(&first(&[sized(5_000)]), &with(5_000));
        let waiting = after(&after(&full, &with(9_000)), &with(9_000));
        assert!(problems(&waiting).contains(&format!("Backend {key} ConfigTooLarge")));
        assert!(texts(&after(&waiting, &with(5_000))) == texts(&full), "{key}");
    }
}

#[test]
fn one_tenant_gets_at_most_half_the_certificates_names() {
    let layered = |key: &str, layer: &str| backend(key, json!({"layer": layer}));
    let mut all: Vec<Value> = (0..95)
        .map(|number| layered(&format!("shop/a{number}"), &format!("l{number}")))
        .collect();
    let greedy = first(&all);
    all.push(layered("media/app", "media"));
    let access = after(&greedy, &all);
    assert!(access.dns_names.contains(&"*.media.example.com".to_owned()));
    assert_eq!(problems(&access).len(), 50);
}

#[test]
fn a_reserved_label_is_refused_with_the_rule_and_a_remedy_that_works() {
    let preview = |layer| {
        first(&[backend(
            "shop/pr",
            json!({"fqdn": "pr--1.preview.example.com", "layer": layer}),
        )])
    };
    let message = preview("").backends.problems.remove(0).message;
    assert!(
        message.contains("third and fourth") && message.contains("layer: preview"),
        "{message}"
    );
    assert_eq!(problems(&preview("preview")), [""; 0]);
}

/// The first compilation of a Proxy called `called`, with the annotation that `earlier` asked for.
fn restored(called: &str, earlier: &Access, more: &[Value]) -> Access {
    let mut proxy = gate(&json!({HOLDERS_ANNOTATION: earlier.holders}));
    proxy.metadata.name = Some(called.to_owned());
    proxy.metadata.uid = Some("restored".to_owned());
    compile_for(&proxy, more, Grant)
}

#[test]
fn a_restore_gives_a_rival_nothing_while_the_holder_is_missing_refused_or_paused() {
    let (served, all) = contest();
    let rivals = &all[4..];
    let mut paused = keeper(&json!({}));
    paused["metadata"]["annotations"] = json!({"sextet/paused": "true"});
    let invalid = keeper(&json!({"maxSessionDuration": "soon"}));
    let moved = keeper(&json!({"fqdn": "moved.example.com"}));
    for (back, expected) in [
        (None, None),
        (Some(invalid), None),
        (Some(paused), Some("shop/keep")),
        (Some(moved), Some("media/old")),
    ] {
        let access = restored("gate", &served, &[rivals, back.as_slice()].concat());
        assert_eq!(holder(&access).as_deref(), expected, "{back:?}");
        assert_eq!(entry(&access.roles, "team"), Value::Null);
    }
    assert_eq!(holder(&restored("copy", &served, rivals)).unwrap(), "media/old");
}

#[test]
fn the_host_of_an_ingress_is_kept_until_that_has_its_backend_again() {
    let made = |uid: &str, owner: Option<&str>| {
        let mut backend = keeper(&json!({}));
        let owners = owner.map(
            |uid| json!([{"apiVersion": "v1", "kind": "Ingress", "name": "keep", "uid": uid, "controller": true}]),
        );
        let metadata = json!({"uid": uid, "annotations": {INGRESS_ANNOTATION: "shop/keep"}, "ownerReferences": owners});
        json_patch::merge(&mut backend["metadata"], &metadata);
        backend
    };
    let rival = [aged(backend("media/old", json!({"fqdn": HOST})))];
    let original = [made("first", Some("old"))];
    let served = after(&first(&original), &[&original[..], &rival].concat());
    for (uid, owner, is_back) in [
        ("second", None, false),
        ("second", Some("old"), false),
        ("second", Some("new"), true),
        ("first", Some("old"), true),
    ] {
        let with_it = restored("gate", &served, &[&rival[..], &[made(uid, owner)]].concat());
        assert_eq!(holder(&with_it).unwrap(), "shop/keep");
        let without_it = restored("gate", &with_it, &rival);
        assert_eq!(holder(&without_it).is_some(), is_back, "{uid} {owner:?}");
    }
}

#[test]
fn a_tenants_own_conflicts_push_no_other_out_of_the_record() {
    let (served, mut all) = contest();
    let twin = |number| {
        backend(
            &format!("a/n{number}"),
            json!({"fqdn": format!("h{}.example.com", number / 2)}),
        )
    };
    all.extend((0..2_000).map(twin));
    let record = after(&served, &all).holders.unwrap();
    assert!(record.len() <= 64 << 10 && record.contains(HOST), "{}", record.len());
}
