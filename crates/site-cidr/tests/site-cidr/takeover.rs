//! Swapping only the image of unbounded-net-controller.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};
use testkit::{Replica, Scratch, until};

use crate::support::{
    ADDRESS_VARIABLE, BINARY, IMAGE, Net, POOL, SITE, SLICE, agent, gateway, holding, join, merged, node, object,
    passes, pool, site,
};

fn owner(object: &Value, controller: bool) -> Value {
    json!({
        "apiVersion": object["apiVersion"], "kind": object["kind"], "name": object["metadata"]["name"],
        "uid": object["metadata"]["uid"], "controller": controller, "blockOwnerDeletion": false,
    })
}

fn kube_proxy() -> Value {
    let selector = json!({"app.kubernetes.io/name": "unbounded-net-kube-proxy", "unbounded-cloud.io/site": "east"});
    let labels = merged(selector.clone(), &json!({"app.kubernetes.io/component": "kube-proxy"}));
    let container = |name: &str, command: &[&str], (volume, path): (&str, &str)| {
        json!({
            "name": name, "image": IMAGE, "imagePullPolicy": "IfNotPresent", "command": command,
            "securityContext": {"privileged": true}, "resources": {"requests": {"cpu": "100m"}},
            "volumeMounts": [{"name": volume, "mountPath": path}, {"name": "modules", "mountPath": "/lib/modules"}],
        })
    };
    let command = "kube-proxy --conntrack-max-per-core=0 --metrics-bind-address=0.0.0.0:10249 \
                   --cluster-cidr=100.64.0.0/16 --detect-local-mode=ClusterCIDR --pod-interface-name-prefix= --v=3";
    let volume = |name: &str, path: &str, type_: &str| json!({"name": name, "hostPath": {"path": path, "type": type_}});
    let pod = json!({
        "hostNetwork": true, "serviceAccountName": "unbounded-net-kube-proxy", "priorityClassName": "system-node-critical",
        "tolerations": [{"operator": "Exists"}],
        "nodeSelector": {"net.unbounded-cloud.io/kube-proxy": "managed", "unbounded-cloud.io/site": "east"},
        "initContainers": [container("kube-proxy-bootstrap", &["/bin/sh", "-c", "their script"], ("sysctls", "/etc/sysctl.d"))],
        "containers": [container("kube-proxy", &command.split(' ').collect::<Vec<_>>(), ("iptableslock", "/run/xtables.lock"))],
        "volumes": [
            volume("iptableslock", "/run/xtables.lock", "FileOrCreate"),
            volume("sysctls", "/etc/sysctl.d", "DirectoryOrCreate"),
            volume("modules", "/lib/modules", "Directory"),
        ],
    });
    let annotations = json!({"kubernetes.azure.com/set-kube-service-host-fqdn": "true"});
    json!({
        "apiVersion": "apps/v1", "kind": "DaemonSet",
        "metadata": {"namespace": "system", "name": "unbounded-net-kube-proxy-east", "labels": labels},
        "spec": {
            "selector": {"matchLabels": selector},
            "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}},
            "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod},
        },
    })
}

/// A Site with a worker and a gateway. Neither has the block or the port that would be given first.
async fn lay_out(net: &Net) {
    let protected = json!({"metadata": {"finalizers": [site_cidr::api::PROTECTION_FINALIZER]}});
    let east = net
        .apply(&merged(site("east", "10.1.0.0/16", "100.64.0.0/16"), &protected))
        .await;
    let gates = net.apply(&merged(pool("gates"), &protected)).await;
    let assignment = json!({"sites": ["east"], "gatewayPools": ["gates"]});
    net.apply(&object("SiteGatewayPoolAssignment", "east-gates", &assignment))
        .await;

    let member = json!({"metadata": {"labels": {
        "unbounded-cloud.io/site": "east", "net.unbounded-cloud.io/site": "east", "net.unbounded-cloud.io/kube-proxy": "managed",
    }}});
    let pooled = json!({"metadata": {
        "labels": {"net.unbounded-cloud.io/gateway-pool": "gates"}, "annotations": {"net.unbounded-cloud.io/wireguard-port": "51830"},
    }});
    join(
        net,
        merged(holding(node("worker", "10.1.0.1"), "100.64.0.0/24"), &member),
    )
    .await;
    join(
        net,
        merged(
            merged(holding(gateway("gate", "10.1.0.2", "gates"), "100.64.7.0/24"), &member),
            &pooled,
        ),
    )
    .await;

    net.apply(&json!({
        "apiVersion": "net.unbounded-cloud.io/v1alpha1", "kind": SLICE,
        "metadata": {"name": "east-0", "ownerReferences": [owner(&east, true)]},
        "siteName": "east", "sliceIndex": 0, "nodeCount": 1,
        "nodes": [{"name": "worker", "internalIPs": ["10.1.0.1"], "podCIDRs": ["100.64.0.0/24"]}],
    }))
    .await;
    net.patch_status(SITE, "east", json!({"nodeCount": 2, "sliceCount": 1}))
        .await;
    let entry = json!({
        "name": "gate", "siteName": "east", "wireGuardPublicKey": "key", "gatewayWireguardPort": 51830, "internalIPs": ["10.1.0.2"],
        "externalIPs": ["203.0.113.10"], "podCIDRs": ["100.64.7.0/24"], "healthEndpoints": ["100.64.7.1"],
    });
    let status = json!({"nodeCount": 1, "nodes": [entry], "connectedSites": ["east"], "reachableSites": ["east"]});
    net.patch_status(POOL, "gates", status).await;
    let metadata = json!({
        "labels": {"net.unbounded-cloud.io/gateway-pool": "gates", "net.unbounded-cloud.io/node": "gate", "unbounded-cloud.io/site": "east"},
        "ownerReferences": [owner(&net.get("Node", "gate").await.unwrap(), true), owner(&gates, false)],
    });
    let spec = json!({"nodeName": "gate", "gatewayPool": "gates", "site": "east"});
    net.apply(&merged(
        object("GatewayPoolNode", "gate", &spec),
        &json!({"metadata": metadata}),
    ))
    .await;
    net.apply(&kube_proxy()).await;
    net.apply(&agent("agent", "worker", "east")).await;
}

#[tokio::test]
async fn under_upstreams_rbac_and_flags_it_writes_only_statuses_until_a_node_joins() {
    let net = Net::open().await;
    let files = Scratch::new();
    lay_out(&net).await;
    let config = json!({"controller": {"healthPort": 0, "managedKubeProxy": {"image": IMAGE}}});
    let replica = Replica::start(&crate::unbounded::account(&net).await, |link| {
        let mut command = link.command(BINARY, "system");
        command
            .arg("--config-file")
            .arg(files.write("config.yaml", config.to_string()));
        command.args([
            "-v=2",
            "--leader-elect-resource-namespace=system",
            "--force-not-leader=false",
        ]);
        command.env(ADDRESS_VARIABLE, "10.96.0.1");
        command
    })
    .await;
    until("the image", async || passes(&replica, "kube-proxy-image").await == 1).await;
    assert!(replica.link.settle(Duration::from_secs(1)).await);
    let mut writes = replica.link.writes();
    writes.sort();
    writes.dedup();
    assert_eq!(writes, ["patch gatewaypools/status gates", "patch sites/status east"]);

    assert_eq!(net.serve("new", "10.1.0.3").await, "100.64.1.0/24");
    net.wait_for(SLICE, "east-0", |slice| slice["nodeCount"] == 2).await;
    net.wait_for(SITE, "east", |site| site["status"]["nodeCount"] == 3)
        .await;
    net.wait_for_label("new", site_cidr::api::KUBE_PROXY_LABEL, Some("managed"))
        .await;
    let forbidden: BTreeSet<String> = replica.link.forbidden().into_iter().collect();
    assert_eq!(
        Vec::from_iter(forbidden),
        [
            "get leases kube-system/sextet-site-cidr-all",
            "get services default/kubernetes",
            "list pods kube-system",
            "list servicecidrs"
        ]
    );
}
