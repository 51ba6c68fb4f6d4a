//! The hashes in labels, and what it means for two blueprints to be the same.

use serde_json::{Map, Value, json};

use super::spec::quantity;
use crate::api::Blueprint;

/// Maps of users' strings, where an empty value still counts.
const STRING_MAPS: [&str; 6] = [
    "labels",
    "annotations",
    "nodeSelector",
    "matchLabels",
    "options",
    "volumeAttributes",
];
const QUANTITY_MAPS: [&str; 3] = ["limits", "requests", "overhead"];
/// Fields for which false or 0 is the same as unset, so that a Go client leaves them out.
const ZERO_IS_UNSET: [&str; 13] = [
    "hostNetwork",
    "hostPID",
    "hostIPC",
    "stdin",
    "stdinOnce",
    "tty",
    "readOnly",
    "hostPort",
    "initialDelaySeconds",
    "timeoutSeconds",
    "periodSeconds",
    "successThreshold",
    "failureThreshold",
];

/// The hash of a name, as labels hold it: 32-bit FNV-1a in 8 hex digits. Names can collide, so a
/// match proves no ownership.
///
/// ```
/// assert_eq!(sandbox_pools::name_hash("my-sandbox"), "374de8f5");
/// ```
pub fn name_hash(name: &str) -> String {
    let hash = name.bytes().fold(0x811c_9dc5_u32, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    format!("{hash:08x}")
}

/// The value of the label [`TEMPLATE_HASH`](crate::api::keys::TEMPLATE_HASH).
pub fn blueprint_hash(blueprint: &Blueprint) -> String {
    hash("", json!(blueprint))
}

/// The value of the label [`POD_TEMPLATE_HASH`](crate::api::keys::POD_TEMPLATE_HASH).
pub fn pod_template_hash(blueprint: &Blueprint) -> String {
    hash("podTemplate", json!(blueprint.pod_template))
}

/// What a Sandbox made from `blueprint` would be, without its metadata and however it is spelt.
pub(crate) fn meaning(blueprint: &Blueprint) -> Value {
    let volumes = blueprint.volume_claim_templates.iter();
    let volumes: Vec<Value> = volumes
        .map(|volume| json!({"name": volume.metadata.name, "spec": volume.spec}))
        .collect();
    let mut meaning = json!({
        "pod": blueprint.pod_template.spec,
        "volumes": volumes,
        "service": blueprint.service,
        "retained": blueprint.retains_volumes(),
    });
    tidy("", &mut meaning, true);
    meaning
}

fn hash(field: &str, mut value: Value) -> String {
    tidy(field, &mut value, false);
    let text = encode(field, &value);
    name_hash(
        &text
            .replace('<', r"\u003c")
            .replace('>', r"\u003e")
            .replace('&', r"\u0026"),
    )
}

/// Drops what is unset from the value of `field`, and spells its quantities in one way.
fn tidy(field: &str, value: &mut Value, by_meaning: bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| tidy(field, item, by_meaning)),
        Value::Object(_) if STRING_MAPS.contains(&field) => {}
        Value::Object(fields) => fields.retain(|name, value| {
            if QUANTITY_MAPS.contains(&field) || name == "sizeLimit" || name == "divisor" {
                respell(value, by_meaning);
            }
            tidy(name, value, by_meaning);
            !is_unset(name, value, by_meaning)
        }),
        _ => {}
    }
}

fn respell(value: &mut Value, by_meaning: bool) {
    if let Some(quantity) = quantity(value) {
        *value = if by_meaning {
            quantity.nanos().to_string()
        } else {
            quantity.canonical()
        }
        .into();
    }
}

fn is_unset(name: &str, value: &Value, by_meaning: bool) -> bool {
    match value {
        Value::Null => true,
        // An empty storage class means none, where an absent one means the default.
        Value::String(text) => (text.is_empty() && name != "storageClassName") || (name == "divisor" && text == "0"),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => {
            fields.is_empty() && (by_meaning || STRING_MAPS.contains(&name) || QUANTITY_MAPS.contains(&name))
        }
        Value::Bool(_) | Value::Number(_) => ZERO_IS_UNSET.contains(&name) && (*value == false || *value == 0),
    }
}

struct Layout {
    /// The fields that come first.
    first: &'static [&'static str],
    /// The one among them that is always written.
    always: Option<&'static str>,
}

/// The layout of the value of `field`.
fn layout(field: &str, fields: &Map<String, Value>) -> Layout {
    let (first, always): (&[&str], _) = match field {
        "" => (&["podTemplate", "volumeClaimTemplates", "service"], None),
        "podTemplate" => (&["spec", "metadata"], Some("metadata")),
        "volumeClaimTemplates" => (&["metadata", "spec"], Some("metadata")),
        "metadata" => (&["name", "labels", "annotations"], None),
        "containers" | "initContainers" => (
            &[
                "name",
                "image",
                "command",
                "args",
                "workingDir",
                "ports",
                "envFrom",
                "env",
                "resources",
            ],
            Some("resources"),
        ),
        "ports" => (&["name", "hostPort", "containerPort", "protocol", "hostIP"], None),
        "resources" => (&["limits", "requests", "claims"], None),
        "spec" if fields.contains_key("containers") => (&["volumes", "initContainers", "containers"], None),
        "spec" => (
            &[
                "accessModes",
                "selector",
                "resources",
                "volumeName",
                "storageClassName",
                "volumeMode",
                "dataSource",
                "dataSourceRef",
            ],
            Some("resources"),
        ),
        _ => (&[], None),
    };
    Layout { first, always }
}

/// Compact JSON with fields in the order that the API declares them, and otherwise sorted.
fn encode(field: &str, value: &Value) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(|item| encode(field, item)).collect();
            format!("[{}]", items.join(","))
        }
        Value::Object(fields) => {
            let Layout { first, always } = layout(field, fields);
            let rank = |name: &str| first.iter().position(|known| *known == name).unwrap_or(first.len());
            let mut names: Vec<&str> = fields.keys().map(String::as_str).chain(always).collect();
            names.sort_by_key(|name| (rank(name), *name));
            names.dedup();
            let entry = |name: &str| {
                let value = fields
                    .get(name)
                    .map_or_else(|| "{}".into(), |value| encode(name, value));
                format!("{}:{value}", Value::from(name))
            };
            let entries: Vec<String> = names.into_iter().map(entry).collect();
            format!("{{{}}}", entries.join(","))
        }
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::parse;

    #[test]
    fn names_hash_as_clients_expect() {
        assert_eq!(
            ["", "test-pool", "test-pool-vppzb"].map(name_hash),
            ["811c9dc5", "59733166", "0bfb8a35"]
        );
        assert_eq!(name_hash("sandbox-claim-4b84404e"), name_hash("sandbox-claim-e52d1e52"));
    }

    #[test]
    fn blueprints_hash_as_go_encodes_them() {
        let hashes = |blueprint| [blueprint_hash, pod_template_hash].map(|hash| hash(&parse(Value::clone(blueprint))));
        let minimal = json!({"podTemplate": {"spec": {"containers": [{"image": "busybox", "name": "c"}]}}});
        assert_eq!(hashes(&minimal), ["0ecde2ca", "d1a20957"]);
        let container = json!({
            "args": ["a&&b"], "image": "busybox", "name": "c", "env": [], "tty": false,
            "ports": [{"containerPort": 8888, "protocol": "TCP"}], "resources": {"limits": {"cpu": "2000m"}},
        });
        let volume = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}});
        let full = json!({
            "podTemplate": {"metadata": {"labels": {"app": "x"}}, "spec": {"containers": [container]}},
            "service": true, "volumeClaimTemplates": [{"metadata": {"name": "d"}, "spec": volume}],
        });
        assert_eq!(hashes(&full), ["2b65c981", "fd6c773c"]);
    }

    #[test]
    fn meaning_ignores_spelling_and_nothing_else() {
        let of = |spec: Value| meaning(&parse(json!({"podTemplate": {"spec": spec}})));
        let limited = |memory: Value| of(json!({"containers": [{"resources": {"limits": {"memory": memory}}}]}));
        assert_eq!(limited(json!("1Ki")), limited(json!(1024)));
        assert_ne!(limited(json!("1Ki")), limited(json!("1k")));
        assert_eq!(
            of(json!({"hostNetwork": false, "volumes": [], "securityContext": {}})),
            of(json!({}))
        );
        assert_ne!(of(json!({"automountServiceAccountToken": false})), of(json!({})));
        assert_ne!(of(json!({"nodeSelector": {"gpu": ""}})), of(json!({})));
    }
}
