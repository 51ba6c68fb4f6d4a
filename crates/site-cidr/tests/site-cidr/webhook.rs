//! The chart's own webhook, and the status of what was stored without one.

use serde_json::{Value, json};
use site_cidr::api::SITE_LABEL;
use testkit::{Api, Cluster, Replica, eventually, free_port, secret_entry, until};

use crate::{
    support::{NO_PROXY, Net, POOL, SITE, chart, labels, merged, object, pool, site, site_with, stop},
    unbounded::{bundle, certificates, served, service_on_loopback},
};

const CONFIGURATION: (&str, &str) = ("ValidatingWebhookConfiguration", "site-cidr-system");
const SECRET: &str = "system/site-cidr-tls";
const ASSIGNMENT: &str = "SiteGatewayPoolAssignment";

async fn refusal(api: &Api, object: &Value) -> String {
    let error = api.try_apply(object).await.expect_err("it was admitted").to_string();
    assert!(error.contains("denied the request"), "{error}");
    error
}

fn with_spec(object: Value, spec: &Value) -> Value {
    merged(object, &json!({"spec": spec}))
}

/// The webhook must fail closed. It leaves the Site `east`.
pub(crate) async fn assert_each_kind_is_checked(api: &Api) {
    let east = site("east", "10.1.0.0/16", "100.64.0.0/16");
    until("the webhook to answer", async || api.try_apply(&east).await.is_ok()).await;
    // The CRDs refuse first, so these are faults that they cannot see.
    for (object, fault) in [
        (
            site("west", "10.2.0.0/16", "100.64.128.0/17"),
            "100.64.128.0/17 overlaps 100.64.0.0/16 in Site east",
        ),
        (with_spec(east, &json!({"localCidrs": [":::/8"]})), "spec.localCidrs"),
        (
            with_spec(pool("p"), &json!({"routedCidrs": [":::/8"]})),
            "spec.routedCidrs",
        ),
        (object("SitePeering", "x", &json!({"sites": ["east", "east"]})), "twice"),
        (object(ASSIGNMENT, "x", &json!({"sites": ["east", "east"]})), "twice"),
        (
            object("GatewayPoolPeering", "x", &json!({"gatewayPools": ["p", "p"]})),
            "twice",
        ),
    ] {
        let refusal = refusal(api, &object).await;
        assert!(refusal.contains(fault), "{refusal}");
    }
}

/// Installs the chart's configuration so that it fails closed, and leads to `port` on this machine.
async fn register(net: &Net, port: u16) {
    let chart = chart().with(&json!({"webhook": {"failurePolicy": "Fail"}}));
    let mut objects = chart.render().await.into_iter();
    let mut configuration = objects.find(|it| it["kind"] == CONFIGURATION.0).unwrap();
    configuration["webhooks"][0]["clientConfig"]["service"]["port"] = port.into();
    net.apply(&service_on_loopback("site-cidr")).await;
    net.apply(&configuration).await;
}

async fn replica(net: &Net, port: u16, flags: &[&str]) -> Replica {
    let args = chart().args().await;
    let port = format!("--webhook-port={port}");
    let args = args.iter().map(String::as_str);
    let ours = [NO_PROXY, "--health-port=0", &port];
    net.replica(&args.chain(ours).chain(flags.iter().copied()).collect::<Vec<_>>())
        .await
}

#[tokio::test]
async fn a_standby_makes_the_certificate_and_the_leader_injects_it() {
    let net = Net::private().await;
    let ports = [free_port(), free_port()];
    register(&net, ports[0]).await;
    // In an upgrade, the leader is still of a release that makes none.
    let standby = replica(
        &net,
        ports[0],
        &["--force-not-leader", "--service-cluster-ip-range=10.96.0.0/16"],
    )
    .await;
    let secret = net.get("Secret", SECRET).await.unwrap();
    let leader = replica(&net, ports[1], &[]).await;
    let both_serve = async |secret: &Value| {
        net.wait_for(CONFIGURATION.0, CONFIGURATION.1, |it| {
            *bundle(it) == secret["data"]["ca.crt"]
        })
        .await;
        let authorities = secret_entry(secret, "ca.crt").unwrap();
        for port in ports {
            let found = eventually("a certificate", async || {
                served("site-cidr.system.svc", port, &authorities).await
            });
            assert_eq!(found.await, certificates(secret, "tls.crt")[0]);
        }
    };
    both_serve(&secret).await;
    assert_each_kind_is_checked(&net).await;
    let among_services = refusal(&net, &site("south", "10.4.0.0/16", "10.96.0.0/16")).await;
    assert!(among_services.contains("a Service range"), "{among_services}");
    net.apply(&site("south", "10.4.0.0/16", "10.96.0.0/15")).await;
    // A restore brings objects back in any order.
    net.apply(&object("SitePeering", "early", &json!({"sites": ["east", "late"]})))
        .await;
    net.wait_for_state("SitePeering", "early", "Reconciling SiteNotFound")
        .await;

    net.delete("Secret", SECRET).await;
    both_serve(&net.wait_for("Secret", SECRET, |_| true).await).await;
    assert!(leader.link.forbidden().is_empty() && standby.link.forbidden().is_empty());
}

#[tokio::test]
async fn an_invalid_object_that_is_stored_can_be_edited_mended_and_deleted() {
    let net = Net::private().await;
    net.drop_rules(POOL).await;
    let twins = [("east", "10.1.0.0/16"), ("west", "10.2.0.0/16")];
    let [east, west] = twins.map(|(name, nodes)| site(name, nodes, "100.64.0.0/16"));
    let held = json!({"metadata": {"finalizers": ["example.com/held"]}});
    let broken = merged(with_spec(pool("p"), &json!({"routedCidrs": ["ten"]})), &held);
    for object in [&east, &west, &broken] {
        net.apply(object).await;
    }
    let port = free_port();
    register(&net, port).await;
    let replica = replica(&net, port, &[]).await;
    until("the webhook to refuse", async || {
        let third = site("north", "10.3.0.0/16", "100.64.0.0/16");
        (net.try_apply(&third).await).is_err_and(|error| error.to_string().contains("overlaps"))
    })
    .await;

    // Its finalizer, a label, and an edit that moves the old fault to another index.
    net.serve("worker", "10.2.0.1").await;
    net.wait_for(SITE, "west", |it| it["metadata"]["finalizers"].is_array())
        .await;
    net.patch(SITE, "west", labels(&json!({"team": "a"}))).await;
    let assigning = |ranges: &[&str]| {
        let assignments: Value = ranges.iter().map(|range| json!({"cidrBlocks": [range]})).collect();
        site_with("west", &["10.2.0.0/16"], &assignments)
    };
    net.apply(&assigning(&["100.65.0.0/16", "100.64.0.0/16"])).await;
    let worse = refusal(&net, &with_spec(west, &json!({"nodeCidrs": ["10.1.0.0/24"]}))).await;
    assert!(worse.contains("10.1.0.0/24") && !worse.contains("100.64"), "{worse}");
    net.apply(&assigning(&["100.65.0.0/16"])).await;
    net.wait_for_state(SITE, "east", "Ready").await;

    // Even a webhook that fails closed is not needed for this.
    stop(replica).await;
    net.delete(POOL, "p").await;
    net.patch(POOL, "p", json!({"metadata": {"finalizers": null}})).await;
    net.wait_gone(POOL, "p").await;
}

#[tokio::test]
async fn what_was_stored_unchecked_shows_on_the_object_at_fault() {
    let net = Net::open().await;
    net.drop_rules(SITE).await;
    net.drop_rules(POOL).await;
    net.drop_rules(ASSIGNMENT).await;
    let _replica = net.leader(&[NO_PROXY]).await;
    let says = async |kind: &str, name: &str, state: &str, fault: &str| {
        let found = net.wait_for_state(kind, name, state).await;
        assert!(found["status"].to_string().contains(fault), "{}", found["status"]);
    };
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    net.apply(&site("west", "10.2.0.0/16", "100.64.0.0/16")).await;
    net.apply(&site("north", "10.3.0.0/16", "100.66.0.0/16")).await;
    says(SITE, "east", "Reconciling PodCIDROverlap", "in Site west").await;
    says(SITE, "west", "Reconciling PodCIDROverlap", "in Site east").await;
    net.wait_for_event("west", "Warning PodCIDROverlap").await;
    net.wait_for_state(SITE, "north", "Ready Reconciled").await;
    assert_eq!(net.serve("worker", "10.2.0.1").await, "100.64.0.0/24");
    let (_, problems) = net.plan(&[NO_PROXY]).await;
    assert_eq!(
        problems.iter().filter(|it| it.contains("overlaps")).count(),
        2,
        "{problems:?}"
    );

    // Its own ranges may overlap, and its blocks be small, as far as site-cidr goes.
    let small = json!([{"cidrBlocks": ["100.65.0.0/16"], "nodeBlockSizes": {"ipv4": 29}}]);
    net.apply(&site_with("west", &["10.2.0.0/16"], &small)).await;
    says(SITE, "west", "Ready Unchecked", "not /29").await;
    net.wait_for_state(SITE, "east", "Ready Reconciled").await;
    for name in ["east", "north"] {
        net.patch(SITE, name, labels(&json!({SITE_LABEL: "one"}))).await;
    }
    says(SITE, "east", "Ready Unchecked", "Site north also has").await;

    net.patch(SITE, "north", json!({"spec": {"localCidrs": ["ten"]}})).await;
    says(SITE, "north", "Stalled InvalidSpec", "spec.localCidrs").await;
    let hasty = json!({"healthCheckSettings": {"receiveInterval": 1}});
    net.apply(&with_spec(pool("p"), &hasty)).await;
    says(POOL, "p", "Stalled InvalidSpec", "receiveInterval").await;
    net.apply(&object("SitePeering", "x", &json!({"sites": ["east", "east"]})))
        .await;
    says("SitePeering", "x", "Stalled InvalidSpec", "twice").await;

    // These two kinds have no status.
    net.apply(&object(ASSIGNMENT, "hasty", &hasty)).await;
    net.wait_for_event("hasty", "Warning InvalidSpec").await;
    net.apply(&object(
        "GatewayPoolPeering",
        "lone",
        &json!({"gatewayPools": ["p", "q"]}),
    ))
    .await;
    net.wait_for_event("lone", "Warning NotFound: spec.gatewayPools: there is no GatewayPool")
        .await;
}

#[tokio::test]
async fn the_chart_renders_the_same_twice_and_fails_open() {
    let rendered = async || testkit::Process::output(&mut chart().helm(&["template", "--kube-version=1.34.0"])).await;
    assert_eq!(rendered().await, rendered().await);
    let objects = chart().render().await;
    let configuration = objects.iter().find(|it| it["kind"] == CONFIGURATION.0).unwrap();
    assert!(configuration["webhooks"][0]["failurePolicy"] == "Ignore" && bundle(configuration).is_null());

    // No controller runs yet, and no kube-proxy until there is a Site.
    let net = Net::on(Cluster::private().await).await;
    net.apply(configuration).await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;

    let plain = json!({"plain": {"clusterCIDRs": ["10.244.0.0/16"]}});
    let off = json!({"webhook": {"enabled": false}, "standIn": {"enabled": false}});
    // What `helm upgrade --reuse-values` has after a release without them.
    let absent = chart().helm(&["template", "--kube-version=1.34.0", "--set=webhook=null,standIn=null"]);
    let mut helms = [plain, off].map(|values| chart().with(&values).helm(&["template", "--kube-version=1.34.0"]));
    for helm in helms.iter_mut().chain([&mut { absent }]) {
        let text = testkit::Process::output(helm).await;
        assert!(!text.contains(CONFIGURATION.0) && !text.contains("secrets") && !text.contains("kind: Service\n"));
    }
}
