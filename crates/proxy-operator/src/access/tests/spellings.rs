//! Values as people type them.

use super::*;
use crate::tests::fixtures::installation;

#[test]
fn a_host_means_the_same_in_capitals_and_with_a_final_dot() {
    let with = |domain: &str, fqdn: &str, layer: &str| {
        let subject = json!({"kind": "Backend", "name": "layered", "permission": "all"});
        let more = [
            backend("edge/named", json!({"fqdn": fqdn})),
            backend("edge/layered", json!({"layer": layer})),
            binding("edge/layered", "edge/staff", subject),
        ];
        let spec = json!({"domain": domain});
        let access = compile_for(&proxy(&spec), &[&example()[..], &more].concat(), Allow);
        let installation = installation(&spec);
        let workload = installation.workload(crate::Component::Proxy).unwrap();
        (access, installation.validate().is_ok(), workload.deployment)
    };
    let clean = with("example.com", "shop.example.org", "test");
    assert_eq!(problems(&clean.0), [""; 0]);
    for (domain, fqdn, layer) in [
        ("example.com", "Shop.Example.org", "test"),
        ("example.com", "shop.example.org.", "test"),
        ("example.com", " shop.example.org\n", "test"),
        ("example.com", "shop.example.org", "Test"),
        ("Example.COM.", "shop.example.org", "test"),
    ] {
        assert!(with(domain, fqdn, layer) == clean, "{domain} {fqdn} {layer}");
    }
    for fqdn in [".", " ", "shop.example.org.."] {
        let (access, ..) = with("example.com", fqdn, "test");
        assert_eq!(problems(&access), ["Backend edge/named InvalidSpec"], "{fqdn}");
    }
}

#[test]
fn the_proxys_own_host_takes_no_requests_for_a_backend() {
    let http = json!([{"path": "/", "agent": true}]);
    let socket = json!({"agent": true});
    for (mut spec, refusals, is_served) in [
        (json!({"http": http}), 1, false),
        (json!({"http": http, "socket": socket}), 1, true),
        (json!({"socket": socket}), 0, true),
    ] {
        spec["fqdn"] = "Example.com".into();
        let access = compile(&[backend("edge/apex", spec)], Grant);
        assert_eq!(problems(&access), ["Backend edge/apex Conflict"][..refusals]);
        assert_eq!(entry(&access.backends, "apex").is_object(), is_served);
    }
}

#[test]
fn a_headless_service_is_reached_on_its_pods_port() {
    let pods = json!({"app": "tickets"});
    for (selector, target, port, refusals) in [
        (&pods, json!(8080), 8080, 0),
        (&pods, Value::Null, 80, 0),
        (&pods, json!("web"), 80, 2),
        (&Value::Null, json!(8080), 80, 0),
    ] {
        let ports = json!([{"name": "http", "port": 80, "targetPort": target}]);
        let service = json!({"spec": {"clusterIP": "None", "selector": selector, "ports": ports}});
        let to = json!({"name": "tickets", "port": "80"});
        let spec = json!({"http": [{"path": "/", "serviceSelector": to}], "socket": {"serviceSelector": to}});
        let access = compile(&[object("Service", "a/tickets", service), backend("a/b", spec)], Allow);
        let entry = entry(&access.backends, "b");
        assert_eq!(
            json!([entry["http"][0]["upstream"], entry["socket"]["upstream"]]),
            json!(["http", "tcp"].map(|scheme| format!("{scheme}://tickets.a.svc:{port}")))
        );
        assert_eq!(problems(&access), ["Backend a/b PortNotFound"; 2][..refusals]);
    }
}
