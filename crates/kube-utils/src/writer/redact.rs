//! Keeps the values of Secrets out of plans and error messages.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::Effect;
use crate::ApiError;

const FIELDS: [&str; 2] = ["data", "stringData"];
const HIDDEN: &str = "(hidden)";

/// Replaces each value with a marker that shows only whether it changes.
pub(super) fn effect(Effect { before, after }: &mut Effect) {
    for field in FIELDS {
        for (name, value) in entries(after, field) {
            let same = before.as_ref().is_some_and(|before| before[field][name] == *value);
            *value = if same { HIDDEN } else { "(hidden, new)" }.into();
        }
        entries(before, field).for_each(|(_, value)| *value = HIDDEN.into());
    }
}

/// For a write that does not change the spec, which may hold a secret too.
pub(super) fn all_but_metadata_and_status(Effect { before, after }: &mut Effect) {
    for object in [before, after].into_iter().flatten().filter_map(Value::as_object_mut) {
        object.retain(|name, _| ["apiVersion", "kind", "metadata", "status"].contains(&name.as_str()));
    }
}

/// Blanks the values in a refusal: admission webhooks and policies may quote what they refuse.
pub(super) fn error(mut error: ApiError, effect: &Effect) -> ApiError {
    if let ApiError::Refused { message, .. } = &mut error {
        let objects = [&effect.before, &effect.after].into_iter().flatten();
        let maps = objects
            .flat_map(|object| FIELDS.map(|field| object[field].as_object()))
            .flatten();
        for value in maps.flat_map(|map| map.values()).filter_map(Value::as_str) {
            let decoded = BASE64_STANDARD
                .decode(value)
                .ok()
                .and_then(|bytes| String::from_utf8(bytes).ok());
            for text in [Some(value), decoded.as_deref()]
                .into_iter()
                .flatten()
                .filter(|text| !text.is_empty())
            {
                *message = message.replace(text, HIDDEN);
            }
        }
    }
    error
}

fn entries<'a>(
    object: &'a mut Option<Value>,
    field: &str,
) -> impl Iterator<Item = (&'a String, &'a mut Value)> + use<'a> {
    object
        .as_mut()
        .and_then(|object| object.get_mut(field)?.as_object_mut())
        .into_iter()
        .flatten()
}

#[cfg(test)]
mod tests {
    use kube::core::Status;
    use serde_json::json;

    use super::*;

    fn rotation() -> Effect {
        Effect {
            before: Some(json!({"data": {"kept": "a2VwdA==", "token": "b2xkZXI="}})),
            after: Some(json!({"data": {"kept": "a2VwdA==", "token": "bmV3ZXI="}})),
        }
    }

    #[test]
    fn a_plan_shows_which_entries_change_and_no_more() {
        let mut hidden = rotation();
        effect(&mut hidden);
        assert_eq!(
            hidden.before,
            Some(json!({"data": {"kept": "(hidden)", "token": "(hidden)"}}))
        );
        assert_eq!(
            hidden.after,
            Some(json!({"data": {"kept": "(hidden)", "token": "(hidden, new)"}}))
        );
    }

    #[test]
    fn a_refusal_does_not_quote_values_in_either_form() {
        let refusal = Status::failure("bmV3ZXI= is newer than older", "")
            .with_code(403)
            .into();
        assert_eq!(
            error(refusal, &rotation()).to_string(),
            "kube: 403 (hidden) is (hidden) than (hidden)"
        );
    }
}
