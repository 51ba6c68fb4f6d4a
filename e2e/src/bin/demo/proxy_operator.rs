use e2e::{example_file, print_table, proxy};
use serde_json::{Value, json};
use testkit::{Cluster, key_of, status::condition};

use crate::{Shown, say};

pub(crate) async fn show(cluster: &Cluster) -> Shown {
    say("proxy-operator: installing its chart's CRDs and RBAC. The demo itself plays cert-manager, etcd and the Pods");
    let controller = proxy::start_operator(cluster, &[]).await;
    proxy::bring_up_example(cluster).await;

    say("Applying a wiki, a database and a role, and two Backends of a tenant who wants more than is theirs");
    cluster.apply_yaml(&example_file("proxy-operator", "access.yaml")).await;
    let thieves = [
        ("impostor", json!({"fqdn": "wiki.example.com"})),
        (
            "leak",
            json!({"disableAuthn": true, "http": [{"path": "/", "upstream": "http://wiki.edge.svc:8080"}]}),
        ),
    ];
    for (name, spec) in thieves {
        let metadata = json!({"namespace": "tenant", "name": name, "labels": {"proxy": "gate"}});
        cluster.apply(&json!({"apiVersion": "proxy.f110.dev/v1alpha2", "kind": "Backend", "metadata": metadata, "spec": spec})).await;
    }
    let mut rows = Vec::new();
    for key in ["edge/wiki", "data/db", "tenant/impostor", "tenant/leak"] {
        // For a moment, a Backend can be seen before its Service is.
        let is_judged = |backend: &Value| {
            condition(backend, "Accepted")["reason"]
                .as_str()
                .is_some_and(|reason| reason != "FindServiceError")
        };
        let backend = cluster.wait_for("Backend", key, is_judged).await;
        let condition = condition(&backend, "Accepted");
        let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
        rows.push([
            key_of(&backend),
            text(&condition["reason"]),
            text(&condition["message"]),
        ]);
    }
    print_table(["BACKEND", "REASON", "MESSAGE"], &rows);
    let granted = roles(cluster, true).await;
    println!("  {}\n", granted.trim_end().replace('\n', "\n  "));

    say("Taking the datastore down, and then revoking the staff's access");
    cluster
        .patch_status("EtcdCluster", "edge/gate-datastore", json!({"ready": false}))
        .await;
    cluster
        .wait_for("Proxy", "edge/gate", |proxy| {
            condition(proxy, "Ready")["reason"] == "WaitingForDatastore"
        })
        .await;
    cluster.delete("RoleBinding.proxy.f110.dev", "edge/staff").await;
    let revoked = roles(cluster, false).await;
    println!("\n  {}\n", revoked.trim_end().replace('\n', "\n  "));

    let reasons = rows.iter().map(|row| row[1].as_str());
    let is_right =
        reasons.eq(["Accepted", "Accepted", "Conflict", "RefNotPermitted"]) && revoked.contains("name: staff");
    Shown {
        is_right,
        _controller: controller,
    }
}

/// `roles.yaml`, once it does or does not open the wiki.
async fn roles(cluster: &Cluster, opens_wiki: bool) -> String {
    let file = |map: &Value| map["data"]["roles.yaml"].as_str().unwrap().to_owned();
    file(
        &cluster
            .wait_for("ConfigMap", "edge/gate-proxy", |map| {
                file(map).contains("backend: wiki") == opens_wiki
            })
            .await,
    )
}
