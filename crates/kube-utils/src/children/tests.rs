use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Namespace, Secret, Service},
    networking::v1::NetworkPolicy,
};
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Adoption, Child, FIELDS_ANNOTATION, Relation, Step};
use crate::{Key, Object, owner};

fn typed<K: Object>(object: Value) -> K {
    serde_json::from_value(object).unwrap()
}

fn parent(uid: &str) -> ConfigMap {
    typed(json!({"metadata": {"namespace": "shop", "name": "parent", "uid": uid}}))
}

fn declare<K: Object<Scope: 'static>>(object: Value) -> Child {
    Child::new(&typed::<K>(object)).named("child")
}

/// The object that was created as `earlier` and then `edited`, once it has been kept as `child`.
fn kept<K: Object>(earlier: &Child, edited: &Value, child: &Child) -> Value {
    let mut object = earlier.manifest(&parent("1"));
    json_patch::merge(&mut object, edited);
    if let Step::Patch(patch) = child.step(&parent("1"), Some(&typed::<K>(object.clone()))) {
        json_patch::merge(&mut object, &patch);
    }
    let again = child.step(&parent("1"), Some(&typed::<K>(object.clone())));
    assert_eq!(again, Step::Leave, "one step is enough");
    object
}

fn pods(spec: &Value) -> Value {
    json!({"spec": {"selector": {}, "template": {"spec": spec}}})
}

#[test]
fn a_new_child_is_beside_its_owner_and_controlled_by_it() {
    let child = declare::<ConfigMap>(json!({"data": {"a": "1"}}))
        .label("app", "x")
        .annotation("gone", None);
    let expected = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "1"},
        "metadata": {
            "namespace": "shop", "name": "child", "labels": {"app": "x"},
            "annotations": {FIELDS_ANNOTATION: r#"{"data":{"a":0},"labels":{"app":0}}"#},
            "ownerReferences": [owner::reference(&parent("1"))],
        },
    });
    assert_eq!(child.step(&parent("1"), None::<&ConfigMap>), Step::Create(expected));
    assert_eq!(declare::<Namespace>(json!({})).key(&parent("1")), Key::cluster("child"));
}

#[test]
fn only_what_we_have_set_is_removed() {
    let port = |name, number| json!({"name": name, "port": number});
    let earlier = declare::<Service>(json!({"spec": {
        "loadBalancerIP": "192.0.2.1", "selector": {"a": "b"}, "ports": [port("https", 443), port("http", 80)],
    }}));
    let edited = json!({"spec": {
        "clusterIP": "10.0.0.1", "loadBalancerSourceRanges": ["192.0.2.0/24"], "selector": {"stray": "c"},
        "ports": [port("ssh", 22), port("http", 80), {"name": "https", "port": 443, "nodePort": 30443}],
    }});
    let child = declare::<Service>(json!({"spec": {"selector": {"a": "b"}, "ports": [port("https", 8443)]}}));
    let mut expected = json!({
        "clusterIP": "10.0.0.1", "loadBalancerSourceRanges": ["192.0.2.0/24"], "selector": {"a": "b"},
        "ports": [port("ssh", 22), {"name": "https", "port": 8443, "nodePort": 30443}],
    });
    assert_eq!(kept::<Service>(&earlier, &edited, &child)["spec"], expected);

    expected["loadBalancerIP"] = "192.0.2.1".into();
    expected["ports"].as_array_mut().unwrap().insert(1, port("http", 80));
    assert_eq!(
        kept::<Service>(&earlier.unrecorded(), &edited, &child)["spec"],
        expected
    );
}

#[test]
fn our_labels_and_annotations_go_and_those_of_others_stay() {
    let child = declare::<ConfigMap>(json!({}));
    let earlier = child.clone().label("ours", "1").annotation("ours", "1");
    let edited = json!({"metadata": {"labels": {"theirs": "1", "banned": "1"}, "annotations": {"theirs": "1"}}});
    let metadata = kept::<ConfigMap>(&earlier, &edited, &child.label("banned", None))["metadata"].take();
    assert_eq!(metadata["labels"], json!({"theirs": "1"}));
    assert_eq!(metadata["annotations"], json!({"theirs": "1", FIELDS_ANNOTATION: "{}"}));
}

#[test]
fn the_last_label_is_removed_by_name() {
    let child = declare::<ConfigMap>(json!({})).unrecorded();
    let found: ConfigMap = typed(child.clone().label("last", "1").manifest(&parent("1")));
    let step = child.label("last", None).step(&parent("1"), Some(&found));
    assert_eq!(step, Step::Patch(json!({"metadata": {"labels": {"last": null}}})));
}

#[test]
fn an_alternative_takes_the_place_of_another_and_shared_fields_keep_their_rest() {
    let container = json!({"name": "a", "image": "a:latest", "env": [{"name": "OURS"}]});
    let earlier = declare::<Deployment>(pods(
        &json!({"affinity": {"podAntiAffinity": {}}, "containers": [container]}),
    ));
    let edited = pods(&json!({
        "affinity": {"nodeAffinity": {}},
        "volumes": [{"name": "config", "configMap": {"name": "a"}}],
        "containers": [
            {"name": "a", "image": "a:latest", "imagePullPolicy": "Always", "env": [{"name": "OURS"}, {"name": "THEIRS"}]},
            {"name": "sidecar"},
        ],
    }));
    let volumes = json!([{"name": "config", "secret": {"secretName": "a"}}]);
    let child = declare::<Deployment>(pods(
        &json!({"volumes": volumes, "containers": [{"name": "a", "image": "a:2"}]}),
    ));
    let expected = json!({
        "affinity": {"nodeAffinity": {}}, "volumes": volumes,
        "containers": [{"name": "a", "image": "a:2", "env": [{"name": "THEIRS"}]}, {"name": "sidecar"}],
    });
    assert_eq!(
        kept::<Deployment>(&earlier, &edited, &child)["spec"]["template"]["spec"],
        expected
    );
}

#[test]
fn items_without_names_keep_their_defaults_until_one_of_ours_changes() {
    let service = |port| declare::<Service>(json!({"spec": {"ports": [port]}}));
    let earlier = service(json!({"port": 80, "appProtocol": "http"}));
    let edited = json!({"spec": {"ports": [{"port": 80, "appProtocol": "http", "protocol": "TCP"}]}});
    assert_eq!(kept::<Service>(&earlier, &edited, &earlier)["spec"], edited["spec"]);
    let narrowed = kept::<Service>(&earlier, &edited, &service(json!({"port": 80})));
    assert_eq!(narrowed["spec"]["ports"], json!([{"port": 80}]));
}

#[test]
fn nothing_of_others_stays_at_an_exact_place() {
    let spec = json!({"podSelector": {}, "ingress": [], "egress": [{"to": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}]});
    let child = declare::<NetworkPolicy>(json!({"spec": spec})).exact(&["/spec"]);
    let opened = json!({"spec": {
        "ingress": [{}], "policyTypes": ["Egress"],
        "egress": [{"to": [{"ipBlock": {"cidr": "10.0.0.0/8"}, "podSelector": {}}]}],
    }});
    let expected = json!({"podSelector": {}, "egress": spec["egress"]});
    assert_eq!(kept::<NetworkPolicy>(&child, &opened, &child)["spec"], expected);
}

#[test]
fn a_missing_record_is_no_reason_to_write_unless_it_is_asked_for() {
    let child = declare::<ConfigMap>(json!({"data": {"same": "1", "other": "2"}}));
    let mut found: ConfigMap = typed(child.clone().unrecorded().manifest(&parent("1")));
    assert_eq!(child.step(&parent("1"), Some(&found)), Step::Leave);
    let record = json!({"annotations": {"mine": r#"{"data":{"other":0,"same":0}}"#}});
    let recorded = child.clone().recorded_in("mine");
    assert_eq!(
        recorded.step(&parent("1"), Some(&found)),
        Step::Patch(json!({"metadata": record}))
    );

    found.data.as_mut().unwrap().insert("other".into(), "3".into());
    let step = child.unrecorded().step(&parent("1"), Some(&found));
    assert_eq!(
        step,
        Step::Patch(json!({"data": {"other": "2"}})),
        "only what differs is sent"
    );
}

#[test]
fn a_forged_record_reaches_no_metadata_and_no_status() {
    let child = declare::<Service>(json!({}));
    for record in [
        r#"{"metadata":{"finalizers":0,"name":0},"status":0,"kind":0}"#,
        "[]",
        "{",
        r#"{"labels":7}"#,
    ] {
        let edited =
            json!({"metadata": {"finalizers": ["a/b"], "annotations": {FIELDS_ANNOTATION: record}}, "status": {}});
        let result = kept::<Service>(&child, &edited, &child);
        assert_eq!(
            (&result["metadata"]["finalizers"], &result["status"]),
            (&json!(["a/b"]), &json!({}))
        );
    }
}

#[test]
fn a_field_that_the_cache_does_not_hold_is_no_drift() {
    #[derive(Clone, Serialize, Deserialize, kube::Resource)]
    #[resource(inherit = Secret)]
    struct Trimmed {
        metadata: ObjectMeta,
    }
    let child = declare::<Secret>(json!({"type": "Opaque"}));
    let found: Trimmed = typed(child.manifest(&parent("1")));
    assert_eq!(child.step(&parent("1"), Some(&found)), Step::Leave);
}

#[test]
fn repairs_can_be_limited_or_take_a_new_object() {
    let child = declare::<ConfigMap>(json!({"data": {"a": "1"}})).label("app", "x");
    let edited = json!({"metadata": {"labels": {"app": "y"}}, "data": {"a": "2"}});
    let limited = child.clone().repairing_only(&["/metadata"]);
    let result = kept::<ConfigMap>(&limited, &edited, &limited);
    assert_eq!(
        (&result["metadata"]["labels"]["app"], &result["data"]["a"]),
        (&json!("x"), &json!("2"))
    );

    let found: ConfigMap = typed(result);
    assert_eq!(
        child.clone().never_repaired().step(&parent("1"), Some(&found)),
        Step::Leave
    );
    assert_eq!(
        child.immutable(&["/data"]).step(&parent("1"), Some(&found)),
        Step::Recreate
    );
}

#[test]
fn one_that_is_being_deleted_is_repaired_only_if_it_says_so() {
    let child = declare::<ConfigMap>(json!({"data": {"allowed": "admins"}}));
    let edited = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}, "data": {"allowed": "all"}});
    assert_eq!(kept::<ConfigMap>(&child, &edited, &child)["data"]["allowed"], "all");
    let repaired = kept::<ConfigMap>(&child, &edited, &child.clone().repaired_until_gone());
    assert_eq!(repaired["data"]["allowed"], "admins");
}

#[test]
fn a_reference_to_an_old_version_of_the_owner_is_rewritten() {
    let child = declare::<ConfigMap>(json!({}));
    let mut old = owner::reference(&parent("1"));
    old.api_version = "v1alpha1".into();
    let edited = json!({"metadata": {"ownerReferences": [old]}});
    let current = vec![owner::reference(&parent("1"))];
    assert_eq!(
        kept::<ConfigMap>(&child, &edited, &child)["metadata"]["ownerReferences"],
        json!(current)
    );
    let stored: ConfigMap = typed(edited);
    assert_eq!(owner::respelled(&parent("1"), &stored), Some(current));
    assert_eq!(owner::respelled(&parent("2"), &stored), None);
}

#[test]
fn a_further_owner_takes_the_place_of_an_earlier_one_of_its_kind() {
    let with = |uid: &str| {
        let pool = json!({"apiVersion": "v1", "kind": "Pool", "name": uid, "uid": uid});
        declare::<ConfigMap>(json!({"metadata": {"ownerReferences": [pool]}}))
    };
    let moved = kept::<ConfigMap>(&with("old"), &json!({}), &with("new"));
    assert_eq!(moved, with("new").manifest(&parent("1")));
}

#[test]
fn adoption_follows_its_rule() {
    use Relation::{Adoptable, Foreign};
    let found = |metadata| typed::<ConfigMap>(json!({"metadata": metadata}));
    let candidates = [
        found(json!({})),
        found(json!({"labels": {"of": "parent"}, "annotations": {"of": "another"}})),
        found(json!({"labels": {"of": "parent"}, "ownerReferences": [owner::reference(&parent("2"))]})),
    ];
    let child = declare::<ConfigMap>(json!({}))
        .label("of", "parent")
        .annotation("of", "parent");
    for (adoption, expected) in [
        (Adoption::Never, [Foreign, Foreign, Foreign]),
        (Adoption::Labelled("of"), [Foreign, Adoptable, Foreign]),
        (Adoption::Labelled("unset"), [Foreign, Foreign, Foreign]),
        (Adoption::Annotated("of"), [Foreign, Foreign, Foreign]),
        (Adoption::Orphan, [Adoptable, Adoptable, Foreign]),
        (Adoption::Any, [Adoptable, Adoptable, Adoptable]),
    ] {
        let child = child.clone().adopting(adoption);
        assert_eq!(
            candidates.each_ref().map(|it| child.relation(&parent("1"), it)),
            expected,
            "{adoption:?}"
        );
    }
    assert_eq!(child.step(&parent("1"), Some(&candidates[0])), Step::Namesake);
}

#[test]
fn adopting_displaces_a_controller_and_retaining_lets_go() {
    let mut bystander = owner::reference(&parent("3"));
    bystander.controller = None;
    let edited = json!({"metadata": {"ownerReferences": [owner::reference(&parent("2")), bystander]}});
    let child = declare::<ConfigMap>(json!({})).adopting(Adoption::Any);
    let adopted = kept::<ConfigMap>(&child, &edited, &child);
    assert_eq!(
        adopted["metadata"]["ownerReferences"],
        json!([bystander, owner::reference(&parent("1"))])
    );

    let released = kept::<ConfigMap>(&child, &adopted, &child.clone().retained());
    assert_eq!(released["metadata"]["ownerReferences"], json!([bystander]));
    assert!(
        child.retained().manifest(&parent("1"))["metadata"]
            .get("ownerReferences")
            .is_none()
    );
}
