use std::sync::Arc;

use kube_utils::{Key, Next};
use parking_lot::Mutex;
use sandbox_pools::{Controller, EventSink, Options, Part};
use serde_json::json;

use crate::support::{CLAIM, Lab, bound, claim, is_ready, pool, template};

#[tokio::test]
async fn each_controller_reconciles_one_object_on_its_own() {
    let lab = Lab::open().await;
    let heard = Arc::new(Mutex::new(Vec::new()));
    let mut options = Options::default();
    let sink = Arc::clone(&heard);
    options.claims.events = EventSink::Custom(Arc::new(move |_, _, reason, _| sink.lock().push(reason.to_owned())));
    let pass = async |part, name: &str| {
        Controller::new(lab.account.client.clone(), options.clone())
            .reconcile(part, &Key::new("lab", name))
            .await
    };
    for object in [template(json!({})), claim("mine", json!({})), claim("other", json!({}))] {
        lab.apply(&object).await;
    }
    assert_eq!(
        pass(Part::Claim, "mine").await.unwrap_err().reason(),
        Some("WarmPoolNotFound")
    );
    assert_eq!(pass(Part::Template, "shell").await, Ok(Next::OnChange));
    lab.apply(&pool(1, json!({}))).await;
    pass(Part::WarmPool, "warm").await.unwrap();
    assert!(matches!(pass(Part::WarmPool, "warm").await, Ok(Next::After(_))));

    let member = lab.members().await.remove(0);
    pass(Part::Sandbox, crate::support::name(&member)).await.unwrap();
    lab.wait_for("Pod", &testkit::key_of(&member), is_ready).await;
    pass(Part::Sandbox, crate::support::name(&member)).await.unwrap();
    assert_eq!(pass(Part::Claim, "mine").await, Ok(Next::OnChange));
    assert_eq!(
        bound(&lab.get(CLAIM, "lab/mine").await.unwrap()),
        testkit::key_of(&member)
    );
    assert!(lab.get(CLAIM, "lab/other").await.unwrap()["status"]["conditions"].is_null());
    assert_eq!(*heard.lock(), ["WarmPoolNotFound", "SandboxAdopted"]);
}
