use std::{fs, process::Command, time::Duration};

use proxy_operator::{Options, Part};
use serde_json::{Value, json};
use testkit::{Account, Api, Chart, Cluster, Link, Replica, documents, eventually, key_of, opaque_crd, repository};

use crate::fake_github::FakeGitHub;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_proxy-operator");
pub(crate) const GATE: &str = "edge/gate";
/// That of every Proxy's load balancer.
pub(crate) const ADDRESS: &str = "192.0.2.7";
/// RBAC has kinds of these names too.
pub(crate) const ROLE: &str = "Role.proxy.f110.dev";
pub(crate) const BINDING: &str = "RoleBinding.proxy.f110.dev";
/// The kinds whose status is ours.
pub(crate) const REPORTED: &[&str] = &["Proxy", "Backend", ROLE, "RpcPermission"];
pub(crate) const DEPLOYMENTS: [&str; 3] = ["edge/gate-rpcserver", GATE, "edge/gate-dashboard"];
pub(crate) const CALM: Duration = Duration::from_millis(400);
/// For runs without hooks, so that none is ever aimed at the real GitHub.
pub(crate) const NO_GITHUB: &str = "http://127.0.0.1:1";

pub(crate) fn chart() -> Chart {
    let values = json!({"gatewayAPI": true, "githubAPIURL": NO_GITHUB});
    Chart::new("proxy-operator", "system").with(&values)
}

pub(crate) fn only(parts: &[Part]) -> Options {
    let mut options = Options::default();
    (options.parts, options.github_api_url) = (parts.to_vec(), NO_GITHUB.parse().unwrap());
    options.trusted_namespaces = vec!["edge".to_owned()];
    options
}

pub(crate) fn example(name: &str) -> Vec<Value> {
    documents(&fs::read_to_string(repository().join("crates/proxy-operator/examples").join(name)).unwrap())
}

/// An object that the example's Proxy selects, with `body` merged in.
#[expect(clippy::needless_pass_by_value, reason = "reads better at the call")]
pub(crate) fn object(kind: &str, key: &str, body: Value) -> Value {
    let (namespace, name) = key.split_once('/').unwrap();
    let version = if matches!(kind, "Secret" | "Service" | "ConfigMap") {
        "v1"
    } else {
        "proxy.f110.dev/v1alpha2"
    };
    let metadata = json!({"namespace": namespace, "name": name, "labels": {"proxy": "gate"}});
    let mut object = json!({"apiVersion": version, "kind": kind, "metadata": metadata});
    json_patch::merge(&mut object, &body);
    object
}

#[expect(clippy::needless_pass_by_value, reason = "reads better at the call")]
pub(crate) fn spec(spec: Value) -> Value {
    json!({"spec": spec})
}

pub(crate) fn secret(key: &str, entry: &str, text: &str) -> Value {
    object("Secret", key, json!({"stringData": {entry: text}}))
}

pub(crate) fn service(key: &str) -> Value {
    object(
        "Service",
        key,
        spec(json!({"selector": {"app": "any"}, "ports": [{"name": "http", "port": 80}]})),
    )
}

pub(crate) fn binding(key: &str, role: &str, subjects: &Value) -> Value {
    let (namespace, name) = role.split_once('/').unwrap();
    object(
        "RoleBinding",
        key,
        json!({"roleRef": {"namespace": namespace, "name": name}, "subjects": subjects}),
    )
}

pub(crate) fn condition<'a>(status: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|it| it["type"] == type_).unwrap_or(&Value::Null)
}

/// Whether the object's condition has this reason, for its current spec.
pub(crate) fn says(object: &Value, type_: &str, reason: &str) -> bool {
    let condition = condition(&object["status"], type_);
    condition["reason"] == reason && condition["observedGeneration"] == object["metadata"]["generation"]
}

/// Stand-ins for other projects' definitions, which keep whatever they are given.
pub(crate) fn foreign_crds() -> Vec<Value> {
    let kinds = [
        ("cert-manager.io/v1", "Certificate", "certificates", "Namespaced"),
        ("cert-manager.io/v1", "Issuer", "issuers", "Namespaced"),
        ("cert-manager.io/v1", "ClusterIssuer", "clusterissuers", "Cluster"),
        (
            "monitoring.coreos.com/v1",
            "ServiceMonitor",
            "servicemonitors",
            "Namespaced",
        ),
        ("monitoring.coreos.com/v1", "PodMonitor", "podmonitors", "Namespaced"),
        (
            "gateway.networking.k8s.io/v1",
            "GatewayClass",
            "gatewayclasses",
            "Cluster",
        ),
        ("gateway.networking.k8s.io/v1", "Gateway", "gateways", "Namespaced"),
        ("gateway.networking.k8s.io/v1", "HTTPRoute", "httproutes", "Namespaced"),
        (
            "gateway.networking.k8s.io/v1beta1",
            "ReferenceGrant",
            "referencegrants",
            "Namespaced",
        ),
    ];
    let crd = |(api_version, kind, plural, scope)| opaque_crd(api_version, kind, plural, scope);
    kinds
        .into_iter()
        .map(crd)
        .chain([json!(etcd_operator::api::crds()[0])])
        .collect()
}

pub(crate) async fn prepare(cluster: &Cluster) -> Account {
    cluster.install_crds(foreign_crds()).await;
    chart().grant_access(cluster).await
}

pub(crate) async fn apply_all(api: &Api, objects: impl IntoIterator<Item = Value>) {
    for object in objects {
        api.apply(&object).await;
    }
}

/// Does what the controller of EtcdClusters would.
pub(crate) async fn start_datastore(api: &Api, proxy: &str) {
    let (namespace, name) = proxy.split_once('/').unwrap();
    api.apply(&secret(
        &format!("{namespace}/etcd-client"),
        "client.crt",
        "a certificate",
    ))
    .await;
    let endpoint = format!("https://{name}-datastore-client.{namespace}.svc.cluster.local:2379");
    let status = json!({
        "ready": true, "creatingCompleted": true, "clientEndpoint": endpoint, "clientCertSecretName": "etcd-client",
    });
    api.patch_status("EtcdCluster", &format!("{proxy}-datastore"), status)
        .await;
}

/// Does what the controller of Deployments would.
pub(crate) async fn start_pods(api: &Api, deployment: &str) {
    let generation = api.get("Deployment", deployment).await.unwrap()["metadata"]["generation"].take();
    api.patch_status("Deployment", deployment, rolled_out(&generation))
        .await;
}

pub(crate) fn rolled_out(generation: &Value) -> Value {
    json!({"observedGeneration": generation, "replicas": 3, "updatedReplicas": 3, "readyReplicas": 3})
}

/// Completes each rollout until the Proxy is ready, and returns its status.
pub(crate) async fn roll_out(api: &Api, proxy: &str) -> Value {
    eventually("the Proxy to be ready", async || {
        for deployment in api.list("Deployment").await {
            let key = key_of(&deployment);
            if key.starts_with(proxy)
                && deployment["status"]["observedGeneration"] != deployment["metadata"]["generation"]
            {
                start_pods(api, &key).await;
            }
        }
        let mut proxy = api.get("Proxy", proxy).await?;
        says(&proxy, "Ready", "Ready").then(|| proxy["status"].take())
    })
    .await
}

/// A cluster with the chart's CRDs and RBAC, in which a test plays the other controllers.
pub(crate) struct Edge {
    pub(crate) account: Account,
    pub(crate) cluster: Cluster,
    pub(crate) github: FakeGitHub,
    /// The namespace that programs are told to trust.
    pub(crate) trusted: Option<&'static str>,
}

impl Edge {
    pub(crate) async fn open() -> Self {
        Self::on(Cluster::start().await).await
    }

    pub(crate) async fn on(cluster: Cluster) -> Self {
        Self {
            account: prepare(&cluster).await,
            cluster,
            github: FakeGitHub::start().await,
            trusted: Some("edge"),
        }
    }

    /// The examples' Proxy and access rules, ready, under a replica with these flags.
    pub(crate) async fn running(flags: &[&str]) -> (Self, Replica) {
        let edge = Self::open().await;
        let replica = edge.replica(flags).await;
        apply_all(&edge, [example("gate.yaml"), example("access.yaml")].concat()).await;
        edge.bring_up(GATE).await;
        edge.wait_until("Backend", "edge/wiki", "Accepted", "Accepted").await;
        (edge, replica)
    }

    pub(crate) async fn replica(&self, flags: &[&str]) -> Replica {
        Replica::start(&self.account, |link| {
            let mut command = self.command(link);
            command.args(["--dev", "--disable-webhook"]).args(flags);
            command
        })
        .await
    }

    /// The program, aimed at this cluster and its GitHub.
    fn program(&self, link: &Link, verb: Option<&str>) -> Command {
        let mut command = link.command(BINARY, "system");
        command
            .env("NO_PROXY", "*")
            .args(verb)
            .arg(format!("--github-api-url={}", self.github.url));
        command.args(
            self.trusted
                .map(|namespace| format!("--trusted-namespaces={namespace}")),
        );
        command
    }

    pub(crate) fn command(&self, link: &Link) -> Command {
        self.program(link, None)
    }

    /// The exit code and output of `plan`.
    pub(crate) async fn plan(&self, link: &Link, flags: &[&str]) -> (i32, String) {
        let (code, output) = testkit::run(self.program(link, Some("plan")).args(flags)).await;
        // The chart's own role may not list webhooks.
        let lines = output
            .split_inclusive('\n')
            .filter(|line| !line.contains("would lose its backend"));
        (code, lines.collect())
    }

    /// Someone who may write our resources, Ingresses, routes and Services in `namespace`, and nothing else.
    pub(crate) async fn tenant(&self, namespace: &str) -> Api {
        let kinds = [
            "proxy.f110.dev proxies,backends,roles,rolebindings,rpcpermissions",
            "networking.k8s.io ingresses",
            "gateway.networking.k8s.io httproutes",
            "core services",
        ];
        let rules = kinds.map(|kinds| format!("{kinds} get,list,watch,create,patch,delete locally"));
        let account = self
            .account_with(&format!("{namespace}/tenant"), &rules.each_ref().map(String::as_str))
            .await;
        Api::from_kubeconfig(&account.kubeconfig).await
    }

    /// Lets bad objects be stored, as upstream's CRDs do.
    pub(crate) async fn admit_anything(&self) {
        for kind in ["Proxy", "Backend", BINDING] {
            self.drop_rules(kind).await;
        }
    }

    pub(crate) async fn annotate(&self, kind: &str, key: &str, name: &str, value: impl Into<Value>) {
        self.patch(
            kind,
            key,
            json!({"metadata": {"annotations": {format!("proxy.f110.dev/{name}"): value.into()}}}),
        )
        .await;
    }

    /// The three access files, as they are now.
    pub(crate) async fn files(&self) -> [String; 3] {
        let data = self.must_get("ConfigMap", "edge/gate-proxy").await["data"].take();
        ["proxies.yaml", "roles.yaml", "rpc_permissions.yaml"].map(|name| data[name].as_str().unwrap().to_owned())
    }

    /// Which controller the Events with this reason come from.
    pub(crate) async fn source_of(&self, reason: &str) -> Value {
        self.list("Event")
            .await
            .into_iter()
            .find(|event| event["reason"] == reason)
            .unwrap()["source"]["component"]
            .take()
    }

    pub(crate) async fn bring_up(&self, proxy: &str) {
        self.apply(&secret(&format!("{proxy}-cert"), "tls.crt", "a certificate"))
            .await;
        self.wait_for("EtcdCluster", &format!("{proxy}-datastore"), |_| true)
            .await;
        start_datastore(self, proxy).await;
        for deployment in ["-rpcserver", "", "-dashboard"].map(|suffix| format!("{proxy}{suffix}")) {
            self.wait_for("Deployment", &deployment, |_| true).await;
            start_pods(self, &deployment).await;
        }
        self.wait_for("Service", proxy, |_| true).await;
        self.patch_status(
            "Service",
            proxy,
            json!({"loadBalancer": {"ingress": [{"ip": ADDRESS}]}}),
        )
        .await;
        self.wait_for("Proxy", proxy, |proxy| {
            proxy["status"]["ready"] == true && proxy["status"]["phase"] == "Running"
        })
        .await;
    }

    /// Waits for a condition to have this reason, and returns the status.
    pub(crate) async fn wait_until(&self, kind: &str, key: &str, type_: &str, reason: &str) -> Value {
        self.wait_for(kind, key, |object| says(object, type_, reason)).await["status"].take()
    }

    pub(crate) async fn roll_out(&self) -> Value {
        roll_out(self, GATE).await
    }

    pub(crate) async fn gate_says(&self, reason: &str) -> Value {
        self.wait_until("Proxy", GATE, "Ready", reason).await
    }

    /// Waits until an access file has `text`, or lacks it.
    pub(crate) async fn file_has(&self, file: &str, text: &str, has: bool) {
        self.wait_for("ConfigMap", "edge/gate-proxy", |map| {
            map["data"][file].as_str().unwrap().contains(text) == has
        })
        .await;
    }

    pub(crate) async fn must_get(&self, kind: &str, key: &str) -> Value {
        self.get(kind, key)
            .await
            .unwrap_or_else(|| panic!("there is no {kind} {key}"))
    }
}

impl std::ops::Deref for Edge {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}
