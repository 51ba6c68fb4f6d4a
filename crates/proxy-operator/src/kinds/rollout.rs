use serde_json::Value;

/// How far a Deployment has got with its current spec.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Rollout {
    /// Of any template.
    pub(crate) ready_replicas: i64,
    /// Whether its controller has seen the spec, and counts no Pods of an earlier template.
    pub(crate) is_updated: bool,
    has_terminating_pods: bool,
    /// Why its Pods cannot be created.
    pub(crate) refusal: Option<Box<str>>,
    /// What it says once it has passed its deadline.
    pub(crate) timeout: Option<Box<str>>,
}

impl Rollout {
    pub(super) fn of(status: &Value, generation: Option<i64>) -> Self {
        let count = |field: &str| status[field].as_i64().unwrap_or(0);
        let is_observed = Some(count("observedGeneration")) >= generation;
        let message = |type_: &str, wanted: &str| {
            let mut conditions = status["conditions"].as_array().filter(|_| is_observed)?.iter();
            let found = conditions.find(|it| it["type"] == type_ && it["status"] == wanted)?;
            Some(found["message"].as_str().unwrap_or_default().into())
        };
        Self {
            ready_replicas: count("readyReplicas"),
            is_updated: is_observed && count("updatedReplicas") == count("replicas"),
            has_terminating_pods: count("terminatingReplicas") > 0,
            refusal: message("ReplicaFailure", "True"),
            timeout: message("Progressing", "False"),
        }
    }

    /// Whether no Pod of an earlier template is left, not even one that is stopping.
    pub(crate) fn is_over(&self) -> bool {
        self.is_updated && !self.has_terminating_pods
    }
}
