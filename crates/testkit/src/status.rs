//! The rules that every status of ours keeps, which are those that Flux and kstatus go by.

use std::process::Command;

use serde_json::{Value, json};

use crate::{Cluster, Scratch, key_of, run, tool, until};

/// What a definition makes `observedGeneration` until the first pass.
const UNOBSERVED: i64 = -1;

/// The condition of this type, or null.
pub fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let mut all = object["status"]["conditions"].as_array().into_iter().flatten();
    all.find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
}

/// What the status says of the current spec: `Ready`, `Reconciling`, `Stalled`, `Inactive` or `Unknown`,
/// followed by ` Reason: message`. It is empty until the controller has seen that spec.
pub fn state(object: &Value) -> String {
    let ready = condition(object, "Ready");
    if ready["observedGeneration"] != object["metadata"]["generation"] {
        return String::new();
    }
    let mut types = ["Ready", "Reconciling", "Stalled"].into_iter();
    let otherwise = if ready["status"] == "False" {
        "Inactive"
    } else {
        "Unknown"
    };
    let health = types
        .find(|type_| condition(object, type_)["status"] == "True")
        .unwrap_or(otherwise);
    let [reason, message] = ["reason", "message"].map(|field| ready[field].as_str().unwrap_or_default());
    format!("{health} {reason}: {message}")
}

/// A status without the common fields, for a test of the others.
pub fn own_fields(status: &Value) -> Value {
    let mut fields = status.as_object().cloned().unwrap_or_default();
    fields.retain(|name, _| name != "conditions" && name != "observedGeneration");
    fields.into()
}

/// What must hold at every moment, for an object of a kind whose status is ours.
pub fn check(object: &Value) -> Result<(), String> {
    let generation = object["metadata"]["generation"].as_i64();
    let observed = object["status"]["observedGeneration"].as_i64();
    let ready = condition(object, "Ready");
    if observed.is_none() {
        return Err("it has no observedGeneration, so it would count as ready before its first pass".into());
    }
    if observed > generation {
        return Err("its observedGeneration is ahead of its generation".into());
    }
    if observed != Some(UNOBSERVED) && ready.is_null() {
        return Err("it has been observed, and has no Ready".into());
    }
    let is_paused = !condition(object, "Paused").is_null();
    if !ready.is_null() && ready["observedGeneration"].as_i64() != observed && (!is_paused || ready["status"] == "True")
    {
        return Err("its Ready and its observedGeneration speak of different generations".into());
    }
    check_conditions(object)
}

/// What must hold once the controller has come to rest.
pub fn check_at_rest(object: &Value) -> Result<(), String> {
    check(object)?;
    let is_going = !object["metadata"]["deletionTimestamp"].is_null();
    if state(object).is_empty() && !is_going {
        return Err("it says nothing of the current generation".into());
    }
    Ok(())
}

/// The rules that need no more than the conditions, and so can judge a patch.
pub(crate) fn check_conditions(object: &Value) -> Result<(), String> {
    let ready = condition(object, "Ready");
    let present = |type_| Some(condition(object, type_)).filter(|condition| !condition.is_null());
    for (type_, condition) in ["Reconciling", "Stalled", "Paused"]
        .into_iter()
        .filter_map(|it| Some((it, present(it)?)))
    {
        if condition["status"] != "True" {
            return Err(format!("it has {type_} while that is not true"));
        }
        if type_ != "Paused" && ready["status"] != "False" {
            return Err(format!("it has {type_} while Ready is not false"));
        }
        if condition["observedGeneration"] != ready["observedGeneration"] {
            return Err(format!("its {type_} and its Ready speak of different generations"));
        }
    }
    if present("Reconciling").and(present("Stalled")).is_some() {
        return Err("it has both Reconciling and Stalled".into());
    }
    let is_said = |field: &str| ready[field].as_str().is_some_and(|text| !text.is_empty());
    if !ready.is_null() && (!is_said("reason") || (ready["status"] != "True" && !is_said("message"))) {
        return Err("its Ready does not say why".into());
    }
    Ok(())
}

/// Fails unless `helm install --wait` and `kubectl wait` accept `good`. Its controller must be running.
pub async fn assert_passes_wait(cluster: &Cluster, good: &Value) {
    let user = User::new(cluster, good).await;
    let (code, output) = user.helm_install("45s").await;
    assert_eq!(code, 0, "{output}");
    let (code, output) = user.kubectl(&["wait", "--for=condition=Ready", "--timeout=0"]).await;
    assert_eq!(code, 0, "{output}");
}

/// Fails unless both refuse `broken`, and `kubectl get -o wide` shows `cause`.
pub async fn assert_fails_wait(cluster: &Cluster, broken: &Value, cause: &str) {
    let user = User::new(cluster, broken).await;
    let (code, output) = user.helm_install("2s").await;
    assert!(code != 0 && output.contains("not ready"), "{output}");
    let kind = broken["apiVersion"].as_str().unwrap().split('/').next().unwrap();
    let kind = format!("{}.{kind}", broken["kind"].as_str().unwrap());
    let stored = cluster
        .wait_for(&kind, &key_of(broken), |it| state(it).contains(cause))
        .await;
    check_at_rest(&stored).unwrap();
    until("kubectl to show the cause", async || {
        user.kubectl(&["get", "--output=wide"]).await.1.contains(cause)
    })
    .await;
    let (code, output) = user.kubectl(&["wait", "--for=condition=Ready", "--timeout=0"]).await;
    assert!(code != 0 && output.contains("condition not met"), "{output}");
}

/// Someone with a chart that holds one object.
struct User<'a> {
    cluster: &'a Cluster,
    home: Scratch,
}

impl<'a> User<'a> {
    async fn new(cluster: &'a Cluster, object: &Value) -> Self {
        if let Some(namespace) = object["metadata"]["namespace"].as_str() {
            cluster.ensure_namespace(namespace).await;
        }
        let home = Scratch::new();
        std::fs::create_dir_all(home.join("chart/templates")).unwrap();
        home.write(
            "chart/Chart.yaml",
            json!({"apiVersion": "v2", "name": "one", "version": "1.0.0"}).to_string(),
        );
        home.write("chart/object.json", object.to_string());
        home.write("chart/templates/object.yaml", r#"{{ .Files.Get "object.json" }}"#);
        Self { cluster, home }
    }

    async fn helm_install(&self, timeout: &str) -> (i32, String) {
        let release = format!("one-{:x}", fastrand::u32(..));
        let words = [
            "install",
            "--wait",
            "--disable-openapi-validation",
            "--timeout",
            timeout,
            &release,
        ];
        run(self.command("helm").args(words).arg(self.home.join("chart"))).await
    }

    async fn kubectl(&self, words: &[&str]) -> (i32, String) {
        run(self
            .command("kubectl")
            .args(words)
            .arg("--filename")
            .arg(self.home.join("chart/object.json")))
        .await
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(tool(program));
        command
            .env("HOME", self.home.join(""))
            .env("KUBECONFIG", self.cluster.control_plane().kubeconfig());
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(observed: Option<i64>, conditions: &[(&str, &str, i64)]) -> Value {
        let condition = |(type_, status, generation): &(&str, &str, i64)| json!({"type": type_, "status": status, "observedGeneration": generation, "reason": "R", "message": "m"});
        let conditions: Vec<Value> = conditions.iter().map(condition).collect();
        json!({"metadata": {"generation": 2}, "status": {"observedGeneration": observed, "conditions": conditions}})
    }

    #[test]
    fn each_rule_can_be_broken() {
        let unready = ("Ready", "False", 2);
        let stalled = ("Stalled", "True", 2);
        for (broken, why) in [
            (object(None, &[]), "no observedGeneration"),
            (object(Some(3), &[unready]), "ahead"),
            (object(Some(2), &[]), "no Ready"),
            (object(Some(2), &[("Ready", "True", 1)]), "different generations"),
            (object(Some(2), &[("Ready", "True", 2), stalled]), "Ready is not false"),
            (object(Some(2), &[unready, ("Reconciling", "False", 2)]), "not true"),
            (
                object(Some(2), &[unready, ("Stalled", "True", 1)]),
                "different generations",
            ),
            (object(Some(2), &[unready, stalled, ("Reconciling", "True", 2)]), "both"),
            (object(Some(1), &[("Ready", "True", 1)]), "says nothing"),
            (object(Some(UNOBSERVED), &[]), "says nothing"),
        ] {
            assert!(
                check_at_rest(&broken).is_err_and(|found| found.contains(why)),
                "{broken}"
            );
        }
        assert_eq!(check_at_rest(&object(Some(2), &[unready, stalled])), Ok(()));
        assert_eq!(
            check_at_rest(&object(Some(1), &[("Ready", "Unknown", 2), ("Paused", "True", 2)])),
            Ok(())
        );
    }
}
