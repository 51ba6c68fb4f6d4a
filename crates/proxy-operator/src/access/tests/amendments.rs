//! An amended file against a fresh compilation.

use std::sync::Arc;

use kube_utils::meta::namespace;

use super::*;
use crate::{access::amend::Edit, tests::fixtures::decode};

/// With rivals for a name, and one in the Proxy's own namespace.
const KEYS: [&str; 6] = ["shop/a", "shop/b", "media/c", "zoo/a", "edge/d", "shop/e"];

/// The fields that an edit sets.
fn change() -> impl Strategy<Value = Value> {
    let route = |field: &str, value: Value| json!({"http": [{"path": "/", field: value}]});
    let permission = |name: &str, count: usize| {
        let locations: Vec<Value> = (0..count).map(|it| json!({"get": format!("/{it}")})).collect();
        json!({"permissions": [{"name": name, "locations": locations}]})
    };
    let usual = vec![
        json!({"maxSessionDuration": "1h"}),
        json!({"maxSessionDuration": null, "allowRootUser": true}),
        json!({"allowRootUser": null, "fqdn": null, "layer": null, "socket": null, "disableAuthn": null}),
        route("serviceSelector", json!({"name": "web", "port": "http"})),
        route("upstream", json!("http://web.media")),
        route("upstream", json!("http://wiki")),
        permission("all", 1),
        permission("all", 30),
        permission("all", 70),
    ];
    let odd = vec![
        json!({"maxSessionDuration": "soon"}),
        json!({"fqdn": "b.example.com"}),
        json!({"fqdn": "example.com", "socket": {"agent": true}}),
        json!({"fqdn": "outside.example.org"}),
        json!({"layer": "tools"}),
        json!({"disableAuthn": true}),
        json!({"http": null, "permissions": null}),
        route("serviceSelector", json!({"name": "missing"})),
        permission("other", 1),
        permission("all", 200),
    ];
    prop_oneof![4 => prop::sample::select(usual), 1 => prop::sample::select(odd)]
}

fn surroundings() -> Vec<Value> {
    let open = json!({"annotations": {ALLOW_FROM_ANNOTATION: "*"}});
    let spec = json!({"selector": {"a": "b"}, "ports": [{"name": "http", "port": 80}]});
    let service = |key| object("Service", key, json!({"metadata": open, "spec": spec}));
    let subject = json!({"kind": "Backend", "namespace": "shop", "name": "a", "permission": "all"});
    let more = [
        service("shop/web"),
        service("media/web"),
        binding("edge/a", "edge/staff", subject),
    ];
    example().into_iter().chain(more).collect()
}

/// Compiles until the files stay as they are.
fn settle(proxy: &Proxy, objects: &mut Objects) -> Access {
    loop {
        let access = Access::compile(proxy, objects, trusting_edge(Grant));
        let files = access
            .files()
            .map(|(name, file)| (name.to_owned(), file.text.clone()))
            .into();
        if std::mem::replace(&mut objects.served, files) == objects.served {
            return access;
        }
    }
}

/// Returns how many of the edits needed no compilation.
fn check(memory: &str, edits: &[(usize, Value)]) -> usize {
    let proxy = proxy(&json!({"proxyResources": {"limits": {"memory": memory}}}));
    let spec = json!({"http": [{"path": "/", "agent": true}], "permissions": [{"name": "all"}]});
    let mut all = objects(&[KEYS.map(|key| backend(key, spec.clone())).to_vec(), surroundings()].concat());
    let mut expected = settle(&proxy, &mut all);
    let mut amendments = 0;
    for (index, change) in edits {
        let before = Arc::clone(&all.backends[*index]);
        let mut after = json!(before);
        json_patch::merge(&mut after["spec"], change);
        all.backends[*index] = decode(&after);
        let edit = Edit {
            before,
            after: Arc::clone(&all.backends[*index]),
        };
        let services_in = |there: &str| {
            all.services
                .iter()
                .filter(|it| namespace(&***it) == there)
                .cloned()
                .collect()
        };
        let file = &expected.backends.text;
        let amended =
            (expected.basis.as_mut()).and_then(|it| it.amend(&proxy, &trusting_edge(Grant), file, &edit, services_in));
        let fresh = Access::compile(&proxy, &all, trusting_edge(Grant));
        let settled = settle(&proxy, &mut all);
        if let Some(file) = amended {
            amendments += 1;
            expected.backends.text = file;
            assert_eq!(expected, fresh);
            assert_eq!(expected, settled);
        }
        expected = settled;
    }
    amendments
}

#[test]
fn an_edit_needs_a_compilation_only_if_it_can_matter_to_others() {
    let amendments = |change: Value| check("256Mi", &[(0, change)]);
    assert_eq!(amendments(json!({"maxSessionDuration": "1h"})), 1);
    assert_eq!(
        amendments(json!({"http": [{"path": "/", "upstream": "http://web.media"}]})),
        1
    );
    assert_eq!(amendments(json!({"fqdn": "b.example.com"})), 0);
    assert_eq!(amendments(json!({"permissions": [{"name": "other"}]})), 0);
}

proptest! {
    #![proptest_config(testkit::seeded(64))]

    #[test]
    fn an_amendment_is_what_a_compilation_gives(
        memory in prop::sample::select(vec!["8Mi", "256Mi"]),
        edits in prop::collection::vec((0..KEYS.len(), change()), 1..25),
    ) {
        check(memory, &edits);
    }
}
