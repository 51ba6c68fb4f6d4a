//! The standard checks, for the certificate and the leader's Endpoints.

use std::time::Duration;

use kube_utils::{CancellationToken, Clock, Runtime, Watch, pki::Certificate};
use serde_json::{Value, json};
use testkit::{
    Account, Cluster,
    checks::{Scenario, Step, Subject, TestClock, World, Worth},
};

use crate::{
    support::chart,
    unbounded::{self, CA_MAP, SECRET, SERVICE, VALIDATING, bundle, certificates, manifests, run_pod},
};

testkit::standard_checks!(
    all_is_made_behind_upstreams_service,
    an_authority_near_its_end_is_replaced
);

struct StandIn;

impl Subject for StandIn {
    const KINDS: &[&str] = &["Secret", "ConfigMap", "Endpoints", "EndpointSlice", VALIDATING.0];
    const REPORTED: &[&str] = &[];

    async fn prepare(&self, cluster: &Cluster) -> Account {
        let account = chart().grant_access(cluster).await;
        cluster.apply(&unbounded::service()).await;
        run_pod(cluster, "first", &["10.1.0.7"]).await;
        account
    }

    fn run(&self, client: kube::Client, clock: TestClock) -> impl Future<Output = ()> + Send + 'static {
        let mut runtime = Runtime::new(client, &prometheus::Registry::new()).unwrap();
        // These loops only poll, and the checks know that a controller has started by its first watch.
        runtime.cache::<site_cidr::api::Site>(Watch::all());
        let clock = Clock::from_fn(move || clock.now());
        site_cidr::stand_in::install(&mut runtime, "system", Some("first".to_owned()), 9999, clock);
        async move { runtime.run(CancellationToken::new()).await.unwrap() }
    }

    /// Keys differ from run to run.
    fn normalize(&self, _: &str, object: &mut Value) {
        let entries = object.get_mut("data").and_then(Value::as_object_mut);
        entries.into_iter().flatten().for_each(|(_, entry)| *entry = json!("…"));
        if let Some(bundle) = object.pointer_mut("/webhooks/0/clientConfig/caBundle") {
            *bundle = json!("…");
        }
    }

    fn worth(&self, kind: &str, object: &Value, _: &World) -> Worth {
        let metadata = &object["metadata"];
        if kind == "Secret" {
            Worth::Prerequisite
        } else if metadata["namespace"] == "system" || metadata["name"] == VALIDATING.1 {
            Worth::Replaceable
        } else {
            Worth::LeftAlone
        }
    }

    fn has_others_status(&self, _: &str) -> bool {
        false
    }
}

fn registered() -> Step {
    let mut configuration = manifests(&[VALIDATING.0], 9999).remove(0);
    // No call may go to the Service's address, which nothing here answers for.
    configuration["webhooks"][0]["rules"] = json!([]);
    Step::apply(configuration)
}

/// Whether the leader can be reached, and its certificate is signed by an authority that lasts.
fn is_served(world: &World) -> bool {
    let secret = world.get("Secret", SECRET);
    let is_lasting =
        |authority: &Certificate| authority.not_after() > jiff::Timestamp::now() + Duration::from_hours(9000);
    let signs = |authority: &Certificate| certificates(secret, "tls.crt")[0].is_issued_by(authority);
    let authorities = certificates(secret, "ca.crt");
    authorities
        .first()
        .is_some_and(|first| is_lasting(first) && signs(first))
        && *bundle(world.get(VALIDATING.0, VALIDATING.1)) == secret["data"]["ca.crt"]
        && (world.get("ConfigMap", CA_MAP)["data"]["ca.crt"].as_str()).map(unbounded::encoded)
            == Some(secret["data"]["ca.crt"].clone())
        && world.get("Endpoints", SERVICE)["subsets"][0]["addresses"][0]["ip"] == "10.1.0.7"
        && world.get("EndpointSlice", SERVICE)["endpoints"][0]["addresses"][0] == "10.1.0.7"
}

fn all_is_made_behind_upstreams_service() -> Scenario<StandIn> {
    Scenario::new(StandIn)
        .starting_late()
        .when(registered().until(is_served))
}

fn an_authority_near_its_end_is_replaced() -> Scenario<StandIn> {
    Scenario::new(StandIn)
        .starting_late()
        .given(registered())
        .when(Step::apply(unbounded::secret(20, 200)).until(is_served))
}
