//! Foresees what an installed definition, which may be another project's, would drop from a write.

use std::{collections::HashMap, time::Duration};

use serde_json::{Value, json};
use tokio::{sync::Mutex, time::Instant};

use super::Effect;
use crate::{Client, client::Schema};

/// A schema that is older is read again before it stops a write, since the definition may have been replaced.
const TRUSTED_FOR: Duration = Duration::from_mins(1);
/// That of a new definition is published a moment after its kind is served.
const MISSING_FOR: Duration = Duration::from_secs(2);

/// The schemas that have been needed, by API version and kind.
#[derive(Default)]
pub(crate) struct Schemas(Mutex<HashMap<(String, String), Known>>);

struct Known {
    /// Without one, all counts as kept.
    schema: Option<Schema>,
    read_at: Instant,
    has_warned: bool,
}

impl Schemas {
    /// What is left of `effect` once the API server has pruned the object; `None` if nothing is.
    pub(super) async fn pruned(
        &self,
        client: &Client,
        api_version: &str,
        kind: &str,
        effect: Effect,
    ) -> Option<Effect> {
        let key = (api_version.to_owned(), kind.to_owned());
        // Held across the read, so that a burst of writes makes one.
        let mut all = self.0.lock().await;
        let is_usable = |known: &Known| match &known.schema {
            Some(schema) => known.read_at.elapsed() < TRUSTED_FOR || pruned(schema, effect.clone()).is_some(),
            None => known.read_at.elapsed() < MISSING_FOR,
        };
        if !all.get(&key).is_some_and(is_usable) {
            let known = Known {
                schema: client.schema(api_version, kind).await.ok().flatten(),
                read_at: Instant::now(),
                has_warned: all.get(&key).is_some_and(|known| known.has_warned),
            };
            all.insert(key.clone(), known);
        }
        let Some(Known {
            schema: Some(schema),
            has_warned,
            ..
        }) = all.get_mut(&key)
        else {
            return Some(effect);
        };
        let rest = pruned(schema, effect);
        if rest.is_none() && !std::mem::replace(has_warned, true) {
            tracing::warn!(kind, "the installed CRD lacks some of our fields; going without them");
        }
        rest
    }
}

fn pruned(schema: &Schema, mut effect: Effect) -> Option<Effect> {
    for object in effect.before.iter_mut().chain(&mut effect.after) {
        schema.prune(object);
        if let Some(fields) = object.as_object_mut() {
            // A status of which nothing is left is as good as none.
            fields.retain(|name, field| name != "status" || *field != json!({}));
        }
    }
    (effect.before != effect.after).then_some(effect)
}

/// Whether `after` changes nothing that `before` shows to be stored. Only such a write can be in vain.
///
/// A type gives a field that is absent its zero value, so those prove nothing.
pub(super) fn only_adds(before: &Value, after: &Value) -> bool {
    match (before, after) {
        (Value::Object(fields), _) => fields.iter().all(|(name, field)| only_adds(field, &after[name])),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).all(|(old, new)| only_adds(old, new))
        }
        (Value::Array(items), _) => items.is_empty(),
        (Value::Null | Value::Bool(false), _) => true,
        _ => before == after || *before == 0 || before == "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_what_is_stored_needs_no_schema() {
        let before = json!({"count": 0, "conditions": [], "phase": "Up", "list": [{"name": "a"}]});
        let adds = |patch: Value| {
            let mut after = before.clone();
            json_patch::merge(&mut after, &patch);
            only_adds(&before, &after)
        };
        assert!(adds(
            json!({"count": 2, "conditions": [1], "new": 1, "list": [{"name": "a", "size": 1}]})
        ));
        for change in [
            json!({"phase": "Down"}),
            json!({"phase": null}),
            json!({"list": []}),
            json!({"list": [{}]}),
        ] {
            assert!(!adds(change.clone()), "{change}");
        }
    }
}
