//! The cluster to take over is made here, in upstream's layout: no host names, peer URLs made of
//! addresses, a sidecar that resolves those and nothing else, and an owner only on Pods and claims.
//! Upstream itself runs in [`switch`](crate::switch).

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use e2e::{
    controller,
    etcd::{Etcd, Site, VERSION, volumes},
};
use serde_json::{Value, json};
use testkit::{Process, Program, Scratch, key_of, rbac, run, tool, until};

use crate::{
    leftovers::leftovers,
    switch::{SCHEDULE, assert_taken_over},
    updates::without_outage,
};

const NAMESPACE: &str = "etcd-takeover";
const SIDECAR: &str = "localhost/sextet/stand-in-sidecar:1";
const COREFILE: &str = r#".:53 {
  bind 127.0.0.1
  template IN A pod.cluster.local {
    match ^(?P<a>[0-9]+)-(?P<b>[0-9]+)-(?P<c>[0-9]+)-(?P<d>[0-9]+)[.]
    answer "{{ .Name }} 5 IN A {{ .Group.a }}.{{ .Group.b }}.{{ .Group.c }}.{{ .Group.d }}"
  }
  template IN PTR in-addr.arpa {
    match ^(?P<d>[0-9]+)[.](?P<c>[0-9]+)[.](?P<b>[0-9]+)[.](?P<a>[0-9]+)[.]
    answer "{{ .Name }} 5 IN PTR {{ .Group.a }}-{{ .Group.b }}-{{ .Group.c }}-{{ .Group.d }}.etcd-takeover.pod.cluster.local."
  }
  template ANY ANY . {
    rcode NOERROR
  }
}"#;

fn legacy_pod(name: &str) -> Value {
    let mounts = json!([
        {"name": "cert", "mountPath": "/etc/etcd-cert"}, {"name": "ca", "mountPath": "/etc/etcd-ca"},
        {"name": "data", "mountPath": "/data"},
    ]);
    let tls = ["", "peer-"].into_iter().flat_map(|side| {
        [
            "client-cert-auth",
            "trusted-ca-file=/etc/etcd-ca/ca.crt",
            "cert-file=/etc/etcd-cert/tls.crt",
            "key-file=/etc/etcd-cert/tls.key",
        ]
        .map(|flag| format!("--{side}{flag}"))
    });
    let listen = [
        "client-urls=https://0.0.0.0:2379",
        "peer-urls=https://0.0.0.0:2380",
        "metrics-urls=http://0.0.0.0:2381",
    ];
    let own = [format!("--name={name}"), format!("--data-dir=/data/{name}.etcd")];
    let args: Vec<String> = tls
        .chain(listen.map(|flag| format!("--listen-{flag}")))
        .chain(own)
        .collect();
    json!({
        "restartPolicy": "Never", "shareProcessNamespace": true, "subdomain": "old-discovery", "enableServiceLinks": false,
        "serviceAccountName": "old-etcd",
        "dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}, "terminationGracePeriodSeconds": 5,
        "containers": [
            {"name": "sidecar", "image": SIDECAR, "volumeMounts": [{"name": "dns", "mountPath": "/etc/dns"}]},
            {
                "name": "etcd", "image": format!("gcr.io/etcd-development/etcd:{VERSION}"),
                "command": ["/usr/local/bin/etcd"], "args": args, "volumeMounts": mounts,
                "envFrom": [{"configMapRef": {"name": format!("{name}-urls")}}],
                "readinessProbe": {"httpGet": {"path": "/health", "port": 2381}, "periodSeconds": 2, "timeoutSeconds": 5},
            },
        ],
        "volumes": [
            {"name": "cert", "secret": {"secretName": "etcd-old-server-cert"}},
            {"name": "ca", "secret": {"secretName": "etcd-old-ca"}},
            {"name": "data", "persistentVolumeClaim": {"claimName": name}},
            {"name": "dns", "configMap": {"name": "dns"}},
        ],
    })
}

async fn lay_out(site: &Site, etcd: &Etcd<'_>) {
    let spec = json!({"volumeClaimTemplate": volumes(), "defragmentSchedule": SCHEDULE});
    let uid = etcd.apply(spec).await["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "etcd.f110.dev/v1alpha2", "kind": "EtcdCluster", "name": "old", "uid": uid, "controller": true});
    let create = async |kind: &str, name: &str, labels: &Value, field: &str, content: Value| {
        let metadata = json!({"namespace": NAMESPACE, "name": name, "labels": labels, "ownerReferences": [owner]});
        site.apply(&json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, field: content}))
            .await
    };
    let none = &json!({});
    let named = &json!({"etcdcluster.f110.dev/name": "old"});
    for object in leftovers(NAMESPACE, "old", VERSION, SCHEDULE) {
        site.apply(&object).await;
    }
    create("ConfigMap", "dns", none, "data", json!({"Corefile": COREFILE})).await;

    let labels = json!({"etcdcluster.f110.dev/name": "old", "etcdcluster.f110.dev/version": VERSION, "etcdcluster.f110.dev/role": "etcd"});
    let mut hosts = Vec::new();
    for name in ["old-1", "old-2", "old-3"] {
        create("PersistentVolumeClaim", name, named, "spec", volumes()["spec"].take()).await;
        let key = key_of(&create("Pod", name, &labels, "spec", legacy_pod(name)).await);
        let pod = site
            .wait_for("Pod", &key, |pod| pod["status"]["podIP"].is_string())
            .await;
        hosts.push((
            name,
            format!(
                "https://{}.{NAMESPACE}.pod.cluster.local",
                pod["status"]["podIP"].as_str().unwrap().replace('.', "-")
            ),
        ));
    }
    let members: Vec<String> = hosts.iter().map(|(name, host)| format!("{name}={host}:2380")).collect();
    for (name, host) in &hosts {
        let urls = json!({
            "ETCD_INITIAL_CLUSTER": members.join(","),
            "ETCD_INITIAL_ADVERTISE_PEER_URLS": format!("{host}:2380"),
            "ETCD_ADVERTISE_CLIENT_URLS": format!("{host}:2379"),
        });
        create("ConfigMap", &format!("{name}-urls"), none, "data", urls).await;
    }
    let status = json!({"ready": true, "phase": "Running", "creatingCompleted": true, "lastReadyTransitionTime": "2026-01-01T00:00:00Z"});
    site.patch_status("EtcdCluster", &etcd.key(), status).await;
}

/// What upstream's role has of that which the operator uses. It has no `jobs`.
const UPSTREAM_RBAC: [&str; 6] = [
    "etcd.f110.dev etcdclusters *",
    "etcd.f110.dev etcdclusters/status get,patch,update",
    "* configmaps,persistentvolumeclaims,pods,secrets,serviceaccounts,services *",
    "* cronjobs,poddisruptionbudgets,rolebindings,roles *",
    "* events create,get,list,patch,watch",
    "* pods/portforward create,get,list",
];
/// What the manual says to add to it.
const ADDED_RBAC: &str = "core pods/status patch";

/// A kubeconfig that has no more than [`UPSTREAM_RBAC`] and [`ADDED_RBAC`].
async fn as_upstream(site: &Site, scratch: &Scratch) -> PathBuf {
    for object in rbac(
        &format!("{NAMESPACE}/upstream"),
        &[&UPSTREAM_RBAC[..], &[ADDED_RBAC]].concat(),
    ) {
        site.apply(&object).await;
    }
    let own = site
        .kubectl(&["config", "view", "--raw", "--minify", "--flatten", "--output=json"])
        .await;
    let mut config: Value = own.parse().unwrap();
    config["users"][0]["user"]["as"] = format!("system:serviceaccount:{NAMESPACE}:upstream").into();
    scratch.write("kubeconfig", config.to_string())
}

/// From outside the cluster, so that this also tries port-forwarding.
fn operator(first: &[&str], kubeconfig: &Path) -> Command {
    let mut command = controller("etcd-operator");
    command.args(first).args([
        "--dev",
        "--cluster-domain=cluster.local",
        "--workers=1",
        "--disable-webhook",
    ]);
    command.arg("--kubeconfig").arg(kubeconfig);
    command
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: it replaces every member"]
async fn a_cluster_in_upstreams_layout_keeps_its_id_and_data() {
    let site = Site::open(NAMESPACE, &[], &[VERSION]).await;
    site.install_crd().await;
    site.load_new_image(&[
        SIDECAR,
        "/coredns -conf /etc/dns/Corefile",
        &format!("{}=/coredns", tool("coredns").display()),
    ])
    .await;
    let etcd = site.etcd("old");
    let scratch = Scratch::new();
    let kubeconfig = as_upstream(&site, &scratch).await;
    lay_out(&site, &etcd).await;
    for name in ["old-1", "old-2", "old-3"] {
        site.wait_for("Pod", &etcd.key_of(name), |pod| {
            pod["status"]["containerStatuses"][0]["ready"] == true
        })
        .await;
    }
    let client = etcd.client().await;
    let writes = client.keep_writing();
    let (id, _) = client.header().await;
    let pods = etcd.pods().await;
    writes.flow().await;

    let mut plan = Process::spawn(&mut operator(&["plan"], &kubeconfig));
    assert_eq!(plan.wait().await.code(), Some(2), "{}", plan.stderr());
    assert!(
        plan.stdout()
            .contains("create   PersistentVolumeClaim etcd-takeover/old-4"),
        "{}",
        plan.stdout()
    );

    let _operator = Program::start(&mut operator(&[], &kubeconfig)).await;
    without_outage(&etcd, etcd.recovered_from(&pods)).await;
    assert_taken_over(&site, "old", &id).await;
    until("an empty plan", async || {
        let (code, plan) = run(&mut operator(&["plan"], &kubeconfig)).await;
        code == 0 && !plan.contains("unknown")
    })
    .await;
    // Only with their new URLs can they find each other again at new addresses.
    etcd.recovered_from(&etcd.kill(&["old-1", "old-2", "old-3"]).await)
        .await;
    writes.assert_none_lost().await;
}
