//! The standard checks.

use std::time::Duration;

use grant_issuer::{Controller, Issuer, Keys, Options, PrivateKey, api::ROTATE_ANNOTATION, load_or_create_keys};
use kube_utils::{CancellationToken, Clock, Key};
use serde_json::{Value, json};
use testkit::{
    Account, Cluster,
    checks::{Scenario, Step, Subject, TestClock, World, Worth},
    key_of, secret_entry,
};

use crate::support::{GRANT, KEY_SECRET, URL, allow_agents, chart, entry, grant, is_ready, part};

const WEB: &str = "shop/web";
const CHILD: &str = "shop/web-grant";

struct GrantIssuer;

impl Subject for GrantIssuer {
    const KINDS: &[&str] = &[GRANT, "Pod", "Secret"];
    const REPORTED: &[&str] = &[GRANT];

    async fn prepare(&self, cluster: &Cluster) -> Account {
        allow_agents(cluster, "shop").await;
        chart().grant_access(cluster).await
    }

    fn run(&self, client: kube::Client, clock: TestClock) -> impl Future<Output = ()> + Send + 'static {
        let mut options = Options::default();
        options.clock = Clock::from_fn(move || clock.now());
        options.key_secret = Some(Key::new("system", "grant-issuer-key"));
        async move {
            let keys = loop {
                match load_or_create_keys(client.clone(), "system", "grant-issuer-key").await {
                    Ok(keys) => break keys,
                    // The program ends, and the kubelet starts it again.
                    Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
                }
            };
            Controller::new(client, Issuer::new(keys, URL), options)
                .run(CancellationToken::new())
                .await
                .unwrap();
        }
    }

    fn normalize(&self, kind: &str, object: &mut Value) {
        if kind == "Secret" {
            let claims = secret_entry(object, "grant.jwt").map(|token| part(&token, 1));
            let entries: Vec<_> = object["data"].as_object().unwrap().keys().cloned().collect();
            let lifetime = claims
                .as_ref()
                .and_then(|claims| Some(claims["exp"].as_i64()? - claims["iat"].as_i64()?));
            object["data"] = json!({"entries": entries, "lifetime": lifetime, "grant": claims.map(|mut claims| claims["grant"].take())});
        }
        // These two depend on a uid and a random key.
        for annotation in ["spec-hash", "retire-at"] {
            if let Some(value) = object.pointer_mut(&format!("/metadata/annotations/issuer.fiberd.io~1{annotation}")) {
                *value = "set".into();
            }
        }
    }

    /// Children that are made anew have the current lease, and no token to send again.
    fn normalize_restored(&self, kind: &str, object: &mut Value) {
        if kind == "Pod" {
            object["spec"]["containers"][0]["args"][5].take();
        }
        object["metadata"]["annotations"]["issuer.fiberd.io/remint-at"].take();
    }

    fn worth(&self, _: &str, object: &Value, _: &World) -> Worth {
        if key_of(object) == KEY_SECRET {
            Worth::Prerequisite
        } else {
            Worth::Replaceable
        }
    }

    fn invariant(&self, world: &World) -> Result<(), String> {
        let pod = world.get("Pod", CHILD);
        let token = token(world);
        if !pod.is_null() && token.is_none() {
            return Err("a Pod has no token".into());
        }
        let Some(token) = token else { return Ok(()) };
        // In these stories the image's tag is the number of fibers that it was granted with.
        let fibers = &part(&token, 1)["grant"]["fibers"]["max"];
        if !pod.is_null() && pod["spec"]["containers"][0]["image"] != format!("agent:{fibers}") {
            return Err(format!("a running agent was given other terms: {fibers} fibers"));
        }
        let verdict = Issuer::new(published(world), URL).verify(&token, "web-grant.shop");
        verdict
            .map(drop)
            .map_err(|error| format!("the stored token does not verify: {error}"))
    }
}

fn token(world: &World) -> Option<String> {
    secret_entry(world.get("Secret", CHILD), "grant.jwt")
}

fn published(world: &World) -> Keys {
    let entry = |name| secret_entry(world.get("Secret", KEY_SECRET), name).map(|json| json.parse::<Value>().unwrap());
    let mut keys = entry("retired.json").map_or_else(Vec::new, |jwks| jwks["keys"].as_array().unwrap().clone());
    keys.extend(entry("key.json").into_iter().chain(entry("next.json")));
    Keys::from_jwks(json!({"keys": keys}).to_string().as_bytes()).unwrap()
}

fn sized(fibers: u32, more: &Value) -> Value {
    let mut grant = grant(
        "web",
        json!({"fibers": {"max": fibers}, "pod": {"image": format!("agent:{fibers}")}}),
    );
    json_patch::merge(&mut grant, more);
    grant
}

/// Whether the grant is ready with this many fibers, and status and Pod know the stored token.
fn serves(world: &World, fibers: u32) -> bool {
    let grant = world.get(GRANT, WEB);
    let claims = part(&token(world).unwrap_or_default(), 1);
    let expiry = &claims["grant"]["leaseExpiry"];
    is_ready(grant)
        && claims["grant"]["fibers"]["max"] == fibers
        && grant["status"]["expiresAt"] == *expiry
        && world.get("Pod", CHILD)["metadata"]["annotations"]["issuer.fiberd.io/expires-at"] == *expiry
}

fn created(fibers: u32, more: &Value) -> Step {
    Step::apply(sized(fibers, more)).until(move |world| serves(world, fibers))
}

/// Whether the stored token was minted after the clock had jumped by `minutes`.
fn renewed_after(world: &World, minutes: i64) -> bool {
    let issued = part(&token(world).unwrap_or_default(), 1)["iat"].as_i64();
    serves(world, 4) && issued > Some(jiff::Timestamp::now().as_second() + (minutes - 1) * 60)
}

fn creation() -> Scenario<GrantIssuer> {
    Scenario::new(GrantIssuer).when(created(4, &json!({"spec": {"lease": "2m", "fibers": {"warm": 5}}})))
}

fn first_start() -> Scenario<GrantIssuer> {
    // The grant is there before the controller has a key.
    Scenario::new(GrantIssuer).starting_late().when(created(4, &json!({})))
}

fn renewal() -> Scenario<GrantIssuer> {
    Scenario::new(GrantIssuer)
        .given(created(4, &json!({})))
        .when(Step::advance(Duration::from_mins(6), GRANT, WEB).until(|world| renewed_after(world, 6)))
        .same_as([created(4, &json!({}))], |_, _| {})
}

fn a_change_of_spec_under_recreate() -> Scenario<GrantIssuer> {
    let recreate = json!({"metadata": {"annotations": {"issuer.fiberd.io/update-policy": "Recreate"}}});
    Scenario::new(GrantIssuer)
        .given(created(4, &recreate))
        .when(created(8, &recreate))
        .same_as([created(8, &recreate)], |_, _| {})
}

fn a_change_of_spec_under_on_delete() -> Scenario<GrantIssuer> {
    let is_pending =
        |world: &World| world.get(GRANT, WEB)["status"]["message"] == "spec changed: delete pod web-grant to apply it";
    Scenario::new(GrantIssuer)
        .given(created(4, &json!({})))
        .when(Step::apply(sized(8, &json!({}))).until(is_pending).passing())
        .when(Step::delete("Pod", CHILD).until(|world| serves(world, 8)))
        .same_as([created(8, &json!({}))], |_, _| {})
}

fn a_change_of_lease_and_labels() -> Scenario<GrantIssuer> {
    let with = |lease, label: &str| json!({"spec": {"lease": lease, "pod": {"labels": {label: "yes"}}}});
    let has_changed = |world: &World| {
        let claims = part(&token(world).unwrap_or_default(), 1);
        serves(world, 4) && claims["exp"].as_i64() == claims["iat"].as_i64().map(|issued| issued + 3_600)
    };
    // A kept Pod keeps the lease that is in its arguments.
    let kept = |kind: &str, object: &mut Value| {
        if kind == "Pod" {
            object["spec"]["containers"][0]["args"][5].take();
        }
    };
    Scenario::new(GrantIssuer)
        .given(created(4, &with("10m", "old")))
        .when(Step::apply(sized(4, &with("1h", "new"))).until(has_changed))
        .same_as([created(4, &with("1h", "new"))], kept)
}

fn rotation() -> Scenario<GrantIssuer> {
    let has = |entry: &'static str| move |world: &World| world.get("Secret", KEY_SECRET)["data"][entry].is_string();
    let signs_anew = |world: &World| {
        let signing = secret_entry(world.get("Secret", KEY_SECRET), "key.json").unwrap();
        renewed_after(world, 9) && part(&token(world).unwrap(), 0)["kid"] == signing.parse::<Value>().unwrap()["kid"]
    };
    let annotations = |kind: &str, object: &mut Value| {
        if kind == "Secret" {
            object["metadata"]["annotations"] = json!({});
        }
    };
    let minutes = Duration::from_mins;
    Scenario::new(GrantIssuer)
        .given(created(4, &json!({})))
        .when(
            Step::patch(
                "Secret",
                KEY_SECRET,
                json!({"metadata": {"annotations": {ROTATE_ANNOTATION: "1"}}}),
            )
            .until(has("next.json")),
        )
        .when(Step::advance(minutes(3), "Secret", KEY_SECRET).until(has("retired.json")))
        .when(Step::advance(minutes(6), GRANT, WEB).until(signs_anew))
        .when(
            Step::advance(minutes(7), "Secret", KEY_SECRET)
                .until(move |world| !has("retired.json")(world) && renewed_after(world, 16)),
        )
        .same_as([created(4, &json!({}))], annotations)
}

/// The operator's own edit makes the stored token unverifiable, so the usual invariant cannot hold.
struct AfterReplacement;

impl Subject for AfterReplacement {
    const KINDS: &[&str] = GrantIssuer::KINDS;
    const REPORTED: &[&str] = &[GRANT];

    async fn prepare(&self, cluster: &Cluster) -> Account {
        GrantIssuer.prepare(cluster).await
    }

    fn run(&self, client: kube::Client, clock: TestClock) -> impl Future<Output = ()> + Send + 'static {
        GrantIssuer.run(client, clock)
    }

    fn normalize(&self, kind: &str, object: &mut Value) {
        GrantIssuer.normalize(kind, object);
    }

    fn normalize_restored(&self, kind: &str, object: &mut Value) {
        GrantIssuer.normalize_restored(kind, object);
    }

    fn worth(&self, kind: &str, object: &Value, world: &World) -> Worth {
        GrantIssuer.worth(kind, object, world)
    }
}

fn a_key_replaced_by_hand() -> Scenario<AfterReplacement> {
    let key = PrivateKey::generate().unwrap();
    let replace = Step::patch("Secret", KEY_SECRET, entry("key.json", &key.to_jwk()));
    let is_reminted =
        move |world: &World| serves(world, 4) && part(&token(world).unwrap(), 0)["kid"] == key.public().kid();
    Scenario::new(AfterReplacement)
        .given(created(4, &json!({})))
        .when(replace.until(is_reminted).passing())
        .when(Step::advance(Duration::from_mins(2), GRANT, WEB).until(|world| renewed_after(world, 2)))
        .same_as([created(4, &json!({}))], |_, _| {})
}

testkit::standard_checks!(
    creation,
    first_start,
    renewal,
    a_change_of_spec_under_recreate,
    a_change_of_spec_under_on_delete,
    a_change_of_lease_and_labels,
    rotation,
    a_key_replaced_by_hand
);
