//! What etcd-operator needs on a real node: images of etcd, MinIO, and a client that writes.

mod client;
mod damage;
mod minio;
mod quorum;
mod upstream;

use std::{
    env,
    ops::Deref,
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::{Value, json};
use testkit::{Chart, eventually_within, repository, tool};

pub use self::{
    client::{Client, Writes},
    damage::restart_in_place,
    minio::Minio,
    upstream::Upstream,
};
use crate::{Live, storage};

/// What a new cluster gets if its spec names no version.
pub const DEFAULT_VERSION: &str = "v3.6.17";
/// The version that needs no Go to get.
pub const VERSION: &str = "v3.4.16";
/// Long enough for a roll on a busy machine.
const PATIENCE: Duration = Duration::from_mins(15);
const REPOSITORY: &str = "gcr.io/etcd-development/etcd";

/// A live cluster, with a namespace for etcd clusters.
pub struct Site {
    live: Live,
    namespace: String,
}

/// One EtcdCluster.
pub struct Etcd<'a> {
    site: &'a Site,
    name: String,
}

/// Whether this process runs beside the node of `hack/node`.
pub fn is_on_node() -> bool {
    env::var_os("SEXTET_NODE_DISK").is_some()
}

/// Installs `tools`, and runs this program again beside a new node. It returns whether that
/// succeeded, or why there can be no node.
pub fn run_on_node(tools: &[&str], args: &[&str]) -> Result<bool, String> {
    for check in [
        Command::new(repository().join("hack/tools")).args(tools),
        &mut node_checks(),
    ] {
        let output = check.stdin(Stdio::null()).output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr)
                .lines()
                .last()
                .unwrap_or_default()
                .to_owned());
        }
    }
    let mut node = Command::new(repository().join("hack/node"));
    node.args(["sh", "-c", "SEXTET_E2E_KUBECONFIG=$KUBECONFIG exec \"$@\"", "sh"]);
    Ok(node
        .arg(env::current_exe().unwrap())
        .args(args)
        .stdin(Stdio::null())
        .status()
        .unwrap()
        .success())
}

fn node_checks() -> Command {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(
        "[ $(id -u) = 0 ] && unshare --net --mount --cgroup true && [ -d /proc/sys/net/bridge ] \
         && command -v ip && command -v iptables && command -v conntrack \
         || { echo 'it needs root, namespaces, br_netfilter, ip, iptables and conntrack' >&2; exit 1; }",
    );
    shell
}

impl Site {
    /// Creates `namespace` and the namespaces `others`, and loads images of the etcd `versions`.
    pub async fn open(namespace: &str, others: &[&str], versions: &[&str]) -> Self {
        let live = Live::connect(&[&[namespace], others].concat()).await;
        for tag in versions {
            let args: Vec<String> = [format!("{REPOSITORY}:{tag}"), String::new()]
                .into_iter()
                .chain(etcd_files(tag))
                .collect();
            live.load_new_image(&args.iter().map(String::as_str).collect::<Vec<_>>())
                .await;
        }
        Self {
            live,
            namespace: namespace.to_owned(),
        }
    }

    /// Installs the chart's CRD, for an operator that runs as a plain process.
    pub async fn install_crd(&self) {
        let objects = Chart::new("etcd-operator", &self.namespace).render().await;
        self.install_crds(
            objects
                .into_iter()
                .filter(|object| object["kind"] == "CustomResourceDefinition"),
        )
        .await;
    }

    /// The namespace of the etcd clusters.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The cluster of this name, which need not exist yet.
    pub fn etcd(&self, name: &str) -> Etcd<'_> {
        Etcd {
            site: self,
            name: name.to_owned(),
        }
    }

    /// Creates a cluster with `spec`, by default of three members of [`VERSION`], and waits for it.
    pub async fn create(&self, name: &str, spec: Value) -> Etcd<'_> {
        let etcd = self.etcd(name);
        etcd.apply(spec).await;
        etcd.settled().await;
        etcd
    }
}

impl Deref for Site {
    type Target = Live;

    fn deref(&self) -> &Live {
        &self.live
    }
}

/// The path of `etcd`, `etcdctl` or `etcdutl` in the version `tag`.
pub fn etcd_program(program: &str, tag: &str) -> PathBuf {
    tool(&format!("{program}-{}", &tag[1..]))
}

/// What the image of the version `tag` holds, as `hack/image` takes it.
fn etcd_files(tag: &str) -> Vec<String> {
    let programs = ["etcd", "etcdctl", "etcdutl"]
        .into_iter()
        .take(if tag.starts_with("v3.4") { 2 } else { 3 });
    programs
        .map(|program| format!("{}=/usr/local/bin/{program}", etcd_program(program, tag).display()))
        .collect()
}

/// A `volumeClaimTemplate` that names the node's class, and so works while that is not the default.
pub fn volumes() -> Value {
    json!({"spec": {"accessModes": ["ReadWriteOnce"], "storageClassName": storage::CLASS, "resources": {"requests": {"storage": "4Gi"}}}})
}

impl Etcd<'_> {
    /// Its `namespace/name`.
    pub fn key(&self) -> String {
        self.key_of(&self.name)
    }

    /// The `namespace/name` of an object beside it.
    pub fn key_of(&self, name: &str) -> String {
        format!("{}/{name}", self.site.namespace)
    }

    /// Creates it, as [`Site::create`] does, without waiting.
    pub async fn apply(&self, spec: Value) -> Value {
        let mut resource = json!({
            "apiVersion": "etcd.f110.dev/v1alpha2", "kind": "EtcdCluster",
            "metadata": {"namespace": self.site.namespace, "name": self.name},
            "spec": {"members": 3, "version": VERSION, "defragmentSchedule": ""},
        });
        let Value::Object(fields) = spec else {
            panic!("a spec is an object")
        };
        let spec = resource["spec"].as_object_mut().unwrap();
        spec.extend(fields);
        spec.retain(|_, value| !value.is_null());
        self.site.apply(&resource).await
    }

    /// Patches its spec, and waits until it has settled.
    pub async fn edit(&self, spec: Value) -> Value {
        self.site.patch("EtcdCluster", &self.key(), json!({"spec": spec})).await;
        self.settled().await
    }

    /// Deletes the resource, and waits until its Pods are gone.
    pub async fn delete(&self) {
        self.site.delete("EtcdCluster", &self.key()).await;
        eventually_within(PATIENCE, "its Pods to go", async || {
            self.pods().await.is_empty().then_some(())
        })
        .await;
    }

    /// Waits until the condition `type_` has this reason, and returns its message.
    pub async fn says(&self, type_: &str, reason: &str) -> String {
        let status = self
            .wait(reason, |status| condition(status, type_)["reason"] == reason)
            .await;
        condition(&status, type_)["message"].as_str().unwrap().to_owned()
    }

    /// Creates an EtcdBackup or an EtcdRestore for it, and returns the status of that once it is carried out.
    pub async fn request(&self, kind: &str, name: &str, mut spec: Value) -> Value {
        spec["clusterName"] = json!(self.name);
        let metadata = json!({"namespace": self.site.namespace, "name": format!("{}-{name}", self.name)});
        let request = json!({"apiVersion": "etcd.f110.dev/v1alpha2", "kind": kind, "metadata": metadata, "spec": spec});
        let key = testkit::key_of(&self.site.apply(&request).await);
        eventually_within(PATIENCE, &key, async || {
            let status = self.site.get(kind, &key).await?["status"].take();
            assert_ne!(condition(&status, "Stalled")["status"], "True", "{status}");
            (condition(&status, "Ready")["status"] == "True").then_some(status)
        })
        .await
    }

    /// Deletes all its Pods and claims at once.
    pub async fn destroy(&self) {
        let selector = format!("--selector=etcdcluster.f110.dev/name={}", self.name);
        let namespace = format!("--namespace={}", self.site.namespace);
        self.site
            .kubectl(&["delete", "pvc,pod", "--now", "--wait=false", &selector, &namespace])
            .await;
    }

    /// Its status.
    pub async fn status(&self) -> Value {
        self.site.get("EtcdCluster", &self.key()).await.unwrap()["status"].take()
    }

    /// Waits until `holds` is true of its status.
    pub async fn wait(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let what = format!("{what} in {}", self.name);
        eventually_within(PATIENCE, &what, async || Some(self.status().await).filter(&holds)).await
    }

    /// Waits until the operator has seen the spec and has nothing left to do. Returns the status.
    pub async fn settled(&self) -> Value {
        let generation = self.site.get("EtcdCluster", &self.key()).await.unwrap()["metadata"]["generation"].take();
        let is_settled = |status: &Value| {
            let progressing = condition(status, "Progressing");
            progressing["observedGeneration"] == generation
                && progressing["status"] == "False"
                && status["phase"] == "Running"
        };
        self.wait("the end of all work", is_settled).await
    }

    /// Waits until none of the `gone` Pods is there any more, and it has settled.
    pub async fn recovered_from(&self, gone: &[Value]) -> Value {
        let is_new = async |old: &Value| {
            let pod = self.site.get("Pod", &testkit::key_of(old)).await;
            pod.is_some_and(|pod| pod["metadata"]["uid"] != old["metadata"]["uid"])
        };
        for old in gone {
            eventually_within(PATIENCE, &format!("a new {}", testkit::key_of(old)), async || {
                is_new(old).await.then_some(())
            })
            .await;
        }
        self.settled().await
    }

    /// Its members' Pods, by name.
    pub async fn pods(&self) -> Vec<Value> {
        let pods = self.site.pods(&self.site.namespace).await.into_iter();
        pods.filter(|pod| pod["metadata"]["labels"]["etcdcluster.f110.dev/name"] == self.name)
            .collect()
    }

    /// Deletes members' Pods with a second's grace, and returns them.
    pub async fn kill(&self, members: &[&str]) -> Vec<Value> {
        let mut pods = self.pods().await;
        pods.retain(|pod| members.iter().any(|member| pod["metadata"]["name"] == *member));
        let command = [
            "delete",
            "pod",
            "--now",
            "--wait=false",
            "--namespace",
            &self.site.namespace,
        ];
        self.site.kubectl(&[&command, members].concat()).await;
        pods
    }

    /// The name of the member that the status shows as the leader, and those of the others.
    pub async fn roles(&self) -> (String, Vec<String>) {
        let members = self.settled().await["members"].take();
        let named = |leads: bool| {
            let members = members
                .as_array()
                .unwrap()
                .iter()
                .filter(move |member| (member["leader"] == true) == leads);
            members.map(|member| member["name"].as_str().unwrap().to_owned())
        };
        (named(true).next().unwrap(), named(false).collect())
    }

    /// A client that goes through the client Service.
    pub async fn client(&self) -> Client {
        let service = self
            .site
            .get("Service", &self.key_of(&format!("{}-client", self.name)))
            .await
            .unwrap();
        self.client_at(&service["spec"]["clusterIP"]).await
    }

    /// A client of whoever has this address.
    pub async fn client_at(&self, address: &Value) -> Client {
        let secret = self
            .site
            .get("Secret", &self.key_of(&format!("etcd-{}-client-cert", self.name)))
            .await
            .unwrap();
        let host = format!("{}-client.{}.svc.cluster.local", self.name, self.site.namespace);
        Client::new(&host, address.as_str().unwrap().parse().unwrap(), &secret)
    }
}

/// The condition of this type in a status, or null.
pub fn condition(status: &Value, type_: &str) -> Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|condition| condition["type"] == type_)
        .cloned()
        .unwrap_or_default()
}

/// One field of each member in a status.
pub fn of_members(status: &Value, field: &str) -> Vec<Value> {
    status["members"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|member| member[field].clone())
        .collect()
}
