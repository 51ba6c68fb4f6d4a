//! Objects that are too large to compile.

use super::{
    tenants::{after, first},
    *,
};
use crate::{
    api::{Backend, RoleBinding, RpcPermission},
    tests::fixtures::decode,
};

fn many(item: &Value, count: usize) -> Value {
    vec![item.clone(); count].into()
}

/// Each has about `count` items, in another of a Backend's lists.
fn long_specs(count: usize) -> Vec<Value> {
    let (empty, text) = (many(&json!({}), count), many(&json!(""), count));
    let selecting = |selector| json!({"http": [{"path": "/", "serviceSelector": selector}]});
    let hooking = |hooks| json!({"permissions": [{"webhookConfiguration": {"github": hooks}}]});
    let labels: BTreeMap<String, &str> = (0..count).map(|number| (format!("l{number}"), "")).collect();
    vec![
        json!({"http": empty}),
        json!({"permissions": empty}),
        json!({"permissions": [{"locations": empty}]}),
        json!({"permissions": many(&json!({"locations": many(&json!({}), 100)}), count / 100)}),
        selecting(json!({"matchLabels": labels})),
        selecting(json!({"matchExpressions": empty})),
        json!({"socket": {"serviceSelector": {"matchExpressions": [{"values": text}]}}}),
        hooking(json!({"repositories": text})),
        hooking(json!({"events": text})),
    ]
}

#[test]
fn no_more_of_a_list_is_kept_than_shows_it_to_be_too_long() {
    let commas = |kept: Value| kept.to_string().matches(',').count();
    for (number, spec) in long_specs(12_000).into_iter().enumerate() {
        assert!(
            commas(json!(decode::<Backend>(&json!({"spec": spec})))) < 10_100,
            "{number}"
        );
    }
    let binding: RoleBinding = decode(&json!({"subjects": many(&json!({}), 12_000)}));
    let permission: RpcPermission = decode(&json!({"spec": {"allow": many(&json!(""), 12_000)}}));
    assert_eq!([binding.subjects.len(), permission.spec.allow.len()], [5_001; 2]);
}

#[test]
fn a_backend_that_is_too_large_keeps_its_host_and_opens_nothing() {
    let small = [backend(
        "edge/app",
        json!({"disableAuthn": true, "http": [{"path": "/", "agent": true}]}),
    )];
    let served = first(&small);
    let long_paths = json!({"http": many(&json!({"path": "/a".repeat(500), "agent": true}), 300)});
    for (number, mut spec) in long_specs(5_100).into_iter().chain([long_paths]).enumerate() {
        spec["disableAuthn"] = true.into();
        let large = [backend("edge/app", spec)];
        let refused = after(&served, &large);
        assert!(problems(&refused) == ["Backend edge/app ConfigTooLarge"], "{number}");
        assert_eq!(
            entry(&refused.backends, "app"),
            json!({"name": "app", "permissions": []})
        );
        assert_eq!(after(&refused, &small), served);
        assert_eq!(texts(&first(&large)), texts(&first(&[])));
    }
}

#[test]
fn a_binding_or_rpc_permission_that_is_too_large_grants_nothing() {
    let sized = |subjects, methods| {
        let subject = json!({"kind": "RpcPermission", "name": "calls"});
        let mut binding = binding("edge/team", "edge/team", Value::Null);
        binding["subjects"] = many(&subject, subjects);
        let allow = json!({"spec": {"allow": many(&json!("a.b"), methods)}});
        let role = object("Role", "edge/team", json!({}));
        [role, binding, object("RpcPermission", "edge/calls", allow)]
    };
    let served = first(&sized(1, 1));
    assert_eq!(problems(&after(&served, &sized(5_000, 1))), [""; 0]);
    assert_eq!(problems(&after(&served, &sized(1, 5_000))), [""; 0]);
    let refused = after(&served, &sized(5_001, 1));
    assert_eq!(problems(&refused), ["RoleBinding edge/team ConfigTooLarge"]);
    assert_eq!(entry(&refused.roles, "team")["bindings"], json!([]));
    let refused = after(&served, &sized(1, 5_001));
    assert_eq!(problems(&refused), ["RpcPermission edge/calls ConfigTooLarge"]);
    assert_eq!(entry(&refused.rpc_permissions, "calls")["allow"], json!([]));
}

#[test]
fn a_service_with_too_many_ports_is_led_to_by_no_route() {
    let service = json!({"spec": {"ports": many(&json!({"port": 80}), 5_001)}});
    let route = json!({"path": "/", "serviceSelector": {"name": "wide", "port": "80"}});
    let access = first(&[
        object("Service", "edge/wide", service),
        backend("edge/app", json!({"http": [route]})),
    ]);
    assert_eq!(problems(&access), ["Backend edge/app ConfigTooLarge"]);
}

#[test]
fn a_proxys_selector_must_fit_in_its_record() {
    for (value, count) in [(String::new(), 6_000), ("v".repeat(63), 1_100)] {
        let requirement = json!({"key": "a", "operator": "NotIn", "values": many(&value.into(), count)});
        let proxy = proxy(&json!({"roleSelector": {"matchExpressions": [requirement]}}));
        let error = Objects::default().selected_by(&proxy).unwrap_err().to_string();
        assert!(error.contains("roleSelector") && error.contains("over"), "{error}");
    }
}
