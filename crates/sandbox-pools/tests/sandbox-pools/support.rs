#![expect(clippy::needless_pass_by_value, reason = "reads better at the call")]

use std::{process::Command, time::Duration};

use kube_utils::{CancellationToken, Runtime};
use sandbox_pools::Options;
use serde_json::{Value, json};
pub(crate) use testkit::status::condition;
use testkit::{Account, Api, Chart, Cluster, Fault, Kubelet, Link, Replica, Task};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_sandbox-pools");
pub(crate) const SANDBOX: &str = "Sandbox";
pub(crate) const TEMPLATE: &str = "SandboxTemplate";
pub(crate) const POOL: &str = "SandboxWarmPool";
pub(crate) const CLAIM: &str = "SandboxClaim";
pub(crate) const PVC: &str = "PersistentVolumeClaim";
pub(crate) const CALM: Duration = Duration::from_millis(500);
/// A lag that outlasts any test.
pub(crate) const NEVER: Duration = Duration::from_hours(1);
pub(crate) const PAST: &str = "2020-01-01T00:00:00Z";

pub(crate) fn chart() -> Chart {
    Chart::new("sandbox-pools", "system")
}

pub(crate) fn chart_with_files() -> Chart {
    chart().with(&json!({"claimFiles": true}))
}

/// A Secret in `lab` with the key `token`.
pub(crate) fn secret(name: &str, labels: Value, token: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "lab", "name": name, "labels": labels}, "stringData": {"token": token}})
}

/// The spec of a template whose claims may read the Secrets with the label `shared=yes`.
pub(crate) fn offering_files() -> Value {
    json!({"sextet": {"claimFiles": {"mountPath": "/run/claim", "fromEnv": true, "allowedSecrets": {"matchLabels": {"shared": "yes"}}}}})
}

/// The spec of a claim whose file `token` is from this Secret.
pub(crate) fn reading(secret: &str) -> Value {
    json!({"sextet": {"files": [{"name": "token", "secretKeyRef": {"name": secret, "key": "token"}}]}})
}

/// The key of the Secret that a Pod mounts.
pub(crate) fn mounted(pod: &Value) -> String {
    format!(
        "lab/{}",
        pod["spec"]["volumes"][0]["secret"]["secretName"]
            .as_str()
            .unwrap_or_default()
    )
}

/// The spec of a template whose members wait with 100m of CPU, and may get 2.
pub(crate) fn resizable() -> Value {
    let mut spec = running("shell:1");
    spec["podTemplate"]["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "100m"}});
    spec["sextet"] = json!({"resize": [{"maxAllowed": {"cpu": 2}}]});
    spec
}

pub(crate) fn with_cpu(cpu: &str) -> Value {
    json!({"sextet": {"resources": [{"requests": {"cpu": cpu}}]}})
}

/// What the kubelet says that a Pod has.
pub(crate) fn cpu(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]["resources"]["requests"]["cpu"]
}

pub(crate) fn image(sandbox: &Value) -> &Value {
    &sandbox["spec"]["podTemplate"]["spec"]["containers"][0]["image"]
}

fn object(kind: &str, name: &str, mut spec: Value, more: Value) -> Value {
    json_patch::merge(&mut spec, &more);
    let group = if kind == SANDBOX { "" } else { "extensions." };
    json!({"apiVersion": format!("{group}agents.x-k8s.io/v1beta1"), "kind": kind, "metadata": {"namespace": "lab", "name": name}, "spec": spec})
}

pub(crate) fn running(image: &str) -> Value {
    json!({"podTemplate": {"spec": {"containers": [{"name": "main", "image": image, "ports": [{"containerPort": 8888}]}]}}})
}

pub(crate) fn volumes() -> Value {
    json!([{"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}])
}

pub(crate) fn sandbox(name: &str, spec: Value) -> Value {
    object(SANDBOX, name, running("shell:1"), spec)
}

/// The template `lab/shell`.
pub(crate) fn template(spec: Value) -> Value {
    object(TEMPLATE, "shell", running("shell:1"), spec)
}

/// The pool `lab/warm`.
pub(crate) fn pool(replicas: usize, spec: Value) -> Value {
    object(
        POOL,
        "warm",
        json!({"replicas": replicas, "sandboxTemplateRef": {"name": "shell"}}),
        spec,
    )
}

pub(crate) fn claim(name: &str, spec: Value) -> Value {
    object(CLAIM, name, json!({"warmPoolRef": {"name": "warm"}}), spec)
}

pub(crate) fn named(name: &str, mut object: Value) -> Value {
    object["metadata"]["name"] = name.into();
    object
}

pub(crate) fn owned_by(owner: &Value) -> Value {
    json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name(owner), "uid": owner["metadata"]["uid"],
        "controller": true, "blockOwnerDeletion": true,
    }])
}

pub(crate) fn is_ready(object: &Value) -> bool {
    condition(object, "Ready")["status"] == "True"
}

pub(crate) fn reason(object: &Value) -> &str {
    condition(object, "Ready")["reason"].as_str().unwrap_or_default()
}

pub(crate) fn message(object: &Value) -> &str {
    condition(object, "Ready")["message"].as_str().unwrap_or_default()
}

pub(crate) fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

/// The controller, or else the first owner.
pub(crate) fn owner(object: &Value) -> &Value {
    let owners = &object["metadata"]["ownerReferences"];
    let mut all = owners.as_array().into_iter().flatten();
    all.find(|owner| owner["controller"] == true).unwrap_or(&owners[0])
}

pub(crate) fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// A label or an annotation under `agents.x-k8s.io/`.
pub(crate) fn mark<'a>(object: &'a Value, kind: &str, key: &str) -> &'a Value {
    &object["metadata"][kind][format!("agents.x-k8s.io/{key}")]
}

/// The key of the Sandbox that a claim's status names.
pub(crate) fn bound(claim: &Value) -> String {
    format!(
        "lab/{}",
        claim["status"]["sandbox"]["name"].as_str().unwrap_or_default()
    )
}

/// Answers every `verb resource` with `code`, until another interception replaces this one.
pub(crate) fn refuse(link: &Link, verb: &'static str, resource: &'static str, code: u16) {
    link.intercept(move |request| {
        if request.verb == verb && request.resource == resource {
            Fault::Refuse(code)
        } else {
            Fault::None
        }
    });
}

/// Deletes a PVC, whether or not a Pod uses it.
pub(crate) async fn remove_volume(api: &Api, key: &str) {
    api.patch(PVC, key, json!({"metadata": {"finalizers": null}})).await;
    api.delete(PVC, key).await;
}

/// Does what the command in the message of a Sandbox or a claim says.
pub(crate) async fn accept_loss(api: &Api, shown: &Value) {
    let command: Vec<&str> = message(shown).split_once("kubectl ").unwrap().1.split(' ').collect();
    let ["-n", namespace, "annotate", "--overwrite", "sandbox", name, annotation] = command[..] else {
        panic!("{command:?}")
    };
    let (key, value) = annotation.split_once('=').unwrap();
    api.patch(
        SANDBOX,
        &format!("{namespace}/{name}"),
        json!({"metadata": {"annotations": {key: value}}}),
    )
    .await;
}

/// All four controllers in this process, without a Lease.
pub(crate) async fn run_all(client: kube::Client, options: Options) {
    let mut runtime = Runtime::new(client, &prometheus::Registry::new()).unwrap();
    sandbox_pools::install(&mut runtime, options).unwrap();
    runtime.run(CancellationToken::new()).await.unwrap();
}

/// A cluster with the chart's CRDs and RBAC, and a simulated kubelet.
pub(crate) struct Lab {
    pub(crate) account: Account,
    pub(crate) kubelet: Option<Kubelet>,
    pub(crate) cluster: Cluster,
}

impl Lab {
    pub(crate) async fn open() -> Self {
        Self::on(Cluster::start().await).await
    }

    pub(crate) async fn on(cluster: Cluster) -> Self {
        cluster.ensure_namespace("lab").await;
        Self {
            account: chart().grant_access(&cluster).await,
            kubelet: Some(Kubelet::start(&cluster)),
            cluster,
        }
    }

    /// With the permissions for claims' files.
    pub(crate) async fn with_files() -> Self {
        let mut lab = Self::open().await;
        lab.account = chart_with_files().grant_access(&lab).await;
        lab
    }

    pub(crate) async fn replica(&self, flags: &[&str]) -> Replica {
        replica(&self.account, &[&["--extensions"], flags].concat()).await
    }

    /// Someone who may write our four kinds in `lab`, and nothing else.
    pub(crate) async fn tenant(&self) -> Api {
        let rules = [
            "agents.x-k8s.io sandboxes get,create,patch,delete locally",
            "extensions.agents.x-k8s.io sandboxtemplates,sandboxwarmpools,sandboxclaims get,create,patch,delete locally",
        ];
        Api::from_kubeconfig(&self.account_with("lab/tenant", &rules).await.kubeconfig).await
    }

    pub(crate) async fn linked(&self, options: Options) -> (Link, Task) {
        let link = Link::to(&self.account.client).await;
        let task = Task::spawn(run_all(link.client(), options));
        (link, task)
    }

    /// Applies the default template and pool, and waits until the pool is full.
    pub(crate) async fn stock(&self, replicas: usize) {
        self.stock_with(replicas, json!({}), json!({})).await;
    }

    pub(crate) async fn stock_with(&self, replicas: usize, of_template: Value, of_pool: Value) {
        self.apply(&template(of_template)).await;
        self.apply(&pool(replicas, of_pool)).await;
        self.filled(replicas).await;
    }

    pub(crate) async fn filled(&self, replicas: usize) {
        let is_full =
            |pool: &Value| pool["status"]["replicas"] == replicas && pool["status"]["readyReplicas"] == replicas;
        self.wait_for(POOL, "lab/warm", is_full).await;
    }

    pub(crate) async fn members(&self) -> Vec<Value> {
        self.list(SANDBOX)
            .await
            .into_iter()
            .filter(|sandbox| owner(sandbox)["kind"] == POOL)
            .collect()
    }

    /// Stores an object, even one that the CRD refuses, and waits until its Ready condition has this reason.
    pub(crate) async fn reach(&self, object: &Value, wanted: &str) -> Value {
        let generation = self.apply_unchecked(object).await["metadata"]["generation"].take();
        let has_reason =
            |object: &Value| reason(object) == wanted && condition(object, "Ready")["observedGeneration"] == generation;
        self.wait_for(object["kind"].as_str().unwrap(), &testkit::key_of(object), has_reason)
            .await
    }

    pub(crate) async fn serve(&self, object: &Value) -> Value {
        self.reach(object, "DependenciesReady").await
    }
}

impl std::ops::Deref for Lab {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

pub(crate) async fn replica(account: &Account, flags: &[&str]) -> Replica {
    Replica::start(account, |link| {
        let mut command = command(link);
        command.args(flags);
        command
    })
    .await
}

pub(crate) fn command(link: &Link) -> Command {
    link.command(BINARY, "system")
}
