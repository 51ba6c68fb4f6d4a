//! The standard checks. Each story runs only the controllers that it is about.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use kube::{
    ResourceExt,
    api::{ListParams, Patch, PatchParams, WatchParams},
};
use kube_utils::CancellationToken;
use proxy_operator::{Controller, Options, Part};
use serde_json::{Value, json};
use testkit::{
    Account, Api, Cluster, Task,
    checks::{Scenario, Step, Subject, TestClock, World, Worth},
};

use crate::{
    fake_github::FakeGitHub,
    hooks::{self, CI, PUSHES},
    routes::ingress,
    support::{
        BINDING, GATE, REPORTED, ROLE, apply_all, condition, example, object, only, prepare, rolled_out, says, secret,
        spec, start_datastore,
    },
};

testkit::standard_checks!(a_revocation_and_an_edit, ingresses, http_routes, hooks_come_and_go);
testkit::standard_checks!(slow: a_first_installation, a_contested_host);

fn run(client: kube::Client, options: Options) -> impl Future<Output = ()> {
    let controller = Controller::new(client, options);
    async move { controller.run(CancellationToken::new()).await.unwrap() }
}

fn applying(objects: Vec<Value>) -> Step {
    Step::new(move |api, _| {
        let objects = objects.clone();
        async move { apply_all(&api, objects).await }
    })
}

fn exists(kind: &'static str, key: &'static str) -> impl Fn(&World) -> bool {
    move |world| !world.get(kind, key).is_null()
}

/// Plays the controller that gives each object of a `kind` its `status`, also after a restore.
async fn reporting(api: &Api, kind: &str, status: fn(&Value) -> Value) -> Task {
    let objects = api.collection(kind, Some("edge")).await;
    let round = async move || {
        let listed = objects.list(&ListParams::default()).await?;
        for object in &listed {
            let patch = Patch::Merge(json!({"status": status(&json!(object))}));
            objects
                .patch_status(&object.name_any(), &PatchParams::default(), &patch)
                .await?;
        }
        let version = listed.metadata.resource_version.unwrap();
        objects
            .watch(&WatchParams::default(), &version)
            .await?
            .boxed()
            .try_next()
            .await
    };
    Task::spawn(async move {
        loop {
            // The rewind check takes the API server away.
            if round().await.is_err() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    })
}

struct Proxies;

impl Subject for Proxies {
    const KINDS: &[&str] = &[
        "Proxy",
        "Backend",
        ROLE,
        BINDING,
        "Secret",
        "ConfigMap",
        "Service",
        "Deployment",
        "PodDisruptionBudget",
        "Certificate",
        "EtcdCluster",
        "RpcPermission",
    ];
    const REPORTED: &[&str] = REPORTED;

    async fn prepare(&self, cluster: &Cluster) -> Account {
        prepare(cluster).await
    }

    fn run(&self, client: kube::Client, _: TestClock) -> impl Future<Output = ()> + Send + 'static {
        run(client, only(&[Part::Proxy]))
    }

    async fn start_run(&self, api: &Api) -> Option<Task> {
        Some(reporting(api, "Deployment", |it| rolled_out(&it["metadata"]["generation"])).await)
    }

    fn worth(&self, kind: &str, object: &Value, _: &World) -> Worth {
        let is_users = object["metadata"]["ownerReferences"].is_null();
        if matches!(kind, "Secret" | "EtcdCluster") || is_users {
            Worth::Data
        } else {
            Worth::Replaceable
        }
    }

    /// What is random: the generated Secrets, and what the API server assigns.
    fn normalize(&self, kind: &str, object: &mut Value) {
        if kind == "Secret" {
            object["data"]
                .as_object_mut()
                .unwrap()
                .values_mut()
                .for_each(|value| *value = "set".into());
        }
        // The admission check's stamp is another's annotation, which makes the Service an edited one.
        if let Some(Value::String(record)) = object.pointer_mut("/metadata/annotations/proxy.f110.dev~1installed") {
            *record = record.replace(r#","edited":["Service"]"#, "");
        }
        let random = [
            "/metadata/annotations/proxy.f110.dev~1secrets-hash",
            "/spec/clusterIP",
            "/spec/clusterIPs",
            "/spec/healthCheckNodePort",
            "/spec/ports/0/nodePort",
        ];
        random
            .iter()
            .for_each(|path| _ = object.pointer_mut(path).map(Value::take));
    }

    fn invariant(&self, world: &World) -> Result<(), String> {
        for deployment in world.all("Deployment") {
            let template = &deployment["spec"]["template"];
            if world.get("Proxy", GATE)["status"]["caSecretName"].is_null()
                || !template["metadata"]["annotations"]["checksum/secrets"].is_null()
            {
                return Err("a Secret is in use before it is recorded, or has changed".into());
            }
            for volume in template["spec"]["volumes"].as_array().unwrap() {
                let source = volume["secret"]["secretName"].as_str().map(|name| ("Secret", name));
                let (kind, name) =
                    source.unwrap_or_else(|| ("ConfigMap", volume["configMap"]["name"].as_str().unwrap()));
                if world.get(kind, &format!("edge/{name}")).is_null() {
                    return Err(format!("a Deployment mounts {kind} {name}, which does not exist"));
                }
            }
        }
        Ok(())
    }
}

/// The steps that bring the example's Proxy up, with `more` objects.
fn installation(more: Vec<Value>) -> Vec<Step> {
    let objects = [
        example("gate.yaml"),
        more,
        vec![secret("edge/gate-cert", "tls.crt", "a certificate")],
    ]
    .concat();
    let is_ready = |world: &World| {
        says(world.get("Proxy", GATE), "Ready", "Ready")
            && world
                .all("Backend")
                .all(|backend| says(backend, "Accepted", "Accepted"))
            && world.all(ROLE).all(|role| says(role, "Ready", "Accepted"))
            && world.all("RpcPermission").all(|it| says(it, "Ready", "Accepted"))
    };
    vec![
        applying(objects).until(exists("EtcdCluster", "edge/gate-datastore")),
        Step::new(async |api, _| start_datastore(&api, GATE).await).until(is_ready),
    ]
}

fn a_first_installation() -> Scenario<Proxies> {
    installation(Vec::new())
        .into_iter()
        .fold(Scenario::new(Proxies), Scenario::when)
}

fn a_revocation_and_an_edit() -> Scenario<Proxies> {
    let mut revoked = example("access.yaml");
    revoked.pop();
    let mut edited = example("gate.yaml").pop().unwrap();
    edited["spec"]["replicas"] = 0.into();
    revoked.push(edited);
    let is_revoked = |world: &World| world.get(ROLE, "edge/staff")["status"]["backends"] == json!([]);
    let is_scaled = |world: &World| {
        world.get("Deployment", GATE)["spec"]["replicas"] == 0 && says(world.get("Proxy", GATE), "Ready", "Ready")
    };
    installation(example("access.yaml"))
        .into_iter()
        .fold(Scenario::new(Proxies), Scenario::given)
        .when(Step::delete(BINDING, "edge/staff").until(is_revoked))
        .when(Step::patch("Proxy", GATE, spec(json!({"replicas": 0}))).until(is_scaled))
        .same_as(installation(revoked), |_, _| {})
}

/// The rival would win by its name, and by the order of one restore in two.
fn a_contested_host() -> Scenario<Proxies> {
    let asking = |key: &'static str, reason: &'static str| {
        let backend = object("Backend", key, spec(json!({"fqdn": "a.example.com"})));
        Step::apply(backend).until(move |world| says(world.get("Backend", key), "Ready", reason))
    };
    let has_moved = |world: &World| says(world.get("Backend", "media/app"), "Ready", "Accepted");
    installation(Vec::new())
        .into_iter()
        .fold(Scenario::new(Proxies), Scenario::given)
        .given(asking("shop/web", "Accepted"))
        .when(asking("media/app", "Conflict"))
        .when(Step::delete("Backend", "shop/web").until(has_moved))
}

struct Routes(Part);

impl Subject for Routes {
    const KINDS: &[&str] = &["Ingress", "Backend", "GatewayClass", "Gateway", "HTTPRoute"];
    /// The part that writes a Backend's status does not run here.
    const REPORTED: &[&str] = &[];

    async fn prepare(&self, cluster: &Cluster) -> Account {
        prepare(cluster).await
    }

    fn run(&self, client: kube::Client, _: TestClock) -> impl Future<Output = ()> + Send + 'static {
        run(client, only(&[self.0]))
    }

    fn has_others_status(&self, _: &str) -> bool {
        false
    }

    fn invariant(&self, world: &World) -> Result<(), String> {
        let is_held = |backend: &Value| {
            let ingress = backend["metadata"]["annotations"]["backend.f110.dev/ingress-name"].as_str();
            ingress.is_none_or(|ingress| world.get("Ingress", ingress)["metadata"]["finalizers"].is_array())
        };
        world
            .all("Backend")
            .all(is_held)
            .then_some(())
            .ok_or("a public Backend could outlive its Ingress".into())
    }
}

fn serves(hosts: &'static [&str]) -> impl Fn(&World) -> bool {
    move |world| world.all("Backend").map(|backend| &backend["spec"]["fqdn"]).eq(hosts)
}

fn ingresses() -> Scenario<Routes> {
    let class = || example("ingress.yaml").remove(0);
    Scenario::new(Routes(Part::Ingress))
        .given(applying(vec![class(), ingress("old", &["c.org"])]).until(serves(&["c.org"])))
        .when(Step::delete("Ingress", "edge/old").until(|world| world.all("Ingress").count() == 0))
        .when(Step::apply(ingress("news", &["a.org", "b.org"])).until(serves(&["a.org", "b.org"])))
        .when(Step::apply(ingress("news", &["a.org"])).until(serves(&["a.org"])))
        .same_as(
            [applying(vec![class(), ingress("news", &["a.org"])]).until(serves(&["a.org"]))],
            |_, _| {},
        )
}

fn http_routes() -> Scenario<Routes> {
    let at = |hosts: &'static [&str]| {
        let mut objects = example("gateway.yaml");
        objects[2]["spec"]["hostnames"] = json!(hosts);
        applying(objects).until(move |world| {
            serves(hosts)(world)
                && says(world.get("GatewayClass", "gate"), "Accepted", "Accepted")
                && says(world.get("Gateway", GATE), "Accepted", "Accepted")
                && condition(
                    &world.get("HTTPRoute", "edge/handbook")["status"]["parents"][0],
                    "Accepted",
                )["status"]
                    == "True"
        })
    };
    Scenario::new(Routes(Part::Gateway))
        .given(at(&["a.example.com"]))
        .when(at(&["b.example.com"]))
        .same_as([at(&["b.example.com"])], |_, _| {})
}

struct Hooks(FakeGitHub);

impl Subject for Hooks {
    const KINDS: &[&str] = &["Backend"];
    const REPORTED: &[&str] = &[];

    async fn prepare(&self, cluster: &Cluster) -> Account {
        prepare(cluster).await
    }

    fn run(&self, client: kube::Client, _: TestClock) -> impl Future<Output = ()> + Send + 'static {
        run(client, hooks::options(&self.0))
    }

    async fn start_run(&self, api: &Api) -> Option<Task> {
        let served =
            |_: &Value| json!({"deployedBy": [{"namespace": "edge", "name": "gate", "url": "https://ci.example.com"}]});
        Some(reporting(api, "Backend", served).await)
    }

    fn has_others_status(&self, _: &str) -> bool {
        false
    }

    /// The id is GitHub's, and the annotation holds a version. The goals look at the hooks themselves.
    fn normalize(&self, _: &str, backend: &mut Value) {
        let random = [
            "/status/webhookConfiguration/0/id",
            "/metadata/annotations/proxy.f110.dev~1github-credentials",
        ];
        random
            .iter()
            .for_each(|path| _ = backend.pointer_mut(path).map(Value::take));
    }
}

async fn hooks_come_and_go() -> Scenario<Hooks> {
    let github = FakeGitHub::start().await;
    let deployed = |repository: &'static str| {
        let github = github.clone();
        let backend = hooks::backend(&json!({"repositories": [repository]}));
        Step::apply(backend).until(move |world| {
            let backend = world.get("Backend", CI);
            let ids = github.state().hooks.keys().copied().collect::<Vec<_>>();
            let recorded = backend["status"]["webhookConfiguration"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|hook| &hook["id"]);
            says(backend, "WebhooksReady", "Registered")
                && recorded.eq(&ids)
                && github.ours() == [PUSHES.replace("acme/app", repository)]
        })
    };
    let emptied = github.clone();
    let scene = Step::new(move |api, _| {
        emptied.state().hooks.clear();
        async move { hooks::set_scene(&api).await }
    });
    let remaining = github.clone();
    Scenario::new(Hooks(github.clone()))
        .given(scene.clone())
        .when(deployed("acme/app"))
        .when(
            Step::delete("Backend", CI)
                .until(move |world| world.get("Backend", CI).is_null() && remaining.ours().is_empty()),
        )
        .when(deployed("acme/new"))
        // A rewind makes the cluster forget the last hook, so it is one that the story asks for again.
        .when(deployed("acme/app"))
        .same_as([scene, deployed("acme/app")], |_, _| {})
}
