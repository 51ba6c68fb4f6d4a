use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, api::ObjectMeta};
use kube_utils::{CancellationToken, Failure, Key, Next, Reconciler, Runtime, RuntimeError, Watch};
use parking_lot::Mutex;
use prometheus::Registry;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use testkit::{Cluster, Link, Task, free_port, http_get, until};

/// A ConfigMap as a type that most ConfigMaps do not fit.
#[derive(Clone, Debug, Serialize, Deserialize, kube::Resource)]
#[resource(inherit = ConfigMap)]
pub(crate) struct Picky {
    pub(crate) metadata: ObjectMeta,
    data: PickyData,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct PickyData {
    value: char,
}

pub(crate) fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "shop", "name": name}, "data": {"value": value}})
}

pub(crate) fn key(name: &str) -> Key {
    Key::new("shop", name)
}

pub(crate) fn shop() -> Watch {
    Watch::all().within("shop")
}

/// `name=value`
pub(crate) fn summary(map: &ConfigMap) -> String {
    format!("{}={}", map.name_any(), map.data.as_ref().unwrap()["value"])
}

pub(crate) fn runtime(link: &Link) -> Runtime {
    Runtime::new(link.client(), &Registry::new()).unwrap()
}

/// Installs a definition, and waits until the API server publishes its schema.
pub(crate) async fn install_published(cluster: &Cluster, definition: Value) {
    let path = format!("/openapi/v3/apis/{}/v1", definition["spec"]["group"].as_str().unwrap());
    cluster.install_crds([definition]).await;
    until("the schema to be published", async || {
        let request = http::Request::get(&path).body(Vec::new());
        cluster.client().request_text(request.unwrap()).await.is_ok()
    })
    .await;
}

/// A list that tasks add to.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub(crate) fn push(&self, line: impl Into<String>) {
        self.0.lock().push(line.into());
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.0.lock().clone()
    }

    pub(crate) fn count(&self, line: &str) -> usize {
        self.0.lock().iter().filter(|other| *other == line).count()
    }

    pub(crate) async fn wait_for(&self, line: &str) {
        until(&format!("{line:?} to be logged"), async || self.count(line) > 0).await;
    }
}

/// A reconciler that does not wait for anything.
pub(crate) struct Pass<F>(pub(crate) F);

impl<F: Fn(&Key) -> Result<Next, Failure> + Send + Sync + 'static> Reconciler for Pass<F> {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        (self.0)(key)
    }
}

/// A runtime at work, with its admin server.
pub(crate) struct Running {
    pub(crate) admin: String,
    pub(crate) stop: CancellationToken,
    pub(crate) task: Task<Result<(), RuntimeError>>,
}

impl Running {
    pub(crate) async fn start(mut runtime: Runtime) -> Self {
        let addr = format!("127.0.0.1:{}", free_port());
        let stop = CancellationToken::new();
        runtime
            .listen(&addr.parse().unwrap(), runtime.admin_routes(false))
            .await
            .unwrap();
        Self {
            admin: format!("http://{addr}"),
            task: Task::spawn(runtime.run(stop.clone())),
            stop,
        }
    }

    pub(crate) async fn leading(runtime: Runtime) -> Self {
        let running = Self::start(runtime).await;
        running.wait_until_leading(true).await;
        running
    }

    pub(crate) async fn wait_until_leading(&self, leading: bool) {
        until("the lead to change", async || {
            self.state().await["lease"]["leading"] == leading
        })
        .await;
    }

    pub(crate) async fn get(&self, path: &str) -> testkit::Reply {
        http_get(&format!("{}{path}", self.admin)).await.unwrap()
    }

    pub(crate) async fn state(&self) -> Value {
        self.get("/debug/state").await.json()
    }
}
