//! The standard checks can fail: each is shown a toy controller with the flaw that it looks for.
//!
//! The toy keeps, for the ConfigMap `toy/order`, one Secret with the same `size`.

use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams, PostParams},
    runtime::watcher::{self, Event},
};
use serde_json::{Value, json};
use testkit::{
    Account, Cluster,
    checks::{Scenario, Step, Subject, TestClock, World, Worth},
};

#[derive(Clone, Copy, PartialEq)]
enum Toy {
    Sound,
    /// Stamps the order whenever it starts.
    Chatty,
    /// Creates the Secret under a random name, and only then records that it has.
    Forgetful,
    /// Ignores what a relist brings.
    Deaf,
    /// Never updates the Secret.
    Stubborn,
    /// Makes another Secret for an order that has been filled, if the first is not there yet.
    Hasty,
    /// Takes annotations off the order.
    Fussy,
    /// Does not try again after a refusal.
    Resigned,
    /// Resumes its watch whatever has happened.
    Trusting,
}

impl Toy {
    async fn fulfil(self, client: &kube::Client, order: &ConfigMap) -> kube::Result<()> {
        let orders = Api::<ConfigMap>::namespaced(client.clone(), "toy");
        let secrets = Api::<Secret>::namespaced(client.clone(), "toy");
        let size = &order.labels()["size"];
        let params = PatchParams::default();
        let labels = |labels: Value| Patch::Merge(json!({"metadata": {"labels": labels}}));
        let name = if self == Self::Forgetful {
            "generateName"
        } else {
            "name"
        };
        let secret = serde_json::from_value(json!({"metadata": {name: "goods", "labels": {"size": size}}})).unwrap();
        if self == Self::Fussy && !order.annotations().is_empty() {
            let plain = Patch::Merge(json!({"metadata": {"annotations": null}}));
            orders.patch("order", &params, &plain).await?;
        }
        match secrets.get_opt("goods").await? {
            None if order.labels().contains_key("filled") && self != Self::Hasty => {}
            None => drop(secrets.create(&PostParams::default(), &secret).await?),
            Some(goods) if goods.labels()["size"] == *size || self == Self::Stubborn => {}
            Some(_) => drop(secrets.patch("goods", &params, &labels(json!({"size": size}))).await?),
        }
        if order.labels().get("filled") != Some(size) {
            orders.patch("order", &params, &labels(json!({"filled": size}))).await?;
        }
        Ok(())
    }

    async fn insist(self, client: &kube::Client, order: &ConfigMap) {
        while self.fulfil(client, order).await.is_err() && self != Self::Resigned {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

impl Subject for Toy {
    const KINDS: &[&str] = &["ConfigMap", "Secret"];
    const REPORTED: &[&str] = &[];

    async fn prepare(&self, cluster: &Cluster) -> Account {
        cluster
            .account_with("toy/toy", &["core configmaps,secrets get,list,watch,create,patch"])
            .await
    }

    fn run(&self, client: kube::Client, _: TestClock) -> impl Future<Output = ()> + Send + 'static {
        let toy = *self;
        async move {
            let orders = Api::<ConfigMap>::namespaced(client.clone(), "toy");
            if toy == Self::Chatty {
                let stamp = json!({"metadata": {"annotations": {"seen": jiff::Timestamp::now()}}});
                let _ = orders
                    .patch("order", &PatchParams::default(), &Patch::Merge(stamp))
                    .await;
            }
            let watch = || watcher::watcher(orders.clone(), watcher::Config::default()).boxed();
            let mut events = watch();
            let mut lists = 0;
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::Init) => lists += 1,
                    Ok(Event::InitApply(_)) if toy == Self::Deaf && lists > 1 => {}
                    Ok(Event::InitApply(order) | Event::Apply(order)) => toy.insist(&client, &order).await,
                    Err(_) if toy == Self::Sound => events = watch(),
                    _ => {}
                }
            }
        }
    }

    fn normalize(&self, kind: &str, object: &mut Value) {
        if kind == "Secret" {
            object["metadata"]["name"] = "goods".into();
        }
    }

    fn worth(&self, kind: &str, _: &Value, _: &World) -> Worth {
        if kind == "Secret" {
            Worth::Data
        } else {
            Worth::Replaceable
        }
    }

    fn invariant(&self, world: &World) -> Result<(), String> {
        if world.all("Secret").count() > 1 {
            Err("one order was filled twice".into())
        } else {
            Ok(())
        }
    }
}

fn order(size: &'static str) -> Step {
    let metadata = json!({"namespace": "toy", "name": "order", "labels": {"size": size}});
    Step::apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
        .until(move |world| world.get("ConfigMap", "toy/order")["metadata"]["labels"]["filled"] == size)
}

fn story(toy: Toy) -> Scenario<Toy> {
    let scenario = Scenario::new(toy)
        .when(order("small"))
        .when(order("large"))
        .same_as([order("large")], |_, _| {});
    if toy == Toy::Sound {
        scenario
    } else {
        scenario.patience(Duration::from_secs(5))
    }
}

fn assert_fails(outcome: Result<usize, String>, parts: &[&str]) {
    let why = outcome.expect_err("the check should fail");
    assert!(parts.iter().all(|part| why.contains(part)), "{why}");
}

#[tokio::test]
async fn a_sound_controller_passes_with_a_crash_at_each_write() {
    let scenario = story(Toy::Sound);
    let checks = scenario.rehearse().await.unwrap();
    let runs = [
        checks.quiet().await,
        checks.crash().await,
        checks.stale().await,
        checks.edit().await,
    ];
    assert_eq!(runs, [Ok(1), Ok(2 * 4), Ok(3), Ok(1)]);
}

#[tokio::test]
async fn the_quiet_check_catches_a_write_at_start_up() {
    let outcome = story(Toy::Chatty).rehearse().await.unwrap().quiet().await;
    assert_fails(outcome, &["after a restart", "patch configmaps toy/order"]);
}

#[tokio::test]
async fn the_crash_check_catches_a_create_that_is_not_idempotent() {
    let outcome = story(Toy::Forgetful).rehearse().await.unwrap().crash().await;
    assert_fails(outcome, &["dying before write 2", "one order was filled twice"]);
}

#[tokio::test]
async fn the_stale_check_catches_work_lost_in_a_relist() {
    let outcome = story(Toy::Deaf).rehearse().await.unwrap().stale().await;
    assert_fails(outcome, &["Expiring", "step 1 never reached its goal"]);
}

#[tokio::test]
async fn the_edit_check_catches_a_child_that_is_never_updated() {
    let outcome = story(Toy::Stubborn).rehearse().await.unwrap().edit().await;
    assert_fails(outcome, &["the end state differs", r#"-      "size": "small""#]);
}

#[tokio::test]
#[ignore = "slow: run with -- --ignored slow_checks"]
async fn a_sound_controller_passes_the_slow_checks() {
    let scenario = story(Toy::Sound);
    let checks = scenario.rehearse().await.unwrap();
    let runs = [checks.restore().await, checks.admission().await, checks.rewind().await];
    assert_eq!(runs, [Ok(4), Ok(1 + 3), Ok(1)]);
}

#[tokio::test]
#[ignore = "slow: run with -- --ignored slow_checks"]
async fn the_slow_checks_catch_data_that_a_restore_replaces() {
    let outcome = story(Toy::Hasty).rehearse().await.unwrap().restore().await;
    assert_fails(outcome, &["Stripped", "Secret toy/goods was lost or replaced"]);
}

#[tokio::test]
#[ignore = "slow: run with -- --ignored slow_checks"]
async fn the_slow_checks_catch_a_fight_with_a_webhook() {
    let outcome = story(Toy::Fussy).rehearse().await.unwrap().admission().await;
    assert_fails(outcome, &["with its writes changed", "never comes to rest"]);
}

#[tokio::test]
#[ignore = "slow: run with -- --ignored slow_checks"]
async fn the_slow_checks_catch_a_refusal_that_is_taken_as_final() {
    let outcome = story(Toy::Resigned).rehearse().await.unwrap().admission().await;
    assert_fails(outcome, &["CREATE secrets refused", "step 1 never reached its goal"]);
}

#[tokio::test]
#[ignore = "slow: run with -- --ignored slow_checks"]
async fn the_slow_checks_catch_a_watch_from_the_future() {
    let outcome = story(Toy::Trusting).rehearse().await.unwrap().rewind().await;
    assert_fails(outcome, &["afterwards, step 1 never reached its goal"]);
}
