//! What the rest of Azure/unbounded needs of its controller, under upstream's role and under the chart's.

use std::net::Ipv4Addr;

use jiff::Timestamp;
use kube_utils::pki::{Identity, Subject};
use serde_json::{Value, json};
use testkit::{Account, Cluster, ControlPlane, Fault, Replica, Scratch, eventually, free_port, secret_entry, until};

use crate::{
    support::{ADDRESS_VARIABLE, BINARY, CALM, IS_OLD_SERVER, NO_PROXY, Net, command, site, stop},
    unbounded::{
        self, API_SERVICE, CA_MAP, HOST, MUTATING, SECRET, SERVICE, VALIDATING, bundle, certificates, manifests,
        run_pod, served,
    },
    webhook::assert_each_kind_is_checked,
};

const GROUP: &str = "/apis/status.net.unbounded-cloud.io";

/// Runs each test once under either role.
macro_rules! under_both_roles {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn under_upstreams_role() {
                super::$name(super::Role::Upstream).await;
            }

            #[tokio::test]
            async fn under_the_charts_role() {
                super::$name(super::Role::Chart).await;
            }
        }
    )+};
}

under_both_roles!(
    the_api_server_reaches_the_aggregated_api_and_both_webhooks,
    upstreams_certificate_is_taken_over_and_renewed_for_all_replicas,
    the_endpoints_follow_the_leader_and_are_repaired,
);

enum Role {
    Upstream,
    Chart,
}

impl Role {
    async fn on(self, cluster: Cluster) -> Net {
        let mut net = Net::on(cluster).await;
        if matches!(self, Self::Upstream) {
            net.account = unbounded::account(&net).await;
        }
        net
    }
}

/// An old server remembers the address of an earlier test's Service.
async fn with_a_free_address() -> Cluster {
    if *IS_OLD_SERVER {
        Cluster::private().await
    } else {
        Cluster::start().await
    }
}

async fn replica(account: &Account, pod: &str, port: u16) -> Replica {
    Replica::start(account, |link| {
        let mut command = command(link);
        command.env("POD_NAME", pod).env(ADDRESS_VARIABLE, "10.96.0.1");
        command.args([NO_PROXY, &format!("--health-port={port}")]);
        command
    })
    .await
}

fn issue(authority: &Identity, name: &str) -> Identity {
    authority.issue(&[name.to_owned()], &[], Timestamp::now()).unwrap()
}

async fn the_api_server_reaches_the_aggregated_api_and_both_webhooks(role: Role) {
    let [authority, stranger] = [(); 2].map(|()| Identity::authority(&Subject::named("ca"), Timestamp::now()).unwrap());
    let proxy = issue(&authority, "front-proxy");
    let files = Scratch::new();
    let file = |flag: &str, text: String| format!("--{flag}={}", files.write(flag, text).display());
    let flags = [
        file("requestheader-client-ca-file", authority.certificate().pem()),
        file("proxy-client-cert-file", proxy.certificate().pem()),
        file("proxy-client-key-file", proxy.key_pem()),
        "--requestheader-allowed-names=front-proxy".to_owned(),
        "--requestheader-username-headers=X-Remote-User".to_owned(),
    ];
    let flags = [ControlPlane::STANDALONE, &flags.each_ref().map(String::as_str)].concat();
    let plane = ControlPlane::start_on(Ipv4Addr::LOCALHOST.into(), &flags).await;
    let net = role.on(Cluster::on(plane).await).await;
    let port = free_port();
    run_pod(&net, "first", &["10.1.0.7"]).await;
    net.apply(&unbounded::service_on_loopback("unbounded-net-controller"))
        .await;
    for mut registration in manifests(&[VALIDATING.0, MUTATING.0, API_SERVICE.0], port) {
        // So that a call which fails cannot pass for a consent.
        if let Some(policy) = registration.pointer_mut("/webhooks/0/failurePolicy") {
            *policy = "Fail".into();
        }
        net.apply(&registration).await;
    }
    let replica = replica(&net.account, "first", port).await;

    net.wait_for(API_SERVICE.0, API_SERVICE.1, |it| {
        it["status"]["conditions"][0]["status"] == "True"
    })
    .await;
    let secret = net.wait_for("Secret", SECRET, |_| true).await;
    let authorities = secret_entry(&secret, "ca.crt").unwrap();
    net.wait_for("ConfigMap", CA_MAP, |it| it["data"]["ca.crt"] == authorities)
        .await;
    let through_the_server = async |method: &str, path: &str| {
        let request = http::Request::builder().method(method).uri(format!("{GROUP}{path}"));
        net.client().request::<Value>(request.body(Vec::new()).unwrap()).await
    };
    let listed = eventually("discovery", async || through_the_server("GET", "/v1alpha1").await.ok()).await;
    assert_eq!(listed["groupVersion"], "status.net.unbounded-cloud.io/v1alpha1");
    for (method, path) in [("POST", "status/push"), ("POST", "token/node"), ("GET", "status/json")] {
        let refusal = through_the_server(method, &format!("/v1alpha1/{path}")).await;
        let kube::Error::Api(status) = refusal.unwrap_err() else {
            panic!("no status for {path}");
        };
        assert!(status.code == 410 && status.message.contains("site-cidr"), "{status:?}");
    }

    let directly = async |path: &str, identity: Option<&Identity>| {
        let mut client = unbounded::client(HOST, &authorities);
        if let Some(identity) = identity {
            let pem = identity.certificate().pem() + &identity.key_pem();
            client = client.identity(reqwest::Identity::from_pem(pem.as_bytes()).unwrap());
        }
        let request = client.build().unwrap().get(format!("https://{HOST}:{port}{path}"));
        request.send().await.unwrap().status()
    };
    for path in [GROUP.to_owned(), format!("{GROUP}/v1alpha1")] {
        assert_eq!(directly(&path, Some(&proxy)).await, 200);
        assert_eq!(directly(&path, None).await, 403);
        assert_eq!(directly(&path, Some(&issue(&authority, "other"))).await, 403);
        assert_eq!(directly(&path, Some(&issue(&stranger, "front-proxy"))).await, 403);
    }
    for path in [
        "/",
        "/status",
        "/status/json",
        "/status/push",
        "/status/nodews",
        "/token/node",
    ] {
        assert_eq!(directly(path, None).await, 410, "{path}");
    }
    // The API server asks for these, and takes only this code to mean that there are none.
    for path in ["/apis", "/openapi/v2", "/openapi/v3"] {
        assert_eq!(directly(path, Some(&proxy)).await, 404, "{path}");
    }

    assert_each_kind_is_checked(&net).await;
    assert_eq!(net.serve("worker", "10.1.0.1").await, "100.64.0.0/24");
    let mut forbidden = replica.link.forbidden();
    let optional = [
        "list servicecidrs",
        "get services default/kubernetes",
        "get leases kube-system/sextet-site-cidr-all",
    ];
    forbidden.retain(|it| !optional.contains(&it.as_str()));
    assert_eq!(forbidden, [""; 0]);
}

async fn upstreams_certificate_is_taken_over_and_renewed_for_all_replicas(role: Role) {
    let net = role.on(with_a_free_address().await).await;
    let theirs = net.apply(&unbounded::secret(3000, 200)).await;
    let authorities = secret_entry(&theirs, "ca.crt").unwrap();
    let metadata = json!({"namespace": "system", "name": "unbounded-net-serving-ca"});
    net.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"ca.crt": authorities}}))
        .await;
    net.apply(&unbounded::service()).await;
    for mut registration in manifests(&[VALIDATING.0, MUTATING.0], 9999) {
        registration["webhooks"][0]["clientConfig"]["caBundle"] = theirs["data"]["ca.crt"].clone();
        // No call may go to the Service's address, which nothing here answers for.
        registration["webhooks"][0]["rules"] = json!([]);
        net.apply(&registration).await;
    }
    run_pod(&net, "first", &["10.1.0.7"]).await;
    let ports = [free_port(), free_port()];
    let leader = replica(&net.account, "first", ports[0]).await;
    net.wait_for("EndpointSlice", SERVICE, |_| true).await;
    let standby = replica(&net.account, "second", ports[1]).await;
    let both_serve = async |secret: &Value, authorities: &str| {
        for port in ports {
            until("the stored certificate to be served", async || {
                served(HOST, port, authorities).await.as_ref() == certificates(secret, "tls.crt").first()
            })
            .await;
        }
    };
    both_serve(&theirs, &authorities).await;
    assert!(leader.link.settle_writes(CALM).await);
    let mut writes = leader.link.writes();
    writes.retain(|write| !write.starts_with("create endpoint"));
    assert_eq!(writes, [""; 0]);

    let ageing = net.apply(&unbounded::secret(3000, 20)).await;
    let renewed = net
        .wait_for("Secret", SECRET, |it| {
            it["data"]["tls.crt"] != ageing["data"]["tls.crt"]
        })
        .await;
    for entry in ["ca.crt", "ca.key", "hmac.key"] {
        assert_eq!(renewed["data"][entry], ageing["data"][entry], "{entry}");
    }
    let authorities = secret_entry(&renewed, "ca.crt").unwrap();
    both_serve(&renewed, &authorities).await;
    for (kind, name) in [VALIDATING, MUTATING] {
        net.wait_for(kind, name, |it| *bundle(it) == renewed["data"]["ca.crt"])
            .await;
    }
    net.wait_for("ConfigMap", CA_MAP, |it| it["data"]["ca.crt"] == authorities)
        .await;
    assert_eq!(standby.link.writes(), [""; 0]);
    let key = secret_entry(&renewed, "tls.key").unwrap();
    assert!(!leader.program.stderr().contains(key.lines().nth(1).unwrap()));
}

async fn the_endpoints_follow_the_leader_and_are_repaired(role: Role) {
    let net = role.on(with_a_free_address().await).await;
    net.apply(&unbounded::service()).await;
    let first_uid = run_pod(&net, "first", &["10.1.0.7"]).await;
    let second_uid = run_pod(&net, "second", &["fd00::8", "10.1.0.8"]).await;
    // A slice cannot change its family.
    net.apply(&json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv6", "endpoints": [],
        "metadata": {"namespace": "system", "name": "unbounded-net-controller"},
    }))
    .await;
    let point_at = async |name: &str, uid: &Value, address: &str, port: u16| {
        let target = json!({"kind": "Pod", "namespace": "system", "name": name, "uid": uid});
        let ports = json!([{"name": "https", "port": port, "protocol": "TCP"}]);
        let endpoint = json!({"addresses": [address], "conditions": {"ready": true}, "targetRef": target});
        let slice = net
            .wait_for("EndpointSlice", SERVICE, |it| it["endpoints"] == json!([endpoint]))
            .await;
        assert_eq!(slice["ports"], ports);
        let labels = &slice["metadata"]["labels"];
        assert_eq!(labels["kubernetes.io/service-name"], "unbounded-net-controller");
        let subset = json!({"addresses": [{"ip": address, "targetRef": target}], "ports": ports});
        let endpoints = net
            .wait_for("Endpoints", SERVICE, |it| it["subsets"] == json!([subset]))
            .await;
        let labels = &endpoints["metadata"]["labels"];
        assert_eq!(labels["endpointslice.kubernetes.io/skip-mirror"], "true");
    };
    let ports = [free_port(), free_port()];
    let first = replica(&net.account, "first", ports[0]).await;
    point_at("first", &first_uid, "10.1.0.7", ports[0]).await;
    let second = replica(&net.account, "second", ports[1]).await;
    assert_eq!(second.link.writes(), [""; 0]);
    stop(first).await;
    point_at("second", &second_uid, "10.1.0.8", ports[1]).await;

    // As upstream's leader does when it stops.
    net.delete("Endpoints", SERVICE).await;
    net.delete("EndpointSlice", SERVICE).await;
    point_at("second", &second_uid, "10.1.0.8", ports[1]).await;
}

#[tokio::test]
async fn a_role_without_endpoints_or_a_refused_secret_holds_up_nothing_else() {
    let net = Net::on(with_a_free_address().await).await;
    net.apply(&unbounded::service()).await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    run_pod(&net, "first", &["10.1.0.7"]).await;
    let replica = Replica::start(&net.account, |link| {
        link.intercept(|request| match request.resource.as_str() {
            "endpoints" | "secrets" => Fault::Refuse(403),
            _ => Fault::None,
        });
        let mut command = command(link);
        command.env("POD_NAME", "first");
        command.arg(format!("--health-port={}", free_port()));
        command
    })
    .await;
    net.wait_for("EndpointSlice", SERVICE, |_| true).await;
    assert_eq!(net.serve("worker", "10.1.0.1").await, "100.64.0.0/24");
    let failing = |name: &str| format!(r#"sextet_failing_objects{{controller="{name}"}}"#);
    until("the failure to show", async || {
        replica.program.metric(&failing("stand-in-certificate")).await == Some(1)
    })
    .await;
    assert_eq!(replica.program.metric(&failing("stand-in-endpoints")).await, Some(0));
}

#[tokio::test]
async fn a_plan_names_each_of_upstreams_registrations_that_has_no_backend() {
    let net = Net::private().await;
    let registrations = [VALIDATING, MUTATING, API_SERVICE];
    for registration in manifests(&registrations.map(|(kind, _)| kind), 9999) {
        net.apply(&registration).await;
    }
    let (code, problems) = Net::plan_through(&testkit::Link::to(&net.client()).await, &[NO_PROXY]).await;
    for (_, name) in registrations {
        let is_named = |problem: &String| problem.starts_with(name) && problem.contains("no backend");
        assert!(code == 1 && problems.iter().any(is_named), "{problems:?}");
    }
}

#[tokio::test]
async fn nothing_is_made_without_upstreams_service_and_a_plan_shows_what_would_be() {
    let net = Net::on(with_a_free_address().await).await;
    let replica = replica(&net.account, "first", free_port()).await;
    replica.program.wait_until_leading(true).await;
    assert!(replica.link.settle(CALM).await);
    assert_eq!(replica.link.writes(), [""; 0]);
    stop(replica).await;
    assert_eq!(net.plan(&[NO_PROXY]).await, (0, Vec::new()));

    net.apply(&unbounded::service()).await;
    let link = testkit::Link::to(&net.account.client).await;
    let (code, plan) = testkit::run(link.command(BINARY, "system").args(["plan", NO_PROXY])).await;
    for part in [SECRET, CA_MAP, "the leader will point"] {
        assert!(plan.contains(part), "no {part} in {plan}");
    }
    assert!(code == 2 && link.requests().iter().all(|request| !request.is_write()));
    assert!(
        !plan.contains("PRIVATE KEY") && !plan.contains("LS0tLS1CRUdJTi"),
        "{plan}"
    );
}
