//! Refuses an object by the number of values in its spec, before any of them is built.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{ApiError, client::decode, text::count_values};

#[derive(Deserialize)]
struct SpecOnly<'a> {
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
}

pub(super) fn check(json: &[u8], most_values: usize) -> Result<(), ApiError> {
    // Each value takes two bytes at least.
    if json.len() / 2 <= most_values {
        return Ok(());
    }
    let spec = decode::<SpecOnly<'_>>(json)?.spec;
    match spec.map_or(0, |spec| count_values(spec.get())) {
        count if count > most_values => Err(ApiError::Undecodable(format!(
            "its spec is too large: it has {count} fields and list items, and may have {most_values}"
        ))),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_values_of_the_spec_count() {
        let object =
            json!({"spec": {"args": ["a", "\",[{", "\\"], "size": 1}, "status": {"seen": [1, 2, 3]}}).to_string();
        assert_eq!(check(object.as_bytes(), 5), Ok(()));
        let refusal = check(object.as_bytes(), 4).unwrap_err().to_string();
        assert!(
            refusal.contains("it has 5 fields and list items, and may have 4"),
            "{refusal}"
        );
    }
}
