//! The ways to install it, and a release's life.

use e2e::{Live, Manual, Workload};
use serde_json::{Value, json};
use testkit::{Chart, repository, tool};

const SYSTEM: &str = "e2e-site-cidr-life";
const PROXY: &str = "unbounded-net-kube-proxy";
const SLEEPER: &str = "localhost/e2e/sleeper:0";

/// Removes what names a release's namespace.
async fn forget(live: &Live) {
    let crds = repository().join("charts/site-cidr/crds.yaml");
    live.kubectl(&[
        "delete",
        "--ignore-not-found",
        "--timeout=1m",
        "-f",
        crds.to_str().unwrap(),
    ])
    .await;
    live.kubectl(&[
        "delete",
        "--ignore-not-found",
        "-n",
        "kube-system",
        "lease/sextet-site-cidr-all",
    ])
    .await;
}

#[tokio::test]
async fn the_quick_start_works_as_printed_and_changes_no_node() {
    let live = Live::connect(&[]).await;
    live.load_controller_image("site-cidr").await;
    forget(&live).await;
    let nodes = async || -> Vec<Value> {
        let ours = |node: &Value| {
            json!([
                node["spec"],
                node["metadata"]["labels"],
                node["metadata"]["annotations"]
            ])
        };
        live.list("Node").await.iter().map(ours).collect()
    };
    let before = nodes().await;
    // This stands in for a cluster whose default is strict.
    let strict = "{apiVersion: v1, kind: Namespace, metadata: {name: site-cidr-trial, labels: {pod-security.kubernetes.io/enforce: restricted}}}";
    let manual = Manual::open("site-cidr.md").with_file("strict.yaml", &format!("---\n{strict}\n"));
    manual.run("kubectl apply --server-side -f strict.yaml").await;
    let cleanup = "helm uninstall site-cidr -n site-cidr-trial --no-hooks; kubectl delete -f crates/site-cidr/examples/quick-start.yaml";
    manual
        .quick_start(cleanup, async || assert_eq!(nodes().await, before))
        .await;
    forget(&live).await;
}

#[tokio::test]
#[ignore = "slow: one more installation"]
async fn the_plain_manifest_installs_and_removes() {
    let live = Live::connect(&[]).await;
    // With a provider's image to take, it asks no registry. This one runs nowhere.
    let has_provider = live.get("DaemonSet", "kube-system/kube-proxy").await.is_some();
    if !has_provider {
        let labels = json!({"app": "nowhere"});
        let pod = json!({"nodeSelector": labels, "containers": [{"name": "kube-proxy", "image": SLEEPER}]});
        live.apply(&json!({
            "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"namespace": "kube-system", "name": "kube-proxy"},
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        }))
        .await;
    }
    // Each replica needs a Node of its own.
    let scale_down = async {
        let key = "unbounded-system/site-cidr";
        live.wait_for("Deployment", key, |_| true).await;
        live.patch("Deployment", key, json!({"spec": {"replicas": 1}})).await;
    };
    tokio::join!(live.assert_plain_manifest("site-cidr"), scale_down);
    if !has_provider {
        live.delete("DaemonSet", "kube-system/kube-proxy").await;
    }
}

/// A Site whose members have no kubelet. A real kube-proxy would set the machine's kernel up, so a Pod under its
/// account stands in for it.
struct Members;

impl Workload for Members {
    async fn start(&self, live: &Live) {
        let busybox = format!("{}=/busybox", tool("busybox").display());
        live.load_new_image(&[SLEEPER, "/busybox sleep 3600", &busybox]).await;
        let mut site = crate::site("192.0.2.0");
        site["spec"]["nodeCidrs"][0] = "192.0.2.0/24".into();
        live.apply(&site).await;
        self.exercise(live, 0).await;
        live.apply(&json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": SYSTEM, "name": "proxy"},
            "spec": {
                "serviceAccountName": PROXY, "terminationGracePeriodSeconds": 0,
                "containers": [{"name": "sleeper", "image": SLEEPER}],
            },
        }))
        .await;
    }

    async fn exercise(&self, live: &Live, step: usize) {
        let name = format!("member-{step}");
        live.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}))
            .await;
        let address = json!({"type": "InternalIP", "address": format!("192.0.2.{}", step + 1)});
        live.patch_status("Node", &name, json!({"addresses": [address]})).await;
        let block = format!("10.244.{step}.0/24");
        live.wait_for("SiteNodeSlice", "e2e-0", |it| it["nodes"][step]["podCIDRs"][0] == block)
            .await;
        live.wait_for("Site", "e2e", |it| it["metadata"]["finalizers"].is_array())
            .await;
    }

    async fn pods(&self, _: &Live) -> Vec<String> {
        vec![format!("{SYSTEM}/proxy")]
    }

    async fn outlives_the_controller(&self, live: &Live) {
        let account = format!("--as=system:serviceaccount:{SYSTEM}:{PROXY}");
        live.kubectl(&["auth", "can-i", "watch", "endpointslices", &account])
            .await;
        for (kind, key) in [
            ("ServiceAccount", format!("{SYSTEM}/{PROXY}")),
            ("DaemonSet", format!("{SYSTEM}/{PROXY}-e2e")),
            ("SiteNodeSlice", "e2e-0".to_owned()),
        ] {
            assert!(live.get(kind, &key).await.is_some(), "{kind} {key} is gone");
        }
        assert!(live.get("Site", "e2e").await.unwrap()["metadata"]["finalizers"].is_null());
    }
}

#[tokio::test]
#[ignore = "slow: needs hack/tools releases"]
async fn sites_and_kube_proxys_rights_outlive_upgrade_rollback_and_uninstall() {
    let live = Live::connect(&[SYSTEM]).await;
    forget(&live).await;
    let values = json!({"replicas": 1, "managedKubeProxy": {"image": SLEEPER}});
    let chart = Chart::new("site-cidr", SYSTEM).with(&values);
    live.assert_lifecycle(&chart, &Members).await;

    live.kubectl(&["delete", "site/e2e", "--timeout=30s"]).await;
    for step in 0..=3 {
        live.delete("Node", &format!("member-{step}")).await;
    }
    live.delete("ClusterRoleBinding", &format!("site-cidr-{SYSTEM}-kube-proxy"))
        .await;
    forget(&live).await;
}
