//! Between `v1alpha1` and `v1alpha2`. It works on JSON, so that fields it does not know carry over.

use kube_utils::text::excerpt;
use serde_json::{Map, Value, json};

use super::keys::{API_VERSION, OLD_API_VERSION};

type Fields = Map<String, Value>;

const SUBJECT: [&str; 3] = ["organization", "administratorUnit", "country"];

/// Why an object cannot be converted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot convert from {from:?} to {to:?}")]
pub struct ConversionError {
    from: String,
    to: String,
}

/// `object` at the `apiVersion` that is `wanted`. Towards `v1alpha1`, a Backend keeps only its first
/// route and its first webhook.
pub fn convert(mut object: Value, wanted: &str) -> Result<Value, ConversionError> {
    let is_upgrade = match (object["apiVersion"].as_str().unwrap_or_default(), wanted) {
        (from, _) if from == wanted => return Ok(object),
        (OLD_API_VERSION, API_VERSION) => true,
        (API_VERSION, OLD_API_VERSION) => false,
        (from, _) => {
            return Err(ConversionError {
                from: excerpt(from),
                to: excerpt(wanted),
            });
        }
    };
    object["apiVersion"] = wanted.into();
    let kind = object["kind"].clone();
    let name = object["metadata"]["name"].clone();
    if let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) {
        match (kind.as_str(), is_upgrade) {
            (Some("Proxy"), true) => upgrade_proxy(spec, name),
            (Some("Proxy"), false) => downgrade_proxy(spec),
            (Some("Backend"), true) => upgrade_backend(spec),
            (Some("Backend"), false) => downgrade_backend(spec),
            _ => {}
        }
    }
    // Without its record, a hook would stay on GitHub for ever.
    let old = "webhookConfigurations";
    let new = "webhookConfiguration";
    if let Some(status) = object.get_mut("status").and_then(Value::as_object_mut)
        && let Some(hooks) = status.remove(if is_upgrade { old } else { new })
    {
        status.insert(if is_upgrade { new } else { old }.to_owned(), hooks);
    }
    Ok(object)
}

/// `object` without its null, false and empty fields.
fn sparse(mut object: Value) -> Value {
    let is_empty = |value: &Value| {
        value.is_null() || *value == false || *value == "" || value.as_array().is_some_and(Vec::is_empty)
    };
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !is_empty(value));
    }
    object
}

fn upgrade_proxy(spec: &mut Fields, name: Value) {
    let mut local: Fields = SUBJECT.iter().filter_map(|field| spec.remove_entry(*field)).collect();
    local.insert("name".to_owned(), name);
    spec.retain(|field, _| !matches!(field.as_str(), "name" | "defragment" | "etcdVersion"));
    spec.insert(
        "certificateAuthority".to_owned(),
        json!({"local": sparse(local.into())}),
    );
}

fn downgrade_proxy(spec: &mut Fields) {
    let authority = take(spec, "certificateAuthority");
    spec.extend(
        SUBJECT
            .iter()
            .filter_map(|field| Some(((*field).to_owned(), authority["local"].get(field)?.clone()))),
    );
}

fn upgrade_backend(spec: &mut Fields) {
    let socket = take(spec, "socket");
    let upstream = take(spec, "upstream");
    let selector = take(spec, "serviceSelector");
    let agent = take(spec, "agent");
    let insecure = take(spec, "insecure");
    let timeout = take(spec, "socketTimeout");
    let webhook = take(spec, "webhook");
    let paths = take(spec, "webhookPath");
    let github = take(spec, "webhookConfiguration");
    let selector =
        Some(sparse(selector)).filter(|selector| selector.as_object().is_some_and(|fields| !fields.is_empty()));
    let scheme = upstream
        .as_str()
        .and_then(|upstream| upstream.split_once(':'))
        .map(|(scheme, _)| scheme);
    if socket == true || scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case("tcp")) {
        let socket = json!({
            "agent": agent, "timeout": timeout, "upstream": (agent != true).then_some(upstream),
            "serviceSelector": selector.filter(|selector| selector.get("port").is_some()),
        });
        spec.insert("socket".to_owned(), sparse(socket));
    } else {
        let route = json!({"path": "/", "upstream": upstream, "serviceSelector": selector, "insecure": insecure, "agent": agent});
        spec.insert("http".to_owned(), json!([sparse(route)]));
    }
    if webhook.as_str().is_some_and(|webhook| !webhook.is_empty()) {
        let mut permissions = items(take(spec, "permissions"));
        let is_taken = permissions.iter().any(|permission| permission["name"] == "webhook");
        let permission = json!({
            "name": if is_taken { "webhook-1" } else { "webhook" },
            "webhook": webhook,
            "locations": items(paths).into_iter().map(|path| json!({"any": path})).collect::<Value>(),
            "webhookConfiguration": github.is_object().then(|| json!({"github": github})),
        });
        permissions.push(sparse(permission));
        spec.insert("permissions".to_owned(), permissions.into());
    }
}

fn downgrade_backend(spec: &mut Fields) {
    let routes = take(spec, "http");
    let socket = take(spec, "socket");
    let is_socket = routes[0].is_null() && socket.is_object();
    let target = if is_socket { &socket } else { &routes[0] };
    let mut permissions = items(take(spec, "permissions"));
    let is_webhook = |permission: &Value| {
        permission["webhook"]
            .as_str()
            .is_some_and(|webhook| !webhook.is_empty())
    };
    let webhook = permissions
        .iter()
        .position(is_webhook)
        .map(|index| permissions.remove(index))
        .unwrap_or_default();
    // What is left of another would open its paths to roles instead.
    permissions.retain(|permission| !is_webhook(permission));
    let locations = webhook["locations"].as_array().into_iter().flatten();
    let paths: Value = locations
        .filter_map(|location| location.get("any").or(location.get("post")).cloned())
        .collect();
    let flat = json!({
        "socket": is_socket, "socketTimeout": target["timeout"], "upstream": target["upstream"],
        "serviceSelector": target["serviceSelector"], "insecure": target["insecure"], "agent": target["agent"],
        "permissions": permissions, "webhook": webhook["webhook"], "webhookPath": paths,
        "webhookConfiguration": webhook["webhookConfiguration"]["github"],
    });
    if let Value::Object(flat) = sparse(flat) {
        spec.extend(flat);
    }
}

fn take(fields: &mut Fields, name: &str) -> Value {
    fields.remove(name).unwrap_or_default()
}

fn items(list: Value) -> Vec<Value> {
    if let Value::Array(items) = list {
        items
    } else {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(version: &str, kind: &str, spec: &Value) -> Value {
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": "gate", "labels": {"a": "b"}}, "spec": spec})
    }

    fn upgraded(kind: &str, spec: &Value) -> Value {
        let new = convert(object(OLD_API_VERSION, kind, spec), API_VERSION).unwrap();
        assert_eq!(new, object(API_VERSION, kind, &new["spec"]));
        new["spec"].clone()
    }

    #[test]
    fn a_proxys_subject_moves_to_its_authority() {
        let old = json!({"domain": "d", "organization": "acme", "name": "x", "etcdVersion": "v3", "defragment": {}});
        let new = json!({"domain": "d", "certificateAuthority": {"local": {"name": "gate", "organization": "acme"}}});
        assert_eq!(upgraded("Proxy", &old), new);
        let back = convert(object(API_VERSION, "Proxy", &new), OLD_API_VERSION).unwrap();
        assert_eq!(back["spec"], json!({"domain": "d", "organization": "acme"}));
    }

    #[test]
    fn a_backend_becomes_a_socket_or_one_route() {
        for (old, new) in [
            (
                json!({"layer": "a", "upstream": "http://a", "insecure": true, "serviceSelector": {}}),
                json!({"layer": "a", "http": [{"path": "/", "upstream": "http://a", "insecure": true}]}),
            ),
            (
                json!({"upstream": "tcp://a:22", "socketTimeout": "1m", "serviceSelector": {"name": "a"}}),
                json!({"socket": {"upstream": "tcp://a:22", "timeout": "1m"}}),
            ),
            (
                json!({"socket": true, "agent": true, "upstream": "tcp://a:22", "serviceSelector": {"port": "ssh"}}),
                json!({"socket": {"agent": true, "serviceSelector": {"port": "ssh"}}}),
            ),
        ] {
            assert_eq!(upgraded("Backend", &old), new);
        }
    }

    #[test]
    fn a_webhook_becomes_a_permission_and_back() {
        let spec = json!({
            "agent": true, "permissions": [{"name": "webhook"}], "webhook": "github", "webhookPath": ["/a", "/b"],
            "webhookConfiguration": {"path": "/a"},
        });
        let mut old = object(OLD_API_VERSION, "Backend", &spec);
        old["status"] = json!({"webhookConfigurations": [{"id": 7}]});
        let new = convert(old.clone(), API_VERSION).unwrap();
        let added = json!({
            "name": "webhook-1", "webhook": "github", "locations": [{"any": "/a"}, {"any": "/b"}],
            "webhookConfiguration": {"github": {"path": "/a"}},
        });
        assert_eq!(new["spec"]["permissions"], json!([{"name": "webhook"}, added]));
        assert_eq!(new["status"], json!({"webhookConfiguration": [{"id": 7}]}));
        assert_eq!(convert(new, OLD_API_VERSION), Ok(old));
    }

    #[test]
    fn only_the_first_route_survives_a_downgrade() {
        let spec = json!({"http": [{"path": "/a", "upstream": "http://a"}, {"path": "/b", "upstream": "http://b"}]});
        let old = convert(object(API_VERSION, "Backend", &spec), OLD_API_VERSION).unwrap();
        assert_eq!(old["spec"], json!({"upstream": "http://a"}));
    }

    #[test]
    fn other_kinds_keep_their_shape_and_other_versions_are_refused() {
        let spec = json!({"title": "t", "upstream": 1});
        assert_eq!(upgraded("Role", &spec), spec);
        let current = object(API_VERSION, "Backend", &spec);
        assert_eq!(convert(current.clone(), API_VERSION), Ok(current.clone()));
        assert!(convert(current, "proxy.f110.dev/v9").is_err() && convert(json!([1]), API_VERSION).is_err());
    }
}
