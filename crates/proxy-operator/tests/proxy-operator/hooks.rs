//! Hooks on GitHub. Only that controller runs, and the tests do what the one for Proxies would.

use std::time::Duration;

use axum::{Json, response::IntoResponse};
use kube_utils::{CancellationToken, Clock};
use proxy_operator::{Controller, Options, Part};
use serde_json::{Value, json};
use testkit::{Api, Fault, Link, Task, status::own_fields, until};

use crate::{
    fake_github::{FakeGitHub, credentials, refusal},
    support::{CALM, Edge, GATE, apply_all, condition, example, only, secret, spec},
};

pub(crate) const CI: &str = "edge/ci";
pub(crate) const PUSHES: &str = "acme/app https://ci.example.com/hook [push] first";
const READY: &str = "WebhooksReady";

pub(crate) fn options(github: &FakeGitHub) -> Options {
    let mut options = only(&[Part::GitHub]);
    let clock = github.state().clock.clone();
    options.github_api_url = github.url.parse().unwrap();
    options.clock = Clock::from_fn(move || clock.now());
    options
}

pub(crate) async fn set_scene(api: &Api) {
    let secrets = [
        credentials("edge/github-app", true),
        secret("edge/gate-github-secret", "webhook_secret", "first"),
    ];
    apply_all(api, secrets.into_iter().chain(example("gate.yaml").pop())).await;
    api.patch_status(
        "Proxy",
        GATE,
        json!({"ready": true, "githubWebhookSecretName": "gate-github-secret"}),
    )
    .await;
}

/// The example's Backend, with `github` merged into its hooks.
pub(crate) fn backend(github: &Value) -> Value {
    let mut backend = example("hooks.yaml").remove(0);
    json_patch::merge(
        &mut backend["spec"]["permissions"][0]["webhookConfiguration"]["github"],
        github,
    );
    backend
}

pub(crate) async fn deploy(api: &Api, backend: &Value) {
    api.apply(backend).await;
    serve(api, &testkit::key_of(backend), &[("gate", "ci")]).await;
}

/// Says that these Proxies serve the Backend, at these hosts under example.com.
async fn serve(api: &Api, backend: &str, hosts: &[(&str, &str)]) {
    let entry = |(proxy, host): &(&str, &str)| json!({"namespace": "edge", "name": proxy, "url": format!("https://{host}.example.com")});
    api.patch_status(
        "Backend",
        backend,
        json!({"deployedBy": hosts.iter().map(entry).collect::<Value>()}),
    )
    .await;
}

struct Scene {
    edge: Edge,
    github: FakeGitHub,
}

impl Scene {
    async fn new() -> Self {
        let edge = Edge::open().await;
        set_scene(&edge).await;
        Self {
            github: edge.github.clone(),
            edge,
        }
    }

    async fn run(&self) -> (Link, Task) {
        let link = Link::to(&self.edge.account.client).await;
        let controller = self.run_through(&link);
        (link, controller)
    }

    fn run_through(&self, link: &Link) -> Task {
        let controller = Controller::new(link.client(), options(&self.github));
        Task::spawn(async move { controller.run(CancellationToken::new()).await.unwrap() })
    }

    async fn has(&self, hooks: &[&str]) {
        until(&format!("the hooks {hooks:?}"), async || self.github.ours() == hooks).await;
    }

    /// Moves the clock on, and touches the Backend, whose timer would have fired meanwhile.
    async fn advance(&self, by: Duration) {
        let clock = self.github.state().clock.clone();
        clock.advance(by);
        self.edge
            .patch(
                "Backend",
                CI,
                json!({"metadata": {"annotations": {"poked": clock.now()}}}),
            )
            .await;
    }

    /// Runs a controller that dies between creating the last of `hooks` and recording it.
    async fn crash_after_creating(&self, hooks: &[&str]) {
        let link = Link::to(&self.edge.account.client).await;
        let count = hooks.len();
        link.intercept(move |request| {
            let is_last = request.body["status"]["webhookConfiguration"]
                .as_array()
                .is_some_and(|ids| ids.len() == count);
            if is_last { Fault::Swallow } else { Fault::None }
        });
        let controller = self.run_through(&link);
        self.has(hooks).await;
        drop(controller);
        link.close().await;
        assert_eq!(
            self.edge.must_get("Backend", CI).await["status"]["webhookConfiguration"][count - 1],
            Value::Null
        );
    }

    async fn fails_with(&self, text: &str) -> Value {
        let has_text = |backend: &Value| {
            condition(&backend["status"], READY)["message"]
                .as_str()
                .is_some_and(|message| message.contains(text))
        };
        self.edge.wait_for("Backend", CI, has_text).await
    }
}

#[tokio::test]
async fn hooks_follow_the_spec_the_secret_and_github() {
    let scene = Scene::new().await;
    let edge = &scene.edge;
    let github = &scene.github;
    let (link, _controller) = scene.run().await;
    apply_all(edge, example("access.yaml")).await;
    deploy(edge, &backend(&json!({"repositories": ["other/app", "acme/app"]}))).await;
    scene.fails_with("other/app: GitHub answered 404").await;
    edge.wait_for_event("ci", "Warning WebhookError: other/app").await;
    assert_eq!(
        (github.ours(), edge.source_of("WebhookError").await),
        (vec![PUSHES.into()], "github-controller".into())
    );
    edge.apply(&backend(&json!({}))).await;
    let status = edge.wait_until("Backend", CI, READY, "Registered").await;
    assert_eq!(
        json!([status["webhookConfiguration"][0]["id"], status["deployedBy"][0]["name"]]),
        json!([1, "gate"])
    );
    assert!(!link.writes().iter().any(|write| write.contains("wiki")));

    let calls = github.count("");
    scene.advance(Duration::from_mins(30)).await;
    link.settle(CALM).await;
    assert_eq!((github.count(""), github.count("POST app/")), (calls, 1));

    edge.apply(&backend(&json!({"path": "elsewhere", "events": ["issues"]})))
        .await;
    scene
        .has(&["acme/app https://ci.example.com/elsewhere [issues] first"])
        .await;
    edge.wait_for_event("ci", "Warning WebhookUnreachable: deliveries to /elsewhere")
        .await;
    // A token that GitHub has revoked early.
    github.state().tokens.clear();
    let rotated = edge
        .apply(&secret("edge/gate-github-secret", "webhook_secret", "second"))
        .await;
    let edited = "acme/app https://ci.example.com/elsewhere [issues] second";
    scene.has(&[edited]).await;
    assert_eq!((github.count("POST repos/"), github.count("POST app/")), (1, 2));

    let version = format!(r#""secretVersion":{}"#, rotated["metadata"]["resourceVersion"]);
    let claims = "/metadata/annotations/proxy.f110.dev~1github-credentials";
    edge.wait_for("Backend", CI, |backend| {
        backend.pointer(claims).unwrap().as_str().unwrap().contains(&version)
    })
    .await;

    // Only a timer is left to start the hourly check.
    link.settle(CALM).await;
    github.state().hooks.clear();
    let lists = github.count("GET");
    scene.advance(Duration::from_secs(3_597)).await;
    scene.has(&[edited]).await;
    assert_eq!((github.count("POST app/"), github.count("GET")), (3, lists + 1));

    // A token is not used in its last minute.
    link.settle(CALM).await;
    for (seconds, content_type, tokens) in [(3_300, "form", 3), (250, "json", 4)] {
        github.state().clock.advance(Duration::from_secs(seconds));
        edge.apply(&backend(&json!({"contentType": content_type}))).await;
        edge.wait_until("Backend", CI, READY, "Registered").await;
        assert_eq!(github.count("POST app/"), tokens);
        assert_eq!(github.state().hooks[&2]["config"]["content_type"], content_type);
    }

    edge.patch("Backend", CI, spec(json!({"permissions": null}))).await;
    let released = edge
        .wait_for("Backend", CI, |backend| backend["metadata"]["finalizers"].is_null())
        .await;
    assert_eq!(
        (
            github.ours(),
            own_fields(&released["status"]).as_object().unwrap().len()
        ),
        (vec![], 1)
    );
    assert_eq!(released["status"]["conditions"], Value::Null);
    assert!(
        !released["metadata"]["annotations"]
            .to_string()
            .contains("github-credentials")
    );
}

#[tokio::test]
async fn a_hook_that_exists_is_adopted() {
    let scene = Scene::new().await;
    let edge = &scene.edge;
    let github = &scene.github;
    let hook = |url: &str| json!({"config": {"url": url, "secret": "stale"}});
    (0..150).for_each(|number| {
        _ = github
            .state()
            .add("acme/app", hook(&format!("https://other.test/{number}")));
    });
    ["acme/app", "acme/late"]
        .iter()
        .for_each(|repository| _ = github.state().add(repository, hook("https://ci.example.com/hook")));
    let _running = scene.run().await;
    deploy(edge, &backend(&json!({}))).await;
    assert_eq!(
        edge.wait_until("Backend", CI, READY, "Registered").await["webhookConfiguration"][0]["id"],
        151
    );
    assert_eq!(github.count("POST repos/"), 0);

    // As if it had been made between our list and our create.
    github.state().script.push_back(Json(json!([])).into_response());
    edge.apply(&backend(&json!({"repositories": ["acme/app", "acme/late"]})))
        .await;
    edge.wait_until("Backend", CI, READY, "Registered").await;
    assert_eq!(github.ours(), [PUSHES, &PUSHES.replace("app", "late")]);
    assert_eq!((github.count("POST repos/"), github.state().hooks.len()), (1, 152));

    github.state().script.push_back(refusal(500, "Server Error"));
    edge.delete("Backend", CI).await;
    edge.wait_gone("Backend", CI).await;
    assert_eq!((github.ours(), github.state().hooks.len()), (vec![], 150));
}

#[tokio::test]
async fn a_hook_that_was_never_recorded_does_not_leak() {
    let scene = Scene::new().await;
    let edge = &scene.edge;
    deploy(edge, &backend(&json!({}))).await;
    scene.crash_after_creating(&[PUSHES]).await;
    edge.apply(&backend(&json!({"repositories": ["acme/new"]}))).await;
    scene.crash_after_creating(&[&PUSHES.replace("app", "new")]).await;
    edge.delete("Backend", CI).await;
    let running = scene.run().await;
    edge.wait_gone("Backend", CI).await;
    assert_eq!(scene.github.ours(), [""; 0]);

    // Nor does one that was made again, beside another that is on record.
    let both = [PUSHES, &PUSHES.replace("ci.", "twin.")];
    edge.apply(&backend(&json!({}))).await;
    serve(edge, CI, &[("gate", "ci"), ("gate", "twin")]).await;
    edge.wait_for("Backend", CI, |backend| {
        condition(&backend["status"], READY)["reason"] == "Registered"
    })
    .await;
    drop(running);
    scene.github.state().hooks.pop_first();
    scene.crash_after_creating(&both).await;
    edge.delete("Backend", CI).await;
    let running = scene.run().await;
    edge.wait_gone("Backend", CI).await;
    assert_eq!(scene.github.ours(), [""; 0]);
    drop(running);

    // Without credentials it has to stay, but not in silence.
    deploy(edge, &backend(&json!({}))).await;
    scene.crash_after_creating(&[PUSHES]).await;
    edge.delete("Secret", "edge/github-app").await;
    edge.delete("Backend", CI).await;
    let _running = scene.run().await;
    edge.wait_for_event(
        "ci",
        "Warning WebhookOrphaned: hooks to https://ci.example.com/hook may exist in acme/app",
    )
    .await;
    edge.wait_gone("Backend", CI).await;
}

#[tokio::test]
async fn a_hook_goes_with_its_host_and_a_copy_cannot_delete_it() {
    let scene = Scene::new().await;
    let edge = &scene.edge;
    let github = &scene.github;
    let (link, _controller) = scene.run().await;
    deploy(edge, &backend(&json!({}))).await;
    let recorded = async |key, id: i64| {
        let has_id = |backend: &Value| {
            backend["status"]["webhookConfiguration"][0]["id"] == id
                && condition(&backend["status"], READY)["reason"] == "Registered"
        };
        edge.wait_for("Backend", key, has_id).await
    };
    let metadata = recorded(CI, 1).await["metadata"].take();
    let mut copy = backend(&json!({}));
    let copied = json!({"name": "heir", "annotations": metadata["annotations"], "finalizers": metadata["finalizers"]});
    json_patch::merge(&mut copy["metadata"], &copied);
    // As in another cluster, where nothing else has the hook on record.
    let records = edge.must_get("Backend", CI).await["status"]["webhookConfiguration"].take();
    link.settle(CALM).await;
    edge.patch_status("Backend", CI, json!({"webhookConfiguration": null}))
        .await;
    edge.apply(&copy).await;
    edge.wait_until("Backend", "edge/heir", READY, "WaitingForProxy").await;
    edge.patch_status("Backend", CI, json!({"webhookConfiguration": records}))
        .await;
    assert_eq!(github.count("DELETE"), 0);

    serve(edge, "edge/heir", &[("gate", "ci")]).await;
    recorded("edge/heir", 1).await;
    serve(edge, CI, &[("gate", "moved")]).await;
    recorded(CI, 2).await;
    assert_eq!(github.ours(), [PUSHES, &PUSHES.replace("ci.", "moved.")]);
}

#[tokio::test]
async fn a_restored_backend_finds_its_hooks_again_or_names_them() {
    let scene = Scene::new().await;
    let edge = &scene.edge;
    let github = &scene.github;
    let running = scene.run().await;
    deploy(edge, &backend(&json!({}))).await;
    edge.wait_until("Backend", CI, READY, "Registered").await;
    drop(running);
    let saved = crate::restore::lose(edge, "Backend", CI).await;
    let _running = scene.run().await;

    // Until it is served, it may as well be a copy in another cluster.
    edge.apply(&saved).await;
    edge.wait_until("Backend", CI, READY, "WaitingForProxy").await;
    edge.delete("Backend", CI).await;
    edge.wait_gone("Backend", CI).await;
    let warning = "Warning WebhookOrphaned: hooks to https://ci.example.com/hook may exist in acme/app";
    edge.wait_for_event("ci", warning).await;
    assert_eq!(github.ours(), [PUSHES]);

    deploy(edge, &saved).await;
    edge.wait_until("Backend", CI, READY, "Registered").await;
    assert_eq!((github.ours(), github.count("POST repos/")), (vec![PUSHES.into()], 1));
    let claims = edge.must_get("Backend", CI).await["metadata"]["annotations"].to_string();
    assert_eq!(claims.matches("https://").count(), 1, "{claims}");
    edge.delete("Backend", CI).await;
    edge.wait_gone("Backend", CI).await;
    assert_eq!(github.ours(), [""; 0]);
}

#[tokio::test]
async fn each_proxy_signs_its_own_hook_once_it_has_a_secret() {
    let scene = Scene::new().await;
    let edge = &scene.edge;
    let github = &scene.github;
    let _running = scene.run().await;
    let mut door = example("gate.yaml").pop().unwrap();
    door["metadata"]["name"] = "door".into();
    // The Proxies' own namespace needs no grant.
    apply_all(edge, [door, credentials("data/app", true)]).await;
    edge.apply(&backend(
        &json!({"credentialSecretNamespace": "data", "credentialSecretName": "app"}),
    ))
    .await;
    serve(edge, CI, &[("gate", "ci"), ("door", "door")]).await;
    scene.fails_with("Proxy edge/door has no webhook Secret yet").await;
    edge.patch_status(
        "Proxy",
        "edge/door",
        json!({"ready": true, "githubWebhookSecretName": "door-secret"}),
    )
    .await;
    edge.apply(&secret("edge/door-secret", "webhook_secret", "other")).await;
    edge.wait_until("Backend", CI, READY, "Registered").await;
    assert_eq!(
        github.ours(),
        [PUSHES, "acme/app https://door.example.com/hook [push] other"]
    );

    // A repository that the App may no longer see looks like one that is gone.
    github.state().script.push_back(refusal(404, "Not Found"));
    edge.delete("Backend", CI).await;
    edge.wait_gone("Backend", CI).await;
    edge.wait_for_event("ci", "Warning WebhookOrphaned: hooks [1, 2] stay in acme/app")
        .await;
}

#[tokio::test]
async fn a_repository_that_is_renamed_keeps_its_hook() {
    let scene = Scene::new().await;
    let edge = &scene.edge;
    let github = &scene.github;
    let _running = scene.run().await;
    deploy(edge, &backend(&json!({}))).await;
    edge.wait_until("Backend", CI, READY, "Registered").await;
    github.state().rename("acme/app", "acme/api");
    let hook = "acme/api https://ci.example.com/hook [issues] first";
    for repository in ["acme/app", "acme/api"] {
        edge.apply(&backend(&json!({"repositories": [repository], "events": ["issues"]})))
            .await;
        edge.wait_until("Backend", CI, READY, "Registered").await;
        assert_eq!((github.ours(), github.count("DELETE")), (vec![hook.into()], 0));
    }
    github.state().rename("acme/api", "acme/last");
    edge.delete("Backend", CI).await;
    edge.wait_gone("Backend", CI).await;
    assert_eq!(github.ours(), [""; 0]);
}

#[tokio::test]
async fn a_backend_whose_hooks_cannot_be_deleted_names_them_and_goes() {
    let scene = Scene::new().await;
    let edge = &scene.edge;
    let github = &scene.github;
    let _running = scene.run().await;
    let elsewhere = FakeGitHub::start().await;
    let moved = |to: &str| ([("location", format!("{to}/repos/acme/app/hooks"))], refusal(301, "")).into_response();
    let register = async |name: &str| {
        let mut backend = backend(&json!({}));
        backend["metadata"]["name"] = name.into();
        deploy(edge, &backend).await;
        let key = format!("edge/{name}");
        edge.wait_until("Backend", &key, READY, "Registered").await;
        key
    };
    for (name, script, code) in [
        ("forbidden", vec![refusal(403, "Resource not accessible")], 403),
        ("abroad", vec![moved(&elsewhere.url)], 301),
        ("circular", (0..4).map(|_| moved(&github.url)).collect(), 301),
        ("uninstalled", vec![], 404),
    ] {
        let key = register(name).await;
        if script.is_empty() {
            github.state().is_uninstalled = true;
            github.state().tokens.clear();
        }
        github.state().script.extend(script);
        edge.delete("Backend", &key).await;
        edge.wait_gone("Backend", &key).await;
        let warning = format!(
            "Warning WebhookOrphaned: hooks [1] stay in acme/app, and must be deleted by hand, because GitHub answered {code}"
        );
        edge.wait_for_event(name, &warning).await;
    }
    assert_eq!(elsewhere.count(""), 0);

    // A rate limit ends.
    github.state().is_uninstalled = false;
    register("ci").await;
    let limit = refusal(403, "You have exceeded a secondary rate limit");
    github.state().script.push_back(limit);
    edge.delete("Backend", CI).await;
    scene.fails_with("rate limit").await;
    scene.advance(Duration::from_mins(2)).await;
    edge.wait_gone("Backend", CI).await;
    assert_eq!(github.ours(), [""; 0]);
}

#[tokio::test]
async fn a_rate_limit_pauses_the_installation_and_a_link_elsewhere_is_not_followed() {
    let scene = Scene::new().await;
    let edge = &scene.edge;
    let github = &scene.github;
    let (link, _controller) = scene.run().await;
    let elsewhere = FakeGitHub::start().await;
    let next = format!("<{}/repos/acme/app/hooks>; rel=\"next\"", elsewhere.url);
    let script = [
        ([("link", next)], Json(json!([]))).into_response(),
        ([("retry-after", "600")], refusal(429, "")).into_response(),
    ];
    github.state().script.extend(script);
    deploy(edge, &backend(&json!({}))).await;
    edge.wait_for_event(
        "ci",
        "Warning WebhookError: acme/app: no usable answer from GitHub: its next page",
    )
    .await;
    scene.fails_with("rate limit").await;
    let calls = github.count("");

    let mut other = backend(&json!({"repositories": ["acme/other"]}));
    other["metadata"]["name"] = "other".into();
    deploy(edge, &other).await;
    edge.wait_until("Backend", "edge/other", READY, "WebhookError").await;
    scene.advance(Duration::from_mins(5)).await;
    link.settle(CALM).await;
    assert_eq!((github.count(""), elsewhere.count("")), (calls, 0));
    scene.advance(Duration::from_mins(6)).await;
    edge.wait_until("Backend", CI, READY, "Registered").await;
}

#[tokio::test]
async fn credentials_must_be_granted_whole_and_present() {
    let scene = Scene::new().await;
    let edge = &scene.edge;
    let github = &scene.github;
    let _running = scene.run().await;
    let mut tenant = backend(&json!({"credentialSecretNamespace": "edge"}));
    tenant["metadata"]["namespace"] = "tenant".into();
    deploy(edge, &tenant).await;
    edge.wait_until("Backend", "tenant/ci", READY, "RefNotPermitted").await;
    edge.wait_for_event(
        "ci",
        "Warning WebhookError: acme/app: Secret edge/github-app needs the annotation",
    )
    .await;

    deploy(edge, &backend(&json!({"appIdKey": "key.pem"}))).await;
    assert!(
        !scene
            .fails_with("its entry key.pem is not a decimal id")
            .await
            .to_string()
            .contains("PRIVATE")
    );
    edge.apply(&backend(&json!({"credentialSecretName": "none"}))).await;
    scene.fails_with("there is no Secret edge/none").await;
    edge.delete("Backend", CI).await;
    edge.wait_gone("Backend", CI).await;
    assert_eq!(github.count(""), 0);

    let mut shared = credentials("edge/github-app", false);
    shared["metadata"]["annotations"] = json!({"proxy.f110.dev/allow-from-namespaces": "tenant"});
    edge.apply(&shared).await;
    edge.wait_until("Backend", "tenant/ci", READY, "Registered").await;
    edge.delete("Secret", "edge/github-app").await;
    edge.delete("Backend", "tenant/ci").await;
    edge.wait_for_event("ci", "Warning WebhookOrphaned: hooks [1] stay in acme/app")
        .await;
    edge.wait_gone("Backend", "tenant/ci").await;
}

#[tokio::test]
async fn the_program_registers_a_served_backend_and_logs_no_secret() {
    let (edge, replica) = Edge::running(&[]).await;
    let github = &edge.github;
    let link = Link::to(&edge.account.client).await;
    edge.apply(&backend(&json!({}))).await;
    edge.wait_for_event("ci", "Warning WebhookError: acme/app: there is no Secret")
        .await;
    replica.link.settle(CALM).await;
    drop(replica);
    edge.apply(&credentials("edge/github-app", true)).await;

    github.state().script.push_back(refusal(503, "Unavailable"));
    let unknown =
        "No writes are due.\n\nProblems:\n  Backend edge/ci: the hooks in acme/app are unknown: GitHub answered 503";
    let (code, plan) = edge.plan(&link, &[]).await;
    assert!(code == 1 && plan.starts_with(unknown), "{plan}");
    let (_, plan) = edge.plan(&link, &[]).await;
    assert!(
        plan.contains("create the hook to https://ci.example.com/hook in acme/app") && github.ours().is_empty(),
        "{plan}"
    );

    let replica = edge.replica(&["--log-level=trace"]).await;
    edge.wait_until("Backend", CI, READY, "Registered").await;
    let signing = testkit::secret_entry(
        &edge.must_get("Secret", "edge/gate-github-secret").await,
        "webhook_secret",
    )
    .unwrap();
    assert_eq!(github.ours(), [PUSHES.replace("first", &signing)]);
    edge.delete("Proxy", GATE).await;
    until("the hook to go with its Proxy", async || github.ours().is_empty()).await;
    let said = replica.program.stderr() + &plan;
    assert!(
        [signing.as_str(), "ghs_", "Bearer", "PRIVATE KEY"]
            .iter()
            .all(|secret| !said.contains(secret)),
        "{said}"
    );
}
