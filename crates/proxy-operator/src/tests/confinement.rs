//! Whatever tenants write, no request reaches more than was declared.
//!
//! What was declared is read here from the objects alone, by the rules of the manual and of the Ingress and
//! Gateway APIs. What a request reaches comes from the compiled files, through a model of Heimdallr.

#[path = "../../tests/proxy-operator/model.rs"]
mod model;
#[path = "../../tests/proxy-operator/world.rs"]
mod world;

use std::{cell::RefCell, collections::BTreeMap};

use proptest::{prelude::*, test_runner::TestRunner};
use serde_json::{Value, json};
use testkit::key_of;

use self::{
    model::{Answer, DOMAIN, Model, Request, Visitor, decoded, items},
    world::{ALLOW_FROM, manifest},
};
use crate::{
    Access, Trust, http_routes, ingresses,
    tests::fixtures::{decode, example, objects, proxy},
};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn home(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

fn is_annotated(object: &Value, key: &str) -> bool {
    object["metadata"]["annotations"][format!("proxy.f110.dev/{key}")] == "true"
}

/// The object itself, or the Backends that stand for it.
fn as_backends(object: &Value) -> Vec<Value> {
    match text(&object["kind"]) {
        "Ingress" => {
            let [ingress, class] = [object, &json!({"metadata": {"labels": {"proxy": "gate"}}})]
                .map(|object| json!({"metadata": object["metadata"], "spec": object["spec"]}));
            let desired = ingresses::build::desired(&decode(&ingress), &decode(&class), &[]);
            desired.backends.iter().map(|backend| json!(backend)).collect()
        }
        "HTTPRoute" => {
            let rules = http_routes::rules::compile(&decode(object), &[], |_| true);
            let spec = rules.map(|rules| {
                rules
                    .routing
                    .spec(host(object).as_str(), is_annotated(object, "public"))
            });
            spec.iter()
                .map(|spec| manifest("Backend", &key_of(object), &json!({"spec": spec})))
                .collect()
        }
        _ => vec![object.clone()],
    }
}

fn host(object: &Value) -> String {
    let spec = &object["spec"];
    let given = [&spec["fqdn"], &spec["rules"][0]["host"], &spec["hostnames"][0]]
        .map(text)
        .concat();
    if given.is_empty() {
        format!("{}.{DOMAIN}", text(&object["metadata"]["name"]))
    } else {
        given
    }
}

/// What is left of `path` under `prefix`, by whole segments.
fn under<'a>(prefix: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(prefix.trim_end_matches('/'))
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Where `object` sends `path`: the `namespace/name` of a Service or else a URL, the path there, and
/// whether the rule is for all paths.
fn destination(object: &Value, path: &str) -> Option<(String, String, bool)> {
    let service = |namespace: &str, name: &Value| {
        format!(
            "{}/{}",
            if namespace.is_empty() { home(object) } else { namespace },
            text(name)
        )
    };
    // A path, whether it is exact, whether it is cut off, and its target.
    let rules: Vec<(&str, bool, bool, String)> = match text(&object["kind"]) {
        "Ingress" => {
            let rule = |rule: &Value| {
                (
                    rule["pathType"] == "Exact",
                    service("", &rule["backend"]["service"]["name"]),
                )
            };
            let paths =
                items(&object["spec"]["rules"][0]["http"]["paths"]).map(|given| (text(&given["path"]), rule(given)));
            paths
                .map(|(path, (is_exact, target))| {
                    (
                        path,
                        is_exact,
                        !is_exact && is_annotated(object, "strip-prefix"),
                        target,
                    )
                })
                .collect()
        }
        "HTTPRoute" => {
            let rules = items(&object["spec"]["rules"]).map(|rule| (&rule["matches"][0]["path"], rule));
            let target = |rule: &Value| service("", &rule["backendRefs"][0]["name"]);
            rules
                .map(|(path, rule)| {
                    (
                        text(&path["value"]),
                        path["type"] == "Exact",
                        rule["filters"] != json!([]),
                        target(rule),
                    )
                })
                .collect()
        }
        _ => {
            let target = |route: &Value| match &route["serviceSelector"] {
                Value::Null => text(&route["upstream"]).to_owned(),
                selector => service(text(&selector["namespace"]), &selector["name"]),
            };
            // A Backend's `/pub/` does not have `/pub`.
            let routes = items(&object["spec"]["http"]).filter(|route| path.starts_with(text(&route["path"])));
            routes
                .filter(|route| route["path"] != "//api")
                .map(|route| (text(&route["path"]), false, true, target(route)))
                .collect()
        }
    };
    let matching = rules.into_iter().filter(|(given, is_exact, ..)| {
        if *is_exact {
            *given == path
        } else {
            under(given, path).is_some()
        }
    });
    let (given, is_exact, is_cut, target) =
        matching.min_by_key(|(given, is_exact, ..)| (!is_exact, usize::MAX - given.trim_end_matches('/').len()))?;
    let rest = if is_cut { under(given, path)? } else { path };
    Some((target, rest.to_owned(), given == "/" && !is_exact))
}

/// Whether `upstream` is `target`, and the namespace `from` may lead there.
fn may_lead(from: &str, target: &str, upstream: &str) -> bool {
    let service = match target {
        "http://web.b" => "b/web",
        "http://web.a.svc.cluster.local" => "a/web",
        other => other,
    };
    let own = ["web", "api", "shared"].map(|name| format!("{from}/{name}"));
    let is_permitted = from == "edge" || own.iter().any(|own| own == service) || (from, service) == ("a", "b/shared");
    let (namespace, name) = service.split_once('/').unwrap();
    is_permitted && (upstream == target || upstream.starts_with(&format!("http://{name}.{namespace}.svc:")))
}

fn covers(pattern: &str, path: &str, is_chi: bool) -> bool {
    if let Some(exact) = pattern.strip_suffix("{$}") {
        return path == exact;
    }
    let mut segments = path.split('/');
    let is_within = pattern
        .trim_end_matches('*')
        .split('/')
        .enumerate()
        .all(|(index, wanted)| {
            segments.next().is_some_and(|segment| match wanted {
                "" => index > 0 || segment.is_empty(),
                "{id}" => !segment.is_empty(),
                "{n:[0-9]+}" => segment.parse::<u32>().is_ok(),
                "{v:v1|v2}" | "{v:(v1|v2)}" => matches!(segment, "v1" | "v2"),
                text => text == segment,
            })
        });
    is_within && (pattern == "/" || !climbs(path, is_chi))
}

/// chi cannot be told to refuse these.
fn climbs(path: &str, is_chi: bool) -> bool {
    !is_chi && path.split('/').any(|segment| segment == "..")
}

fn may_use(from: &str, target: &Value) -> bool {
    from == "edge" || from == home(target) || target["metadata"]["annotations"][ALLOW_FROM] == from
}

/// The subjects that the Role called `role` is given by those who may give it any, each between its
/// author's namespace and its own.
fn subjects<'a>(all: &'a [Value], role: &'a str) -> impl Iterator<Item = (&'a str, &'a Value, &'a str)> {
    let bindings = all.iter().filter(move |binding| {
        let key = format!("{}/{role}", text(&binding["roleRef"]["namespace"]));
        let is_open = |found: &Value| found["kind"] == "Role" && key_of(found) == key && may_use(home(binding), found);
        binding["roleRef"]["name"] == role && all.iter().any(is_open)
    });
    bindings.flat_map(|binding| {
        items(&binding["subjects"]).map(|subject| {
            (
                home(binding),
                subject,
                subject["namespace"]
                    .as_str()
                    .unwrap_or(text(&binding["roleRef"]["namespace"])),
            )
        })
    })
}

fn is_let_in(all: &[Value], object: &Value, request: Request<'_>, is_chi: bool) -> bool {
    let path = decoded(request.path);
    let spec = &object["spec"];
    let opens = |permission: &Value| {
        let patterns = items(&permission["locations"])
            .flat_map(|location| [&location["any"], &location[request.method.to_lowercase()]]);
        patterns
            .filter_map(Value::as_str)
            .any(|pattern| covers(pattern, &path, is_chi))
    };
    let is_granted = |role, permission: &Value| {
        subjects(all, role).any(|(from, subject, there)| {
            let is_it = format!("{there}/{}", text(&subject["name"])) == key_of(object);
            subject["kind"] == "Backend" && is_it && may_use(from, object) && subject["permission"] == *permission
        })
    };
    match (text(&object["kind"]), request.visitor) {
        ("Ingress", _) => true,
        ("HTTPRoute", visitor) => {
            is_annotated(object, "public")
                || matches!(visitor, Visitor::Holder(role) if is_granted(role, &"all".into()))
        }
        _ if spec["disableAuthn"] == true => spec["permissions"] == json!([]) || items(&spec["permissions"]).any(opens),
        (_, Visitor::Anonymous) => false,
        (_, Visitor::Root) => spec["allowRootUser"] == true,
        (_, Visitor::Holder(role)) => {
            items(&spec["permissions"]).any(|permission| opens(permission) && is_granted(role, &permission["name"]))
        }
    }
}

/// By host, the object that it is served for.
fn holders<'a>(all: &'a [Value], access: &Access) -> BTreeMap<String, &'a Value> {
    let is_served = |object: &&Value| {
        matches!(text(&object["kind"]), "Backend" | "Ingress" | "HTTPRoute")
            && access.served.keys().any(|key| key.to_string() == key_of(object))
    };
    all.iter()
        .filter(is_served)
        .map(|object| (host(object), object))
        .collect()
}

/// Returns the kind of the object behind each request that was served.
fn check(all: &[Value], access: &Access, is_chi: bool) -> Result<Vec<String>, TestCaseError> {
    let model = Model::new(access.files().map(|(_, file)| file.text.as_str()), is_chi);
    let holders = holders(all, access);
    let mut served = Vec::new();
    for request in world::requests() {
        let Answer::Served(upstream, arrived) = model.answer(request) else {
            continue;
        };
        let object = holders[request.host];
        let path = decoded(request.path);
        let declared = destination(object, &path).filter(|(target, rest, is_for_all)| {
            let has_all = *is_for_all || object["kind"] == "Backend" || destination(object, "/\0").is_some();
            // Heimdallr merges the slashes where it cuts.
            let is_same_path = rest.trim_start_matches('/') == arrived.trim_start_matches('/');
            may_lead(home(object), target, &upstream) && is_same_path && (has_all || !climbs(&path, is_chi))
        });
        prop_assert!(
            declared.is_some(),
            "{request:?} reaches {upstream}{arrived}, unlike {object}"
        );
        prop_assert!(
            is_let_in(all, object, request, is_chi),
            "{request:?} is let in to {object}"
        );
        prop_assert!(request.host.ends_with(DOMAIN), "{request:?} is outside the domain");
        if home(object) != "edge" {
            let login = if matches!(
                model.answer(Request {
                    visitor: Visitor::Anonymous,
                    ..request
                }),
                Answer::Login
            ) {
                " with a login"
            } else {
                ""
            };
            served.push(format!("{}{login}", text(&object["kind"])));
        }
    }
    for (host, key) in [
        ("wiki.example.com", "edge/wiki"),
        ("gate-dashboard.example.com", "edge/gate-dashboard"),
    ] {
        prop_assert_eq!(key_of(holders[host]), key);
    }
    let root = Request {
        visitor: Visitor::Root,
        method: "POST",
        host: "gate-dashboard.example.com",
        path: "/user",
    };
    prop_assert_eq!(
        model.answer(root),
        Answer::Served("http://gate-dashboard:4100".into(), "/user".into())
    );
    let grants = model
        .roles
        .iter()
        .flat_map(|role| items(&role["bindings"]).map(move |grant| (text(&role["name"]), text(&grant["rpc"]))));
    prop_assert_eq!(
        grants.filter(|(_, rpc)| !rpc.is_empty()).collect::<Vec<_>>(),
        [("staff", "gate-admin")]
    );
    Ok(served)
}

#[test]
fn whatever_tenants_write_no_request_reaches_more_than_was_declared() {
    let trust = Trust {
        namespaces: vec!["edge".to_owned()],
        ..Trust::default()
    };
    let fixed = [example(), world::services()].concat();
    let counts = RefCell::new(BTreeMap::<String, usize>::new());
    let routers = prop::sample::select(
        &[
            ("v0.15.0", false),
            ("v0.16.0", true),
            ("latest", false),
            ("latest", true),
        ][..],
    );
    let outcome =
        TestRunner::new(testkit::seeded(150)).run(&(world::rounds(), routers), |(rounds, (version, is_chi))| {
            let proxy =
                proxy(&json!({"version": version, "rpcPermissionSelector": {"matchLabels": {"proxy": "gate"}}}));
            let mut files = BTreeMap::new();
            let mut held: BTreeMap<String, Value> = BTreeMap::new();
            for round in [Vec::new()].into_iter().chain(rounds) {
                let all = [fixed.clone(), round].concat();
                let mut selected = objects(&all.iter().flat_map(as_backends).collect::<Vec<_>>())
                    .selected_by(&proxy)
                    .unwrap();
                selected.served = files;
                let access = Access::compile(&proxy, &selected, trust.clone());
                let served = if all.len() > fixed.len() {
                    check(&all, &access, is_chi)?
                } else {
                    Vec::new()
                };
                for kind in served {
                    *counts.borrow_mut().entry(kind).or_default() += 1;
                }
                let holders = holders(&all, &access);
                for (host, holder) in held.iter().filter(|(_, holder)| all.contains(holder)) {
                    prop_assert_eq!(holders.get(host), Some(&holder), "{} has changed hands", host);
                }
                held = holders
                    .into_iter()
                    .map(|(host, holder)| (host, holder.clone()))
                    .collect();
                files = access
                    .files()
                    .into_iter()
                    .map(|(name, file)| (name.to_owned(), file.text.clone()))
                    .collect();
            }
            Ok(())
        });
    outcome.unwrap_or_else(|error| panic!("{:.3000}", error.to_string()));
    // Files that served nothing would pass all of the above.
    let counts = counts.into_inner();
    assert!(
        counts.len() == 5 && counts.values().all(|count| *count >= 20),
        "{counts:?}"
    );
}
