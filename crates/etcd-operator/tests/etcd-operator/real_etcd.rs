//! A kubelet that runs real members for the cluster `shop/db`, each on a loopback address of its own.

use std::{
    collections::HashMap,
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    process::Command,
    time::Duration,
};

use etcd_operator::{
    Names, api,
    etcd::{Client, Credentials},
};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret};
use kube::{
    ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use kube_utils::{Object, meta};
use serde_json::{Value, json};
use testkit::{Process, Scratch, Task, tool};

/// It polls, since a watch hears nothing more once the cluster has been rewound.
const PAUSE: Duration = Duration::from_millis(100);
const DEADLINE: Duration = Duration::from_secs(1);
const MEMBERS: u8 = 3;
/// Without etcd's own check of a change there is no wait of 5 s, and only the operator guards the quorum.
const FLAGS: [&str; 5] = [
    "--heartbeat-interval=30",
    "--election-timeout=300",
    "--strict-reconfig-check=false",
    "--unsafe-no-fsync",
    "--enable-grpc-gateway=false",
];
/// A member finds its peers in a hosts file that only it sees, and knows no name server.
const WITH_HOSTS: &str = r#"mount --bind "$0" /etc/hosts && mount --bind /dev/null /etc/resolv.conf && exec "$@""#;

#[derive(Clone, prost::Message)]
struct Put {
    #[prost(string, tag = "1")]
    key: String,
}

#[derive(Clone, prost::Message)]
struct Range {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    end: String,
    #[prost(bool, tag = "7")]
    serializable: bool,
}

#[derive(Clone, prost::Message)]
struct Found {
    #[prost(message, repeated, tag = "2")]
    entries: Vec<Put>,
}

struct Kubelet {
    client: kube::Client,
    /// The first three bytes of each address, which set this kubelet apart from those of other tests.
    network: [u8; 3],
    /// By the Pod's uid.
    members: HashMap<String, Member>,
    /// Has a folder for each volume, by its name, which outlasts the claim as a real volume does.
    files: Scratch,
}

struct Member {
    process: Process,
    credentials: Credentials,
    client: Option<Client>,
}

/// Runs each Pod's etcd. A Pod is ready while that answers, and has its keys in `status.message`.
pub(crate) fn start_kubelet(client: kube::Client) -> Task {
    let mut kubelet = Kubelet {
        client,
        network: [127, fastrand::u8(1..), fastrand::u8(..)],
        members: HashMap::new(),
        // In memory, each member's empty log would be filled with 128 MB of zeros.
        files: Scratch::within(&std::env::temp_dir()),
    };
    let host = |index: u8| {
        let member = names().member(index.into());
        format!("{} {}\n", kubelet.address(&member), names().member_host(&member))
    };
    kubelet
        .files
        .write("hosts", (1..=MEMBERS).map(host).collect::<String>());
    Task::spawn(async move {
        loop {
            // After a conflict or an outage, the next round sees what is so by then.
            let _ = kubelet.round().await;
            tokio::time::sleep(PAUSE).await;
        }
    })
}

/// Writes a key as a client would, with the cluster's client Secret.
pub(crate) async fn put(client: kube::Client, key: &str) {
    let attempt = || async {
        let secret = objects::<Secret>(&client).get(&names().client_secret()).await.ok()?;
        let address = objects::<Pod>(&client).get("db-1").await.ok()?.status?.pod_ip?;
        let credentials = Credentials::from_secret(&names(), &secret).ok()?;
        let etcd = connect(address.parse().ok()?, &credentials).await?;
        let put = Put { key: key.to_owned() };
        etcd.call::<_, ()>("/etcdserverpb.KV/Put", put, DEADLINE).await.ok()
    };
    let attempts = async {
        while attempt().await.is_none() {
            tokio::time::sleep(PAUSE).await;
        }
    };
    tokio::time::timeout(testkit::PATIENCE, attempts).await.unwrap();
}

impl Kubelet {
    async fn round(&mut self) -> kube::Result<()> {
        let pods = objects::<Pod>(&self.client).list(&ListParams::default()).await?;
        self.members
            .retain(|uid, member| member.process.status().is_none() && pods.iter().any(|pod| meta::uid(pod) == uid));
        let claims = objects::<PersistentVolumeClaim>(&self.client);
        for claim in claims.list(&ListParams::default()).await? {
            let name = claim.name_any();
            let pod = pods.iter().find(|pod| pod.name_any() == name);
            let mut patch = match (claim.spec.clone().unwrap().volume_name, pod) {
                (_, None) if meta::is_deleting(&claim) => json!({"metadata": {"finalizers": null}}),
                (None, _) => json!({"spec": {"volumeName": format!("volume-{}", fastrand::u64(..))}}),
                (Some(volume), Some(pod)) => {
                    self.tend(pod, &volume).await?;
                    continue;
                }
                (Some(_), None) => continue,
            };
            patch["metadata"]["resourceVersion"] = json!(claim.resource_version());
            claims
                .patch(&name, &PatchParams::default(), &Patch::Merge(patch))
                .await?;
        }
        Ok(())
    }

    async fn tend(&mut self, pod: &Pod, volume: &str) -> kube::Result<()> {
        let address = self.address(meta::name(pod));
        if !self.members.contains_key(meta::uid(pod))
            && let Some(member) = self.start(pod, volume).await
        {
            self.members.insert(meta::uid(pod).to_owned(), member);
        }
        let mut status = json!({"podIP": address, "podIPs": [{"ip": address}]});
        if let Some(member) = self.members.get_mut(meta::uid(pod)) {
            let keys = member.keys(address).await;
            let etcd = json!({"name": "etcd", "ready": keys.is_some(), "started": true, "state": {"running": {}}});
            status["phase"] = json!("Running");
            status["containerStatuses"] = json!([etcd]);
            status["message"] = json!(keys);
        }
        let shown = json!(pod.status);
        let is_news = |field: &str| status.get(field).is_some_and(|value| *value != shown[field]);
        if ["podIP", "phase", "message"].into_iter().any(is_news) {
            let patch = json!({"metadata": {"resourceVersion": pod.resource_version()}, "status": status});
            objects::<Pod>(&self.client)
                .patch_status(meta::name(pod), &PatchParams::default(), &Patch::Merge(patch))
                .await?;
        }
        Ok(())
    }

    /// Starts the Pod's container, if all that it refers to is there.
    async fn start(&self, pod: &Pod, volume: &str) -> Option<Member> {
        let spec = json!(pod.spec);
        let container = &spec["containers"][0];
        let map = container["envFrom"][0]["configMapRef"]["name"].as_str()?;
        let env = objects::<ConfigMap>(&self.client).get(map).await.ok()?.data?;

        let mut args: Vec<String> = serde_json::from_value(container["args"].clone()).unwrap();
        let mut replace = |old: &str, new: &str| args.iter_mut().for_each(|arg| *arg = arg.replace(old, new));
        replace("0.0.0.0", &self.address(meta::name(pod)).to_string());
        let mut mounted = json!({});
        for mount in container["volumeMounts"].as_array()? {
            let mut volumes = spec["volumes"].as_array()?.iter();
            let source = volumes.find(|source| source["name"] == mount["name"])?;
            let secret = source["secret"]["secretName"].as_str();
            let folder = self.files.join(secret.unwrap_or(volume));
            fs::create_dir_all(&folder).unwrap();
            if let Some(name) = secret {
                let secret = objects::<Secret>(&self.client).get(name).await.ok()?;
                json_patch::merge(&mut mounted, &json!(secret.data));
                for (file, bytes) in secret.data? {
                    fs::write(folder.join(file), bytes.0).unwrap();
                }
            }
            replace(
                &format!("={}/", mount["mountPath"].as_str()?),
                &format!("={}/", folder.display()),
            );
        }

        let version = container["image"].as_str()?.rsplit_once(":v")?.1;
        let mut command = with_hosts(&self.files.join("hosts"));
        command.arg(tool(&format!("etcd-{version}")));
        Some(Member {
            process: Process::spawn(command.args(args).args(FLAGS).envs(env)),
            credentials: as_client(&mounted),
            client: None,
        })
    }

    fn address(&self, member: &str) -> Ipv4Addr {
        let [a, b, c] = self.network;
        Ipv4Addr::new(a, b, c, member.strip_prefix("db-").unwrap().parse().unwrap())
    }
}

impl Member {
    /// Such as `keys: a b`.
    async fn keys(&mut self, address: Ipv4Addr) -> Option<String> {
        let client = match self.client.take() {
            Some(client) => client,
            None => connect(address, &self.credentials).await?,
        };
        let all = Range {
            key: "\0".to_owned(),
            end: "\0".to_owned(),
            serializable: true,
        };
        let found: Found = client.call("/etcdserverpb.KV/Range", all, DEADLINE).await.ok()?;
        self.client = Some(client);
        let keys = found.entries.into_iter().map(|entry| entry.key);
        Some(keys.fold("keys:".to_owned(), |text, key| text + " " + &key))
    }
}

fn names() -> Names {
    Names::new("shop", "db", "cluster.local")
}

fn objects<K: Object<Scope = k8s_openapi::NamespaceResourceScope>>(client: &kube::Client) -> kube::Api<K> {
    kube::Api::namespaced(client.clone(), "shop")
}

/// A member that waits for its peers takes connections, and answers none.
async fn connect(address: Ipv4Addr, credentials: &Credentials) -> Option<Client> {
    let connect = Client::connect_over(SocketAddr::from((address, api::CLIENT_PORT)), credentials);
    tokio::time::timeout(DEADLINE / 4, connect).await.ok()?.ok()
}

fn with_hosts(hosts: &Path) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", WITH_HOSTS]);
    command
        .arg(hosts)
        .envs([("no_proxy", "*"), ("NO_PROXY", "*"), ("GOMAXPROCS", "1")]);
    command
}

/// Members call each other with their server certificate, so it does for a probe too.
fn as_client(mounted: &Value) -> Credentials {
    let data = json!({
        api::CA_CERT_FILE: mounted[api::CA_CERT_FILE],
        api::CLIENT_CERT_FILE: mounted[api::SERVER_CERT_FILE],
        api::CLIENT_KEY_FILE: mounted[api::SERVER_KEY_FILE],
    });
    Credentials::from_secret(&names(), &serde_json::from_value(json!({"data": data})).unwrap()).unwrap()
}
